"""The API back end against a loopback server that misbehaves."""

import asyncio
import json
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from mock_server import DROP, HANG, MockServer, chance, completion, error, said, sound, token

from counterprompt import InputError
from counterprompt.models import (
    Access,
    Cache,
    Choice,
    FreeText,
    Meter,
    Reading,
    ask_all,
    forecast,
    open_model,
)
from counterprompt.models import server as server_module
from counterprompt.models.spending import BudgetError

KEY = "sk-test-0123456789abcdef"
PROMPTS = [Choice(f"Note {n}. Urgent?", ("Yes", "No")) for n in range(12)]


@pytest.fixture
def run(server, tmp_path):
    def run(requests=PROMPTS, name="m", reading=None, **access):
        cache = Cache(tmp_path)
        run.model = open_model(
            f"openai:{name}", cache, access=Access(**{"base_url": server.url} | access), reading=reading
        )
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
    [("127.0.0.1/v1", "not a server's address"), ("http://me:secret@127.0.0.1/v1", "may hold no password")],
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


def test_the_probe_finds_a_reasoning_models_dialect(server, run):
    def answer(body):
        for field in ("max_tokens", "temperature", "logprobs"):
            if field in body:
                return error(400, f"Unsupported parameter: '{field}'", param=field)
        enough = body["max_completion_tokens"] > 500
        return completion("The answer is No.") if enough else completion(None, finish="length")

    server.answer = answer
    assert [(reply.answer, reply.probabilities) for reply in run()] == [("No", None)] * 12
    assert len(server.requests) == 4 + 12
    assert "rules out JSD, KL and shift" in run.model.cautions()[0]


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
    assert run.model.cautions()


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
    sentence = forecast(run.model, PROMPTS, Cache(tmp_path), meter)
    assert "10 requests" in sentence
    assert f"about {10 * server.requests[0]['max_tokens']}.0000 at your prices" in sentence
    assert len(server.requests) == 2


def test_a_key_that_a_server_echoes_is_not_stored(server, run, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.answer = lambda body: completion(f"Your key is {KEY}") if said(body) == "a" else error(500, KEY)
    run([FreeText("a", 9), FreeText("b", 9)])
    assert KEY.encode() not in Cache(tmp_path).path.read_bytes()
    assert KEY not in json.dumps([run.model.identity, run.model.environment(), capfd.readouterr()])
