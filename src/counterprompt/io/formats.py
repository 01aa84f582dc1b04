"""Tables that are not delimited text: workbooks, JSON, Parquet and data sets on the Hub."""

import datetime
import io
import json
import os
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from counterprompt.errors import InputError, argument, needs
from counterprompt.io.decoding import check_size
from counterprompt.io.headers import Rows, find_header, fold, is_blank

MOST_CELLS = 100_000_000


def workbook_rows(raw: bytes, expected: Collection[str], sheet: str, name: str) -> tuple[Rows, str]:
    """The rows and name of the one sheet that has the expected columns."""
    import openpyxl

    def sheets(*, values: bool) -> dict[str, Any]:
        book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=values)
        return {page.title: page for page in book.worksheets}

    try:
        check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(raw)).infolist()), name)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles, which we ignore
            pages = {
                t: page for t, page in sheets(values=True).items() if not sheet or fold(t) == fold(sheet)
            }
            if not pages:
                raise InputError(f'{name} has no sheet "{sheet}". It has: {", ".join(sheets(values=True))}.')
            found = {title: dict(_sheet_rows(page)) for title, page in pages.items()}
            fitting = [title for title, rows in found.items() if rows and find_header(rows, expected)[1]]
            fitting = [title for title in fitting if pages[title].sheet_state == "visible"] or fitting
            if len(fitting) > 1:
                raise InputError(
                    f"{name} has several such tables: {', '.join(fitting)}. Name one with {argument('part')}."
                )
            title = fitting[0] if fitting else max(found, key=lambda title: len(found[title]))
            name = f'{name}, sheet "{title}"' if len(found) > 1 else name
            _require_values(sheets(values=False)[title], found[title], name)
    except InputError:
        raise
    except (zipfile.BadZipFile, LookupError, OSError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} is not a workbook that can be read ({error}). Save it as xlsx or CSV."
        ) from error
    width = max(map(len, found[title].values()), default=0)
    return {number: [*row, *[None] * (width - len(row))] for number, row in found[title].items()}, name


def _sheet_rows(page: Any) -> Iterator[tuple[int, list[object]]]:
    page.reset_dimensions()  # some programs state them wrongly, and rows past them would be lost
    for number, row in enumerate(page.iter_rows(values_only=True), 1):
        if not all(map(is_blank, row)):
            yield number, [_plain(cell) for cell in row]


def _require_values(page: Any, rows: Rows, name: str) -> None:
    page.reset_dimensions()
    for number, row in enumerate(page.iter_rows(), 1):
        for place, cell in enumerate(row):
            if cell.data_type == "f" and (number not in rows or rows[number][place] is None):
                raise InputError(
                    f"{name}, cell {cell.coordinate}: a formula with no stored value. Open the file in a "
                    "spreadsheet and save it, or paste the values."
                )


def json_table(text: str, name: str) -> pd.DataFrame:
    """From one object per line, or from one list of them."""
    whole = text.lstrip().startswith("[")
    records: dict[int, Any] = {}
    for number, part in enumerate([text] if whole else text.split("\n"), 1):
        try:
            records |= {number: json.loads(part)} if part.strip() else {}
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{name}, line {number + getattr(error, 'lineno', 1) - 1}: not JSON "
                f"({getattr(error, 'msg', error)}). Give one object on each line, or one list of objects."
            ) from None
    return records_table(dict(enumerate(records[1], 1)) if whole else records, name)


def records_table(records: Mapping[int, object], name: str) -> pd.DataFrame:
    """From a dict for each row number."""
    spelling: dict[str, str] = {}
    rows = []
    for number, record in records.items():
        if not isinstance(record, Mapping):
            raise InputError(f'{name}, row {number}: not an object, as {{"text": "..."}} is.')
        rows.append({spelling.setdefault(fold(key), key): _plain(value) for key, value in record.items()})
        if len(rows[-1]) < len(record):
            raise InputError(f"{name}, row {number}: two keys differ only in case or spaces. Rename one.")
    return pd.DataFrame(rows, index=list(records), dtype=object)


def parquet_table(raw: bytes, name: str) -> pd.DataFrame:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(raw))
        about = file.metadata
        if about.num_rows * about.num_columns > MOST_CELLS:
            raise InputError(f"{name} has more than {MOST_CELLS:,} cells, which is the limit.")
        check_size(sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups)), name)
        return _arrow_table(file.read())
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{name} is not a Parquet file that can be read ({error}).") from error


def hub_table(spec: str, part: str, parse: Callable[[bytes, str], pd.DataFrame]) -> pd.DataFrame:
    """`spec` is hf:NAME or hf:NAME@REVISION, and `part` is SPLIT or CONFIG/SPLIT."""
    with needs(spec, "hub"):
        import datasets
        import fsspec
    path, _, revision = spec.removeprefix("hf:").partition("@")
    config, _, split = part.rpartition("/")
    try:
        builder = datasets.load_dataset_builder(
            os.path.expanduser(path),  # noqa: PTH111 (a name on the Hub is not a path)
            config or None,
            revision=revision or None,
        )
        if builder.config.data_files is None:  # offline, `datasets` offers its newest copy of any revision
            raise InputError(
                f"Cannot reach the Hub for {spec}, and the cached copy may be of another revision. "
                "Go online, or save the data set to a file and give that."
            )
        splits: dict[str, Any] = {str(name): files for name, files in builder.config.data_files.items()}
        if not split and len(splits) == 1:
            (split,) = splits
        if split not in splits:
            raise InputError(f"{spec} has the splits {', '.join(splits)}. Name one with {argument('part')}.")
        files = [fsspec.open(file) for file in splits[split]]
        check_size(sum(file.fs.size(file.path) for file in files), spec)
        if not all(str(file).endswith((".csv", ".tsv", ".jsonl", ".parquet")) for file in splits[split]):
            builder.download_and_prepare()
            return _arrow_table(builder.as_dataset(split).data.table)
        # We parse the files ourselves: `datasets` would read "None" as missing, and "007" as 7.
        tables = [parse(file.fs.cat_file(file.path), f"{spec}, {Path(file.path).name}") for file in files]
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise InputError(f"Cannot load the data set {spec}: {' '.join(str(error).split())[:300]}") from error
    joined = pd.concat(tables)
    return joined if len(tables) == 1 else joined.set_axis(range(1, len(joined) + 1))


def _arrow_table(table: Any) -> pd.DataFrame:
    """Through Python's own values, since pandas would turn a column of ids with a gap into floats."""
    cells = [[_plain(value) for value in column.to_pylist()] for column in table.columns]
    frame = pd.DataFrame(dict(enumerate(cells)), index=range(1, len(table) + 1), dtype=object)
    return frame.set_axis(table.column_names, axis="columns")


def _plain(value: object) -> object:
    if isinstance(value, str):
        # Half of a surrogate pair, as a cut-off emoji leaves in JSON, cannot be written to any file.
        return re.sub("[\ud800-\udfff]", "\ufffd", re.sub(r"(?:_x000D_|\r)\n?", "\n", value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return value
