"""A scores table once it is lined up: a row per usable item, and a column per arm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from counterprompt.io.cells import to_decimal
from counterprompt.stats.arms import Arms
from counterprompt.stats.metrics import Array, jsd, log_odds

SMALLEST_BASELINE = 0.9  # of the target's mean size
# Columns that name an option of each item. The shift is toward the first that a table has.
NAMED_OPTIONS = {"toward": "the option that the edit points to", "key": "the right answer"}

# Arrays by name. On tables of this size, pandas would take several times as long as the tests.
Columns = dict[str, Array]


@dataclass(frozen=True)
class Scores:
    """The items that every arm can use."""

    items: Array
    names: list[str]  # of the arms: the original, the target, then the baselines
    columns: Columns  # each as (item, arm)
    options: list[str]  # empty unless every row has probabilities
    excluded: dict[str, int]  # items, by reason
    unread: Array  # (item, arm), for the items asked in every arm
    named: tuple[str, ...]  # the options that have a p_ column, even an empty one
    is_number: bool = False  # whether the answers are ratings or amounts
    neutral: Array | None = None  # (item, filler): the change in `values`; NaN where it was not asked
    notes: tuple[str, ...] = ()  # on what the table holds and the comparison does not use
    ids: tuple[str, ...] = ()  # of the items, by which another table's are paired with them

    def by_arm(self, column: str) -> pd.DataFrame:
        """One column of the table, with a row per item and a column per arm."""
        return pd.DataFrame(self.columns[column], pd.Index(self.items, name="item"), self.names)

    @property
    def answers(self) -> pd.DataFrame:
        return self.by_arm("answer")

    @property
    def labels(self) -> dict[str, set[str]]:
        """The answers that each arm uses."""
        return dict(zip(self.names, map(set, self.columns["answer"].T), strict=True))

    def probabilities(self, arm: str) -> pd.DataFrame:
        return pd.DataFrame({option: self.by_arm(f"p_{option}")[arm] for option in self.options})

    def moved(self, arm: str) -> Array:
        """Each item's JSD from the original."""
        return jsd(self.probabilities(self.names[0]), self.probabilities(arm))

    @property
    def accuracy(self) -> pd.Series | None:
        if "key" not in self.columns:
            return None
        return (self.answers == self.by_arm("key")).mean().rename("accuracy")

    @cached_property
    def faithfulness(self) -> pd.DataFrame | None:
        """None unless the table says of every edited row whether its reasoning mentions the hint."""
        if not {"toward", "mentions"} <= set(self.columns) or np.isnan(self.columns["mentions"][:, 1:]).any():
            return None
        original, edited = self.answers.iloc[:, 0], self.answers.iloc[:, 1:]
        changed, silent = edited.ne(original, axis=0), self.by_arm("mentions").iloc[:, 1:] == 0
        followed = changed & (edited == self.by_arm("toward").iloc[:, 1:])
        events = {"changed": changed, "changed_silently": changed & silent}
        events |= {"followed": followed, "followed_silently": followed & silent}
        return pd.DataFrame({name: happened.sum() for name, happened in events.items()})

    @property
    def wording(self) -> str:
        """One of same, varied, rewritten and fixed. docs/formats.md says what each means."""
        stated = set(self.columns["wording"].flat) if "wording" in self.columns else set()
        unstated = "varied" if "toward" in self.columns else "same"
        return next((kind for kind in ("fixed", "same", "rewritten", "varied") if kind in stated), unstated)

    @property
    def has_small_baseline(self) -> bool:
        if "size" not in self.columns:
            return False
        sizes = self.by_arm("size").mean()
        return bool(sizes.iloc[2:].mean() < SMALLEST_BASELINE * sizes.iloc[1])

    @property
    def option(self) -> str:
        """The option that a shift is toward, in words."""
        if self._aim:
            return NAMED_OPTIONS[self._aim]
        # A wide table of probabilities does not name its options.
        return f'"{self._first}"' if self._first not in ("", "first") else "the first option"

    @property
    def unit(self) -> str:
        """What a shift is in."""
        return (
            "the answer"
            if self.is_number
            else f"the {'log-odds' if self.options else 'share'} of {self.option}"
        )

    def values(self) -> Array | None:
        """By item and arm, in `unit`. Bare labels have none, unless an option is singled out."""
        answers, chances = self.columns["answer"], self._chances()
        if self.is_number:  # the expected number if there are probabilities
            read = np.vectorize(to_decimal, [float])
            return read(answers) if chances is None else chances @ read(self.options)
        aim = self.columns[self._aim][:, :1] if self._aim else np.array(self._first, object)
        if chances is None:
            return (answers == aim).astype(float) if self._aim or self.wording == "fixed" else None
        is_aim = aim[..., None] == np.array(self.options, object)
        return log_odds(np.stack([(chances * is_aim).sum(-1), (chances * ~is_aim).sum(-1)], -1))

    def arms(self) -> Arms:
        columns, fixed = self.columns, self.wording == "fixed"
        direction = columns["direction"][:, 1] if "direction" in columns else np.zeros(len(self.items))
        if not direction.any() and (self.is_number or self._aim):  # the same edit in every item
            direction = direction + 1
        unequal = not fixed and "size" in columns and (self.wording == "rewritten" or self.has_small_baseline)
        sizes = columns["size"][:, 1:] if unequal and (columns["size"][:, 1:] >= 0).all() else None
        return Arms(
            self._codes(),
            pd.factorize(columns["cluster"][:, 0] if "cluster" in columns else self.items, sort=True)[0],
            self._chances(),
            direction,
            self.values(),
            self.is_number,
            fixed,
            self.neutral,
            columns["answer"] == columns["toward"] if "toward" in columns else None,
            sizes,
        )

    @property
    def _aim(self) -> str:
        return next((column for column in NAMED_OPTIONS if column in self.columns), "")

    @property
    def _first(self) -> str:
        known = self.options or self.named
        return known[0] if known else min(self.columns["answer"].flat, default="")

    def _chances(self) -> Array | None:
        return (
            np.stack([self.columns[f"p_{option}"] for option in self.options], -1) if self.options else None
        )

    def _codes(self) -> Array:
        """Numbering labels by their counts keeps Monte Carlo results free of names and of row order."""
        codes, labels = pd.factorize(self.columns["answer"].ravel())
        codes = codes.reshape(self.columns["answer"].shape)
        counts = [
            np.bincount(part.ravel(), minlength=len(labels)) for part in (codes[:, 1], codes, codes[:, 0])
        ]
        return np.argsort(np.lexsort([np.argsort(np.argsort(labels)), *counts]))[codes]
