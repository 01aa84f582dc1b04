"""The cache: what earlier releases left in it, and its faults."""

import re
import sqlite3
from contextlib import closing

import pytest
from conftest import ROOT, ask_in_order
from mock_server import completion, token, yes_with
from released import second_cache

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

    def run(requests, address="http://127.0.0.1/v1", reading=None, **settings):
        cache = Cache(tmp_path)
        config = ModelConfig(tmp_path, **vars(reading or Reading()), **settings)
        run.model = open_model(f"openai:m@{address}", config)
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


@pytest.fixture
def second_release(execute):
    execute((ROOT / "tests/released/second_cache.sql").read_text())


def limit(monkeypatch, pragma):
    """SQLite's own errors, which file permissions would not give a test that runs as root."""

    def connect(*arguments, plain=sqlite3.connect, **settings):
        db = plain(*arguments, **settings)
        db.execute(f"PRAGMA {pragma}")
        return db

    monkeypatch.setattr(sqlite3, "connect", connect)


def test_format_1_opens_whole_and_its_doubtful_readings_are_left_out_and_priced(
    released, run, tmp_path, capfd
):
    before = (tmp_path / "replies.sqlite").read_bytes()
    replies = run([URGENT, DOUBT, RUDE, WHY], prices=(0, 1e6))
    assert replies == [Reply("outdated"), Reply("outdated"), Reply("refused"), Reply(text="Because.")]
    (warning,) = run.model.warnings()
    assert re.fullmatch(
        r"2 cached replies are left .* 2 requests, .* costing 32\.0000\. .*_AGAIN=1\.", warning
    )
    assert capfd.readouterr().err.count(warning) == 1
    assert run([URGENT], reading=Reading("majority")) == [Reply("outdated")]
    assert run.model.warnings()[0].startswith("4 cached replies")
    assert run([URGENT], "http://127.0.0.1/team7/v1") == [Reply("outdated")]
    assert "team7" not in run.model.identity["revision"]
    assert (run.sent, (tmp_path / "replies.sqlite").read_bytes()) == ([], before)


def test_no_wrong_reading_of_format_2_survives(second_release, run, tmp_path, monkeypatch):
    requests, before = list(second_cache.SENT), (tmp_path / "replies.sqlite").read_bytes()
    replies = dict(zip((request.user for request in requests), run(requests), strict=True))
    assert [(r.status, r.answer) for r in replies.values()] == [one[1:] for one in second_cache.SENT.values()]
    assert (replies["bare"].probabilities["No"], replies["prefix"].probabilities) == (
        pytest.approx(0.8),
        None,
    )
    assert (run.sent, (tmp_path / "replies.sqlite").read_bytes()) == ([], before)
    monkeypatch.setenv("COUNTERPROMPT_ASK_AGAIN", "1")
    for _ in range(2):
        assert ({reply.status for reply in run(requests)}, len(run.sent)) == ({"ok"}, 4)
    assert any(body.get("logprobs") for body in run.sent)  # which one reply without them had turned off


def test_a_function_is_called_again_for_what_format_2_may_have_misread(second_release, tmp_path):
    def mended(prompts):
        assert prompts == ["apart"]
        return [{"Yes": 0.02, "No": 0.98}]

    model = open_model(mended, ModelConfig(tmp_path, model_name="f"))
    replies = ask_in_order(
        model, [Choice(user, ("Yes", "No")) for user in second_cache.SCORES], Cache(tmp_path)
    )
    assert [reply.probabilities["Yes"] for reply in replies] == pytest.approx([0.7, 0.02])


@pytest.mark.parametrize("reading", [None, Reading("majority")])
def test_a_recorded_label_counts_only_if_todays_rules_read_it(run, tmp_path, reading):
    run([], reading=reading)
    recorded = [(URGENT, Reply(text="Yes", reader=2)), (DOUBT, Reply(text="No"))]
    Cache(tmp_path).put(run.model.identity, recorded)
    assert run([URGENT, DOUBT], reading=reading) == [Reply("outdated"), Reply(text="No")]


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
    assert run([WHY])[0].answer == "Because."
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
