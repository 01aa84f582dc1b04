"""Save a figure as PNG and PDF, with its plotted values as CSV, and show it."""

import base64
import io
import os
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from counterprompt.io.files import write_atomically

# `make replicate` collects figures elsewhere until every notebook has succeeded.
STAGING_VARIABLE = "COUNTERPROMPT_FIGURES"
SAVED_DPI, SCREEN_DPI = 150, 85


@dataclass(frozen=True)
class Figures:
    folder: Path

    def save_table(self, name: str, values: pd.DataFrame) -> None:
        self._write(f"{name}.csv", values.to_csv(index=False, float_format="%.6g", lineterminator="\n"))

    def save(self, name: str, figure: Figure, values: pd.DataFrame) -> None:
        """The PNG carries its alt text as its description, where the site and the slides read it."""
        from IPython.display import display

        alt, picture = alt_text(figure), _draw(figure, SAVED_DPI)
        described = PngInfo()
        described.add_text("Description", alt)
        self.save_table(name, values)
        self._write(f"{name}.png", _png(picture, pnginfo=described, dpi=(SAVED_DPI, SAVED_DPI)))
        self._write(f"{name}.pdf", _pdf(figure))
        if person_present():  # JupyterLab reads alt text only from HTML
            display({"text/html": image_tag(figure), "text/plain": alt}, raw=True)
            return
        metadata = {"image/png": {"alt": alt, "figure": name}}
        display({"image/png": _base64(picture.reduce(2)), "text/plain": alt}, metadata=metadata, raw=True)

    def _write(self, name: str, content: str | bytes) -> None:
        folder = Path(os.environ.get(STAGING_VARIABLE) or self.folder)
        # Only `make replicate` replaces a checkout's own figures: any other run may have other parameters.
        if folder.name == "figures" and (folder.parent / "data" / "recorded").is_dir():
            folder = folder.parent / "runs" / "record" / "figures"
        write_atomically(folder / name, content)


def person_present() -> bool:
    """Whether someone is running this cell: a front end offers a keyboard, and papermill does not."""
    from IPython import get_ipython

    request = getattr(get_ipython(), "parent_header", {})
    return bool(request.get("content", {}).get("allow_stdin"))


def alt_text(figure: Figure) -> str:
    """The title, which states the message, then what is on the axes, then the note on the evidence."""
    labels = dict.fromkeys(
        label for ax in figure.axes for label in (ax.get_ylabel(), ax.get_xlabel()) if label
    )
    axes = f"Plotted: {'; '.join(labels)}." if labels else ""
    text = f"{figure.get_suptitle()}. {axes} {figure.get_supxlabel()}"
    return " ".join(text.replace("-\n", "-").split())  # a line may break at a hyphen


def image_tag(figure: Figure) -> str:
    source = f"data:image/png;base64,{_base64(_draw(figure, SCREEN_DPI))}"
    return f'<img src="{source}" alt="{escape(alt_text(figure))}" style="max-width:100%">'


def _draw(figure: Figure, dpi: int) -> Image.Image:
    """`savefig` would draw twice, the first time only to lay the figure out."""
    figure.set_dpi(dpi)
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _pdf(figure: Figure) -> bytes:
    """In the layout that it was last drawn in. With no date, so that a rebuild changes nothing."""
    buffer, layout = io.BytesIO(), figure.get_layout_engine()
    figure.set_layout_engine(None)
    figure.savefig(buffer, format="pdf", metadata={"CreationDate": None})
    figure.set_layout_engine(layout)
    return buffer.getvalue()


def _png(picture: Image.Image, **settings: Any) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "png", **settings)
    return buffer.getvalue()


def _base64(picture: Image.Image) -> str:
    return base64.b64encode(_png(picture)).decode()
