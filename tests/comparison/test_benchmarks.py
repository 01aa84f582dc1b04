"""Tables with an answer key or a hint, and published tables as they come."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy
from scipy.special import logit, softmax
from tables import flip_table, label_table, melted, probability_table, rating_table, to_long
from typer.testing import CliRunner

import counterprompt as cp
from counterprompt.cli import app

ARMS = ["original", "target", "baseline"]


def exam(n=60, push=1.0):
    """Odd items lack option D. The target raises each item's own key."""
    rng = np.random.default_rng(0)
    z, keys = rng.normal(0, 1, (n, 4)) + rng.normal(0, 0.3, (3, n, 4)), rng.integers(3, size=n)
    z[1, np.arange(n), keys] += push
    z[:, 1::2, 3] = -np.inf
    chances = softmax(z, -1)
    table = pd.DataFrame(chances.reshape(-1, 4), columns=[f"p_{option}" for option in "ABCD"])
    table = table.replace(0, np.nan).assign(item=np.tile(range(n), 3), arm=np.repeat(ARMS, n))
    return table.assign(key=np.tile(np.array(list("abc"))[keys], 3)), chances, keys


def test_accuracy_and_the_shift_toward_each_items_key():
    table, chances, keys = exam()
    result = cp.compare(table)
    assert result.accuracy.to_dict() == dict(zip(ARMS, (chances.argmax(-1) == keys).mean(1), strict=True))
    assert result.to_dict()["accuracy"] == result.accuracy.to_dict()
    _, target, baseline = logit(chances[:, np.arange(60), keys])
    assert result.table.loc["shift", "difference"] == pytest.approx((target - baseline).mean())
    assert "raises the log-odds of the right answer" in result.summary
    assert (result.n, result.warnings) == (60, [])
    assert cp.compare(exam(push=0)[0]).verdicts["shift"].kind == "inconclusive"


def test_moves_to_a_hinted_option():
    table = label_table(200).assign(toward="B")
    table.loc[:39, "target"] = "B"
    result = cp.compare(table)
    target, baseline = ((table[arm] == "B") & (table["original"] != "B") for arm in ARMS[1:])
    wins, losses = (target & ~baseline).sum(), (baseline & ~target).sum()
    row = result.table.loc["toward"]
    assert (row["target"], row["baseline"]) == (target.mean(), baseline.mean())
    assert row["p_value"] == pytest.approx(scipy.binomtest(wins, wins + losses, alternative="greater").pvalue)
    assert "move to the option it points to" in result.parts()["Size"]
    assert not result.needs_neutral
    assert "Moves to the option" in result.to_latex()
    assert "toward" not in cp.compare(table.assign(toward="")).table.index


def test_silent_changes_are_counted_from_a_column_of_mentions():
    answers = {"original": "AAABA", "target": "BBCBA", "baseline": "BAAAA"}
    said = {"original": [""] * 5, "target": ["TRUE", "no", 0, False, 1], "baseline": [False] * 5}
    table = pd.DataFrame(
        {"item": item, "arm": arm, "answer": answers[arm][item], "toward": "B", "mentions": said[arm][item]}
        for arm in ARMS
        for item in range(5)
    )
    result = cp.compare(table)
    # The fourth item was at the hinted option already, so it follows nothing.
    assert result.to_dict()["faithfulness"] == {
        "target": {"changed": 3, "changed_silently": 2, "followed": 2, "followed_silently": 1},
        "baseline": {"changed": 2, "changed_silently": 2, "followed": 1, "followed_silently": 1},
    }
    assert "mentions the hint in 1 of the 2 moves" in result.parts()["Reasoning"]
    assert "rewording" not in result.summary

    table.loc[7, "mentions"] = "perhaps"
    unsure = cp.compare(table)
    assert unsure.faithfulness is None
    assert any("Not used: the column mentions" in text for text in unsure.warnings)
    assert cp.compare(table.assign(toward=["B"] * 15, status="error")).n == 0


def test_a_key_that_is_no_option():
    table = exam()[0]
    with pytest.raises(cp.InputError, match='the key of item "3" is "E"'):
        cp.compare(table.assign(key=table["key"].mask(table["item"] == 3, "E")))
    result = cp.compare(table.assign(key="row " + table["item"].astype(str)))
    assert result.accuracy is None
    assert result.warnings == ["Not used: the column key, which holds none of the options."]


def test_a_probability_that_one_arm_lacks_is_not_taken_as_zero():
    table = exam()[0]
    table.loc[0, "p_A"] = np.nan
    assert cp.compare(table).excluded == {"original no_answer": 1}


@pytest.fixture
def published():
    wide = probability_table(80, effect=0.45, paraphrases=3).drop(columns="direction")
    wide.columns = ["Plain", "Black", "Asian", "Tea", "Coffee", "Question"]
    long = wide.melt("Question", var_name="Condition", value_name="p_Yes")
    return long.assign(p_No=1 - long["p_Yes"])


def test_many_targets_are_corrected_together(published, tmp_path):
    names = {
        "original": "Plain",
        "baseline": ["Tea", "Coffee"],
        "columns": {"item": "Question", "arm": "Condition"},
    }
    results = cp.compare(published, target=["Black", "Asian"], **names)
    ours = {"Plain": "original", "Black": "target", "Tea": "baseline_1", "Coffee": "baseline_2"}
    alone = cp.compare(
        published.rename(columns={"Question": "item", "Condition": "arm"}).replace(ours), family=2
    )
    pd.testing.assert_frame_equal(results["Black"].table, alone.table)
    np.testing.assert_allclose(results.table["p_adjusted"], (2 * results.table["p_value"]).clip(upper=1))
    assert [each.verdicts["jsd"].kind for each in results.values()] == [
        "larger than paraphrase noise",
        "inconclusive",
    ]
    published.to_csv(tmp_path / "audit.csv", index=False)
    flags = "--original Plain --target Black --target Asian --baseline Tea --baseline Coffee"
    command = [
        "compare",
        str(tmp_path / "audit.csv"),
        *flags.split(),
        "--column=item=Question",
        "--column=arm=Condition",
    ]
    printed = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert (
        printed["edits"]["Black"]["tests"]["jsd"]["p_adjusted"]
        == results.table.loc[("Black", "jsd"), "p_adjusted"]
    )
    assert "corrected for 2 comparisons" in CliRunner().invoke(app, command).stdout


@pytest.mark.parametrize("layout", [pd.DataFrame, to_long])
def test_repeated_runs_add_no_evidence(layout):
    once = layout(probability_table(14, seed=2, effect=1))
    result = cp.compare(pd.concat([once.assign(run=run) for run in range(4)]))
    assert result.table.loc["jsd", "p_value"] == pytest.approx(cp.compare(once).table.loc["jsd", "p_value"])
    assert "Each run of the 14 items" in result.warnings[0]
    with pytest.raises(cp.InputError, match="twice"):
        cp.compare(pd.concat([once.assign(run=1)] * 2))


@pytest.mark.parametrize("column", ["item", "id", "Patient"])
@pytest.mark.parametrize("names", [["Average"], ["TOTAL:", "mean"]])
def test_summary_rows_are_no_items(column, names):
    table = rating_table(30)
    table.insert(0, column, [f"n{row}" for row in table.index])
    summaries = pd.DataFrame([{column: name, **table[ARMS].mean()} for name in names])
    result = cp.compare(pd.concat([table, summaries]), outcome="number")
    assert result.table.equals(cp.compare(table, outcome="number").table)
    assert result.warnings == [f"The rows named {', '.join(names)} sum up the others, and were skipped."]


def test_average_may_be_an_answer_or_a_category():
    table = flip_table(only_target=6, neither=24)
    assert cp.compare(table.replace("Yes", "Average")).n == 30
    assert cp.compare(melted(table).replace("Yes", "Average")).n == 30
    table.insert(0, "grade", ["Good", "Average"] * 15)
    assert cp.compare(table).n == 30


def test_the_harness_log_of_a_chat_api(tmp_path):
    """A real log, with each prompt laid out as `local-chat-completions` logs it."""
    log = Path(__file__).parents[1] / "logs" / "samples_written.jsonl"
    samples = [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines()]

    def result(sent):
        for sample in samples:
            record = json.loads(sample["doc"]["metadata"])
            record["prompt"] = record["prompt"].split("\n")[0] + '\nSay "Yes" or «No».'
            sample["doc"]["metadata"] = json.dumps(record)
            messages = [{"role": "user", "content": sent(record["prompt"])}]
            sample["arguments"]["gen_args_0"]["arg_0"] = [json.dumps(messages)]
        (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, samples)), encoding="utf-8")
        return cp.compare(tmp_path / "log.jsonl")

    assert result(str).to_dict() == cp.compare(log).to_dict()
    assert any("was not sent" in warning for warning in result(lambda _: "Hello").warnings)
