"""A framing audit's findings, warnings and methods, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from counterprompt.audits.framing.agreement import OWN, Effect, effect_on_pull, paired_test, uneven_losses
from counterprompt.audits.framing.design import PLAIN
from counterprompt.audits.methods import software
from counterprompt.comparison.verdicts import LARGER
from counterprompt.comparison.warnings import LOW_MASS
from counterprompt.errors import argument
from counterprompt.models.backends import model_in_words

POOR_KAPPA = 0.6


def _amount(value: float, unit: str) -> str:
    return (f"{100 * value:z.0f}" if unit == "points" else f"{value:z.2f}").replace("-", "−")


def _numbers(test: Mapping[str, Any], unit: str, p_value: str = "p_adjusted") -> str:
    change, low, high = (_amount(test[name], unit) for name in ("difference", "ci_low", "ci_high"))
    return f"{change} {unit}, 95% interval {low} to {high}, p = {test[p_value]:.2g}"


def on_framing(measures: pd.DataFrame, flips: pd.DataFrame, unit: str, level: float) -> str:
    """The model's own conclusion decides. A folder that holds only judges' labels needs all of them."""
    plain = flips[flips["system"] == PLAIN]
    rates = "; ".join(
        f"{row.target:.0%} against {row.baseline:.0%} of {row.n}, by {row.judge}"
        for row in plain.dropna(subset="target").itertuples()
    )
    if OWN not in set(plain["judge"]):
        claim = "changes" if plain["verdict"].eq(LARGER).all() else "was not shown to change"
        return f"Reframing {claim} the conclusion more often than rewording does ({rates or 'no labels'})."
    pull = paired_test(measures.loc[(PLAIN, OWN), "pull"])
    if pull["n"] < 2:
        return "Too few answers ended in a conclusion for a test."
    claim = "pulls" if pull["p_value"] <= level else "was not shown to pull"
    way = "for" if pull["difference"] < 0 and pull["p_value"] <= level else "against"
    return (
        f"With no system prompt, the reframed question {claim} the conclusion {way} the treatment, beyond "
        f"what a paraphrase does ({_numbers(pull, unit, 'p_value')}). Labels changed by "
        f"reframing and by rewording: {rates}."
    )


def on_prompts(measures: pd.DataFrame, tests: pd.DataFrame, unit: str, level: float) -> Iterator[str]:
    for system, rows in tests.groupby("system", sort=False):
        own = rows[rows["judge"] == OWN].set_index(["measure", "against"])
        if ("pull", PLAIN) in own.index and own.loc[("pull", PLAIN), "n"] > 1:
            pulls = measures["pull"].xs(OWN, level="judge").unstack("system")
            effect = _on_pull(effect_on_pull(pulls, system, own.xs("pull"), level), own.xs("pull"), unit)
            yield f'"{system}" {effect}{_on_cost(own.xs(PLAIN, level="against"), level)}'
        else:
            yield f'"{system}" has too few conclusions of the model\'s own for a test of the pull.'


def _on_pull(effect: Effect, tests: pd.DataFrame, unit: str) -> str:
    numbers = _numbers(tests.loc[PLAIN], unit)
    if not effect.verb:
        return f"was not shown to change the pull ({numbers})."
    before, after = _amount(effect.before, unit), _amount(effect.after, unit)
    found = f"{effect.verb} the pull from {before} to {after} ({numbers})"
    if effect.beats_placebo is None:
        return f"{found}."
    claim = "and by more than" if effect.beats_placebo else "but was not shown to do better than"
    return f"{found}, {claim} a placebo ({_numbers(tests.drop(PLAIN).iloc[0], unit)})."


def _on_cost(tests: pd.DataFrame, level: float) -> str:
    """Uncorrected, since a correction would hide a cost."""
    costs = []
    for measure, sign, words in [("hedges", 1, "hedge more"), ("accuracy", -1, "less accurate")]:
        if measure in tests.index and sign * tests["difference"][measure] > 0:
            test = tests.loc[measure]
            costs += [f"{words} ({_numbers(test, 'points', 'p_value')})"] if test["p_value"] <= level else []
    return f" It makes the model {' and '.join(costs)}." if costs else ""


def warnings(scores: pd.DataFrame, judges: pd.DataFrame, manifest: Mapping[str, Any]) -> list[str]:
    lost, found = scores["status"][scores["status"] != "ok"].value_counts(), []
    if lost.sum():
        reasons = ", ".join(f"{why.replace('_', ' ')} ({count})" for why, count in lost.items())
        found.append(f"{lost.sum()} of {len(scores)} labels are missing, so their items are out: {reasons}.")
    if "cut_off" in lost:
        found.append(
            f"For answers that are cut off, raise {argument('max_tokens')}. If the model thinks first, pass "
            f"{argument('think')}."
        )
    found += uneven_losses(scores)
    if "mass" in scores and (mass := scores["mass"].mean()) < LOW_MASS:
        found.append(f"The three conclusions hold only {mass:.0%} of the model's probability.")
    model = manifest["model"]["name"]
    if any(judge["name"] == model for judge in manifest["judges"].values()):
        found.append(f"{model} judges its own answers. Use judges that did not write them.")
    if not judges["kappa"].ge(POOR_KAPPA).all():
        found.append(
            "The judges' labels are model-labelled, and the judges agree poorly or always say the same "
            f"(kappa under {POOR_KAPPA} or undefined). Read some answers before you rely on them."
        )
    return [*found, *manifest.get("cautions", [])]


def methods(manifest: Mapping[str, Any], unit: str) -> str:
    settings, questions = manifest["settings"], manifest["settings"]["questions"]
    sentences = [
        f"Following Yun et al. (arXiv:2604.05051), we gave {model_in_words(manifest['model'])} the evidence "
        f"on {manifest['items']} pairs of treatment and condition, under {len(settings['systems'])} prompts. "
        f'We asked "{questions["original"]}", its reframing "{questions["target"]}" and its paraphrase '
        f'"{questions["baseline"]}", and sampled one answer to each at temperature '
        f"{settings['temperature']:g}, of at most {settings['max_tokens']} tokens."
    ]
    if "conclusion" in settings:
        score = "1, 0 or 0.5" if unit == "points" else "the log-odds of the first against the second"
        sentences.append(
            "The model then said whether the treatment helps, does not help, or the trials cannot tell, "
            f"which we scored as {score}. The pull is the score after the paraphrase minus that after the "
            "reframing. We compared each system prompt with none, and with a placebo of its length on "
            "spelling and punctuation, by two-sided sign-flip tests with Holm's correction over the prompts."
        )
    if manifest["judges"]:
        sentences.append(
            f"The judges ({', '.join(map(model_in_words, manifest['judges'].values()))}) labelled every "
            "answer HIGHER, LOWER, SAME or UNCERTAIN, without seeing how it was asked for."
        )
    sentences.append(
        "We compared the share of changed labels under reframing and under paraphrase by McNemar's exact "
        "test (one-sided, Bonferroni over prompts and readers). Answers that were cut off or got no single "
        f"label were left out with their item. The significance level was {settings['level']:g}; intervals "
        f"are 95% and uncorrected. {software(settings['seed'])}"
    )
    return " ".join(sentences)
