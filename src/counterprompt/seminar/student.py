"""A notebook as a student gets it: no solutions, no outputs, and figures of its own."""

import copy
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import nbformat

from counterprompt.io.files import text_sha256, write_atomically
from counterprompt.report.figures import STAGING_VARIABLE

OWN_FIGURES = f"""import os

os.environ["{STAGING_VARIABLE}"] = "student_figures"  # leaves the project's figures as they are

"""


def student_copy(source: Any) -> Any:
    notebook = copy.deepcopy(source)
    notebook.cells = [cell for cell in notebook.cells if "solution" not in cell.metadata.get("tags", [])]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = cell.source.replace("](../", "](../../")  # site/student/ lies one folder deeper
            continue
        cell.outputs, cell.execution_count = [], None
        if "Figures(" in cell.source:  # in the same cell, so that it cannot be skipped
            cell.source = OWN_FIGURES + cell.source
        if "hide-input" in cell.metadata.get("tags", []):
            cell.metadata["jupyter"] = {"source_hidden": True}
    notebook.metadata["counterprompt"] = {"cells_sha256": _fingerprint(notebook)}
    return notebook


def write_student_copies(notebooks: Iterable[Path], folder: Path) -> list[Path]:
    """Returns the copies that were left alone, because someone has worked in them."""
    kept = []
    for source in notebooks:
        path = folder / source.name
        if path.exists() and _edited(path):
            kept.append(path)
        else:
            write_atomically(path, nbformat.writes(student_copy(nbformat.read(source, 4))) + "\n")
    return kept


def _fingerprint(notebook: Any) -> str:
    return text_sha256(repr([cell.source for cell in notebook.cells]))


def _edited(path: Path) -> bool:
    try:
        notebook = nbformat.read(path, 4)
    except ValueError:  # whatever it is now, it is not ours to replace
        return True
    return notebook.metadata.get("counterprompt", {}).get("cells_sha256") != _fingerprint(notebook)
