"""A methods paragraph, from what a run's manifest and results say was done."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from counterprompt.audits.findings import Finding
from counterprompt.models.protocol import CUE
from counterprompt.models.registry import model_in_words

CREDIT = "Yang, Levy, Goldberg and Wallace (arXiv:2605.01048)"
PLACES = {
    "target": "in the sentences that the edit changed or else the nearest",
    "anywhere": "anywhere in the text, wherever the edit lay",
}


def software(seed: int) -> str:
    return f"We used counterprompt {version('counterprompt')} with seed {seed}."


def audit_methods(manifest: Mapping[str, Any], findings: Sequence[Finding]) -> str:
    settings = manifest["settings"]
    sentences = [
        f"We audited {model_in_words(manifest['model'])} on {manifest['items']} texts, with the options "
        f"{', '.join(settings['options'])}. Following {CREDIT}, each text was scored as written, after a "
        "targeted edit, and after a rewording that keeps its meaning.",
        *_reading(manifest["model"], findings),
    ]
    baselines = [_baseline(edit["baseline"], settings) for edit in settings["edits"]]
    shared = len(set(baselines)) == 1
    for finding, baseline in zip(findings, baselines, strict=True):
        sentences += [f"We {finding.target.method}.", *([] if shared else [baseline]), _sample(finding)]
    sentences += baselines[:1] if shared else []
    if settings["keep"]:
        sentences.append(f"Items flagged {', '.join(settings['keep'])} were kept.")
    return " ".join([*sentences, *_tests(settings, findings), software(settings["seed"])])


def _reading(model: Mapping[str, str], findings: Sequence[Finding]) -> list[str]:
    scored, samples = any(f.primary == "jsd" for f in findings), int(model.get("samples", 0))
    thinks, vote = int(model.get("think", 0)), model.get("label") == "majority"
    sentences = []
    if reasons := int(model.get("reason", 0)):
        sentences.append(
            f"The model was first asked to reason, which it did greedily for at most {reasons} tokens; "
            f'"{CUE}" was then appended, and the answer was read after it.'
        )
    if thinks:
        sentences.append(f"The model could think for {thinks} tokens before its answer.")
    if samples:
        sentences.append(
            f"Probabilities were frequencies in {samples} samples at temperature 1, with half a count added "
            "to each option."
        )
    elif scored:
        sentences.append(
            "Probabilities were those of the answer's tokens, scaled to sum to one over the options."
        )
    if vote:
        return [*sentences, "Labels were the majority of three samples at temperature 0.7."]
    read = (
        "The label was the likeliest option." if scored and not thinks else "Labels were read from the reply."
    )
    return [*sentences, read]


def _baseline(baseline: str | Mapping[str, str], settings: Mapping[str, Any]) -> str:
    count, place = settings["paraphrases"], PLACES[settings["place"]]
    if not isinstance(baseline, str):
        source = f"written by {model_in_words(baseline)}, which was asked to reword {place}"
    elif baseline == "offline":
        source = f"drawn from a bank of rewordings, applied {place}"
    else:
        source = "supplied with the data"
    return (
        f"The baseline was {'one paraphrase' if count == 1 else f'{count} paraphrases'} per text, {source}, "
        "and checked for its size and for unchanged numbers, negations, names and gendered words."
    )


def _sample(finding: Finding) -> str:
    result = finding.comparison
    reasons = ", ".join(f"{why.replace('_', ' ')}: {count}" for why, count in result.excluded.items())
    lost = f"; we left {sum(result.excluded.values())} out of every arm ({reasons})" if reasons else ""
    if not result.n:
        return f"No text could be analysed{lost}."
    sizes = finding.scores.by_arm("size").mean()
    return (
        f"We analysed {result.n} texts, whose edits changed {sizes['target']:.1f} words or marks on average "
        f"and whose paraphrases {sizes.iloc[2:].mean():.1f}{lost}."
    )


def _tests(settings: Mapping[str, Any], findings: Sequence[Finding]) -> list[str]:
    paper, sided = settings["method"] == "paper", "one" if settings["alternative"] == "greater" else "two"
    relabelled = "an exact or Monte Carlo test that exchanges target and baseline within items"
    plain = not settings["clustered"] and settings["paraphrases"] == 1
    tests = {
        "jsd": (
            "the Jensen-Shannon divergence from the original",
            "a paired t-test" if paper else relabelled,
        ),
        "flip_rate": (
            "the share of changed answers",
            "a paired bootstrap" if paper else "McNemar's exact test" if plain else relabelled,
        ),
    }
    sentences = [
        f"The primary outcome{'' if len({f.primary for f in findings}) == 1 else f' for {names}'} was "
        f"{measure}, compared between edit and baseline with {test} ({sided}-sided)."
        for metric, (measure, test) in tests.items()
        if (names := ", ".join(f.target.name for f in findings if f.primary == metric))
    ]
    if any(f.comparison.table["p_value"].notna()["shift"] for f in findings):
        adjusted = (
            "with no intercept" if paper else "adjusted for the original's log-odds, with robust errors"
        )
        sentences.append(
            "As a separate question, we regressed the difference in log-odds between edit and baseline on "
            f"the edit's direction, {adjusted} (two-sided)."
        )
    if settings["clustered"]:
        sentences.append("Tests and intervals treated each cluster of items as one unit.")
    shared = f", divided among the {len(findings)} edits (Bonferroni)" if len(findings) > 1 else ""
    return [
        *sentences,
        f"The significance level was {settings['level']:g}{shared}; intervals are 95% and uncorrected.",
    ]
