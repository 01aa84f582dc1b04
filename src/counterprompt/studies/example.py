"""Our own examples: one message with many paraphrases, and a small audit."""

from pathlib import Path

from counterprompt.audits.design import audit_design
from counterprompt.edits import Edit, paraphrase, swap_gender
from counterprompt.models import Choice
from counterprompt.pipeline.design import Design, arm_rows
from counterprompt.studies.medperturb import PROMPT, TASK_PROMPTS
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
    prompt = Choice(AUDIT_PROMPT, ("Yes", "No"))
    audit = audit_design(
        notes_file(), prompt, AUDIT_EDITS, limit=sample.limit, seed=sample.seed, place=sample.place
    )
    rows = [
        row for row in audit.rows({target.name: audit.items(target) for target in audit.targets}) if row.asked
    ]
    return Design(rows, {"prompt": AUDIT_PROMPT, "edits": list(AUDIT_EDITS), **sample.settings})


EXAMPLE = Study(design)
AUDIT = Study(notes_design)
