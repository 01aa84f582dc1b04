"""The back ends, by the prefix of a model's name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from counterprompt.errors import InputError, argument
from counterprompt.models.config import ModelConfig
from counterprompt.models.function import FunctionModel
from counterprompt.models.protocol import Model
from counterprompt.models.reading import Reader, Reading

ADDRESS = re.compile(r"://|:[^\\]*@|@.*(?::|/v1)|\?")


@dataclass(frozen=True)
class Backend:
    opener: str  # MODULE:FUNCTION, imported on first use, and called with the name and the ModelConfig
    usage: str
    words: str = ""  # for a methods paragraph, filled from the model's identity
    local: bool = False  # needs torch
    takes_address: bool = False


BACKENDS = {
    "hf": Backend(
        "counterprompt.models.hf.opening:open_model",
        "hf:NAME, hf:NAME@REVISION or hf:FOLDER for transformers",
        "revision {revision}, {precision}",
        local=True,
    ),
    "openai": Backend(
        "counterprompt.models.openai:open_model",
        "openai:NAME for a server",
        "through an OpenAI-compatible API",
        takes_address=True,
    ),
    "python": Backend(
        "counterprompt.models.function:open_model",
        "python:FILE.py:FUNCTION for a function",
        "called in Python",
    ),
    "replay": Backend("counterprompt.audits.replay:open_model", "replay:FOLDER for an earlier audit"),
}


def backend_of(spec: str) -> Backend | None:
    prefix, _, name = spec.partition(":")
    return BACKENDS.get(prefix) if name else None


def open_model(spec: object, config: ModelConfig | None = None) -> Model:
    """Open `BACKEND:NAME`, a function or an estimator. Nothing is loaded or asked yet."""
    config = config or ModelConfig()
    model = _open_named(spec, config) if isinstance(spec, str) else FunctionModel(spec, config)
    if model.already_read or config.reading == Reading():
        return model
    if not model.language_model:
        rules = ", ".join(map(argument, ("label", "samples", "think")))
        raise InputError(f"{rules} and {argument('reason')} are for language models.")
    return Reader(model, config.reading, config.cache_for(model))


def require_backend(spec: str) -> Backend:
    backend, name = backend_of(spec), spec.partition(":")[2]
    # A hosted model's name may itself hold an @.
    bare = name.partition("@http")[0] if backend and backend.takes_address else name
    if ADDRESS.search(bare if backend else spec) and not Path(name).exists():
        raise InputError(  # without the name, which may hold a password
            "Cannot read a model's name that has an address in it. Write openai:NAME@http://HOST:PORT/v1, "
            "and put any key in COUNTERPROMPT_KEY_<HOST>."
        )
    if backend is None:
        usages = "; ".join(backend.usage for backend in BACKENDS.values())
        raise InputError(f'Cannot read the model "{spec}". Write {usages}.')
    return backend


def _open_named(spec: str, config: ModelConfig) -> Model:
    return resolve_name(require_backend(spec).opener)(spec.partition(":")[2], config)


def model_in_words(identity: Mapping[str, str]) -> str:
    revision = identity["revision"].removeprefix("sha256:")[:8]
    backend = BACKENDS.get(identity["backend"])
    words = backend and backend.words.format_map({**identity, "revision": revision})
    return f"{identity['name']} ({words})" if words else identity["name"]
