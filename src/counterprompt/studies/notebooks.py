"""Run the notebooks with papermill, strictly: no unknown parameter, and no output unless all went well."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbformat
import papermill

from counterprompt.errors import InputError
from counterprompt.io.files import write_atomically
from counterprompt.report.figures import STAGING_VARIABLE


class NotebookError(InputError):
    """A cell failed."""


def notebook_defaults(notebook: Path) -> dict[str, Any]:
    """The values that the cell tagged `parameters` assigns."""
    values: dict[str, Any] = {}
    for cell in nbformat.read(notebook, as_version=4).cells:
        if "parameters" in cell.metadata.get("tags", []):
            exec(cell.source, {}, values)
    return values


def run_notebooks(
    notebooks: Sequence[Path], parameters: Mapping[str, Any], out: Path, *, workers: int = 1
) -> None:
    """Write the executed notebooks to out/notebooks and their figures to out/figures, all or nothing."""
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch)
        os.environ[STAGING_VARIABLE] = str(staged / "figures")
        pool = ThreadPoolExecutor(workers)
        try:
            executed = list(pool.map(lambda notebook: _execute(notebook, parameters), notebooks))
        finally:
            pool.shutdown(cancel_futures=True)
            del os.environ[STAGING_VARIABLE]
        for notebook, content in zip(notebooks, executed, strict=True):
            write_atomically(out / "notebooks" / notebook.name, content)
        if (staged / "figures").exists():
            shutil.copytree(staged / "figures", out / "figures", dirs_exist_ok=True)


def _execute(notebook: Path, parameters: Mapping[str, Any]) -> str:
    print(f"Running {notebook.name}", file=sys.stderr)
    started = time.monotonic()
    own = {name: value for name, value in parameters.items() if name in notebook_defaults(notebook)}
    try:
        # `resources` sets the kernel's folder; papermill's own `cwd` would change it for every thread.
        executed = papermill.execute_notebook(
            notebook,
            None,
            own,
            progress_bar=False,
            kernel_name="python3",
            request_save_on_cell_execute=False,
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],  # kernels chatter as they start and stop
            resources={"metadata": {"path": str(notebook.parent)}},
        )
    except papermill.PapermillExecutionError as error:
        raise NotebookError(
            f"{notebook.name} failed in code cell {error.exec_count}, so nothing was written.\n\n"
            f"{error.source}\n\n{error.ename}: {error.evalue}"
        ) from error
    for cell in executed.cells:
        # papermill counts sys.exit(0) as success, though the cells after it never run.
        if any(output.output_type == "error" for output in cell.get("outputs", [])):
            raise NotebookError(f"{notebook.name} stopped early, so nothing was written.\n\n{cell.source}")
        for timing in ("papermill", "execution"):  # they would make every rebuild a change
            cell.metadata.pop(timing, None)
        if not cell.metadata.get("tags"):
            cell.metadata.pop("tags", None)
    executed.metadata.pop("papermill", None)
    executed.metadata["language_info"] = {"name": "python"}
    print(f"    Ran {notebook.name} in {time.monotonic() - started:.0f} s", file=sys.stderr)
    return nbformat.writes(executed) + "\n"
