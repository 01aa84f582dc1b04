"""Save a figure as PNG and PDF, with its plotted values as CSV, and show it."""

import base64
import io
import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from counterprompt.files import write_atomically

# `make replicate` collects figures elsewhere until every notebook has succeeded.
STAGING_VARIABLE = "COUNTERPROMPT_FIGURES"


@dataclass(frozen=True)
class Figures:
    folder: Path

    def save_table(self, name: str, values: pd.DataFrame) -> None:
        self._write(f"{name}.csv", values.to_csv(index=False, float_format="%.6g", lineterminator="\n"))

    def save(self, name: str, figure: Figure, values: pd.DataFrame) -> None:
        """The figure's title, which states its message, is also its alt text."""
        from IPython.display import display

        self.save_table(name, values)
        # No dates or versions in the files, so that a rebuild changes nothing.
        self._write(f"{name}.pdf", _render(figure, format="pdf", metadata={"CreationDate": None}))
        self._write(f"{name}.png", _render(figure, format="png", dpi=150, metadata={"Software": None}))
        preview = base64.b64encode(
            _render(figure, format="png", dpi=85, metadata={"Software": None})
        ).decode()
        alt = " ".join(figure.get_suptitle().split())
        display({"image/png": preview, "text/plain": alt}, metadata={"image/png": {"alt": alt}}, raw=True)

    def _write(self, name: str, content: str | bytes) -> None:
        write_atomically(Path(os.environ.get(STAGING_VARIABLE) or self.folder) / name, content)


def _render(figure: Figure, **settings: object) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, **settings)  # type: ignore[arg-type]
    return buffer.getvalue()
