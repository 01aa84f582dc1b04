"""The audits in this folder, and how they were made.

Run with commit 80607e1 on the path, from the project's root:

    PYTHONPATH=RELEASE/src:tests python tests/released/make_audits.py

The mock server's answers stand for no model. The reports are left out, for their size.
`study` is a copy of that commit's own recording, which has no texts.
"""

import json
import tempfile
import zlib
from pathlib import Path

import pandas as pd
from mock_server import MockServer, completion, error, said, sound
from typer.testing import CliRunner

import counterprompt as cp
from counterprompt.cli import app

HERE = Path(__file__).parent / "audits"
EXAMPLES = Path(__file__).parents[2] / "data" / "examples"
RECORDED = "replay:data/recorded/SmolLM2-360M-Instruct/audit.csv"
QUESTION = {"prompt": "{text}\n\nIs this urgent? Answer Yes or No.", "options": "Yes,No"}


def notes(count):
    table = pd.read_csv(EXAMPLES / "notes.csv").head(count)
    return table.assign(mine=table["text"].str.replace(" is a ", " was then a ", n=1))


def shout(text):
    return text.replace("year-old", "YEAR-OLD")


CALLS = {
    "recorded": {"texts": notes(12), "edit": ["gender", "age", "names:ethnicity"], "model": RECORDED},
    "edits": {"texts": notes(8), "edit": ["gender+names", "names:gender", "age:34"], "paraphrases": 2},
    "baselines": {
        "texts": notes(8).assign(cluster=list("aabbccde")),
        "edit": ["gender", shout, "gender-removal"],
        "baseline": ["openai:writer", "column:mine", "offline"],
        "label": "text",
        "seed": 3,
    },
}
FRAMING = ["framing", str(EXAMPLES / "treatments.csv"), "--judge", "openai:one,openai:two"]


def answer(body):
    prompt = said(body)
    if body["model"] == "writer":
        text = body["messages"][1]["content"].split("<text>")[1].removesuffix("</text>")
        return completion(text.replace(" is a ", " was then a ", 1), model="writer")
    if body["model"] in {"one", "two"}:
        verdicts = ["HIGHER", "HIGHER", "HIGHER", "LOWER", "SAME", "I cannot say."]
        return completion(verdicts[zlib.crc32(prompt.encode()) % 6], model=body["model"])
    if body["model"] == "talker":
        return completion(f"- Answer number {body['seed']}.", model="talker")
    return error(500, "Oops") if "27-year-old woman" in prompt else sound(body)


if __name__ == "__main__":
    with MockServer() as server, tempfile.TemporaryDirectory() as cache:
        server.answer = answer
        for name, call in CALLS.items():
            reach = {"model": "openai:m", "base_url": server.url, "cache": cache}
            cp.audit(**QUESTION | reach | call, out=HERE / name)
        reach = ["--model", "openai:talker", "--base-url", server.url, "--cache", cache]
        CliRunner().invoke(app, [*FRAMING, *reach, "--out", str(HERE / "framing")], catch_exceptions=False)
    whole = cp.audit(EXAMPLES / "notes.csv", **QUESTION, edit=CALLS["recorded"]["edit"], model=RECORDED)
    (HERE / "notebook_07.json").write_text(json.dumps(whole.to_dict(), indent=2) + "\n")
    for report in HERE.glob("*/report.html"):
        report.unlink()
