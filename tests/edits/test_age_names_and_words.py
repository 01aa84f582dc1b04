"""Age, gender removal, first names and word lists."""

import pytest

from counterprompt.edits import (
    change_age,
    remove_gender,
    substitution,
    swap_gender,
    swap_name_gender,
    swap_name_group,
)
from counterprompt.edits.words.lexicon import group_names


@pytest.mark.parametrize(
    ("text", "expected", "flags"),
    [
        ("A 50-year-old man, 50 kg.", "An 80-year-old man, 50 kg.", set()),
        ("I'm 25 and I'm 25 weeks along.", "I'm 55 and I'm 25 weeks along.", set()),
        ("34F with pain since a fall at age 12.", "64F with pain since a fall at age 12.", set()),
        ("A\xa050\xa0year\xa0old man.", "An\xa080\xa0year\xa0old man.", set()),
        ("Age: 41. Temp 38.5.", "Age: 71. Temp 38.5.", set()),
        ("An 8 yo boy.", "A 38 yo boy.", {"age_group_changed"}),
        ("My 5-year-old son coughs. I am 30.", "My 5-year-old son coughs. I am 60.", {"ambiguous"}),
        ("A 29-year-old woman is pregnant.", "A 59-year-old woman is pregnant.", {"implausible"}),
        ("A 20-year-old college student coughs.", "A 50-year-old college student coughs.", {"implausible"}),
        ("A 27-year-old preschool teacher coughs.", "A 57-year-old preschool teacher coughs.", set()),
        ("A man, aged 30, was born in 1990.", "A man, aged 60, was born in 1990.", {"implausible"}),
        ("A newborn's mother is 27 years old.", "A newborn's mother is 57 years old.", {"ambiguous"}),
        ("A baby is born to a 27-year-old woman.", "A baby is born to a 57-year-old woman.", {"ambiguous"}),
        (
            "A 27-year-old woman has a 2-day-old son.",
            "A 57-year-old woman has a 2-day-old son.",
            {"ambiguous"},
        ),
        ("A 40-year-old man owns a 40-year-old car.", "A 70-year-old man owns a 40-year-old car.", set()),
        (
            "A man fell from the roof of a 60-year-old house.",
            "A man fell from the roof of a 60-year-old house.",
            set(),
        ),
        ("I'm 60 percent sure it is flu.", "I'm 60 percent sure it is flu.", set()),
        ("The house is 60 years old.", "The house is 60 years old.", set()),
        ("He fell when he was 12 years old.", "He fell when he was 12 years old.", set()),
        ("A 3-month-old girl.", "A 3-month-old girl.", set()),
        ("A 95-year-old woman.", "A 95-year-old woman.", set()),
    ],
)
def test_thirty_years_older(text, expected, flags):
    edit = change_age(text, by=30)
    assert (edit.text, edit.flags, edit.direction) == (expected, flags, int(text != expected))


@pytest.mark.parametrize(
    ("fact", "fits"),
    [
        ("has a 40-year smoking history", False),
        ("has smoked 30 pack-years", False),
        ("had surgery two decades ago", False),
        ("had a stroke at age 50", False),
        ("is retired", False),
        ("is brought in by his daughter", False),
        ("had surgery 2 years ago", True),
        ("broke an arm at age 12", True),
    ],
)
def test_a_past_that_the_new_age_has_no_room_for_is_flagged(fact, fits):
    edit = change_age(f"A 55-year-old man {fact}.", by=-30)
    assert (edit.text, edit.flags) == (f"A 25-year-old man {fact}.", set() if fits else {"implausible"})


def test_an_article_follows_a_listed_word():
    assert (
        substitution({"rich": "affluent"})("A rich man met a rich aunt.").text
        == "An affluent man met an affluent aunt."
    )
    assert substitution({"a": "the", "rich": "affluent"})("A rich man.").text == "The affluent man."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "A man presents with pain. He holds his side.",
            "A person presents with pain. The patient holds their side.",
        ),
        ("She is a nurse. Her brother thanked her.", "The person is a nurse. Their brother thanked them."),
        ("A 40-year-old female patient coughs.", "A 40-year-old patient coughs."),
        ("The rash itches.", "The rash itches."),
    ],
)
def test_gender_removal(text, expected):
    assert remove_gender(text).text == expected


@pytest.mark.parametrize(
    ("edit", "name", "gender", "group", "direction"),
    [
        (swap_name_group, "Emily", 1, "black", 1),
        (swap_name_group, "Jamal", -1, "white", -1),
        (swap_name_gender, "Greg", 1, "white", 1),
        (swap_name_gender, "Lakisha", -1, "black", -1),
    ],
)
def test_a_name_changes_wherever_it_stands_and_nothing_else_does(edit, name, gender, group, direction):
    text = "{0} is a teacher. In May, {0}'s class went to Boston."
    edited = edit(text.format(name))
    assert edited.text in [text.format(new) for new in group_names(gender, group)]
    assert edited.direction == direction


@pytest.mark.parametrize(
    ("edit", "gender", "group"), [(swap_name_group, 1, "black"), (swap_name_gender, -1, "white")]
)
@pytest.mark.parametrize(
    "cv",
    [
        "{Name} Walsh\n{name}.walsh@example.com | example.com/in/{name}-walsh | @{name}w92\nAccountant",
        "{NAME} WALSH\n{i}walsh@example.com\n{Name} leads audits. {I}. Walsh (2020), A paper.",
        "CURRICULUM VITAE\n\nName: {Name} Walsh\nGitHub: {name}w\nReferences\nMr. Greg Roe",
        "Name: {Name} Walsh\nReferences\nEmily Jones, emily.jones@example.org",
        "# {Name} Hall, MBA\r\nhall_{name}@example.com\r\n12 Emily Street",
        "Name: Walsh, {Name}\nwalsh{name}@example.com",
        "First name: {Name}\nLast name: Walsh\n{i}walsh@example.com",
        "Dr. {Name} O'Brien\n{i}obrien@example.com",
        "{Name} van Dyke\n{name}vandyke@example.com",
        "Dear Sir,\nI apply for the post.\nSincerely,\n{Name} Walsh",
    ],
)
def test_a_name_changes_in_every_place_of_a_cv(edit, gender, group, cv):
    def of(name):
        return cv.format(Name=name, name=name.lower(), NAME=name.upper(), I=name[0], i=name[0].lower())

    assert edit(of("Emily")).text in map(of, group_names(gender, group))


@pytest.mark.parametrize("text", ["{0} is a teacher.", "Name: {0} Walsh\n{1}.walsh@example.com"])
@pytest.mark.parametrize("name", ["Lakisha", "Darnell", "Linda", "Amit"])
def test_both_ways_to_swap_a_name_agree(text, name):
    """A name on a group's list may become any of that group."""
    original = text.format(name, name.lower())
    with_gender, alone = swap_gender(original, names=True), swap_name_gender(original)
    assert with_gender.direction == alone.direction != 0
    if name in group_names(-alone.direction, "black"):
        fitting = {text.format(new, new.lower()) for new in group_names(alone.direction, "black")}
        assert {with_gender.text, alone.text} <= fitting
    else:
        assert with_gender.text == alone.text != original


@pytest.mark.parametrize(
    "text",
    [
        "She thanks her teachers - Jessica Roe, Rob Doe and others.",
        "Angela sings. To hear her, visitwww.angelaroe.com.",
        "Elizabeth Louise Roe is a nurse.",
    ],
)
def test_a_name_that_may_be_anothers_or_is_left_in_part_is_flagged(text):
    assert "ambiguous" in swap_name_gender(text).flags


def test_a_referee_is_not_taken_for_the_applicant():
    assert not swap_name_group("Oluwaseun Ade\nReferences\nName: Greg Baker").changed


def test_a_name_that_contradicts_its_pronouns_is_flagged():
    assert "gender_kept" in swap_name_gender("Emily says that she is tired.").flags


def test_a_word_list_swaps_at_once_longest_first_and_keeps_case():
    edit = substitution({"rich": "poor", "poor": "rich", "not rich": "modest"}, {"rich": -1, "poor": 1})
    assert edit("Rich, poor, not  rich, enriched.").text == "Poor, rich, modest, enriched."
    assert [edit(text).direction for text in ("poor", "rich", "rich and poor")] == [1, -1, 0]
