"""Build site/: the pages, the decks and the student copies."""

import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from counterprompt.errors import InputError

NEEDED = ("sphinx", "myst_nb", "furo", "sphinx_revealjs", "sphinx-mathjax-offline")


def build_site(root: Path) -> list[Path]:
    """A failed build leaves the old site. Returns the student copies that were kept for their edits."""
    if missing := [name for name in NEEDED if find_spec(name) is None]:
        raise InputError(f"The site needs {', '.join(missing)}. Run `make seminar`, which installs them.")
    # These need nbformat, which comes with the packages above.
    from counterprompt.seminar.decks import stage_decks
    from counterprompt.seminar.pages import stage_pages
    from counterprompt.seminar.student import write_student_copies

    root = root.resolve()
    notebooks = sorted((root / "notebooks").glob("[0-9]*.ipynb"))
    decks, site = sorted((root / "seminar" / "slides").glob("*.md")), root / "site"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        built = scratch / "built" / "site"
        stage_pages(root, notebooks, decks, scratch / "pages")
        _sphinx(root, "html", scratch / "pages", built, scratch)
        stage_decks(root, notebooks, decks, scratch / "decks")
        _sphinx(root, "revealjs", scratch / "decks" / "slides", built / "slides", scratch)
        for old in site.glob("*"):
            if old.name != "student":
                shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
        shutil.copytree(built, site, dirs_exist_ok=True)
    return write_student_copies(notebooks, site / "student")


def _sphinx(root: Path, builder: str, source: Path, out: Path, scratch: Path) -> None:
    settings = ["--conf-dir", root / "seminar" / "sphinx", "--doctree-dir", scratch / "doctrees" / builder]
    options = ["--builder", builder, "--fail-on-warning", "--quiet", "--no-color", *settings, source, out]
    result = subprocess.run(
        [sys.executable, "-m", "sphinx", *map(str, options)], capture_output=True, text=True
    )
    if result.returncode:
        faults = result.stderr.replace(f"{scratch / 'pages'}/", "").replace(str(scratch / "decks"), "seminar")
        raise InputError(f"Sphinx found faults, so site/ was not changed.\n\n{faults.strip()}")
