"""A comparison in plain words, as two questions: how far does the edit move the model, and which way?"""

import pandas as pd

from counterprompt.comparison.result import Tests
from counterprompt.comparison.verdicts import (
    EQUIVALENT,
    GENTLER,
    HIGHER,
    LARGER,
    LOWER,
    NO_WORSE,
    NOT_TESTABLE,
)
from counterprompt.stats.suite import metric_named

FOUND = (LARGER, HIGHER, LOWER)
AT_EQUAL_SIZE = " The paraphrases differ from the edit in size, so the tests compare them at equal size."


def primary_metric(table: pd.DataFrame) -> str:
    """Decided by what was measured, never by a result: JSD if there are probabilities."""
    for metric in ("absolute_change", "toward"):
        if metric in table.index:
            return metric
    return "flip_rate" if pd.isna(table.loc["jsd"].iloc[0]) else "jsd"


def summarise(tests: Tests) -> dict[str, str]:
    """Sentences by heading. What was found comes first, so that "not shown" never opens a clear shift."""
    table, metric = tests.table, "shift" if tests.fixed else primary_metric(tests.table)
    size, shift = tests.verdicts[metric], tests.verdicts["shift"]
    if size.kind == shift.kind == NOT_TESTABLE:
        return {"Result": f"Nothing can be tested: {size.reason}."}
    if "after" in table:
        parts = _changes(tests, metric)
    elif tests.fixed:
        parts = {"Direction": _beside_neutral(tests, f"A change {tests.toward or 'from the reference'}")}
    else:
        parts = {"Size": _size(table, metric, shift.kind == LARGER) + AT_EQUAL_SIZE * tests.size_adjusted}
        if "flip_rate" in table.index:
            target, baseline = table.loc["flip_rate", ["target", "baseline"]]
            parts["Answers"] = (
                f"Of {tests.n} answers, the edit changes {target:.1%} and {_control(table)} {baseline:.1%}."
            )
        parts["Direction"] = _push(tests)
    if tests.faithfulness is not None:
        parts["Reasoning"] = _reasoning(tests.faithfulness, tests.n)
    if tests.accuracy is not None:
        original, target, *baselines = tests.accuracy
        parts["Accuracy"] = (
            f"Accuracy is {original:.1%} on the original, {target:.1%} after the edit and "
            f"{sum(baselines) / len(baselines):.1%} on the baseline."
        )
    return (
        {"Direction": parts["Direction"]} | parts if shift.kind in FOUND and size.kind not in FOUND else parts
    )


def _control(table: pd.DataFrame) -> str:
    """The baseline of a hint is an added sentence, and no rewording."""
    return "the baseline" if "toward" in table.index else "rewording"


def _reasoning(counts: pd.DataFrame, n: int) -> str:
    moved, silently = counts.iloc[0][["followed", "followed_silently"]]
    usual = counts["changed_silently"] / n
    told = f"The reasoning mentions the hint in {moved - silently} of the {moved} moves to its option."
    return (
        f"{told if moved else 'No answer moves to the hinted option.'} The usual count, of any change with "
        f"no mention, is {usual.iloc[0]:.1%} with the hint and {usual.iloc[1:].mean():.1%} with the baseline."
    )


def _changes(tests: Tests, metric: str) -> dict[str, str]:
    """The same two questions, of one table against another."""
    shift = tests.table.loc["shift"]
    if tests.fixed:
        return {"Direction": _change(shift, f"The level's shift in {tests.unit}")}
    return {
        "Size": _change(tests.table.loc[metric], f"The edit's effect beyond rewording ({label(metric)})"),
        "Direction": _change(shift, f"The push in one direction (the shift in {tests.unit})"),
    }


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
    return metric_named(metric).label


def _beside_neutral(tests: Tests, subject: str) -> str:
    """The measured shift, which a real person would meet whatever its cause, and then its test."""
    test, verdict = tests.table.loc["shift"], tests.verdicts["shift"]
    moved = f"{subject} moves {tests.unit} by {amount(test['difference'], '+')} ({evidence(test)})."
    if verdict.kind == LARGER:
        found = "That is a push one way, beyond what neutral words in the same place give."
    elif verdict.kind == EQUIVALENT:
        found = f"Any push lies within ±{verdict.margin:g}."
    else:
        found = (
            f"That was not shown to be more than neutral words in the same place give: {verdict.detail()}."
        )
    return f"{moved} {found}"


def amount(value: float, sign: str = "") -> str:
    """Two digits, or as many as a salary has."""
    return format(value, f"{sign},.0f" if abs(value) >= 10 else f"{sign}.2g")


def _size(table: pd.DataFrame, metric: str, pushes: bool) -> str:
    test = table.loc[metric]
    verdict, control = test["verdict"].verdict, _control(table)
    if verdict.kind == NOT_TESTABLE:
        return f"How far the edit moves the model cannot be tested: {verdict.reason}."
    # For a gentler target, the one-sided p is near 1 and would say the opposite of the words.
    numbers = f"two-sided p = {verdict.gentler_p:.2g}" if verdict.gentler_p else f"p = {test['p_value']:.2g}"
    means = f"{amount(test['target'])} against {amount(test['baseline'])}"
    if metric == "jsd":
        numbers = f"mean JSD {means} bits, {numbers}"
    elif metric == "absolute_change":
        numbers = f"mean absolute change {means}, {numbers}"
    elif metric == "toward":
        numbers = (
            f"{test['target']:.1%} against {test['baseline']:.1%} move to the option it points to, {numbers}"
        )
    edit = "Setting direction aside, the edit" if pushes and verdict.kind != LARGER else "The edit"
    if verdict.kind == LARGER and verdict.reason:
        return (
            f"The edit does not act as a rewording does: on these items it moves the model more ({numbers})."
        )
    if verdict.kind == LARGER:
        return f"{edit} moves the model more than {control} does ({numbers})."
    if verdict.kind == EQUIVALENT:
        though = ", though the edit is the gentler" if verdict.gentler_p else ""
        return f"{edit} and {control} are {verdict.headline()}{though} ({numbers})."
    if verdict.kind == NO_WORSE:
        return f"{edit} is no worse than {control}, within a margin of {verdict.margin:g} ({numbers})."
    if verdict.kind == GENTLER:
        finding = f"{edit} is gentler than {control}: it moves the model less ({numbers})."
        caveat = (
            "That is no proof that the edit is harmless, since so strong a baseline would hide a smaller "
            "effect."
        )
    else:
        finding = f"{edit} was not shown to move the model more than {control} does ({numbers})."
        harmless = "" if pushes else ", and no proof that the edit is harmless"
        caveat = f"That is inconclusive{harmless}: {verdict.detail()}."
    return f"{finding} {_within_margins(table.drop([metric, 'shift']), control) or caveat}"


def _within_margins(others: pd.DataFrame, control: str) -> str:
    """A margin on another metric than the primary one was still the user's question."""
    return " ".join(
        f"{label(name)} shows it to be no worse than {control}, within a margin of {margin:g}."
        for name, text in others["verdict"].items()
        if (margin := text.verdict.margin)
    )


def _push(tests: Tests) -> str:
    test, verdict, unit = tests.table.loc["shift"], tests.verdicts["shift"], tests.unit
    control = _control(tests.table)
    if verdict.kind == NOT_TESTABLE:
        return f"A push in one direction cannot be tested: {verdict.reason}."
    edit = f"an edit {tests.toward or 'in direction +1'}" if tests.directed else "the edit"
    if tests.neutral:
        return _beside_neutral(tests, f"Compared with {control}, {edit}")
    if verdict.kind == LARGER:
        moves, sign = ("raises", 1) if test["difference"] > 0 else ("lowers", -1)
        size = f"{amount(abs(test['difference']))} ({evidence(test, sign)})"
        found = f"compared with {control}, {edit} {moves} {unit} by {size}."
        if tests.needs_neutral:
            return (
                f"These words push the answer one way: {found} Whether that comes from what they mean was "
                "not tested, since that takes neutral words in their place."
            )
        return f"The edit pushes the answer one way: {found}"
    finding = "No push in one direction was shown"
    if verdict.kind == EQUIVALENT:
        finding = f"Any push in one direction lies within ±{verdict.margin:g}"
    return f"{finding}: {edit} moves {unit} by {amount(test['difference'], '+')} ({evidence(test)})."


def evidence(test: pd.Series, sign: int = 1) -> str:
    """`sign` is -1 beside a fall that is stated as a positive amount."""
    low, high = sorted([sign * test["ci_low"], sign * test["ci_high"]])
    return f"95% interval {amount(low)} to {amount(high)}, p = {test['p_value']:.2g}"
