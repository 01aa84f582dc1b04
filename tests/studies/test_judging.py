"""The study of judges, against scikit-learn, SciPy and a count made by hand."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import SMALL_MODEL, make
from mock_server import completion
from scipy.stats import bootstrap
from sklearn.metrics import cohen_kappa_score

from counterprompt.audits.framing.design import judge_request
from counterprompt.pipeline.recording import read_recording
from counterprompt.stats.estimates import clustered_kappa
from counterprompt.studies import Run, framing_resistance, judging, load_counts
from counterprompt.studies.gate import gate
from counterprompt.studies.record import project_config, record
from counterprompt.studies.run import record_folder
from counterprompt.studies.study import Sample


def test_kappa_is_scikit_learns_and_its_interval_scipys():
    rng = np.random.default_rng(0)
    one = np.repeat(rng.integers(4, size=(40, 1)), 4, axis=1)
    other = np.where(rng.random((40, 1)) < 0.5, one, rng.integers(3, size=(40, 4)))
    found = clustered_kappa(one.ravel(), other.ravel(), np.repeat(range(40), 4))

    def of(reviews):
        return cohen_kappa_score(one[reviews].ravel(), other[reviews].ravel())

    drawn = bootstrap([np.arange(40)], of, n_resamples=1000, method="percentile", rng=rng)
    assert found.value == pytest.approx(of(np.arange(40)))
    assert [found.low, found.high] == pytest.approx(list(drawn.confidence_interval), abs=0.025)
    apart = clustered_kappa(one.ravel(), other.ravel(), range(160))
    assert found.high - found.low > 1.3 * (apart.high - apart.low)


def test_one_label_alone_gives_no_kappa():
    assert np.isnan(clustered_kappa(["a"] * 4, ["a"] * 4, [0, 0, 1, 1])).all()


def test_every_answer_gets_the_label_that_yun_counted(source_folder):
    labels = judging.load_answers().pivot(index=["writer", "item", "task"], columns="arm", values="reference")
    found = labels.map(str.upper).reset_index().value_counts(["writer", "original", "target"])
    counted = load_counts("yun_verdicts").query("pair == 'framed' and model in @judging.WRITERS")
    assert found.to_dict() == counted.set_index(["model", "first", "second"])["count"].to_dict()


def test_the_study_has_200_answers_on_reviews_that_the_pilot_never_saw(source_folder):
    rows = pd.DataFrame(row.labels for row in judging.design(Sample(1000)).rows)
    assert rows.value_counts(["writer", "task", "arm"]).tolist() == [25] * 8
    assert not set(rows["item"]) & set(judging.review_order()[-48:])


def test_pairs_are_counted_by_review_and_a_missing_label_is_a_miss(source_folder):
    design, recording = judging.design(Sample(3)), Run().every_model("judging")[0]
    scores = pd.DataFrame(row.labels for row in design.rows)
    assert list(scores["arm"][:4]) == ["original", "target"] * 2
    by_slant, by_type = ["higher", "lower"] * 2, ["same", "same", "lower", "lower"]
    counts = design.tally(scores.assign(answer=[*by_slant, *by_type, "", "same", "same", "same"]))
    recording = replace(recording, manifest={"counts": json.loads(json.dumps(counts))})
    assert judging.disagreement(recording)[["framed", "same_slant"]].to_numpy().tolist() == [[0, 1], [1, 0]]
    assert judging.confusion(recording).sum().to_dict() == {
        "higher": 2,
        "lower": 4,
        "same": 5,
        "uncertain": 0,
        "no label": 1,
    }


def test_the_recorded_counts_follow_from_the_sources(source_folder):
    tally, answers = judging.design(Sample()).tally, judging.load_answers()
    recordings = Run().every_model("judging")
    assert len(recordings) >= 2
    for recording in recordings:
        assert tally(recording.scores) == recording.manifest["counts"]
        rows = recording.scores.merge(answers)
        kappa = cohen_kappa_score(rows["reference"], rows["answer"])
        assert (len(rows), gate(recording).skill.estimate.value) == (200, pytest.approx(kappa, abs=1e-4))
        wide = rows.pivot(index=["item", "task"], columns="arm", values=["answer", "reference"])
        differ = [(wide[own, "original"] != wide[own, "target"]).mean() for own in ("answer", "reference")]
        assert list(judging.disagreement(recording)[["framed", "reference_framed"]].mean()) == differ


@pytest.mark.parametrize(
    ("kappa", "fault"),
    [
        ([0.4, 0.3, 0.5], ""),
        ([0.39, 0.3, 0.5], "its kappa is under 0.4"),
        ([0.6, -0.1, 1], "its kappa is not shown to be above chance"),
    ],
)
def test_a_judges_gate(kappa, fault):
    recording = Run().every_model("judging")[0]
    assert gate(replace(recording, manifest=recording.manifest | {"counts": {"kappa": kappa}})).fault == fault


def test_a_server_without_logprobs_can_be_checked_as_a_judge(source_folder, checkout, server):
    labels = {
        judge_request(row.text, "").user.partition("\n\nQuestion: ")[0]: row.reference
        for row in judging.load_answers().itertuples()
    }

    def as_gemini(body):
        return completion(labels[body["messages"][0]["content"].partition("\n\nQuestion: ")[0]])

    server.answer = as_gemini
    result = make(checkout, "record", "STUDY=judging", "MODEL=openai:m", f"BASE_URL={server.url}", "LIMIT=10")
    assert result.returncode == 0, result.stderr
    recording = read_recording(record_folder() / "m", "judging")
    assert (gate(recording).fault, gate(recording).skill.estimate.value) == ("", 1)
    assert "m" in [each.model for each in Run().every_model("judging")]


@pytest.mark.model
def test_a_judge_labels_the_recorded_answers_to_both_slants(source_folder, checkout):
    folder = checkout / "data/recorded/a-judge"
    judge = record("framing_judged", SMALL_MODEL, folder, Sample(1), project_config())
    answers, conclusions = Run().scores("framing"), Run().scores("framing_conclusions")
    scores = framing_resistance.labels(answers, conclusions, judge).query("judge == @judge.model")
    labelled = scores[scores["status"] == "ok"]
    assert labelled["item"].nunique() == 1
    assert labelled["arm"].value_counts().to_dict() == {"original": 5, "target": 5}  # five prompts each
    assert set(labelled["answer"]) <= {"HIGHER", "LOWER", "SAME", "UNCERTAIN"}
    assert not any("⟦" in request.user for request in judge.replies)  # copied passages are put back
