"""Scores tables, long or wide, lined up item by item. No item leaves without being counted."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from counterprompt.comparison.labels import (
    AMBIGUOUS_NUMBER,
    in_one_spelling,
    require_shared_labels,
    without_missing,
)
from counterprompt.comparison.logs import read_log
from counterprompt.errors import InputError
from counterprompt.io.cells import MISSING, as_numbers, as_text, require, to_decimal, to_numbers
from counterprompt.io.headers import fold
from counterprompt.io.table import ReadOptions, Source, read_table
from counterprompt.stats.arms import Arms
from counterprompt.stats.metrics import Array, jsd, log_odds, without_residue

FORMAT = 1
NOT_SCORED = "not_scored"  # the status of a sound row that was not asked, because another arm failed
# The statuses of a row that was asked, and gave no answer that could be read.
UNREAD = ("unusable", "refused", "cut_off", "empty", "no_majority", "no_answer", "too_long", "error")
BLANK_STATUS = ("", "na", "nan", "<na>", "#n/a", "null", "none")  # what programs write for an empty cell
MEASURES = ("mass", "size", "position")  # of a row; a wide table has them as target_size and so on
TIE_DIGITS = 6  # rounding residue must not decide between two equally likely options
AS_NUMBERS = 'For ratings or amounts, pass outcome="number" (--outcome number)'
FEWEST_TO_REFUSE = 5  # items; fewer share no label by chance, and cannot reach p ≤ 0.05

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
        return jsd(self.probabilities("original"), self.probabilities(arm))

    def arms(self) -> Arms:
        columns = self.columns
        codes, labels = pd.factorize(columns["answer"].ravel())
        codes = codes.reshape(columns["answer"].shape)
        # Numbering labels by their counts keeps Monte Carlo results free of names and of row order.
        counts = [
            np.bincount(part.ravel(), minlength=len(labels)) for part in (codes[:, 1], codes, codes[:, 0])
        ]
        rank = np.argsort(np.lexsort([np.argsort(np.argsort(labels)), *counts]))
        return Arms(
            rank[codes],
            pd.factorize(columns["cluster"][:, 0] if "cluster" in columns else self.items, sort=True)[0],
            np.stack([columns[f"p_{option}"] for option in self.options], -1) if self.options else None,
            columns["direction"][:, 1] if "direction" in columns else None,
            columns.get("number"),
            self._fixed()[1],
        )

    @property
    def fixed(self) -> str:
        """What a shift is in, if each arm has the same words in every item."""
        return self._fixed()[0]

    def _fixed(self) -> tuple[str, Array | None]:
        if not len(self.items) or "fixed" not in self.columns.get("wording", ()):
            return "", None
        if "number" in self.columns:
            return "the answer", self.columns["number"]
        if self.options:
            chances = np.stack([self.columns[f"p_{option}"] for option in self.options], -1)
            return f'the log-odds of "{self.options[0]}"', log_odds(chances)
        first = self.named[0] if self.named else min(self.columns["answer"].flat)
        return f'the share of "{first}"', (self.columns["answer"] == first).astype(float)


def read_scores(
    source: Source,
    *,
    target: str = "target",
    baseline: str = "baseline",
    select: Mapping[str, str] | None = None,
    where: ReadOptions | None = None,
    outcome: str = "label",
) -> Scores:
    """`baseline` also takes in the arms `baseline_1`, `baseline2` and so on."""
    log = read_log(source)
    found = log or read_table(source, ["original", target, baseline, "item", "arm", "answer"], where)
    table, name = found.rows, found.name
    for column, value in (select or {}).items():
        values = as_text(found.column(column))[table.index]
        table = table[values.str.casefold() == value.strip().casefold()]
        if table.empty:
            raise InputError(f'{name} has no {column} "{value}". It has: {", ".join(values.unique()[:20])}.')
    logged = log.notes(table, outcome) if log else []
    # An option's name keeps its case, since answers are matched against it.
    table = table.rename(columns=lambda h: "p_" + h[2:] if h.lower().startswith("p_") else fold(h))
    if table.columns.has_duplicates:
        raise InputError(f'{name} has more than one column "{table.columns[table.columns.duplicated()][0]}".')
    if "format" in table and (pd.to_numeric(table["format"], errors="coerce") > FORMAT).any():
        raise InputError(f"{name} was written in a format newer than {FORMAT}. Upgrade counterprompt.")
    long = "arm" in table
    if long and "item" not in table:
        table = table.rename(columns={"id": "item"})
    shared = {"arm": _arms(table)} if long else {}
    present = list(dict.fromkeys(shared["arm"]) if long else table)
    names = _arm_names(present, target, baseline, name, long)
    named = tuple(column[2:] for column in table if column.startswith("p_"))
    shared |= _item_columns(table, name, long)
    if outcome == "number":
        table = _with_numbers(table, shared, names, named, name)
    rows = _from_long(table, shared, names, name) if long else _from_wide(table, shared, names, name, outcome)
    rows["answer"] = _answers(rows, named)
    scores = _line_up(rows, pd.unique(shared["item"]), names, named, name)
    if outcome == "number":
        scores.columns["number"] = _numbers(scores)
    elif "format" not in table and len(scores.items) >= FEWEST_TO_REFUSE:  # a recording's labels are our own
        require_shared_labels(scores.labels, [*named, *scores.options], name)
    notes = (*logged, *_unused(table, present, names, fold(baseline)))
    return replace(scores, notes=notes, ids=tuple(scores.items if "item" in table else _ids(table, scores)))


def _ids(table: pd.DataFrame, scores: Scores) -> pd.Series:
    """For a wide table with no column item. Rows pair by their order only with as many other rows."""
    ids = pd.Series([f"row {row} of {len(table)}" for row in range(len(table))])
    if "id" in table and as_text(table["id"]).is_unique:
        ids = as_text(table["id"])
    return ids.set_axis(table.index.astype(str))[scores.items]


def _unused(table: pd.DataFrame, present: list[str], names: list[str], baseline: str) -> Iterator[str]:
    measures = {f"{arm}_{measure}" for arm in names for measure in MEASURES}
    if unused := [arm for arm in present if arm.startswith(baseline) and arm not in {*names, *measures}]:
        yield (
            f"Not used: {', '.join(unused[:20])}. To count as a further paraphrase, an arm is named "
            f"{baseline}_2, {baseline}_3 and so on."
        )
    if "id" in table and not {"item", "cluster"} & set(table) and as_text(table["id"]).duplicated().any():
        yield (
            "Some rows have the same id, and count as separate evidence, which makes p-values too small. If "
            "they belong together, name that column cluster."
        )


def _arms(table: pd.DataFrame) -> Array:
    codes, arms = pd.factorize(as_text(table["arm"]))
    return np.array([fold(arm) for arm in arms], dtype=object)[codes]


def _arm_names(present: list[str], target: str, baseline: str, name: str, long: bool) -> list[str]:
    target, baseline = fold(target), fold(baseline)
    # After a name that ends in a digit, only a separator tells draw_1_2 from draw_12.
    numbered = re.compile(rf"{re.escape(baseline)}(([_.]|(?<!\d))\d+)?")
    baselines = sorted(arm for arm in present if numbered.fullmatch(arm) and arm != target)
    names = ["original", target, *(baselines or [baseline])]
    if len(set(names)) < len(names):
        raise InputError(
            f"The original, the target and the baseline must be three arms; got {', '.join(names)}."
        )
    for arm in names:
        if arm not in present:
            kind = "arm" if long else "column"
            raise InputError(
                f'{name} has no {kind} "{arm}". Its {kind}s are: {", ".join(present[:20])}. A comparison '
                "needs original, target and baseline, as columns or as the values of a column named arm."
            )
    return names


def _item_columns(table: pd.DataFrame, name: str, long: bool) -> Columns:
    """The columns that mean the same in both layouts."""
    if long and "item" not in table:
        raise InputError(f'{name} has a column "arm" but no column "item", which pairs the arms.')
    columns = {"item": as_text(table["item"] if "item" in table else table.index.to_series()).to_numpy()}
    for column in ("cluster", "status", "model", "run", "precision", "wording"):
        if column in table:
            columns[column] = as_text(table[column]).to_numpy()
    _require(columns["item"] != "", columns["item"], "item", table, name, "is blank")
    if "cluster" in columns:
        _require(
            without_missing(columns["cluster"]) != "", columns["cluster"], "cluster", table, name, "is blank"
        )
    if "direction" in table:
        columns["direction"] = as_numbers(table["direction"], name).to_numpy(na_value=0)
        fine = np.isin(columns["direction"], [-1, 0, 1])
        _require(fine, table["direction"], "direction", table, name, "is not +1 or -1")
    return columns


def _require(fine: Array, values: Array, column: str, table: pd.DataFrame, name: str, complaint: str) -> None:
    if not fine.all():
        require(pd.Series(fine, table.index), pd.Series(values, table.index, name=column), name, complaint)


def _probabilities(table: pd.DataFrame, column: str, name: str, advice: str = "") -> Array:
    values = as_numbers(table[column], name).to_numpy()
    outside = (values < 0) | (values > 1)
    _require(~outside, table[column], column, table, name, f"is not a probability between 0 and 1{advice}")
    return values


def _from_long(table: pd.DataFrame, shared: Columns, names: list[str], name: str) -> Columns:
    used = np.isin(shared["arm"], names)
    rows, table = {column: values[used] for column, values in shared.items()}, table[used]
    repeated = pd.Series(zip(rows["item"], rows["arm"], strict=True)).duplicated().to_numpy()
    if repeated.any():
        advice = "give each item its own id"
        if split_by := [c for c in ("edit", "task", "model") if c in table and table[c].nunique() > 1]:
            advice = f"compare one {' and one '.join(split_by)} at a time, with --select {split_by[0]}=NAME"
        _require(~repeated, table["item"], "item", table, name, f"has this arm twice; {advice}")
    rows |= {measure: to_numbers(table[measure]).to_numpy() for measure in MEASURES if measure in table}
    chances = {column: _probabilities(table, column, name) for column in table if column.startswith("p_")}
    chances = {column: values for column, values in chances.items() if not np.isnan(values).all()}
    if not chances and "answer" not in table:
        raise InputError(f'{name} has neither a column "answer" nor any p_<option> columns.')
    if len(chances) == 1:
        raise InputError(
            f"{name} has only {next(iter(chances))}. Give one p_<option> column for every option."
        )
    rows["answer"] = (
        as_text(table["answer"]).to_numpy() if "answer" in table else np.full(len(table), "", object)
    )
    if chances:
        total = np.sum(list(chances.values()), axis=0)
        # Rounding to two places takes up to 0.005 from each option.
        rounding = np.clip(0.005 * len(chances), 0.02, 0.25) + 0.001
        _require(
            ~(abs(total - 1) > rounding), total.round(4), " + ".join(chances), table, name, "should be 1"
        )
        rows |= {column: values / total for column, values in chances.items()}
    return rows


def _from_wide(table: pd.DataFrame, shared: Columns, names: list[str], name: str, outcome: str) -> Columns:
    once = ~pd.Series(shared["item"]).duplicated().to_numpy()
    _require(once, shared["item"], "item", table, name, "appears twice; give each item its own id")
    rows = {column: np.tile(values, len(names)) for column, values in shared.items()}
    rows["arm"] = np.repeat(np.array(names, object), len(table))
    for measure in MEASURES:
        own = [f"{arm}_{measure}" for arm in names]
        if set(own) & set(table):
            rows[measure] = np.concatenate(
                [to_numbers(cells) for _, cells in table.reindex(columns=own).items()]
            )
    cells = pd.concat([table[arm] for arm in names], ignore_index=True)
    # Whole numbers are labels. Fractions, however they are spelt, must never be mistaken for labels.
    numbers = to_numbers(cells).dropna()
    fractions = (numbers % 1 != 0).any() or as_text(cells[numbers.index]).str.endswith("%").any()
    if fractions and outcome == "label":
        first = np.concatenate([_probabilities(table, arm, name, f". {AS_NUMBERS}") for arm in names])
        return rows | {"answer": np.full(len(first), "", object), "p_first": first, "p_second": 1 - first}
    return rows | {"answer": np.concatenate([as_text(table[arm]) for arm in names])}


def _with_numbers(
    table: pd.DataFrame, shared: Columns, names: list[str], named: tuple[str, ...], name: str
) -> pd.DataFrame:
    """With every answer a number or blank. A row that will be left out anyway may hold anything."""
    for option in named:
        if to_decimal(option) is None:
            raise InputError(
                f"{name} has a column p_{option}, but the options of a number must be numbers, as in p_1. "
                "Remove it, or compare the answers as labels."
            )
    used = np.array(
        [text.lower() in ("ok", *BLANK_STATUS) for text in shared.get("status", [""] * len(table))]
    )
    if "arm" in shared:
        used &= np.isin(shared["arm"], names)
    table = table.copy()
    for column in table.columns.intersection(["answer"] if "arm" in shared else names):
        cells = as_text(table[column])
        cells = cells.where(used & ~cells.str.lower().isin(MISSING), "")
        finite = np.isfinite(cells.map(to_decimal).astype(float))
        complaint = "is not a number. Write a bare number, or leave the cell blank"
        require(finite | (cells == ""), table[column], name, complaint)
        complaint = "may have a decimal comma or a thousands separator. Write it without the comma"
        require(~cells.str.fullmatch(AMBIGUOUS_NUMBER), table[column], name, complaint)
        table[column] = cells
    return table


def _numbers(scores: Scores) -> Array:
    """The expected number if every row has probabilities, and else the number that was answered."""
    read = np.vectorize(to_decimal, [float])
    if scores.options:
        return np.stack([scores.columns[f"p_{option}"] for option in scores.options], -1) @ read(
            scores.options
        )
    return read(scores.columns["answer"])


def _answers(rows: Columns, named: tuple[str, ...]) -> Array:
    """A row with probabilities and no answer gets its likeliest option."""
    answers = without_missing(rows["answer"], named)
    if not (options := _options(rows)):
        return answers
    chances = np.column_stack([rows[f"p_{option}"] for option in options])
    top = np.array(options, object)[chances.round(TIE_DIGITS).argmax(1)]
    return np.where((answers == "") & ~np.isnan(chances).any(1), top, answers)


def _options(columns: Columns) -> list[str]:
    return [column[2:] for column in columns if column.startswith("p_")]


def _line_up(rows: Columns, items: Array, names: list[str], named: tuple[str, ...], name: str) -> Scores:
    places = np.full((len(items), len(names)), -1)  # each item's row in each arm
    item, arm = pd.Index(items).get_indexer(rows.pop("item")), [*map(names.index, rows.pop("arm"))]
    places[item, arm] = np.arange(len(item))
    statuses = np.append(_statuses(rows), "missing")[places]
    failed, unread = statuses != "ok", np.isin(statuses, UNREAD)
    kept = ~failed.any(1)
    blamed = (failed.astype(int) + (failed & (statuses != NOT_SCORED))).argmax(1)
    reasons = Counter(
        f"{names[blamed[lost]]} {statuses[lost, blamed[lost]]}" for lost in np.flatnonzero(~kept)
    )
    columns = {column: values[places[kept]] for column, values in rows.items()}
    columns["answer"] = in_one_spelling(columns["answer"], named)
    for column in ("cluster", "direction"):
        if column in columns:
            columns[column] = _one_per_item(columns[column], items[kept], column, name)
    options = _options(columns)
    if any(np.isnan(columns[f"p_{option}"]).any() for option in options):
        options = []
    if options:
        clean = without_residue(np.stack([columns[f"p_{option}"] for option in options], -1))
        columns |= {f"p_{option}": clean[..., place] for place, option in enumerate(options)}
    excluded = dict(sorted(reasons.items()))
    return Scores(items[kept], names, columns, options, excluded, unread[(unread | ~failed).all(1)], named)


def _statuses(rows: Columns) -> Array:
    written = rows.get("status", np.full(len(rows["answer"]), ""))
    statuses = np.array(["ok" if text.lower() in BLANK_STATUS else text.lower() for text in written], object)
    return np.where((statuses == "ok") & (rows["answer"] == ""), "no_answer", statuses)


def _one_per_item(values: Array, items: Array, column: str, name: str) -> Array:
    """A direction may stand on the target's row alone, but no two rows of an item may disagree."""
    stated = values != 0
    first = np.take_along_axis(values, stated.argmax(1)[:, None], 1)
    if (clash := (stated & (values != first)).any(1)).any():
        raise InputError(f'{name}: the arms of item "{items[clash][0]}" disagree about its {column}.')
    return first.repeat(values.shape[1], 1)
