"""The settings by which `audit` and `framing` reach their models."""

from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

from counterprompt.errors import InputError
from counterprompt.models import Access, Cache, Meter, Model, Reading, open_model


class Reach(TypedDict, total=False):
    base_url: str
    cache: str | PathLike[str]
    precision: str
    concurrency: int
    timeout: float
    scheduler: Any
    prices: tuple[float, float] | None
    budget: float | None


class Connection:
    """Model, paraphraser and judges share one server address, one cache and one budget."""

    def __init__(self, reach: Reach) -> None:
        if unknown := sorted(set(reach) - set(Reach.__annotations__)):
            raise InputError(f'There is no setting "{unknown[0]}".')
        self.meter = Meter(reach.get("prices"), reach.get("budget"))
        self._access = Access(
            reach.get("base_url") or "",
            reach.get("concurrency", Access.concurrency),
            reach.get("timeout", Access.timeout),
            reach.get("scheduler") or None,
            self.meter,
        )
        self._folder, self._precision = Path(reach.get("cache", ".cache")), reach.get("precision", "auto")

    @property
    def cache(self) -> Cache:
        return Cache(self._folder.expanduser())

    def open(self, spec: str, reading: Reading | None = None) -> Model:
        return open_model(spec, self.cache, precision=self._precision, access=self._access, reading=reading)
