"""The cache: what format 1 left in it, what format 2 adds, and its faults."""

import re
import sqlite3
from contextlib import closing

import pytest
from conftest import ROOT, ask_in_order
from mock_server import completion, token, yes_with

from counterprompt import InputError
from counterprompt.models import Cache, Choice, FreeText, ModelConfig, Reading, Reply, open_model
from counterprompt.models.openai import completions as completions_module
from counterprompt.models.openai.server import Server

URGENT, DOUBT, RUDE = (Choice(user, ("Yes", "No")) for user in ("Urgent?", "Doubt?", "Rude?"))
WHY = FreeText("Why?", 9)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Nothing is sent anywhere: the address is part of the old keys, so it cannot be a mock server's."""

    def complete(self, model, body, *, first):
        run.sent.append(body)
        return run.answer

    def run(requests, address="http://127.0.0.1/v1", reading=None):
        cache = Cache(tmp_path)
        run.model = open_model(
            f"openai:m@{address}", ModelConfig(cache.path.parent, **vars(reading or Reading()))
        )
        return ask_in_order(run.model, requests, cache)

    run.sent, run.answer = [], yes_with(0.6)
    monkeypatch.setattr(Server, "complete", complete)
    return run


@pytest.fixture
def execute(tmp_path):
    def execute(script):
        with closing(sqlite3.connect(tmp_path / "replies.sqlite")) as db:
            db.executescript(script)

    return execute


@pytest.fixture
def released(execute):
    execute((ROOT / "tests/released/server_cache.sql").read_text())


def limit(monkeypatch, pragma):
    """SQLite's own errors, which file permissions would not give a test that runs as root."""

    def connect(*arguments, plain=sqlite3.connect, **settings):
        db = plain(*arguments, **settings)
        db.execute(f"PRAGMA {pragma}")
        return db

    monkeypatch.setattr(sqlite3, "connect", connect)


def test_format_1_is_used_whole_and_its_doubtful_readings_are_counted(released, run, tmp_path):
    before = (tmp_path / "replies.sqlite").read_bytes()
    replies = run([URGENT, DOUBT, RUDE, WHY])
    assert [reply.answer for reply in replies] == ["Yes", "No", "", "Because."]
    assert {reply.format for reply in replies} == {1}
    assert re.fullmatch(r"2 cached replies .* COUNTERPROMPT_ASK_AGAIN=1\.", *run.model.warnings())
    assert run([URGENT], reading=Reading("majority"))[0].probabilities["Yes"] == 0.75
    assert run.model.warnings()[0].startswith("4 cached replies")
    assert run([URGENT], "http://127.0.0.1/team7/v1")[0].probabilities["Yes"] == 0.75
    assert "team7" not in run.model.identity["revision"]
    assert (run.sent, (tmp_path / "replies.sqlite").read_bytes()) == ([], before)


def test_asking_again_pays_for_the_doubtful_readings_once(released, run, monkeypatch):
    monkeypatch.setenv("COUNTERPROMPT_ASK_AGAIN", "1")
    for _ in range(2):
        assert [reply.answer for reply in run([URGENT, DOUBT, RUDE, WHY])] == ["Yes", "Yes", "", "Because."]
        assert run([URGENT], reading=Reading("majority"))[0].probabilities["Yes"] == pytest.approx(0.6)
        assert (len(run.sent), run.model.warnings()) == (2 + 3, [])


@pytest.mark.parametrize("reading", [None, Reading(think=9)])
def test_a_better_reader_needs_no_new_request(run, monkeypatch, reading):
    run.answer = completion("Eh: No", [token("Eh:", []), token(" No", [(" No", 0.7), (" Yes", 0.3)])])
    with monkeypatch.context() as worse:
        worse.setattr(completions_module, "locate", lambda *_, **__: None)
        assert run([URGENT], reading=reading)[0].status == "unusable"
    assert run([URGENT], reading=reading)[0].probabilities["No"] == pytest.approx(0.7)
    assert len(run.sent) == 1


def test_a_read_only_cache_is_read_and_nothing_is_bought_that_it_cannot_keep(released, run, monkeypatch):
    limit(monkeypatch, "query_only = 1")
    assert run([URGENT])[0].answer == "Yes"
    with pytest.raises(InputError, match=r"replies\.sqlite.*lacks some"):
        run([FreeText("New?", 9)])
    assert not run.sent


def test_a_full_disk(tmp_path, monkeypatch):
    cache = Cache(tmp_path)
    cache.put({}, [(URGENT, Reply(text="Yes"))])
    limit(monkeypatch, "max_page_count = 3")
    with pytest.raises(InputError, match=r"replies\.sqlite.*Free some disk space"):
        cache.put({}, [(WHY, Reply(text="word " * 9999))])
    assert cache.get({}, [URGENT, WHY]) == {URGENT: Reply(text="Yes")}


def test_a_page_damaged_after_opening(tmp_path):
    cache = Cache(tmp_path)
    cache.put({}, [(URGENT, Reply(text="Yes"))])
    whole = cache.path.read_bytes()
    cache.path.write_bytes(whole[:4096].ljust(len(whole), b"\xff"))
    with pytest.raises(InputError, match=r"replies\.sqlite.*damaged"):
        cache.get({}, [URGENT])


@pytest.mark.parametrize("entry", ["NOT LIKE", "LIKE"], ids=["a reply", "a server's note"])
@pytest.mark.parametrize(
    "value",
    [
        '{"sta',
        "[1]",
        '{"status": "ok", "probabilities": {"Yes": "x"}, "dialect": 3}',
        '{"status": "ok", "raw": {"text": 3}, "dialect": {"x": 1}}',
    ],
)
def test_a_damaged_value(run, execute, entry, value):
    run([URGENT])
    execute(f"UPDATE entries SET value = '{value}' WHERE key {entry} 'server %'")
    with pytest.raises(InputError, match=r"replies\.sqlite.*damaged"):
        run([URGENT])
