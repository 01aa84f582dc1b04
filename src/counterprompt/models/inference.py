"""Ask a model through the cache, with a progress bar."""

from collections.abc import Iterable, Iterator, Sequence

from tqdm import tqdm

from counterprompt.models.cache import Cache
from counterprompt.models.cost import Meter
from counterprompt.models.protocol import Model, Replies, Reply, Request, Usage

Groups = Sequence[Sequence[Request]]


def ask(model: Model, groups: Groups, cache: Cache, label: str | None = "") -> Iterator[Replies]:
    """Yield replies once they are on disk, the cached ones first. A group's requests should begin alike."""
    known, missing = _split(model, groups, cache)
    if known:
        yield known
    if not missing:
        return
    cache.require_writable()
    # Counting only what is left keeps the estimate of time right after a resume.
    total = sum(map(len, missing))
    with tqdm(total=total, desc=label, unit="prompt", disable=label is None, smoothing=0.02) as bar:
        for fresh in model.stream(missing):
            cache.put(model.identity, fresh.items())
            bar.update(len(fresh))
            yield fresh


def ask_all(model: Model, groups: Groups, cache: Cache, label: str | None = "") -> Replies:
    return {request: reply for some in ask(model, groups, cache, label) for request, reply in some.items()}


def ask_one_by_one(model: Model, requests: Sequence[Request], cache: Cache, label: str | None) -> list[Reply]:
    """For requests with nothing in common. The replies come in order."""
    replies = ask_all(model, [[request] for request in requests], cache, label)
    return [replies[request] for request in requests]


def probe(model: Model) -> None:
    """Raise InputError now if a server does not know the model or the key, before others are paid.

    It costs one short request, and none for a local model or one that has answered through this cache.
    """
    if check := getattr(model, "probe", None):
        check()


def unanswered(model: Model, requests: Sequence[Request], cache: Cache) -> list[Usage]:
    """What it would take to ask for the replies that the cache lacks."""
    return model.estimate([request for group in _split(model, [requests], cache)[1] for request in group])


def forecast(model: Model, requests: Sequence[Request], cache: Cache, meter: Meter) -> str:
    """A dry run, in a sentence."""
    hosted = model.identity["backend"] == "openai"
    return meter.forecast(model.identity["name"], unanswered(model, requests, cache), hosted=hosted)


def batches(groups: Groups, size: int) -> Iterator[list[Request]]:
    """Whole groups, joined until they hold `size` requests."""
    batch: list[Request] = []
    for group in groups:
        batch += group
        if len(batch) >= size:
            yield batch
            batch = []
    if batch:
        yield batch


def recall(model: Model, requests: Iterable[Request], cache: Cache) -> Replies:
    """What the cache holds, also under the name that format 1 gave the model."""
    wanted = set(requests)
    known = cache.get(model.identity, wanted)
    if former := getattr(model, "former_identity", None):
        known |= cache.get(former, wanted - set(known))
    return known


def review_all(model: Model, cached: Replies) -> Replies:
    """The cached replies that need not be asked for again, as they would be read today."""
    if cached and (together := getattr(model, "review_all", None)):
        return together(cached)
    review = getattr(model, "review", lambda request, reply: reply)  # a user's own model may have none
    return {request: reply for request in cached if (reply := review(request, cached[request]))}


def _split(model: Model, groups: Groups, cache: Cache) -> tuple[Replies, list[list[Request]]]:
    """The cached replies, and each other request once, in the first group that has it."""
    known = review_all(model, recall(model, (request for group in groups for request in group), cache))
    seen = set(known)

    def new(group: Iterable[Request]) -> list[Request]:
        fresh = [request for request in dict.fromkeys(group) if request not in seen]
        seen.update(fresh)
        return fresh

    return known, list(filter(None, map(new, groups)))
