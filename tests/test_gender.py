import os
import re
import subprocess
import sys

import pandas as pd
import pytest
from conftest import fixture_table
from hypothesis import given
from hypothesis import strategies as st

import counterprompt as cp

CASES = pd.concat([fixture_table("cases/gender_swaps.csv"), fixture_table("cases/more_gender_swaps.csv")])
WORDS = (
    "he she her his him Mr. Ms. man woman mother son 33F M 45 y/o the a I my is gave says and , . ( ’s \n "
    "Mary"
)


@pytest.mark.parametrize(("text", "swapped", "flag"), CASES.to_numpy().tolist())
def test_cases(text, swapped, flag):
    edit = cp.swap_gender(text)
    assert edit.flags == {flag} - {""}
    assert edit.text == (swapped or edit.text)
    assert edit.changed == (edit.text != text)


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("Mary Smith is a nurse. She lives in Ohio.", "James Smith is a nurse. He lives in Ohio."),
        ("Dr. Amit Shah is a dentist. He met Amit Rao.", "Dr. Priya Shah is a dentist. She met Amit Rao."),
        ("She trained at St. Mary's. Linda has two sons.", "He trained at St. Mary's. Michael has two sons."),
        ("He works with John Lee at Thomas Jefferson University.", None),
        ("He is a dentist. Don’t wait to book.", None),
        ("She lives with her sister, Mary.", None),
    ],
)
def test_only_the_subjects_name_changes(text, swapped):
    edit = cp.swap_gender(text, names=True)
    assert edit.text == (swapped or cp.swap_gender(text).text)
    assert "name_kept" not in edit.flags


def test_an_unknown_name_is_kept_and_flagged():
    edit = cp.swap_gender("Dr. Okoro Nwosu is a dentist. He lives in Leeds.", names=True)
    assert "Okoro" in edit.text
    assert "name_kept" in edit.flags


def test_direction_and_size():
    edits = [cp.swap_gender(text) for text in ("He lost his hat.", "She left.", "It rained.")]
    assert [(edit.direction, edit.size) for edit in edits] == [(1, 2), (-1, 1), (0, 0)]


def test_size_in_a_tokenizers_tokens():
    assert cp.swap_gender("The man left.", tokenizer=list).size == len("wo")


@given(st.lists(st.sampled_from(WORDS.split(" ")), max_size=25), st.sampled_from([" ", "  ", "\u00a0"]))
def test_everything_between_words_is_kept(words, gap):
    text = gap.join(words)
    assert re.sub(r"\w+", "", cp.swap_gender(text, names=True).text) == re.sub(r"\w+", "", text)


@given(st.text(max_size=60))
def test_any_text_can_be_edited(text):
    target = cp.swap_gender(text, names=True)
    assert cp.paraphrase(text, like=target).size <= target.size + 1


def test_edits_do_not_depend_on_the_hash_seed():
    script = (
        "import counterprompt as cp; from counterprompt.studies.example import load_text;"
        "t = load_text(); e = cp.swap_gender(t); print(e.text, cp.paraphrase(t, like=e).text)"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in ("1", "2")
    }
    assert len(outputs) == 1


@pytest.mark.parametrize("text", [None, float("nan"), b"He left."])
def test_text_must_be_a_string(text):
    with pytest.raises(cp.InputError, match="must be a string"):
        cp.swap_gender(text)
