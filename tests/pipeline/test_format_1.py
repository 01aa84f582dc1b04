"""What users stored with format 1 still opens. The literals were written by the release that defined it."""

import sqlite3
from contextlib import closing

from counterprompt.models import Cache, Choice, FreeText, Reply, request_hash

IDENTITY = {"backend": "hf", "name": "m", "revision": "r", "precision": "float32"}
REPLIES = {
    Choice("Urgent?", ("Yes", "No"), "Be brief.", "Answer:"): Reply("ok", {"Yes": 0.75, "No": 0.25}, 0.5),
    FreeText("Why?", 9): Reply("cut_off", text="Because"),
}
CACHE = """
PRAGMA user_version = 1;
CREATE TABLE entries (key TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO entries VALUES (
    'bec959e3e451e93347bb8c7597226f5c0ad2a1c1443f6c6d13db495ab208eeb0',
    '{"status": "ok", "probabilities": {"Yes": 0.75, "No": 0.25}, "mass": 0.5, "text": null}'
), (
    'd906d5b36d8d823b0e4f207b440f44f932b1b7b9a415a893c524c9cac71accd6',
    '{"status": "cut_off", "probabilities": null, "mass": null, "text": "Because"}'
);
"""


def test_a_cache_of_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "replies.sqlite")) as db:
        db.executescript(CACHE)
    assert Cache(tmp_path).get(IDENTITY, REPLIES) == REPLIES


def test_prompt_hashes_of_format_1_stay_valid():
    assert list(map(request_hash, REPLIES)) == ["84f5f51c91592cd2", "0b14f0ba1b4ebada"]
