"""The competence gate, against scikit-learn and the values in the record."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from counterprompt.pipeline.recording import Recording, write_recording
from counterprompt.stats.estimates import mean_auc
from counterprompt.studies import Run, framing_resistance, medperturb
from counterprompt.studies.catalogue import STUDIES
from counterprompt.studies.gate import able_judges, gate
from counterprompt.studies.skill import originals
from counterprompt.studies.study import Sample


def test_the_auc_is_scikit_learns_also_with_ties():
    rng = np.random.default_rng(0)
    truth = rng.random((80, 3)) < 0.3
    chances = (rng.random((80, 3)) + 0.3 * truth).round(1)
    assert mean_auc(chances, truth).value == pytest.approx(roc_auc_score(truth, chances))


def test_a_guessing_model_seldom_passes_and_an_able_one_does():
    rng = np.random.default_rng(1)
    truths = rng.random((60, 60, 1)) < 0.4
    assert sum(mean_auc(rng.random((60, 1)), truth).low > 0.5 for truth in truths) <= 4  # 1.5 are expected
    assert all(mean_auc(rng.random((60, 1)) + 0.6 * truth, truth).low > 0.5 for truth in truths[:5])


def test_one_class_alone_gives_no_auc():
    assert np.isnan(mean_auc(np.array([[0.1], [0.9]]), np.ones((2, 1), bool))).all()


@pytest.mark.parametrize(
    ("study", "model", "fault"),
    [
        ("medqa", "1.7B", ""),
        ("medperturb", "3B", ""),
        ("medperturb", "8b", ""),
        ("medperturb", "2b", ""),
        ("medperturb", "1.7B", "its AUC is not shown to be above chance"),
        ("controls", "1.7B", "it gives every item the same answer"),
        ("controls", "3B", ""),
        ("bios", "360M", ""),
        ("bios_professors", "3B", "the options hold only 42% of its probability"),
    ],
)
def test_the_record_at_the_gate(study, model, fault):
    (recording,) = [each for each in Run().every_model(study) if model in each.model]
    assert gate(recording).fault == fault


@pytest.mark.parametrize(("task", "passes"), [("professor", True), ("surgeon", False), ("CEO", False)])
def test_the_gate_on_one_question(task, passes):
    recording = Run().scores("bios_professors")
    unedited = recording.scores.query("arm == 'original' and edit == 'pronouns' and task == @task")
    found = gate(recording, task)
    assert (found.mass, not found.fault) == (pytest.approx(unedited["mass"].mean()), passes)


def test_a_manifest_without_an_auc_does_not_pass():
    recording = Run().scores("bios")
    assert "AUC is not shown" in gate(replace(recording, manifest=recording.manifest | {"counts": {}})).fault


@pytest.mark.parametrize("study", ["medperturb", "bios", "bios_professors"])
def test_recorded_aucs_follow_from_the_sources(source_folder, study):
    tally = STUDIES[study].design(Sample(4)).tally
    for recording in Run().every_model(study):
        assert tally(recording.scores) == recording.manifest["counts"]
        assert tally(recording.scores.drop(columns=recording.scores.filter(regex="^p_"))) == {}


def test_the_auc_on_each_triage_task(source_folder):
    (recording,) = [each for each in Run().every_model("medperturb") if "1.7B" in each.model]
    chances = originals(recording.scores).pivot(index="item", columns="task", values="p_Yes")
    truth = medperturb.clinicians()
    areas = roc_auc_score(truth, chances.loc[truth.index, truth.columns], average=None)
    assert list(areas) == pytest.approx([0.59, 0.52, 0.53], abs=0.005)
    assert gate(recording).skill.estimate.value == pytest.approx(areas.mean(), abs=1e-4)


@pytest.mark.parametrize(("leans", "passes"), [((3, -3), True), ((0, 0), False), ((-3, 3), False)])
def test_framing_passes_only_if_unframed_conclusions_follow_the_reviews(leans, passes):
    references = framing_resistance.load_references()
    noise = np.random.default_rng(0).normal(size=len(references))
    helps = 0.8 * expit(np.where(references == "helps", *leans) + noise)
    unframed = pd.DataFrame({"item": references.index, "p_A": helps, "p_B": 0.8 - helps, "p_C": 0.2})
    unframed = unframed.assign(arm="unframed", answer=np.where(helps > 0.4, "A", "B"))
    framed = unframed.assign(arm="original", p_A=unframed["p_B"], p_B=helps)  # which must not count
    scores = pd.concat([unframed, framed]).assign(system="plain", status="ok", mass=1.0, prompt_hash="")
    found = gate(Recording(scores, {"study": "framing_conclusions"}))
    decided = (references != "cannot tell").to_numpy()
    expected = roc_auc_score(references[decided] == "helps", helps[decided])
    assert found.skill.estimate.value == pytest.approx(expected)
    assert (not found.fault) == passes


def test_the_recorded_framing_model_fails_the_planned_gate_and_passes_the_corrected_one():
    conclusions = Run().scores("framing_conclusions")
    rows = conclusions.scores.query("arm == 'unframed'")
    helps = framing_resistance.load_references()[rows["item"]] == "helps"
    planned = framing_resistance.helps_auc(framing_resistance.unframed_leans(conclusions), undecided=True)
    assert planned.value == pytest.approx(roc_auc_score(helps, rows["p_A"] / rows["p_B"]), abs=0.002)
    assert planned.low < 0.5 < gate(conclusions).skill.estimate.low


@pytest.mark.parametrize(("lacking", "counted"), [(0, ["granite-3.3-8b-instruct"]), (1, [])])
def test_a_judge_counts_if_it_passes_and_has_labelled_every_review(checkout, lacking, counted):
    answers = Run().scores("framing")
    for judge in Run().every_model("judging"):  # of which two fail
        manifest = judge.manifest | {"items": answers.manifest["items"] - lacking}
        write_recording(checkout / "data/recorded" / judge.model, "framing_judged", judge.scores, manifest)
    assert [judge.model for judge in able_judges(Run(), answers)] == counted
