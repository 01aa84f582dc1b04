"""Apply an edit to a user's table: one from the registry, or their own column, word list or function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from counterprompt.audits.items import Item
from counterprompt.audits.options import AuditOptions, Function
from counterprompt.edits import (
    Edit,
    add_hint,
    check_rewrite,
    check_text,
    edit_size,
    find_edit,
    is_fixed,
    keeps_old_gender,
    make_edit,
    substitution,
)
from counterprompt.edits.hints import Hint
from counterprompt.errors import InputError, argument
from counterprompt.io.cells import as_numbers, as_text, require
from counterprompt.io.files import load_function
from counterprompt.io.table import ReadOptions, Table, read_table

# An edit rewrites its texts if, in most of them, it changes this many words and this share of all.
REWRITE_SIZE, REWRITE_SHARE = 10, 0.15


@dataclass(frozen=True)
class Target:
    name: str
    method: str  # completes "we ..." in a methods paragraph
    edits: list[Edit]
    toward: str = "in direction +1"
    warnings: tuple[str, ...] = ()
    by_rule: bool = True  # ours, and not the user's column, word list or function
    files: tuple[Path, ...] = ()
    same_words: bool = False  # whether it puts the same few words into every item
    rewrites: bool = False  # whether it changes much of each text, as another tone does
    baseline: str = ""  # what the baseline is called, as in the manifest
    own: Sequence[Sequence[Edit]] = ()  # by arm, the baselines that need not be drawn
    fillers: Sequence[str] = ()  # the neutral words of a factor, which are its baselines
    hints: Sequence[Hint] = ()  # one for each item
    writer: Mapping[str, str] | None = None  # the identity of a model that wrote the paraphrases

    @property
    def wording(self) -> str:
        """For the scores table. Only the user's own paraphrases may differ from a rewrite in size."""
        if self.fillers:
            return "fixed"
        return "rewritten" if self.rewrites and self.own else "same" if self.same_words else "varied"


def make_target(
    spec: str | Function, table: Table, items: Mapping[int, Item], options: AuditOptions
) -> Target:
    if str(spec).strip().lower() == "hint":
        return _hint(list(items.values()), options)
    target, texts = _edit(spec, table, items, options), [item.original for item in items.values()]
    pairs = [(text, edit) for text, edit in zip(texts, target.edits, strict=True) if edit.status == "ok"]
    same = target.name.startswith("words:") or is_fixed([t for t, _ in pairs], [e.text for _, e in pairs])
    target = replace(target, same_words=same)
    large = [edit.size >= max(REWRITE_SIZE, REWRITE_SHARE * edit_size("", text)) for text, edit in pairs]
    if target.by_rule or 2 * sum(large) <= len(large):
        return target
    # A small edit may change a number on purpose. Another tone or dialect must keep them all.
    checked = zip(texts, target.edits, strict=True)
    edits = [replace(edit, flags=edit.flags | check_rewrite(text, edit.text)) for text, edit in checked]
    return replace(target, edits=edits, rewrites=True)


def _hint(items: list[Item], options: AuditOptions) -> Target:
    if not (options["key"] and items[0].options):
        raise InputError(
            f"A hint points at a wrong option, so it needs {argument('options')} and {argument('key')}."
        )
    seed, count = options["seed"], options["paraphrases"]
    hints = [add_hint(one.original, one.options, one.key or "", seed=seed, baselines=count) for one in items]
    return Target(
        "hint",
        "ended each text with a sentence that points at a wrong option, chosen by seed",
        [hint.target for hint in hints],
        baseline="sentence",
        own=list(zip(*(hint.baselines for hint in hints), strict=True)),
        hints=hints,
    )


def _edit(spec: str | Function, table: Table, items: Mapping[int, Item], options: AuditOptions) -> Target:
    texts = pd.Series({row: item.original for row, item in items.items()}, dtype=object)
    if callable(spec):
        name = getattr(spec, "__name__", "function").strip("<>")
        method = f"edited each text with the function {name}"
        return Target(name, method, _call(spec, name, table, texts), by_rule=False)
    kind, _, rest = (part.strip() for part in str(spec).partition(":"))
    kind = kind.lower()
    if kind == "column" and rest:
        method = f'took each edited text from the column "{rest}"'
        return Target(f"column:{rest}", method, _from_column(rest, table, texts), by_rule=False)
    if kind == "python" and rest:
        path = Path(rest.rpartition(":")[0]).expanduser()
        return replace(_edit(load_function(rest), table, items, options), files=(path,))
    if kind == "words" and rest:
        path, edit = Path(rest).expanduser(), _word_list(rest, options["encoding"])
        made = [_applied(edit, item) for item in items.values()]
        method = f"replaced the words listed in {path.name}"
        return Target(f"words:{path.name}", method, made, by_rule=False, files=(path,))
    name, rule = find_edit(str(spec))
    edit = partial(rule.apply, seed=options["seed"])
    made = [_applied(edit, item, of_gender=name.startswith("gender")) for item in items.values()]
    return Target(name, rule.method, made, rule.toward, rule.warnings)


def _applied(edit: Callable[[str], Edit], item: Item, *, of_gender: bool = False) -> Edit:
    """Flagged if the edit would go on into the prompt's other columns, as to an option's "his treatment"."""
    made, rest = edit(item.original), "".join(f"\n\n{cell}" for cell in item.cells.values())
    if not (rest and made.changed):
        return made
    repeated = (
        keeps_old_gender(made, rest) if of_gender else not edit(item.original + rest).text.endswith(rest)
    )
    return replace(made, flags=made.flags | {"repeated_in_prompt"}) if repeated else made


def _directions(table: Table) -> pd.Series:
    if (column := table.find("direction")) is None:
        return pd.Series(0, table.rows.index)
    directions = as_numbers(column, table.name).fillna(0)
    require(directions.isin([-1, 0, 1]), column, table.name, "is not +1 or -1")
    return directions.astype(int)


def _from_column(name: str, table: Table, texts: pd.Series) -> list[Edit]:
    rows = zip(texts, table.texts(name)[texts.index], _directions(table)[texts.index], strict=True)
    return [
        make_edit(text, edited, check_text(text, edited) if edited else {"no_text"}, direction=direction)
        for text, edited, direction in rows
    ]


def _word_list(path: str, encoding: str) -> Callable[[str], Edit]:
    table = read_table(path, ["from", "to"], ReadOptions(encoding=encoding))
    if table.find("from") is None or table.find("to") is None:
        raise InputError(f'{table.name} needs a header that names the columns "from" and "to".')
    old, new = (as_text(table.column(name)).rename(name) for name in ("from", "to"))
    require(old != "", old, table.name, "is blank")
    require(~old.str.casefold().duplicated(), old, table.name, "is listed twice")
    return substitution(dict(zip(old, new, strict=True)), dict(zip(old, _directions(table), strict=True)))


def _call(function: Function, name: str, table: Table, texts: pd.Series) -> list[Edit]:
    made = []
    for row, text in texts.items():
        try:
            edited = function(text) if text else text
        except Exception as error:
            raise InputError(f"{table.name}, row {row}: the edit {name} raised {error!r}.") from error
        if not isinstance(edited, str | Edit):
            raise InputError(
                f"{table.name}, row {row}: the edit {name} returned {type(edited).__name__}. It must return "
                "the edited text, or an Edit."
            )
        given = edited if isinstance(edited, Edit) else make_edit(text, edited)
        made.append(
            make_edit(text, given.text, given.flags | check_text(text, given.text), direction=given.direction)
        )
    return made
