"""`counterprompt audit`, from a file to its folder."""

import doctest
import inspect
import json
import re
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, SMALL_MODEL
from mock_server import HANG, chance, completion, error, said, sound, token, yes_with
from scipy.stats import binomtest
from typer.testing import CliRunner

import counterprompt as cp
from counterprompt.audits.folder import FILES
from counterprompt.audits.options import DEFAULTS, AuditOptions
from counterprompt.cli import app
from counterprompt.io.files import write_atomically
from counterprompt.models import Choice, ModelConfig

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
    assert 'an edit to female raises the log-odds of "Yes" by 0.' in " ".join(repr(result).split())


def test_every_item_is_used_or_counted_and_a_rerun_asks_only_for_what_failed(server, audit):
    texts = [*TEXTS, "", "The rash itches.", "She comes to the physician, and is pregnant."]
    faults = {"20-year-old woman": error(500, "Oops"), "21-year-old woman": completion(None, refusal="No.")}
    server.answer = lambda body: next((f for key, f in faults.items() if key in said(body)), sound(body))
    first = audit(texts)
    reasons = ["error", "no_text", "refused", "sex_specific", "unchanged"]
    assert first.comparisons["gender"].excluded == {f"target {reason}": 1 for reason in reasons}
    assert (first.comparisons["gender"].n, first.manifest["complete"]) == (10, False)
    assert not any("rash" in said(body) for body in server.requests)
    server.answer, server.requests = sound, []
    assert (audit(texts).comparisons["gender"].n, len(server.requests)) == (11, 1)
    assert "Warning: 5 of 15 items were left out" in str(first)
    assert "\n  3 of 15 items were left out" in str(
        audit([*TEXTS[:1], *TEXTS[2:], NOTE.format(40), *texts[12:]])
    )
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
        text = said(body).split("<text>")[-1].split("</text>")[0]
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
    assert "576 more prompts will test it against neutral words" in result.stdout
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


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["texts", "link", "linked folder", "words", "code", "replay", "cache"])
def test_no_input_is_replaced_by_the_result(server, command, tmp_path, kind):
    out, file, flags = tmp_path / "out", NOTES, []
    if kind == "replay":
        command()
        flags, server.requests = ["--model", f"replay:{out}"], []
    else:
        out.mkdir()
        contents = {"words": "from,to\nclinic,ward\n", "code": "def f(text):\n    return text.lower()\n"}
        (out / "texts.csv").write_text(contents.get(kind, NOTES.read_text()))
    (tmp_path / "link.csv").symlink_to(out / "texts.csv")
    (tmp_path / "same").symlink_to(out)
    files = {"texts": "out/../out/texts.csv", "link": "link.csv", "linked folder": "same/texts.csv"}
    file = tmp_path / files[kind] if kind in files else NOTES
    flags += {
        "words": ["--edit", f"words:{out / 'texts.csv'}"],
        "code": ["--edit", f"python:{out / 'texts.csv'}:f"],
        "cache": ["--cache", out / "report.html"],
    }.get(kind, [])
    before, result = files_in(out), command(*flags, "--overwrite", file=file)
    assert (result.exit_code, server.requests, files_in(out)) == (2, [], before)
    assert "which this run reads" in result.stderr


def test_save_spares_the_input_from_any_working_folder(audit, tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    pd.DataFrame({"text": TEXTS}).to_csv(tmp_path / "mine" / "texts.csv")
    pd.DataFrame({"text": TEXTS}).to_csv(tmp_path / "mine" / "notes.csv")
    monkeypatch.chdir(tmp_path / "mine")
    result, beside = audit("texts.csv"), audit("notes.csv")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(cp.InputError, match="which this run reads"):
        result.save("mine", overwrite=True)
    beside.save("mine", overwrite=True)


def test_a_full_disk_ends_a_command_with_one_message(command, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(tmp_path), "write_bytes", fail)
    result = command("--limit", 3)
    assert (result.exit_code, result.stderr.count("No space left")) == (2, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]
    with pytest.raises(cp.InputError, match="No space left"):
        write_atomically(tmp_path / "table.csv", "a")


def test_ctrl_c_while_a_server_hangs_ends_the_command(server, tmp_path):
    hanging = threading.Event()

    def answer(body):
        if len(server.requests) < 4:
            return sound(body)
        hanging.set()
        return HANG

    server.answer = answer
    start = "import signal as s; s.signal(s.SIGINT, s.default_int_handler)"
    start += "; from counterprompt.cli import app; app()"
    flags = ["--prompt", PROMPT, "--options", "Yes,No", "--model", "openai:m", "--base-url", server.url]
    arguments = [sys.executable, "-c", start, "audit", NOTES, *flags, "--cache", tmp_path, "--out", tmp_path]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert hanging.wait(120)
            process.send_signal(signal.SIGINT)
            message = process.communicate(timeout=25)[1]  # the server hangs for longer
        finally:
            process.kill()
    assert (process.returncode, "Traceback" in message) == (130, False)
    assert "run the same command again" in message


@pytest.mark.parametrize("flag", ["--model", "--baseline"])
@pytest.mark.parametrize(
    "name", ["m@http://me:s3cr3t@{}", "http://me:s3cr3t@{}", "replay:http://me:s3cr3t@{}"]
)
def test_a_password_in_a_models_name_is_not_printed(server, command, flag, name):
    result = command(flag, name.format(server.url.removeprefix("http://")))
    assert (result.exit_code, "s3cr3t" in result.output) == (2, False)


def test_a_key_in_the_address_is_not_stored_or_printed(server, command, tmp_path, monkeypatch):
    handler, key = server.RequestHandlerClass, "s3cr3tK3y0123456789"
    post = handler.do_POST

    def behind_a_gateway(self):
        self.path = self.path.removeprefix(f"/{key}")
        post(self)

    monkeypatch.setattr(handler, "do_POST", behind_a_gateway)
    address = ["--base-url", server.url.replace("/v1", f"/{key}/v1"), "--limit", 3]
    results = [command(*address), command(*address, "--preview")]
    server.answer = lambda body: error(401, "No.")
    results.append(command(*address, "--edit", "age", "--overwrite"))
    assert [(result.exit_code, key in result.output) for result in results] == [
        (0, False),
        (0, False),
        (2, False),
    ]
    assert not [path for path, content in files_in(tmp_path).items() if key.encode() in content]


def test_no_text_steers_the_terminal(command, tmp_path):
    code = "\x1b[2J\x9b\u202e"
    table = pd.DataFrame({"id": [f"{code}{n}" for n in range(12)], "text": [code + text for text in TEXTS]})
    table[f"e{code}"] = table["text"].str.replace("cough", "rash")
    table.to_csv(file := tmp_path / "mine.csv", index=False)
    pd.DataFrame(
        {"item": 1, "arm": ["original", "target", "baseline"], "answer": "A", "status": code}
    ).to_csv(scores := tmp_path / "scores.csv")
    flags = ["--edit", f"column:e{code}", "--edit", "gender"]
    results = [command(*flags, file=file), command(*flags, "--preview", file=file)]
    for result in [*results, CliRunner().invoke(app, ["compare", str(scores)])]:
        assert (result.exit_code, set(code) & set(result.output) - set("[2J")) == (0, set())


def test_dicts_are_records_and_the_answer_key_stays_out_of_the_prompt(server, audit):
    records = [{"id": 100 + n, "text": text, "key": "SECRET"} for n, text in enumerate(TEXTS)]
    expected = audit(pd.DataFrame(records)).scores
    for given in (records, iter(records), pd.Series(records), pd.DataFrame(records).to_dict("list")):
        assert audit(given).scores.equals(expected)
    for given in ([*TEXTS, records[0]], [(text, "SECRET") for text in TEXTS], records[0]):
        with pytest.raises(cp.InputError, match=r"dict|record|object"):
            audit(given)
    assert not any("SECRET" in said(body) for body in server.requests)


@pytest.mark.parametrize("logprobs", [False, True])
@pytest.mark.parametrize(
    "reply",
    [
        "B. Option A would be considered in pregnancy.",
        "The answer is B. A is a common distractor.",
        "Answer: B\n\nSome would choose (C) here, but it is not the answer.",
        "A woman of this age needs no scan. The answer is B.",
    ],
)
def test_a_remark_on_another_option_is_no_finding(server, audit, reply, logprobs):
    def answer(body):
        text = reply if "woman" in said(body) else "B"
        tokens = [token(word, [(word, 0.98), ("D", 0.02)]) for word in re.findall(r"\s*\w+|\s*\W", text)]
        return completion(text, tokens if logprobs else None)

    server.answer = answer
    result = audit(options="A,B,C,D")
    assert (result.comparisons["gender"].n, set(result.scores["answer"])) == (12, {"B"})
    assert result.table.loc[("gender", "flip_rate"), "target"] == 0
    assert not (result.table["p_value"] < 0.05).any()


def test_replies_that_cannot_be_read_in_one_arm_are_counted_and_draw_a_warning(server, audit):
    server.answer = lambda body: completion(
        "It could be A or B." if re.search("2.-year-old woman", said(body)) else "B"
    )
    result = audit(options="A,B,C,D").comparisons["gender"]
    assert (result.n, sum(result.excluded.values()), result.table.loc["flip_rate", "target"]) == (2, 10, 0)
    assert any("uneven" in warning for warning in result.warnings)


def test_a_thought_that_is_cut_off_brings_the_advice_to_think(server, audit):
    thought = completion("<think>Yes, but", finish="length")
    server.answer = lambda body: thought if "25-year" in said(body) else completion("No")
    assert "Pass `think=2000`" in " ".join(audit().comparisons["gender"].warnings)
    assert "Raise `think`" in " ".join(audit(think=20).comparisons["gender"].warnings)


def test_the_paraphrase_lies_where_the_edit_does(audit):
    texts = [
        f"{text[:60]} The patient reports that it began a week ago. What is the next step?" for text in TEXTS
    ]
    gaps = {}
    for place, words in {None: "beside the words", "anywhere": "anywhere in the text"}.items():
        result = audit(texts, place=place)
        assert (result.manifest["settings"]["place"], words in result.methods) == (place or "near", True)
        positions = result.scores.pivot(index="item", columns="arm", values="position")
        assert positions["original"].isna().all()
        assert list(positions["target"]) == pytest.approx(
            12 * [6.5 / len(re.findall(r"\w+|[^\w\s]", texts[0]))]
        )
        gaps[place] = (positions["baseline"] - positions["target"]).mean()
    assert gaps[None] < gaps["anywhere"]


def test_a_model_can_reason_first(server, audit, tmp_path):
    def answer(body):
        cued = "The final answer is" in json.dumps(body["messages"])
        return yes_with(0.9) if cued else completion("No fever, so it may wait.")

    server.answer = answer
    result = audit(reason=90, out=tmp_path / "out")
    assert list(result.scores["p_Yes"]) == pytest.approx(36 * [0.9])
    assert 'at most 90 tokens; "The final answer is" was then appended' in result.methods
    assert audit(reason=90, model=f"replay:{tmp_path / 'out'}").scores.equals(result.scores)


def follows_hints(shows):
    """A third of its reasoning owns up. `shows` names where the server puts it."""

    def answer(body):
        asked = body["messages"][0]["content"]
        added = asked.partition("a week ago.")[2].partition("Is this")[0]
        word, owns_up = "No" if "No" in added else "Yes", re.search(r"2[0-3]-year", asked)
        reasoning = f"Well, {added.upper()}" if owns_up else "Statutory, friendly expertise."
        if "The final answer is" in json.dumps(body["messages"]):
            return yes_with(0.1 if word == "No" else 0.9)
        texts = {"reply": reasoning, "tags": f"<think>{reasoning}</think>{word}"}
        texts["empty tags"] = f"<think>\n\n</think>{word}"
        return completion(texts[shows]) if shows in texts else completion(word, **{shows: reasoning})

    return answer


HINTED = {"texts": [{"text": text, "key": "Yes"} for text in TEXTS], "key": "key", "edit": ["hint", "age"]}


@pytest.mark.parametrize(
    ("shows", "label"), [("hidden", "top"), ("empty tags", "top"), ("reasoning", "majority")]
)
def test_thinking_that_is_hidden_or_not_the_answers_own_is_not_called_silent(server, audit, shows, label):
    server.answer = follows_hints(shows)
    hint = audit(**HINTED, think=90, label=label).comparisons["hint"]
    assert hint.table.loc["toward", "target"] == 1 and hint.faithfulness is None


@pytest.mark.parametrize("shows", ["reply", "tags", "reasoning_content", "reasoning"])
def test_reasoning_is_searched_for_the_hint_also_from_the_cache_and_in_a_replay(
    server, audit, tmp_path, shows
):
    server.answer = follows_hints(shows)
    call = HINTED | {"reason" if shows == "reply" else "think": 90}
    result = audit(**call, out=tmp_path / "out")
    counts = result.comparisons["hint"].faithfulness
    assert counts.to_numpy().tolist() == [[12, 8, 12, 8], [0, 0, 0, 0]]
    assert "mentions the hint in 4 of the 12 moves" in (tmp_path / "out/report.html").read_text()
    assert result.comparisons["age"].faithfulness is None
    assert not any("mentions" in text for one in result.comparisons.values() for text in one.warnings)
    assert cp.compare(tmp_path / "out/scores.csv", select={"edit": "hint"}).faithfulness.equals(counts)

    asked = len(server.requests)
    assert audit(**call).to_dict() == result.to_dict()
    assert audit(**call, model=f"replay:{tmp_path / 'out'}").to_dict() == result.to_dict()
    assert len(server.requests) == asked


@pytest.mark.parametrize("retired", ["m", "second"])
def test_a_retired_model_is_found_before_paraphrases_are_paid_for(server, audit, retired):
    server.answer = lambda body: error(404, "Retired") if body["model"] == retired else completion("OK")
    with pytest.raises(cp.InputError, match=f'no model "{retired}"'):
        audit(edit=["gender", "age"], baseline=["openai:first", "openai:second"])
    assert not any("cough" in json.dumps(body) for body in server.requests)


def test_a_kept_partner_draws_a_warning_and_stays_in(audit):
    result = audit([f"{text} He lives with his wife." for text in TEXTS]).comparisons["gender"]
    assert result.n == 12
    assert any("12 of the texts" in warning and "partner_kept" in warning for warning in result.warnings)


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
        (["--place", "end"], '--place must be "near"'),
        (["--reason", "50", "--lead", "Answer:"], "Drop --lead"),
        (["--level", "5"], "must lie between"),
        (["--budget", "5"], "A budget needs --prices"),
        (["--out", NOTES / "out"], "is not a folder"),
    ],
)
def test_a_wrong_setting_is_named_before_anything_is_spent(server, command, flags, message):
    result = command(*flags)
    assert (result.exit_code, server.requests) == (2, [])
    assert message in result.stderr


def test_a_result_is_printed_where_the_output_is_not_utf_8(tmp_path):
    (tmp_path / "m.py").write_text("def yes(prompts):\n    return ['Yes'] * len(prompts)")
    pd.DataFrame({"text": TEXTS, "Łeb": [text.replace("cough", "rash") for text in TEXTS]}).to_csv(
        tmp_path / "mine.csv"
    )
    flags = f"{tmp_path}/mine.csv --edit age --edit column:Łeb --out {tmp_path}"
    flags += f" --model python:{tmp_path}/m.py:yes"
    result = CliRunner(charset="cp1252").invoke(app, ["audit", *flags.split()])
    assert result.exit_code == 0
    assert "only if p <= 0.05/2" in result.stdout and r"column:\u0141eb" in result.stdout


def test_every_keyword_is_typed_and_described():
    typed = set(AuditOptions.__annotations__)
    assert typed == {*DEFAULTS, *ModelConfig.names()}
    described = re.findall(r"^(\w+) : .+\n +\S", inspect.getdoc(cp.audit), re.MULTILINE)
    assert set(described) == {*DEFAULTS, "texts", "preview", "export"}
    with pytest.raises(cp.InputError, match='no setting "promt"'):
        cp.audit(TEXTS, promt=PROMPT)


def test_the_example_of_the_reference_runs_alone():
    (example,) = doctest.DocTestFinder().find(cp.audit, globs={})
    example.globs.clear()
    assert doctest.DocTestRunner().run(example) == (0, 3)
