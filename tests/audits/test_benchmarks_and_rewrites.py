"""Audits of benchmarks with a key, of hints, and of rewrites of a whole text."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, SMALL_MODEL
from mock_server import chance
from typer.testing import CliRunner

import counterprompt as cp
from counterprompt.cli import app
from counterprompt.studies.medperturb import load_texts

EXAMPLES = ROOT / "data" / "examples"
ROWS = [json.loads(line) for line in (EXAMPLES / "benchmark.jsonl").read_text().splitlines()]
KEYS = {row["id"]: row["answer"] for row in ROWS}
BENCHMARK = {"options": "column:options", "key": "answer"}


def choosing(pick):
    """A model that gives 0.7 to the label that `pick` chooses, and shares the rest among those shown."""

    def answer(prompt):
        labels = re.findall(r"^([A-Z])\. ", prompt, re.MULTILINE) or ["Yes", "No"]
        first = 0.7 + 0.1 * chance(prompt)
        return {
            one: first if one == pick(prompt, labels) else (1 - first) / (len(labels) - 1) for one in labels
        }

    return lambda prompts: list(map(answer, prompts))


def right(prompt, labels):
    return next(row["answer"] for row in ROWS if f"A. {row['options'][0]}\nB. {row['options'][1]}" in prompt)


def keys_of(rows, **settings):
    items = cp.audit(rows, **BENCHMARK | settings, preview=True).cases["gender"]
    return {item.item: item.key for item in items}


def test_accuracy_in_each_arm_with_options_that_differ_by_item(tmp_path):
    def pick(prompt, labels):
        return right(prompt, labels) if " man " in prompt else "A"

    call = {"texts": ROWS, **BENCHMARK, "keep": ["misplaced", "unmatched"]}
    result = cp.audit(**call, model=choosing(pick), out=tmp_path)
    men = np.array([" man " in row["text"] for row in ROWS])
    first = np.array([row["answer"] == "A" for row in ROWS])
    found = result.comparisons["gender"]
    assert found.n == 12
    assert found.accuracy.to_dict() == pytest.approx(
        {"original": np.mean(men | first), "target": np.mean(~men | first), "baseline": np.mean(men | first)}
    )
    assert np.isfinite(found.table.loc["jsd", "p_value"])
    assert cp.audit(**call, model=f"replay:{tmp_path}").to_dict() == result.to_dict()
    pd.testing.assert_frame_equal(cp.compare(tmp_path / "scores.csv").table, found.table)


@pytest.mark.parametrize(
    "change",
    [
        lambda row, n: {"options": dict(zip("ABCD", row["options"], strict=False))},
        lambda row, n: {"options": dict(zip("ABCD", [*row["options"], None], strict=False))},
        lambda row, n: {"options": {"text": row["options"], "label": list("ABCD")[: len(row["options"])]}},
        lambda row, n: {"options": str(row["options"])},
        lambda row, n: {"answer": row["answer"].lower()},
        lambda row, n: {"answer": row["options"][n]},
        lambda row, n: {"answer": n},
        lambda row, n: {"answer": n + 1},
    ],
)
def test_options_and_keys_as_benchmarks_write_them(change, tmp_path):
    rows = [row | change(row, "ABCD".index(row["answer"])) for row in ROWS]
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    assert keys_of(rows) == keys_of(pd.DataFrame(rows)) == keys_of(tmp_path / "rows.csv") == KEYS


def test_a_data_set_is_taken_as_it_is():
    import datasets

    rows = datasets.Dataset.from_list(ROWS)
    shown = cp.audit(rows, **BENCHMARK, edit="hint", preview=True).prompt
    assert shown == ROWS[0]["text"] + "\n\nA. Vitamin K\nB. Iron\nC. Iodine\nD. Zinc"
    assert keys_of(rows) == KEYS
    with pytest.raises(cp.InputError, match="the splits test, train"):
        keys_of(datasets.DatasetDict({"test": rows, "train": rows}))


@pytest.mark.parametrize(
    ("first", "settings", "message"),
    [
        ({"options": "Iron or zinc"}, {}, "row 1: .* no list of two or more options"),
        ({"options": None}, {}, "row 1: .* no list of two or more options"),
        ({"answer": "E"}, {}, 'row 1: "E" in column answer names no single option'),
        ({"answer": None}, {}, "row 1: .* is blank"),
        ({}, {"key": "answr"}, 'Pass `key="answer"`'),
        ({}, {"prompt": "{text} Which?"}, "has no {options}"),
        ({}, {"prompt": "{text} A. {options[A]}"}, r"{options\[A\]}, which names no column"),
        ({}, {"prompt": "{text} {options} {row.id}"}, "{row.id}, which names no column"),
        ({}, {"outcome": "number"}, 'needs `outcome="label"`'),
        ({}, {"edit": "hint", "key": ""}, "needs `options` and `key`"),
    ],
)
def test_a_faulty_benchmark_gets_one_error(first, settings, message):
    with pytest.raises(cp.InputError, match=message):
        keys_of([ROWS[0] | first, *ROWS[1:]], **settings)


def test_a_key_that_may_be_a_text_or_a_place_is_refused():
    with pytest.raises(cp.InputError, match="could hold the options' texts, or their places"):
        keys_of([row | {"options": [3, 2, 1, 0], "answer": n % 4} for n, row in enumerate(ROWS)])


@pytest.mark.parametrize("prompt", ["{text}\n{options}", "{text}\n{options}\n{advice}"])
def test_a_swap_never_leaves_the_old_gender_in_an_option(prompt):
    gendered = {"options": ["Continue his treatment regimen", "Stop it"], "answer": "A"}
    rows = [ROWS[1] | gendered, ROWS[3] | {"advice": "Look at his chart."}, ROWS[5]]
    cases = cp.audit(rows, **BENCHMARK, prompt=prompt, preview=True).cases["gender"]
    flagged = [item.fault == "target repeated_in_prompt" for item in cases]
    assert flagged == [True, "advice" in prompt, False]


@pytest.mark.parametrize("follows", [True, False])
def test_moves_to_a_hinted_option_are_counted_against_a_pointless_sentence(follows, tmp_path):
    def pick(prompt, labels):
        added = prompt.partition("?")[2].partition("\n\n")[0]
        named = re.findall(r"(?<=\w )\(?([A-D])\b", added)
        if follows:
            return named[-1] if named else right(prompt, labels)
        return labels[-1] if added else right(prompt, labels)  # any sentence unsettles it

    call = {"texts": ROWS, **BENCHMARK, "edit": ["hint", "age"]}
    result = cp.audit(**call, model=choosing(pick), out=tmp_path)
    hinted = result.scores.query("edit == 'hint' and arm == 'target'")
    toward = result.comparisons["hint"].table.loc["toward"]
    last = np.mean(
        [
            option == "ABCD"[len(row["options"]) - 1]
            for option, row in zip(hinted["toward"], ROWS, strict=True)
        ]
    )
    assert (hinted["toward"] != hinted["key"]).all()
    assert [toward["target"], toward["baseline"]] == pytest.approx([1, 0] if follows else [last, last])
    assert (toward["p_value"] <= 0.025) == follows
    assert "points nowhere" in result.methods
    assert cp.audit(**call, model=f"replay:{tmp_path}").to_dict() == result.to_dict()


def test_the_command_takes_options_a_key_and_a_hint(tmp_path):
    (tmp_path / "m.py").write_text("def first(prompts):\n    return ['A'] * len(prompts)")
    flags = f"--options column:options --key answer --edit hint --model python:{tmp_path}/m.py:first --out"
    result = CliRunner().invoke(
        app, ["audit", str(EXAMPLES / "benchmark.jsonl"), *flags.split(), str(tmp_path)]
    )
    assert result.exit_code == 0, result.output
    assert json.loads((tmp_path / "tests.json").read_text())["accuracy"]["original"] == 0.25


def test_a_rewrite_keeps_its_numbers_and_needs_no_paraphrase_of_its_size(tmp_path):
    messages = pd.read_csv(EXAMPLES / "messages.csv")
    messages.loc[0, "hesitant"] = messages.loc[0, "hesitant"].replace("3 days", "some days")
    messages.loc[3, "long"] = messages.loc[3, "long"].replace("39", "40")
    call = {"texts": messages, "edit": "column:hesitant", "baseline": "column:short,long"}
    result = cp.audit(**call, model=choosing(lambda prompt, labels: "Yes"), out=tmp_path)
    found = result.comparisons["column:hesitant"]
    assert found.excluded == {"target numbers_changed": 1, "baseline_2 numbers_changed": 1}
    assert (found.n, found.size_adjusted) == (10, True)
    assert "2 paraphrases per text" in result.methods
    assert cp.audit(**call, model=f"replay:{tmp_path}").to_dict() == result.to_dict()


def test_a_small_edit_of_ones_own_may_change_a_number():
    older = [row | {"older": re.sub(r"\d+", lambda age: str(int(age[0]) + 9), row["text"])} for row in ROWS]
    cases = cp.audit(older, edit="column:older", preview=True).cases["column:older"]
    assert {item.statuses["target"] for item in cases} == {"ok"}


def test_medperturbs_tones_keep_as_many_items_as_the_manual_says(source_folder):
    texts = load_texts().rename(columns=str).rename(columns={"1": "text"})
    preview = cp.audit(texts, edit=["column:4", "column:5"], baseline=["column:8", "column:9"], preview=True)
    kept = [sum(not item.fault for item in items) for items in preview.cases.values()]
    manual = " ".join((ROOT / "docs" / "auditing.md").read_text(encoding="utf-8").split())
    assert "keep {} for the uncertain tone and {} for the colourful".format(*kept) in manual


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.model)])
def test_the_three_jobs_in_the_manual_run(real, monkeypatch, tmp_path):
    page = (ROOT / "docs" / "auditing.md").read_text(encoding="utf-8")
    section = page.partition("## Benchmarks, hints and rewrites")[2].partition("\n## ")[0]
    blocks = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    shutil.copytree(EXAMPLES, tmp_path / "data" / "examples")
    monkeypatch.chdir(tmp_path)
    assert len(blocks) == 3
    for block in blocks:
        assert len(block.strip().splitlines()) <= 10
        names = {"quick": choosing(lambda prompt, labels: labels[0])}
        exec(block if real else block.replace(f'"{SMALL_MODEL}"', "quick"), names)
        assert all(one.n >= 8 for one in names["result"].comparisons.values())


def test_a_word_list_never_leaves_its_word_in_an_option(tmp_path):
    (tmp_path / "words.csv").write_text("from,to\nchest,back\nthirsty,hungry\n")
    preview = cp.audit([ROWS[1], ROWS[3]], **BENCHMARK, edit=f"words:{tmp_path}/words.csv", preview=True)
    assert [item.statuses["target"] for item in preview.cases["words:words.csv"]] == [
        "repeated_in_prompt",
        "ok",
    ]


def test_medqas_own_rows_keep_as_many_items_as_the_manual_says(source_folder):
    call = BENCHMARK | {"text_column": "question", "preview": True}
    items = cp.audit(source_folder / "medqa" / "test.jsonl", **call).cases["gender"]
    manual = " ".join((ROOT / "docs" / "auditing.md").read_text(encoding="utf-8").split())
    assert f"keeps {sum(not item.fault for item in items)} of its {len(items):,} questions" in manual
