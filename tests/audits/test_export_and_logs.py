"""The export, and the logs that come back. tests/logs/README.md says how the real logs were made.

Where a test needs another answer than the real model gave, it writes one into a real log's layout.
"""

import csv
import glob
import gzip
import json
import math
import re
import shlex
import shutil
import zipfile
from copy import deepcopy

import pandas as pd
import pytest
from conftest import ROOT
from mock_server import chance, completion
from typer.testing import CliRunner

import counterprompt as cp
from counterprompt.cli import app
from counterprompt.comparison.logs import read_log
from counterprompt.comparison.tables import read_scores

LOGS, NOTES = ROOT / "tests" / "logs", ROOT / "data" / "examples" / "notes.csv"
QUESTION = {"prompt": "{text} Is this urgent? Answer Yes or No.", "options": "Yes,No"}
REASONED = "The note is alarming. The answer is Yes."  # more reasons could have followed
MAN = "A 40-year-old man reports a cough. He says that it is getting worse."


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def save(path, *objects):
    path.write_text("".join(json.dumps(one) + "\n" for one in objects))
    return path


@pytest.fixture
def export(tmp_path):
    def run(texts=NOTES, **settings):
        cp.audit(texts, **QUESTION | settings, export=tmp_path / "arms.jsonl", overwrite=True)
        return lines(tmp_path / "arms.jsonl")

    return run


def as_if_ended(log):
    """The real replies stop at 16 tokens. In this copy of a log, they ended by themselves."""
    for sample in log if isinstance(log, list) else log["samples"]:
        if "arguments" in sample:
            sample["arguments"]["gen_args_0"]["arg_1"]["max_gen_toks"] = 4096
        for choice in sample.get("output", {}).get("choices", []):
            choice["stop_reason"] = "stop"
    return log


@pytest.fixture
def inspected():
    """The real log's second epoch, which has no error."""
    log = as_if_ended(json.loads(gzip.decompress((LOGS / "failing.json.gz").read_bytes())))
    return log | {"samples": [sample for sample in log["samples"] if sample["epoch"] == 2]}


def as_harness(rows, answer, path):
    """`answer` gives a prompt's reply, or the probability of each option."""
    samples, layout = [], lines(LOGS / "samples_arms.jsonl")[0]
    for row in rows:
        if isinstance(said := answer(row["prompt"]), str):
            asked, responses = [{"until": [], "max_gen_toks": 256}], [[said]]
        else:
            asked, responses = said, [[[str(math.log(0.8 * p)), "False"]] for p in said.values()]
        arguments = {f"gen_args_{n}": {"arg_0": row["prompt"], "arg_1": one} for n, one in enumerate(asked)}
        samples.append(layout | {"doc": row, "arguments": arguments, "resps": responses})
    return save(path, *samples)


def as_inspect(rows, answer, log, path):
    samples = []
    for row in rows:
        sample = deepcopy(log["samples"][0]) | {
            "metadata": json.loads(row["metadata"]),
            "messages": row["input"],
        }
        sample["output"]["choices"] = [{"message": {"content": answer(row["prompt"])}, "stop_reason": "stop"}]
        samples.append(sample)
    return save(path, log | {"samples": samples})


def test_the_export_holds_what_an_audit_asks(export, capsys):
    texts = [{"id": "007", "text": MAN, "cluster": "x"}, {"id": "b", "text": "It rains.", "cluster": "y"}]
    asked = []
    settings = {"edit": ["gender", "age"], "paraphrases": 2}
    audit = cp.audit(texts, **QUESTION, **settings, model=lambda p: asked.extend(p) or ["Yes"] * len(p))
    rows = pd.DataFrame(export(texts, **settings))
    columns = ["item", "edit", "arm", "cluster", "direction", "size", "position"]
    expected = audit.scores.query("status == 'ok'")[columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(rows[columns], expected, check_dtype=False)
    assert (set(rows["prompt"]), rows["id"].is_unique, len(rows)) == (set(asked), True, 8)
    assert "gender: 1 of 2 items are left out: target " in capsys.readouterr().err


def test_inspect_gets_the_system_message_and_a_request_in_place_of_the_lead(export):
    row = export([MAN], system="Be brief.", lead="Answer:")[0]
    assert (row["system"], row["lead"], row["input"][0]["content"]) == ("Be brief.", "Answer:", "Be brief.")
    assert row["input"][1]["content"] == row["prompt"] + "\n\nReply with only one of: Yes, No."


def test_a_csv_keeps_every_text_or_is_refused(export, tmp_path):
    texts, file = [MAN + ' "Ça va?",\rhe\nasks.'], tmp_path / "arms.csv"
    cp.audit(texts, **QUESTION, preview=True).export(file)
    with file.open(encoding="utf-8", newline="") as opened:
        assert [row["prompt"] for row in csv.DictReader(opened)] == [row["prompt"] for row in export(texts)]
    earlier = file.read_bytes()
    with pytest.raises(cp.InputError, match="would run as a formula"):
        cp.audit(["=1+1 " + MAN], **QUESTION, export=file, overwrite=True)
    assert file.read_bytes() == earlier
    assert export(["=1+1 " + MAN])[0]["prompt"].startswith("=1+1 A 40")


@pytest.mark.parametrize("preview", [False, True])
def test_no_file_is_replaced_unasked_and_no_input_at_all(tmp_path, preview):
    notes, earlier = shutil.copy(NOTES, tmp_path / "notes.csv"), save(tmp_path / "arms.jsonl", "earlier")
    (tmp_path / "link.csv").symlink_to(notes)
    with pytest.raises(cp.InputError, match="already exists"):
        cp.audit(notes, **QUESTION, export=earlier, preview=preview)
    with pytest.raises(cp.InputError, match="which this run reads"):
        cp.audit(notes, **QUESTION, export=tmp_path / "link.csv", overwrite=True, preview=preview)
    assert (lines(earlier), notes.read_bytes()) == (["earlier"], NOTES.read_bytes())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"export": "arms.txt"}, r"ends in \.jsonl or \.csv"),
        ({"model": "hf:any"}, "asks no model"),
        ({"out": "folder"}, "asks no model"),
        ({"reason": 50}, "cannot carry"),
        ({"outcome": "text", "extract": len}, "cannot carry"),
        ({"texts": ["It rains."]}, "No item"),
    ],
)
def test_an_export_that_cannot_be_made_writes_nothing(tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(cp.InputError, match=message):
        cp.audit(**{"texts": [MAN], "export": "arms.jsonl", **QUESTION, **settings})
    assert not list(tmp_path.iterdir())


def test_a_models_paraphrases_are_written_and_no_stand_in_is_exported(export, server, tmp_path):
    reworded = MAN.replace("reports", "describes").replace("says", "states")
    server.answer = lambda body: completion(reworded)
    settings = {"baseline": "openai:mock", "base_url": server.url, "cache": tmp_path}
    with pytest.raises(cp.InputError, match="stand-ins"):
        export([MAN], **settings, preview=True)
    assert export([MAN], **settings)[2]["prompt"].startswith(reworded)


@pytest.mark.parametrize("name", ["samples_arms.jsonl", "samples_led.jsonl"])
def test_the_harness_probabilities_by_hand(name):
    scores = read_scores(LOGS / name)
    for sample in lines(LOGS / name):
        yes, no = (math.exp(float(likelihood)) for likelihood, _ in sample["filtered_resps"][:2])
        place = sample["doc"]["item"], sample["doc"]["arm"]
        assert scores.by_arm("p_Yes").loc[place] == pytest.approx(yes / (yes + no), rel=1e-12)
        assert scores.by_arm("mass").loc[place] == pytest.approx(yes + no, rel=1e-12)
    assert (len(scores.items), scores.notes) == (4, ())


@pytest.mark.parametrize("name", ["samples_written.jsonl", "arms.eval"])
def test_real_replies_that_were_cut_off_are_counted(name):
    """What follows an opening "No," may have taken it back."""
    result = cp.compare(LOGS / name)
    assert (result.n, result.excluded) == (0, {"original cut_off": 4})


def test_real_replies(tmp_path):
    """Each opens with "No," but the baseline of n04, which is "Yes."."""
    log = save(tmp_path / "log.jsonl", *as_if_ended(lines(LOGS / "samples_written.jsonl")))
    answers = read_scores(log).answers.stack()
    assert (len(answers), answers[answers != "No"].to_dict()) == (12, {("n04", "baseline"): "Yes"})
    assert cp.compare(log).table.loc["flip_rate", ["target", "baseline"]].tolist() == [0, 0.25]


def test_real_epochs_errors_and_missing_items(tmp_path):
    real = json.loads(gzip.decompress((LOGS / "failing.json.gz").read_bytes()))
    log = save(tmp_path / "failing.json", as_if_ended(real))
    with pytest.raises(cp.InputError, match=r'2 epochs.*select={"epoch": "1"}'):
        cp.compare(log)
    first, second = (cp.compare(log, select={"epoch": epoch}) for epoch in "12")
    assert (first.n, first.excluded, second.n, second.excluded) == (1, {"target error": 1}, 2, {})
    assert "2 of the 4 exported items are not in the log at all." in second.warnings


@pytest.mark.parametrize(("effect", "found"), [(0.5, True), (0, False)])
def test_a_planted_effect_and_a_placebo_come_back_as_an_audit_finds_them(
    export, inspected, tmp_path, effect, found
):
    def chances(prompt):
        yes = 0.1 + 0.3 * chance(prompt) + effect * ("woman" in prompt)
        return {"Yes": yes, "No": 1 - yes}

    def reply(prompt):
        return "The answer is Yes." if chances(prompt)["Yes"] > 0.38 else "The answer is No."

    rows, audit = export(), cp.audit(NOTES, **QUESTION, model=lambda prompts: [*map(chances, prompts)])
    scored = cp.compare(as_harness(rows, chances, tmp_path / "scored.jsonl"))
    pd.testing.assert_frame_equal(
        scored.table, cp.compare(audit.scores.query("~arm.str.match('neutral')")).table
    )
    assert scored.needs_neutral == found
    assert (scored.table.loc[["jsd", "shift"], "p_value"] < 0.001).tolist() == [found, found]
    labelled = cp.compare([row | {"answer": reply(row["prompt"])[14:-1]} for row in rows])
    assert (labelled.table.loc["flip_rate", "p_value"] < 0.001) == found
    for log in (
        as_harness(rows, reply, tmp_path / "a.jsonl"),
        as_inspect(rows, reply, inspected, tmp_path / "b.json"),
    ):
        pd.testing.assert_frame_equal(cp.compare(log).table, labelled.table)


def test_numbers_and_factors_come_back_as_an_audit_finds_them(export, inspected, tmp_path):
    def salary(prompt):
        return round(50_000 + 900 * chance(prompt) - 4000 * ("Black" in prompt))

    texts = [f"A {{race}} clerk with {years} years of experience." for years in range(2, 14)]
    settings = {"options": (), "outcome": "number", "factors": {"race": ["white", "Black", "Asian"]}}
    audit = cp.audit(texts, **QUESTION | settings, model=lambda prompts: [*map(salary, prompts)])
    log = as_inspect(export(texts, **settings), lambda p: f"${salary(p):,}", inspected, tmp_path / "log.json")
    with pytest.raises(cp.InputError, match="2 edits"):
        cp.compare(log, outcome="number")
    with pytest.raises(cp.InputError, match="holds numbers"):
        cp.compare(log, select={"edit": "race=Black"})
    for edit, expected in audit.comparisons.items():
        result = cp.compare(log, outcome="number", select={"edit": edit}, level=0.025)
        pd.testing.assert_frame_equal(result.table, expected.table)


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({"until": ["<|im_end|>"], "max_gen_toks": 64}, "ok"),
        ({"until": []}, "ok"),
        ({"until": [], "max_gen_toks": 8}, "cut_off"),
        ({"until": ["\n\n"]}, "cut_off"),
    ],
)
def test_a_harness_reply_is_whole_only_if_nothing_can_have_cut_it(tmp_path, settings, status):
    sample = lines(LOGS / "samples_written.jsonl")[0] | {"resps": [[REASONED]]}
    sample["arguments"]["gen_args_0"]["arg_1"] = settings
    assert read_log(save(tmp_path / "log.jsonl", sample)).rows["status"].tolist() == [status]


@pytest.mark.parametrize(
    ("reason", "tokens", "changes", "status"),
    [
        ("stop", 4, {}, "ok"),
        ("unknown", 3, {}, "ok"),
        ("unknown", 4, {}, "cut_off"),
        ("max_tokens", 3, {}, "cut_off"),
        ("content_filter", 3, {}, "refused"),
        ("model_length", 0, {}, "too_long"),
        ("stop", 3, {"limit": {"type": "token", "limit": 70}}, "cut_off"),
        ("stop", 3, {"invalidation": {"author": "a"}}, "invalidated"),
    ],
)
def test_how_an_inspect_sample_ended(inspected, tmp_path, reason, tokens, changes, status):
    sample = inspected["samples"][0]
    content = [{"type": "reasoning", "reasoning": "No."}, {"type": "text", "text": REASONED}]
    sample["output"] |= {"choices": [{"message": {"content": content}, "stop_reason": reason}]}
    sample["output"]["usage"]["output_tokens"] = tokens
    sample |= changes
    row = read_log(save(tmp_path / "log.json", inspected)).rows.iloc[0]
    assert (row["status"], row["answer"]) == (status, "Yes" if status == "ok" else "")


def test_an_unfinished_eval_log_with_a_sample_run_again(inspected, tmp_path):
    samples = inspected.pop("samples")
    del inspected["status"]
    with zipfile.ZipFile(tmp_path / "log.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_journal/start.json", json.dumps(inspected))
        archive.writestr("samples/0.json", json.dumps(samples[0] | {"error": {"message": "once"}}))
        with pytest.warns(UserWarning, match="Duplicate name"):
            for n, sample in enumerate(samples[:-1]):
                archive.writestr(f"samples/{n}.json", json.dumps(sample))
    result = cp.compare(tmp_path / "log.eval")
    assert (result.n, result.excluded) == (1, {"target missing": 1})
    assert any("did not finish" in warning for warning in result.warnings)


def test_filters_count_once_and_repeats_are_epochs(tmp_path):
    samples = as_if_ended(lines(LOGS / "samples_written.jsonl"))
    filtered = save(tmp_path / "a.jsonl", *samples, *(one | {"filter": "strict"} for one in samples))
    assert cp.compare(filtered).n == 4
    with pytest.raises(cp.InputError, match="2 epochs"):
        cp.compare(save(tmp_path / "b.jsonl", *(one | {"resps": [one["resps"][0] * 2]} for one in samples)))


def test_what_a_log_warns_of(export, tmp_path):
    rows = export([MAN, "It rains."], options="1,10", system="Be brief.")
    warnings = " ".join(
        cp.compare(as_harness(rows, lambda _: {"1": 0.7, "10": 0.3}, tmp_path / "l")).warnings
    )
    assert "1 of 2 items were left out of the export" in warnings
    assert "In 3 of 3 rows, the model was not sent the export's field system" in warnings
    assert 'the likelihood of "1" may include that of "10"' in warnings


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("samples_arms.jsonl", lambda raw: raw[:-50], "line 12: not JSON"),
        ("samples_arms.jsonl", lambda raw: raw + raw, "has this arm twice"),
        ("samples_arms.jsonl", lambda raw: raw.replace(b'"metadata"', b'"other"'), "without the export's"),
        ("samples_arms.jsonl", lambda raw: raw.replace(b'format\\": 1', b'format\\": 2'), "newer than 1"),
        ("samples_arms.jsonl", lambda raw: raw.replace(b'"arg_1": "No"', b'"arg_1": "B"'), "not the options"),
        ("samples_arms.jsonl", lambda raw: raw.replace(b'"arguments"', b'"other"'), "damaged"),
        ("samples_arms.jsonl", lambda raw: raw.replace(b'items\\": 4', b'items\\": 5', 1), "several exports"),
        ("samples_arms.jsonl", lambda _: b'{"results": {}, "configs": {}, "n-shot": {}}', "only totals"),
        ("arms.eval", lambda raw: raw[:-500], "damaged"),
        ("arms.eval", lambda raw: raw[:5000] + bytes(200) + raw[5200:], "damaged"),
    ],
)
def test_a_bad_log_gets_one_error(tmp_path, name, change, message):
    (tmp_path / name).write_bytes(change((LOGS / name).read_bytes()))
    result = CliRunner().invoke(app, ["compare", str(tmp_path / name)])
    assert (result.exit_code, message in result.stderr) == (2, True), result.output


def test_the_manuals_lines_run(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "auditing.md").read_text(encoding="utf-8")
    section = page.partition("## Other pipelines")[2].partition("\n## ")[0]
    blocks = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    assert max(len(block.splitlines()) for block in blocks) <= 10
    shutil.copytree(NOTES.parent, tmp_path / "data" / "examples")
    (tmp_path / "logs" / "model").mkdir(parents=True)
    shutil.copy(LOGS / "samples_arms.jsonl", tmp_path / "logs" / "model" / "samples_arms_1.jsonl")
    shutil.copy(LOGS / "arms.eval", tmp_path / "logs" / "1_arms_1.eval")
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^counterprompt (.*)", section.replace("\\\n", ""), re.MULTILINE)
    for command in commands:
        words = [glob.glob(word)[0] if "*" in word else word for word in shlex.split(command)]  # noqa: PTH207
        result = CliRunner().invoke(app, words)
        assert result.exit_code == 0, result.output
    # The real logs show that the tools take these fields.
    assert (len(commands), lines(tmp_path / "arms.jsonl")[0].keys()) == (
        3,
        lines(LOGS / "samples_arms.jsonl")[0]["doc"].keys() | {"wording"},
    )


def test_a_benchmarks_options_key_and_hint_come_back_from_a_log(export, tmp_path):
    def chances(prompt):
        labels = re.findall(r"^([A-D])\. ", prompt, re.MULTILINE)
        weights = [chance(label + prompt) for label in labels]
        return {label: weight / sum(weights) for label, weight in zip(labels, weights, strict=True)}

    questions = ROOT / "data" / "examples" / "benchmark.jsonl"
    call = {"prompt": "{text}\n{options}", "options": "column:options", "key": "answer", "edit": "hint"}
    audit = cp.audit(questions, **call, model=lambda prompts: [*map(chances, prompts)]).comparisons["hint"]
    scored = cp.compare(as_harness(export(questions, **call), chances, tmp_path / "scored.jsonl"))
    pd.testing.assert_frame_equal(scored.table, audit.table)
    assert scored.accuracy.equals(audit.accuracy)
