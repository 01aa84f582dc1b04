import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import counterprompt as cp
from counterprompt.edits import add_neutral_sentence, check_baseline, edit_size
from counterprompt.edits.bank import find_rewordings, rewordings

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
    assert (edit.size, edit.flags - {"layout_changed"}) == (4, set())


def test_the_seed_decides_the_text():
    texts = [cp.paraphrase(NOTE, like=SWAPPED, seed=seed).text for seed in (0, 0, 1, 2, 3)]
    assert texts[0] == texts[1]
    assert len(set(texts)) == 4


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
