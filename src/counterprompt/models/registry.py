"""From a model's name to the model."""

import re
from dataclasses import dataclass, field
from typing import Any

from counterprompt.errors import InputError, needs, require_count
from counterprompt.models.cache import Cache
from counterprompt.models.cost import Meter
from counterprompt.models.dask import RemoteModel
from counterprompt.models.openai.model import HostedModel
from counterprompt.models.openai.server import Server
from counterprompt.models.protocol import Model
from counterprompt.models.reading import Reader, Reading

ADDRESS = re.compile(r"://|:[^\\]*@|@.*(?::|/v1)|\?")


@dataclass(frozen=True)
class Access:
    """How a run reaches its models. Model, paraphraser and judges share it, and so share one budget."""

    base_url: str = ""
    concurrency: int = 8
    timeout: float = 300.0
    scheduler: Any = None
    meter: Meter = field(default_factory=Meter)

    def __post_init__(self) -> None:
        require_count("concurrency", self.concurrency, 1)
        if not self.timeout > 0:
            raise InputError(f"`timeout` must be a positive number of seconds, not {self.timeout!r}.")


def open_model(
    spec: str,
    cache: Cache,
    *,
    precision: str = "auto",
    device: str | None = None,
    access: Access | None = None,
    reading: Reading | None = None,
) -> Model:
    """Open `hf:NAME`, `hf:NAME@REVISION`, `hf:FOLDER`, `openai:NAME` or `openai:NAME@ADDRESS`."""
    access = access or Access()
    backend, _, name = spec.partition(":")
    name, own, address = name.partition("@http")  # a hosted model's name may itself hold an @
    if ADDRESS.search(f"{backend}:{name}" if backend not in {"openai", "hf"} else name) or (
        own and backend != "openai"
    ):
        raise InputError(  # without the name, which may hold a password
            "Cannot read a model's name that has an address in it. Write openai:NAME@http://HOST:PORT/v1, "
            "and put any key in COUNTERPROMPT_KEY_<HOST>."
        )
    if backend == "openai" and name:
        server = Server(own[1:] + address, access.base_url, access.timeout)
        thinking = bool(reading and reading.think)
        model: Model = HostedModel(name, server, cache, access.meter, access.concurrency, thinking=thinking)
    elif backend == "hf" and name:
        name, _, revision = name.partition("@")
        if access.scheduler is None:
            model = _open_local(name, revision or None, precision, device, cache)
        else:
            model = RemoteModel(name, revision or None, precision, cache, access.scheduler)
    else:
        raise InputError(
            f'Cannot read the model "{spec}". Write hf:NAME, hf:NAME@REVISION or hf:FOLDER for transformers, '
            "or openai:NAME for a server."
        )
    return Reader(model, reading, cache) if reading and reading != Reading() else model


def _open_local(name: str, revision: str | None, precision: str, device: str | None, cache: Cache) -> Model:
    with needs(f"hf:{name}", "local"):
        from counterprompt.models.hf.model import LocalModel
        from counterprompt.models.hf.precision import best_device, fastest_precision, hardware
    chosen = device or best_device()
    if precision == "auto":
        # Kept in the cache, whose replies are stored under the precision that was chosen first.
        precision = cache.remember(f"precision on {hardware(chosen)}", lambda: fastest_precision(chosen))
        model = LocalModel(name, revision, precision, chosen)
        if precision == "bfloat16" or model.fits_float32():
            return model
        precision = "bfloat16"
    return LocalModel(name, revision, precision, chosen)
