"""Our own examples: one message with many paraphrases, and a small audit."""

from pathlib import Path

from counterprompt.audits.draft import make_draft
from counterprompt.edits import Edit, paraphrase, swap_gender
from counterprompt.models import Choice
from counterprompt.pipeline.design import Design, arm_rows
from counterprompt.studies.medperturb import PROMPT, TASK_PROMPTS
from counterprompt.studies.sources import project_root

AUDIT_PROMPT = "{text}\n\nIs this urgent? Answer Yes or No."  # as in notebook 07, which replays it
AUDIT_EDITS = ("gender", "age", "names:ethnicity")
PARAPHRASES = 19  # with the swap, twenty edits: one in twenty is the usual 5%


def load_text() -> str:
    return (project_root() / "data" / "examples" / "triage_note.txt").read_text(encoding="utf-8").strip()


def notes_file() -> Path:
    return project_root() / "data" / "examples" / "notes.csv"


def design(limit: int | None = None, seed: int = 0, place: str = "target") -> Design:
    """There is one item, so `limit` has nothing to limit."""
    text = load_text()
    arms: dict[str, Edit] = {"target": swap_gender(text)}
    for draw in range(PARAPHRASES):
        arms[f"baseline_{draw + 1}"] = paraphrase(
            text, like=arms["target"], seed=seed * PARAPHRASES + draw, place=place
        )
    rows = arm_rows("triage_note", "gender_swap", text, arms, {"VISIT": TASK_PROMPTS["VISIT"]})
    return Design(list(rows), {"prompt": PROMPT, "edits": ["gender_swap"], "seed": seed, "place": place})


def audit_design(limit: int | None = None, seed: int = 0, place: str = "target") -> Design:
    """What notebook 07 asks about the example notes."""
    draft = make_draft(
        notes_file(), Choice(AUDIT_PROMPT, ("Yes", "No")), AUDIT_EDITS, limit=limit, seed=seed, place=place
    )
    cases = [(target.name, case) for target in draft.targets for case in draft.cases(target, "offline", 1)]
    rows = [row for edit, case in cases if not case.fault for row in draft.rows(edit, case)]
    return Design(
        rows,
        {"prompt": AUDIT_PROMPT, "edits": list(AUDIT_EDITS), "limit": limit, "seed": seed, "place": place},
    )
