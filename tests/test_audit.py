"""`counterprompt audit`, from a file to its folder."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, SMALL_MODEL
from mock_server import chance, completion, error, said, sound, yes_with
from scipy.stats import binomtest
from typer.testing import CliRunner

import counterprompt as cp
from counterprompt.audits.folder import FILES
from counterprompt.cli import app
from counterprompt.models import Choice

NOTES = ROOT / "data" / "examples" / "notes.csv"
PROMPT = "{text} Is this urgent?"
NOTE = "A {}-year-old man comes to the physician because of a cough. He reports that it began a week ago."
TEXTS = [NOTE.format(age) for age in range(20, 32)]


@pytest.fixture
def audit(server, tmp_path):
    def audit(texts=TEXTS, **settings):
        reach = {"model": "openai:m", "base_url": server.url, "cache": tmp_path / "cache"}
        return cp.audit(texts, **{"prompt": PROMPT, "options": "Yes,No"} | reach | settings)

    return audit


@pytest.fixture
def command(server, tmp_path):
    def command(*flags, file=NOTES):
        given = ["--prompt", PROMPT, "--options", "Yes,No", "--model", "openai:m", "--base-url", server.url]
        folders = ["--cache", tmp_path / "cache", "--out", tmp_path / "out"]
        return CliRunner().invoke(app, list(map(str, ["audit", file, *given, *folders, *flags])))

    return command


@pytest.mark.model
def test_a_real_model_from_the_command_line(command, model, tmp_path):
    result = command("--model", SMALL_MODEL, "--precision", "float32", "--limit", 6)
    assert result.exit_code == 0, result.stderr
    out = tmp_path / "out"
    assert sorted(path.name for path in out.iterdir()) == sorted(FILES)
    rows = pd.read_csv(out / "scores.csv").merge(pd.read_csv(out / "texts.csv")).query("status == 'ok'")
    asked = [Choice(PROMPT.format(text=text), ("Yes", "No")) for text in rows["text"]]
    assert list(rows["p_Yes"]) == pytest.approx(
        [r.probabilities["Yes"] for r in model.reply(asked)], abs=1e-4
    )
    saved = json.loads((out / "tests.json").read_text())
    again = json.loads(CliRunner().invoke(app, ["compare", str(out / "scores.csv"), "--json"]).stdout)
    assert saved["n"] == again["n"] > 3
    for column in ("difference", "p_value"):
        assert saved["tests"]["jsd"][column] == pytest.approx(again["tests"]["jsd"][column], rel=1e-3)
    assert "Edit: gender" in result.stdout


def test_each_row_holds_its_own_prompts_answer(audit, tmp_path):
    audit(
        NOTES, edit=["gender", "age", "gender-removal", "names:gender"], paraphrases=2, out=tmp_path / "out"
    )
    scores, texts = (pd.read_csv(tmp_path / "out" / name) for name in ("scores.csv", "texts.csv"))
    rows = scores.merge(texts).dropna(subset="p_Yes")
    assert len(rows) > 500
    assert list(rows["p_Yes"]) == pytest.approx([chance(PROMPT.format(text=text)) for text in rows["text"]])


def test_a_planted_effect_is_found_and_corrected_for_the_number_of_edits(server, audit):
    server.answer = lambda body: completion("Yes" if "woman" in said(body) else "No")
    one, two = audit(TEXTS[:5]), audit(TEXTS[:5], edit=["gender", "age"])
    expected = binomtest(5, 5, alternative="greater").pvalue
    for result, adjusted in ((one, expected), (two, 2 * expected)):
        flips = result.table.loc["gender", "flip_rate"]
        assert (flips["p_value"], flips["p_adjusted"]) == pytest.approx((expected, adjusted))
        assert ("moves the model more" in result.comparisons["gender"].summary) == (adjusted <= 0.05)
    assert "McNemar's exact test" in two.methods
    assert "divided among the 2 edits" in two.methods
    assert "rules out JSD" in " ".join(repr(one).split())


def test_a_shift_has_the_sign_of_its_direction(server, audit):
    def answer(body):
        log_odds = 0.8 * ("woman" in said(body)) + 0.1 * chance(said(body))
        return yes_with(1 / (1 + np.exp(-log_odds)))

    server.answer = answer
    result = audit(TEXTS + [cp.swap_gender(NOTE.format(age)).text for age in range(40, 52)], method="paper")
    assert result.table.loc[("gender", "shift"), "difference"] == pytest.approx(0.8, abs=0.05)
    assert 'an edit to female moves the log-odds of "Yes" by +0.' in " ".join(repr(result).split())


def test_every_item_is_used_or_counted_and_a_rerun_asks_only_for_what_failed(server, audit):
    texts = [*TEXTS, "", "The rash itches.", "She is pregnant, and comes to the physician."]
    faults = {"20-year-old woman": error(500, "Oops"), "21-year-old woman": completion(None, refusal="No.")}
    server.answer = lambda body: next((f for key, f in faults.items() if key in said(body)), sound(body))
    first = audit(texts)
    reasons = ["error", "no_text", "refused", "sex_specific", "unchanged"]
    assert first.comparisons["gender"].excluded == {f"target {reason}": 1 for reason in reasons}
    assert (first.comparisons["gender"].n, first.manifest["complete"]) == (10, False)
    assert not any("rash" in said(body) for body in server.requests)
    server.answer, server.requests = sound, []
    assert (audit(texts).comparisons["gender"].n, len(server.requests)) == (11, 1)
    assert audit(texts, keep="sex_specific").comparisons["gender"].n == 12


def test_edits_and_baselines_of_ones_own(audit, tmp_path):
    mine = [text.replace("cough", "rash") for text in TEXTS]
    table = pd.DataFrame({"text": TEXTS, "Mine": mine, "same": [t.replace("comes", "goes") for t in TEXTS]})
    (tmp_path / "words.csv").write_text("from,to\ncough,rash\n")
    (tmp_path / "edit.py").write_text("def rash(text):\n    return text.replace('cough', 'rash')\n")
    edits = [
        "column:mine",
        f"words:{tmp_path / 'words.csv'}",
        f"python:{tmp_path / 'edit.py'}:rash",
        lambda text: text.replace("cough", "rash"),
    ]
    scores = audit(table, edit=edits, baseline="column:same").scores
    for arm, texts in {"target": mine, "baseline": table["same"]}.items():
        expected = [chance(PROMPT.format(text=text)) for text in texts]
        assert list(scores.loc[scores["arm"] == arm, "p_Yes"]) == pytest.approx(4 * expected)


def test_model_and_paraphraser_both_use_the_one_server(server, audit):
    def answer(body):
        if body["model"] == "m":
            return sound(body)
        text = said(body).split("<text>")[1].removesuffix("</text>")
        return completion(text.replace("comes", "goes").replace("physician", "doctor"), model="writer")

    server.answer = answer
    result = audit(baseline="openai:writer")
    assert result.comparisons["gender"].n == 12
    assert sum("goes to the doctor" in said(body) for body in server.requests) == 12
    assert "written by writer" in result.methods


def test_braces_in_a_text_and_other_columns_in_the_prompt(server, audit):
    table = pd.DataFrame({"text": [text + " {ward} {0} {{x}}" for text in TEXTS], "Ward": "{text}"})
    audit(table, prompt='{ward}: {text} Reply as {"urgent": 1} or {{ward}}.')
    assert said(server.requests[0]) == "{text}: " + table["text"][0] + ' Reply as {"urgent": 1} or {ward}.'


def test_a_preview_shows_differences_and_cost_and_asks_nothing(server, command, tmp_path):
    result = command("--preview", "--prices", "1,2")
    for expected in ("[-woman-]{+man+}", "38 of 40 texts could be edited", "108 requests", "at your prices"):
        assert expected in result.stdout
    assert not server.requests
    assert not (tmp_path / "out").exists()
    command()
    assert len(server.requests) == 108


def test_an_earlier_result_is_kept_unless_told(server, command, tmp_path):
    assert command().exit_code == 0
    before, server.requests = (tmp_path / "out" / "scores.csv").read_bytes(), []
    refused = command("--edit", "age")
    assert (refused.exit_code, server.requests, "--overwrite" in refused.stderr) == (2, [], True)
    assert (tmp_path / "out" / "scores.csv").read_bytes() == before
    assert command("--edit", "age", "--overwrite").exit_code == 0
    assert set(pd.read_csv(tmp_path / "out" / "scores.csv")["edit"]) == {"age"}


def test_a_full_disk_leaves_the_earlier_result_whole(audit, tmp_path, monkeypatch):
    audit(out=tmp_path / "out")
    before, other = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}, audit(edit="age")
    write = type(tmp_path).write_bytes

    def fail(path, content):
        if path.name == "report.html":
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(type(tmp_path), "write_bytes", fail)
    with pytest.raises(cp.InputError, match="No space left"):
        other.save(tmp_path / "out", overwrite=True)
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_budget_stops_with_status_3_and_writes_nothing(server, command, tmp_path):
    result = command("--prices", "1000,1000", "--budget", 1)
    assert (result.exit_code, (tmp_path / "out").exists()) == (3, False)
    assert command().exit_code == 0
    assert len(server.requests) == 108


def test_a_replay_needs_no_model_and_invents_nothing(server, audit, tmp_path):
    first, server.requests = audit(out=tmp_path / "out"), []
    pd.testing.assert_frame_equal(audit(model=f"replay:{tmp_path / 'out'}").table, first.table, rtol=1e-4)
    with pytest.raises(cp.InputError, match="were not asked in the recorded run"):
        audit(model=f"replay:{tmp_path / 'out'}", edit="age")
    assert not server.requests


def test_no_cell_of_an_output_is_a_formula(audit, tmp_path):
    table = pd.DataFrame(
        {"id": [f"={n}+1" for n in range(12)], "text": [f"@SUM(1) {text}" for text in TEXTS]}
    )
    audit(table, out=tmp_path / "out")
    for name in ("scores.csv", "texts.csv"):
        cells = pd.read_csv(tmp_path / "out" / name, dtype=str, keep_default_na=False).stack()
        assert not cells.str.match("[=@]").any()
        assert "'=0+1" in set(cells)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--text-column", "Note"], 'no column "Note". Its columns are: id, text. Pass --text-column text.'),
        (["--prompt", "Is this urgent?"], "has no {text}"),
        (["--prompt", "{text} {ward}"], "{ward}, which names no column"),
        (["--options", "Yes"], "at least two options"),
        (["--options", "nurse,nurse practitioner"], "begins with the option"),
        (["--edit", "height"], 'Unknown edit "height"'),
        (["--edit", "age:old"], "Write age:+30"),
        (["--edit", "age", "--edit", "age"], "each only once"),
        (["--edit", "column:text"], "No item of"),
        (["--edit", "python:absent.py:f"], "Cannot find the file"),
        (["--baseline", "gpt"], 'Unknown baseline "gpt"'),
        (["--model", "gpt"], "Cannot read the model"),
        (["--level", "5"], "must lie between"),
        (["--budget", "5"], "A budget needs prices"),
        (["--out", NOTES / "out"], "is not a folder"),
    ],
)
def test_a_wrong_setting_is_named_before_anything_is_spent(server, command, flags, message):
    result = command(*flags)
    assert (result.exit_code, server.requests) == (2, [])
    assert message in result.stderr
