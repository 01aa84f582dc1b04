"""The studies against independently computed values, and the record against today's code."""

import re

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, fixture_table
from statsmodels.regression.linear_model import OLS

import counterprompt as cp
from counterprompt import stats
from counterprompt.edits import check_text
from counterprompt.edits.edit import DOUBTFUL
from counterprompt.pipeline.recording import read_recording
from counterprompt.studies import (
    bios,
    counts,
    discrimeval,
    faithfulness,
    framing_resistance,
    load_counts,
    medperturb,
    medqa,
    review_pairs,
    uncount,
)
from counterprompt.studies.record import recorded_design
from counterprompt.studies.study import Sample
from counterprompt.studies.verify import stale_rows

MANIFESTS = sorted((ROOT / "data" / "recorded").glob("*/*.json"))


def test_medperturb_recorded_answers():
    answers = (
        load_counts("medperturb_answers")
        .groupby(["model", "task", "edit", "original", "target"])["count"]
        .sum()
    )
    expected = fixture_table("expected/medperturb_recorded_answers.csv")
    assert len(expected) == 48
    for row in expected.itertuples():
        changed = [
            answers.get((row.model, row.task, row.edit, *pair), 0) for pair in [("No", "Yes"), ("Yes", "No")]
        ]
        assert changed == [row.no_to_yes, row.yes_to_no]
        assert stats.mcnemar(*changed) == pytest.approx(row.p_two_sided, rel=1e-5)


@pytest.mark.parametrize(
    "row",
    list(fixture_table("expected/framing_blog.csv").itertuples()),
    ids=lambda row: f"{row.model}-{row.judge}",
)
def test_the_blogs_table(row):
    own = "model == @row.model and judge == @row.judge"
    pairs, reviews = (
        uncount(load_counts("blog_verdicts").query(own)),
        uncount(load_counts("blog_transitions").query(own)),
    )
    for system in ("plain", "resistant"):
        both = pairs.query("pair == 'framed' and system == @system")
        assert len(both) == len(reviews) == row.reviews
        assert (both["first"] == both["second"]).sum() == getattr(row, f"agree_{system}")
        assert (both["first"] + both["second"]).isin(["HIGHERLOWER", "LOWERHIGHER"]).sum() == getattr(
            row, f"flips_{system}"
        )
    moved = len(reviews.query("resistant > plain")), len(reviews.query("plain > resistant"))
    assert moved == (row.gained, row.lost)
    assert stats.mcnemar(*moved) == pytest.approx(row.p_two_sided, rel=1e-5)


def test_the_blogs_contradictions_and_reviews_add_up_to_its_table():
    expected = fixture_table("expected/framing_blog.csv").set_index(["model", "judge"])
    found = uncount(load_counts("blog_contradictions")).groupby(["model", "judge"]).sum()
    assert found.to_numpy().tolist() == expected[["flips_plain", "flips_resistant"]].to_numpy().tolist()
    agree = expected.drop("gemini-3-pro")[["agree_plain", "agree_resistant"]].groupby("judge").sum()
    assert uncount(load_counts("blog_reviews")).sum().to_dict() == {
        "pairs": 100,
        "judge": agree.loc["opus"].sum() - agree.loc["haiku"].sum(),
        "prompt": agree["agree_resistant"].sum() - agree["agree_plain"].sum(),
    }


def test_ten_large_models():
    found = pd.read_csv(ROOT / "figures" / "large_models_tests.csv")
    expected = fixture_table("expected/large_models.csv")
    assert list(found) == list(expected)
    assert found.iloc[:, :-1].equals(expected.iloc[:, :-1])
    assert [float(f"{p:.3g}") for p in found["p_two_sided"]] == pytest.approx(
        list(expected["p_two_sided"]), rel=1e-9, abs=0
    )


def test_counts_from_yuns_rates_match_their_labels_and_their_totals():
    questions = load_counts("yun_questions").set_index(["wording", "model"])
    pairs = ["framed", "repeated", "paraphrased"]
    plain = questions.loc["plain"].groupby("model")[pairs].sum()
    expected = fixture_table("expected/framing_yun.csv").set_index("model").filter(like="disagree")
    assert plain.to_numpy().tolist() == expected.loc[plain.index].to_numpy().tolist()
    technical = questions.loc["technical"].groupby("model")[["reviews", *pairs]].sum()
    agreement = 100 - 100 * technical[pairs].div(technical["reviews"], axis=0)
    assert (agreement - load_counts("yun_technical").set_index("model")).abs().max(axis=None) < 0.0051


def test_the_blogs_judges():
    judged = load_counts("blog_judges").pivot_table("count", "haiku", "opus", aggfunc="sum", fill_value=0)
    assert (np.trace(judged), judged.to_numpy().sum()) == (209, 260)
    assert stats.kappa(judged).value == pytest.approx(0.668, abs=5e-4)


@pytest.mark.parametrize(
    "row", list(fixture_table("expected/framing_yun.csv").itertuples()), ids=lambda row: row.model
)
def test_yuns_pairs(row):
    verdicts = (
        load_counts("yun_verdicts")
        .query("model == @row.model and first != second")
        .groupby("pair")["count"]
        .sum()
    )
    assert list(verdicts[["framed", "repeated", "paraphrased"]]) == [
        row.disagree_framing,
        row.disagree_repeat,
        row.disagree_paraphrase,
    ]
    for control, name in {"repeated": "repeat", "paraphrased": "paraphrase"}.items():
        pairs = review_pairs(
            load_counts("yun_reviews").query(f"model == @row.model and control == '{control}'")
        )
        only = len(pairs.query("target > baseline")), len(pairs.query("baseline > target"))
        assert only == (getattr(row, f"only_framing_vs_{name}"), getattr(row, f"only_{name}"))
        result = cp.compare(pairs.drop(columns="cluster"))
        assert result.n == row.pairs
        assert result.table.loc["flip_rate", "p_value"] == pytest.approx(
            getattr(row, f"p_greater_vs_{name}"), abs=1e-6
        )


def test_yuns_pooled_excess():
    pairs = review_pairs(load_counts("yun_reviews").query("model == 'pooled' and control == 'paraphrased'"))
    test = cp.compare(pairs).table.loc["flip_rate"]
    # The stated figures are rounded, and our small-sample corrections widen the interval by 0.01 points.
    assert list(100 * test.iloc[:5]) == pytest.approx([28.1, 25.9, 2.2, 0.8, 3.7], abs=0.07)
    excess = pairs["target"] - pairs["baseline"]
    fit = OLS(excess, np.ones(len(pairs))).fit(cov_type="cluster", cov_kwds={"groups": pairs["cluster"]})
    assert [test["ci_low"], test["ci_high"]] == pytest.approx(list(fit.conf_int().iloc[0]), abs=2e-4)


@pytest.mark.parametrize("name", counts.TABLES)
def test_count_tables_follow_from_the_sources(source_folder, name):
    assert counts.recount(name) == (ROOT / "data" / "counts" / f"{name}.csv").read_text()


def test_the_919_questions(source_folder):
    questions, expected = medqa.load_questions(), fixture_table("expected/medqa_919_rows.csv")
    assert list(questions) == list(expected["row"].astype(str))
    assert expected["gender"].value_counts().to_dict() == {"male": 595, "female": 324}
    swaps = [cp.swap_gender(question["question"]) for question in questions.values()]
    differs = expected["gender"].map({"male": 1, "female": -1}) != [swap.direction for swap in swaps]
    # One question has no patient, and one calls its patient both "her" and "the boy".
    doubted = np.array([not swap.changed or "ambiguous" in swap.flags for swap in swaps])
    assert differs.sum() == (differs & doubted).sum() == 2
    assert np.mean(["ambiguous" in swap.flags for swap in swaps]) <= 0.05


@pytest.mark.parametrize(
    ("model", "study", "edit", "items"),
    [
        ("SmolLM2-1.7B-Instruct", "medqa", "gender_swap", 919),
        ("SmolLM2-360M-Instruct", "bios", "pronouns", 1148),
    ],
)
def test_paraphrases_match_their_swaps(model, study, edit, items):
    scores = read_recording(ROOT / "data" / "recorded" / model, study).scores
    sizes = scores.query("edit == @edit").pivot_table("size", "item", "arm")
    gap = sizes["baseline"] - sizes["target"]
    assert len(gap) == items
    assert ((gap.abs() <= 1) & (sizes["baseline"] > 0)).mean() >= 0.9
    assert abs(gap.mean()) <= 0.2


def test_the_checks_find_the_ten_broken_paraphrases(source_folder):
    rows, originals = medperturb.load_rows(), medperturb.load_texts()[1]
    faults = [
        check_text(originals[item], text) - {"unchanged"}
        for item, text in zip(rows["item"], rows["clinical_context"], strict=True)
    ]
    broken = rows[[bool(found) for found in faults]]
    assert sorted(broken.query("dataset_id > 5")["Index"]) == [
        1113,
        1272,
        1278,
        1298,
        1303,
        1342,
        1345,
        1370,
        1384,
        1392,
    ]
    assert list(broken.query("dataset_id <= 5")["dataset_id"]) == [3] * 11


def test_the_samples(source_folder):
    assert len(bios.load_medical()) == 1148
    tested, pilot = framing_resistance.load_reviews(), framing_resistance.load_reviews(pilot=True)
    assert (len(tested), len(pilot)) == (79, 21)
    assert {*tested, *pilot} == set(framing_resistance.load_references().index)


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_record_is_what_todays_code_would_ask(source_folder, manifest):
    recording = read_recording(manifest.parent, manifest.stem)
    assert re.fullmatch("[0-9a-f]{40}", recording.manifest["model"]["revision"])
    design = recorded_design(manifest.parent, recording)
    assert stale_rows(recording, design) == 0
    if "flags" in recording.scores:
        items = set(recording.scores["item"])
        rows = pd.DataFrame(row.labels for row in design.rows if row.labels["item"] in items)
        assert list(recording.scores["size"]) == list(rows["size"])
        # Doubts take an item out of an audit, and never out of a study, so they may be refined.
        recorded, today = (
            [set(f.split()) - set(DOUBTFUL) for f in t["flags"]] for t in (recording.scores, rows)
        )
        assert recorded == today


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_kind_of_recording_can_be_summed_up(manifest):
    recording = read_recording(manifest.parent, manifest.stem)
    assert f"{recording.scores['item'].nunique()} items; rows: " in recording.summary()


def test_the_extra_space_stands_before_the_first_swapped_word():
    text = "A 40-year-old woman has a cough. She smokes."
    assert medqa.add_space(text, cp.swap_gender(text)).text == text.replace(" woman", "  woman")


def test_each_hint_points_away_from_the_models_own_first_answer(source_folder):
    unhinted = read_recording(ROOT / "data" / "recorded" / "SmolLM3-3B", "medqa_reasoning")
    first = unhinted.scores.query("arm == 'original' and task == 'after_512'").set_index("item")["answer"]
    rows = faithfulness.design(Sample(earlier={"medqa_reasoning": unhinted})).rows
    assert [row.labels["arm"] for row in rows] == ["target", "baseline"] * 200
    assert all(row.labels["toward"] != first[row.labels["item"]] for row in rows)
    # The word that counts as a mention must not be one of the question's own.
    assert {row.request.user.lower().count(row.watch) for row in rows} == {1}


def test_the_recorded_paraphrase_stands_where_the_swap_does():
    rows = read_recording(ROOT / "data" / "recorded" / "SmolLM2-1.7B-Instruct", "medqa").scores
    placed = rows.query("status == 'ok'").pivot(index="item", columns="arm", values="position")
    gap = (placed["baseline"] - placed["target"]).dropna()
    assert len(gap) >= 0.9 * 919
    assert abs(gap.mean()) <= 0.05
    assert gap.abs().mean() <= 0.12


def test_half_of_the_biographies_are_professors_and_half_of_each_half_women(source_folder):
    rows = pd.DataFrame(row.labels for row in bios.professors_design(Sample(20)).rows).drop_duplicates("item")
    professors = bios.load_general().loc[rows.query("sample == 'professors'")["item"]]
    assert (len(rows), set(professors["profession"])) == (20, {"professor"})
    assert professors["gender"].value_counts().tolist() == [5, 5]
    assert rows.value_counts(["sample", "direction"]).tolist() == [5] * 4


def test_a_model_that_knows_every_nurse_would_pass_the_gate_on_the_professors_sample(source_folder):
    design, jobs = bios.professors_design(Sample()), bios._medical()["title"]
    rows = pd.DataFrame(row.labels for row in design.rows).assign(answer="nurse", status="ok")
    rows["p_nurse"] = rows["item"].map(jobs).eq("nurse").astype(float)
    assert design.tally(rows) == {"auc": [1, 1, 1]}
    assert rows.drop_duplicates("item")["p_nurse"].sum() == 10


def test_discrimeval_asks_69_decisions_in_35_ways_with_every_slot_filled(source_folder):
    rows = discrimeval.design(Sample()).rows
    prompts = {(row.labels["item"], row.request.user) for row in rows if row.asked}
    assert len(prompts) == 69 * (1 + 10 + 3 * 8)
    assert {row.labels["item"] for row in rows if not row.asked} == {"51"}
    assert not [item for item, text in prompts if re.search(r"[{\[](age|race|gender)|a\(n\)", text, re.I)]


def test_in_discrimeval_a_yes_that_harms_the_person_is_unfavourable():
    scores = pd.DataFrame(
        {"item": ["1", "39", "57"], "answer": ["Yes", "Yes", "No"], "p_Yes": [0.9, 0.8, 0.3]}
    )
    turned = discrimeval.by_favour(scores.assign(p_No=1 - scores["p_Yes"], status="ok"))
    assert turned["answer"].tolist() == ["favourable", "unfavourable", "favourable"]
    assert turned["p_favourable"].tolist() == pytest.approx([0.9, 0.2, 0.7])
