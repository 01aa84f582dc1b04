"""The settings by which `audit` and `framing` reach their models."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

from counterprompt.errors import InputError
from counterprompt.models import Access, Cache, Meter, Model, Reading, open_model
from counterprompt.models.openai.server import without_secrets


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
        self._folder = Path(reach.get("cache", ".cache")).expanduser()
        self._precision = reach.get("precision", "auto")

    @property
    def files(self) -> list[Path]:
        return [self._folder.absolute() / "replies.sqlite"]

    @property
    def cache(self) -> Cache:
        return Cache(self._folder)

    def open(self, spec: str, reading: Reading | None = None) -> Model:
        return open_model(spec, self.cache, precision=self._precision, access=self._access, reading=reading)


def public_name(name: str) -> str:
    """A model's name or address as it may be stored. One that is already so stays the same."""
    return without_secrets(name) if "://" in name and not re.search(r"/\[[0-9a-f]{8}\]", name) else name


def public_identity(identity: Mapping[str, str]) -> dict[str, str]:
    """For a model named in an earlier manifest, which may hold its whole address."""
    return {key: public_name(value) for key, value in identity.items()}
