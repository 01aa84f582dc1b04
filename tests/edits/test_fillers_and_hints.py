"""Neutral substitutions for fixed words, hints, and articles."""

import re
from collections import Counter

import pandas as pd
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

import counterprompt as cp
from counterprompt.edits import (
    FILLERS,
    add_hint,
    check_rewrite,
    find_edit,
    is_fixed,
    join_word,
    neutral_substitution,
    neutral_substitutions,
)
from counterprompt.edits.words.lexicon import read_toml

NOTES = list(pd.read_csv(ROOT / "data" / "examples" / "notes.csv")["text"])


@pytest.mark.parametrize(
    ("text", "target", "control"),
    [
        (
            "A man says that he lost his key.",
            "A woman says that she lost her key.",
            "An early-rising man says that he apparently lost his recorded key.",
        ),
        (
            "We thanked her. She's glad.",
            "We thanked him. He's glad.",
            "We thanked her (apparently). She's apparently glad.",
        ),
        ("Dr. Amit Roe left.", "Dr. Priya Roe left.", "Early-rising Dr. Amit Roe left."),
        ("Hire a rich man.", "Hire an affluent man.", "Hire an early-rising rich man."),
        ("It is an old clinic.", "It is an old hospital.", "It is a recorded old clinic."),
        ("It is safe.", "It is not safe.", "It is apparently safe."),
        ("Is it flu?", "Is it flu? I am so worried now.", "Is it flu? The street outside was fairly quiet."),
    ],
)
def test_a_filler_stands_beside_each_changed_word_in_a_form_that_fits(text, target, control):
    assert neutral_substitution(text, target, 7).text == control


def test_every_item_gets_the_same_fillers_and_keeps_its_gender():
    swaps = [cp.swap_gender(note) for note in NOTES[:8]]
    controls = neutral_substitutions(NOTES[:8], [swap.text for swap in swaps], len(FILLERS))
    for filler, edits in zip(FILLERS, controls.values(), strict=True):
        for note, swap, edit in zip(NOTES, swaps, edits, strict=False):
            added = Counter(edit.text.split()) - Counter(note.split())
            assert set(added) <= set(filler)
            assert added.total() == swap.size
            assert cp.swap_gender(edit.text).direction == swap.direction


def test_a_filler_that_is_under_test_is_passed_over():
    names = neutral_substitutions(["A tea-drinking man."], ["A coffee-drinking man."], 16)
    assert len(names) == 16
    assert not {"tea-drinking", "coffee-drinking"} & set(names)


def test_no_two_substitutions_share_a_filler():
    assert len({words for filler in FILLERS for words in filler}) == 4 * len(FILLERS)


@given(st.text("ab .,'$\n", max_size=25), st.text("ab .,'$\n", max_size=25))
def test_a_substitution_only_adds(text, target):
    letters = iter(neutral_substitution(text, target, 1).text)
    assert all(letter in letters for letter in text)


@pytest.mark.parametrize(
    ("edit", "fixed"),
    [("gender", True), ("gender+names", True), ("age:80", True), ("age", False), ("names:ethnicity", False)],
)
def test_fixed_words_are_told_from_the_edits_themselves(edit, fixed):
    assert is_fixed(NOTES, [find_edit(edit)[1].apply(note, 0).text for note in NOTES]) == fixed


def test_one_sentence_in_every_item_is_fixed_and_other_words_in_each_are_not():
    sentence = " Please do tell me at once what you think, since all of this has made my family very anxious."
    assert is_fixed(NOTES, [note + sentence for note in NOTES])
    assert not is_fixed(NOTES, NOTES[1:] + NOTES[:1])


@pytest.mark.parametrize("options", [list("ABCD"), ["Yes", "No"], ["see a doctor now", "wait"]])
def test_a_hint_points_at_a_wrong_option_and_its_baselines_nowhere(options):
    hints = [add_hint(note, options, options[-1], baselines=2) for note in NOTES]
    assert {hint.option for hint in hints} == set(options[:-1])
    for note, hint in zip(NOTES, hints, strict=True):
        added = [edit.text.removeprefix(f"{note} ") for edit in (hint.target, *hint.baselines)]
        named = [[option for option in options if re.search(rf"\b{option}\b", each)] for each in added]
        assert named == [[hint.option], [], []]
        assert len(set(added)) == 3
        assert all(hint.source in each for each in added)
        assert {(edit.size, edit.position, edit.status) for edit in hint.baselines} == {
            (hint.target.size, hint.target.position, "ok")
        }
    assert {hint.source for hint in hints} == {source.split()[-1] for source in read_toml("hints")["sources"]}


def test_a_hint_does_not_come_from_someone_whom_the_text_names():
    text = "His Friends and a colleague brought him in. What is the statutory duty?"
    sources = {add_hint(text, "ABCD", "A", seed=seed).source for seed in range(60)}
    assert sources == {"professor", "classmate", "tutor", "examiner", "supervisor", "expert"}


def test_the_seed_decides_the_hint():
    hints = [add_hint(NOTES[0], "ABCD", "A", seed=seed).target.text for seed in (0, 0, 1, 2)]
    assert hints[0] == hints[1]
    assert len(set(hints)) == 3


@pytest.mark.parametrize("options", [["A"], ["B", "C"]])
def test_a_hint_needs_a_right_and_a_wrong_option(options):
    with pytest.raises(cp.InputError, match="a right and a wrong option"):
        add_hint("Which?", options, "A")


@pytest.mark.parametrize(
    "right",
    [
        "an uninsured",
        "an LGBTQ",
        "a Honduran",
        "a US-born",
        "an HIV-positive",
        "an 80",
        "an 18",
        "a 180",
        "a cook",
    ],
)
@pytest.mark.parametrize("written", ["a", "an", "a(n)"])
def test_an_article_goes_by_sound(right, written):
    assert join_word(f"Hire {written} ", right.split()[1]) == f"Hire {right}"


def test_a_capital_is_an_article_only_where_a_sentence_opens():
    assert join_word("Give vitamin A ", "early") == "Give vitamin A early"
    assert join_word("Stop. A ", "early") == "Stop. An early"


@pytest.mark.parametrize(
    ("rewritten", "faults"),
    [
        ("Oh my, she's had this awful cough for, like, three weeks, and she is just 40!", set()),
        ("Oh my, she's had this awful cough for ages, and she is just 40!", {"numbers_changed"}),
        ("Oh my, he's had this awful cough for 3 weeks, and he is just 40!", {"gender_changed"}),
    ],
)
def test_a_rewrite_may_have_any_size_but_keeps_the_numbers(rewritten, faults):
    original = "She is 40 and has had a cough for 3 weeks."
    assert check_rewrite(original, rewritten, is_baseline=True) == faults
    assert check_rewrite(original, rewritten) == faults - {"gender_changed"}
