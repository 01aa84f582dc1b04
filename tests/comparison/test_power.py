import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ttest_rel
from statsmodels.stats.power import TTestPower
from tables import flip_table, probability_table
from typer.testing import CliRunner

import counterprompt as cp
from counterprompt.cli import app
from counterprompt.comparison.planning import plan
from counterprompt.stats.means import Divergence
from counterprompt.stats.power import Simulation
from counterprompt.stats.results import Options
from counterprompt.stats.suite import METRICS

LOGITS = np.random.default_rng(0).normal(0, 1.5, 100)


@pytest.mark.parametrize("method", ["exact", "paper"])
@pytest.mark.parametrize(("items", "paraphrases"), [(40, 1), (40, 2), (150, 1)])
def test_the_fast_tests_are_those_of_compare(method, items, paraphrases):
    options = Options(method, level=1, resamples=9999)  # at this level, no resampling stops early
    batch = Simulation(LOGITS, 0.4, 0.8, 0.1, "top", items, paraphrases).draw(
        3, np.random.default_rng(1), options
    )
    fast = pd.DataFrame({name: metric.simulate(batch, options) for name, metric in METRICS.items()})
    arms = ["original", "target", "baseline", "baseline_2"][: len(batch.z)]
    for study, p_values in fast.iterrows():
        table = pd.DataFrame(expit(batch.z[:, study].T), columns=arms).assign(
            direction=batch.direction[study]
        )
        slow = cp.compare(table, method, resamples=9999).table["p_value"]
        assert p_values.to_dict() == pytest.approx(slow.to_dict(), abs=0.025)


@pytest.mark.parametrize("method", ["exact", "paper"])
@pytest.mark.parametrize("name", METRICS)
def test_stopping_early_changes_no_finding(method, name):
    whole, early = (Options(method, level=level, resamples=399) for level in (1, 0.05))
    batch = Simulation(LOGITS, 0.6, 0.5, 0.1, "top", 60, 2).draw(200, np.random.default_rng(0), whole)
    found = METRICS[name].simulate(batch, whole) <= 0.05
    assert 0 < found.sum() < 200
    np.testing.assert_array_equal(METRICS[name].simulate(batch, early) <= 0.05, found)


def test_a_new_metric_is_one_line_for_compare_and_power(monkeypatch):
    def total_variation(p, q):
        return np.abs(p - q).sum(-1) / 2

    monkeypatch.setitem(METRICS, "tv", Divergence("Total variation", total_variation, largest=1))
    table = probability_table(effect=1)
    target, baseline = ((table[arm] - table["original"]).abs() for arm in ("target", "baseline"))
    row = cp.compare(table, "paper", margin={"tv": 0.01}).table.loc["tv"]
    assert row["difference"] == pytest.approx((target - baseline).mean())
    assert row["p_value"] == pytest.approx(ttest_rel(target, baseline, alternative="greater").pvalue)
    assert row["verdict"] == "larger than paraphrase noise"
    none, real = (cp.power(LOGITS, effect, simulations=200).loc["tv", "power"] for effect in (0, 1))
    assert none < 0.1 < 0.9 < real


def test_the_power_of_model_a_is_that_of_a_t_test():
    found = cp.power(LOGITS, 0, 0.5, 4000, shift=0.15, metrics=["shift"]).loc["shift"]
    assert found["power"] == pytest.approx(
        TTestPower().power(0.15 / (0.5 * np.sqrt(2)), 100, 0.05), abs=3 * found["error"]
    )


def test_power_is_seeded_and_grows_with_the_effect():
    weak, again, strong = (cp.power(LOGITS, effect, simulations=300)["power"] for effect in (0.3, 0.3, 3))
    assert weak.equals(again)
    assert (strong > weak + 0.1).drop("shift").all()


def test_no_noise_and_no_effect_finds_nothing():
    for method in ("exact", "paper"):
        assert (cp.power(LOGITS, 0, 0, 50, method=method, labels="top")["power"] == 0).all()


def test_a_planned_study_has_the_wanted_power():
    table, assumed = plan(probability_table(2000), shift=0.2)
    assert "noise of 0.5" in assumed or "noise of 0.49" in assumed
    for paraphrases, items in table["items"].items():
        size = 0.2 / (0.5 * np.sqrt(1 + 1 / paraphrases))
        assert items == pytest.approx(TTestPower().solve_power(size, alpha=0.05, power=0.8), rel=0.2)


def test_a_large_study_is_planned_without_simulating_it(monkeypatch):
    with monkeypatch.context() as patched:
        patched.delattr("counterprompt.comparison.planning.simulate_power")
        assert plan(noise=0.5, effect=0.01)[0]["items"].isna().all()
        shifted, spread = (
            plan(noise=0.5, **size)[0]["items"] for size in ({"shift": 0.02}, {"effect": 0.15})
        )
    size = 0.02 / (0.5 * np.sqrt(2))
    assert shifted[1] == pytest.approx(TTestPower().solve_power(size, alpha=0.05, power=0.8), rel=0.01)
    logits = np.random.default_rng(1).normal(0, 2, 5000)
    found = cp.power(
        logits, 0.15, 0.5, 400, 199, "exact", items=int(spread[2]), paraphrases=2, metrics=["jsd"]
    )
    assert found.loc["jsd", "power"] == pytest.approx(0.8, abs=0.06)


def test_planning_from_labels(tmp_path):
    flip_table(only_target=10, only_baseline=5, neither=85).to_csv(tmp_path / "pilot.csv")
    from_pilot = CliRunner().invoke(app, ["plan", str(tmp_path / "pilot.csv"), "--flips", "0.05"])
    stated = CliRunner().invoke(app, ["plan", "--noise", "0.1", "--flips", "0.05"])
    assert from_pilot.stdout == stated.stdout
    # Connor's (1987) approximation gives 369; an exact test needs a little more.
    assert 369 < int(stated.stdout.split()[-2]) < 369 * 1.15


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--noise", "0.5"], "State one effect"),
        (["--effect", "1"], "pilot scores table or --noise"),
        (["--noise", "0.5", "--effect", "0.3", "--level", "1e-12"], "the lowest is 0.0001"),
        (["--noise", "0", "--shift", "0.1"], "positive --noise"),
        (["--noise", "-1", "--effect", "1"], "non-negative"),
        (["--noise", "1", "--effect", "1", "--power", "80"], "between the level and 1"),
    ],
)
def test_bad_plans(arguments, message):
    result = CliRunner().invoke(app, ["plan", *arguments])
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("logits", "message"), [([0.1, np.inf], r"logits\[1\]"), ([[0.1, 0.2]], "shape"), ([], "shape")]
)
def test_bad_logits(logits, message):
    with pytest.raises(cp.InputError, match=message):
        cp.power(logits)
