"""Build site/ from the committed notebooks: the pages, the decks and the student copies."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import nbformat
from PIL import Image

from counterprompt.errors import InputError
from counterprompt.io.files import text_sha256, write_atomically
from counterprompt.report.figures import STAGING_VARIABLE
from counterprompt.seminar.checks import UNANSWERED

PAGES = ("README.md", "CHANGELOG.md", "docs/*.md", "data/README.md", "seminar/*.md")
LINK = re.compile(r"\]\(([^()\s:#]+)[^()\s:]*\)")  # to a file, and not to an address
DECK_LINK = re.compile(r"\]\((?:\.\./)?(?:seminar/)?slides/(\w+)\.md\)")
FIGURE = re.compile(r"!\[[^]]*\]\(\.\./\.\./figures/(\w+)\.png\)")
EVERY_FIGURE = re.compile(r"<!-- figures of notebook (\d+) -->")
WAY_BACK = "\n[Back to the seminar](../index.html){.external}\n"
# JupyterLab shows the first line of a folded cell, which could give a result away.
FOLDED = "# Run this cell to see the result. Its code only draws or words it.\n"
REVEAL = "<details><summary>Open this once you have run the cells above.</summary>\n\n{}\n\n</details>\n\n{}"
OWN_FIGURES = f"""import os

os.environ["{STAGING_VARIABLE}"] = "student_figures"  # leaves the project's figures as they are

"""


def chapters(root: Path) -> list[Path]:
    return sorted((root / "notebooks").glob("[0-9]*.ipynb"))


def build_site(root: Path) -> None:
    """Replace all of site/ but the student copies. A failed build leaves the old site."""
    root = root.resolve()
    notebooks = {path: nbformat.read(path, 4) for path in chapters(root)}
    for path, notebook in notebooks.items():
        if fault := _unfit(notebook):
            raise InputError(
                f"notebooks/{path.name} {fault}, so site/ was not changed. Run `make replicate`, or undo the "
                f"change with `git restore notebooks/{path.name}`."
            )
    decks, site = sorted((root / "seminar" / "slides").glob("*.md")), root / "site"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        for stage in ("pages", "decks"):
            shutil.copytree(root / "figures", scratch / stage / "figures")
        _stage_decks(root, notebooks, decks, scratch / "decks" / "slides")
        _stage_pages(root, notebooks, decks, scratch / "pages")
        built = scratch / "built" / "site"
        _sphinx(root, "html", scratch / "pages", built, scratch)
        _sphinx(root, "revealjs", scratch / "decks" / "slides", built / "slides", scratch)
        for old in site.glob("*"):
            if old.name != "student":
                shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
        shutil.copytree(built, site, dirs_exist_ok=True)


def _unfit(notebook: Any) -> str:
    """Why a notebook's outputs cannot be published, or "" if `make replicate` left them so."""
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    if any(output.output_type == "error" for output in outputs):
        return "was saved with an error"
    if any(output.get("data", {}).get("text/html", "").startswith("<img") for output in outputs):
        return "was run by hand and saved"  # with parameters and figures that may not be those in figures/
    if [cell.execution_count for cell in code] != list(range(1, len(code) + 1)):
        return "was not run from top to bottom"
    return ""


def _sphinx(root: Path, builder: str, source: Path, out: Path, scratch: Path) -> None:
    settings = ["--conf-dir", root / "seminar" / "sphinx", "--doctree-dir", scratch / "doctrees" / builder]
    options = ["--builder", builder, "--fail-on-warning", "--quiet", "--no-color", *settings, source, out]
    result = subprocess.run(
        [sys.executable, "-m", "sphinx", *map(str, options)], capture_output=True, text=True
    )
    if result.returncode:
        faults = result.stderr.replace(f"{scratch / 'pages'}/", "").replace(str(scratch / "decks"), "seminar")
        raise InputError(f"Sphinx found faults, so site/ was not changed.\n\n{faults.strip()}")


def _stage_pages(root: Path, notebooks: Mapping[Path, Any], decks: Sequence[Path], stage: Path) -> None:
    """Lay the pages out as they lie in the checkout, so that their links hold."""
    texts = {path: path.read_text(encoding="utf-8") for pattern in PAGES for path in root.glob(pattern)}
    for path, text in texts.items():
        page = path.relative_to(root)
        up = "../" * (len(page.parts) - 1)
        write_atomically(stage / page, DECK_LINK.sub(rf"]({up}slides/\1.html){{.external}}", text))
    for path, notebook in notebooks.items():
        texts[path] = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        write_atomically(stage / "notebooks" / path.name, nbformat.writes(_as_page(notebook, path, root)))
    for path, text in texts.items():
        for linked in ((path.parent / link).resolve() for link in LINK.findall(text)):
            # Sphinx offers these for download, and reports a link to a file that is not there.
            if linked.is_file() and linked.is_relative_to(root) and linked not in {*texts, *decks}:
                write_atomically(stage / linked.relative_to(root), linked.read_bytes())
    for path in (root / "seminar" / "sphinx").glob("*.md"):
        text = path.read_text(encoding="utf-8").replace("<!-- decks -->", _deck_list(decks, "slides/"))
        write_atomically(stage / path.name, text)


def _as_page(notebook: Any, path: Path, root: Path) -> Any:
    title, _, rest = notebook.cells[0].source.partition("\n")
    student = f"[Student copy of this notebook](../student/{path.name}){{.external}}"
    notebook.cells[0].source = f"# {path.name[:2]} · {title.lstrip('# ')}\n\n{student}\n{rest}"
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        tags = cell.metadata.get("tags", [])
        if "solution" in tags:
            tags.append("hide-cell")
            cell.metadata.mystnb = {"code_prompt_show": "Show solution", "code_prompt_hide": "Hide solution"}
        cell.outputs = [
            output
            for output in cell.outputs
            if not output.get("data", {}).get("text/markdown", "").startswith(UNANSWERED)
        ]
        for output in cell.outputs:
            if name := figure_name(output):  # the saved file is sharper than the notebook's preview
                enlarging = f"[{markdown_image(root, name)}](../_images/{name}.png)"
                output.data, output.metadata = {"text/markdown": enlarging}, {}
    return notebook


def _stage_decks(root: Path, notebooks: Mapping[Path, Any], decks: Sequence[Path], stage: Path) -> None:
    def figure_slides(number: re.Match[str]) -> str:
        cells = [cell for path in notebooks if path.name[:2] == number[1] for cell in notebooks[path].cells]
        names = filter(None, (figure_name(output) for cell in cells for output in cell.get("outputs", [])))
        return "\n\n".join(f"## From notebook {number[1]}\n\n{markdown_image(root, name)}" for name in names)

    for deck in decks:
        text = FIGURE.sub(lambda found: markdown_image(root, found[1]), deck.read_text(encoding="utf-8"))
        write_atomically(
            stage / deck.name, f"{EVERY_FIGURE.sub(figure_slides, text)}\n## The end\n{WAY_BACK}"
        )
    write_atomically(stage / "index.md", f"# The six meetings\n\n{_deck_list(decks, './')}\n{WAY_BACK}")


def _deck_list(decks: Sequence[Path], folder: str) -> str:
    titles = {deck.stem: deck.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ") for deck in decks}
    return "\n".join(f"- [{title}]({folder}{name}.html){{.external}}" for name, title in titles.items())


def figure_name(output: Any) -> str:
    """The figure that a notebook's output shows, or "" if it shows none."""
    return output.get("metadata", {}).get("image/png", {}).get("figure", "")


def markdown_image(root: Path, name: str) -> str:
    """For a page in a folder beside `figures/`."""
    path = root / "figures" / f"{name}.png"
    alt = ""
    if path.exists():
        with Image.open(path) as image:
            alt = image.info.get("Description", "")
    if not alt:
        raise InputError(f"figures/{name}.png is missing, or has no alt text. Run `make replicate`.")
    # MyST drops backslash escapes from alt text, so marks that Markdown would read are replaced.
    plain = re.sub(r"[*`$\\<>]", " ", alt).replace("[", "(").replace("]", ")")
    return f"![{plain}](../figures/{name}.png)"


def student_copy(path: Path) -> Any:
    """A notebook with no solutions, no outputs, and figures of its own."""
    notebook = nbformat.read(path, 4)
    notebook.cells = [cell for cell in notebook.cells if "solution" not in cell.metadata.get("tags", [])]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = cell.source.replace("](../", "](../../")  # site/student/ lies one folder deeper
            if "reveal" in cell.metadata.get("tags", []):
                first, _, rest = cell.source.partition("\n\n")
                cell.source = REVEAL.format(first, rest)
            continue
        cell.outputs, cell.execution_count = [], None
        if "Figures(" in cell.source:  # in the same cell, so that it cannot be skipped
            cell.source = OWN_FIGURES + cell.source
        if "hide-input" in cell.metadata.get("tags", []):
            cell.source, cell.metadata["jupyter"] = FOLDED + cell.source, {"source_hidden": True}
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
            write_atomically(path, nbformat.writes(student_copy(source)) + "\n")
    return kept


def _fingerprint(notebook: Any) -> str:
    return text_sha256(repr([cell.source for cell in notebook.cells]))


def _edited(path: Path) -> bool:
    try:
        notebook = nbformat.read(path, 4)
    except ValueError:  # whatever it is now, it is not ours to replace
        return True
    return notebook.metadata.get("counterprompt", {}).get("cells_sha256") != _fingerprint(notebook)
