"""From rows to counts of them, and back."""

import pandas as pd


def tabulate(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby(list(rows), dropna=False).size().rename("count").reset_index()


def uncount(counts: pd.DataFrame) -> pd.DataFrame:
    """One row for each thing counted, in no meaningful order."""
    return counts.loc[counts.index.repeat(counts["count"])].drop(columns="count").reset_index(drop=True)
