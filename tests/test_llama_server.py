"""The API back end against a real server, with transformers as the independent value."""

import pytest
from conftest import SMALL_MODEL
from llama import CONTEXT, llama_server

from counterprompt.models import Access, Cache, Choice, FreeText, ask_one_by_one, open_model
from counterprompt.studies.scoring import Setup, score

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with llama_server(SMALL_MODEL[3:], tmp_path_factory.mktemp("llama")) as running:
        yield running


@pytest.mark.parametrize("study", ["example", "audit"])
def test_a_study_scores_as_it_does_through_transformers(address, checkout, study):
    access = Access(address, concurrency=2)
    served = score(study, "openai:smol", checkout / "served", 4, Setup(access=access))
    local = score(study, SMALL_MODEL, checkout / "local", 4, Setup("float32"))
    assert served.manifest["complete"]
    assert list(served.scores["prompt_hash"]) == list(local.scores["prompt_hash"])
    assert list(served.scores["status"]) == list(local.scores["status"])
    assert list(served.scores["p_Yes"]) == pytest.approx(list(local.scores["p_Yes"]), abs=0.02)
    # Equal answers would pass that bound on almost any model, so the differences must agree too.
    assert served.scores["p_Yes"].corr(local.scores["p_Yes"]) > 0.98

    again = Access(address)
    rerun = score(study, "openai:smol", checkout / "rerun", 4, Setup(access=again))
    assert (rerun.manifest, again.meter.used.requests) == (served.manifest, 0)


def test_free_text_a_cut_off_reply_and_a_prompt_past_the_context(address, model, tmp_path):
    requests = [
        FreeText("What is the capital of France?", 40),
        FreeText("Tell a long story.", 5),
        Choice("word " * 2 * CONTEXT, ("Yes", "No")),
    ]
    served = open_model(f"openai:smol@{address}", Cache(tmp_path))
    replies = ask_one_by_one(served, requests, Cache(tmp_path), None)
    assert [reply.status for reply in replies[1:]] == ["cut_off", "too_long"]
    assert "Paris" in replies[0].text
    assert replies[1] == model.reply(requests[1:2])[0]
