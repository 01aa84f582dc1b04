"""Save a figure as PNG and PDF, with its plotted values as CSV, and show it."""

import base64
import io
import os
from dataclasses import dataclass
from html import escape
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from counterprompt.io.files import write_atomically

# `make replicate` collects figures elsewhere until every notebook has succeeded.
STAGING_VARIABLE = "COUNTERPROMPT_FIGURES"


@dataclass(frozen=True)
class Figures:
    folder: Path

    def save_table(self, name: str, values: pd.DataFrame) -> None:
        self._write(f"{name}.csv", values.to_csv(index=False, float_format="%.6g", lineterminator="\n"))

    def save(self, name: str, figure: Figure, values: pd.DataFrame) -> None:
        """The PNG carries its alt text as its description, where the site and the slides read it."""
        from IPython.display import display

        alt = alt_text(figure)
        self.save_table(name, values)
        # No dates or versions in the files, so that a rebuild changes nothing.
        self._write(f"{name}.pdf", _render(figure, format="pdf", metadata={"CreationDate": None}))
        described = {"Software": None, "Description": alt}
        self._write(f"{name}.png", _render(figure, format="png", dpi=150, metadata=described))
        if person_present():  # JupyterLab reads alt text only from HTML
            display({"text/html": image_tag(figure), "text/plain": alt}, raw=True)
            return
        metadata = {"image/png": {"alt": alt, "figure": name}}
        display({"image/png": _preview(figure), "text/plain": alt}, metadata=metadata, raw=True)

    def _write(self, name: str, content: str | bytes) -> None:
        write_atomically(Path(os.environ.get(STAGING_VARIABLE) or self.folder) / name, content)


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
    source = f"data:image/png;base64,{_preview(figure)}"
    return f'<img src="{source}" alt="{escape(alt_text(figure))}" style="max-width:100%">'


def _preview(figure: Figure) -> str:
    return base64.b64encode(_render(figure, format="png", dpi=85, metadata={"Software": None})).decode()


def _render(figure: Figure, **settings: object) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, **settings)  # type: ignore[arg-type]
    return buffer.getvalue()
