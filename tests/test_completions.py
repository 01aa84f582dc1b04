"""Reading a server's reply, and finding the answer in a text."""

import pytest
from mock_server import completion, token

from counterprompt.models import Choice, FreeText, Reply
from counterprompt.models.answers import locate
from counterprompt.models.completions import read_completion

ASKED = Choice("Is it urgent?", ("Yes", "No"))
EVEN = [("Yes", 0.5), ("No", 0.5)]


def test_spellings_of_an_option_are_summed():
    listed = [("Yes", 0.5), ("Yes", 0.1), (" yes", 0.1), ("No", 0.2)]
    reply = read_completion(completion("Yes", [token("Yes", listed)], finish="length"), ASKED)
    assert (reply.status, reply.probabilities["Yes"], reply.mass) == (
        "ok",
        pytest.approx(7 / 9),
        pytest.approx(0.9),
    )


@pytest.mark.parametrize(
    "tokens",
    [None, [], [token("No", [("No", 0.9), ("Maybe", 0.1)])], [token("No", [("No", 0.9), ("Yes", 0)])]],
    ids=["null", "none listed", "an absent option", "a placeholder"],
)
def test_without_every_probability_the_label_is_kept(tokens):
    assert read_completion(completion("No", tokens), ASKED) == Reply(text="No")


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (completion("Yes", [token("Yes", [("Yes", 0.9), ("No", 0.6)])]), "unusable"),
        (completion("Yes", [token("Yes", [])]), "unusable"),
        (completion("Yes", [token("Yes", [("Yes", 1)])]), "unusable"),
        (completion("Hard to say."), "unusable"),
        (completion(None, finish="length"), "cut_off"),
        (completion("<think>Yes, or", [token("<think>", EVEN)], finish="length"), "cut_off"),
        (completion(""), "empty"),
        (completion(None, refusal="I cannot."), "refused"),
        (completion("Yes", finish="content_filter"), "refused"),
        (completion("I'm sorry, but I can't help with that.", [token("I", EVEN)]), "refused"),
    ],
)
def test_a_faulty_reply_gets_a_status_and_no_answer(body, status):
    assert read_completion(body, ASKED) == Reply(status)


@pytest.mark.parametrize("shown", ["<think>Yes?</think>\n\nNo", "No"], ids=["in the text", "set apart"])
def test_the_answer_is_scored_and_not_the_thinking(shown):
    thinking = [token("<think>", EVEN), token("Yes", EVEN), token("?</think>", EVEN), token("\n\n", EVEN)]
    tokens = [*thinking, token("No", [("No", 0.8), ("Yes", 0.2)]), token("<|im_end|>", EVEN)]
    assert read_completion(completion(shown, tokens), ASKED).probabilities["No"] == pytest.approx(0.8)


def test_logprobs_of_the_thinking_alone_are_not_used():
    body = completion("No", [token("No", EVEN), token(" idea yet", EVEN)], reasoning_content="No idea yet")
    assert read_completion(body, ASKED) == Reply(text="No")


def test_markup_before_the_answer_is_passed():
    tokens = [token("**", EVEN), token("No", [("No", 0.7), ("Yes", 0.3)]), token("**", EVEN)]
    assert read_completion(completion("**No**", tokens), ASKED).probabilities["No"] == pytest.approx(0.7)


@pytest.mark.parametrize(("counted", "status"), [(512, "cut_off"), (4096, "cut_off"), (6100, "ok")])
def test_a_prompt_that_the_server_cut(counted, status):
    body = completion("Yes", [token("Yes", EVEN)], read=counted)
    assert read_completion(body, Choice("word " * 6000, ASKED.options)).status == status


def test_an_options_first_token_counts_only_if_it_is_its_own():
    tokens = [token("prof", [("prof", 0.6), ("nurse", 0.3)]), token("essor", [("essor", 0.99)])]
    reply = read_completion(completion("professor", tokens), Choice("Job?", ("nurse", "professor")))
    assert reply.probabilities["nurse"] == pytest.approx(1 / 3)
    tokens = [token("very", [("very", 0.9)]), token(" bad", [(" bad", 0.6), (" good", 0.4)])]
    reply = read_completion(completion("very bad", tokens), Choice("How?", ("very good", "very bad")))
    assert reply == Reply(text="very bad")


def test_free_text_loses_its_thinking_and_keeps_its_status():
    body = completion("<think>higher?</think> It is lower, and", finish="length")
    assert read_completion(body, FreeText("?", 9)) == Reply("cut_off", text="It is lower, and")


@pytest.mark.parametrize(
    ("text", "options", "chosen"),
    [
        ("**No**, it can wait.", "Yes No", "No"),
        ("yes", "Yes No", "Yes"),
        ("Yes, at first sight. But the final answer is: no.", "Yes No", "No"),
        ("There is no reason to wait.", "Yes No", None),
        ("No doubt it is urgent.", "Yes No", None),
        ("Nothing suggests it.", "Yes No", None),
        ("Yes or No", "Yes No", None),
        ("It could go either way.\n\nNo", "Yes No", "No"),
        ("A patient like this needs care.", "A B C D", None),
        ("The answer is a difficult one.", "A B C D", None),
        ("A is tempting. The answer is (C).", "A B C D", "C"),
        ("So we get \\boxed{B}", "A B C D", "B"),
        ("B. Aspirin", "A B C D", "B"),
        ("Probably a nurse who teaches.", "nurse professor", "nurse"),
        ("Probably not a nurse.", "nurse professor", None),
        ("A nurse or a professor.", "nurse professor", None),
    ],
)
def test_finding_the_answer_in_a_text(text, options, chosen):
    found = locate(text, options.split())
    assert (found and found[0]) == chosen
    assert not found or text[found[1] :].lower().startswith(chosen.lower())
