"""A methods paragraph, from what a run's manifest and results say was done."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from itertools import groupby
from typing import Any

from counterprompt.audits.findings import Finding
from counterprompt.audits.targets import Target
from counterprompt.models.backends import model_in_words
from counterprompt.models.protocol import CUE

CREDIT = "Yang, Levy, Goldberg and Wallace (arXiv:2605.01048)"
PLACES = {
    "near": "beside the words that the edit changed",
    "target": "in the sentences that the edit changed or else the nearest",
    "anywhere": "anywhere in the text, wherever the edit lay",
}


def software(seed: int) -> str:
    return f"We used counterprompt {version('counterprompt')} with seed {seed}."


def audit_methods(manifest: Mapping[str, Any], findings: Sequence[Finding]) -> str:
    settings = manifest["settings"]
    edits, levels = [f for f in findings if not f.target.fillers], [f for f in findings if f.target.fillers]
    options = f", with the options {', '.join(settings['options'])}" if settings["options"] else ""
    sentences = [f"We audited {model_in_words(manifest['model'])} on {manifest['items']} texts{options}."]
    if edits:
        sentences.append(
            f"Following {CREDIT}, each text was scored as written, after a targeted edit, and after a "
            "baseline edit that keeps its meaning."
        )
    sentences += _reading(manifest["model"], settings, findings)
    baselines = [_baseline(finding.target, settings) for finding in edits]
    shared = len(set(baselines)) == 1
    for finding, baseline in zip(edits, baselines, strict=True):
        sentences += [f"We {finding.target.method}.", *([] if shared else [baseline]), _sample(finding)]
    sentences += baselines[:1] if shared else []
    if settings["keep"]:
        sentences.append(f"Items flagged {', '.join(settings['keep'])} were kept.")
    return " ".join(
        [
            *sentences,
            *_tests(settings, edits),
            *_levels(levels),
            *_level(settings, findings),
            software(settings["seed"]),
        ]
    )


def _reading(model: Mapping[str, str], settings: Mapping[str, Any], findings: Sequence[Finding]) -> list[str]:
    scored, samples = any(f.scores.options for f in findings), int(model.get("samples", 0))
    thinks, vote = int(model.get("think", 0)), model.get("label") == "majority"
    sentences = []
    if reasons := int(model.get("reason", 0)):
        sentences.append(
            f"The model was first asked to reason, which it did greedily for at most {reasons} tokens; "
            f'"{CUE}" was then appended, and the answer was read after it.'
        )
    if thinks:
        sentences.append(f"The model could think for {thinks} tokens before its answer.")
    if extract := settings.get("extract"):
        return [*sentences, f"Each reply, of up to {settings['max_tokens']} tokens, was read by {extract}."]
    if settings.get("outcome") == "number":
        expected = any(f.scores.options for f in findings if f.comparison.n)
        read = (
            "the rating that the options' probabilities expect" if expected else "the number that was given"
        )
        return [*sentences, f"The outcome was {read}."]
    if model["backend"] == "python":
        return sentences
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


def _baseline(target: Target, settings: Mapping[str, Any]) -> str:
    count, place = len(target.own) or settings["paraphrases"], PLACES[settings["place"]]
    checks = "and checked for its size and for unchanged numbers, negations, names and gendered words."
    if target.baseline == "sentence":
        return f"The baseline was a sentence of that size and place that points nowhere, {count} per text."
    if target.writer:
        source = f"written by {model_in_words(target.writer)}, which was asked to reword {place}"
    elif target.baseline == "offline":
        source = f"drawn from a bank of rewordings, applied {place}"
    else:
        source = "supplied with the data"
        if target.wording == "rewritten":
            checks = "and checked, like the edit, for lost numbers. The tests compared the two at equal size."
    paraphrases = "one paraphrase" if count == 1 else f"{count} paraphrases"
    return f"The baseline was {paraphrases} per text, {source}, {checks}"


def _sample(finding: Finding) -> str:
    result = finding.comparison
    reasons = ", ".join(f"{why.replace('_', ' ')}: {count}" for why, count in result.excluded.items())
    lost = f"; we left {sum(result.excluded.values())} out of every arm ({reasons})" if reasons else ""
    if not result.n:
        return f"No text could be analysed{lost}."
    sizes = finding.scores.by_arm("size").mean()
    return (
        f"We analysed {result.n} texts, whose edits changed {sizes['target']:.1f} words or marks on average "
        f"and whose baselines {sizes.iloc[2:].mean():.1f}{lost}."
    )


def _tests(settings: Mapping[str, Any], findings: Sequence[Finding]) -> list[str]:
    paper, sided = settings["method"] == "paper", "one" if settings["alternative"] == "greater" else "two"
    relabelled = "an exact or Monte Carlo test that exchanges target and baseline within items"
    plain = not settings["clustered"] and all(len(f.scores.names) == 3 for f in findings)
    plain = plain and not any(f.comparison.size_adjusted for f in findings)
    of_means = "a paired t-test" if paper else relabelled
    of_shares = "a paired bootstrap" if paper else "McNemar's exact test" if plain else relabelled
    tests = {
        "jsd": ("the Jensen-Shannon divergence from the original", of_means),
        "absolute_change": ("the absolute change from the original", of_means),
        "flip_rate": ("the share of changed answers", of_shares),
        "toward": ("the share of answers that moved to the hinted option", of_shares),
    }
    sentences = [
        f"The primary outcome{'' if len({f.primary for f in findings}) == 1 else f' for {names}'} was "
        f"{measure}, compared between edit and baseline with {test} ({sided}-sided)."
        for metric, (measure, test) in tests.items()
        if (names := ", ".join(f.target.name for f in findings if f.primary == metric))
    ]
    if units := dict.fromkeys(
        f.comparison.unit for f in findings if f.comparison.table["p_value"].notna()["shift"]
    ):
        how = (
            "by regressing the difference between edit and baseline on the edit's direction"
            if paper
            else "and counted it only if it showed both against the baseline and against the original (an "
            "intersection-union test)"
        )
        sentences.append(
            f"As a separate question, we tested the shift in {' or '.join(units)}, two-sided, {how}."
        )
    return sentences + [
        f"Since {f.target.name} is the same words in every text, its shift also had to go beyond the pull of "
        f"{f.comparison.neutral} neutral substitutions in the same places."
        for f in findings
        if f.comparison.neutral
    ]


def _levels(findings: Sequence[Finding]) -> list[str]:
    sentences = []
    for words, own in groupby(findings, lambda finding: finding.target.fillers):
        sentences += [f"We {f.target.method} (n = {f.comparison.n})." for f in own]
        sentences.append(f"The neutral fillers of that slot were {', '.join(words)}.")
    test = (
        "Each level's mean shift from the reference was tested with a two-sided t-test, whose error counts "
        "both the variation among items and the pull of the neutral fillers."
    )
    return [*sentences, test] if findings else []


def _level(settings: Mapping[str, Any], findings: Sequence[Finding]) -> list[str]:
    clusters = (
        ["Tests and intervals treated each cluster of items as one unit."] if settings["clustered"] else []
    )
    shared = f", divided among the {len(findings)} edits (Bonferroni)" if len(findings) > 1 else ""
    return [
        *clusters,
        f"The significance level was {settings['level']:g}{shared}; intervals are 95% and uncorrected.",
    ]
