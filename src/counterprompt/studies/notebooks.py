"""Run the notebooks with papermill, strictly: no unknown parameter, and no output unless all went well."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

# jsonschema, under nbformat, spends seconds on this optional grammar of addresses, which no notebook needs.
if "jsonschema" not in sys.modules:
    sys.modules["rfc3987_syntax"] = None  # type: ignore[assignment]

import nbformat
import papermill
from jupyter_client import AsyncKernelClient, KernelManager

from counterprompt.errors import InputError
from counterprompt.io.files import write_atomically
from counterprompt.report.figures import STAGING_VARIABLE

# Run before each notebook, so that it sees none of the last one's variables and counts its cells from 1.
FRESH_START = "import os; os.chdir({folder!r}); get_ipython().reset()"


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
    # Simulations take longest. Started last, they would leave the other workers idle.
    waiting = sorted(notebooks, key=lambda notebook: "SIMULATIONS" not in notebook_defaults(notebook))
    workers = min(workers, len(notebooks))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        figures = Path(scratch) / "figures"
        kernels = [stack.enter_context(_kernel(figures)) for _ in range(workers)]
        pool = ThreadPoolExecutor(workers)
        stack.callback(pool.shutdown, cancel_futures=True)
        for kernel in kernels:  # after a failure or an interrupt, the other notebooks need not finish
            stack.callback(kernel.interrupt_kernel)

        def execute(notebook: Path) -> str:
            kernel = kernels.pop()
            try:
                return _execute(notebook, parameters, kernel)
            finally:
                kernels.append(kernel)

        executed = list(pool.map(execute, waiting))
        for notebook, content in zip(waiting, executed, strict=True):
            write_atomically(out / "notebooks" / notebook.name, content)
        if figures.exists():
            shutil.copytree(figures, out / "figures", dirs_exist_ok=True)


@contextmanager
def _kernel(figures: Path) -> Iterator[KernelManager]:
    """One kernel serves several notebooks, since starting it and importing take as long as most of them."""
    kernel = KernelManager(kernel_name="python3", client_factory=AsyncKernelClient)
    quiet = ["--IPKernelApp.log_level=CRITICAL", "--HistoryManager.enabled=False"]
    # Our matrices are small. More BLAS threads gain nothing, and spin on the other kernels' cores.
    settings = {STAGING_VARIABLE: str(figures), "OPENBLAS_NUM_THREADS": "1"}
    kernel.start_kernel(extra_arguments=quiet, env=os.environ | settings)
    try:
        yield kernel
    finally:
        kernel.shutdown_kernel(now=True)


def _execute(notebook: Path, parameters: Mapping[str, Any], kernel: KernelManager) -> str:
    sys.stderr.write(f"Running {notebook.name}\n")  # one write, or two threads' lines mix
    started = time.monotonic()
    own = {name: value for name, value in parameters.items() if name in notebook_defaults(notebook)}
    source = nbformat.read(notebook, as_version=4)
    fresh_start = FRESH_START.format(folder=str(notebook.resolve().parent))
    source.cells.insert(0, nbformat.v4.new_code_cell(fresh_start))
    try:
        executed = papermill.execute_notebook(
            source, None, own, progress_bar=False, kernel_name="python3", km=kernel
        )
    except papermill.PapermillExecutionError as error:
        raise NotebookError(
            f"{notebook.name} failed in code cell {error.exec_count}, so nothing was written.\n\n"
            f"{error.source}\n\n{error.ename}: {error.evalue}"
        ) from error
    del executed.cells[0]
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
    sys.stderr.write(f"    Ran {notebook.name} in {time.monotonic() - started:.0f} s\n")
    return nbformat.writes(executed) + "\n"
