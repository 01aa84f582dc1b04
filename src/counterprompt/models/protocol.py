"""What is asked of a model, and what comes back."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Protocol

from counterprompt.files import text_sha256


@dataclass(frozen=True)
class Choice:
    """A request for the probability of each option. `lead` is put in the model's mouth before it."""

    user: str
    options: tuple[str, ...]
    system: str = ""
    lead: str = ""


@dataclass(frozen=True)
class FreeText:
    """A request for text. Requests that differ only in `seed` are separate draws."""

    user: str
    max_tokens: int
    system: str = ""
    lead: str = ""
    temperature: float = 0.0
    seed: int = 0


Request = Choice | FreeText


@dataclass(frozen=True)
class Reply:
    """`status` is ok, too_long (refused whole), cut_off (ran out of tokens), empty or unusable."""

    status: str = "ok"
    probabilities: dict[str, float] | None = None
    mass: float | None = None
    text: str | None = None


class Model(Protocol):
    @property
    def identity(self) -> Mapping[str, str]:
        """All that decides the replies: back end, name, revision and precision."""

    def environment(self) -> Mapping[str, str]:
        """Library versions and hardware, for a manifest."""

    def reply(self, requests: Sequence[Request]) -> list[Reply]:
        """One reply per request, in order. Requests that begin alike may share work."""

    def release(self) -> None:
        """Free the model's memory until it is next asked."""


def request_hash(request: Request) -> str:
    """Identifies a prompt and its settings without revealing them."""
    return text_sha256(json.dumps(asdict(request), sort_keys=True))[:16]
