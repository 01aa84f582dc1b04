"""Lay out the slide decks for Sphinx, with the figures as they now are."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import nbformat

from counterprompt.io.files import write_atomically
from counterprompt.seminar.pages import deck_list
from counterprompt.seminar.pictures import figure_name, markdown_image

FIGURE = re.compile(r"!\[[^]]*\]\(\.\./\.\./figures/(\w+)\.png\)")
EVERY_FIGURE = re.compile(r"<!-- figures of notebook (\d+) -->")


def stage_decks(root: Path, notebooks: Sequence[Path], decks: Sequence[Path], stage: Path) -> None:
    """The decks go to stage/slides, and the figures beside that."""

    def figure_slides(number: re.Match[str]) -> str:
        chapters = [nbformat.read(path, 4) for path in notebooks if path.name.startswith(number[1])]
        outputs = [out for chapter in chapters for cell in chapter.cells for out in cell.get("outputs", [])]
        names = filter(None, map(figure_name, outputs))
        return "\n\n".join(f"## From notebook {number[1]}\n\n{markdown_image(root, name)}" for name in names)

    for deck in decks:
        text = FIGURE.sub(lambda found: markdown_image(root, found[1]), deck.read_text(encoding="utf-8"))
        write_atomically(stage / "slides" / deck.name, EVERY_FIGURE.sub(figure_slides, text))
    write_atomically(stage / "slides" / "index.md", f"# The six meetings\n\n{deck_list(decks, './')}\n")
    shutil.copytree(root / "figures", stage / "figures", dirs_exist_ok=True)
