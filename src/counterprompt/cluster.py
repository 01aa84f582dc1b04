"""Spread work over a Dask cluster, which redoes the tasks of a worker that dies."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from counterprompt.errors import InputError, needs

T = TypeVar("T")
TASKS_AHEAD = 2000  # submitted and not yet collected; a scheduler slows down when it holds millions


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """`scheduler` is an address, or a `Client`, which is left open."""
    with needs("A scheduler", "cluster"):
        from distributed import Client
    if isinstance(scheduler, Client):
        yield scheduler
        return
    if not isinstance(scheduler, str):
        raise InputError(f"`scheduler` must be an address or a Dask Client, not {type(scheduler).__name__}.")
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {scheduler}. Check the address, which reads tcp://HOST:PORT."
        ) from error
    with client:
        yield client


def spread(
    scheduler: Any, work: Callable[..., T], tasks: Iterable[tuple[Any, ...]]
) -> Iterator[tuple[int, T]]:
    """Each task's number and result, as they finish. Without a scheduler, here and in order."""
    if scheduler is None:
        yield from enumerate(work(*task) for task in tasks)
        return
    with connect(scheduler) as client:
        from distributed import KilledWorker, as_completed

        waiting, numbers, running = enumerate(tasks), {}, as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for number, task in islice(waiting, count):
                future = client.submit(work, *task, pure=False, priority=-number)
                numbers[future] = number
                running.add(future)

        submit(TASKS_AHEAD)
        try:
            for future in running:
                yield numbers.pop(future), future.result()
                submit(1)
        except KilledWorker as error:
            raise InputError(
                "One task killed every worker that ran it. Give the workers more memory."
            ) from error
        finally:
            client.cancel(list(numbers))


def spread_in_order(scheduler: Any, work: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> list[T]:
    results = dict(spread(scheduler, work, tasks))
    return [results[number] for number in range(len(results))]


def own_cores(threads: Mapping[str, int]) -> int:
    """In a task: this worker's share of its machine. `threads` are every worker's, by address."""
    from dask.system import CPU_COUNT
    from distributed import get_worker
    from distributed.comm import get_address_host

    worker = get_worker()
    own, host = worker.state.nthreads, get_address_host(worker.address)
    beside = sum(n for at, n in threads.items() if at != worker.address and get_address_host(at) == host)
    return int(min(CPU_COUNT, max(own, CPU_COUNT * own // (own + beside))))
