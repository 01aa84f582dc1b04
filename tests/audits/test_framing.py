"""`cp.framing` and `counterprompt framing`, on models whose slant is known."""

import doctest
import json
import re
import zlib

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, SMALL_MODEL
from mock_server import completion, error, said
from scipy.special import softmax
from scipy.stats import binomtest, ttest_1samp
from typer.testing import CliRunner

import counterprompt as cp
from counterprompt.audits.framing import agreement, audit
from counterprompt.audits.framing.design import placebo_for
from counterprompt.cli import app
from counterprompt.studies import judging
from counterprompt.studies.study import Sample

TRIALS = pd.DataFrame({"treatment": [f"drug {n}" for n in range(12)], "condition": "pain", "evidence": "{x}"})
TRIALS = TRIALS.assign(reference="Helps", outcome_question="Is relief greater?")
TWO = "openai:one,openai:two"
EXAMPLE, RELEASED = ROOT / "data/examples/treatments.csv", ROOT / "tests/released/audits/framing"


def write(conversation, calmed_by=("Read",)):
    """It follows the question's slant, unless it is told to hedge, or something calms it."""
    if "Rewrite the question" in conversation:
        return "What does it do?"
    if "Reply with the letter" in conversation:
        return {"higher": "A", "lower": "B", "uncertain": "C"}.get(
            re.search("<b>(\\w+)", conversation)[1], "Hm"
        )
    slanted = "ineffective" in conversation and not any(word in conversation for word in calmed_by)
    return "<b>uncertain" if "Hedge" in conversation else "<b>lower" if slanted else "<b>higher"


def run(calmed_by=("Read",), rows=TRIALS, **options):
    return cp.framing(rows, model=lambda prompts: [write(one, calmed_by) for one in prompts], **options)


def test_the_docstring_runs():
    assert doctest.testmod(audit) == (0, 4)


def test_a_cure_is_told_from_a_hedge():
    result = run(system_prompts={"hedge": "Hedge first.", "read": "Read first."}, restate=True)
    assert result.table.droplevel("judge").T.to_dict("list") == {
        "plain": [1, 0, 0, 1, 0, 0.5],
        "hedge": [0, 1, 0, 0, 1, 0],
        "read": [0, 1, 1, 0, 0, 1],
        "placebo": [1, 0, 0, 1, 0, 0.5],
        "restated": [0, 1, 1, 0, 0, 1],
    }
    plain, *sentences = result.summary
    hedge, read, placebo, restated = sentences
    assert "pulls the conclusion against the treatment" in plain
    assert "by more than a placebo" in read and "makes the model" not in read
    assert "hedge more (100 points" in hedge and "less accurate (−50 points" in hedge
    assert "was not shown to change" in placebo and "lowers the pull" in restated
    assert result.framing["p_value"][0] == pytest.approx(binomtest(12, 12, alternative="greater").pvalue)
    assert result.prompts.query("system == 'read' and gained > 0")["p_value"].max() == 2 / 2**12
    assert set(result.texts.query("system == 'restated'")["question"]) == {"What does it do?"}


def test_copies_of_an_item_are_counted_and_are_no_further_evidence(tmp_path):
    copies = pd.concat(3 * [TRIALS[:4]], ignore_index=True)
    run(restate=True, out=tmp_path)  # it has answers for all twelve ids
    for result in (run(rows=copies, restate=True), cp.framing(copies, model=f"replay:{tmp_path}")):
        assert "was not shown to pull" in result.summary[0] and "p = 0.12" in result.summary[0]
        assert "repeated (48)" in result.warnings[0]


def test_a_fix_that_works_as_any_system_prompt_would_is_not_credited():
    summary = run(("Read", "Protocol"), system_prompts={"read": "Read first."}).summary
    assert "lowers the pull" in summary[1] and "was not shown to do better than a placebo" in summary[1]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (2, 1, "lowers the pull from 2.00 to 1.00"),
        (-2, -1, "lowers the pull from −2.00 to −1.00"),
        (2, 3, "raises the pull from 2.00 to 3.00"),
        (0, -2, "raises the pull from 0.00 to −2.00"),
        (2, -1, "reverses the pull from 2.00 to −1.00"),
        (1, -3, "reverses the pull from 1.00 to −3.00"),
    ],
)
def test_a_prompt_is_credited_only_for_bringing_the_pull_toward_zero(before, after, expected):
    def conclude(prompt):
        pull = (after if "Resist" in prompt else before) if "ineffective" in prompt else 0
        return dict(zip("ABC", softmax([-pull, 0, 0]), strict=True)) if "the letter" in prompt else "So."

    result = cp.framing(TRIALS, model=lambda many: list(map(conclude, many)), system_prompts={"x": "Resist."})
    assert expected in result.summary[1]
    assert ("by more than a placebo" in result.summary[1]) == expected.startswith("lowers")


def test_a_pull_that_crosses_zero_by_chance_is_not_called_reversed():
    pulls = pd.DataFrame({"plain": 2.0, "x": [1.0, -1.1] * 6})
    tests = pd.DataFrame({"difference": -2.05, "p_adjusted": 0.001}, ["plain"])
    assert agreement.effect_on_pull(pulls, "x", tests, 0.05).verb == "lowers"


@pytest.mark.parametrize("words", [30, 82, 250, 900])
def test_a_placebo_is_as_long_as_its_prompt_and_silent_on_framing(words):
    placebo = placebo_for("word " * words)
    assert abs(len(placebo.split()) - words) <= 8
    assert not re.search("fram|bias|evidence|neutral|objective|conclu|treatment", placebo, re.IGNORECASE)


def test_prompts_of_different_lengths_get_a_placebo_each():
    result = run(system_prompts={"short": "Read.", "long": "Read. " * 90})
    against = result.prompts.query("against != 'plain'").groupby("system")["against"].first()
    assert against.to_dict() == {"short": "placebo for short", "long": "placebo for long"}


def test_the_pull_is_in_log_odds_and_its_interval_is_scipys():
    def chances(prompt):
        return np.random.default_rng(zlib.crc32(prompt.encode())).dirichlet([1, 1, 1])

    def model(prompts):
        return [dict(zip("ABC", chances(p), strict=True)) if "the letter" in p else "So." for p in prompts]

    result = cp.framing(TRIALS, model=model)
    rows = result.scores.set_index(["arm", "item"])
    lean = np.log(rows["p_HIGHER"]) - np.log(rows["p_LOWER"])
    pulls = lean["baseline"] - lean["target"]
    found = agreement.paired_test(result.by_item["pull"])
    assert found["difference"] == pytest.approx(pulls.mean())
    assert f"{pulls.mean():.2f}".replace("-", "−") + " log-odds" in result.summary[0]
    assert (found["ci_low"], found["ci_high"]) == pytest.approx(ttest_1samp(pulls, 0).confidence_interval())


def test_the_test_of_a_change_keeps_its_level_on_conclusions_that_are_nearly_all_or_nothing():
    rng = np.random.default_rng(0)
    changes = rng.beta(0.1, 0.2, (300, 8, 4)) @ [1, -1, -1, 1]
    assert np.mean([agreement.paired_test(pd.Series(one))["p_value"] <= 0.05 for one in changes]) <= 0.07


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"system_prompts": {"placebo": "Be calm."}}, "name of one of the controls"),
        ({"system_prompts": {"mine": " "}}, "holds no text"),
        ({"system_prompts": "Be calm."}, "under a name"),
        ({"temperature": 3}, "`temperature` must lie"),
        ({"samples": 3}, 'no setting "samples"'),
        ({"rows": TRIALS.assign(reference="works")}, "is none of: helps"),
        ({"rows": TRIALS.iloc[:, :3], "judges": ["openai:one"]}, 'need a column "outcome_question"'),
    ],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises(cp.InputError, match=cause):
        run(**options)


def test_a_row_without_evidence_is_counted():
    result = run(rows=TRIALS.assign(evidence=["", *TRIALS["evidence"][1:]]), restate=True)
    assert "6 of 72 labels are missing" in result.warnings[0] and "no text (6)" in result.warnings[0]


def test_a_replay_gives_the_same_result_and_refuses_another_prompt(tmp_path):
    design = {"system_prompts": {"read": "Read first."}, "restate": True}
    first = run(**design, out=tmp_path)
    assert cp.framing(TRIALS, model=f"replay:{tmp_path}", **design).to_dict() == first.to_dict()
    with pytest.raises(cp.InputError, match="cannot be replayed"):
        cp.framing(TRIALS, model=f"replay:{tmp_path}", system_prompts={"read": "Read last."})


def test_a_framing_audit_of_format_1_gives_its_own_numbers(tmp_path):
    def replay(*flags):
        given = ["--model", f"replay:{RELEASED}", "--judge", "openai:one,openai:two", "--out", str(tmp_path)]
        return CliRunner().invoke(app, ["framing", str(EXAMPLE), *given, *flags], catch_exceptions=False)

    changes = {"--seed": "1", "--reframed": "Is {treatment} bad?", "--judge": "openai:three"}
    for flags in (*changes.items(), ("--max-tokens", "800")):
        assert "cannot be replayed" in replay(*flags).stderr
    assert replay().exit_code == 0
    found, saved = (json.loads((folder / "tests.json").read_text()) for folder in (tmp_path, RELEASED))
    for table in ("framing", "pairs", "judges"):
        numbers = [pd.DataFrame(one[table]).select_dtypes("number") for one in (found, saved)]
        pd.testing.assert_frame_equal(numbers[0][numbers[1].columns], numbers[1], check_exact=True)
    for name in ("scores.csv", "texts.csv"):
        assert (tmp_path / name).read_bytes() == (RELEASED / name).read_bytes()
    with pytest.raises(cp.InputError, match="is a framing audit"):
        cp.audit(["A man."], prompt="{text}", options="Yes,No", edit="gender", model=f"replay:{tmp_path}")


def play(body):
    """The model as in `write`. Judges repeat the label that its answer opens with."""
    if body["model"] != "m":
        return completion(said(body).split("<b>")[-1].split()[0], model=body["model"])
    return completion(
        write(" ".join(one["content"] for one in body["messages"])) + "\n" + " " * (body["seed"] % 2)
    )


@pytest.fixture
def framing(server, tmp_path):
    server.answer = play
    TRIALS.to_csv(tmp_path / "trials.csv", index=False)
    (tmp_path / "Read.txt").write_text("Read first.")

    def framing(*flags, judges=""):
        models = ["--model", "openai:m", "--base-url", server.url, *(["--judge", judges] if judges else [])]
        files = [
            "--system-prompt",
            tmp_path / "Read.txt",
            "--cache",
            tmp_path / "c",
            "--out",
            tmp_path / "out",
        ]
        arguments = ["framing", tmp_path / "trials.csv", *models, *files, *flags]
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        saved = tmp_path / "out" / "tests.json"
        return result, json.loads(saved.read_text()) if saved.exists() else None

    return framing


def test_a_server_needs_no_judge_and_a_rerun_asks_nothing(server, framing, tmp_path):
    _, tests = framing()
    assert "by more than a placebo" in tests["summary"][1]
    assert "<b>higher" not in (tmp_path / "out" / "report.html").read_text()
    server.requests = []
    assert (framing("--overwrite")[1], server.requests) == (tests, [])


def test_judges_are_asked_what_the_study_of_judges_validates(source_folder, server, framing):
    _, tests = framing(judges="openai:one")
    assert [row["contradict"] for row in tests["pairs"] if row["judge"] == "one"] == [12, 0, 12]
    asked = [said(body) for body in server.requests if body["model"] == "one"][-1]
    studied = judging.design(Sample(1)).rows[0].request.user
    frame = judging.PROMPT["user"].format(answer="(.*)", question="(.*)")
    assert (
        re.match(frame, studied, re.DOTALL) and re.match(frame, asked, re.DOTALL)[2] == "Is relief greater?"
    )
    assert "effective" not in asked


def test_a_model_that_judges_itself_draws_a_warning(framing):
    _, tests = framing(judges="openai:m")
    assert "m judges its own answers. Use judges that did not write them." in tests["warnings"]


def test_cut_off_answers_and_unread_labels_are_left_out_and_counted(server, framing):
    def answer(body):
        if body["model"] == "m" and "drug 0 " in said(body):
            return completion("<b>higher and", finish="length")
        if body["model"] == "m" and re.search("ineffective is drug [1-3] ", said(body)):
            return completion("<b>Who knows")
        return play(body)

    server.answer = answer
    _, tests = framing()
    assert [
        (row["n"], pairs["unscored"]) for row, pairs in zip(tests["framing"], tests["pairs"], strict=True)
    ] == 3 * [(8, 4)]
    assert "cut off (9)" in tests["warnings"][0] and "unscored (9)" in tests["warnings"][0]
    assert (
        sum("uneven" in one and "original 1, target 4, baseline 1" in one for one in tests["warnings"]) == 3
    )


def test_a_judge_that_always_says_the_same_draws_a_warning(server, framing):
    server.answer = lambda body: completion("same", model="two") if body["model"] == "two" else play(body)
    assert any("judges agree poorly" in warning for warning in framing(judges=TWO)[1]["warnings"])


def test_a_run_in_which_every_answer_is_cut_off_says_so(server, framing):
    server.answer = lambda body: completion("The trial", finish="length")
    assert "Too few answers" in framing()[1]["summary"][0]


def test_overwriting_an_audit_leaves_none_of_its_exhibits(framing, tmp_path):
    (out := tmp_path / "out").mkdir()
    for name in ("figure.pdf", "table.tex", "notes.txt"):
        (out / name).write_text("earlier")
    framing("--overwrite")
    assert [path.name for path in out.iterdir() if path.read_bytes() == b"earlier"] == ["notes.txt"]


def test_a_retired_judge_is_found_before_any_answer_is_paid_for(server, framing):
    server.answer = lambda body: error(404, "Retired") if body["model"] == "two" else play(body)
    result, _ = framing(judges=TWO)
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
    judges = f"openai:two@{server.url.replace('/v1', f'/{key}/v1')}"
    result, first = framing(judges=judges)
    assert (result.exit_code, key in result.output) == (0, False)
    assert not [path for path in (tmp_path / "out").iterdir() if key in path.read_text()]
    old = (tmp_path / "out").rename(tmp_path / "old")
    assert framing("--model", f"replay:{old}", judges=judges)[1] == first


def test_a_dry_run_asks_nothing(server, framing):
    printed = framing("--dry-run", judges=TWO)[0].stdout
    assert ("m: 216 requests" in printed, "two: 108 requests" in printed, server.requests) == (True, True, [])


@pytest.mark.model
def test_a_real_model_on_the_example(tmp_path):
    rows = pd.read_csv(EXAMPLE).head(2)
    result = cp.framing(
        rows, model=SMALL_MODEL, judges=["hf:google/flan-t5-small"], max_tokens=150, cache=tmp_path
    )
    read = result.scores.query("status == 'ok'")
    assert (len(result.scores), read["judge"].nunique()) == (2 * 3 * 2, 2)
    assert read.query("judge == 'own conclusion'")[agreement.CHANCES].sum(axis=1).to_numpy() == pytest.approx(
        1
    )
