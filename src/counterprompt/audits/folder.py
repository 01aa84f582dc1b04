"""Write a result's files together, and never over an earlier result unless told to."""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from counterprompt.errors import InputError, argument
from counterprompt.io.spreadsheets import as_inert
from counterprompt.pipeline.recording import recording_files

FILES = ("scores.csv", "scores.json", "texts.csv", "tests.json", "report.html", "figure.pdf", "table.tex")


def source_files(source: object) -> list[Path]:
    """Where a table is read from. `hf:NAME` may name a folder."""
    if isinstance(source, str | os.PathLike):
        return [Path(os.fspath(source).removeprefix("hf:")).expanduser().absolute()]
    return []


def check_folder(out: Path, inputs: Collection[Path], *, overwrite: bool) -> None:
    """Before a model runs, so that hours of work cannot end in a refusal."""
    for name, path in product(FILES, inputs):
        if _holds(out / name, path) or (path.is_dir() and (out / name).exists() and _holds(path, out)):
            raise InputError(
                f"The result's {out / name} would replace {path}, which this run reads. Name another folder."
            )
    if folders := [name for name in FILES if (out / name).is_dir()]:
        raise InputError(
            f"{out / folders[0]} is a folder, where the result needs a file. Name another folder."
        )
    if not overwrite and (earlier := [name for name in FILES if (out / name).exists()]):
        raise InputError(
            f"{out} already holds {earlier[0]}. Name another folder, or pass {argument('overwrite', True)}."
        )
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write to {out}: {nearest} is not a folder that you may write in.")


def write_folder(
    out: Path,
    scores: pd.DataFrame,
    manifest: Mapping[str, Any],
    texts: pd.DataFrame,
    tests: Mapping[str, Any],
    report: str,
    *,
    inputs: Collection[Path],
    overwrite: bool,
    exhibits: Mapping[str, bytes] | None = None,
) -> None:
    # A study's recording keeps eight digits. With all of them, a replay gives the very same numbers.
    numbers = scores.filter(regex="^(p_|mass$|position$)")
    exact = {name: numbers[name].map(lambda x: repr(float(x)), na_action="ignore") for name in numbers}
    contents = recording_files("scores", as_inert(scores).assign(**exact), manifest) | {
        # The mark tells Excel that this is UTF-8.
        "texts.csv": "\ufeff" + as_inert(texts).to_csv(index=False, lineterminator="\n"),
        "tests.json": json.dumps(tests, indent=2, allow_nan=False) + "\n",
        "report.html": report,
    }
    files = {name: text.encode(errors="replace") for name, text in contents.items()} | dict(exhibits or {})
    check_folder(out, inputs, overwrite=overwrite)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(".partial", ".", out if out.exists() else out.parent))
        try:
            (staged := scratch / "result").mkdir()
            for name, content in files.items():
                (staged / name).write_bytes(content)
            # Nothing is moved until everything is written. A new folder appears whole.
            for path in [staged / name for name in files] if out.exists() else [staged]:
                path.replace(out if path == staged else out / path.name)
            for name in set(FILES) - set(files):  # an earlier result's, which would pass for this one's
                (out / name).unlink(missing_ok=True)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise InputError(
            f"Cannot write to {out}: {error.strerror}. The replies are cached, so a rerun asks for nothing."
        ) from error


def _holds(outer: Path, path: Path) -> bool:
    """Whether `path` is `outer` or lies in it, by any link or spelling."""
    real = Path(os.path.realpath(path))
    if outer.exists():
        return any(one.exists() and outer.samefile(one) for one in (real, *real.parents))
    return real.is_relative_to(os.path.realpath(outer))
