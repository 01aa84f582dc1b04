"""Scores tables, long or wide, lined up item by item. No item leaves without being counted."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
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
from counterprompt.comparison.scores import NAMED_OPTIONS, Columns, Scores
from counterprompt.errors import InputError, argument
from counterprompt.io.cells import MISSING, as_numbers, as_text, require, to_decimal, to_numbers
from counterprompt.io.headers import fold
from counterprompt.io.table import ReadOptions, Source, read_table
from counterprompt.stats.fixed_words import FEWEST_NEUTRAL
from counterprompt.stats.metrics import Array, without_residue

FORMAT = 1
NOT_SCORED = "not_scored"  # the status of a sound row that was not asked, because another arm failed
# The statuses of a row that was asked, and gave no answer that could be read.
UNREAD = ("unusable", "refused", "cut_off", "empty", "no_majority", "no_answer", "too_long", "error")
BLANK_STATUS = ("", "na", "nan", "<na>", "#n/a", "null", "none")  # what programs write for an empty cell
MEASURES = ("mass", "size", "position")  # of a row; a wide table has them as target_size and so on
TRUTH = {"true": 1, "yes": 1, "1": 1, "false": 0, "no": 0, "0": 0}
TIE_DIGITS = 6  # rounding residue must not decide between two equally likely options
FEWEST_TO_REFUSE = 5  # items; fewer share no label by chance, and cannot reach p ≤ 0.05
NEUTRAL_ARM = re.compile(r"neutral_\d+")
SUMMARY_ROW = r"(?i)(grand |overall )?(average|avg|mean|median|total|sum|overall|sd|std|stdev)s?[.:]?"


@dataclass(frozen=True)
class Opened:
    """The selected rows of a scores table, under our own column names."""

    rows: pd.DataFrame
    name: str
    notes: list[str]


def read_scores(
    source: Source,
    *,
    target: str = "target",
    baseline: str = "baseline",
    select: Mapping[str, str] | None = None,
    outcome: str = "label",
) -> Scores:
    """`baseline` also takes in the arms `baseline_1`, `baseline2` and so on."""
    opened = open_scores(source, ["original", target, baseline], select, None, None, outcome)
    return line_up(opened, "original", target, [baseline], outcome)


def open_scores(
    source: Source,
    arms: list[str],
    select: Mapping[str, str] | None,
    columns: Mapping[str, str] | None,
    where: ReadOptions | None,
    outcome: str,
) -> Opened:
    log, columns = read_log(source), columns or {}
    found = log or read_table(source, [*arms, "item", "arm", "answer", *columns.values()], where)
    table, name = found.rows, found.name
    for column, value in (select or {}).items():
        values = as_text(found.column(column))[table.index]
        table = table[values.str.casefold() == value.strip().casefold()]
        if table.empty:
            raise InputError(f'{name} has no {column} "{value}". It has: {", ".join(values.unique()[:20])}.')
    notes = log.notes(table, outcome) if log else []
    renamed = {_header(ours): found.column(theirs) for ours, theirs in columns.items()}
    table = table.drop(columns=[column.name for column in renamed.values()]).rename(columns=_header)
    if table.columns.has_duplicates:
        raise InputError(f'{name} has more than one column "{table.columns[table.columns.duplicated()][0]}".')
    table = table.assign(**renamed)
    if "arm" in table and "item" not in table:
        table = table.rename(columns={"id": "item"})
    if "format" in table:  # a table that we wrote
        if (pd.to_numeric(table["format"], errors="coerce") > FORMAT).any():
            raise InputError(f"{name} was written in a format newer than {FORMAT}. Upgrade counterprompt.")
    elif len(summaries := _summary_rows(table, arms)):
        table = table.drop(summaries.index)
        notes.append(f"The rows named {', '.join(summaries.unique())} sum up the others, and were skipped.")
    return Opened(table, name, notes)


def _header(text: str) -> str:
    """An option's name keeps its case, since answers are matched against it."""
    return "p_" + text[2:] if text.lower().startswith("p_") else fold(text)


def _summary_rows(table: pd.DataFrame, arms: list[str]) -> pd.Series:
    """The names of the last rows, if a spreadsheet's user added them under the items."""
    column = next((column for column in ("item", "id") if column in table), table.columns[0])
    names = as_text(table[column])
    at_end = names[::-1].str.fullmatch(SUMMARY_ROW).astype(bool).cummin()[::-1]
    # In a column of answers or of categories, "average" is a value like any other.
    is_data = column in {*map(fold, arms), "answer"} or names[~at_end].isin(names[at_end]).any()
    return names[at_end & (not is_data)]


def line_up(opened: Opened, original: str, target: str, baselines: Sequence[str], outcome: str) -> Scores:
    table, name, notes = opened.rows, opened.name, list(opened.notes)
    long = "arm" in table
    shared = {"arm": _arms(table)} if long else {}
    present = list(dict.fromkeys(shared["arm"]) if long else table)
    names = _arm_names(present, [*map(fold, (original, target, *baselines))], name, long)
    fillers = sorted(arm for arm in present if NEUTRAL_ARM.fullmatch(arm) and arm not in names)
    named, asked = tuple(column[2:] for column in table if column.startswith("p_")), names + fillers
    shared |= _item_columns(table, name, long)
    notes += _cluster_repeats(table, shared)
    if outcome == "number":
        table = _with_numbers(table, shared, asked, named, name)
    rows = _from_long(table, shared, asked, name) if long else _from_wide(table, shared, asked, name, outcome)
    rows["answer"] = _answers(rows, named)
    notes += _spell_alike(rows, named, outcome)
    items = pd.unique(shared["item"])
    places = np.full((len(items), len(asked)), -1)  # each item's row in each arm
    item, arm = pd.Index(items).get_indexer(rows.pop("item")), [*map(asked.index, rows.pop("arm"))]
    places[item, arm] = np.arange(len(item))
    scores = _usable(rows, places[:, : len(names)], items, names, named, name)
    scores = replace(scores, is_number=outcome == "number")
    if outcome == "label" and "format" not in table and len(scores.items) >= FEWEST_TO_REFUSE:
        require_shared_labels(scores.labels, [*named, *scores.options], name)  # a recording's labels are ours
    if fillers:
        scores = _with_neutral(scores, rows, places[pd.Index(items).get_indexer(scores.items)])
    notes += _unused(present, names, fold(baselines[0]))
    ids = scores.items if "item" in table else _ids(table, scores)
    return replace(scores, notes=tuple(notes), ids=tuple(ids))


def _cluster_repeats(table: pd.DataFrame, shared: Columns) -> list[str]:
    """Repeated runs of an item are no separate evidence, so they become one cluster."""
    if "id" in table and not {"item", "cluster"} & set(table):
        ids = as_text(table["id"])
        if ids[ids != ""].duplicated().any():
            shared["cluster"] = ids.mask(ids == "", "row " + shared["item"]).to_numpy()
            return ["Rows with the same id count as one cluster."]
    if "run" not in shared:
        return []
    keys = pd.DataFrame({column: shared[column] for column in ("item", "arm", "run") if column in shared})
    if keys.duplicated().any() or not keys.drop(columns="run").duplicated().any():
        return []
    count = len(set(shared["item"]))
    shared.setdefault("cluster", shared["item"])
    shared["item"] = shared["item"] + ", run " + shared["run"]
    return [f"Each run of the {count} items is counted in n. An item's runs are tested as one cluster."]


def _spell_alike(rows: Columns, named: tuple[str, ...], outcome: str) -> Iterator[str]:
    """Spell the answers and each item's named options one way, and drop a column that names no option."""
    columns = ["answer", *(column for column in NAMED_OPTIONS if column in rows)]
    rows |= zip(columns, in_one_spelling(np.stack([rows[column] for column in columns]), named), strict=True)
    for column in columns[1:]:
        stated = set(rows[column]) - {""}
        if outcome == "number" or not stated & {*named, *rows["answer"]}:
            del rows[column]
            if stated:
                yield f"Not used: the column {column}, which holds none of the options."


def _ids(table: pd.DataFrame, scores: Scores) -> pd.Series:
    """For a wide table with no column item. Rows pair by their order only with as many other rows."""
    ids = pd.Series([f"row {row} of {len(table)}" for row in range(len(table))])
    if "id" in table and as_text(table["id"]).is_unique:
        ids = as_text(table["id"])
    return ids.set_axis(table.index.astype(str))[scores.items]


def _unused(present: list[str], names: list[str], baseline: str) -> Iterator[str]:
    measures = {f"{arm}_{measure}" for arm in names for measure in MEASURES}
    if unused := [arm for arm in present if arm.startswith(baseline) and arm not in {*names, *measures}]:
        yield (
            f"Not used: {', '.join(unused[:20])}. To count as a further paraphrase, an arm is named "
            f"{baseline}_2, {baseline}_3 and so on."
        )


def _arms(table: pd.DataFrame) -> Array:
    codes, arms = pd.factorize(as_text(table["arm"]))
    return np.array([fold(arm) for arm in arms], dtype=object)[codes]


def _arm_names(present: list[str], wanted: list[str], name: str, long: bool) -> list[str]:
    names = wanted[:2]
    for baseline in wanted[2:]:
        # After a name that ends in a digit, only a separator tells draw_1_2 from draw_12.
        numbered = re.compile(rf"{re.escape(baseline)}(([_.]|(?<!\d))\d+)?")
        others = [arm for arm in present if arm == baseline or arm not in wanted]
        names += sorted(filter(numbered.fullmatch, others)) or [baseline]
    if len(set(names)) < len(names):
        raise InputError(
            f"The original, the target and the baseline must be three arms; got {', '.join(names)}."
        )
    for arm in names:
        if arm not in present:
            kind = "arm" if long else "column"
            raise InputError(
                f'{name} has no {kind} "{arm}". Its {kind}s are: {", ".join(present[:20])}. A comparison '
                "needs original, target and baseline, as columns or as the values of a column named arm. "
                f"Name others with {argument('original')}, {argument('target')} and {argument('baseline')}."
            )
    return names


def _item_columns(table: pd.DataFrame, name: str, long: bool) -> Columns:
    """The columns that mean the same in both layouts."""
    if long and "item" not in table:
        raise InputError(f'{name} has a column "arm" but no column "item", which pairs the arms.')
    columns = {"item": as_text(table["item"] if "item" in table else table.index.to_series()).to_numpy()}
    for column in ("cluster", "status", "model", "run", "precision", "wording", *NAMED_OPTIONS):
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
        advice = "give each item its own id, or number its repeats in a column named run"
        if split_by := [c for c in ("edit", "task", "model") if c in table and table[c].nunique() > 1]:
            select = argument("select", {split_by[0]: "NAME"})
            advice = f"compare one {' and one '.join(split_by)} at a time, with {select}"
        _require(~repeated, table["item"], "item", table, name, f"has this arm twice; {advice}")
    rows |= {measure: to_numbers(table[measure]).to_numpy() for measure in MEASURES if measure in table}
    if "mentions" in table:
        rows["mentions"] = as_text(table["mentions"]).str.lower().map(TRUTH).to_numpy(float)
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
    return rows | _scaled(chances, rows["item"], table, name) if chances else rows


def _scaled(chances: Columns, items: Array, table: pd.DataFrame, name: str) -> Columns:
    """To sum to 1. An option that is blank in every arm of an item is one that the item does not have."""
    values = np.column_stack(list(chances.values()))
    if (blank := np.isnan(values)).any():
        lacking = pd.DataFrame(blank).groupby(items).transform("all").to_numpy()
        values[lacking & ((~blank).sum(1, keepdims=True) > 1)] = 0
    total = values.sum(1)
    # Rounding to two places takes up to 0.005 from each option.
    rounding = np.clip(0.005 * len(chances), 0.02, 0.25) + 0.001
    _require(~(abs(total - 1) > rounding), total.round(4), " + ".join(chances), table, name, "should be 1")
    return dict(zip(chances, values.T / total, strict=True))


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
        advice = f". For ratings or amounts, pass {argument('outcome', 'number')}"
        first = np.concatenate([_probabilities(table, arm, name, advice) for arm in names])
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


def _usable(
    rows: Columns, places: Array, items: Array, names: list[str], named: tuple[str, ...], name: str
) -> Scores:
    statuses = np.append(_statuses(rows), "missing")[places]
    failed, unread = statuses != "ok", np.isin(statuses, UNREAD)
    kept = ~failed.any(1)
    blamed = (failed.astype(int) + (failed & (statuses != NOT_SCORED))).argmax(1)
    reasons = Counter(
        f"{names[blamed[lost]]} {statuses[lost, blamed[lost]]}" for lost in np.flatnonzero(~kept)
    )
    columns = {column: values[places[kept]] for column, values in rows.items()}
    for column in ("cluster", "direction", *NAMED_OPTIONS):
        if column in columns:
            columns[column] = _one_per_item(columns[column], items[kept], column, name)
    options = _options(columns)
    if any(np.isnan(columns[f"p_{option}"]).any() for option in options):
        options = []
    if options:
        clean = without_residue(np.stack([columns[f"p_{option}"] for option in options], -1))
        columns |= {f"p_{option}": clean[..., place] for place, option in enumerate(options)}
    for column in NAMED_OPTIONS.keys() & columns.keys():
        given = columns[column][:, 0]
        if (unknown := ~np.isin(given, options) if options else given == "").any():
            item, option = items[kept][unknown][0], given[unknown][0]
            raise InputError(f'{name}: the {column} of item "{item}" is "{option}", which is not an option.')
    excluded = dict(sorted(reasons.items()))
    return Scores(items[kept], names, columns, options, excluded, unread[(unread | ~failed).all(1)], named)


def _with_neutral(scores: Scores, rows: Columns, places: Array) -> Scores:
    """Add each filler's change from the original. A filler's row that is lacking costs its item nothing."""
    original, fillers = places[:, :1], places[:, len(scores.names) :]
    answered = np.append(_statuses(rows), "missing")[fillers] == "ok"
    picked = np.hstack([original, np.where(answered, fillers, original)])
    columns = {column: values[picked] for column, values in rows.items()}
    columns |= {column: scores.columns[column] for column in NAMED_OPTIONS if column in columns}
    if scores.wording == "fixed" or (values := replace(scores, columns=columns).values()) is None:
        return scores
    changes = np.where(answered, values[:, 1:] - values[:, :1], np.nan)
    changes = changes[:, np.isfinite(changes).any(0)]
    return replace(scores, neutral=changes) if changes.shape[1] >= FEWEST_NEUTRAL else scores


def _statuses(rows: Columns) -> Array:
    written = rows.get("status", np.full(len(rows["answer"]), ""))
    statuses = np.array(["ok" if text.lower() in BLANK_STATUS else text.lower() for text in written], object)
    return np.where((statuses == "ok") & (rows["answer"] == ""), "no_answer", statuses)


def _one_per_item(values: Array, items: Array, column: str, name: str) -> Array:
    """A direction may stand on the target's row alone, but no two rows of an item may disagree."""
    stated = values != ("" if values.dtype == object else 0)
    first = np.take_along_axis(values, stated.argmax(1)[:, None], 1)
    if (clash := (stated & (values != first)).any(1)).any():
        raise InputError(f'{name}: the arms of item "{items[clash][0]}" disagree about its {column}.')
    return first.repeat(values.shape[1], 1)
