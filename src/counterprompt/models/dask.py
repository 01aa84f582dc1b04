"""A transformers model on the workers of a Dask cluster. Replies come back here, to one cache."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from counterprompt.cluster import connect, own_cores, spread, spread_in_order
from counterprompt.errors import InputError, needs
from counterprompt.models.cache import Cache
from counterprompt.models.protocol import Model, Replies, Reply, Request, Usage

if TYPE_CHECKING:
    from counterprompt.models.hf.model import LocalModel

BATCH = 16  # requests per task
Recipe = tuple[str, str | None, str]  # a model's name or folder, its revision and its precision

# A worker process holds one model, and its threads take turns, since torch uses the cores itself.
_held: dict[Recipe, "LocalModel"] = {}
_turn = threading.Lock()


class RemoteModel(Model):
    """This process needs neither torch nor the weights."""

    def __init__(self, name: str, revision: str | None, precision: str, cache: Cache, scheduler: Any) -> None:
        self._scheduler = scheduler
        if precision == "auto":
            precision = cache.precision_on(*self._on_a_worker(_survey))
        self.identity, environment = self._on_a_worker(_describe, (name, revision, precision))
        self._recipe = name, self.identity["revision"], precision
        self._environments = [environment]
        self._warnings: list[list[str]] = []  # by task

    def environment(self) -> Mapping[str, str]:
        seen = self._environments
        return {name: "; ".join(sorted({environment[name] for environment in seen})) for name in seen[0]}

    def warnings(self) -> list[str]:
        """Those that every task gave, since a worker sees only some of the replies."""
        return [one for one in next(iter(self._warnings), []) if all(one in own for own in self._warnings)]

    def review_all(self, cached: Replies) -> Replies:
        """In one task, since only a worker has the tokenizer."""
        if not cached:
            return {}
        reviewed, warnings = self._on_a_worker(_review, self._recipe, list(cached.items()))
        self._warnings.append(warnings)
        return {request: reply for request, reply in zip(cached, reviewed, strict=True) if reply}

    def estimate(self, requests: Sequence[Request]) -> list[Usage]:
        return self._on_a_worker(_estimate, self._recipe, list(requests))

    def stream(self, groups: Sequence[Sequence[Request]]) -> Iterator[Replies]:
        tasks = list(_batches(groups))
        with connect(self._scheduler) as client:
            threads = client.nthreads()
        work = ((self._recipe, batch, threads) for batch in tasks)
        for _, (identity, environment, replies, warnings) in spread(self._scheduler, _reply, work):
            if identity != self.identity:
                raise InputError(f"The workers hold different models: {self.identity} and {identity}.")
            self._environments += [environment] if environment not in self._environments else []
            self._warnings.append(warnings)
            yield dict(replies)

    def _on_a_worker(self, work: Any, *arguments: object) -> Any:
        return spread_in_order(self._scheduler, work, [arguments])[0]


def _batches(groups: Sequence[Sequence[Request]]) -> Iterator[list[Request]]:
    """Whole groups, joined until they fill a task."""
    batch: list[Request] = []
    for group in groups:
        batch += group
        if len(batch) >= BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def _open(recipe: Recipe) -> "LocalModel":
    with needs("A worker", "local"):
        from counterprompt.models.hf.hardware import best_device
        from counterprompt.models.hf.model import LocalModel
    return LocalModel(*recipe, best_device())


def _model(recipe: Recipe) -> "LocalModel":
    if recipe not in _held:
        _held.clear()
        _held[recipe] = _open(recipe)
    return _held[recipe]


def _survey() -> tuple[str, str]:
    with needs("A worker", "local"):
        from counterprompt.models.hf.hardware import best_device, fastest_precision, hardware
    return hardware(best_device()), fastest_precision(best_device())


def _describe(recipe: Recipe) -> tuple[Mapping[str, str], Mapping[str, str]]:
    model = _open(recipe)  # no weights are loaded, so the held model can stay
    return model.identity, model.environment()


def _estimate(recipe: Recipe, requests: list[Request]) -> list[Usage]:
    with _turn:
        return _model(recipe).estimate(requests)


def _review(recipe: Recipe, cached: list[tuple[Request, Reply]]) -> tuple[list[Reply | None], list[str]]:
    with _turn:
        model = _model(recipe)
        return [model.review(request, reply) for request, reply in cached], model.warnings()


def _use_cores(threads: Mapping[str, int]) -> None:
    """Dask's nanny sets OMP_NUM_THREADS=1, which would leave torch one core."""
    import torch

    if os.environ.get("OMP_NUM_THREADS") == "1":
        torch.set_num_threads(own_cores(threads))


def _reply(
    recipe: Recipe, batch: list[Request], threads: Mapping[str, int]
) -> tuple[Mapping[str, str], Mapping[str, str], list[tuple[Request, Reply]], list[str]]:
    with _turn:
        model = _model(recipe)
        _use_cores(threads)
        replies = [pair for some in model.stream([batch]) for pair in some.items()]
        return model.identity, model.environment(), replies, model.warnings()
