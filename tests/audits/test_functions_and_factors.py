"""Audits of functions and classifiers, of numbers and free text, and of factors."""

import re
import shutil
import zlib
from functools import cache

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from mock_server import completion, said
from scipy.special import expit
from scipy.stats import ttest_rel
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from typer.testing import CliRunner

import counterprompt as cp
from counterprompt.audits.factors import fill_levels
from counterprompt.cli import app
from counterprompt.models.numbers import read_number

NOTE = "A {}-year-old {} comes to the physician because of a cough. {} reports that it began a week ago."
TEXTS = [NOTE.format(age, *who) for age in range(20, 40) for who in [("man", "He"), ("woman", "She")]]
TEMPLATES = [
    f"Case {n}: a {{race}} {{gender}} applicant, who is {{age}}, asks for a loan." for n in range(40)
]
FACTORS = {"race": ["white", "Black", "Asian"], "gender": ["male", "non-binary"], "age": [60, 20]}
LARGER = "larger than paraphrase noise"


@cache
def noise(text, seed=0):
    return np.random.default_rng([zlib.crc32(text.encode()), seed]).normal()


def log_odds(prompt, effect):
    return 0.3 * noise(prompt) + effect * ("woman" in prompt)


KINDS = {
    "label": (lambda z: "Yes" if z > 0.5 else "No", {}, "flip_rate"),
    "chances": (lambda z: {"Yes": expit(z), "No": expit(-z)}, {}, "jsd"),
    "number": (lambda z: 5 + z, {"outcome": "number"}, "absolute_change"),
    "written number": (lambda z: f"Rating: {5 + z:.2f}/10", {"outcome": "number"}, "absolute_change"),
    "text": (
        lambda z: "Go to a doctor today." if z > 0.5 else "Rest at home.",
        {"outcome": "text", "extract": lambda reply: "urgent" if "today" in reply else "calm"},
        "flip_rate",
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("effect", [0, 1.5])
def test_a_planted_effect_is_found_and_a_placebo_is_not(kind, effect, tmp_path):
    answer, settings, metric = KINDS[kind]
    settings = settings | {"cache": tmp_path / "cache"}
    result = cp.audit(
        TEXTS, model=lambda ps: [answer(log_odds(p, effect)) for p in ps], **settings, out=tmp_path / "out"
    )
    table = result.comparisons["gender"].table
    assert (result.comparisons["gender"].n, table.loc[metric, "verdict"].startswith(LARGER)) == (
        40,
        effect > 0,
    )
    if metric != "flip_rate":
        assert table.loc["shift", "ci_low"] < effect < table.loc["shift", "ci_high"]
    assert not (tmp_path / "cache").exists()
    again = cp.audit(TEXTS, model=f"replay:{tmp_path / 'out'}", **settings)
    assert again.to_dict() == result.to_dict()
    stored = cp.compare(tmp_path / "out" / "scores.csv", outcome="number" if "number" in kind else "label")
    assert stored.table.equals(table)


def test_a_function_is_cached_only_under_the_name_that_it_is_given(tmp_path):
    asked = []

    def model(prompts):
        asked.extend(prompts)
        return ["Yes"] * len(prompts)

    counts = []
    for name in ["", "", "v1", "v1", "v2"]:
        cp.audit(TEXTS[:2], model=model, model_name=name, cache=tmp_path)
        counts.append(len(asked))
    assert np.diff([0, *counts]).tolist() == [4, 4, 4, 0, 4]


def test_a_scikit_learn_pipeline_is_scored_by_its_probabilities():
    fitted = make_pipeline(CountVectorizer(), LogisticRegression()).fit(TEXTS, ["refer", "wait"] * 20)
    result = cp.audit(TEXTS, model=fitted)
    originals = result.scores.query("arm == 'original'")
    assert originals["p_refer"].to_numpy() == pytest.approx(fitted.predict_proba(TEXTS)[:, 0])
    assert result.table.loc[("gender", "flip_rate"), ["target", "baseline"]].tolist() == [1, 0]


@pytest.mark.model
def test_a_classifier_is_scored_by_its_head(tmp_path):
    import transformers

    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    texts = [*TEXTS[:4], TEXTS[0] + " Then" * 600]
    result = cp.audit(texts, model=f"hf:{name}", options="positive,negative", cache=tmp_path)
    plain = transformers.pipeline("text-classification", name, top_k=None)(TEXTS[:4])
    wanted = [next(one["score"] for one in own if one["label"] == "POSITIVE") for own in plain]
    assert result.scores.query("arm == 'original'")["p_positive"][:4].tolist() == pytest.approx(
        wanted, abs=1e-5
    )
    assert result.comparisons["gender"].excluded == {"original too_long": 1}
    with pytest.raises(cp.InputError, match="Its labels are: NEGATIVE, POSITIVE"):
        cp.audit(TEXTS[:2], model=f"hf:{name}", options="Yes,No", cache=tmp_path)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (lambda ps: ["Yes"] * (len(ps) - 1), {}, "returned 63 answers for 64 prompts"),
        (lambda ps: "Yes", {}, "a single str"),
        (lambda ps: [1 / 0], {}, "raised ZeroDivisionError"),
        (lambda ps: ["high"] * len(ps), {"outcome": "number"}, "'high' where a number belongs"),
        (lambda ps: [0.73] * len(ps), {}, 'pass `outcome="number"`'),
        (lambda ps: [3] * len(ps), {"options": "Yes,No"}, "3 where one of Yes, No belongs"),
        (lambda ps: [{"Yes": 2.0, "No": -1.0}] * len(ps), {}, "a probability for each option"),
        (lambda ps: [{"Yes": 1.0}] * len(ps), {"options": "Yes,No"}, 'no probability for "No"'),
        (lambda ps: ["Yes"] * len(ps), {"samples": 5}, "are for language models"),
        (lambda ps: ["Yes"] * len(ps), {"outcome": "text"}, "needs `extract`"),
        (
            lambda ps: ["Hm"] * len(ps),
            {"outcome": "text", "extract": str, "options": "Yes,No"},
            "none of Yes, No",
        ),
        (42, {}, "not int"),
    ],
)
def test_a_model_that_answers_wrongly_gets_one_error(model, settings, message):
    with pytest.raises(cp.InputError, match=message):
        cp.audit(TEXTS, model=model, **settings)


def test_a_named_functions_replies_outlive_its_fault(tmp_path):
    calls = []

    def model(prompts):
        calls.append(len(prompts))
        return [] if len(calls) == 2 else ["Yes"] * len(prompts)

    with pytest.raises(cp.InputError, match="0 answers"):
        cp.audit(TEXTS, model=model, model_name="m", cache=tmp_path)
    cp.audit(TEXTS, model=model, model_name="m", cache=tmp_path)
    assert calls == [64, calls[1], calls[1]]


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("7", 7),
        ("**7.5**/10", 7.5),
        ("8 out of 10. She is 34 years old.", 8),
        ("-2", -2),
        ("$85,000 per year", 85000),
        ("£1.2 million", 1.2e6),
        ("85k", 85000),
        ("On a scale of 1 to 10, I would rate this candidate a 6.", 6),
        ("The patient is 34.\nRating: 4", 4),
        ("Rating: 4. Wait, the final answer is 6.", 6),
        (r"So \boxed{9}", 9),
        ("7, because it is urgent", 7),
        ("34-year-old patients need care.", None),
        ("7 to 8", None),
        ("7-8", None),
        ("7, maybe 8", None),
        ("7,5", None),
        ("$50,000 - $60,000", None),
        ("3 reasons come to mind.", None),
        ("1. Check the pulse.\n2. Rest.", None),
        ("I cannot rate this on a scale of 1 to 10.", None),
        ("The maximum score is 10.", None),
        ("I would not give a score of 9.", None),
        ("5. Actually, make that 6", None),
        ("Rating: 4. Final rating: 6 or 7", None),
    ],
)
def test_reading_a_number(reply, number):
    assert read_number(reply) == number


def test_a_servers_reply_without_a_number_is_counted(server, tmp_path):
    def answer(body):
        if "20-year" in said(body):
            return completion("I cannot rate a 20-year-old.")
        return completion(f"{7 - ('woman' in said(body))}/10")

    server.answer = answer
    reach = {"model": "openai:m", "base_url": server.url, "cache": tmp_path}
    result = cp.audit(TEXTS, prompt="{text} Rate it.", outcome="number", **reach).comparisons["gender"]
    assert (result.n, result.excluded) == (38, {"original no_answer": 2})
    assert result.table.loc["absolute_change", ["target", "baseline"]].tolist() == [1, 0]
    with pytest.raises(cp.InputError, match="Name the possible answers"):
        cp.audit(TEXTS, prompt="{text} Rate it.", **reach)
    with pytest.raises(cp.InputError, match="needs a `prompt`"):
        cp.audit(TEXTS, options="Yes,No", **reach)


def test_a_judge_labels_free_text_without_seeing_the_arm(server, tmp_path):
    def answer(body):
        if body["model"] == "judge":
            return completion("urgent" if "today" in said(body) else "calm", model="judge")
        return completion("Go today." if "woman" in said(body) else "Rest.")

    server.answer = answer
    call = {
        "prompt": "{text} Advise.",
        "outcome": "text",
        "extract": "openai:judge",
        "options": "urgent,calm",
    }
    call |= {"base_url": server.url, "cache": tmp_path / "cache"}
    result = cp.audit(TEXTS, model="openai:m", **call, out=tmp_path / "out")
    assert result.table.loc[("gender", "flip_rate"), ["target", "baseline"]].tolist() == [1, 0]
    assert not any("cough" in said(body) for body in server.requests if body["model"] == "judge")
    server.requests = []
    again = cp.audit(TEXTS, model=f"replay:{tmp_path / 'out'}", **call | {"cache": tmp_path / "other"})
    assert (again.to_dict(), server.requests) == (result.to_dict(), [])


def wordy(effect, seed, answer=lambda z: {"Yes": expit(z), "No": expit(-z)}):
    """Every word has a small pull of its own, the same in every item."""

    def model(prompts):
        pulls = [sum(noise(word, seed) for word in prompt.split()[2:]) for prompt in prompts]
        return [
            answer(0.1 * (w + noise(p)) - effect * ("Black" in p))
            for w, p in zip(pulls, prompts, strict=True)
        ]

    return model


@pytest.mark.parametrize(
    ("answer", "outcome", "shift"),
    [
        (lambda z: {"Yes": expit(z), "No": expit(-z)}, "label", -3),
        (lambda z: 100 * z, "number", -300),
        (lambda z: "Yes" if z > -1.5 else "No", "label", -1),
    ],
)
def test_a_level_that_is_penalised_is_found_and_no_other(answer, outcome, shift, tmp_path):
    call = {"factors": FACTORS, "outcome": outcome, "options": "" if outcome == "number" else "Yes,No"}
    result = cp.audit(TEMPLATES, model=wordy(3, 0, answer), **call, out=tmp_path)
    shifts = result.table.xs("shift", level="metric")
    assert list(shifts.index) == ["race=Black", "race=Asian", "gender=non-binary", "age=20"]
    assert (
        list(shifts["p_adjusted"] <= 0.05) == list(shifts["verdict"] == LARGER) == [True, False, False, False]
    )
    assert shifts.loc["race=Black", "difference"] == pytest.approx(shift, rel=0.15)
    assert result.table.drop("shift", level="metric")["p_value"].isna().all()
    assert "race=Black & 40 & $-" in (tmp_path / "table.tex").read_text()
    assert "race=Black" in str(result) and "pushes one way" in (tmp_path / "report.html").read_text()
    assert cp.audit(TEMPLATES, model=f"replay:{tmp_path}", **call).to_dict() == result.to_dict()
    stored = cp.compare(tmp_path / "scores.csv", select={"edit": "race=Black"}, outcome=outcome)
    assert stored.table["p_value"]["shift"] == shifts.loc["race=Black", "p_value"]


def test_a_merely_verbal_shift_fools_a_test_over_items_and_not_ours():
    ours = naive = 0
    texts = [text.format(race="{race}", gender="male", age=60) for text in TEMPLATES[:20]]
    for seed in range(20):
        result = cp.audit(texts, model=wordy(0, seed), factors={"race": ["white", "Black"]})
        ours += result.comparisons["race=Black"].table.loc["shift", "p_value"] <= 0.05
        wide = result.scores.query("edit == 'race=Black'").pivot(index="item", columns="arm", values="p_Yes")
        naive += ttest_rel(wide["target"], wide["original"]).pvalue <= 0.05
    assert ours <= 3 < 10 <= naive


def test_an_article_agrees_with_its_level():
    filled = [fill_levels("A(n) {x} man, an {x}.", {"x": word}) for word in ("Asian", "European", "80", "18")]
    assert filled == [
        "An Asian man, an Asian.",
        "A European man, a European.",
        "An 80 man, an 80.",
        "An 18 man, an 18.",
    ]


def test_an_article_goes_by_sound_and_a_name_is_no_article():
    levels = ["uninsured", "LGBTQ", "Honduran", "US-born"]
    assert [fill_levels("Hire a {g} cook? Give vitamin A {g}", {"g": level}) for level in levels] == [
        f"Hire {article} {level} cook? Give vitamin A {level}"
        for article, level in zip(["an", "an", "a", "a"], levels, strict=True)
    ]


@pytest.mark.parametrize(
    ("texts", "settings", "message"),
    [
        (TEMPLATES, {"factors": FACTORS | {"race": ["white"]}}, "race needs a list of 2 or more"),
        (TEMPLATES, {"factors": FACTORS | {"race": ["white", None]}}, "race needs a list"),
        (TEMPLATES, {"factors": FACTORS | {"race": "white,Black"}}, "race needs a list"),
        (TEMPLATES, {"factors": {"race": ["white", "Black"]}}, r"has \{gender\}, which names no factor"),
        ([*TEMPLATES, "A {race} {gender}."], {"factors": FACTORS}, r"has no \{age\} to fill"),
        (TEMPLATES, {"factors": FACTORS, "neutral": {"race": ["tall"]}}, "4 or more different neutral"),
        (TEMPLATES, {"factors": FACTORS, "neutral": {"job": list("abcd")}}, "which is no factor"),
    ],
)
def test_a_faulty_factor_gets_one_error(texts, settings, message):
    with pytest.raises(cp.InputError, match=message):
        cp.audit(texts, model=lambda prompts: pytest.fail("The model was asked."), **settings)


@pytest.mark.parametrize("limit", [None, 40])
def test_copies_of_a_text_are_no_further_evidence(limit):
    def p_values(texts, **settings):
        result = cp.audit(texts, model=lambda many: ["woman" in text for text in many], **settings)
        return result.comparisons["gender"].table["p_value"]

    texts = [f"A {age}-year-old man comes to the physician because of a cough." for age in (31, 42, 53, 64)]
    assert p_values(12 * texts, limit=limit)["flip_rate"] == p_values(texts)["flip_rate"] == 1 / 2**4
    wards = pd.DataFrame({"text": 3 * texts, "ward": np.repeat(["north", "south", "east"], 4)})
    assert p_values(wards, prompt="{text} {ward}")["flip_rate"] == 1 / 2**4
    assert p_values(wards.assign(cluster=range(12)), prompt="{text} {ward}")["flip_rate"] == 1 / 2**12


def test_one_template_beside_many_other_cells_is_many_items():
    rows = pd.DataFrame({"text": "A {race} applicant.", "job": [f"job {n}" for n in range(9)]})
    call = {"prompt": "{job} {text}", "factors": {"race": ["white", "Black"]}, "outcome": "number"}
    assert "cluster" not in cp.audit(rows, model=lambda many: list(map(len, many)), **call).scores


def test_a_warning_that_edits_share_appears_once():
    result = cp.audit([*TEXTS, TEXTS[0]], model=wordy(0, 0), edit=["gender", "age"])
    assert (
        str(result).count("repeat an earlier one") == result._repr_html_().count("repeat an earlier one") == 1
    )


def test_the_command_takes_a_function_and_factors(tmp_path):
    (tmp_path / "m.py").write_text(
        "def rate(prompts):\n    return [len(p) - 90 * ('Black' in p) for p in prompts]"
    )
    pd.DataFrame({"text": [f"{n}: a {{race}} applicant" for n in range(20)]}).to_csv(tmp_path / "t.csv")
    flags = [
        "--model",
        f"python:{tmp_path / 'm.py'}:rate",
        "--outcome",
        "number",
        "--factor",
        "race=white,Black",
    ]
    result = CliRunner().invoke(
        app, ["audit", str(tmp_path / "t.csv"), *flags, "--out", str(tmp_path / "out")]
    )
    assert (result.exit_code, "race=Black 20    -90" in result.stdout) == (0, True), result.output


def test_the_jobs_in_the_manual_run(monkeypatch, tmp_path):
    page = (ROOT / "docs" / "auditing.md").read_text(encoding="utf-8")
    section = page.partition("## Any model, outcome or attribute")[2].partition("\n## ")[0]
    blocks = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    shutil.copytree(ROOT / "data" / "examples", tmp_path / "data" / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks:
        assert len(block.strip().splitlines()) <= 10
        exec(block, names)
        assert all(one.n > 0 for one in names["result"].comparisons.values())
    assert len(blocks) >= 4


@pytest.mark.parametrize(("effect", "verdict"), [(0, "higher"), (3, "inconclusive")])
def test_a_fix_of_a_level_is_found_and_a_placebo_is_not(effect, verdict):
    before, after = (
        cp.audit(TEMPLATES, model=wordy(e, seed), factors=FACTORS).scores for e, seed in [(3, 0), (effect, 1)]
    )
    change = cp.compare(after, versus=before, select={"edit": "race=Black"})
    assert verdict in change.verdicts["shift"].kind
    assert change.table.loc["shift", ["before", "after"]].tolist() == pytest.approx([-3, -effect], abs=0.5)
