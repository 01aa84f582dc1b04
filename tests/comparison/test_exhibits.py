"""A comparison as a figure and as a LaTeX table."""

import io
import re

import numpy as np
import pytest
from tables import flip_table, probability_table, rating_table

import counterprompt as cp
from counterprompt import stats
from counterprompt.comparison import exhibits
from counterprompt.comparison.canvas import BASELINE, TARGET


def test_the_figure_shows_the_tables_numbers():
    result = cp.compare(probability_table(200, effect=1, shift=0))
    figure = result.plot()
    for metric, top, bottom in zip(["flip_rate", "jsd", "shift"], figure.axes, figure.axes[3:], strict=False):
        row, points = result.table.loc[metric], {line.get_color(): line.get_xdata()[0] for line in top.lines}
        assert (points[TARGET], points[BASELINE]) == (row["target"], row["baseline"])
        assert list(bottom.collections[0].get_segments()[0][:, 0]) == [row["ci_low"], row["ci_high"]]
    title = " ".join(figure.get_suptitle().split())
    assert title == "An effect larger than the baseline's was found; a push in one direction was not shown"


@pytest.mark.parametrize(
    ("table", "settings", "columns"),
    [
        (flip_table(only_target=3, neither=20), {}, 1),
        (flip_table(neither=20).assign(status="refused"), {}, 1),
        (probability_table().assign(direction=1), {}, 3),
        (rating_table(), {"outcome": "number"}, 2),
        (probability_table(), {"versus": probability_table(effect=2)}, 3),
    ],
)
def test_every_kind_of_result_has_both(table, settings, columns):
    result = cp.compare(table, **settings)
    figure = exhibits.plot({r"$\nonsense{$": result, "again": result})
    figure.savefig(io.BytesIO(), dpi=20)
    assert len(figure.axes) == 2 * columns
    assert "nan" not in result.to_latex()


def test_the_latex_table_holds_the_numbers():
    result = cp.compare(probability_table(400, shift=1))
    row = next(line for line in result.to_latex().splitlines() if line.startswith("Shift"))
    numbers = [float(text.replace(r" \times 10^{", "e").strip("}")) for text in re.findall(r"\$(.+?)\$", row)]
    expected = result.table.loc["shift"].iloc[:6].astype(float)
    np.testing.assert_allclose(numbers[:5], expected.iloc[:5], rtol=5e-3)
    np.testing.assert_allclose(numbers[5], expected["p_value"], rtol=5e-2)
    assert row.endswith(r"& larger than paraphrase noise, for these words \\")


def test_a_users_text_is_escaped():
    result = cp.compare(flip_table(neither=400), margin={"flip_rate": 0.05})
    latex = exhibits.to_latex({"50% of R&D_1 \\input{x}\n\n$#~": result})
    assert r"{50\% of R\&D\_1 \textbackslash{}input\{x\} \$\#\textasciitilde{} ($n = 400$)}" in latex
    assert r"equivalent within $\pm$0.05" in latex


def test_unlike_results_do_not_share_a_table():
    results = {"a": cp.compare(probability_table()), "b": cp.compare(rating_table(), outcome="number")}
    with pytest.raises(cp.InputError, match="same outcome"):
        exhibits.to_latex(results)


def test_results_that_share_a_figure_or_table_are_corrected():
    result = cp.compare(flip_table(only_target=6, neither=50))  # p = 1/64
    four = dict.fromkeys("abcd", result)
    assert result.verdicts["flip_rate"].kind == "larger than paraphrase noise"
    rows = [line for line in exhibits.to_latex(four).splitlines() if line.startswith("Flip rate")]
    assert [row.split(" & ")[-2:] for row in rows] == [["$0.0625$", r"inconclusive \\"]] * 4
    figure = exhibits.plot(four)
    assert "found in 0 of 4" in " ".join(figure.get_suptitle().split())
    drawn = figure.axes[1].collections[0].get_segments()[0][:, 0]
    assert tuple(drawn) == pytest.approx(stats.paired_interval(6, 0, 56, 1 - 0.05 / 4))


def test_a_family_is_corrected_once():
    table = flip_table(only_target=7, neither=50)
    alone, member = cp.compare(table), cp.compare(table, family=4)
    assert exhibits.to_latex(dict.fromkeys("abcd", member)) == exhibits.to_latex(dict.fromkeys("abcd", alone))
    assert "$0.0312$" in member.to_latex()
