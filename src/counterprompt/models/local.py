"""The transformers back end."""

import gc
import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HFValidationError

from counterprompt.errors import InputError
from counterprompt.files import file_sha256, text_sha256
from counterprompt.models.answers import WRITTEN_TOKENS, locate, thinking_ends, why_unread
from counterprompt.models.asking import batches
from counterprompt.models.networks import DecoderOnly, EncoderDecoder
from counterprompt.models.packing import Packed, can_pack
from counterprompt.models.precision import PRECISIONS, hardware, set_precision
from counterprompt.models.protocol import Choice, FreeText, Replies, Reply, Request, Usage
from counterprompt.models.tokens import Tokens, encode_prompt, spell_options

MODEL_FILES = {".safetensors", ".bin", ".json", ".model", ".txt", ".jinja"}
BATCH = 8  # requests; small, because a killed run loses the batch in hand


class LocalModel:
    """A model from the Hub or a folder. Its weights load when the first reply is needed."""

    def __init__(self, name: str, revision: str | None, precision: str, device: str) -> None:
        if precision not in PRECISIONS:
            raise InputError(f'Unknown precision "{precision}". Choose auto, {" or ".join(PRECISIONS)}.')
        folder = Path(name).expanduser()
        if folder.is_dir():
            self._source, self._pin = str(folder), {}
            name, revision = folder.resolve().name, _folder_revision(folder)
        else:
            revision = _hub_revision(name, revision)
            self._source, self._pin = name, {"revision": revision}
        self._device = device
        self.identity = {"backend": "hf", "name": name, "revision": revision, "precision": precision}

    def environment(self) -> Mapping[str, str]:
        versions = {"torch": str(torch.__version__), "transformers": transformers.__version__}
        return {**versions, "hardware": hardware(self._device)}

    def cautions(self) -> list[str]:
        return []

    def release(self) -> None:
        vars(self).pop("_network", None)
        gc.collect()

    def review(self, request: Request, cached: Reply) -> Reply | None:
        return cached

    def estimate(self, requests: Sequence[Request]) -> list[Usage]:
        return [Usage(1, len(encode_prompt(self.tokenizer, r)), _allowance(r)) for r in requests]

    def stream(self, groups: Sequence[Sequence[Request]]) -> Iterator[Replies]:
        for batch in batches(groups, BATCH):
            yield dict(zip(batch, self.reply(batch), strict=True))

    def reply(self, requests: Sequence[Request]) -> list[Reply]:
        """One reply per request, in order."""
        prompts = {request: encode_prompt(self.tokenizer, request) for request in requests}
        prompts = {request: prompt for request, prompt in prompts.items() if self._fits(request, prompt)}
        writing = [request for request in prompts if _allowance(request)]
        choosing = {r: prompt for r, prompt in prompts.items() if isinstance(r, Choice) and not _allowance(r)}
        replies: Replies = {}
        with torch.inference_mode():
            replies.update(self._choose(choosing))
            for start in range(0, len(writing), BATCH):
                some = {request: prompts[request] for request in writing[start : start + BATCH]}
                replies.update({r: self._read(r, some[r], tokens) for r, tokens in self._write(some).items()})
        return [replies.get(request, Reply("too_long")) for request in requests]

    def _fits(self, request: Request, prompt: Tokens) -> bool:
        spellings = spell_options(self.tokenizer, request).values() if isinstance(request, Choice) else []
        longest = max([_allowance(request), *(len(tokens) for forms in spellings for tokens in forms)])
        return len(prompt) + longest <= self._context

    def _choose(self, prompts: Mapping[Choice, Tokens]) -> Iterator[tuple[Choice, Reply]]:
        spellings = {request: spell_options(self.tokenizer, request) for request in prompts}
        contexts = sorted(
            {
                (prompt, tokens[:step])
                for request, prompt in prompts.items()
                for forms in spellings[request].values()
                for tokens in forms
                for step in range(len(tokens))
            }
        )
        table = dict(zip(contexts, self._network.next_token(contexts), strict=True)) if contexts else {}

        def probability(prompt: Tokens, tokens: Tokens) -> float:
            return math.exp(
                sum(float(table[prompt, tokens[:step]][token]) for step, token in enumerate(tokens))
            )

        for request, prompt in prompts.items():
            raw = {
                o: math.fsum(probability(prompt, t) for t in forms) for o, forms in spellings[request].items()
            }
            mass = math.fsum(raw.values())
            usable = mass > 0  # false for NaN too
            yield (
                request,
                Reply("ok", {o: p / mass for o, p in raw.items()}, mass) if usable else Reply("unusable"),
            )

    def _write(self, prompts: Mapping[Request, Tokens]) -> dict[Request, list[int]]:
        requests, step = list(prompts), self._network.writer(list(prompts.values()))
        generators = [torch.Generator().manual_seed(request.seed) for request in requests]
        stops = self._network.network.generation_config.eos_token_id
        stops = {self.tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])}
        written: dict[Request, list[int]] = {request: [] for request in requests}
        rows = dict(enumerate(step({})))
        while rows:
            going_on = {}
            for row, logits in rows.items():
                request = requests[row]
                if request.temperature:
                    chances = (logits / request.temperature).softmax(-1)
                    token = int(torch.multinomial(chances, 1, generator=generators[row]))
                else:
                    token = int(logits.argmax())
                if token not in stops:
                    written[request].append(token)
                    if len(written[request]) < _allowance(request):
                        going_on[row] = token
            rows = dict(zip(going_on, step(going_on), strict=True)) if going_on else {}
        return written

    def _read(self, request: Request, prompt: Tokens, written: list[int]) -> Reply:
        def decode(count: int) -> str:
            return str(self.tokenizer.decode(written[:count], skip_special_tokens=True))

        whole, cut_off = decode(len(written)), len(written) == _allowance(request)
        start = thinking_ends(whole)
        # A template may open the thinking itself, so an unfinished thought need not show a tag.
        if start is None or (cut_off and request.think and not start):
            return Reply("cut_off")
        text = whole[start:]
        if isinstance(request, FreeText):
            return Reply("cut_off" if cut_off else "ok" if text.strip() else "empty", text=text.strip())
        if not (found := locate(text, request.options, whole=not cut_off)):
            return Reply(why_unread(text, cut_off))
        if request.written:
            return Reply(text=found[0])
        before = bisect_right(range(len(written) + 1), start + found[1], key=lambda n: len(decode(n))) - 1
        spaced = decode(before + 1)[len(decode(before)) :].startswith(" ")
        at_answer = Choice(
            "", request.options, lead="x" if spaced else ""
        )  # a lead only decides the spelling
        ((_, scored),) = self._choose({at_answer: prompt + tuple(written[:before])})
        return Reply("ok", scored.probabilities, scored.mass, found[0])

    @cached_property
    def tokenizer(self) -> Any:
        return self._load(transformers.AutoTokenizer)

    @cached_property
    def _config(self) -> Any:
        return self._load(transformers.AutoConfig)

    @cached_property
    def _context(self) -> int:
        config = self._config.get_text_config()
        return int(getattr(config, "max_position_embeddings", None) or self.tokenizer.model_max_length)

    @cached_property
    def _network(self) -> Packed | DecoderOnly | EncoderDecoder:
        transformers.logging.disable_progress_bar()
        paired = self._config.is_encoder_decoder
        loader = transformers.AutoModelForSeq2SeqLM if paired else transformers.AutoModelForCausalLM
        network = set_precision(self._load(loader, dtype="auto"), self.identity["precision"], self._device)
        if paired:
            return EncoderDecoder(network, self._device)
        return (Packed if can_pack(self._config) else DecoderOnly)(network, self._device)

    def _load(self, loader: Any, **settings: str) -> Any:
        try:
            return loader.from_pretrained(self._source, **self._pin, **settings)
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{self._source} cannot be loaded as a language model: {cause}") from error


def _allowance(request: Request) -> int:
    """How many tokens the model may write."""
    if isinstance(request, FreeText):
        return request.think + request.max_tokens
    return request.think + WRITTEN_TOKENS if request.think or request.written else 0


def _hub_revision(name: str, revision: str | None) -> str:
    """The commit that a branch or tag names today, so that the whole run uses one set of weights."""
    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except (OSError, HFValidationError) as error:
        at = f" at revision {revision}" if revision else ""
        raise InputError(
            f'"{name}"{at} is neither a folder nor a model that the Hugging Face Hub gave us '
            f"({type(error).__name__}). Check the name, your connection and, for a gated model, your login."
        ) from error


def _folder_revision(folder: Path) -> str:
    if not (folder / "config.json").exists():
        raise InputError(f"{folder} has no config.json. Name a folder written by save_pretrained.")
    files = sorted(path for path in folder.iterdir() if path.suffix in MODEL_FILES and path.is_file())
    return "sha256:" + text_sha256("".join(path.name + file_sha256(path) for path in files))
