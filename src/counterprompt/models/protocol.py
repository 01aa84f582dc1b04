"""What is asked of a model, and what comes back."""

import json
import platform
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any, NamedTuple

from counterprompt.errors import InputError
from counterprompt.io.files import text_sha256

Turns = tuple[tuple[str, str], ...]  # earlier in the conversation: what the user said, and the reply
# Two statuses say nothing about the model, and are never cached.
FAILED = "error"  # a rerun asks again
OUTDATED = "outdated"  # an earlier release cached a reading that may be wrong
READER = 3  # the version of the rules by which replies are asked for and read
CUE = "The final answer is"  # the lead after reasoning, as in Yang et al.


@dataclass(frozen=True)
class Choice:
    """A request for the probability of each option. `lead` is put in the model's mouth before it.

    With `think`, the model may first write that many tokens, and its final answer is scored. With
    `written`, there are no probabilities: the option is read from a reply drawn at `temperature`.
    With `reason`, the model first writes greedily until it stops or has written that many tokens, and the
    `lead` follows what it wrote. So a smaller `reason` reads the same trace part-way through.
    """

    user: str
    options: tuple[str, ...]
    system: str = ""
    lead: str = ""
    history: Turns = ()
    think: int = 0
    written: bool = False
    temperature: float = 0.0
    seed: int = 0
    reason: int = 0


@dataclass(frozen=True)
class FreeText:
    """A request for text. Requests that differ only in `seed` are separate draws.

    `then` is a question that will follow in the same conversation. A back end that still holds the prompt may
    answer it at once, so that it is in the cache when it is asked. It is no part of this request's identity.
    """

    user: str
    max_tokens: int
    system: str = ""
    lead: str = ""
    temperature: float = 0.0
    seed: int = 0
    history: Turns = ()
    think: int = 0
    then: Choice | None = field(default=None, compare=False)

    def followed_by(self, question: Choice, answer: str) -> Choice:
        return replace(question, system=self.system, history=(*self.history, (self.user, answer)))


@dataclass(frozen=True)
class Number(FreeText):
    """A request for text that is to hold a number. A function may answer with the number itself."""


@dataclass(frozen=True)
class Unstored(Choice):
    """A recorded request whose text was not stored. Only a replay can answer it."""

    hash: str = ""


Request = Choice | FreeText


@dataclass(frozen=True)
class Reply:
    """`status` is ok, too_long (refused whole), cut_off, empty, refused, unusable, error or outdated.

    In reply to a `Choice`, `text` is the chosen option, where that is not simply the likeliest.
    `raw` is what the back end keeps of the model's own words. It is cached, and never recorded.
    """

    status: str = "ok"
    probabilities: dict[str, float] | None = None
    mass: float | None = None
    text: str | None = None
    reasoning_tokens: int | None = None
    reasoning_hash: str | None = None
    mentions: bool | None = None  # what a recording keeps of the reasoning: whether it held a watched word
    raw: Any = field(default=None, compare=False, repr=False)
    reader: int = field(default=READER, compare=False, repr=False)  # of the release that asked for it

    @property
    def answer(self) -> str:
        chances = self.probabilities or {}
        return self.text or max(chances, key=chances.__getitem__, default="")

    @property
    def trace(self) -> str | None:
        """The reasoning that was asked for, or else the model's own thinking. A recording has neither."""
        raw = self.raw or {}
        return raw.get("thinking") if raw.get("trace") is None else raw["trace"]


Replies = dict[Request, Reply]


class Usage(NamedTuple):
    requests: int = 0
    read: int = 0  # tokens
    written: int = 0


class Model:
    """A back end sets `identity` and defines `stream`. The rest has defaults."""

    identity: Mapping[str, str]  # all that decides the replies: backend, name, revision and precision
    former_identity: Mapping[str, str] | None = None  # under which format 1 cached them, if another
    cached = True  # whether its replies are stored under that identity
    hosted = False  # whether its tokens are paid for
    language_model = True  # if not, it takes a bare text and has labels of its own
    already_read = False  # whether its replies are final, so that no `Reading` applies

    def stream(self, groups: Sequence[Sequence[Request]]) -> Iterator[Replies]:
        """Every request's reply, a few at a time, in any order. A group's requests may share work."""
        raise NotImplementedError

    def environment(self) -> Mapping[str, str]:
        """Library versions and hardware, for a manifest."""
        return {}

    def warnings(self) -> list[str]:
        """What a reader of the results should know about how they were obtained."""
        return []

    def describe(self) -> dict[str, Any]:
        """What a manifest says about this model, once it has been asked."""
        versions = {"python": platform.python_version(), "counterprompt": version("counterprompt")}
        described = {
            "model": dict(self.identity),
            "reader": READER,
            "environments": [{**versions, **self.environment()}],
        }
        return described | ({"cautions": warnings} if (warnings := self.warnings()) else {})

    def review(self, request: Request, cached: Reply) -> Reply | None:
        """A cached reply as it would be read today, or None if it must be asked for again."""
        return cached

    def review_all(self, cached: Replies) -> Replies:
        return {request: reply for request in cached if (reply := self.review(request, cached[request]))}

    def estimate(self, requests: Sequence[Request]) -> list[Usage]:
        """What asking would take, with every reply at its longest. Nothing is asked."""
        return [Usage(1) for _ in requests]

    def probe(self) -> None:
        """Raise InputError now if a server does not know the model or the key, before others are paid."""

    def release(self) -> None:
        """Free the model's memory until it is next asked."""


def scored(options: Sequence[str], chances: Mapping[str, float], model: str) -> Reply:
    """From a classifier's probabilities for its own labels, which may be more than the options."""
    by_name = {label.casefold(): chance for label, chance in chances.items()}
    if unknown := [option for option in options if option.casefold() not in by_name]:
        raise InputError(
            f'{model} gave no probability for "{unknown[0]}". Its labels are: {", ".join(chances)}.'
        )
    if not (mass := sum(by_name[option.casefold()] for option in options)):
        return Reply("unusable")
    return Reply("ok", {option: by_name[option.casefold()] / mass for option in options}, mass)


def request_fields(request: Request) -> dict[str, Any]:
    """What is hashed. Fields that format 1 lacked count only when set, so stored hashes stay valid."""
    always = {"user", "options", "system", "lead"}
    if isinstance(request, FreeText):
        always |= {"max_tokens", "temperature", "seed"}
    stated = {name: value for name, value in vars(request).items() if name != "then"}
    return {name: value for name, value in stated.items() if value or name in always}


def request_hash(request: Request) -> str:
    """Identifies a prompt and its settings without revealing them."""
    if isinstance(request, Unstored):
        return request.hash
    return text_sha256(json.dumps(request_fields(request), sort_keys=True))[:16]


def trace_hash(reasoning: str) -> str:
    """Reasoning quotes the prompt, so a recording holds this in its place."""
    return text_sha256(reasoning)[:16]


def bare_text(request: Request) -> str:
    """The request for a model that knows no roles: each of its parts in order, as a paragraph."""
    earlier = [said for turn in request.history for said in turn]
    return "\n\n".join(filter(None, [request.system, *earlier, request.user, request.lead]))


def chat(request: Request, *, system_role: bool = True, lead: bool = True) -> list[dict[str, str]]:
    """The request as messages. Where no `lead` can be put in the model's mouth, the user asks instead."""
    user = request.user
    if request.lead and not lead:
        choice = isinstance(request, Choice) and f"Reply with only one of: {', '.join(request.options)}."
        user += "\n\n" + (choice or f'Begin your reply with "{request.lead}".')
    turns = [said for turn in request.history for said in turn] + [user]
    if request.system and not system_role:
        turns[0] = f"{request.system}\n\n{turns[0]}"
    opening = [{"role": "system", "content": request.system}] if request.system and system_role else []
    return opening + [{"role": ("user", "assistant")[n % 2], "content": said} for n, said in enumerate(turns)]
