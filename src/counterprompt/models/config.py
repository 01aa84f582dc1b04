"""How a run reaches and reads its models."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from counterprompt.errors import InputError, argument, require_count
from counterprompt.models.cache import Cache
from counterprompt.models.cost import Meter
from counterprompt.models.protocol import Model
from counterprompt.models.reading import Reading


@dataclass(frozen=True)
class ModelConfig:
    """Each field is an argument of `audit`, a flag of the commands, and a setting of the make targets.

    The model, its paraphraser and its judges share one, and so one server address, cache and budget.
    """

    cache: str | PathLike[str] = ".cache"
    precision: str = "auto"
    base_url: str = ""
    concurrency: int = 8
    timeout: float = 300.0
    scheduler: Any = None
    prices: tuple[float, float] | None = None
    budget: float | None = None
    label: str = Reading.label
    samples: int = Reading.samples
    think: int = Reading.think
    reason: int = Reading.reason
    model_name: str = ""  # under which a function's replies are cached
    meter: Meter = field(default_factory=Meter, repr=False)  # a copy of this config spends from the same

    def __post_init__(self) -> None:
        require_count("concurrency", self.concurrency, 1)
        if not self.timeout > 0:
            raise InputError(
                f"{argument('timeout')} must be a positive number of seconds, not {self.timeout!r}."
            )
        if (self.meter.prices, self.meter.budget) != (self.prices, self.budget):
            object.__setattr__(self, "meter", Meter(self.prices, self.budget))
        _ = self.reading  # checked now, before any work is paid for

    @classmethod
    def names(cls) -> list[str]:
        return [one.name for one in fields(cls) if one.name != "meter"]

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        if unknown := sorted(set(settings) - set(cls.names())):
            raise InputError(f'There is no setting "{unknown[0]}".')
        return cls(**settings)

    @property
    def reading(self) -> Reading:
        return Reading(self.label, self.samples, self.think, self.reason)

    @property
    def for_helpers(self) -> Self:
        """A judge or a paraphraser is read plainly, whatever rule the audited model is read by."""
        return replace(self, **asdict(Reading()), model_name="")

    @property
    def cache_file(self) -> Path:
        return Path(self.cache).expanduser().absolute() / Cache.FILE

    def open_cache(self) -> Cache:
        return Cache(Path(self.cache).expanduser())

    def cache_for(self, model: Model) -> Cache | None:
        return self.open_cache() if model.cached else None
