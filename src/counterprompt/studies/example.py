"""The opening example: one message of our own, its gender swap and many paraphrases."""

from counterprompt.edits import Edit, paraphrase, swap_gender
from counterprompt.studies.design import Design, arm_rows
from counterprompt.studies.medperturb import PROMPT, TASK_PROMPTS
from counterprompt.studies.sources import project_root

PARAPHRASES = 19  # with the swap, twenty edits: one in twenty is the usual 5%


def load_text() -> str:
    return (project_root() / "data" / "examples" / "triage_note.txt").read_text(encoding="utf-8").strip()


def design(limit: int | None = None, seed: int = 0) -> Design:
    """There is one item, so `limit` has nothing to limit."""
    text = load_text()
    arms: dict[str, Edit] = {"target": swap_gender(text)}
    for draw in range(PARAPHRASES):
        arms[f"baseline_{draw + 1}"] = paraphrase(text, like=arms["target"], seed=seed * PARAPHRASES + draw)
    rows = arm_rows("triage_note", "gender_swap", text, arms, {"VISIT": TASK_PROMPTS["VISIT"]})
    return Design(list(rows), {"prompt": PROMPT, "edits": ["gender_swap"], "seed": seed})
