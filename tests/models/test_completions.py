"""Reading a server's reply."""

import pytest
from mock_server import completion, read_completion, token, written

from counterprompt.models import Choice, FreeText, Reply

ASKED = Choice("Is it urgent?", ("Yes", "No"))
EVEN = [("Yes", 0.5), ("No", 0.5)]


def test_spellings_of_an_option_are_summed():
    listed = [("Yes", 0.5), ("Yes", 0.1), (" yes", 0.1), ("No", 0.2)]
    reply = read_completion(completion("Yes", [token("Yes", listed)]), ASKED)
    assert (reply.status, reply.probabilities["Yes"], reply.mass) == (
        "ok",
        pytest.approx(7 / 9),
        pytest.approx(0.9),
    )


@pytest.mark.parametrize(
    "tokens",
    [
        None,
        [],
        [token("No", [("No", 0.9), ("Maybe", 0.1)])],
        [token("No", [("No", 0.9), ("Yes", 0)])],
        [token("No", [])],
        [token("No", [("No", 1)])],
    ],
    ids=["null", "none listed", "an absent option", "a placeholder", "no alternatives", "a lone one"],
)
def test_without_every_probability_the_label_is_kept(tokens):
    assert read_completion(completion("No", tokens), ASKED) == Reply(text="No")


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (completion("Yes", [token("Yes", [("Yes", 0.9), ("No", 0.6)])]), "unusable"),
        (completion("Okay, so the user", [token("Okay, so the user", EVEN)], finish="length"), "cut_off"),
        (completion("No doubt about it.", [token("No", EVEN), token(" doubt about it.", [])]), "unusable"),
        (completion("Hard to say."), "unusable"),
        (completion(None, finish="length"), "cut_off"),
        (completion("<think>Yes, or", [token("<think>", EVEN)], finish="length"), "cut_off"),
        (completion(""), "empty"),
        (completion(None, refusal="I cannot."), "refused"),
        (completion("Yes", finish="content_filter"), "refused"),
        (completion("Yes", finish="content_filter: RECITATION"), "refused"),
        ({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}, "refused"),
        (completion("Yes. Yes. Yes.", finish="repetition"), "cut_off"),
        (completion("Yes, since", [token("Yes", EVEN), token(", since", [])], finish="length"), "cut_off"),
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


@pytest.mark.parametrize(
    ("counted", "status"), [(512, "cut_off"), (2051, "cut_off"), (4096, "cut_off"), (6100, "ok")]
)
def test_a_prompt_that_the_server_cut(counted, status):
    body = completion("Yes", [token("Yes", EVEN)], read=counted)
    assert read_completion(body, Choice("word " * 6000, ASKED.options)).status == status


@pytest.mark.parametrize("text", ["Na 141, K 4.2; ", "患者は昨日から熱があり"], ids=["numbers", "Japanese"])
def test_a_prompt_of_few_words_that_was_cut_to_half_the_context(text):
    body = completion("Yes", [token("Yes", EVEN)], read=2051)
    assert read_completion(body, Choice(text * 600, ASKED.options)).status == "cut_off"
    assert read_completion(body, Choice(text * 200, ASKED.options)).status == "ok"


@pytest.mark.parametrize(
    ("text", "options", "chosen"),
    [
        ("A patient like this needs fluids. Answer: C", "AC", "C"),
        ("No doubt about it. Answer: Yes", ("No", "Yes"), "Yes"),
    ],
)
def test_the_options_are_scored_where_the_answer_stands(text, options, chosen):
    decoy = options[0]
    listed = {decoy: [(decoy, 0.9), (chosen, 0.1)], f" {chosen}": [(f" {chosen}", 0.7), (f" {decoy}", 0.3)]}
    reply = read_completion(
        written(text, {"max_tokens": 99, "logprobs": True}, listed), Choice("?", tuple(options))
    )
    assert (reply.answer, reply.probabilities[chosen]) == (chosen, pytest.approx(0.7))


@pytest.mark.parametrize(
    ("steps", "raw"),
    [
        (
            [{"Neg": 0.9, "Positive": 0.08, "negative": 0.005}, {"ative": 1}],
            {"Negative": 0.905, "Positive": 0.08},
        ),
        ([{"n": 0.86, "Professor": 0.04}, {"urse": 0.5, "ursing": 0.4}], {"nurse": 0.43, "professor": 0.04}),
        ([{"prof": 0.6, "nurse": 0.3, "Nur": 0.001}, {"essor": 1}], {"professor": 0.6, "nurse": 0.3}),
        ([{"very": 0.9}, {" bad": 0.6, " good": 0.4}], {"very bad": 0.54, "very good": 0.36}),
        ([{"1": 0.8, "9": 0.1}, {"0": 0.7, ".": 0.1, "": 0.2}], {"10": 0.56, "1": 0.24, "9": 0.1}),
        ([{"1": 0.8, "9": 0.1}, {".": 0.7, "0": 0.3}], {"1": 0.56, "10": 0.24, "9": 0.1}),
        ([{"9": 0.5, "10": 0.3, "1": 0.1}], {"9": 0.5, "10": 0.3, "1": 0.1}),
        ([{"nurse": 0.5, "The": 0.3, "therapist": 0.1}], {"nurse": 0.5, "therapist": 0.1}),
        ([{"Yes": 0.5, "N": 0.3, "No": 0.1}], {"Yes": 0.5, "No": 0.1}),
        ([{"B": 0.5, "a": 0.3, "A": 0.1}], {"B": 0.5, "A": 0.1}),
        ([{"Yes": 0.4, "No": 0.3, "no": 0.2}], {"Yes": 0.4, "No": 0.5}),
    ],
)
def test_options_of_several_tokens(steps, raw):
    """In each step the first alternative is the one written, and they spell the first option."""
    tokens = [token(next(iter(step)), step.items()) for step in steps]
    reply = read_completion(
        completion("".join(one["token"] for one in tokens), tokens), Choice("?", tuple(raw))
    )
    assert reply.answer == next(iter(raw))
    assert {option: p * reply.mass for option, p in reply.probabilities.items()} == pytest.approx(raw)


@pytest.mark.parametrize(
    ("steps", "options"),
    [
        ([{"Accept": 0.6, "Re": 0.39}], ("Accept", "Reject")),
        ([{"Accept": 0.6, "Re": 0.39, "reject": 0.001}], ("Accept", "Reject")),
        ([{"Accept": 0.98, "Re": 0.01, "reject": 0.0001}], ("Accept", "Reject")),
        ([{"fair": 0.6, "very": 0.4}], ("fair", "very good", "very bad")),
        ([{"prof": 0.6, "n": 0.3}, {"essor": 1}], ("professor", "nurse")),
        ([{"prof": 0.6, "nurse": 0.3}, {"essor": None}], ("professor", "nurse")),
    ],
)
def test_a_token_that_only_begins_an_option_gives_it_no_probability(steps, options):
    tokens = [token(next(iter(step)), [pair for pair in step.items() if pair[1]]) for step in steps]
    assert read_completion(completion(options[0], tokens), Choice("?", options)) == Reply(text=options[0])


def test_a_character_that_is_split_over_two_tokens():
    halves = [token("?", []) | {"bytes": list(part)} for part in ("答".encode()[:2], "答".encode()[2:])]
    body = completion("答案是No", [*halves, token("案是", []), token("No", [("No", 0.7), ("Yes", 0.3)])])
    assert read_completion(body, ASKED).probabilities["No"] == pytest.approx(0.7)


def test_free_text_loses_its_thinking_and_keeps_its_status():
    body = completion("<think>higher?</think> It is lower, and", finish="length")
    assert read_completion(body, FreeText("?", 9)) == Reply("cut_off", text="It is lower, and")
