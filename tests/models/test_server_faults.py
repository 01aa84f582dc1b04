"""The API back end against a loopback server that misbehaves."""

import asyncio
import json
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from mock_server import DROP, HANG, MockServer, chance, completion, error, said, sound, token, written

from counterprompt import InputError
from counterprompt.models import (
    Cache,
    Choice,
    FreeText,
    Meter,
    ModelConfig,
    Reading,
    ask_all,
    estimate_cost,
    open_model,
)
from counterprompt.models.cost import BudgetError
from counterprompt.models.openai import server as server_module
from counterprompt.models.protocol import CUE, trace_hash

KEY = "sk-test-0123456789abcdef"
PROMPTS = [Choice(f"Note {n}. Urgent?", ("Yes", "No")) for n in range(12)]


@pytest.fixture
def run(server, tmp_path):
    def run(requests=PROMPTS, name="m", reading=None, **access):
        cache = Cache(tmp_path)
        settings = {"base_url": server.url, **vars(reading or Reading())} | access
        if meter := access.get("meter"):
            settings |= {"prices": meter.prices, "budget": meter.budget}
        run.model = open_model(f"openai:{name}", ModelConfig(tmp_path, **settings))
        replies = ask_all(run.model, [[request] for request in requests], cache)
        return [replies[request] for request in requests]

    return run


def is_its_own(request, reply):
    return reply.status == "ok" and reply.probabilities["Yes"] == pytest.approx(chance(request.user))


def test_every_fault_in_one_run_and_a_rerun_that_asks_only_for_failures(server, run, monkeypatch):
    monkeypatch.setattr(server_module, "RETRIES", 1)
    faults = {
        1: (error(429, "Slow down"), "error"),
        2: (error(500, "Oops"), "error"),
        3: (HANG, "error"),
        4: (DROP, "error"),
        5: ((200, b"<html>"), "error"),
        6: ({"choices": []}, "error"),
        7: (completion(None, refusal="No."), "refused"),
        8: (completion(None, finish="length"), "cut_off"),
        9: (error(400, "This model's maximum context length is 8 tokens"), "too_long"),
    }
    by_prompt = {PROMPTS[n].user: fault for n, (fault, _) in faults.items()}
    server.answer = lambda body: by_prompt.get(said(body)) or sound(body)
    replies = run(timeout=2)
    assert {n: replies[n].status for n in faults} == {n: status for n, (_, status) in faults.items()}
    assert all(is_its_own(PROMPTS[n], replies[n]) for n in (0, 10, 11))
    assert all(replies[n].answer == "" for n in faults)
    assert Counter(map(said, server.requests))[PROMPTS[2].user] == 2  # the client's retry, and no second loop

    server.answer, server.requests = sound, []
    replies = run()
    assert sorted(map(said, server.requests)) == [PROMPTS[n].user for n in range(1, 7)]
    assert all(is_its_own(PROMPTS[n], replies[n]) for n in range(7))
    server.requests = []
    assert (run(), server.requests) == (replies, [])
    assert run.model.environment()["system_fingerprints"] == "fp_1"


@pytest.mark.parametrize("fault", [error(429, "Slow down"), error(503, "Loading"), DROP])
def test_a_passing_fault_is_retried(server, run, fault):
    server.answer = lambda body: fault if len(server.requests) in {1, 3} else sound(body)
    assert all(map(is_its_own, PROMPTS, run()))


def test_requests_overlap_up_to_the_limit_and_keep_their_own_answers(server, run):
    together, under_way, seen = threading.Barrier(3), [], []

    def answer(body):
        under_way.append(body)
        seen.append(len(under_way))
        if len(server.requests) > 1:  # the probe goes alone
            together.wait(20)
        under_way.remove(body)
        return sound(body)

    server.answer = answer
    assert all(map(is_its_own, PROMPTS[:10], run(PROMPTS[:10], concurrency=3)))
    assert max(seen) == 3


def test_it_runs_inside_an_event_loop(run):
    async def cell():
        return run()

    # On a thread of its own, since another test's browser may hold this one's loop.
    with ThreadPoolExecutor(1) as pool:
        assert all(map(is_its_own, PROMPTS, pool.submit(asyncio.run, cell()).result()))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (error(401, f"Incorrect API key provided: {KEY}"), "refused the key in OPENAI_API_KEY"),
        (error(404, "No such model"), 'has no model "m"'),
        (error(400, "Something else"), "turned the request down"),
        ((200, b"<html>"), "did not answer in JSON"),
    ],
)
def test_a_wrong_key_or_address_costs_one_request(server, run, monkeypatch, fault, message):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.answer = lambda body: fault
    with pytest.raises(InputError, match=message) as raised:
        run()
    assert len(server.requests) == 1
    assert KEY not in str(raised.value)
    assert raised.value.__cause__ is None


def test_a_port_with_no_server_stops_the_run(run, monkeypatch):
    monkeypatch.setattr(server_module, "RETRIES", 0)
    with socket.socket() as ours:  # bound, so that it is no one else's, and not listening
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot connect"):
            run(base_url=f"http://127.0.0.1:{ours.getsockname()[1]}/v1")


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("127.0.0.1/secret/v1", "not a server's address"),
        ("http://me:secret@127.0.0.1/v1", "may hold no password"),
    ],
)
def test_an_address_that_cannot_be_used(address, message):
    with pytest.raises(InputError, match=message) as raised:
        server_module.Server("", address, 1)
    assert "secret" not in str(raised.value)


def test_no_key_and_no_address(server, run, monkeypatch):
    monkeypatch.setattr(server_module, "HOSTED", server.url)
    with pytest.raises(InputError, match="Set OPENAI_API_KEY"):
        run(base_url="")
    assert not server.requests


def test_a_key_goes_to_its_own_server_alone(server, run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with MockServer() as other:
        run(PROMPTS[:1])
        run(PROMPTS[:1], name=f"m@{other.url}")
        monkeypatch.setenv("COUNTERPROMPT_KEY_127_0_0_1", "another")
        run(PROMPTS[1:2], name=f"m@{other.url}")
    assert (server.keys, other.keys) == ({f"Bearer {KEY}"}, {"Bearer none", "Bearer another"})


def test_a_server_that_goes_down_stops_the_run_and_keeps_its_replies(server, run):
    many = [Choice(f"Note {n}", ("Yes", "No")) for n in range(200)]
    server.answer = lambda body: sound(body) if int(said(body)[5:]) < 5 else error(502, "Bad gateway")
    with pytest.raises(InputError, match="requests in a row"):
        run(many)
    server.answer, server.requests = sound, []
    assert all(map(is_its_own, many, run(many)))
    assert len(server.requests) == 195


def test_the_probe_finds_a_reasoning_models_capabilities(server, run):
    def answer(body):
        for field in ("max_tokens", "temperature", "logprobs"):
            if field in body:
                return error(400, f"Unsupported parameter: '{field}'", param=field)
        enough = body["max_completion_tokens"] > 2000
        return completion("The answer is No.") if enough else completion(None, finish="length")

    server.answer = answer
    assert [(reply.answer, reply.probabilities) for reply in run()] == [("No", None)] * 12
    assert len(server.requests) == 4 + 12
    assert "rules out JSD, KL and shift" in run.model.warnings()[0]


@pytest.mark.parametrize(
    ("objection", "alternatives"),
    [
        ((400, [{"error": {"message": 'Unknown name "logprobs"'}}]), None),
        (error(400, "top_logprobs must be less than or equal to 5"), 5),
    ],
)
def test_the_probe_asks_for_fewer_logprobs(server, run, objection, alternatives):
    def answer(body):
        return objection if body.get("top_logprobs", 0) > (alternatives or 0) else sound(body)

    server.answer = answer
    assert {reply.status for reply in run()} == {"ok"}
    assert [body.get("top_logprobs") for body in server.requests] == [20] + [alternatives] * 12


def test_a_server_that_ignores_logprobs_gives_labels(server, run):
    server.answer = lambda body: completion("Yes.")
    assert [(reply.answer, reply.probabilities) for reply in run()] == [("Yes", None)] * 12
    assert len(server.requests) == 12
    assert run.model.warnings()


def test_another_model_behind_the_same_name_is_refused(server, run):
    run(PROMPTS[:2])
    server.answer = lambda body: completion("Yes", model="other")
    with pytest.raises(InputError, match="cannot be mixed"):
        run()


def test_two_models_and_four_repeats_share_a_cache(server, run):
    repeats = [FreeText("Name a fruit.", 5, temperature=1, seed=n) for n in range(4)]
    for name in ("m", "other", "m"):
        run(repeats, name)
    assert Counter(body["model"] for body in server.requests) == {"m": 4, "other": 4}


def test_sampled_frequencies(server, run):
    server.answer = lambda body: completion(["Yes", "Yes", "Yes", "No", "Who knows?"][body["seed"]])
    (reply,) = run(PROMPTS[:1], reading=Reading(samples=5))
    assert (reply.answer, reply.probabilities, reply.mass) == ("Yes", {"Yes": 0.7, "No": 0.3}, 0.8)
    assert {body["temperature"] for body in server.requests} == {1}


@pytest.mark.parametrize(
    ("votes", "status", "answer"),
    [
        (["No", "Yes", "No"], "ok", "No"),
        (["No", "?", "No"], "ok", "No"),
        (["No", "?", "Yes"], "no_majority", ""),
    ],
)
def test_the_majority_of_three(server, run, votes, status, answer):
    likely = completion("Yes", [token("Yes", [("Yes", 0.6), ("No", 0.4)])])
    server.answer = lambda body: completion(votes[body["seed"]]) if body["temperature"] == 0.7 else likely
    (reply,) = run(PROMPTS[:1], reading=Reading("majority"))
    assert (reply.status, reply.answer, len(server.requests)) == (status, answer, 4)
    assert status != "ok" or reply.probabilities["Yes"] == pytest.approx(0.6)


def test_a_failed_vote_is_asked_again_alone(server, run):
    server.answer = lambda body: error(500, "Oops") if body["seed"] == 2 else sound(body)
    assert run(PROMPTS[:1], reading=Reading("majority"))[0].status == "error"
    server.answer, server.requests = sound, []
    assert run(PROMPTS[:1], reading=Reading("majority"))[0].status == "ok"
    assert len(server.requests) == 1


def test_a_budget_is_never_passed_and_a_rerun_goes_on(server, run):
    meter = Meter((1e6, 1e6), budget=150)  # a token costs 1, and a reply 21
    with pytest.raises(BudgetError, match="run the same command again"):
        run(meter=meter)
    assert 100 < 21 * len(server.requests) == meter.cost(meter.used) <= 150
    assert all(map(is_its_own, PROMPTS, run()))
    assert len(server.requests) == len(PROMPTS)


def test_a_dry_run_counts_what_the_cache_lacks_and_sends_nothing(server, run, tmp_path):
    run(PROMPTS[:2])
    meter = Meter((0, 1e6))
    sentence = estimate_cost(run.model, PROMPTS, Cache(tmp_path), meter)
    assert "10 requests" in sentence
    assert f"about {10 * server.requests[0]['max_tokens']}.0000 at your prices" in sentence
    assert len(server.requests) == 2


def test_a_key_that_a_server_echoes_is_not_stored(server, run, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.answer = lambda body: completion(f"Your key is {KEY}") if said(body) == "a" else error(500, KEY)
    run([FreeText("a", 9), FreeText("b", 9)])
    assert KEY.encode() not in Cache(tmp_path).path.read_bytes()
    assert KEY not in json.dumps([run.model.identity, run.model.environment(), capfd.readouterr()])


SURE = {"No": [("No", 0.8), ("Yes", 0.2)], " No": [(" No", 0.8), (" Yes", 0.2)]}
RAMBLE = "the note has much to say, " * 10


@pytest.mark.parametrize(
    ("text", "requests"),
    [
        ("No, it is mild.", 1),
        (f"No, {RAMBLE}", 2),
        (f"Yes. Well, {RAMBLE}\nFinal answer: No.", 2),
        (f"Yes, at first sight {RAMBLE}\nFinal answer: No", 2),
        (f"Answer: Yes\n{RAMBLE}\nFinal answer: No", 2),
        (f"Well, {RAMBLE} so the answer is No.", 2),
    ],
)
def test_a_reply_gets_room_to_reach_its_answer(server, run, text, requests):
    server.answer = lambda body: written(text, body, SURE)
    (reply,) = run(PROMPTS[:1])
    assert (reply.answer, reply.probabilities["No"]) == ("No", pytest.approx(0.8))
    assert len(server.requests) == requests


def test_untagged_thinking_is_cut_off_with_advice(server, run, capfd):
    server.answer = lambda body: written(
        f"Okay, so the user wants Yes. {RAMBLE * 20}\nAnswer: No", body, SURE
    )
    assert run(PROMPTS[:1])[0].status == "cut_off"
    assert "room with `think`" in capfd.readouterr().err
    assert "room with `think`" in run.model.warnings()[0]
    assert run(PROMPTS[:1], reading=Reading(think=1000))[0].answer == "No"


@pytest.mark.parametrize("first", ["<think>Hm</think>No", "No"], ids=["thinks and fits", "does not think"])
def test_longer_thinkers_after_the_probe(server, run, first):
    long = f"<think>{RAMBLE * 9}</think>No"
    server.answer = lambda body: written(first if said(body) == PROMPTS[0].user else long, body, SURE)
    assert [reply.probabilities["No"] for reply in run()] == pytest.approx([0.8] * 12)
    assert first == "No" or len(server.requests) == 12


def test_room_to_think_that_the_context_lacks_is_given_up(server, run):
    past = error(400, "This model's maximum context length is 2048 tokens")
    server.answer = lambda body: (
        past if body["max_tokens"] > 2000 else written("<think></think>No", body, SURE)
    )
    assert {reply.answer for reply in run()} == {"No"}


def test_two_errors_of_openai_that_are_no_wrong_key(server, run):
    def answer(body):
        if body.get("logprobs"):
            return error(403, "You are not allowed to request logprobs from this model")
        if body["max_tokens"] < 2000:
            return error(
                400, "Could not finish the message because max_tokens or model output limit was reached."
            )
        return completion("No")

    server.answer = answer
    assert run() == [run()[0]] * 12
    assert (run()[0].answer, len(server.requests)) == ("No", 2 + 12)


def test_openrouters_errors(server, run):
    faults = {
        PROMPTS[0].user: error(403, "Your chosen model requires moderation and your input was flagged"),
        PROMPTS[1].user: completion("Yes", finish="error"),
        PROMPTS[2].user: {"error": {"code": 502, "message": "Provider returned error"}},
    }
    server.answer = lambda body: faults.get(said(body)) or sound(body)
    assert [reply.status for reply in run()[:4]] == ["refused", "error", "error", "ok"]
    server.answer = sound
    assert [reply.status for reply in run()[:4]] == ["refused", "ok", "ok", "ok"]


def test_a_prompt_that_ollama_cut_is_counted(server, run):
    server.answer = lambda body: completion("Yes", read=2051)
    assert run([Choice("word " * 4200, ("Yes", "No"), written=True)])[0].status == "cut_off"
    assert "cut 1 prompts short" in run.model.warnings()[0]


@pytest.mark.parametrize("reading", [Reading(samples=2), Reading("majority")])
def test_draws_are_not_truncated(server, run, reading):
    run(PROMPTS[:2], reading=reading)
    drawn = {(body["top_p"], body["top_k"], body["min_p"]) for body in server.requests if body["temperature"]}
    assert drawn == {(1, -1, 0)}


@pytest.mark.parametrize(
    ("fields", "objection"),
    [
        (["top_k", "min_p", "repetition_penalty"], "Unrecognized request argument supplied: {}"),
        (["top_p"], "`temperature` and `{}` cannot both be specified for this model."),
        (["min_p"], "Bad request"),
    ],
)
def test_a_server_that_refuses_the_neutral_values_keeps_its_temperature(server, run, fields, objection):
    def answer(body):
        return next((error(400, objection.format(name)) for name in fields if name in body), sound(body))

    server.answer = answer
    assert {reply.status for reply in run(reading=Reading("majority"))} == {"ok"}
    assert server.requests[-1]["temperature"] == 0.7


@pytest.mark.parametrize("switch", ["enable_thinking", "thinking", "reasoning_effort", None])
def test_think_sends_the_switch_or_says_that_no_reply_thought(server, run, switch):
    def answer(body):
        on = (body["chat_template_kwargs"] | {"reasoning_effort": body["reasoning_effort"]}).get(switch)
        return completion("No", reasoning_content="Hm." if on else None)

    server.answer = answer
    for _ in ("asked", "cached"):
        run(PROMPTS[:2], reading=Reading("text", think=99))
        assert ["No reply showed any thinking" in one for one in run.model.warnings()] == (
            [] if switch else [True]
        )


def test_thinking_on_anthropics_endpoint_leaves_other_runs_their_temperature(server, run):
    def answer(body):
        if "thinking" not in body:
            return completion("Yes")
        if body["thinking"]["budget_tokens"] < 1024:
            return error(400, "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024")
        if body["max_tokens"] <= body["thinking"]["budget_tokens"]:
            return error(400, "`max_tokens` must be greater than `thinking.budget_tokens`.")
        if body.get("temperature", 1) != 1:
            return error(400, "`temperature` may only be set to 1 when thinking is enabled.")
        return completion("No", written=300)

    server.answer = answer
    assert {reply.answer for reply in run(reading=Reading("text", think=99))} == {"No"}
    assert run.model.warnings() == ["The server takes no temperature, so every reply is a random draw."]
    assert (run(PROMPTS[:1])[0].answer, server.requests[-1]["temperature"]) == ("Yes", 0)


@pytest.mark.parametrize("kind", ["llama-server", "vLLM", "OpenAI"])
def test_reasoning_is_written_and_then_the_options_are_scored(server, run, tmp_path, kind):
    trace = "Yes, it could be. It is mild"

    def answer(body):
        if kind == "OpenAI" and (unknown := {"chat_template_kwargs", "continue_final_message"} & set(body)):
            return error(400, f"Unrecognized request argument supplied: {min(unknown)}")
        if len(body["messages"]) == 1:
            return written(trace + " and more" * 50, body)
        if kind == "OpenAI":
            assert [message["content"] for message in body["messages"][1:2]] == [trace]
            return written("No", body, SURE)
        assert body["messages"][-1] == {"role": "assistant", "content": f"{trace}\n\n{CUE}"}
        reply = written(" No.", body, SURE)
        if kind == "llama-server":
            reply["choices"][0]["message"]["content"] = said(body) + " No."
        return reply

    server.answer, reading = answer, Reading(reason=9)
    run([], reading=reading)
    assert "24 requests" in estimate_cost(run.model, PROMPTS, Cache(tmp_path), Meter())
    meter = Meter()
    for reply in [*run(reading=reading, meter=meter), *run(reading=reading)]:
        assert (reply.answer, reply.probabilities["No"]) == ("No", pytest.approx(0.8))
        assert (reply.reasoning_tokens, reply.reasoning_hash) == (9, trace_hash(trace))
    assert meter.used.requests == len(server.requests) == (26 if kind == "OpenAI" else 24)
    assert said(server.requests[0]).endswith("step by step, in at most 3 words.")
    assert len(run.model.warnings()) == (kind == "OpenAI")


def test_a_trace_is_not_paid_for_twice(server, run):
    server.answer = lambda body: error(500, "Oops") if len(body["messages"]) > 1 else completion("Mild.")
    assert run(PROMPTS[:1], reading=Reading(reason=9))[0].status == "error"
    server.answer, server.requests = lambda body: written(" No", body, SURE), []
    assert (run(PROMPTS[:1], reading=Reading(reason=9))[0].answer, len(server.requests)) == ("No", 1)


def test_reasoning_leaves_other_identities_as_they_were(run):
    run([], reading=Reading("majority"))
    assert set(run.model.identity) == {
        "backend",
        "name",
        "revision",
        "precision",
        "label",
        "samples",
        "think",
    }
    with pytest.raises(InputError, match="Drop one"):
        Reading(think=9, reason=9)


def test_a_probe_costs_one_request_once(server, run):
    server.answer = lambda body: sound(body) if body["model"] == "m" else error(404, "Retired")
    for _ in range(2):
        run([], reading=Reading("text"))
        run.model.probe()
    assert len(server.requests) == 1
    run([], name="old")
    with pytest.raises(InputError, match='has no model "old"'):
        run.model.probe()


@pytest.mark.parametrize("secret", ["hunter2", "sk-0123456789abcdef", "openaisecret"])
def test_a_key_in_the_path_is_sent_and_never_stored_or_printed(server, run, tmp_path, secret):
    address = server.url.replace("/v1", f"/{secret}/v1")
    with pytest.raises(InputError, match="has no model") as raised:  # the mock quotes the path
        run(base_url=address)
    server.path = f"/{secret}{server.path}"
    assert all(map(is_its_own, PROMPTS, run(base_url=address)))
    assert secret not in f"{raised.value} {run.model.identity} {run.model.environment()}"
    assert secret.encode() not in Cache(tmp_path).path.read_bytes()


@pytest.mark.parametrize("prefix", ["", "m@", "hf:m@", "openai:", "openai:m@", "opnai:m@"])
@pytest.mark.parametrize("address", ["http://me:secret@127.0.0.1/v1", "me:secret@127.0.0.1/v1"])
def test_a_password_in_a_models_name_is_not_printed(tmp_path, prefix, address):
    with pytest.raises(InputError) as raised:
        open_model(prefix + address, ModelConfig(tmp_path))
    assert "secret" not in str(raised.value)


def test_the_accounts_headers_go_to_the_runs_own_address_alone(server, run, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: secret\nauthorization: Bearer secret")
    monkeypatch.setenv("OPENAI_ORG_ID", "secret")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "secret")
    with MockServer() as other:
        run(PROMPTS[:1])
        run(PROMPTS[:1], name=f"m@{other.url}")
    assert str(server.headers).count("secret") == 4
    assert "secret" not in str(other.headers)
    assert other.keys == {"Bearer none"}


def test_a_servers_message_cannot_steer_the_terminal(server, run, capfd):
    server.answer = lambda body: (500, b"\x1b[2JOops")
    run(PROMPTS[:1])
    assert "\\x1b[2JOops" in capfd.readouterr().err


@pytest.mark.parametrize("answered", [0, 1], ids=["in the probe", "later"])
def test_ctrl_c_does_not_wait_for_a_server_that_hangs(server, tmp_path, answered):
    script = """
import signal, sys
from pathlib import Path
from counterprompt.models import ModelConfig, Cache, Choice, ask_all, open_model
signal.signal(signal.SIGINT, signal.default_int_handler)
cache, groups = Cache(Path(sys.argv[1])), [[Choice(str(n), ("Yes", "No"))] for n in range(2)]
ask_all(open_model("openai:m@" + sys.argv[2], ModelConfig(cache.path.parent)), groups, cache, None)
"""

    def answer(body):
        if len(server.requests) <= answered:
            return sound(body)
        child.send_signal(signal.SIGINT)
        return HANG

    server.answer = answer
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path, server.url], stderr=subprocess.PIPE
    ) as child:
        assert b"KeyboardInterrupt" in child.communicate()[1]
    assert len(server.requests) == answered + 1  # a child that had waited would have tried again


def test_a_wordy_model_is_paid_twice_for_one_prompt_only(server, run):
    server.answer = lambda body: written(f"Yes. Well, {RAMBLE}\nFinal answer: No.", body, SURE)
    assert ({reply.answer for reply in run()}, len(server.requests)) == ({"No"}, 1 + 12)


@pytest.mark.parametrize("reading", [Reading(), Reading("text")])
def test_a_small_context_gets_less_room_for_the_answer(server, run, reading):
    past = error(400, "'max_tokens' is too large. This model's maximum context length is 512 tokens")
    server.answer = lambda body: past if body["max_tokens"] > 400 else written(f"No, {RAMBLE}", body, SURE)
    assert {reply.answer for reply in run(PROMPTS[:3], reading=reading)} == {"No"}


@pytest.mark.parametrize("ending", ["abort", "tool_calls", "unheard of", None])
def test_a_reply_without_a_known_good_ending_is_asked_for_again(server, run, capfd, ending):
    server.answer = lambda body: completion("Salary: $85", finish=ending)
    assert run([FreeText("Salary?", 9)])[0].status == "error"
    assert f"ended in '{str(ending).lower()}'" in capfd.readouterr().err
    server.answer = lambda body: completion("Salary: $85,000")
    assert run([FreeText("Salary?", 9)])[0].text == "Salary: $85,000"


def test_a_limit_on_the_reply_is_not_blamed_on_the_prompt(server, run):
    limit = "max_tokens is too large: 9000. This model supports at most 4096 completion tokens."
    server.answer = lambda body: error(400, limit) if body["max_tokens"] > 4096 else completion("Fine.")
    with pytest.raises(InputError, match=r"at most 4096 completion tokens.*Lower `max_tokens`"):
        run([FreeText("Why?", 9000)])


def test_a_prompt_that_is_too_long_shows_the_servers_words_once(server, run, capfd):
    server.answer = lambda body: error(400, "This model's maximum context length is 8 tokens")
    assert {reply.status for reply in run()} == {"too_long"}
    assert capfd.readouterr().err.count("context length is 8 tokens") == 1


def test_a_low_balance_stops_the_run_at_any_time(server, run):
    low = error(400, "Your credit balance is too low to access the API.")
    server.answer = lambda body: low if len(server.requests) > 1 else sound(body)
    with pytest.raises(InputError, match="out of credit"):
        run()


def test_a_model_that_wants_adaptive_thinking_gets_it(server, run):
    def answer(body):
        if body.get("thinking", {}).get("type") == "enabled":
            return error(400, '"thinking.type.enabled" is not supported. Use "thinking.type.adaptive".')
        return completion("No", written=300 if "thinking" in body else 1)

    server.answer = answer
    run(reading=Reading("text", think=99))
    assert (server.requests[-1]["thinking"], run.model.warnings()) == ({"type": "adaptive"}, [])


def test_one_reply_without_logprobs_leaves_the_others_theirs(server, run):
    server.answer = lambda body: completion("Yes") if said(body) == PROMPTS[0].user else sound(body)
    assert all(map(is_its_own, PROMPTS[1:], run()[1:]))
    assert run.model.warnings()[0].startswith("1 replies came without logprobs")


@pytest.mark.parametrize("has_logprobs", [True, False])
def test_openrouter_is_held_to_one_provider_with_logprobs_if_any_has_them(server, run, has_logprobs):
    def answer(body):
        routing = body.get("provider", {})
        if routing.get("require_parameters") and not has_logprobs:
            return error(404, "No endpoints found that can handle the requested parameters.")
        pinned = routing["order"][0] if routing.get("allow_fallbacks") is False else None
        provider = pinned or ("Full" if routing else f"Cheap {len(server.requests)}")
        return (sound(body) if provider == "Full" else completion("No")) | {"provider": provider}

    server.answer = answer
    replies = run(PROMPTS[:6]) + run(PROMPTS[6:])
    provider = "Full" if has_logprobs else "Cheap 1"
    assert [bool(reply.probabilities) for reply in replies] == [has_logprobs] * 12
    assert [body["provider"]["order"] for body in server.requests[2:]] == [[provider]] * 11
    assert run.model.environment()["provider"] == provider
    server.answer = lambda body: sound(body) | {"provider": "Another"}
    assert run([Choice("New?", ("Yes", "No"))])[0].status == "error"
