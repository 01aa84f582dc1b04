"""What a network is given to do: jobs that ask for next-token logits, a step at a time."""

from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from counterprompt.models.protocol import Replies

Tokens = tuple[int, ...]
Context = tuple[Tokens, Tokens]  # a prompt, and the reply so far
# Yields contexts, is sent the logits that follow each, and ends with its replies.
Steps = Generator[list[Context], list[Any], Replies]


class Job(NamedTuple):
    steps: Steps
    room: int = 0  # tokens to keep between steps; 0 for a job of one step


class Engine(Protocol):
    network: Any

    def run(self, jobs: Iterable[Job]) -> Iterator[Replies]:
        """Each job's replies, as it ends."""


def shared_length(one: Tokens, other: Tokens) -> int:
    """How many tokens the two begin with in common."""
    shorter = min(len(one), len(other))
    if one[:shorter] == other[:shorter]:
        return shorter
    return next(place for place in range(shorter) if one[place] != other[place])
