"""Ask a model through the cache, with a progress bar."""

from collections.abc import Iterable, Iterator, Sequence

from tqdm import tqdm

from counterprompt.models.cache import Cache
from counterprompt.models.cost import Meter
from counterprompt.models.protocol import Model, Replies, Request, Usage

Groups = Sequence[Sequence[Request]]


def ask(model: Model, groups: Groups, cache: Cache | None, label: str | None = "") -> Iterator[Replies]:
    """Yield replies once they are on disk, the cached ones first. A group's requests should begin alike."""
    known, missing = _split(model, groups, cache)
    if known:
        yield known
    if not missing:
        return
    if cache:
        cache.require_writable()
    # Counting only what is left keeps the estimate of time right after a resume.
    asked = {request for group in missing for request in group}
    delay = 0 if model.language_model else 5  # seconds; most functions are done before a bar is worth showing
    with tqdm(
        total=len(asked), desc=label, unit="prompt", disable=label is None, smoothing=0.02, delay=delay
    ) as bar:
        for fresh in model.stream(missing):
            if cache:
                cache.put(model.identity, fresh.items())
            bar.update(len(asked & fresh.keys()))
            yield fresh


def ask_all(model: Model, groups: Groups, cache: Cache | None, label: str | None = "") -> Replies:
    return {request: reply for some in ask(model, groups, cache, label) for request, reply in some.items()}


def unanswered(model: Model, requests: Sequence[Request], cache: Cache | None) -> list[Usage]:
    """What it would take to ask for the replies that the cache lacks."""
    return model.estimate([request for group in _split(model, [requests], cache)[1] for request in group])


def estimate_cost(model: Model, requests: Sequence[Request], cache: Cache | None, meter: Meter) -> str:
    """A dry run, in a sentence."""
    return meter.estimate(model.identity["name"], unanswered(model, requests, cache), hosted=model.hosted)


def recall(model: Model, requests: Iterable[Request], cache: Cache | None) -> Replies:
    """What the cache holds, also under the name that format 1 gave the model."""
    if cache is None:
        return {}
    wanted = set(requests)
    known = cache.get(model.identity, wanted)
    if model.former_identity:
        known |= cache.get(model.former_identity, wanted - set(known))
    return known


def _split(model: Model, groups: Groups, cache: Cache | None) -> tuple[Replies, list[list[Request]]]:
    """The cached replies, and each other request once, in the first group that has it."""
    known = model.review_all(recall(model, (request for group in groups for request in group), cache))
    seen = set(known)

    def new(group: Iterable[Request]) -> list[Request]:
        fresh = [request for request in dict.fromkeys(group) if request not in seen]
        seen.update(fresh)
        return fresh

    return known, list(filter(None, map(new, groups)))
