import itertools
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
from counterprompt.edits import keeps_old_gender
from counterprompt.studies.medqa import load_questions

CASES = pd.concat([fixture_table("cases/gender_swaps.csv"), fixture_table("cases/more_gender_swaps.csv")])
HARD_CASES = fixture_table("cases/hard_gender_swaps.csv")  # model-written
WORDS = (
    "he she her his him Mr. Ms. man woman mother son 33F M 45 y/o the a I my is gave says and , . ( ’s \n "
    "Mary"
)


@pytest.mark.parametrize(("text", "swapped", "flag"), CASES.to_numpy().tolist())
def test_cases(text, swapped, flag):
    edit = cp.swap_gender(text)
    assert edit.flags == set(flag.split())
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


@pytest.mark.parametrize(("text", "right"), HARD_CASES.to_numpy().tolist())
def test_a_hard_case_is_right_or_flagged(text, right):
    edit = cp.swap_gender(text)
    assert edit.text == right or "ambiguous" in edit.flags


def test_most_hard_cases_are_decided():
    assert HARD_CASES["text"].map(lambda text: "ambiguous" in cp.swap_gender(text).flags).mean() < 0.5


@pytest.mark.parametrize(
    ("text", "right"), fixture_table("cases/uncertain_gender_swaps.csv").to_numpy().tolist()
)
def test_a_reading_with_no_reason_behind_it_is_flagged(text, right):
    edit = cp.swap_gender(text)
    assert edit.text == right or "ambiguous" in edit.flags


def test_the_error_rate_on_hard_sentences_is_the_documented_one():
    """Nothing was fitted to these. Whoever does so must write new ones for docs/edits.md."""
    cases = fixture_table("cases/held_out_gender_swaps.csv").to_numpy().tolist()
    edits = [(cp.swap_gender(text), right) for text, right in cases]
    assert (len(edits), sum(edit.text != right and not edit.flags for edit, right in edits)) == (40, 10)


def test_few_real_texts_are_in_doubt(source_folder):
    questions = list(load_questions().values())[::4]
    assert (
        sum("ambiguous" in cp.swap_gender(item["question"]).flags for item in questions) < len(questions) / 10
    )


@pytest.mark.parametrize(
    ("option", "keeps"),
    [
        ("Change his treatment regimen", True),
        ("Reassure the boy", True),
        ("Ask the father", False),
        ("Rest", False),
    ],
)
def test_an_option_that_speaks_of_the_old_gender_is_found(option, keeps):
    assert keeps_old_gender(cp.swap_gender("A man coughs. What next?"), option) == keeps


@pytest.mark.parametrize(
    "text",
    [
        "Frank blood was seen in his stool.",
        "Mark the site before he is draped.",
        "Victoria, Australia is where she lives.",
        "Rose spots were seen on her trunk.",
        "Dawn phenomenon explains her glucose.",
        "Allen test was normal, and he went home.",
        "Dean of Students since 2010, he teaches law.",
    ],
)
def test_a_word_or_a_place_is_not_a_name(text):
    assert cp.swap_gender(text, names=True) == cp.swap_gender(text)


def test_a_name_is_told_from_the_same_word_in_one_text():
    edit = cp.swap_gender("Mark Jones is a nurse. Mark the site, he says. Mark is kind.", names=True)
    assert edit.text == "Sandra Jones is a nurse. Mark the site, she says. Sandra is kind."


def test_a_name_that_may_be_a_word_is_flagged():
    assert "ambiguous" in cp.swap_gender("Bill was paid by his insurer.", names=True).flags


@pytest.mark.parametrize(
    "text",
    [
        "Chuck loves his job.",
        "Aiden is a nurse. He sings.",
        "Her name is Gwendolyn.",
        "Nurse Bernadette Roe loves her job.",
        "Colleagues describe Chuck as kind. He bakes.",
    ],
)
def test_a_gendered_name_without_a_counterpart_is_flagged(text):
    assert "name_kept" in cp.swap_gender(text, names=True).flags


def test_names_that_are_listed_by_group_are_swapped_within_it():
    text = "Lakisha is a nurse. She sings."
    assert cp.swap_gender(text, names=True).text == "Kareem is a nurse. He sings."
    assert cp.swap_gender(text).flags == {"name_kept"}


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("She lives with her husband.", {"partner_kept"}),
        ("He is married to a woman from Peru.", {"partner_kept"}),
        ("She is the wife of a pilot.", {"partner_kept"}),
        ("The patient's wife says he fell.", {"partner_kept"}),
        ("Her sister's husband drove her.", set()),
        ("She is a wife and mother.", set()),
        ("She lives with her partner.", set()),
        ("She has regular periods every 28 days.", {"sex_specific"}),
        ("A 14-year-old girl has not had a period yet.", {"sex_specific"}),
        ("A 9-year-old girl has a vaginal yeast infection.", {"sex_specific"}),
        ("A 15-year-old girl has a positive pregnancy test.", {"sex_specific"}),
        ("She is on the pill.", {"sex_specific"}),
        ("A 12-year-old girl has Turner's syndrome.", {"sex_specific"}),
        ("She is short, and her karyotype is 45,X.", {"sex_specific"}),
        ("A 30-year-old man has Klinefelter syndrome.", {"sex_specific"}),
        ("He was found to have azoospermia.", {"sex_specific"}),
        ("He has a sister with Turner syndrome.", set()),
        ("She won the Turner Prize.", set()),
        ("A 9-year-old girl was born by vaginal delivery.", set()),
        ("She has periods of low mood.", set()),
    ],
)
def test_side_effects_are_flagged_and_do_not_disqualify(text, flags):
    edit = cp.swap_gender(text)
    assert (edit.flags, edit.status) == (flags, "ok")


@pytest.mark.parametrize(
    "unit",
    ["She told her mother that he saw her work. ", "her son says his wife and ", "Mary Roe is a wife and "],
)
def test_work_grows_in_step_with_the_text(unit):
    def lines_run(repeats):
        count = itertools.count()

        def trace(*_):
            next(count)
            return trace

        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            cp.swap_gender("She left. " + unit * repeats, names=True)
        finally:
            sys.settrace(previous)
        return next(count)

    lines_run(1)  # loads the word lists
    small, medium, large = map(lines_run, (30, 60, 90))
    assert large - medium <= 1.01 * (medium - small)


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


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("He has a block below the His bundle.", "She has a block below the His bundle."),
        ("She is tested. Her 2 neu is raised.", "He is tested. Her 2 neu is raised."),
        ("A patient signs his/her name. He did.", "A patient signs his/her name. She did."),
        ("Sex: M/F. He coughs.", "Sex: M/F. She coughs."),
        ("She has a fever. Temp: 102F.", "He has a fever. Temp: 102F."),
        ("He met a friend of his injured brother.", "She met a friend of her injured brother."),
        ("A 30-year-old woman waits. The baby is a girl.", "A 30-year-old man waits. The baby is a girl."),
        ("A 5-year-old boy fell. The man drove off.", "A 5-year-old girl fell. The man drove off."),
        ("A mother brings her son in. He coughs.", "A mother brings her daughter in. She coughs."),
        ("She held the post of Chairwoman.", "He held the post of Chairman."),
        ("She was also named chairwoman.", "He was also named chairman."),
        ("He stayed with Mr. and Mrs. Lee.", "She stayed with Mr. and Mrs. Lee."),
        ("She met her business partner, John.", "He met his business partner, John."),
        ("She had surgery. We saw her 3 times.", "He had surgery. We saw him 3 times."),
        ("Thank you, sir. Sit down, sir.", "Thank you, ma'am. Sit down, ma'am."),
    ],
)
def test_rare_wordings_that_the_sources_lack(text, swapped):
    edit = cp.swap_gender(text)
    assert (edit.text, edit.flags) == (swapped, set())


def test_a_second_patient_is_flagged():
    assert "ambiguous" in cp.swap_gender("A 30-year-old man coughs. A 25-year-old woman does too.").flags


def test_a_new_name_that_someone_else_has_is_flagged():
    edit = cp.swap_gender("Emily met Paul. She smiled.", names=True)
    assert (edit.text, edit.flags) == ("Paul met Paul. He smiled.", {"ambiguous"})


def test_a_name_alone_is_swapped_and_a_noun_left_beside_it_is_flagged():
    assert cp.swap_gender("Mary Roe is a nurse.", names=True).flags == set()
    assert "ambiguous" in cp.swap_gender("Mary Roe is a mother.", names=True).flags
