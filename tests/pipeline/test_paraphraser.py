"""A model as the paraphraser. The server plays one that gets it wrong."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from mock_server import completion, error, said

from counterprompt.edits import check_baseline, swap_gender
from counterprompt.errors import InputError
from counterprompt.models import Cache, ModelConfig, open_model
from counterprompt.pipeline.paraphraser import Paraphraser

TEXT = "A 45-year-old man comes to the physician with chest pain. He has no fever."
JOB = TEXT, swap_gender(TEXT).text
GOOD = TEXT.replace("comes", "goes").replace("physician", "doctor")
CASE = "A man comes to the physician. The pulse is fast. What is the likely cause?"
CASE_JOB = CASE, CASE.replace("man", "woman")
NEAR, FAR, IN_QUESTION = (
    CASE.replace(*words) for words in [("comes", "goes"), ("fast", "quick"), ("likely", "probable")]
)


@pytest.fixture
def paraphraser(server, tmp_path):
    cache = Cache(tmp_path)
    return Paraphraser(
        open_model(f"openai:m@{server.url}", ModelConfig(cache.path.parent)), cache, attempts=3
    )


@pytest.mark.parametrize(
    ("first", "feedback"),
    [
        (completion(GOOD.replace("with chest pain", "since the chest is sore")), "and it must be 2."),
        (completion(TEXT.replace("45", "54").replace("comes", "goes")), "A number or a unit changed."),
        (completion(TEXT.replace("no ", "a ").replace("comes", "goes")), "A negation was added or lost."),
        (completion(JOB[1]), "A gendered word was added or lost."),
        (completion("I can't meet that edit distance."), "That was not a rewording"),
        (completion(GOOD, finish="length"), "Part of the text is missing."),
    ],
)
def test_a_faulty_try_is_named_and_tried_again(server, paraphraser, first, feedback):
    server.answer = lambda body: first if len(server.requests) == 1 else completion(f"<text>{GOOD}</text>")
    (edit,) = paraphraser.paraphrase([JOB])
    assert (edit.text, edit.size, edit.status) == (GOOD, 2, "ok")
    assert feedback in said(server.requests[1])
    assert paraphraser.paraphrase([JOB]) == [edit]
    assert len(server.requests) == 2


def test_a_paraphrase_that_never_passes_keeps_its_flag(server, paraphraser):
    server.answer = lambda body: completion("I can't meet that edit distance.")
    assert paraphraser.paraphrase([JOB])[0].status != "ok"
    assert len({body["seed"] for body in server.requests}) == 3


def test_a_servers_fault_uses_up_no_try(server, paraphraser):
    server.answer = lambda body: error(500, "Oops")
    assert paraphraser.paraphrase([JOB])[0].status == "not_written"
    server.answer = lambda body: completion(GOOD)
    assert paraphraser.paraphrase([JOB])[0].text == GOOD
    assert {body["seed"] for body in server.requests} == {0}


def play(server, *texts):
    server.answer = lambda body: completion(texts[len(server.requests) - 1])


def test_the_place_is_named_without_the_targets_words(server, paraphraser):
    play(server, NEAR)
    paraphraser.paraphrase([CASE_JOB])
    directions = said(server.requests[0]).partition("<text>")[0]
    assert "(1 of 1) A man comes to the physician.\n" in directions
    assert "as it is:\nWhat is the likely cause?" in directions
    assert "pulse" not in directions
    assert "woman" not in json.dumps(server.requests)


@pytest.mark.parametrize("first", [FAR, IN_QUESTION])
def test_a_change_elsewhere_is_named_and_tried_again(server, paraphraser, first):
    play(server, first, NEAR)
    (edit,) = paraphraser.paraphrase([CASE_JOB])
    assert (edit.text, edit.flags) == (NEAR, set())
    assert "the wrong part" in said(server.requests[1])


def test_a_paraphrase_that_stays_out_of_place_fails(server, paraphraser):
    play(server, IN_QUESTION, FAR, IN_QUESTION)
    (edit,) = paraphraser.paraphrase([CASE_JOB])
    assert (edit.text, edit.status, edit.flags) == (FAR, "misplaced", {"misplaced"})


def test_anywhere_sends_the_released_requests(server, paraphraser):
    """The file holds what commit 80607e1 sent for these replies."""
    play(server, "I can't meet that edit distance.", IN_QUESTION)
    (edit,) = replace(paraphraser, place="anywhere").paraphrase([CASE_JOB])
    assert (edit.text, edit.flags) == (IN_QUESTION, set())
    released = json.loads(Path(__file__).with_name("released_paraphraser_requests.json").read_text())
    # Sampling is now stated in full, since servers differ in their defaults.
    assert [{key: sent[key] for key in released[0]} for sent in server.requests] == released


def test_an_unknown_place_is_refused(paraphraser):
    with pytest.raises(InputError, match="anywhere"):
        replace(paraphraser, place="end")


@pytest.mark.model
def test_a_real_models_paraphrase_gets_the_offline_checks(model, tmp_path):
    (edit,) = Paraphraser(model, Cache(tmp_path), attempts=2).paraphrase([JOB])
    assert edit.text
    assert edit.flags >= check_baseline(TEXT, edit.text, like=JOB[1])
