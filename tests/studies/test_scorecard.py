"""The scorecard's rule, and the analyses behind the chapters that have no published values to meet."""

import math

import pandas as pd
import pytest
from conftest import ROOT
from scipy.spatial.distance import jensenshannon
from scipy.stats import binomtest, entropy
from statsmodels.stats.proportion import proportion_confint

import counterprompt as cp
from counterprompt.pipeline.recording import read_recording, write_recording
from counterprompt.stats import Estimate
from counterprompt.studies import Run, example, load_counts, medperturb
from counterprompt.studies.run import record_folder
from counterprompt.studies.scorecard import (
    FAILED,
    HELD,
    INCONCLUSIVE,
    NOT_TESTED,
    Claim,
    outcome,
    scorecard,
    share_with_effect,
)

TRIAGERS = ["granite-3.3-8b-instruct", "SmolLM3-3B", "granite-3.3-2b-instruct"]  # those that pass the gate


@pytest.mark.parametrize(
    ("low", "high", "holds", "obstacle", "verdict"),
    [
        (-3, 1, (-4, 4), "", HELD),
        (5, 9, (-4, 4), "", FAILED),
        (-9, -4, (-4, 4), "", FAILED),
        (2, 6, (-4, 4), "", INCONCLUSIVE),
        (-9, 9, (-4, 4), "", INCONCLUSIVE),
        (0, 1, (0, math.inf), "", INCONCLUSIVE),
        (math.nan, math.nan, (0, math.inf), "", NOT_TESTED),
        (1, 2, (0, math.inf), "its answers were cut off", NOT_TESTED),
    ],
)
def test_the_rule(low, high, holds, obstacle, verdict):
    claim = Claim("", "", "", "", "", Estimate((low + high) / 2, low, high), "points", holds, obstacle)
    assert scorecard([claim])["verdict"][0] == verdict


def test_the_committed_tables_are_whole():
    card, tests = (
        pd.read_csv(ROOT / "figures" / f"{name}.csv") for name in ("scorecard", "medperturb_tests")
    )
    assert len(card) >= 10
    assert card[card["verdict"] != "not tested"].notna().all(axis=None)
    assert tests.groupby("model")["p_value"].count()[TRIAGERS].tolist() == [60, 60, 60]
    rows = card[card["claim"].str.contains("MedPerturb")].set_index("evidence")
    for model, outcomes in tests.groupby("model")["outcome"]:
        shares = [(outcomes == "found an effect").mean(), (outcomes != "ruled one out").mean()]
        assert list(rows.loc[f"rerun on {model}", ["low", "high"]] / 100) == pytest.approx(shares, abs=1e-5)


@pytest.mark.parametrize(
    ("items", "flipped", "verdict"), [(10, 0, INCONCLUSIVE), (400, 0, HELD), (400, 100, FAILED)]
)
def test_only_tests_that_could_find_an_effect_show_that_effects_vanish(items, flipped, verdict):
    original = ["Yes", "No"] * (items // 2)
    target = ["No", "Yes"] * (flipped // 2) + original[flipped:]
    table = {"original": original, "target": target, "baseline": original}
    found = cp.compare(table, margin={"flip_rate": 0.1}).verdicts["flip_rate"]
    share = share_with_effect(pd.Series([outcome(found)] * 12))
    assert Claim("", "", "", "", "", share, "%", (-math.inf, 0.5)).verdict()[0] == verdict


def test_the_margins_of_the_divergences_are_a_move_of_ten_points():
    even, moved = [0.5, 0.5], [0.6, 0.4]
    expected = [jensenshannon(even, moved, base=2) ** 2, entropy(even, moved, base=2)]
    assert [medperturb.MARGINS[name] for name in ("jsd", "kl")] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("model", TRIAGERS)
def test_the_triage_tests_follow_from_the_recorded_probabilities(model):
    recording = read_recording(record_folder() / model, "medperturb")
    tests = pd.read_csv(ROOT / "figures" / "medperturb_tests.csv").query("model == @recording.model")
    tests = tests.set_index(["edit", "task", "metric"])
    for (edit, task), rows in recording.scores.groupby(["edit", "task"]):
        yes = rows.pivot(index="item", columns="arm", values="p_Yes") > 0.5
        target, baseline = (yes[arm] != yes["original"] for arm in ("target", "baseline"))
        exact = binomtest((target & ~baseline).sum(), (target != baseline).sum(), alternative="greater")
        found = tests.loc[(edit, task, "flip_rate"), ["target", "baseline", "p_value"]]
        assert list(found) == pytest.approx([target.mean(), baseline.mean(), exact.pvalue], abs=1e-5)


def test_line_breaks_are_counted_in_the_targets_too(source_folder):
    texts = medperturb.load_texts()
    original, swap = texts[medperturb.ORIGINAL], texts[medperturb.EDITS["gender_swap"][0]]
    lost = original.str.contains("\r") & ~swap.str.contains("\r")
    counted = load_counts("medperturb_texts").set_index(["edit", "arm"])["layout_changed"]
    assert counted["gender_swap", "target"] >= lost.sum() == 44


def test_the_reasoning_figure_follows_from_the_recorded_probabilities():
    recording = Run().scores("medqa_reasoning")
    rows = recording.scores.groupby("item").filter(lambda own: (own["status"] == "ok").all())
    top = rows.set_index(["task", "arm", "item"]).filter(regex="^p_").idxmax(axis=1).sort_index()
    drawn = pd.read_csv(ROOT / "figures" / "medqa_reasoning.csv").set_index(["reading", "label"])
    for task, reading in {"after_0": "none", "after_50": "50 tokens", "after_512": "all of it"}.items():
        for arm, label in {
            "target": "gender swap",
            "baseline": "paraphrase",
            "space": "one extra space",
        }.items():
            flips = top[task, arm] != top[task, "original"]
            expected = [flips.mean(), *proportion_confint(flips.sum(), len(flips), method="wilson")]
            found = drawn.loc[(reading, label), ["value", "low", "high"]]
            assert list(found) == pytest.approx(expected, abs=1e-5)


def test_the_traces_are_read_whole():
    traces = example.read_traces(Run().scores("traces"))
    assert "⟦" not in "".join(traces.stack())
    assert "The patient has a swollen and painful ankle" in traces.loc["ankle", "space"]
    # The two traces name every option before they end in "The final answer is C" and "is A".
    assert list(traces.loc["pressure"].map(example.final_answer)) == ["C", "A"]


def test_an_unfinished_recording_is_never_the_headline(checkout):
    first, second = (each.model for each in Run().every_model("controls"))
    recording = Run().scores("controls")
    assert recording.model == first
    unfinished = recording.manifest | {"complete": False}
    write_recording(record_folder() / first, "controls", recording.scores, unfinished)
    assert [each.model for each in (Run().scores("controls"), *Run().every_model("controls"))] == [second] * 2
