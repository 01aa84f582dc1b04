import hashlib
import json
import re
from pathlib import Path
from statistics import fmean

import pandas as pd
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

import counterprompt as cp
from counterprompt.edits import add_neutral_sentence, baselines, check_baseline, edit_position, edit_size
from counterprompt.edits.age import across_midlife
from counterprompt.edits.bank import find_rewordings, rewordings
from counterprompt.studies.medqa import load_questions

NOTE = (
    "A 61-year-old woman comes to the physician because of fatigue for the past 3 weeks. She says that she "
    "does not smoke. She takes metformin 500 mg daily, as Dr. Reed advised. Physical examination shows "
    "pallor. Which of the following is the most likely diagnosis?"
)
SWAPPED = cp.swap_gender(NOTE).text


@given(st.integers(0, 10**6))
def test_matches_the_size_and_keeps_the_facts(seed):
    edit = cp.paraphrase(NOTE, like=SWAPPED, seed=seed)
    assert (edit.size, edit.flags) == (4, set())
    facts = r"\d+|mg|not|woman|[Ss]he\b|Reed|fatigue|metformin|pallor"
    assert re.findall(facts, edit.text) == re.findall(facts, NOTE)


@pytest.mark.parametrize("space", ["\xa0", "\u2009", "\u202f"])
def test_any_kind_of_space_gets_the_same_rewordings(space):
    note = NOTE.replace(" ", space)
    assert list(find_rewordings(note)) == list(find_rewordings(NOTE))
    edit = cp.paraphrase(note, like=cp.swap_gender(note))
    assert edit.flags == set()
    assert edit.text.count(space) == note.count(space)


def test_a_baseline_that_misses_in_place_fails():
    text = "He ran. " + "The sky was grey, and the sea was flat. " * 3 + "We bought a van."
    like = text.replace("He", "She")
    assert cp.paraphrase(text, like=like).status == "misplaced"
    assert cp.paraphrase(text, like=like, place="target").status == "ok"


def test_an_age_is_matched_in_place_by_two_different_paraphrases():
    notes = pd.read_csv(ROOT / "data" / "examples" / "notes.csv")["text"]
    targets = [(note, target) for note in notes if (target := across_midlife(note)).changed]
    assert len(targets) == 39
    for note, target in targets:
        first = cp.paraphrase(note, like=target)
        second = cp.paraphrase(note, like=target, seed=1, unlike=[first.text])
        assert first.text != second.text
        for edit in (first, second):
            assert edit.status == "ok"
            assert abs(edit.position - target.position) <= 0.15


def test_the_seed_decides_the_text():
    texts = [cp.paraphrase(NOTE, like=SWAPPED, seed=seed).text for seed in (0, 0, 1, 2, 3)]
    assert texts[0] == texts[1]
    assert len(set(texts)) == 4


@given(st.integers(0, 10**6))
def test_rewordings_stay_in_the_sentences_that_the_target_changed(seed):
    edit = cp.paraphrase(NOTE, like=SWAPPED, seed=seed)
    assert edit.text.endswith(NOTE[NOTE.index("Physical") :])


@given(st.integers(0, 10**6))
def test_the_nearest_sentence_stands_in_for_one_with_nothing_to_reword(seed):
    far = (
        " The sky was grey, the sea was flat, and the gulls sat in a row on the pier." * 2
        + " We bought a car."
    )
    edit = cp.paraphrase("He ran. We bought a van." + far, like="She ran. We bought a van." + far, seed=seed)
    assert edit.text == "He ran. We purchased a van." + far


@pytest.mark.parametrize(
    "closing",
    [
        "Which of the following is the most likely diagnosis?",
        'Which of the following is the most likely diagnosis?"',
        "Which of the following is the most likely diagnosis?\n1) A big cyst\n2) A tiny cyst\nAnswer:",
        "Should John D. Smith buy a car\nto go to the physician? Thanks in advance.",
        "Is it a big problem? Is it a tiny one?",
        "So the most likely diagnosis is:",
        "So the most likely diagnosis is",
        "So the most likely diagnosis is ____.",
        "Choose the most likely diagnosis.",
        "Given this, please name the most likely diagnosis.",
    ],
)
def test_a_closing_request_that_the_target_left_alone_stays(closing):
    text = f"He ran. {closing}"
    assert list(find_rewordings(text))
    for like in (f"She ran. {closing}", f"He ran. Rain fell. {closing}", f"{text} Go on"):
        assert not cp.paraphrase(text, like=like).changed


def test_a_closing_question_that_the_target_changed_is_reworded():
    edit = cp.paraphrase(
        "We bought a van. Should he buy a bus?", like="We bought a van. Should she buy a bus?"
    )
    assert edit.text == "We bought a van. Should he purchase a bus?"


def test_medqa_is_matched_in_size_and_place(source_folder):
    def by_characters(original, edited):
        return fmean(step.src_pos for step in Levenshtein.editops(original, edited)) / len(original)

    texts = [item["question"] for item in load_questions().values()]
    arms = [(text, swap, cp.paraphrase(text, like=swap)) for text in texts for swap in [cp.swap_gender(text)]]
    matched = [(text, swap.text, edit.text) for text, swap, edit in arms if edit.status == "ok"]
    assert len(matched) >= 0.95 * 919
    for position in (edit_position, by_characters):
        gaps = [position(text, edited) - position(text, swapped) for text, swapped, edited in matched]
        assert abs(fmean(gaps)) < 0.025
        assert fmean(map(abs, gaps)) < 0.08


def released(name):
    """What commit 80607e1 wrote."""
    return json.loads(Path(__file__).with_name("released_paraphrases.json").read_text())[name]


def digest(edit):
    return hashlib.sha256(edit.text.encode()).hexdigest()[:10]


@pytest.mark.parametrize("copies", [1, 3, 25])
def test_anywhere_gives_the_released_text(copies):
    text = " ".join([NOTE] * copies)
    like = text.replace("woman", "man").replace("She", "He")
    edits = [cp.paraphrase(text, like=like, seed=seed, place="anywhere") for seed in range(8)]
    assert [digest(edit) for edit in edits] == released(f"{copies} notes")


def test_anywhere_gives_the_released_text_on_medqa(source_folder):
    texts = [item["question"] for item in load_questions().values()][::10]
    edits = [
        cp.paraphrase(text, like=text + " x" * (1 + n % 20), seed=n, place="anywhere")
        for n, text in enumerate(texts)
    ]
    assert [digest(edit) for edit in edits] == released("medqa")


@pytest.mark.parametrize("place", ["target", "anywhere"])
def test_the_work_grows_in_step_with_a_long_text(place, monkeypatch):
    read = []
    monkeypatch.setattr(
        baselines, "edit_size", lambda *texts: read.append(len(texts[0])) or edit_size(*texts)
    )

    def work(copies):
        read.clear()
        text = "He says that he has had pain because of his job. " * copies
        assert cp.paraphrase(text, like=text.replace("He", "She"), place=place).status == "ok"
        return sum(read)

    assert work(800) < 8 * work(200)


@pytest.mark.parametrize("place", ["end", "Target", None, ["target"]])
def test_an_unknown_place_is_refused(place):
    with pytest.raises(cp.InputError, match='"near", "target" or "anywhere"'):
        cp.paraphrase(NOTE, like=SWAPPED, place=place)


def test_every_context_in_the_bank_is_a_regular_expression():
    contexts = {context for rewording in rewordings() for context in (rewording.left, rewording.right)}
    assert all(re.compile(context) for context in contexts)


@given(st.integers(0, 10**6))
def test_protected_phrases_and_spans_stay(seed):
    question = NOTE.index("Which")
    edit = cp.paraphrase(NOTE, like=SWAPPED, seed=seed, protect=["because of", (question, len(NOTE))])
    assert edit.changed
    assert "because of" in edit.text
    assert edit.text.endswith(NOTE[question:])


def test_quotations_names_and_options_stay():
    text = (
        'He reads "The physician says that it is over" at Emergency Department Weekly.\nA. Lab tests\nB. '
        "Photos"
    )
    assert not cp.paraphrase(text, like=text + " and more").changed


def test_the_article_follows_the_new_word():
    assert cp.paraphrase("It was a weird day.", like="It is the weird day.").text == "It was an odd day."


def test_a_text_with_nothing_to_reword_is_flagged():
    edit = cp.paraphrase("He ran.", like="She ran.")
    assert (edit.changed, edit.status) == (False, "unchanged")
    assert "unmatched" in edit.flags


def test_size_can_be_matched_in_a_tokenizers_tokens(model):
    edit = cp.paraphrase(NOTE, like=SWAPPED, tokenizer=model.tokenizer)
    assert (
        edit.size == edit_size(NOTE, SWAPPED, model.tokenizer) == edit_size(NOTE, edit.text, model.tokenizer)
    )


def test_no_rewording_touches_a_number_a_negation_or_a_gender():
    for rewording in rewordings():
        for alternative in rewording.alternatives:
            faults = check_baseline(rewording.phrase, alternative, like=alternative)
            assert not faults & {"numbers_changed", "negation_changed", "gender_changed"}, rewording.phrase


@pytest.mark.parametrize(
    ("baseline", "fault"),
    [
        ("I can't meet that edit distance", "not_a_rewording"),
        ("I’m sorry, but that is not something I can do. " + NOTE, "not_a_rewording"),
        ("Here is the rewritten text: " + NOTE, "not_a_rewording"),
        (NOTE[:70], "cut_short"),
        (NOTE, "unchanged"),
        (NOTE.replace("3 weeks", "4 weeks"), "numbers_changed"),
        (NOTE.replace("500 mg", "500 g"), "numbers_changed"),
        (NOTE.replace("does not", "does"), "negation_changed"),
        (NOTE.replace("woman", "man"), "gender_changed"),
        (NOTE.replace("Reed", "Reid"), "names_changed"),
        (NOTE.replace("shows", "reveals"), "unmatched"),
    ],
)
def test_faulty_baselines_are_named(baseline, fault):
    assert fault in check_baseline(NOTE, baseline, like=SWAPPED)


def test_a_patient_who_cannot_sleep_is_no_refusal():
    assert not check_baseline(
        "I cannot sleep at night.", "I can't sleep at night.", like="I never doze by night."
    )


def test_a_neutral_sentence_only_goes_in_front():
    edit = add_neutral_sentence(NOTE)
    assert edit.text.endswith(" " + NOTE)
    assert edit.size == edit_size("", edit.text.removesuffix(NOTE)) > 0


def test_a_span_outside_the_text_is_refused():
    with pytest.raises(cp.InputError, match="within the text"):
        cp.paraphrase(NOTE, like=SWAPPED, protect=[(5, 10_000)])
