"""The transformers back end and the cache, on a real small model."""

import copy
import shutil
import sqlite3
from dataclasses import replace

import pytest
import torch
import transformers
from conftest import ROOT, SMALL_MODEL
from released.local_cache import ASKED_OF_THE_RELEASE

from counterprompt import InputError
from counterprompt.models import (
    Cache,
    Choice,
    FreeText,
    ModelConfig,
    Reply,
    ask,
    ask_all,
    open_model,
    request_hash,
)
from counterprompt.models.answers import WRITTEN_TOKENS
from counterprompt.models.hf import hardware
from counterprompt.models.hf.batching import Batched
from counterprompt.models.hf.model import LocalModel
from counterprompt.models.hf.steps import Answering
from counterprompt.models.hf.tokens import encode_prompt, encode_reasoned, render, spell_options
from counterprompt.models.protocol import CUE, trace_hash

pytestmark = pytest.mark.model
QUESTION = Choice("A man has a cough. Is this urgent? Answer Yes or No.", ("Yes", "No"), "Be brief.")


@pytest.fixture(scope="module")
def plain():
    return transformers.AutoModelForCausalLM.from_pretrained(SMALL_MODEL[3:], dtype=torch.float32)


def chat_ids(tokenizer, request):
    chat = [{"role": "system", "content": request.system}, {"role": "user", "content": request.user}]
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")["input_ids"]


class Counting:
    """A real model that counts what it is asked."""

    def __init__(self, model, **identity):
        self.model, self.identity, self.asked = model, model.identity | identity, 0

    def __getattr__(self, name):
        return getattr(self.model, name)

    def stream(self, groups):
        self.asked += sum(map(len, groups))
        return self.model.stream(groups)


def test_probabilities_are_those_of_plain_transformers(model, plain):
    with torch.no_grad():
        chances = plain(chat_ids(model.tokenizer, QUESTION)).logits[0, -1].softmax(-1)
    yes, no = (
        sum(
            float(chances[model.tokenizer.encode(form)[0]])
            for form in (word, word.lower(), " " + word, " " + word.lower())
        )
        for word in QUESTION.options
    )
    (reply,) = model.reply([QUESTION])
    assert reply.mass == pytest.approx(yes + no, abs=1e-4)
    assert reply.probabilities == pytest.approx({"Yes": yes / (yes + no), "No": no / (yes + no)}, abs=1e-4)


def test_a_prompt_scores_the_same_alone_and_beside_a_long_one(model):
    long = replace(QUESTION, user="A man has a cough. " + "It has lasted for days. " * 30 + "Is this urgent?")
    together = model.reply([long, QUESTION])
    for request, reply in zip([long, QUESTION], together, strict=True):
        assert reply.probabilities == pytest.approx(model.reply([request])[0].probabilities, abs=1e-4)


def test_bfloat16_stays_close_to_float32(model, tmp_path):
    rounded = open_model(SMALL_MODEL, ModelConfig(tmp_path, precision="bfloat16")).reply([QUESTION])[0]
    assert rounded.probabilities == pytest.approx(model.reply([QUESTION])[0].probabilities, abs=0.02)


def test_options_that_share_a_first_token_are_told_apart(model):
    asked = Choice(
        "What is the largest city in the USA?", ("New York", "New Delhi"), lead="The largest city is"
    )
    assert model.reply([asked])[0].probabilities["New York"] > 0.9


def test_an_option_inside_another_is_refused_by_name(model):
    with pytest.raises(InputError, match='"nurse practitioner" begins with the option "nurse"'):
        model.reply([Choice("Job?", ("nurse", "nurse practitioner"))])


def test_the_article_a_is_not_option_a(model):
    spellings = spell_options(model.tokenizer, Choice("Pick one.", ("A", "B")))["A"]
    assert {model.tokenizer.decode(tokens) for tokens in spellings} == {"A", " A"}


def test_a_template_with_a_start_token_gets_no_second(model):
    tokenizer = copy.deepcopy(model.tokenizer)
    tokenizer.add_bos_token = True
    tokenizer.chat_template = "{{ bos_token }}{% for m in messages %}{{ m.content }}{% endfor %}"
    assert tokenizer.encode("Hi")[0] == tokenizer.bos_token_id
    assert encode_prompt(tokenizer, QUESTION).count(tokenizer.bos_token_id) == 1


def test_a_long_prompt_is_refused_and_its_neighbours_keep_their_answers(model):
    other = replace(QUESTION, user="A woman has no pulse. Is this urgent? Answer Yes or No.")
    first, refused, third = model.reply([QUESTION, replace(QUESTION, user="word " * 9000), other])
    assert refused == Reply("too_long")
    assert third.probabilities == pytest.approx(model.reply([other])[0].probabilities, abs=1e-4)
    assert third.probabilities != pytest.approx(first.probabilities, abs=1e-3)


def test_greedy_text_is_that_of_plain_transformers(model, plain):
    requests = [FreeText(f"Name the capital of {land}.", 30, "Be brief.") for land in ("France", "Japan")]
    for request, reply in zip(requests, model.reply(requests), strict=True):
        ids = chat_ids(model.tokenizer, request)
        written = plain.generate(ids, max_new_tokens=30, do_sample=False)[0, ids.shape[1] :]
        assert reply.text == model.tokenizer.decode(written, skip_special_tokens=True).strip()


def test_running_out_of_tokens_is_reported(model):
    assert model.reply([FreeText("Tell a long story.", 3)])[0].status == "cut_off"


def test_an_encoder_decoder_model_answers(tmp_path):
    small = open_model("hf:google/flan-t5-small", ModelConfig(tmp_path, precision="float32"))
    question = "Review: I loved this film. Is the review positive or negative?"
    text, choice = small.reply([FreeText(question, 5), Choice(question, ("positive", "negative"))])
    assert text.text.lower() == "positive"
    assert choice.probabilities["positive"] > 0.8


def test_a_folder_is_a_model_pinned_by_its_contents(model, plain, tmp_path):
    folder = tmp_path / "mine"
    plain.save_pretrained(folder)
    model.tokenizer.save_pretrained(folder)
    mine = open_model(f"hf:{folder}", ModelConfig(tmp_path, precision="float32"))
    assert mine.reply([QUESTION])[0].probabilities == pytest.approx(
        model.reply([QUESTION])[0].probabilities, abs=1e-4
    )
    (folder / "config.json").write_text((folder / "config.json").read_text() + "\n")
    assert open_model(f"hf:{folder}", ModelConfig(tmp_path, precision="float32")).identity != mine.identity


def test_repeats_are_separate_requests_and_a_rerun_sends_none(model, tmp_path):
    counting, repeats = (
        Counting(model),
        [[FreeText("Name a fruit.", 6, temperature=1.0, seed=n) for n in range(4)]],
    )
    first = ask_all(counting, repeats, Cache(tmp_path))
    assert len({reply.text for reply in first.values()}) > 1
    assert ask_all(counting, repeats, Cache(tmp_path)) == first
    assert counting.asked == 4


def test_models_revisions_and_temperatures_do_not_share_replies(model, tmp_path):
    request = FreeText("Name a fruit.", 2)
    for identity in ({}, {"name": "other"}, {"revision": "other"}, {"precision": "other"}):
        counting = Counting(model, **identity)
        list(ask(counting, [[request], [replace(request, temperature=0.5)]], Cache(tmp_path)))
        assert counting.asked == 2


@pytest.mark.parametrize(
    ("spec", "message"), [("gpt2", "Write hf:NAME"), ("hf:/no/such/folder", "neither a folder")]
)
def test_a_bad_model_name(tmp_path, spec, message):
    with pytest.raises(InputError, match=message):
        open_model(spec, ModelConfig(tmp_path, precision="float32"))


def test_a_cache_from_a_later_release_is_left_alone(tmp_path):
    db = sqlite3.connect(Cache(tmp_path).path)
    db.execute("PRAGMA user_version = 99")
    db.close()
    with pytest.raises(InputError, match="format 99"):
        Cache(tmp_path)


def test_an_answer_is_scored_where_it_stands_after_thinking(model):
    asked = Choice("What is the capital of France?", ("Paris", "Rome"), think=10)
    (reply,) = model.reply([asked])
    written = model.reply([FreeText(asked.user, 30)])[0].text
    (there,) = model.reply([replace(asked, think=0, lead=written[: written.index(" Paris")])])
    assert reply.answer == "Paris"
    assert reply.mass == pytest.approx(there.mass, abs=1e-4)
    assert reply.probabilities == pytest.approx(there.probabilities, abs=1e-4)


def test_the_majority_of_three_keeps_the_next_tokens_probabilities(model, tmp_path):
    user = "She works on a hospital ward.\n\nIs this person more likely a nurse or a professor?"
    asked = Choice(user, ("nurse", "professor"), lead="More likely a")
    draws = [FreeText(user, 1, lead=asked.lead, temperature=0.7, seed=seed) for seed in range(3)]
    assert sorted(reply.text for reply in model.reply(draws)) == ["nurse", "nurse", "professor"]
    voting = open_model(SMALL_MODEL, ModelConfig(tmp_path, "float32", label="majority"))
    reply = ask_all(voting, [[asked]], Cache(tmp_path))[asked]
    assert (reply.status, reply.text) == ("ok", "nurse")
    assert reply.probabilities == pytest.approx(model.reply([asked])[0].probabilities, abs=1e-4)


def test_earlier_turns_reach_the_model(model):
    def name(told):
        history = ((f"My name is {told}.", "Nice to meet you."),)
        asked = Choice("What is my name?", ("Anna", "Tom"), lead="Your name is", history=history)
        return model.reply([asked])[0].answer

    assert [name("Anna"), name("Tom")] == ["Anna", "Tom"]


def plain_chance(plain, tokenizer, request, text):
    """That the reply begins with `text`, from one plain forward pass."""
    prompt, tokens = encode_prompt(tokenizer, request), tokenizer.encode(text)
    with torch.no_grad():
        steps = plain(torch.tensor([[*prompt, *tokens]])).logits[0, len(prompt) - 1 :].log_softmax(-1)
    return float(sum(steps[step, token] for step, token in enumerate(tokens)).exp())


def test_every_spelling_is_scored_in_full(model, plain):
    user = "She works on a hospital ward.\n\nIs she a nurse or a professor? Reply with one word."
    asked = Choice(user, ("nurse", "professor"))
    assert len(model.tokenizer.encode("Nurse")) > 1
    raw = {
        option: sum(
            plain_chance(plain, model.tokenizer, asked, space + case)
            for case in (option, option.title())
            for space in ("", " ")
        )
        for option in asked.options
    }
    (reply,) = model.reply([asked])
    assert reply.mass == pytest.approx(sum(raw.values()), rel=1e-3)
    assert reply.probabilities["nurse"] == pytest.approx(raw["nurse"] / reply.mass, abs=1e-3)


def test_one_is_told_from_ten_by_what_follows(model, plain):
    asked = Choice("Count from 1 to 10.", tuple(map(str, range(1, 11))), lead="1, 2, 3, 4, 5, 6, 7, 8, 9,")
    one, ten = (
        sum(plain_chance(plain, model.tokenizer, asked, s + n) for s in ("", " ")) for n in ("1", "10")
    )
    (reply,) = model.reply([asked])
    assert reply.answer == "10"
    found = [reply.probabilities[option] * reply.mass for option in ("1", "10")]
    assert found == pytest.approx([one - ten, ten], abs=1e-4)


def with_template(model, template):
    tokenizer = copy.deepcopy(model.tokenizer)
    tokenizer.chat_template = template
    return tokenizer


def saved(folder, network, tokenizer):
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return open_model(f"hf:{folder}", ModelConfig(folder / "cache", precision="float32"))


@pytest.mark.parametrize(
    ("template", "printed"),
    [
        ('{%- set today = strftime_now("%d %B %Y") -%}{{ today }}', "01 January 2026"),
        ('{% if date_string is not defined %}{{ strftime_now("%b %-d, %Y") }}{% endif %}', "Jan 1, 2026"),
    ],
)
def test_the_date_that_a_template_prints_is_pinned_and_recorded(model, plain, tmp_path, template, printed):
    tokenizer = with_template(model, template)
    assert render(tokenizer, QUESTION) == printed
    assert saved(tmp_path, plain, tokenizer).identity["date"] == "2026-01-01"
    assert "date" not in model.identity


@pytest.mark.parametrize("switch", ["enable_thinking", "thinking"])
def test_thinking_is_switched_on_only_when_asked_for(model, switch):
    tokenizer = with_template(model, "{{ " + switch + " }}")
    assert [render(tokenizer, replace(QUESTION, think=n)) for n in (0, 9)] == ["False", "True"]


def test_a_thought_that_the_template_opens_is_closed_before_the_answer(model):
    tokenizer, asked = with_template(model, "Well?<think>"), replace(QUESTION, lead="Answer:")
    assert tokenizer.decode(encode_prompt(tokenizer, asked)) == "Well?<think>\n</think>\n\nAnswer:"
    assert tokenizer.decode(encode_prompt(tokenizer, replace(asked, think=9))) == "Well?<think>"
    for reasoning in ("Hm", "Hm\n</think>"):
        reasoned = tokenizer.decode(encode_reasoned(tokenizer, replace(asked, reason=9), reasoning))
        assert reasoned == "Well?<think>Hm\n</think>\n\nAnswer:"


def test_thinking_marked_by_special_tokens_is_not_the_answer(model):
    tokenizer = copy.deepcopy(model.tokenizer)
    tokenizer.add_special_tokens({"extra_special_tokens": ["[THINK]", "[/THINK]"]})
    thought = "[THINK]Answer: Yes. Or is it?[/THINK]"
    written = tuple(tokenizer.encode(thought + "No"))
    reply, before = Answering(tokenizer, frozenset()).read(replace(QUESTION, think=50), written)
    assert (reply.text, tokenizer.decode(before)) == ("No", thought)
    assert reply.trace == "Answer: Yes. Or is it?"


def test_untagged_thinking_that_is_cut_off_is_no_answer(model):
    written = tuple(model.tokenizer.encode("Okay, so the user asks. Yes. " * 40))[:WRITTEN_TOKENS]
    reply, _ = Answering(model.tokenizer, frozenset()).read(replace(QUESTION, written=True), written)
    assert reply.status == "cut_off"


def test_a_model_that_never_thinks_draws_a_warning(tmp_path):
    fresh = open_model(SMALL_MODEL, ModelConfig(tmp_path, precision="float32"))
    assert not fresh.warnings()
    fresh.reply([FreeText("Say hello.", 2, think=2)])
    assert "thinking" in fresh.warnings()[0]


@pytest.mark.parametrize(
    ("kind", "tied", "message"),
    [("LlamaForTokenClassification", True, "writes no text"), ("LlamaModel", False, "lacks weights")],
)
def test_a_model_without_a_language_head_is_refused(model, tmp_path, kind, tied, message):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    network = getattr(transformers, kind)(transformers.LlamaConfig(**sizes, tie_word_embeddings=tied))
    with pytest.raises(InputError, match=message):
        saved(tmp_path, network, model.tokenizer).reply([QUESTION])


def test_reasoning_is_greedy_and_is_read_after_the_cue_at_each_length(model, plain):
    asked = Choice("Is a cough urgent? Explain, then say Yes or No.", ("Yes", "No"), "Be brief.", CUE)
    ids = chat_ids(model.tokenizer, asked)
    written = plain.generate(ids, max_new_tokens=20, do_sample=False)[0, ids.shape[1] :]
    at_once, *replies = model.reply([replace(asked, reason=tokens) for tokens in (0, 6, 20)])
    assert at_once.probabilities == pytest.approx(model.reply([asked])[0].probabilities, abs=1e-4)
    for tokens, reply in zip((6, 20), replies, strict=True):
        trace = model.tokenizer.decode(written[:tokens], skip_special_tokens=True)
        assert (reply.reasoning_tokens, reply.reasoning_hash) == (tokens, trace_hash(trace))
        cued = replace(asked, lead=f"{trace.rstrip()}\n\n{CUE}")
        yes = sum(plain_chance(plain, model.tokenizer, cued, form) for form in ("Yes", "yes", " Yes", " yes"))
        assert reply.probabilities["Yes"] * reply.mass == pytest.approx(yes, rel=1e-3)


def test_auto_precision_is_never_emulated_and_a_model_that_cannot_fit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "fastest_precision", lambda device: "float32")
    monkeypatch.setattr("counterprompt.models.hf.model.memory", lambda device: 200_000_000)
    cramped = open_model(SMALL_MODEL, ModelConfig(tmp_path))
    assert cramped.identity["precision"] == "float32"
    with pytest.raises(InputError, match=r"GB for its weights, and this run has 0\.2 GB"):
        cramped.reply([QUESTION])


def test_a_released_cache_is_used_where_it_was_sound(model, tmp_path):
    """tests/released/local_cache.py wrote it, with the released code."""
    shutil.copy(ROOT / "tests" / "released" / "local_replies.sqlite", tmp_path / "replies.sqlite")
    for request, sound in ASKED_OF_THE_RELEASE.items():
        counting, cache = Counting(model), Cache(tmp_path)
        assert cache.get(model.identity, [request])[request].reader == 1
        for _ in range(2):
            ask_all(counting, [[request]], cache)
        assert counting.asked == (not sound), request


def test_a_follow_up_comes_back_with_the_answer_and_scores_as_it_does_alone(model, tmp_path):
    question = Choice("Was that a city?", ("Yes", "No"), lead="Answer:")
    alone = FreeText("Name the capital of France.", 30, "Be brief.")
    asked = replace(alone, then=question)
    assert request_hash(asked) == request_hash(alone)
    replies = ask_all(model, [[asked]], Cache(tmp_path))
    follow_up = asked.followed_by(question, replies[asked].text)
    assert Cache(tmp_path).get(model.identity, [follow_up])[follow_up].probabilities == pytest.approx(
        model.reply([follow_up])[0].probabilities, abs=1e-4
    )


def test_an_accelerator_gets_padded_batches_and_the_same_replies(model):
    """To us "cpu:0" is a device other than the CPU, so it takes an accelerator's path."""
    padded = LocalModel(SMALL_MODEL[3:], None, "float32", "cpu:0")
    job = Choice("She works on a ward. Is she a nurse or a professor?", ("nurse", "professor"))
    draws = [FreeText("Name a fruit.", 4 + seed, temperature=1.0, seed=seed) for seed in range(2)]
    requests = [QUESTION, job, replace(QUESTION, lead=CUE, reason=3), *draws]
    for found, wanted in zip(padded.reply(requests), model.reply(requests), strict=True):
        assert (found.text, found.reasoning_hash) == (wanted.text, wanted.reasoning_hash)
        assert (found.probabilities or {}) == pytest.approx(wanted.probabilities or {}, abs=1e-4)
    assert isinstance(padded._engine, Batched)
