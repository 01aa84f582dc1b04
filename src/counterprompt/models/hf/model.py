"""The transformers back end."""

import copy
import gc
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HFValidationError

from counterprompt.errors import InputError, argument
from counterprompt.io.files import file_sha256, text_sha256
from counterprompt.models.hf.batching import Batched, can_batch
from counterprompt.models.hf.hardware import hardware, memory
from counterprompt.models.hf.jobs import Engine, Job, Steps, Tokens
from counterprompt.models.hf.packing import Packed, can_pack
from counterprompt.models.hf.plain import Plain
from counterprompt.models.hf.precision import HAS_FBGEMM, PRECISIONS, set_plain_precision, set_precision
from counterprompt.models.hf.steps import Answering, allowance
from counterprompt.models.hf.tokens import (
    TODAY,
    closing,
    encode,
    encode_prompt,
    prints_date,
    render,
    spell_options,
)
from counterprompt.models.protocol import READER, Choice, Model, Replies, Reply, Request, Usage

MODEL_FILES = {".safetensors", ".bin", ".json", ".model", ".txt", ".jinja"}
OTHER_HEADS = re.compile(r"Classif|QuestionAnswering|MaskedLM|MultipleChoice|Reward")
LARGE = 10**9  # parameters, from which transformers may show its bars for downloading and loading
SOUND_MASS = 0.999  # spellings that were never scored can hold no more than the rest


class Checkpoint(Model):
    """A model from the Hub or a folder. Its weights load when the first reply is needed."""

    def __init__(self, name: str, revision: str | None, precision: str, device: str) -> None:
        if precision not in PRECISIONS:
            raise InputError(f'Unknown precision "{precision}". Choose auto, {" or ".join(PRECISIONS)}.')
        folder = Path(name).expanduser()
        if folder.is_dir():
            self._source, self._pin = str(folder), {}
            name, revision = folder.resolve().name, _folder_revision(folder)
        else:
            folder = _hub_folder(name, revision)
            revision = folder.name
            self._source, self._pin = name, {"revision": revision}
        self._folder, self._device = folder, device
        self._config = self._load(transformers.AutoConfig)
        self.tokenizer = self._load(transformers.AutoTokenizer)
        self.identity = {"backend": "hf", "name": name, "revision": revision, "precision": precision}

    @property
    def is_classifier(self) -> bool:
        return any("SequenceClassification" in name for name in self._config.architectures or [])

    def environment(self) -> Mapping[str, str]:
        versions = {"torch": str(torch.__version__), "transformers": transformers.__version__}
        return {**versions, "hardware": hardware(self._device)}

    def release(self) -> None:
        vars(self).pop("_engine", None)
        gc.collect()

    def _network(self, loader: Any, **settings: Any) -> Any:
        network, loading = self._load(loader, output_loading_info=True, **settings)
        if missing := sorted(loading["missing_keys"]):
            raise InputError(
                f"{self._source} lacks weights that it needs to answer ({missing[0]}), so its answers would "
                "be random. Name a model that was saved with its head."
            )
        return network

    def _load(self, loader: Any, **settings: Any) -> Any:
        try:
            return loader.from_pretrained(self._source, **self._pin, **settings)
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{self._source} cannot be loaded: {cause}") from error


class LocalModel(Checkpoint):
    def __init__(self, name: str, revision: str | None, precision: str, device: str) -> None:
        super().__init__(name, revision, precision, device)
        if heads := list(filter(OTHER_HEADS.search, self._config.architectures or [])):
            raise InputError(
                f"{self._source} is a {heads[0]}, which writes no text. Name a language model or a "
                "sequence classifier, or wrap this one in a function."
            )
        if prints_date(self.tokenizer):
            self.identity = {**self.identity, "date": TODAY.isoformat()}
        self._thought: set[bool] = set()  # of the replies that were asked to think

    def warnings(self) -> list[str]:
        if self._thought != {False}:
            return []
        reason = argument("reason")
        return [f"No reply marked any thinking, so this model may have no such mode. {reason} works on any."]

    def review(self, request: Request, cached: Reply) -> Reply | None:
        if cached.reader == 1:
            return cached if self._was_sound(request, cached) else None
        if not (cached.raw and "tokens" in cached.raw):  # scored at once, or from a recording
            was_read = isinstance(request, Choice) and (request.written or request.think)
            return None if was_read and cached.reader < READER else cached
        self._note_thinking({request: cached})
        reread, _ = Answering(self.tokenizer, frozenset()).read(request, tuple(cached.raw["tokens"]))
        if (reread.status, reread.text) == (cached.status, cached.text):
            return replace(cached, raw=reread.raw)
        unscored = isinstance(request, Choice) and not request.written and reread.status == "ok"
        return None if unscored else reread

    def _was_sound(self, request: Request, cached: Reply) -> bool:
        """Format 1 kept no reply to read again, and scored only one spelling of several tokens."""
        if request.think or closing(render(self.tokenizer, request)):
            return False
        if not isinstance(request, Choice):
            return True
        spellings = spell_options(self.tokenizer, request).values()
        complete = all(len(tokens) == 1 for forms in spellings for tokens in forms)
        return not request.written and (complete or (cached.mass or 0) >= SOUND_MASS)

    def estimate(self, requests: Sequence[Request]) -> list[Usage]:
        return [Usage(1, len(encode_prompt(self.tokenizer, r)), allowance(r)) for r in requests]

    def stream(self, groups: Sequence[Sequence[Request]]) -> Iterator[Replies]:
        for replies in self._engine.run(job for group in groups for job in self._jobs(group)):
            self._note_thinking(replies)
            yield replies

    def reply(self, requests: Sequence[Request]) -> list[Reply]:
        """One reply per request, in order."""
        replies = {request: reply for some in self.stream([requests]) for request, reply in some.items()}
        return [replies[request] for request in requests]

    def _note_thinking(self, replies: Replies) -> None:
        self._thought |= {
            reply.raw["thought"] for request, reply in replies.items() if request.think and reply.raw
        }

    def _jobs(self, requests: Sequence[Request]) -> Iterator[Job]:
        stops = self._engine.network.generation_config.eos_token_id
        stops = {self.tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])}
        answering = Answering(self.tokenizer, frozenset(stops), self._context)
        prompts = {request: encode_prompt(self.tokenizer, request) for request in requests}
        rooms = {request: self._room(request, prompt) for request, prompt in prompts.items()}
        if refused := {request: Reply("too_long") for request in prompts if rooms[request] > self._context}:
            yield Job(_given(refused))
        # In sorted order, each prompt follows the one with which it shares the most.
        fitting = sorted((r for r in prompts if rooms[r] <= self._context), key=prompts.__getitem__)
        # Requests that read one prompt, after more or less reasoning.
        readings: dict[Choice, list[Choice]] = defaultdict(list)
        for request in fitting:
            if isinstance(request, Choice) and (request.reason or not allowance(request)):
                readings[replace(request, reason=0)].append(request)
            else:
                yield Job(answering.write(request, prompts[request]), rooms[request])
        longest = {plain: max(own, key=allowance) for plain, own in readings.items()}
        if at_once := {plain: (prompts[plain], ()) for plain, last in longest.items() if not last.reason}:
            yield Job(answering.score(at_once))
        for plain, last in longest.items():
            if last.reason:
                yield Job(answering.reason(readings[plain], prompts[last]), rooms[last])

    def _room(self, request: Request, prompt: Tokens) -> int:
        """The most tokens that a request's text can come to."""
        if not isinstance(request, Choice):
            return len(prompt) + allowance(request)
        option = max(len(t) for forms in spell_options(self.tokenizer, request).values() for t in forms)
        cue = len(encode(self.tokenizer, f"\n</think>\n\n{request.lead}")) if request.reason else 0
        return len(prompt) + allowance(request) + cue + option

    @cached_property
    def _context(self) -> int:
        config = self._config.get_text_config()
        return int(getattr(config, "max_position_embeddings", None) or self.tokenizer.model_max_length)

    @property
    def _loader(self) -> Any:
        paired = self._config.is_encoder_decoder
        return transformers.AutoModelForSeq2SeqLM if paired else transformers.AutoModelForCausalLM

    @cached_property
    def _engine(self) -> Engine:
        precision, packed = self.identity["precision"], self._device == "cpu" and can_pack(self._config)
        with torch.device("meta"):
            parameters = self._loader.from_config(copy.deepcopy(self._config)).num_parameters()
        halved = packed and HAS_FBGEMM and self._config.dtype in {torch.bfloat16, torch.float16}
        self._require_memory(parameters, 2 if halved else PRECISIONS[precision].itemsize)
        if parameters < LARGE:
            transformers.logging.disable_progress_bar()
        network = self._network(self._loader, dtype="auto" if packed else PRECISIONS[precision])
        if packed:
            return Packed(set_precision(network, precision, self._folder))
        engine = Batched if self._device != "cpu" and can_batch(self._config) else Plain
        return engine(set_plain_precision(network, self._device), self._device)

    def _require_memory(self, parameters: int, bytes_each: int) -> None:
        if (needed := parameters * bytes_each) > (limit := memory(self._device)):
            halve = f", or halve its size with {argument('precision', 'bfloat16')}" if bytes_each > 2 else ""
            raise InputError(
                f"{self._source} needs {needed / 1e9:.1f} GB for its weights, and this run has "
                f"{limit / 1e9:.1f} GB. Use a smaller model or a server{halve}."
            )


def _given(replies: Replies) -> Steps:
    """A job that needs no step."""
    yield from ()
    return replies


def _hub_folder(name: str, revision: str | None) -> Path:
    """Named after the commit that a branch or tag means today, so that a run uses one set of weights."""
    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent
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
