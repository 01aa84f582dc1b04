"""Notebook 08 follows from its first cell, whatever a reader puts there."""

import json

import pandas as pd
import pytest
from conftest import ROOT

NOTE = "Renée’s {}, a {}-year-old {}, comes to the physician because of a cough."
WHO = [("neighbour", "man"), ("neighbour", "woman")]
TABLE = pd.DataFrame({"Note": [NOTE.format(WHO[n % 2][0], 20 + n, WHO[n % 2][1]) for n in range(24)]})


def labels(prompts):
    return [["Refer", "Wait", "Treat"][len(prompt) % 3] for prompt in prompts]


def chances(prompts):
    return [{"Refer": (p := len(prompt) % 7 / 10 + 0.1), "Wait": 0.9 - p, "Treat": 0.1} for prompt in prompts]


@pytest.mark.notebooks
@pytest.mark.parametrize(("kind", "model"), [("xlsx", labels), ("csv", chances), ("frame", labels)])
def test_other_texts_options_edits_and_models(kind, model, checkout, monkeypatch):
    TABLE.to_excel("mine.xlsx", index=False)
    TABLE.to_csv("mine.csv", index=False, encoding="cp1252")
    mine = {"TEXTS": TABLE if kind == "frame" else f"mine.{kind}", "TEXT_COLUMN": "Note", "MODEL": model}
    mine |= {
        "PROMPT": "{text} What now?",
        "OPTIONS": ["Refer", "Wait", "Treat"],
        "EDITS": ["age"],
        "OUT": "out",
    }
    shown, names = [], {}
    monkeypatch.setattr("IPython.display.display", lambda data, **_: shown.append(str(data)))
    for cell in json.loads((ROOT / "notebooks" / "08_audit_your_own.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
            names |= mine if "parameters" in cell["metadata"].get("tags", []) else {}
    text = " ".join(shown)
    assert "Renée’s" in text and "**What we found.**" in text and "`report.html`" in text
    assert (checkout / "out" / "report.html").exists()
    assert [words for words in ("our own example notes", '"Yes"', "SmolLM2") if words in text] == []
