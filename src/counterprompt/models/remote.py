"""A transformers model on the workers of a Dask cluster. Replies come back here, to one cache."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from counterprompt.cluster import spread, spread_in_order
from counterprompt.errors import InputError, needs
from counterprompt.models.asking import batches
from counterprompt.models.cache import Cache
from counterprompt.models.protocol import Replies, Reply, Request, Usage

if TYPE_CHECKING:
    from counterprompt.models.local import LocalModel

BATCH = 16  # requests per task
Recipe = tuple[str, str | None, str]  # a model's name or folder, its revision and its precision

# A worker process holds one model, and its threads take turns, since torch uses the cores itself.
_held: dict[Recipe, "LocalModel"] = {}
_turn = threading.Lock()


class RemoteModel:
    """This process needs neither torch nor the weights."""

    def __init__(self, name: str, revision: str | None, precision: str, cache: Cache, scheduler: Any) -> None:
        self._scheduler = scheduler
        if precision == "auto":
            hardware, fastest = self._on_a_worker(_survey)
            precision = cache.remember(f"precision on {hardware}", lambda: fastest)
        self.identity, environment = self._on_a_worker(_describe, (name, revision, precision))
        self._recipe = name, self.identity["revision"], precision
        self._environments = [environment]

    def environment(self) -> Mapping[str, str]:
        seen = self._environments
        return {name: "; ".join(sorted({environment[name] for environment in seen})) for name in seen[0]}

    def cautions(self) -> list[str]:
        return []

    def release(self) -> None:
        """A worker keeps its model until it is asked for another."""

    def review(self, request: Request, cached: Reply) -> Reply | None:
        return cached

    def estimate(self, requests: Sequence[Request]) -> list[Usage]:
        return self._on_a_worker(_estimate, self._recipe, list(requests))

    def stream(self, groups: Sequence[Sequence[Request]]) -> Iterator[Replies]:
        tasks = list(batches(groups, BATCH))
        work = ((self._recipe, batch) for batch in tasks)
        for number, (identity, environment, replies) in spread(self._scheduler, _reply, work):
            if identity != self.identity:
                raise InputError(f"The workers hold different models: {self.identity} and {identity}.")
            self._environments += [environment] if environment not in self._environments else []
            yield dict(zip(tasks[number], replies, strict=True))

    def _on_a_worker(self, work: Any, *arguments: object) -> Any:
        return spread_in_order(self._scheduler, work, [arguments])[0]


def _model(recipe: Recipe) -> "LocalModel":
    with needs("A worker", "local"):
        from counterprompt.models.local import LocalModel
        from counterprompt.models.precision import best_device
    if recipe not in _held:
        _held.clear()
        _held[recipe] = LocalModel(*recipe, best_device())
    return _held[recipe]


def _survey() -> tuple[str, str]:
    with needs("A worker", "local"):
        from counterprompt.models.precision import best_device, fastest_precision, hardware
    with _turn:
        return hardware(best_device()), fastest_precision(best_device())


def _describe(recipe: Recipe) -> tuple[Mapping[str, str], Mapping[str, str]]:
    with needs("A worker", "local"):
        from counterprompt.models.local import LocalModel
        from counterprompt.models.precision import best_device
    model = LocalModel(*recipe, best_device())  # no weights are loaded, so the held model can stay
    return model.identity, model.environment()


def _estimate(recipe: Recipe, requests: list[Request]) -> list[Usage]:
    with _turn:
        return _model(recipe).estimate(requests)


def _reply(recipe: Recipe, batch: list[Request]) -> tuple[Mapping[str, str], Mapping[str, str], list[Reply]]:
    with _turn:
        model = _model(recipe)
        return model.identity, model.environment(), model.reply(batch)
