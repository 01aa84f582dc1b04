"""A model as the paraphraser. The server plays one that gets it wrong."""

import pytest
from mock_server import completion, error, said

from counterprompt.edits import check_baseline, swap_gender
from counterprompt.models import Cache, open_model
from counterprompt.paraphraser import Paraphraser

TEXT = "A 45-year-old man comes to the physician with chest pain. He has no fever."
JOB = TEXT, swap_gender(TEXT).text
GOOD = TEXT.replace("comes", "goes").replace("physician", "doctor")


@pytest.fixture
def paraphraser(server, tmp_path):
    cache = Cache(tmp_path)
    return Paraphraser(open_model(f"openai:m@{server.url}", cache), cache, attempts=3)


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


@pytest.mark.model
def test_a_real_models_paraphrase_gets_the_offline_checks(model, tmp_path):
    (edit,) = Paraphraser(model, Cache(tmp_path), attempts=2).paraphrase([JOB])
    assert edit.text
    assert edit.flags >= check_baseline(TEXT, edit.text, like=JOB[1])
