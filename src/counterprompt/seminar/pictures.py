"""Saved figures as Markdown images, with the alt text that they were saved with."""

import re
from pathlib import Path
from typing import Any

from PIL import Image

from counterprompt.errors import InputError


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
