"""Ask a model through the cache, with a progress bar."""

from collections.abc import Iterator, Sequence

from tqdm import tqdm

from counterprompt.models.cache import Cache
from counterprompt.models.protocol import Model, Reply, Request


def ask(
    model: Model, groups: Sequence[Sequence[Request]], cache: Cache, label: str = ""
) -> Iterator[dict[Request, Reply]]:
    """Yield the replies to each group once they are on disk. A group's requests should begin alike."""
    identity = model.identity
    known = {r: reply for group in groups for r in group if (reply := cache.get(identity, r)) is not None}
    waiting = len({request for group in groups for request in group}) - len(known)
    # Counting only what is left keeps the estimate of time right after a resume.
    with tqdm(total=waiting, desc=label, unit="prompt", disable=not waiting, smoothing=0.02) as bar:
        for group in groups:
            if missing := [request for request in dict.fromkeys(group) if request not in known]:
                fresh = list(zip(missing, model.reply(missing), strict=True))
                cache.put(identity, fresh)
                known.update(fresh)
                bar.update(len(missing))
            yield {request: known[request] for request in group}
