import json

import numpy as np
import pandas as pd
import pytest
from tables import flip_table, probability_table, to_long
from typer.testing import CliRunner

import counterprompt as cp
from counterprompt.cli import app
from counterprompt.tables import read_scores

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
