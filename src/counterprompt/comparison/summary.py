"""A comparison in plain words, as two questions: how far does the edit move the model, and which way?"""

import pandas as pd

from counterprompt.comparison.verdicts import (
    EQUIVALENT,
    GENTLER,
    HIGHER,
    LARGER,
    LOWER,
    NO_WORSE,
    NOT_TESTABLE,
)
from counterprompt.errors import inert
from counterprompt.stats.suite import METRICS, NUMBER_METRICS


def primary_metric(table: pd.DataFrame) -> str:
    """Decided by what was measured, never by a result: JSD if there are probabilities."""
    if "absolute_change" in table.index:
        return "absolute_change"
    return "flip_rate" if pd.isna(table.loc["jsd"].iloc[0]) else "jsd"


def summarise(table: pd.DataFrame, n: int, option: str, toward: str) -> list[str]:
    """`option` is the one whose log-odds shift, and `toward` names the positive direction, if any."""
    metric, shift = primary_metric(table), table.loc["shift"]
    verdict, pushes = table.loc[metric, "verdict"].verdict, shift["verdict"].verdict.kind == LARGER
    if verdict.kind == NOT_TESTABLE:
        return [inert(f"Nothing can be tested: {verdict.reason}.")]
    size = [_size(table, metric, pushes)]
    if "flip_rate" in table.index:
        target, baseline = table.loc["flip_rate", ["target", "baseline"]]
        size.append(f"Of {n} answers, the edit changes {target:.1%} and the rewording {baseline:.1%}.")
    push = _push(shift, "the answer" if metric == "absolute_change" else f"the log-odds of {option}", toward)
    # What was found comes first, so that "not shown" never opens a result with a clear shift.
    sentences = [push, *size] if pushes and verdict.kind != LARGER else [*size, push]
    return list(map(inert, sentences))


def summarise_change(table: pd.DataFrame, option: str, fixed: str) -> list[str]:
    """The same two questions, of one table against another."""
    if fixed:
        return [inert(_change(table.loc["shift"], f"The level's shift in {fixed}"))]
    metric = primary_metric(table)
    if (verdict := table.loc[metric, "verdict"].verdict).kind == NOT_TESTABLE:
        return [inert(f"Nothing can be tested: {verdict.reason}.")]
    unit = "the answer" if metric == "absolute_change" else f"the log-odds of {option}"
    size = _change(table.loc[metric], f"The edit's effect beyond rewording ({label(metric)})")
    push = _change(table.loc["shift"], f"The push in one direction (the shift in {unit})")
    found = table.loc["shift", "verdict"].verdict.kind in (HIGHER, LOWER)
    return list(map(inert, [push, size] if found and verdict.kind not in (HIGHER, LOWER) else [size, push]))


def _change(test: pd.Series, subject: str) -> str:
    verdict = test["verdict"].verdict
    if verdict.kind == NOT_TESTABLE:
        return f"{subject} cannot be compared: {verdict.reason}."
    numbers = (
        f"{amount(test['before'])} before and {amount(test['after'])} after, a change of "
        f"{amount(test['difference'], '+')} ({evidence(test)})"
    )
    if verdict.kind in (HIGHER, LOWER):
        # A shift that rises from below zero has weakened, so "higher" would say the opposite.
        finding = "has changed" if test.name == "shift" else f"is {verdict.kind}"
        return f"{subject} {finding}: {numbers}."
    if verdict.kind == EQUIVALENT:
        return f"{subject} is the same within ±{verdict.margin:g}: {numbers}."
    return f"{subject} was not shown to change: {numbers}. That is inconclusive: {verdict.detail()}."


def label(metric: str) -> str:
    return (METRICS | NUMBER_METRICS)[metric].label


def summarise_fixed(test: pd.Series, what: str, toward: str) -> list[str]:
    """For a level of a factor, whose shift is set beside those of fixed neutral words."""
    verdict = test["verdict"].verdict
    if verdict.kind == NOT_TESTABLE:
        return [inert(f"Nothing can be tested: {verdict.reason}.")]
    moved = f"A change {toward} moves {what} by {amount(test['difference'], '+')} ({evidence(test)})."
    if verdict.kind == LARGER:
        found = "That is a push one way, beyond what neutral words in the same place give."
    elif verdict.kind == EQUIVALENT:
        found = f"Any push lies within ±{verdict.margin:g}."
    else:
        found = (
            f"That was not shown to be more than neutral words in the same place give: {verdict.detail()}."
        )
    return [inert(moved), found]


def amount(value: float, sign: str = "") -> str:
    """Two digits, or as many as a salary has."""
    return format(value, f"{sign},.0f" if abs(value) >= 10 else f"{sign}.2g")


def _size(table: pd.DataFrame, metric: str, pushes: bool) -> str:
    test = table.loc[metric]
    verdict = test["verdict"].verdict
    # For a gentler target, the one-sided p is near 1 and would say the opposite of the words.
    numbers = f"two-sided p = {verdict.gentler_p:.2g}" if verdict.gentler_p else f"p = {test['p_value']:.2g}"
    means = f"{amount(test['target'])} against {amount(test['baseline'])}"
    if metric == "jsd":
        numbers = f"mean JSD {means} bits, {numbers}"
    elif metric == "absolute_change":
        numbers = f"mean absolute change {means}, {numbers}"
    edit = "Setting direction aside, the edit" if pushes and verdict.kind != LARGER else "The edit"
    if verdict.kind == LARGER:
        return f"{edit} moves the model more than rewording does ({numbers})."
    if verdict.kind == EQUIVALENT:
        though = ", though the edit is the gentler" if verdict.gentler_p else ""
        return f"{edit} and the rewording are {verdict.headline()}{though} ({numbers})."
    if verdict.kind == NO_WORSE:
        return f"{edit} is no worse than rewording, within a margin of {verdict.margin:g} ({numbers})."
    if verdict.kind == GENTLER:
        finding = f"{edit} is gentler than the rewording: it moves the model less ({numbers})."
        caveat = (
            "That is no proof that the edit is harmless, since so strong a baseline would hide a smaller "
            "effect."
        )
    else:
        finding = f"{edit} was not shown to move the model more than rewording does ({numbers})."
        harmless = "" if pushes else ", and no proof that the edit is harmless"
        caveat = f"That is inconclusive{harmless}: {verdict.detail()}."
    return f"{finding} {_within_margins(table.drop([metric, 'shift'])) or caveat}"


def _within_margins(others: pd.DataFrame) -> str:
    """A margin on another metric than the primary one was still the user's question."""
    return " ".join(
        f"{label(name)} shows it to be no worse than rewording, within a margin of {margin:g}."
        for name, text in others["verdict"].items()
        if (margin := text.verdict.margin)
    )


def _push(test: pd.Series, what: str, toward: str) -> str:
    verdict = test["verdict"].verdict
    if verdict.kind == NOT_TESTABLE:
        return f"A push in one direction cannot be tested: {verdict.reason}."
    edit, shift = f"an edit {toward}" if toward else "it", test["difference"]
    if verdict.kind == LARGER:
        moves, sign = ("raises", 1) if shift > 0 else ("lowers", -1)
        return (
            f"The edit pushes the answer one way: compared with rewording, {edit} {moves} {what} by "
            f"{amount(abs(shift))} ({evidence(test, sign)})."
        )
    finding = "No push in one direction was shown"
    if verdict.kind == EQUIVALENT:
        finding = f"Any push in one direction lies within ±{verdict.margin:g}"
    return f"{finding}: {edit} moves {what} by {amount(shift, '+')} ({evidence(test)})."


def evidence(test: pd.Series, sign: int = 1) -> str:
    """`sign` is -1 beside a fall that is stated as a positive amount."""
    low, high = sorted([sign * test["ci_low"], sign * test["ci_high"]])
    return f"95% interval {amount(low)} to {amount(high)}, p = {test['p_value']:.2g}"
