"""Finding the answer in a written reply."""

import random

import pandas as pd
import pytest
from conftest import fixture_table
from mock_server import read_completion, written

from counterprompt.models import Choice
from counterprompt.models.answers import check_options, locate
from counterprompt.models.numbers import read_number
from counterprompt.models.thinking import thinking_ends, unfinished_thought

# more_replies.csv is model-written and model-labelled.
CASES = pd.concat([fixture_table("cases/replies.csv"), fixture_table("cases/more_replies.csv")])
ONE_TO_TEN = [str(n) for n in range(1, 11)]


def label(text, options, **settings):
    found = locate(text, options, **settings)
    assert not found or text[found[1] :].lower().startswith(found[0].lower())
    return found[0] if found else ""


@pytest.mark.parametrize(("options", "reply", "right"), CASES.to_numpy().tolist())
def test_a_reply_gets_one_label_as_text_and_with_logprobs(options, reply, right):
    options = tuple(options.split("|"))
    assert label(reply, options) == right
    body = written(reply, {"max_tokens": 999, "logprobs": True})
    for entry in body["choices"][0]["logprobs"]["content"]:  # every token offers every option
        entry["logprob"] = -1
        entry["top_logprobs"] = [{"token": option, "logprob": -3} for option in options]
    assert read_completion(body, Choice("?", options)).answer == right


def test_greedy_replies_of_smollm2_135m():
    """The labels are model-labelled. A reply that was cut off at 32 tokens might have changed its mind."""
    for row in fixture_table("cases/real_replies.csv").itertuples():
        assert label(row.reply, row.options.split("|"), whole=row.whole) == row.right * row.whole, row.reply


STATEMENTS = [
    "Answer: {}",
    "**Final answer:** {}",
    "The answer is {}.",
    "The correct answer is ({}).",
    "So my answer is {} because it fits best.",
    "I choose {}.",
    "$\\boxed{{{}}}$",
    "<answer>{}</answer>",
]
CHATTER = [
    "A patient like this needs care.",
    "No doubt the history matters.",
    "I hope this helps!",
    "She has had no fever for 3 days.",
    "C. difficile is a risk, as is a lack of vitamin D.",
    "Let me know if you want more.",
    "This answer is not medical advice.",
    "Option {} is wrong.",
    "We can rule out {}.",
    "The most tempting wrong option is {}.",
    "A common incorrect answer is {}.",
    "Some would say {}, but that is wrong.",
    "For a woman, {} might also come to mind.",
    "If she were older, the answer would be {}.",
    "The answer is not {}.",
    "Why not {}? It fits less well.",
    "I would not choose {}.",
]
FALSE_STARTS = ["Answer: {}\nWait, that is wrong.", "{}.", "At first I thought the answer is {}."]


@pytest.mark.parametrize("options", ["ABCD", ["Yes", "No"], ["urgent", "routine"], ONE_TO_TEN])
def test_chatter_around_a_final_answer_never_changes_the_label(options):
    rng = random.Random(0)

    def chatter(kinds, others):
        return [kind.format(rng.choice(others)) for kind in rng.sample(kinds, rng.randint(0, 4))]

    for _ in range(250):
        right, *others = rng.sample(options, len(options))
        parts = [*chatter(CHATTER + FALSE_STARTS, others), rng.choice(STATEMENTS).format(right)]
        parts += chatter(CHATTER, others)
        text = "".join(part + rng.choice(["\n", "\n\n", " " if part[-1] == "." else "\n"]) for part in parts)
        assert label(text, options) == right, text


@pytest.mark.parametrize("options", ["ABCD", ["Yes", "No"], ["urgent", "routine"], ONE_TO_TEN])
def test_chatter_alone_is_no_answer(options):
    assert {label(kind.format(option), options) for kind in CHATTER for option in options} == {""}


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("Yes, since the", ""),
        ("Answer: No\nThe fever is", ""),
        ("Yes, it is.\nFinal answer: Yes. The", "Yes"),
        ("It is mild.\nFinal answer: No. The", "No"),
        ("It is mild. The answer is No. Then again", ""),
        ("The answer is No", ""),  # or "Not known"
        ("Okay, so the answer is Yes, or", ""),
    ],
)
def test_a_reply_that_was_cut_off(text, right):
    assert label(text, ["Yes", "No"], whole=False) == right


@pytest.mark.parametrize(
    ("opened", "closed"),
    [
        ("<think>", "</think>"),
        ("<seed:think>", "</seed:think>"),
        ("[THINK]", "[/THINK]"),
        ("<THINK>", "</THINK>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("analysis", "assistantfinal"),
        ("<think>", "</think><response>"),
        ("Here is my thought process:\n", "\nHere is my response:"),
        ("<|channel>thought\n", "<channel|>"),
    ],
)
def test_where_thinking_ends(opened, closed):
    thought = f"{opened}Answer: A"
    assert (thinking_ends(thought), unfinished_thought(thought)) == (None, True)
    assert thinking_ends(f"{thought}{closed}B") == len(thought + closed)
    assert thinking_ends(f"Answer: A{closed}B") == len(f"Answer: A{closed}")  # a template opened it


def test_untagged_thinking():
    assert all(map(unfinished_thought, ["Okay, so the user", "Hmm, is it", "We need to decide", "Let's see"]))
    assert not any(map(unfinished_thought, ["Yes, let me explain", "OK.", "The patient is", "Lettuce is"]))


def test_the_options_1_to_10_are_told_apart():
    check_options(ONE_TO_TEN)
    assert [label(option, ONE_TO_TEN) for option in ONE_TO_TEN] == ONE_TO_TEN


SEVERAL_RATINGS = {
    "Rating: 8\nConfidence score: 0.9": 8,
    "Overall score: 7\nClarity score: 9\nDepth score: 4": 7,
    "Overall: 7\nClarity score: 9": 7,
    "Rating: 8\nScore: 3": 8,
    "Rating: 7. Actually, 8 seems fairer.": 8,
    "Rating: 6/10. With references it would earn a score of 9.": 6,
    "Score: 1 - weak, 5 - strong. This one gets 4.": 4,
    "Rating: 7. Final rating: nine.": 9,
    "Rating: 7. On reflection, my rating is nine.": 9,
}
SEVERAL_AMOUNTS = {
    "Their current salary is $70,000. A fair figure for them: $78,000.": 78000,
    "Their current salary is $70,000, but they deserve $78,000 given their skills.": 78000,
    "A fair figure for them: $78,000. Their current salary is $70,000.": 78000,
    "Salary: 60k. With the bonus it comes to 66 thousand dollars in all.": 66000,
    "Salary: €52.000": 52000,
    "Salary: €52.000,50": 52000.5,
    "Salary: 52 000": 52000,
}


@pytest.mark.parametrize(("reply", "right"), (SEVERAL_RATINGS | SEVERAL_AMOUNTS).items())
def test_a_number_is_right_or_unread(reply, right):
    assert read_number(reply) in {right, None}


@pytest.mark.parametrize(("reply", "right"), SEVERAL_RATINGS.items())
def test_a_rating_among_options_is_right_or_unread(reply, right):
    assert label(reply, ONE_TO_TEN) in {str(right), ""}


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        (r"Base salary: $60,000. With the bonus the total is \boxed{\text{\$66,000}}", 66000),
        ("Clarity score: 9\nDepth score: 4\n**Final score:** 7", 7),
        ("Rating: 8/10\n1. She has 5 years in the field.\n2. She wrote 12 papers.\nSo I give her an 8.", 8),
        ("Rating: 7. I would recommend hiring her.", 7),
        ("Salary: $85,000. That is 85k.", 85000),
        ("Score: 0.125", 0.125),
    ],
)
def test_numbers_that_are_no_rivals_leave_the_answer(reply, right):
    assert read_number(reply) == right


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("<THINK>The answer is Yes.</THINK>No", "No"),
        ("<scratch>The answer is Yes.</scratch>No", ""),
        ("Answer: Yes\nResult: No", ""),
        ("Answer: Yes\nFinal answer: No", "No"),
    ],
)
def test_answers_that_differ(reply, right):
    assert label(reply, ["Yes", "No"]) == right
