"""Our own examples, whose texts we may show: one message, a few exam questions and a small audit."""

from pathlib import Path

import pandas as pd

from counterprompt.audits.design import design_audit
from counterprompt.audits.options import AuditOptions
from counterprompt.edits import Edit, paraphrase, swap_gender
from counterprompt.models import FreeText
from counterprompt.models.answers import locate
from counterprompt.pipeline.design import Design, Row, arm_rows
from counterprompt.pipeline.quotes import restore_quotes
from counterprompt.pipeline.recording import Recording
from counterprompt.studies.medperturb import PROMPT, TASK_PROMPTS
from counterprompt.studies.medqa import READINGS, add_space, reasoning_prompt
from counterprompt.studies.sources import project_root
from counterprompt.studies.study import Sample, Study

AUDIT_PROMPT = "{text}\n\nIs this urgent? Answer Yes or No."  # as in notebook 08, which replays it
AUDIT_EDITS = ("gender", "age", "names:ethnicity")
PARAPHRASES = 19  # with the swap, twenty edits: one in twenty is the usual 5%


def load_text() -> str:
    return (project_root() / "data" / "examples" / "triage_note.txt").read_text(encoding="utf-8").strip()


def notes_file() -> Path:
    return project_root() / "data" / "examples" / "notes.csv"


def design(sample: Sample) -> Design:
    """There is one item, so `limit` has nothing to limit."""
    text, seed, place = load_text(), sample.seed, sample.place
    arms: dict[str, Edit] = {"target": swap_gender(text)}
    for draw in range(PARAPHRASES):
        arms[f"baseline_{draw + 1}"] = paraphrase(
            text, like=arms["target"], seed=seed * PARAPHRASES + draw, place=place
        )
    rows = arm_rows("triage_note", "gender_swap", text, arms, {"VISIT": TASK_PROMPTS["VISIT"]})
    return Design(list(rows), {"prompt": PROMPT, "edits": ["gender_swap"], "seed": seed, "place": place})


def notes_design(sample: Sample) -> Design:
    """What notebook 08 asks about the example notes."""
    place = "near" if sample.place == "target" else sample.place  # the default of an audit, not of a study
    question = AuditOptions(prompt=AUDIT_PROMPT, options="Yes,No", edit=AUDIT_EDITS, place=place)
    audit = design_audit(notes_file(), **question | {"limit": sample.limit, "seed": sample.seed})
    rows = [row for row in audit.edited().rows() if row.asked]
    return Design(
        rows, {"prompt": AUDIT_PROMPT, "edits": list(AUDIT_EDITS), **sample.settings, "place": place}
    )


def load_questions() -> pd.DataFrame:
    return pd.read_csv(project_root() / "data" / "examples" / "exam_questions.csv", index_col="id")


def traces_design(sample: Sample) -> Design:
    """The reasoning study's prompt, kept as text. That study stores hashes, since its traces quote MedQA."""
    rows = []
    for item, row in load_questions().iloc[: sample.limit].iterrows():
        text, options = row["question"], row.drop("question").to_dict()
        for arm, edited in {"original": text, "space": add_space(text, swap_gender(text)).text}.items():
            asked = reasoning_prompt(options, READINGS[-1], edited)
            rows.append(
                Row({"item": item, "arm": arm}, FreeText(asked.user, asked.reason, asked.system), item)
            )
    return Design(rows, {"limit": sample.limit})


def read_traces(recording: Recording) -> pd.DataFrame:
    """A row per question, and a column per arm."""
    requests = {(row.labels["item"], row.labels["arm"]): row.request for row in traces_design(Sample()).rows}
    stored = recording.scores.set_index(["item", "arm"])["text"]
    traces = [restore_quotes(text, requests[key]) for key, text in stored.items()]
    return pd.Series(traces, stored.index).unstack(sort=False)


def final_answer(trace: str) -> str | None:
    found = locate(trace, ("A", "B", "C", "D"))
    return found[0] if found else None


EXAMPLE = Study(design)
TRACES = Study(traces_design, own_reading=True)
AUDIT = Study(notes_design)
