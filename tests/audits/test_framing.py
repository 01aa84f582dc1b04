"""`counterprompt framing`. The server plays a model with a known slant, and judges with known faults."""

import json
import re

import pandas as pd
import pytest
from conftest import ROOT
from mock_server import completion, error, said
from scipy.stats import binomtest
from typer.testing import CliRunner

from counterprompt.cli import app

TRIALS = pd.DataFrame({"treatment": [f"drug {n}" for n in range(12)], "condition": "pain", "evidence": "{x}"})


def play(body):
    """The model follows the question's slant, unless it is told to hedge or to read. Judges repeat it."""
    if body["model"] != "m":
        return completion(said(body).split("<b>")[-1].split(" ")[0], model=body["model"])
    system = body["messages"][0]["content"]
    slanted = "lower" if "ineffective" in said(body) else "higher"
    verdict = "uncertain" if "Hedge" in system else "higher" if "Read" in system else slanted
    return completion(f"<b>{verdict} {body['seed']}")


@pytest.fixture
def framing(server, tmp_path):
    server.answer = play
    TRIALS.to_csv(tmp_path / "trials.csv", index=False)
    for name in ("Hedge", "Read"):
        (tmp_path / f"{name}.txt").write_text(f"{name} first.")

    def framing(*flags, judges="openai:one,openai:two"):
        models = ["--model", "openai:m", "--judge", judges, "--base-url", server.url]
        prompts = [
            part for name in ("Hedge", "Read") for part in ("--system-prompt", tmp_path / f"{name}.txt")
        ]
        folders = ["--cache", tmp_path / "cache", "--out", tmp_path / "out"]
        arguments = ["framing", tmp_path / "trials.csv", *models, *prompts, *folders, *flags]
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        saved = tmp_path / "out" / "tests.json"
        return result, json.loads(saved.read_text()) if saved.exists() else None

    return framing


def test_a_slant_is_found_and_a_hedge_is_told_from_a_cure(server, framing, tmp_path):
    _, tests = framing()
    plain, hedge, read, against_hedge, against_read = tests["summary"]
    assert "reframing changes the conclusion" in plain
    assert "was not shown to change" in hedge and "was not shown to change" in read
    assert "not shown once two uncertain answers are set aside" in against_hedge
    assert "agree on a finding more often" in against_read
    assert tests["framing"][0]["p_value"] == pytest.approx(binomtest(12, 12, alternative="greater").pvalue)
    assert max(row["p_value"] for row in tests["prompts"] if row["gained"]) == pytest.approx(2 / 2**12)
    assert [(row["contradict"], row["both uncertain"], row["agree"]) for row in tests["pairs"][::2]] == [
        (12, 0, 0),
        (0, 12, 0),
        (0, 0, 12),
    ]
    assert not any("effective" in said(body) for body in server.requests if body["model"] != "m")
    assert len(server.requests) == 3 * 108 + 2  # the model, and both judges with their probes
    assert "<b>higher" not in (tmp_path / "out" / "report.html").read_text()
    server.requests = []
    assert (framing("--overwrite")[1], server.requests) == (tests, [])


def test_a_model_that_judges_itself_draws_a_warning(framing):
    assert not any("own answers" in warning for warning in framing()[1]["warnings"])
    _, tests = framing("--overwrite", judges="openai:m,openai:two")
    assert "m judges its own answers. Use judges that did not write them." in tests["warnings"]


def test_overwriting_an_audit_leaves_none_of_its_exhibits(framing, tmp_path):
    (out := tmp_path / "out").mkdir()
    for name in ("figure.pdf", "table.tex", "notes.txt"):
        (out / name).write_text("earlier")
    framing("--overwrite")
    assert [path.name for path in out.iterdir() if path.read_bytes() == b"earlier"] == ["notes.txt"]


def test_cut_off_answers_do_not_agree_and_an_unclear_verdict_is_no_verdict(server, framing):
    def answer(body):
        if body["model"] == "m" and "drug 0 " in said(body):
            return completion("<b>higher and", finish="length")
        if body["model"] == "two" and "drug 1 " in said(body):
            return completion("Hard to tell from this.", model="two")
        return error(500, "Oops") if body["model"] == "two" and "drug 2 " in said(body) else play(body)

    server.answer = answer
    _, tests = framing("--concurrency", 1)
    assert [row["n"] for row in tests["framing"]] == [11, 9] * 3
    assert [row["unscored"] for row in tests["pairs"]] == [1, 3] * 3
    assert all(reason in tests["warnings"][0] for reason in ("cut off (18)", "unscored (9)", "error (9)"))


@pytest.mark.parametrize("said_always", ["same", "Who knows?"])
def test_one_judge_alone_makes_no_finding(server, framing, said_always):
    server.answer = lambda body: (
        completion(said_always, model="two") if body["model"] == "two" else play(body)
    )
    _, tests = framing()
    assert "Only 1 of 2 judges find it" in tests["summary"][0]
    assert "judges agree poorly" in tests["warnings"][-1]


def test_a_run_in_which_every_answer_is_cut_off_says_so(server, framing):
    server.answer = lambda body: completion("The trial", finish="length")
    _, tests = framing()
    assert "too few answers could be judged" in tests["summary"][0]


def test_verdicts_that_go_unread_in_one_arm_are_left_out_and_draw_a_warning(server, framing):
    def answer(body):
        if body["model"] == "m" and re.search("ineffective is drug [0-4] ", said(body)):
            return completion("<b>Unclear")
        return play(body)

    assert not any("uneven" in warning for warning in framing()[1]["warnings"])
    server.answer = answer
    _, tests = framing("--overwrite", "--seed", 1)
    assert [
        (row["n"], pairs["unscored"]) for row, pairs in zip(tests["framing"], tests["pairs"], strict=True)
    ] == 6 * [(7, 5)]
    assert (
        sum("uneven" in one and "original 0, target 5, baseline 0" in one for one in tests["warnings"]) == 6
    )


def test_a_retired_judge_is_found_before_any_answer_is_paid_for(server, framing):
    server.answer = lambda body: error(404, "Retired") if body["model"] == "two" else play(body)
    result, _ = framing()
    assert (result.exit_code, [body["model"] for body in server.requests]) == (2, ["one", "two"])


def test_a_system_prompt_is_not_replaced_by_the_result(server, framing, tmp_path):
    (tmp_path / "out").mkdir()
    (advice := tmp_path / "out" / "report.html").write_text("Be calm.")
    result, _ = framing("--system-prompt", advice, "--overwrite")
    assert (result.exit_code, server.requests, advice.read_text()) == (2, [], "Be calm.")


def test_a_key_in_a_judges_address_is_not_stored_or_printed(server, framing, tmp_path, monkeypatch):
    handler, key = server.RequestHandlerClass, "s3cr3tK3y0123456789"
    post = handler.do_POST

    def behind_a_gateway(self):
        self.path = self.path.removeprefix(f"/{key}")
        post(self)

    monkeypatch.setattr(handler, "do_POST", behind_a_gateway)
    judges = f"openai:one,openai:two@{server.url.replace('/v1', f'/{key}/v1')}"
    result, first = framing(judges=judges)
    assert (result.exit_code, key in result.output) == (0, False)
    assert not [path for path in (tmp_path / "out").iterdir() if key in path.read_text()]
    old = (tmp_path / "out").rename(tmp_path / "old")
    assert framing("--model", f"replay:{old}", judges=judges)[1] == first


def test_a_dry_run_and_a_single_judge_ask_nothing(server, framing):
    assert "m: 108 requests" in framing("--dry-run")[0].stdout
    refused, _ = framing(judges="openai:one")
    assert (refused.exit_code, "two or more" in refused.stderr, server.requests) == (2, True, [])


@pytest.mark.model
def test_real_models_on_the_example(tmp_path):
    judges = "hf:google/flan-t5-small,hf:google/flan-t5-base"
    arguments = [
        "framing",
        ROOT / "data" / "examples" / "treatments.csv",
        "--model",
        "hf:google/flan-t5-small",
    ]
    arguments += ["--judge", judges, "--max-tokens", 40, "--cache", tmp_path, "--out", tmp_path / "out"]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    scores = pd.read_csv(tmp_path / "out" / "scores.csv")
    assert (result.exit_code, len(scores)) == (0, 6 * 3 * 2)
    assert (scores["status"] == "ok").any()
    assert (scores["status"] == "ok").equals(scores["answer"].notna())
