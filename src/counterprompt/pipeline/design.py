"""What a study, an audit, a judge or a paraphraser asks: rows, each with the request that fills it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pandas as pd

from counterprompt.edits import Edit
from counterprompt.io.files import text_sha256
from counterprompt.models import Request

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    labels: Mapping[str, object]  # the table's leading columns, among them item and arm
    request: Request
    shares: Hashable  # rows with equal values begin alike, and are asked together
    status: str = "ok"  # anything else takes the item out of the comparison, though it is still scored
    asked: bool = True  # an item that is out before it is asked costs nothing, and keeps its rows
    watch: str = ""  # a word; the table then says whether the model's reasoning `mentions` it


@dataclass(frozen=True)
class Design:
    rows: list[Row]
    settings: Mapping[str, Any] = field(default_factory=dict)  # prompt and edit settings, for the manifest
    tally: Callable[[pd.DataFrame], Mapping[str, Any]] = field(default=lambda table: {})  # counts, likewise


def shuffled(items: Iterable[T], seed: int) -> list[T]:
    """A seeded order that no library version can change. A limited run takes its first items."""
    return sorted(items, key=lambda item: text_sha256(f"{seed}:{item}"))


def request_groups(rows: Iterable[Row]) -> list[list[Request]]:
    """The requests that begin alike, each once."""
    groups: dict[Hashable, dict[Request, None]] = defaultdict(dict)
    for row in rows:
        if row.asked:
            groups[row.shares][row.request] = None
    return [list(group) for group in groups.values()]


def arm_rows(
    item: str,
    edit: str,
    original: str,
    arms: Mapping[str, Edit],
    tasks: Mapping[str, Callable[[str], Request]],
    **more: object,
) -> Iterator[Row]:
    """One item under one edit: its original and each edited arm, for every task. `more` are columns."""
    direction = arms["target"].direction if "target" in arms else 0
    for task, prompt in tasks.items():
        labels = {"item": item, "edit": edit, "task": task, "direction": direction or None, **more}
        yield Row(
            {**labels, "arm": "original", "size": 0, "position": None, "flags": ""}, prompt(original), item
        )
        for arm, edited in arms.items():
            position = edited.position and round(edited.position, 3)
            described = {"arm": arm, "size": edited.size, "position": position}
            described["flags"] = " ".join(sorted(edited.flags))
            yield Row({**labels, **described}, prompt(edited.text), item, edited.status)
