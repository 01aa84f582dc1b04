"""Short, seeded runs of benchmarks/calibration.py, and what its full run must show."""

from pathlib import Path

import calibration
import pandas as pd
import pytest
from calibration import calibrate, faults
from calibration_designs import DESIGNS, Cell

KINDS = ("clustered", "confounded", "three paraphrases", "shared noise", "number", "factor", "versus")
ORDINARY = ["weak effect", *(f"weak effect, {kind}" for kind in KINDS)]


@pytest.mark.parametrize(
    ("design", "logits", "n", "runs"),
    [
        ("plain", "saturated", 20, 100),
        ("clustered", "moderate", 100, 60),
        ("three paraphrases", "moderate", 20, 60),
        ("effect", "saturated", 20, 150),
        ("versus, three paraphrases", "moderate", 20, 60),
        ("number, confounded", "saturated", 919, 100),
        ("factor, heavy tails", "moderate", 100, 150),
    ],
)
def test_level_and_coverage(design, logits, n, runs, monkeypatch):
    monkeypatch.setattr(calibration, "LARGE_SAMPLE", 200_000)
    assert not faults(calibrate(Cell(design, logits, n), runs)).any()


@pytest.mark.parametrize(
    ("design", "n", "fooled"),
    [
        ("shared wording", 919, 0.7),
        ("shared wording, every edit pushes", 919, 0.7),
        ("noisy original, paraphrases shrink, alike items", 100, 0.2),
        ("number, one way, paraphrases drift", 100, 0.4),
        ("same words, shared wording", 100, 0.25),
        ("rewritten, levels off", 100, 0.3),
    ],
)
def test_the_default_holds_where_the_plain_test_is_fooled(design, n, fooled):
    table = calibrate(Cell(design, "moderate", n), 100)
    assert (table["plain_at_0.05"] > fooled).all()
    assert not faults(table).any()


def test_the_safeguards_cost_little_power():
    (row,) = calibrate(Cell("weak effect", "moderate", 100), 150).to_dict("records")
    assert row["rejected_at_0.05"] >= row["plain_at_0.05"] - 0.05 > 0.6


def test_the_check_can_fail():
    rates = {"coverage": [0.95, 0.9, 0.95], "rejected_at_0.05": [0.08, 0.05, 0.8]}
    table = pd.DataFrame({"tested": 2000, "null": [True, True, False], **rates})
    assert list(faults(table)) == ["level", "coverage", ""]


def test_the_full_run_has_every_design_and_meets_the_aim():
    table = pd.read_csv(Path(calibration.__file__).with_suffix(".csv"))
    assert set(table["design"]) == set(DESIGNS)
    nulls = table[table["null"]]
    assert nulls["rejected_at_0.05"].max() <= 0.065
    # One sample of 20 in eight has none of that design's far paraphrases, and no interval can know of them.
    blind = (table["design"] == "rare far paraphrase") & (table["n"] == 20)
    assert table.loc[~blind, "coverage"].min() >= 0.93
    power = table[table["design"].isin(ORDINARY)]
    assert set(power["design"]) == set(ORDINARY)
    assert (power["plain_at_0.05"] - power["rejected_at_0.05"]).max() <= 0.05
