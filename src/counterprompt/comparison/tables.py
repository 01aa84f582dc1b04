"""Scores tables, long or wide, lined up item by item. No item leaves without being counted."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from counterprompt.comparison.labels import in_one_spelling, require_shared_labels, without_missing
from counterprompt.errors import InputError
from counterprompt.io import ReadOptions, Source, as_numbers, as_text, fold, read_table, require
from counterprompt.io.cells import to_numbers
from counterprompt.stats.arms import Arms
from counterprompt.stats.metrics import Array, jsd, without_residue

FORMAT = 1
NOT_SCORED = "not_scored"  # the status of a sound row that was not asked, because another arm failed
# The statuses of a row that was asked, and gave no answer that could be read.
UNREAD = ("unusable", "refused", "cut_off", "empty", "no_majority", "no_answer", "too_long", "error")
BLANK_STATUS = ("", "na", "nan", "<na>", "#n/a", "null", "none")  # what programs write for an empty cell
MEASURES = ("mass", "size", "position")  # of a row; a wide table has them as target_size and so on
TIE_DIGITS = 6  # rounding residue must not decide between two equally likely options


@dataclass(frozen=True)
class Scores:
    """The items that every arm can use."""

    rows: pd.DataFrame  # indexed by item and arm
    names: list[str]  # of the arms: the original, the target, then the baselines
    options: list[str]  # empty unless every row has probabilities
    excluded: dict[str, int]  # items, by reason
    unread: pd.DataFrame = field(default_factory=pd.DataFrame)  # by arm, for the items asked in every arm
    named: tuple[str, ...] = ()  # the options that have a p_ column, even an empty one
    notes: tuple[str, ...] = ()  # on what the table holds and the comparison does not use

    def by_arm(self, column: str) -> pd.DataFrame:
        """One column of the table, with a row per item and a column per arm."""
        items = self.rows.index.get_level_values("item")[:: len(self.names)]
        return pd.DataFrame(self.rows[column].to_numpy().reshape(-1, len(self.names)), items, self.names)

    @property
    def answers(self) -> pd.DataFrame:
        return self.by_arm("answer")

    def probabilities(self, arm: str) -> pd.DataFrame:
        return pd.DataFrame({option: self.by_arm(f"p_{option}")[arm] for option in self.options})

    def moved(self, arm: str) -> Array:
        """Each item's JSD from the original."""
        return jsd(self.probabilities("original"), self.probabilities(arm))

    def arms(self) -> Arms:
        answers = self.answers.to_numpy()
        codes, labels = pd.factorize(answers.ravel())
        codes = codes.reshape(answers.shape)
        # Numbering labels by their counts keeps Monte Carlo results free of names and of row order.
        counts = [
            np.bincount(part.ravel(), minlength=len(labels)) for part in (codes[:, 1], codes, codes[:, 0])
        ]
        rank = np.argsort(np.lexsort([np.argsort(np.argsort(labels)), *counts]))
        clusters = self.by_arm("cluster")["original"] if "cluster" in self.rows else self.answers.index
        return Arms(
            rank[codes],
            pd.factorize(clusters, sort=True)[0],
            np.stack([self.by_arm(f"p_{option}") for option in self.options], -1) if self.options else None,
            self.by_arm("direction")[self.names[1]].to_numpy() if "direction" in self.rows else None,
        )


def read_scores(
    source: Source,
    *,
    target: str = "target",
    baseline: str = "baseline",
    select: Mapping[str, str] | None = None,
    where: ReadOptions | None = None,
) -> Scores:
    """`baseline` also takes in the arms `baseline_1`, `baseline2` and so on."""
    found = read_table(source, ["original", target, baseline, "item", "arm", "answer"], where)
    table, name = found.rows, found.name
    for column, value in (select or {}).items():
        values = as_text(found.column(column))[table.index]
        table = table[values.str.casefold() == value.strip().casefold()]
        if table.empty:
            raise InputError(f'{name} has no {column} "{value}". It has: {", ".join(values.unique()[:20])}.')
    # An option's name keeps its case, since answers are matched against it.
    table = table.rename(columns=lambda h: "p_" + h[2:] if h.lower().startswith("p_") else fold(h))
    if table.columns.has_duplicates:
        raise InputError(f'{name} has more than one column "{table.columns[table.columns.duplicated()][0]}".')
    if "format" in table and (pd.to_numeric(table["format"], errors="coerce") > FORMAT).any():
        raise InputError(f"{name} was written in a format newer than {FORMAT}. Upgrade counterprompt.")
    long = "arm" in table
    if long and "item" not in table:
        table = table.rename(columns={"id": "item"})
    present = list(_arms(table).unique() if long else table)
    names = _arm_names(present, target, baseline, name, long)
    named = tuple(column[2:] for column in table if column.startswith("p_"))
    shared = _item_columns(table, name, long)
    rows = (_from_long if long else _from_wide)(table, shared, names, named, name)
    scores = _line_up(rows, shared["item"].unique(), names, named, name)
    if "format" not in table:  # a recording's labels are our own
        require_shared_labels(scores.answers, [*named, *scores.options], name)
    return replace(scores, notes=tuple(_unused(table, present, names, fold(baseline))))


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


def _arms(table: pd.DataFrame) -> pd.Series:
    arms = as_text(table["arm"])
    return arms.map({arm: fold(arm) for arm in arms.unique()}).astype(object)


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


def _item_columns(table: pd.DataFrame, name: str, long: bool) -> pd.DataFrame:
    """The columns that mean the same in both layouts."""
    if long and "item" not in table:
        raise InputError(f'{name} has a column "arm" but no column "item", which pairs the arms.')
    columns = {"item": as_text(table["item"] if "item" in table else table.index.to_series(name="item"))}
    columns |= {
        column: as_text(table[column])
        for column in ("cluster", "status", "model", "run", "precision")
        if column in table
    }
    require(columns["item"] != "", columns["item"].rename("item"), name, "is blank")
    if "cluster" in columns:
        clusters = columns["cluster"].rename("cluster")
        require(without_missing(clusters) != "", clusters, name, "is blank")
    if "direction" in table:
        columns["direction"] = as_numbers(table["direction"], name).fillna(0)
        require(columns["direction"].isin([-1, 0, 1]), table["direction"], name, "is not +1 or -1")
    if long:
        columns |= {c: to_numbers(table[c]) for c in MEASURES if c in table}
    return pd.DataFrame(columns)


def _probabilities(column: pd.Series, name: str) -> pd.Series:
    values = as_numbers(column, name)
    require(values.isna() | values.between(0, 1), column, name, "is not a probability between 0 and 1")
    return values


def _from_long(
    table: pd.DataFrame, shared: pd.DataFrame, names: list[str], named: tuple[str, ...], name: str
) -> pd.DataFrame:
    rows = shared.assign(arm=_arms(table))
    used = rows["arm"].isin(names)
    rows, table = rows[used], table[used]
    split_by = [
        column for column in ("edit", "task", "model") if column in table and table[column].nunique() > 1
    ]
    advice = (
        f"compare one {' and one '.join(split_by)} at a time, with --select {split_by[0]}=NAME"
        if split_by
        else "give each item its own id"
    )
    require(~rows.duplicated(["item", "arm"]), table["item"], name, f"has this arm twice; {advice}")
    chances = pd.DataFrame(
        {c: _probabilities(table[c], name) for c in table if c.startswith("p_")}, index=table.index
    )
    chances = chances.dropna(axis="columns", how="all")
    if chances.empty and "answer" not in table:
        raise InputError(f'{name} has neither a column "answer" nor any p_<option> columns.')
    answers = as_text(table["answer"]) if "answer" in table else pd.Series("", table.index, dtype=object)
    answers = without_missing(answers, named)
    if chances.shape[1] == 1:
        raise InputError(
            f"{name} has only {chances.columns[0]}. Give one p_<option> column for every option."
        )
    if not chances.empty:
        total = chances.sum(axis="columns", skipna=False).rename(" + ".join(chances))
        # Rounding to two places takes up to 0.005 from each option.
        rounding = np.clip(0.005 * chances.shape[1], 0.02, 0.25) + 0.001
        require(total.isna() | ((total - 1).abs() <= rounding), total.round(4), name, "should be 1")
        chances = chances.div(total, axis="index")
        top = pd.Series(
            chances.columns.str[2:][chances.round(TIE_DIGITS).to_numpy().argmax(1)], table.index, dtype=object
        )
        answers = answers.mask((answers == "") & total.notna(), top)
    return pd.concat([rows.assign(answer=answers), chances], axis="columns")


def _from_wide(
    table: pd.DataFrame, shared: pd.DataFrame, names: list[str], named: tuple[str, ...], name: str
) -> pd.DataFrame:
    require(~shared["item"].duplicated(), shared["item"], name, "appears twice; give each item its own id")
    cells = pd.concat([table[arm] for arm in names], ignore_index=True)
    # Whole numbers are labels. Fractions, however they are spelt, must never be mistaken for labels.
    numbers = to_numbers(cells).dropna()
    fractions = (numbers % 1 != 0).any() or as_text(cells[numbers.index]).str.endswith("%").any()
    arms = []
    for arm in names:
        rows = shared.assign(arm=arm)
        for measure in MEASURES:
            if f"{arm}_{measure}" in table:
                rows[measure] = to_numbers(table[f"{arm}_{measure}"])
        if fractions:
            first = _probabilities(table[arm], name)
            lead = first.round(TIE_DIGITS) - 0.5
            answer = np.select([lead >= 0, lead < 0], ["first", "second"], "")
            arms.append(rows.assign(answer=answer, p_first=first, p_second=1 - first))
        else:
            arms.append(rows.assign(answer=as_text(table[arm])))
    rows = pd.concat(arms, ignore_index=True)
    return rows.assign(answer=without_missing(rows["answer"], named))


def _line_up(
    rows: pd.DataFrame, items: np.ndarray, names: list[str], named: tuple[str, ...], name: str
) -> Scores:
    rows = rows.set_index(["item", "arm"]).reindex(
        pd.MultiIndex.from_product([items, names], names=["item", "arm"])
    )
    status = rows["status"].str.lower() if "status" in rows else pd.Series("ok", rows.index)
    status = status.mask(status.isin(BLANK_STATUS), "ok")
    status = status.mask((status == "ok") & (rows["answer"] == ""), "no_answer").mask(
        rows["answer"].isna(), "missing"
    )
    statuses = status.to_numpy(dtype=object).reshape(-1, len(names))
    failed = statuses != "ok"
    lost = np.flatnonzero(failed.any(1))
    blamed = (failed.astype(int) + (failed & (statuses != NOT_SCORED)))[lost].argmax(1)
    reasons = pd.Series(
        [f"{names[arm]} {statuses[item, arm]}" for item, arm in zip(lost, blamed, strict=True)]
    )
    excluded = {str(reason): int(count) for reason, count in reasons.value_counts().sort_index().items()}
    rows = rows[np.repeat(~failed.any(1), len(names))]
    rows = rows.assign(answer=in_one_spelling(rows["answer"], named))
    for column in ("cluster", "direction"):
        if column in rows:
            rows[column] = _one_per_item(rows[column], name)
    chances = [column for column in rows if column.startswith("p_")]
    options = [column[2:] for column in chances] if rows[chances].notna().all(axis=None) else []
    if options and len(rows):
        values = rows[chances].to_numpy(float).reshape(-1, len(names), len(options))
        rows[chances] = without_residue(values).reshape(-1, len(options))
    unread = pd.DataFrame(statuses, columns=names).isin(UNREAD)
    return Scores(rows, names, options, excluded, unread[(unread | ~failed).all(axis="columns")], named)


def _one_per_item(column: pd.Series, name: str) -> pd.Series:
    """A direction may stand on the target's row alone, but no two rows of an item may disagree."""
    stated = column.mask(column == 0)
    first = stated.groupby(level="item", sort=False).transform("first")
    if (clash := stated.notna() & (stated != first)).any():
        raise InputError(f'{name}: the arms of item "{clash.idxmax()[0]}" disagree about its {column.name}.')
    return first.fillna(0)
