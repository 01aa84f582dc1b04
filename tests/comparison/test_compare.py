"""`compare` against SciPy, statsmodels, scikit-learn and brute force."""

import doctest
import itertools
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats as scipy
from scipy.spatial.distance import jensenshannon
from scipy.special import logit
from sklearn.metrics import matthews_corrcoef, mutual_info_score
from statsmodels.stats.contingency_tables import mcnemar
from tables import flip_table, interval_with_unseen_item, label_table, probability_table

import counterprompt as cp
from counterprompt import stats
from counterprompt.comparison.tables import read_scores
from counterprompt.stats.shift import held_out_check, shift_models


def divergences(table, arm):
    p, q = (np.column_stack([table[name], 1 - table[name]]) for name in ("original", arm))
    return {"jsd": jensenshannon(p, q, 2, axis=1) ** 2, "kl": scipy.entropy(p, q, 2, axis=1)}


def log_odds_frame(table):
    z = logit(table[["original", "target", "baseline"]])
    return z.assign(d=table["direction"], gap=z["target"] - z["baseline"], item=range(len(z)))


def test_the_table_has_the_documented_shape():
    result = cp.compare(probability_table())
    assert list(result.table.index) == ["flip_rate", "mutual_information", "phi", "jsd", "kl", "shift"]
    assert list(result.table) == [
        "target",
        "baseline",
        "difference",
        "ci_low",
        "ci_high",
        "p_value",
        "verdict",
    ]
    assert result.n == 60


def test_flips_in_both_arms_do_not_count():
    table = flip_table(both=50, only_target=8, neither=42)
    assert cp.compare(table, alternative="two-sided").table.loc["flip_rate", "p_value"] == pytest.approx(
        2 / 256
    )
    assert cp.compare(table).table.loc["flip_rate", "p_value"] == pytest.approx(1 / 256)


@pytest.mark.parametrize(("b", "c"), [(70, 63), (6, 1), (3, 3), (0, 9)])
def test_mcnemar(b, c):
    assert stats.mcnemar(b, c) == pytest.approx(mcnemar([[0, b], [c, 0]], exact=True).pvalue)


@pytest.mark.parametrize(("b", "c", "n"), [(8, 0, 100), (6, 1, 20), (70, 63, 919)])
def test_tangos_bounds_are_where_the_score_test_turns(b, c, n):
    for bound in stats.paired_interval(b, c, n):
        q = np.linspace(max(0, -bound), (1 - bound) / 2, 400_001)[1:-1]
        best = q[np.argmax(b * np.log(q + bound) + c * np.log(q) + (n - b - c) * np.log(1 - 2 * q - bound))]
        assert abs(b - c - n * bound) / np.sqrt(n * (2 * best + bound * (1 - bound))) == pytest.approx(
            1.96, abs=2e-3
        )


@pytest.mark.parametrize("method", ["exact", "paper"])
def test_identical_arms_give_p_one_and_a_real_interval(method):
    table = probability_table(50).assign(baseline=lambda table: table["target"])
    result = cp.compare(table, method=method).table.drop("shift")
    assert result["p_value"].to_numpy() == pytest.approx(1)
    assert (result["ci_low"] < 0).all()
    assert (result["ci_high"] > 0).all()


def test_jsd_is_the_divergence_and_stays_finite():
    assert stats.jsd([0.9, 0.1], [0.1, 0.9]) == pytest.approx(0.531, abs=5e-4)
    assert 0 <= stats.jsd([0.3, 0.7], [0.3 + 1e-12, 0.7 - 1e-12]) < 1e-15
    assert stats.kl([1, 0], [0, 1]) == pytest.approx(np.log2(1e10))


def test_metrics_for_two_options():
    table = probability_table()
    result, labels = cp.compare(table).table, table[["original", "target", "baseline"]] >= 0.5
    for arm in ("target", "baseline"):
        expected = {
            "flip_rate": (labels[arm] != labels["original"]).mean(),
            "mutual_information": mutual_info_score(labels["original"], labels[arm]) / np.log(2),
            "phi": matthews_corrcoef(labels["original"], labels[arm]),
        } | {name: values.mean() for name, values in divergences(table, arm).items()}
        assert result[arm].drop("shift").to_dict() == pytest.approx(expected)


def test_metrics_for_four_options():
    table = label_table()
    result = cp.compare(table).table["target"]
    assert result["phi"] == pytest.approx(
        scipy.contingency.association(pd.crosstab(table["original"], table["target"]))
    )
    assert result["mutual_information"] == pytest.approx(
        mutual_info_score(table["original"], table["target"]) / np.log(2)
    )


@pytest.mark.parametrize("alternative", ["greater", "two-sided"])
@pytest.mark.parametrize(("n", "tolerance"), [(12, 1e-9), (40, 0.02)])
def test_sign_flips_and_t_tests(n, tolerance, alternative):
    table = probability_table(n, effect=0.3)
    exact, paper = (cp.compare(table, method, alternative).table for method in ("exact", "paper"))
    for name, target in divergences(table, "target").items():
        baseline = divergences(table, "baseline")[name]
        flipped = scipy.permutation_test(
            (target - baseline,), np.mean, permutation_type="samples", alternative=alternative, rng=0
        )
        assert exact.loc[name, "p_value"] == pytest.approx(flipped.pvalue, abs=tolerance)
        assert paper.loc[name, "p_value"] == pytest.approx(
            scipy.ttest_rel(target, baseline, alternative=alternative).pvalue
        )
        for result, expected in [
            (paper, tuple(scipy.ttest_rel(target, baseline).confidence_interval())),
            (exact, interval_with_unseen_item(target - baseline)),
        ]:
            assert tuple(result.loc[name, ["ci_low", "ci_high"]]) == pytest.approx(expected)


@pytest.mark.parametrize(("labels", "tolerance"), [("AB", 1e-9), ("ABC", 0.02)])
def test_swapping_arms_for_mutual_information(labels, tolerance):
    table = label_table(16, seed=3, labels=labels)
    original, target, baseline = table.to_numpy().T
    free = np.flatnonzero(target != baseline)

    def loss(swaps):
        swap = np.isin(np.arange(len(table)), free[list(swaps)])
        return mutual_info_score(original, np.where(swap, target, baseline)) - mutual_info_score(
            original, np.where(swap, baseline, target)
        )

    null = np.array([loss(swaps) for swaps in itertools.product([False, True], repeat=len(free))])
    assert len(free) > 3
    assert cp.compare(table).table.loc["mutual_information", "p_value"] == pytest.approx(
        (null >= null[0] - 1e-12).mean(), abs=tolerance
    )


def test_the_papers_bootstrap():
    table = flip_table(both=10, only_target=12, only_baseline=6, neither=72)
    excess = table["target"].ne(table["original"]).astype(int) - table["baseline"].ne(table["original"])
    reference = scipy.bootstrap((excess,), np.mean, method="percentile", rng=0)
    result = cp.compare(table, "paper", resamples=9999).table.loc["flip_rate"]
    assert result["p_value"] == pytest.approx((reference.bootstrap_distribution <= 0).mean(), abs=0.015)
    assert (result["ci_low"], result["ci_high"]) == pytest.approx(reference.confidence_interval, abs=0.011)


def test_several_paraphrases_are_relabelled_within_items():
    table = probability_table(6, paraphrases=3)
    values = np.column_stack(
        [divergences(table, arm)["jsd"] for arm in ("target", "baseline", "baseline_2", "baseline_3")]
    )
    null = np.array([sum(picks) for picks in itertools.product(*values)])
    result = cp.compare(table).table.loc["jsd"]
    assert result["p_value"] == pytest.approx((null >= null[0] - 1e-15).mean())
    assert result["baseline"] == pytest.approx(values[:, 1:].mean())


def test_copies_within_a_cluster_add_no_evidence():
    table = probability_table(14, seed=2, effect=1)
    copies = pd.concat([table] * 5).rename(columns={"item": "cluster"})
    once, clustered = cp.compare(table).table["p_value"], cp.compare(copies).table["p_value"]
    assert clustered.drop(["mutual_information", "phi"]).to_numpy() == pytest.approx(
        once.drop(["mutual_information", "phi"]).to_numpy()
    )
    assert clustered["phi"] == pytest.approx(once["phi"], abs=0.02)
    assert cp.compare(copies.drop(columns="cluster")).table["p_value"]["jsd"] < once["jsd"] / 2


def test_the_three_shift_models():
    table = probability_table(200)
    z = log_odds_frame(table)
    stacked = pd.concat([z.assign(z=z["target"]), z.assign(z=z["baseline"], d=0)])
    references = {
        "Model A": smf.ols("gap ~ 0 + d", z).fit(),
        "Model B": smf.ols("z ~ original + d", stacked).fit(
            cov_type="cluster", cov_kwds={"groups": stacked["item"]}, use_t=True
        ),
        "adjusted": smf.ols("gap ~ original + d", z).fit(cov_type="HC3", use_t=True),
    }
    ours = shift_models(read_scores(table).arms().shifts())
    for name, fit in references.items():
        assert list(ours.loc[name].iloc[:4]) == pytest.approx(
            [fit.params["d"], *fit.conf_int().loc["d"], fit.pvalues["d"]], rel=2e-3
        )
    assert cp.compare(table).table.loc["shift", "p_value"] == ours.loc["joint", "p_value"]
    assert cp.compare(table, "paper").table.loc["shift", "p_value"] == ours.loc["Model A", "p_value"]


def test_model_a_with_clusters():
    table = probability_table(90).assign(cluster=np.arange(90) // 3)
    fit = smf.ols("gap ~ 0 + d", log_odds_frame(table)).fit(
        cov_type="cluster", cov_kwds={"groups": table["cluster"]}, use_t=True
    )
    assert cp.compare(table, "paper").table.loc["shift", "p_value"] == pytest.approx(fit.pvalues["d"])


@pytest.mark.parametrize("public", [cp.compare, cp.Comparison, cp.power, stats.correct])
def test_the_examples_in_the_docstrings(public):
    (example,) = (test for test in doctest.DocTestFinder(recurse=False).find(public))
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > failed == 0


def test_clustered_shift_errors_leave_out_one_cluster_at_a_time():
    table = probability_table(120).assign(cluster=np.arange(120) // 3)
    z = log_odds_frame(table)
    full = smf.ols("gap ~ original + d", z).fit().params["d"]
    left_out = [smf.ols("gap ~ original + d", z[table["cluster"] != g]).fit().params["d"] for g in range(40)]
    half = scipy.t.isf(0.025, 37) * np.linalg.norm(np.subtract(left_out, full))
    ours = shift_models(read_scores(table).arms().shifts())
    assert ours.loc["adjusted", "ci_high"] - full == pytest.approx(half, rel=0.005)


def test_the_held_out_check_tells_a_shift_from_none():
    real, none = (
        held_out_check(read_scores(probability_table(400, shift=shift)).arms().shifts()) for shift in (1, 0)
    )
    assert real["held_out_shift"] == pytest.approx(1, abs=0.2)
    assert real["error_removed"] > 0.4 > 0.05 > none["error_removed"]


def test_corrections_skip_undefined_tests():
    np.testing.assert_allclose(stats.correct([0.01, np.nan, 0.04], "fdr"), [0.02, np.nan, 0.04])
    np.testing.assert_allclose(stats.correct([0.03, None, 0.04], "holm"), [0.06, np.nan, 0.06])
    np.testing.assert_allclose(stats.correct([0.03, 0.6], "bonferroni"), [0.06, 1])


def test_json_has_null_for_what_is_undefined():
    described = json.loads(json.dumps(cp.compare(label_table()).to_dict(), allow_nan=False))
    assert described["n"] == 60
    assert described["tests"]["jsd"]["p_value"] is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "bayes"}, "exact, paper"),
        ({"alternative": "less"}, "greater, two-sided"),
        ({"level": 5}, "between 0 and 0.5"),
        ({"margin": 0.04}, "must name one"),
        ({"margin": {"flips": 0.04}}, "flip_rate"),
        ({"margin": {"jsd": -1}}, "positive"),
        ({"margin": {"flip_rate": 5}}, "is a share"),
        ({"margin": {"jsd": 1}}, "is a share"),
        ({"margin": {"shift": np.inf}}, "positive number"),
        ({"level": 1e-12}, "lowest is 1e-07"),
        ({"resamples": 5}, "at least 19"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(cp.InputError, match=message):
        cp.compare(label_table(), **settings)
