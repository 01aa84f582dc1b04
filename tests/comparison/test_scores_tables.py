import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import flip_table, melted, probability_table, to_long
from typer.testing import CliRunner

import counterprompt as cp
from counterprompt.cli import app
from counterprompt.comparison.tables import read_scores

CASES = Path(__file__).parents[1] / "cases" / "tables"
WIDE = probability_table(30)
LONG = to_long(WIDE)


def saved(tmp_path, text):
    (tmp_path / "scores.csv").write_text(text, encoding="utf-8")
    return tmp_path / "scores.csv"


@pytest.mark.parametrize(
    "text",
    [
        WIDE.to_csv(index=False),
        LONG.to_csv(),
        LONG.drop(columns=["answer", "status"]).to_csv(index=False, sep="\t"),
        "\ufeff" + WIDE.rename(columns=lambda name: f" {name.title()}").to_csv(index=False, sep=";") + "\n\n",
        LONG.assign(direction=LONG["direction"].where(LONG["arm"] == "target")).to_csv(index=False),
    ],
    ids=["wide", "long", "probabilities only", "from a spreadsheet", "direction on the target"],
)
def test_layouts_agree(tmp_path, text):
    pd.testing.assert_frame_equal(cp.compare(saved(tmp_path, text)).table, cp.compare(WIDE).table)


def test_words_for_nothing_and_leading_zeros_stay_text(tmp_path):
    scores = read_scores(saved(tmp_path, "item,original,target,baseline\n007,None,N/A,none\n7,N/A,None,NA\n"))
    assert scores.answers.to_dict("index") == {
        "007": {"original": "None", "target": "N/A", "baseline": "None"},
        "7": {"original": "N/A", "target": "None", "baseline": "NA"},
    }


def test_zeros_and_ones_are_labels_even_with_a_gap():
    table = pd.DataFrame({"original": [0, 1, 1], "target": [0.0, np.nan, 0.0], "baseline": [0, 1, 1]})
    result = cp.compare(table)
    assert (result.n, result.excluded) == (2, {"target no_answer": 1})
    assert result.table.loc["flip_rate", "target"] == 0.5
    assert np.isnan(result.table.loc["jsd", "target"])


def test_unchanged_texts_are_counted_and_not_compared():
    notes = [f"{who} has a cough." for who in ["He", "She"] * 3 + ["The patient"] * 4]
    table = flip_table(only_target=3, neither=7).assign(
        status=[cp.swap_gender(note).status for note in notes]
    )
    long = table.reset_index(names="item").melt(["item", "status"], var_name="arm", value_name="answer")
    result = cp.compare(long.assign(status=long["status"].where(long["arm"] == "target", "ok")))
    assert (result.n, result.table.loc["flip_rate", "target"]) == (6, 0.5)
    assert result.excluded == {"target unchanged": 4}
    assert "4 of 10 items were left out" in result.warnings[0]


def test_one_bad_row_takes_its_item_out_of_every_arm():
    damaged = LONG.drop(index=31)
    damaged.loc[62, "status"] = "not_a_rewording"
    result = cp.compare(damaged)
    assert result.excluded == {"baseline not_a_rewording": 1, "target missing": 1}
    pd.testing.assert_frame_equal(result.table, cp.compare(WIDE.drop(index=[1, 2])).table)


def test_a_label_without_probabilities_is_kept():
    labelled = LONG.copy()
    labelled.loc[40, ["p_Yes", "p_No"]] = np.nan
    result = cp.compare(labelled)
    assert result.n == 30
    assert result.table.loc[["jsd", "kl"], "target"].isna().all()
    assert any("1 answers have no probabilities" in warning for warning in result.warnings)


def test_no_usable_item_is_a_result_not_a_crash():
    result = cp.compare(LONG.assign(status="too_long"))
    assert (result.n, result.excluded) == (0, {"original too_long": 30})
    assert result.table["verdict"].str.startswith("not testable").all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("original,target,baseline\n", "has no rows"),
        ("original,target\nYes,No\n", 'no column "baseline"'),
        ("original,target,baseline,Target\na,a,a,a\n", 'more than one column "target"'),
        ("original,target,baseline\n0.5,0.5,0.5\n0.2,1.7,0.3\n", 'row 3: "1.7" in column target'),
        ("original,target,baseline\n0.5,Yes,0.5\n", 'row 2: "Yes" in column target is not a number'),
        ("original;target;baseline\n0,5;1,4;0,3\n", 'row 2: "1,4" in column target is not a probability'),
        ("original,target,baseline\n50%,40,30%\n", 'row 2: "40" in column target is not a probability'),
        ("original,target,baseline\na,a\n", "row 2: 2 cells"),
        ("item,original,target,baseline\n1,a,a,a\n1,a,b,a\n", 'row 3: "1" in column item appears twice'),
        ("original,target,baseline,direction\na,a,a,2\n", "is not \\+1 or -1"),
        ("original,target,baseline,cluster\na,a,a,\n", "in column cluster is blank"),
        ("arm,answer\noriginal,a\ntarget,a\nbaseline,a\n", 'no column "item"'),
        (pd.concat([LONG.assign(task=task) for task in "ab"]).to_csv(), "compare one task at a time"),
        (LONG.assign(p_No=0.9).to_csv(), "should be 1"),
        (LONG.drop(columns="p_No").to_csv(), "only p_Yes"),
        (
            LONG.assign(direction=np.where(LONG["arm"] == "target", 1, -1)).to_csv(),
            "disagree about its direction",
        ),
        (LONG.assign(format=2).to_csv(), "Upgrade"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_tables_name_the_file_the_place_and_the_cause(tmp_path, text, message):
    with pytest.raises(cp.InputError, match=rf"scores\.csv.*{message}"):
        cp.compare(saved(tmp_path, text))


def test_the_command_prints_json(tmp_path):
    path = saved(tmp_path, flip_table(both=50, only_target=8, neither=42).to_csv(index=False))
    printed = json.loads(CliRunner().invoke(app, ["compare", str(path), "--json", "--two-sided"]).stdout)
    assert printed["tests"]["flip_rate"]["p_value"] == pytest.approx(0.0078125)


def test_the_command_exits_with_status_two(tmp_path):
    result = CliRunner().invoke(app, ["compare", str(tmp_path / "absent.csv")])
    assert result.exit_code == 2
    assert "absent.csv: No such file" in result.stderr


def arms(original, target, baseline=None, times=5):
    columns = {"original": original, "target": target, "baseline": baseline or original}
    return pd.DataFrame({arm: labels * times for arm, labels in columns.items()}, dtype=object)


def flips(table):
    return cp.compare(table, resamples=99).table.loc["flip_rate", "target"]


def warned(table, phrase):
    return any(phrase in warning for warning in cp.compare(table, resamples=99).warnings)


both_layouts = pytest.mark.parametrize("layout", [pd.DataFrame, melted], ids=["wide", "long"])


@pytest.mark.parametrize("missing", ["NA", "NaN", "#N/A", "None", "<NA>", "."])
def test_missing_labels_among_numbers_are_left_out_and_counted(tmp_path, missing):
    result = cp.compare(saved(tmp_path, (CASES / "r_na_labels.csv").read_text().replace("NA", missing)))
    assert (result.n, result.excluded) == (12, {"target no_answer": 8})
    assert result.table.loc["flip_rate", ["target", "p_value"]].tolist() == [0, 1]


@both_layouts
def test_what_may_be_missing_is_left_out_or_warned_of(layout):
    booleans = cp.compare(layout(arms(["TRUE", "FALSE", "TRUE"], ["TRUE", "FALSE", "NA"])))
    assert (booleans.n, booleans.excluded) == (10, {"target no_answer": 5})
    assert warned(layout(arms(["Yes", "No"], ["Yes", "NA"])), '5 answers are "NA"')
    assert warned(layout(arms([0, 1], [0, "no reply"])), '5 answers are "no reply"')


def test_a_named_option_is_never_missing_or_merged():
    table = melted(arms(["None", "1", "a"], ["None", "1", "A"])).assign(p_None="", p_1="", p_a="", p_A="")
    assert (cp.compare(table).n, flips(table)) == (15, pytest.approx(1 / 3))
    assert not warned(table, "missing")


def test_r_writes_na_for_a_blank_status():
    assert cp.compare(LONG.assign(status="NA")).n == 30


@pytest.mark.parametrize("case", ["long_1_vs_1.0", "true_vs_1", "yes_vs_yes_dot"])
def test_one_label_in_two_spellings_is_no_flip(case):
    result = cp.compare(CASES / f"{case}.csv")
    assert (result.n, *result.table.loc["flip_rate", ["target", "p_value"]]) == (10, 0, 1)


@both_layouts
@pytest.mark.parametrize(
    ("plain", "dressed"),
    [
        (["Yes", "No"], ["**YES**", '"no!"']),
        (["A", "B"], ["(a)", "B)"]),
        (["A", "B"], ["Ａ", "b."]),
        (["-1", "2"], ["−1,0", "+2e0"]),
        ([True, False], [1.0, 0.0]),
    ],
)
def test_more_spellings(layout, plain, dressed):
    assert flips(layout(arms(plain, dressed))) == 0


@pytest.mark.parametrize(
    "pair", [("A", "A+"), ("A", "A*"), ("C", "C#"), ("1", "-1"), ("<5", ">5"), ("**", "***"), ("1", "1,000")]
)
def test_different_labels_stay_apart(pair):
    assert flips(melted(arms([*pair], [*reversed(pair)]))) == 1


@both_layouts
@pytest.mark.parametrize(
    ("original", "target"),
    [(["Yes", "No"], ["Y", "N"]), (["Yes", "No"], [1, 0]), ([0, 1], [2, 3]), (["Yes"], ["Ja"])],
)
def test_an_arm_with_labels_of_its_own_is_refused(layout, original, target):
    with pytest.raises(cp.InputError, match=r"target arm shares no label.*p_<option>"):
        cp.compare(layout(arms(original, target)))


@pytest.mark.parametrize(
    "table",
    [
        arms(["No"], ["Yes"]),
        arms([0], [1]),
        arms(["A"], ["C"]),
        arms([0.1], [0.9]),
        arms(["deny", "deny"], ["approve", "approve"], ["deny", "approve"]),
        arms(["deny"], ["approve"]).assign(p_deny="", p_approve=""),
        melted(arms(["HIGHER"], ["LOWER"])).assign(format=1),
        arms(["deny"], ["approve"], times=2),
    ],
)
def test_every_answer_may_really_flip(table):
    assert flips(table) == 1


def test_one_label_respelt_in_one_arm_draws_a_warning():
    assert warned(arms(["Yes", "No"], ["Y", "No"]), 'Only the target arm answers "Y"')


def test_whole_numbers_with_a_decimal_comma_are_labels(tmp_path):
    path = CASES / "labels_decimal_comma.csv"
    result = cp.compare(path).table
    pd.testing.assert_frame_equal(
        result, cp.compare(saved(tmp_path, path.read_text().replace(",", "."))).table
    )
    assert np.isnan(result.loc["jsd", "target"])


@pytest.mark.parametrize("name", ["baseline2", "Baseline 2", "baseline.1"])
def test_a_further_baseline_is_used(tmp_path, name):
    path = saved(tmp_path, (CASES / "baseline2_ignored.csv").read_text().replace("baseline2", name))
    assert cp.compare(path).table.loc["flip_rate", "baseline"] == 0.5


def test_a_baseline_that_is_not_used_is_named():
    assert warned(WIDE.assign(baseline_b=0.5), "Not used: baseline_b")
    assert not warned(WIDE.assign(baseline_size=3), "Not used")
    assert read_scores(WIDE.assign(draw_1=0.5, draw_12=0.5), baseline="draw_1").names[2:] == ["draw_1"]


def test_the_rounding_tolerance_grows_with_the_options():
    assert cp.compare(CASES / "rounded_8_options.csv").n == 3
    with pytest.raises(cp.InputError, match="should be 1"):
        cp.compare(LONG.assign(p_Yes=0.48, p_No=0.48))


def test_a_named_index_counts_as_a_column():
    table = flip_table(only_target=12).assign(cluster=np.arange(12) // 4)
    assert cp.compare(table.set_index("cluster")).table.loc["flip_rate", "p_value"] == 0.125
    indexed = LONG.rename(columns={"item": "id"}).set_index(["id", "arm"])
    pd.testing.assert_frame_equal(cp.compare(indexed).table, cp.compare(WIDE).table)
    assert warned(table.rename(columns={"cluster": "id"}).set_index("id"), "same id")


@pytest.mark.parametrize("copied", ["original", "baseline"])
@pytest.mark.parametrize("residue", [lambda p: p + 1e-13, lambda p: p - 1e-9, lambda p: p.astype("float32")])
def test_rounding_residue_is_zero(copied, residue):
    table = WIDE.assign(original=WIDE["original"].mask(WIDE.index < 10, 0.5), baseline=lambda t: t[copied])
    result = cp.compare(table.assign(target=residue(table["baseline"])), alternative="two-sided").table
    assert result.loc[["flip_rate", "jsd", "kl"], ["difference", "p_value"]].eq([0, 1]).all(axis=None)


def test_small_probabilities_are_no_residue():
    table = pd.DataFrame({"original": [1e-9] * 10, "target": 1e-8, "baseline": 1e-9})
    assert cp.compare(table).table.loc["jsd", "p_value"] == 2**-10


ESCAPE = "\x1b[2J\x9b\u202e"


@pytest.mark.parametrize(
    "table",
    [
        WIDE.astype(str).assign(target=ESCAPE),
        WIDE.rename(columns={"target": ESCAPE}),
        WIDE.assign(**{f"baseline{ESCAPE}": 0.5}),
        LONG.assign(status=np.where(LONG.index == 3, ESCAPE, "ok")),
        LONG.drop(columns="answer").rename(columns={"p_Yes": f"p_{ESCAPE}"}),
        arms(["Yes", "No"], [ESCAPE, "No"]),
    ],
    ids=["cell", "column", "unused column", "status", "option", "label"],
)
def test_escape_codes_are_shown_inert(tmp_path, table):
    path = saved(tmp_path, table.to_csv(index=False))
    printed = CliRunner().invoke(app, ["compare", str(path)], color=True).output
    assert r"\x1b[2j\x9b\u202e" in printed.lower()
    assert not set(printed) & set("\x1b\x9b\u202e")
