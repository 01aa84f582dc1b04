"""Run on commit db9e209, this printed second_cache.sql: a cache of format 2, from mock replies."""

import sqlite3
import tempfile
from pathlib import Path

from mock_server import completion, token, written

from counterprompt.models import Cache, Choice, FreeText, ModelConfig, ask_all, open_model
from counterprompt.models.openai.server import RejectedError, Server

ADDRESS = "http://127.0.0.1/v1"
YES_NO = ("Yes", "No")
LATE = "Yes. " + "It is so. " * 6 + "Final answer: No."
# Each request, what the server sends, and what must come of the cached reply: a status and an answer.
SENT = {
    Choice("bare", YES_NO): (completion("No", [token("No", [("No", 0.8), ("Yes", 0.2)])]), "ok", "No"),
    Choice("late", YES_NO): (written(LATE, {"max_tokens": 16, "logprobs": True}), "outdated", ""),
    Choice("thought", YES_NO, written=True): (completion("<THINK>The answer is Yes.</THINK>No"), "ok", "No"),
    Choice("aborted", YES_NO, written=True): (completion("Yes, at first", finish="abort"), "outdated", ""),
    Choice("prefix", ("Accept", "Reject")): (
        completion("Accept", [token("Accept", [("Accept", 0.6), ("Re", 0.39)])]),
        "ok",
        "Accept",
    ),
    FreeText("sentence", 9): (completion("It is mild."), "ok", "It is mild."),
    FreeText("filtered", 9): (completion("Salary: $85", finish="content_filter: RECITATION"), "outdated", ""),
    FreeText("limit", 9): ("400: max_tokens is too large", "outdated", ""),
    Choice("no logprobs", YES_NO, system="Be brief."): (completion("Yes"), "ok", "Yes"),
}
SCORES = {"labels": {"Yes": 0.7, "No": 0.3}, "apart": {"Yes": 0.02, "No": 0.01}}


def complete(self, model, body, *, first):
    (sent,) = (
        sent for request, (sent, *_) in SENT.items() if request.user == body["messages"][-1]["content"]
    )
    if isinstance(sent, str):
        raise RejectedError(sent)
    return sent


if __name__ == "__main__":
    Server.complete = complete
    with tempfile.TemporaryDirectory() as folder:
        cache = Cache(Path(folder))
        for request in SENT:
            ask_all(open_model(f"openai:m@{ADDRESS}", ModelConfig(folder)), [[request]], cache)
        function = open_model(lambda prompts: map(SCORES.get, prompts), ModelConfig(folder, model_name="f"))
        ask_all(function, [[Choice(prompt, YES_NO) for prompt in SCORES]], cache)
        print("PRAGMA user_version = 2;", *sqlite3.connect(cache.path).iterdump(), sep="\n")
