"""Rules for getting a label and probabilities out of a model: thinking first, sampling, voting."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from counterprompt.errors import InputError, argument, require_choice, require_count
from counterprompt.models.cache import Cache
from counterprompt.models.inference import ask, recall, unanswered
from counterprompt.models.protocol import CUE, FAILED, OUTDATED, Choice, Model, Replies, Reply, Request, Usage

LABELS = ("top", "majority", "text")
VOTES, VOTING_TEMPERATURE = 3, 0.7  # as in Yang et al.
REASON = "Before you answer, reason briefly, step by step, in at most {words} words."


@dataclass(frozen=True)
class Reading:
    """`label` is the `top` option, the `majority` of three samples, or what the reply's `text` says.

    `samples` replaces probabilities by the frequencies in that many draws. `think` is the room, in tokens,
    for a reasoning model's own thinking, and `reason` for the reasoning that any model is asked to write.
    """

    label: str = "top"
    samples: int = 0
    think: int = 0
    reason: int = 0

    def __post_init__(self) -> None:
        require_choice("label rule", self.label, LABELS)
        require_count("samples", self.samples, 2 if self.samples else 0)
        require_count("think", self.think, 0)
        require_count("reason", self.reason, 0)
        think, reason, samples, label = map(argument, ("think", "reason", "samples", "label"))
        if self.reason and self.think:
            raise InputError(f"{think} uses a model's own thinking, and {reason} asks for some. Drop one.")
        if self.reason and (self.samples or self.label != "top"):
            raise InputError(
                f"{reason} scores the options after one greedy trace. Drop {samples} and {label}."
            )
        if self.samples and self.label == "text":
            text = argument("label", "text")
            raise InputError(f"{text} asks for no probabilities, and {samples} for sampled ones. Drop one.")

    def parts(self, request: Request) -> list[Request]:
        """Those for the probabilities, then the votes. Each draw is a request of its own in the cache."""
        request = replace(request, think=self.think)
        if not isinstance(request, Choice):
            return [request]
        if self.reason:
            return [with_reasoning(request, self.reason)]
        draws = [replace(request, written=True, temperature=1.0, seed=n) for n in range(self.samples)]
        votes = [
            replace(request, written=True, temperature=VOTING_TEMPERATURE, seed=n)
            for n in range(VOTES if self.label == "majority" else 0)
        ]
        return [*(draws or [replace(request, written=self.label == "text")]), *votes]

    def combine(self, request: Request, replies: list[Reply]) -> Reply:
        if lacking := {FAILED, OUTDATED} & {reply.status for reply in replies}:
            return Reply(min(lacking))
        if not isinstance(request, Choice):
            return replies[0]
        scored = _frequencies(request, replies[: self.samples]) if self.samples else replies[0]
        if self.label != "majority" or scored.status != "ok":
            return scored
        ((winner, votes),) = Counter(reply.answer for reply in replies[-VOTES:]).most_common(1)
        if not (winner and 2 * votes > VOTES):
            return Reply("no_majority")
        return replace(scored, text=winner, raw=None)  # its thinking may have led to another answer


def with_reasoning(request: Choice, tokens: int) -> Choice:
    """The same question, to be reasoned about first. The limit in words leaves room to finish."""
    user = f"{request.user}\n\n{REASON.format(words=max(tokens // 3, 1))}"
    return replace(request, user=user, lead=CUE, reason=tokens)


def _frequencies(request: Choice, draws: list[Reply]) -> Reply:
    """Half a draw is added to each option, or a zero would make KL and log-odds all but infinite."""
    counts = Counter(draw.answer for draw in draws if draw.status == "ok")
    if not (read := counts.total()):
        return Reply(Counter(draw.status for draw in draws).most_common(1)[0][0])
    chances = {
        option: (counts[option] + 0.5) / (read + 0.5 * len(request.options)) for option in request.options
    }
    ((commonest, _),) = counts.most_common(1)  # a tie goes to the earlier draw
    return Reply("ok", chances, read / len(draws), commonest)


class Reader(Model):
    """A model, read by a rule. The rule is part of its identity, so two rules never share a table."""

    def __init__(self, model: Model, reading: Reading, cache: Cache | None) -> None:
        self._model, self._reading, self._cache = model, reading, cache
        # Format 1 had no `reason`, and its identities must stay valid.
        rule = {name: str(value) for name, value in asdict(reading).items() if value or name != "reason"}
        self.identity = {**model.identity, **rule}
        self.cached, self.hosted = model.cached, model.hosted

    def probe(self) -> None:
        self._model.probe()

    def environment(self) -> Mapping[str, str]:
        return self._model.environment()

    def warnings(self) -> list[str]:
        sampled = (
            f"Probabilities are frequencies in {self._reading.samples} draws, so JSD and KL include sampling "
            "noise in both arms, and a shift is drawn toward zero."
        )
        return self._model.warnings() + ([sampled] if self._reading.samples else [])

    def release(self) -> None:
        self._model.release()

    def review_all(self, cached: Replies) -> Replies:
        """A reading is made anew from its parts, as the model would read those today."""
        parts = {request: self._reading.parts(request) for request in cached}
        stored = recall(self._model, [part for own in parts.values() for part in own], self._cache)
        # A reply that came from a recording has no parts in the cache, and is reviewed in their place.
        recorded = {request for request, own in parts.items() if not all(part in stored for part in own)}
        stored |= {
            part: replace(cached[request], raw=None) for request in recorded for part in parts[request]
        }
        sound = self._model.review_all(stored)

        def reviewed(request: Request, own: list[Request]) -> Reply:
            if request in recorded and all(sound[part].status != OUTDATED for part in own):
                return cached[request]
            return self._combine(request, own, sound)

        return {r: reviewed(r, own) for r, own in parts.items() if all(part in sound for part in own)}

    def _combine(self, request: Request, parts: list[Request], replies: Replies) -> Reply:
        """The model's own words stay with the parts, but for its reasoning, which an audit may search."""
        reply = self._reading.combine(request, [replies[part] for part in parts])
        return replace(reply, raw={"trace": reply.trace} if reply.trace else None)

    def estimate(self, requests: Sequence[Request]) -> list[Usage]:
        return unanswered(
            self._model, [part for r in requests for part in self._reading.parts(r)], self._cache
        )

    def stream(self, groups: Sequence[Sequence[Request]]) -> Iterator[Replies]:
        parts = {request: self._reading.parts(request) for group in groups for request in group}
        owners = defaultdict(list)
        for request, own in parts.items():
            for part in own:
                owners[part].append(request)
        replies: Replies = {}
        for some in ask(
            self._model, [[p for r in group for p in parts[r]] for group in groups], self._cache, None
        ):
            replies |= some
            touched = dict.fromkeys(request for part in some for request in owners[part])
            if done := [request for request in touched if all(part in replies for part in parts[request])]:
                yield {r: self._combine(r, parts[r], replies) for r in done}
