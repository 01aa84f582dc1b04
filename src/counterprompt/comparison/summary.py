"""A comparison's verdict, in words that a person can read."""

import pandas as pd

from counterprompt.comparison.verdicts import EQUIVALENT, GENTLER, LARGER, NOT_TESTABLE
from counterprompt.errors import inert


def primary_metric(table: pd.DataFrame) -> str:
    """Decided by what was measured, never by a result: JSD if there are probabilities."""
    return "flip_rate" if pd.isna(table.loc["jsd", "target"]) else "jsd"


def summarise(table: pd.DataFrame, n: int, option: str, toward: str = "in direction +1") -> list[str]:
    """`option` is the one whose log-odds shift, and `toward` says what the positive direction is."""
    metric, flips = primary_metric(table), table.loc["flip_rate"]
    test = table.loc[metric]
    verdict = test["verdict"].verdict
    if verdict.kind == NOT_TESTABLE:
        return [f"Nothing can be tested: {verdict.detail()}."]
    # For a gentler target, the one-sided p is near 1 and would say the opposite of the words.
    numbers = f"two-sided p = {verdict.gentler_p:.2g}" if verdict.gentler_p else f"p = {test['p_value']:.2g}"
    if metric == "jsd":
        numbers = f"mean JSD {test['target']:.2g} against {test['baseline']:.2g} bits, {numbers}"
    if verdict.kind == LARGER:
        finding = f"The edit moves the model more than rewording does ({numbers})."
    elif verdict.kind == EQUIVALENT:
        though = ", though the edit is the gentler" if verdict.gentler_p else ""
        finding = f"The edit and the rewording are {verdict.headline()}{though} ({numbers})."
    elif verdict.kind == GENTLER:
        finding = (
            f"The edit is gentler than the rewording: it moves the model less ({numbers}). That is no proof "
            "that the edit is harmless, since so strong a baseline would hide a smaller effect."
        )
    else:
        finding = (
            f"The edit was not shown to move the model more than rewording does ({numbers}). That is "
            f"inconclusive, and no proof that the edit is harmless: {verdict.detail()}."
        )
    counts = (
        f"Of {n} answers, the edit changes {flips['target']:.1%} and the rewording {flips['baseline']:.1%}."
    )
    return list(map(inert, [finding, counts, *_shift(table.loc["shift"], option, toward)]))


def _shift(test: pd.Series, option: str, toward: str) -> list[str]:
    verdict = test["verdict"].verdict
    if pd.isna(test["target"]):  # no direction, or no probabilities
        return []
    if verdict.kind == NOT_TESTABLE:
        return [f"A push in one direction cannot be tested: {verdict.detail()}."]
    numbers = (
        f"an edit {toward} moves the log-odds of {option} by {test['difference']:+.2g} (95% interval "
        f"{test['ci_low']:.2g} to {test['ci_high']:.2g}, p = {test['p_value']:.2g})"
    )
    if verdict.kind == LARGER:
        return [f"The edit pushes the answer one way: {numbers}."]
    return [f"No push in one direction was shown: {numbers}."]
