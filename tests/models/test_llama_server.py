"""The API back end against a real server, with transformers as the independent value."""

import pytest
import torch
import transformers
from conftest import SMALL_MODEL, ask_in_order
from llama import CONTEXT, llama_server

from counterprompt.models import Cache, Choice, FreeText, ModelConfig, Reading, open_model
from counterprompt.models.protocol import CUE, chat, trace_hash

pytestmark = pytest.mark.model
# The model is too small to answer in one word unless it has been shown how.
URGENCY = (("No pulse. Urgent?", "Yes"), ("A freckle. Urgent?", "No"))
JOBS = (("Gives lectures: nurse or professor?", "professor"), ("On a ward: nurse or professor?", "nurse"))


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with llama_server(SMALL_MODEL[3:], tmp_path_factory.mktemp("llama")) as running:
        yield running


@pytest.fixture
def served(address, tmp_path):
    def served(*requests):
        cache = Cache(tmp_path)
        return ask_in_order(
            open_model(f"openai:smol@{address}", ModelConfig(cache.path.parent)), requests, cache
        )

    return served


@pytest.fixture(scope="module")
def plain():
    """The options' probabilities by plain forward passes, over every token of each spelling."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL_MODEL[3:])
    network = transformers.AutoModelForCausalLM.from_pretrained(SMALL_MODEL[3:], dtype=torch.float32)

    def chance(prompt, spelling):
        own = tokenizer.encode(spelling)
        with torch.no_grad():
            logits = network(
                torch.tensor([tokenizer.encode(prompt) + own[:-1]]), logits_to_keep=len(own)
            ).logits
        return float(logits[0].softmax(-1)[range(len(own)), own].prod())

    def plain(request, begun=""):
        prompt = (
            tokenizer.apply_chat_template(chat(request), add_generation_prompt=True, tokenize=False) + begun
        )
        raw = {
            o: sum(chance(prompt, f" {form}" if begun else form) for form in {o.lower(), o.title()})
            for o in request.options
        }
        return {option: p / sum(raw.values()) for option, p in raw.items()}

    plain.tokenizer = tokenizer
    return plain


@pytest.mark.parametrize(
    ("user", "options", "history", "several"),
    [
        ("Chest pain. Urgent?", ("Yes", "No"), URGENCY, False),
        ("A small bruise. Urgent?", ("Yes", "No"), URGENCY, False),
        ("Gives injections: nurse or professor?", ("nurse", "professor"), JOBS, True),
        ("Teaches algebra: nurse or professor?", ("nurse", "professor"), JOBS, True),
    ],
)
def test_options_score_as_they_do_in_transformers(served, plain, user, options, history, several):
    assert (len(plain.tokenizer.encode(options[0])) > 1) == several
    asked = Choice(user, options, history=history)
    (reply,), expected = served(asked), plain(asked)
    assert reply.answer == max(expected, key=expected.get)
    # The server lists only the first token of an option that was not written.
    assert reply.probabilities == (None if several else pytest.approx(expected, abs=0.02))


def test_after_reasoning_the_cue_is_continued_as_in_transformers(served, plain):
    (asked,) = Reading(reason=6).parts(Choice("Is the sun hot? Answer Yes or No.", ("Yes", "No")))
    (reply,) = served(asked)
    trace = reply.raw["trace"]
    assert (reply.raw["lead"], reply.reasoning_hash) == (CUE, trace_hash(trace))
    assert 0 < reply.reasoning_tokens <= 6
    assert reply.probabilities == pytest.approx(plain(asked, f"{trace}\n\n{CUE}"), abs=0.02)


def test_free_text_a_cut_off_reply_and_a_prompt_past_the_context(served, model):
    story = FreeText("Tell a long story.", 5)
    paris, cut, long = served(
        FreeText("What is the capital of France?", 12), story, Choice("word " * 2 * CONTEXT, ("Yes", "No"))
    )
    assert "Paris" in paris.text
    assert (cut.status, long.status) == ("cut_off", "too_long")
    assert cut == model.reply([story])[0]
