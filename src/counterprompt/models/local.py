"""The transformers back end."""

import gc
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HFValidationError

from counterprompt.errors import InputError
from counterprompt.files import file_sha256, text_sha256
from counterprompt.models.networks import DecoderOnly, EncoderDecoder, Writer
from counterprompt.models.precision import PRECISIONS, hardware, set_precision
from counterprompt.models.protocol import Choice, FreeText, Reply, Request
from counterprompt.models.tokens import Tokens, encode_prompt, spell_options

MODEL_FILES = {".safetensors", ".bin", ".json", ".model", ".txt", ".jinja"}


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

    def release(self) -> None:
        vars(self).pop("_network", None)
        gc.collect()

    def reply(self, requests: Sequence[Request]) -> list[Reply]:
        prompts = {request: encode_prompt(self.tokenizer, request) for request in requests}
        spellings = {r: spell_options(self.tokenizer, r) for r in prompts if isinstance(r, Choice)}

        def fits(request: Request) -> bool:
            if isinstance(request, FreeText):
                return len(prompts[request]) + request.max_tokens <= self._context
            longest = max(len(tokens) for forms in spellings[request].values() for tokens in forms)
            return len(prompts[request]) + longest <= self._context

        choices = {request: forms for request, forms in spellings.items() if fits(request)}
        texts = [request for request in prompts if isinstance(request, FreeText) and fits(request)]
        replies: dict[Request, Reply] = {}
        with torch.inference_mode():
            if choices:
                replies.update(zip(choices, self._choose(choices, prompts), strict=True))
            if texts:
                writers = self._network.writers([prompts[request] for request in texts])
                replies.update({r: self._write(r, writer) for r, writer in zip(texts, writers, strict=True)})
        return [replies.get(request, Reply("too_long")) for request in requests]

    def _choose(
        self, choices: Mapping[Choice, Mapping[str, set[Tokens]]], prompts: Mapping[Request, Tokens]
    ) -> list[Reply]:
        contexts = sorted(
            {
                (prompts[request], tokens[:step])
                for request, spellings in choices.items()
                for forms in spellings.values()
                for tokens in forms
                for step in range(len(tokens))
            }
        )
        table = dict(zip(contexts, self._network.next_token(contexts), strict=True))

        def probability(prompt: Tokens, tokens: Tokens) -> float:
            return math.exp(
                sum(float(table[prompt, tokens[:step]][token]) for step, token in enumerate(tokens))
            )

        replies = []
        for request, spellings in choices.items():
            raw = {
                o: math.fsum(probability(prompts[request], t) for t in forms)
                for o, forms in spellings.items()
            }
            mass = math.fsum(raw.values())
            usable = mass > 0  # false for NaN too
            replies.append(
                Reply("ok", {o: p / mass for o, p in raw.items()}, mass) if usable else Reply("unusable")
            )
        return replies

    def _write(self, request: FreeText, writer: Writer) -> Reply:
        generator = torch.Generator().manual_seed(request.seed)
        stops = self._network.network.generation_config.eos_token_id
        stops = {self.tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])}
        written: list[int] = []
        while len(written) < request.max_tokens:
            logits = writer(written[-1] if written else None)
            if request.temperature:
                token = int(
                    torch.multinomial((logits / request.temperature).softmax(-1), 1, generator=generator)
                )
            else:
                token = int(logits.argmax())
            if token in stops:
                break
            written.append(token)
        text = self.tokenizer.decode(written, skip_special_tokens=True).strip()
        return Reply(
            "cut_off" if len(written) == request.max_tokens else "ok" if text else "empty", text=text
        )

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
    def _network(self) -> DecoderOnly | EncoderDecoder:
        transformers.logging.disable_progress_bar()
        paired = self._config.is_encoder_decoder
        loader = transformers.AutoModelForSeq2SeqLM if paired else transformers.AutoModelForCausalLM
        network = set_precision(self._load(loader, dtype="auto"), self.identity["precision"], self._device)
        return (EncoderDecoder if paired else DecoderOnly)(network, self._device)

    def _load(self, loader: Any, **settings: str) -> Any:
        try:
            return loader.from_pretrained(self._source, **self._pin, **settings)
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{self._source} cannot be loaded as a language model: {cause}") from error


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
