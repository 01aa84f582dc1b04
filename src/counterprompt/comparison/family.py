"""Several comparisons that are read together, and so are corrected for their number."""

import textwrap
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from counterprompt.comparison import exhibits
from counterprompt.comparison.result import Tests
from counterprompt.errors import inert

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Member = TypeVar("Member", bound=Tests)


class Comparisons(dict[str, Member]):
    """Comparisons by name, as `compare` returns them for a list of targets."""

    @property
    def table(self) -> pd.DataFrame:
        """A row per comparison and metric. `p_adjusted` and the verdict are corrected for their number."""
        table = pd.concat({name: each.table for name, each in self.items()}, names=["edit"])
        corrected = pd.concat(
            {name: each.among(len(self)).table for name, each in self.items()}, names=["edit"]
        )
        return table.drop(columns="verdict").assign(
            p_adjusted=corrected["p_value"], verdict=corrected["verdict"]
        )

    def plot(self) -> "Figure":
        """A matplotlib Figure of every comparison, with intervals that hold together."""
        return exhibits.plot(self)

    def to_latex(self) -> str:
        """Every comparison's tests as a LaTeX `tabular`, which needs the package booktabs."""
        return exhibits.to_latex(self)

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON: each comparison under `edits`, with `p_adjusted` in each test."""
        edits, table = {name: each.to_dict() for name, each in self.items()}, self.table
        for (name, metric), p, verdict in zip(
            table.index, table["p_adjusted"], table["verdict"], strict=True
        ):
            edits[name]["tests"][metric] |= {"p_adjusted": None if pd.isna(p) else p, "verdict": str(verdict)}
        return {"format": 1, "edits": edits}

    def __repr__(self) -> str:
        table = self.table.dropna(subset="difference")
        table["verdict"] = [text.verdict.headline() for text in table["verdict"]]
        warnings = (
            textwrap.fill(f"Warning on {name}: {text}", 100, subsequent_indent="  ")
            for name, each in self.items()
            for text in each.warnings
        )
        numbers = table.to_string(float_format="{:.3g}".format, na_rep="-", index_names=False)
        note = f"p_adjusted and the verdicts are corrected for {len(self)} comparisons."
        return inert("\n".join([numbers, "", note, *warnings]))
