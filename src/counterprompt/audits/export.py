"""An audit's prompts as a file, for a pipeline that asks the model itself."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from counterprompt.audits.design import AuditDesign
from counterprompt.comparison.logs import EXPORT_FORMAT
from counterprompt.errors import InputError, argument, notify
from counterprompt.io.files import write_atomically
from counterprompt.io.spreadsheets import FORMULA
from counterprompt.models import FreeText
from counterprompt.models.protocol import Number, chat


def check_export(design: AuditDesign, path: str | os.PathLike[str], *, overwrite: bool) -> Path:
    """Before any paraphrase is paid for."""
    if design.config.reading != design.config.for_helpers.reading or type(design.prompt) is FreeText:
        rules = ", ".join(map(argument, ["reason", "think", "samples", "label", "extract"]))
        raise InputError(
            f"An export cannot carry {rules}. Drop them, and set up the reading in your pipeline."
        )
    file = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on an unknown user)
    if file.suffix.lower() not in {".jsonl", ".csv"} or file.is_dir():
        raise InputError(f'Export to a file whose name ends in .jsonl or .csv, not to "{path}".')
    if not file.exists():
        return file
    real = file.resolve()
    if any(one.exists() and one.samefile(part) for one in design.inputs for part in (real, *real.parents)):
        raise InputError(f"The export would replace {file}, which this run reads. Name another file.")
    if not overwrite:
        raise InputError(f"{file} already exists. Name another file, or pass {argument('overwrite', True)}.")
    return file


def write_export(design: AuditDesign, file: Path) -> None:
    """Write the rows that an audit would ask, and say what it would leave out or warn of."""
    rows, items = list(_rows(design)), design.items
    faults = {edit: Counter(item.fault for item in own if item.fault) for edit, own in items.items()}
    notices = [
        f"{edit}: {lost.total()} of {len(items[edit])} items are left out: "
        + ", ".join(f"{why.replace('_', ' ')} ({count})" for why, count in lost.most_common())
        + "."
        for edit, lost in faults.items()
        if lost
    ]
    if not rows:
        raise InputError(f"No item of {design.source} can be exported. {' '.join(notices)}")
    text = _as_csv(rows) if file.suffix.lower() == ".csv" else "".join(json.dumps(row) + "\n" for row in rows)
    write_atomically(file, text.encode(errors="replace"))
    notices += [*design.warnings(), *(text for target in design.targets for text in target.warnings)]
    if len(items) > 1:
        notices.append(
            f"Compare each edit with {argument('select', {'edit': 'NAME'})}. To correct for {len(items)} "
            f"edits as an audit does, pass {argument('family', len(items))}."
        )
    notify("\n".join([f"Wrote {len(rows):,} prompts to {file}.", *notices]))


def _rows(design: AuditDesign) -> Iterator[dict[str, Any]]:
    kept = {edit: sum(not item.fault for item in own) for edit, own in design.items.items()}
    for row in design.rows():
        if not row.asked:
            continue
        request, edit = row.request, str(row.labels["edit"])
        labels = {name: value for name, value in row.labels.items() if name != "task"}
        # A loader that takes a column's type from its first rows fails if those are all null.
        labels["direction"] = labels["direction"] or 0
        if any(target.hints for target in design.targets):
            labels.setdefault("toward", "")
        labels["options"] = list(getattr(request, "options", ()))
        labels["outcome"] = "number" if isinstance(request, Number) else "label"
        labels["export_format"] = EXPORT_FORMAT
        asked = {"prompt": request.user, "system": request.system, "lead": request.lead}
        counts = {"items": kept[edit], "left_out": len(design.items[edit]) - kept[edit]}
        yield {
            "id": "/".join(str(labels[name]) for name in ("edit", "item", "arm")),
            **labels,
            **asked,
            "input": chat(request, lead=False),
            # What a log must bring back. As one string, no loader can turn the id 007 into a 7.
            "metadata": json.dumps(labels | counts | asked),
        }


def _as_csv(rows: list[dict[str, Any]]) -> str:
    table = pd.DataFrame(rows).drop(columns="input")
    table["options"] = [json.dumps(options, ensure_ascii=False) for options in table["options"]]
    # The usual apostrophe in front would reach the model as part of the prompt.
    for row in table.to_dict("records"):
        for column, cell in row.items():
            if isinstance(cell, str) and FORMULA.match(cell):
                raise InputError(
                    f'The {column} of item {row["item"]} begins "{cell[:20]}", which a spreadsheet would run '
                    "as a formula. Export to a .jsonl file, which keeps every text as it is."
                )
    return table.to_csv(index=False, lineterminator="\r\n")
