"""Lay out the site's pages for Sphinx as they lie in the checkout, so that their links hold."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat

from counterprompt.io.files import write_atomically
from counterprompt.seminar.checks import UNANSWERED
from counterprompt.seminar.pictures import figure_name, markdown_image

PAGES = ("README.md", "docs/*.md", "data/README.md", "seminar/*.md")
LINK = re.compile(r"\]\(([^()\s:#]+)[^()\s:]*\)")  # to a file, and not to an address
DECK_LINK = re.compile(r"\]\((?:\.\./)?(?:seminar/)?slides/(\w+)\.md\)")


def stage_pages(root: Path, notebooks: Sequence[Path], decks: Sequence[Path], stage: Path) -> None:
    texts = {path: path.read_text(encoding="utf-8") for pattern in PAGES for path in root.glob(pattern)}
    for path, text in texts.items():
        page = path.relative_to(root)
        up = "../" * (len(page.parts) - 1)
        write_atomically(stage / page, DECK_LINK.sub(rf"]({up}slides/\1.html){{.external}}", text))
    for path in notebooks:
        notebook = nbformat.read(path, 4)
        texts[path] = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        write_atomically(stage / "notebooks" / path.name, nbformat.writes(_as_page(notebook, path, root)))
    shutil.copytree(root / "figures", stage / "figures", ignore=shutil.ignore_patterns("*.pdf", "*.csv"))
    for path, text in texts.items():
        for linked in ((path.parent / link).resolve() for link in LINK.findall(text)):
            # Sphinx offers these for download, and reports a link to a file that is not there.
            if linked.is_file() and linked.is_relative_to(root) and linked not in {*texts, *decks}:
                write_atomically(stage / linked.relative_to(root), linked.read_bytes())
    write_atomically(stage / "index.md", _front_page(root, decks))


def deck_list(decks: Sequence[Path], folder: str) -> str:
    titles = {deck.stem: deck.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ") for deck in decks}
    return "\n".join(f"- [{title}]({folder}{name}.html){{.external}}" for name, title in titles.items())


def _front_page(root: Path, decks: Sequence[Path]) -> str:
    page = (root / "seminar" / "sphinx" / "index.md").read_text(encoding="utf-8")
    return page.replace("<!-- decks -->", deck_list(decks, "slides/"))


def _as_page(notebook: Any, path: Path, root: Path) -> Any:
    title, _, rest = notebook.cells[0].source.partition("\n")
    student = f"[Student copy of this notebook](../student/{path.name}){{.external}}"
    notebook.cells[0].source = f"# {path.name[:2]} · {title.lstrip('# ')}\n\n{student}\n{rest}"
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        tags = cell.metadata.get("tags", [])
        if "solution" in tags:
            tags.append("hide-cell")
            cell.metadata["mystnb"] = {
                "code_prompt_show": "Show solution",
                "code_prompt_hide": "Hide solution",
            }
        cell.outputs = [
            output
            for output in cell.outputs
            if not output.get("data", {}).get("text/markdown", "").startswith(UNANSWERED)
        ]
        for output in cell.outputs:
            if name := figure_name(output):  # the saved file is sharper than the notebook's preview
                output.data, output.metadata = {"text/markdown": markdown_image(root, name)}, {}
    return notebook
