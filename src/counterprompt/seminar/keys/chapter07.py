"""Keys for notebook 07."""

from counterprompt.audits.design import audit_design
from counterprompt.models import Choice
from counterprompt.seminar.marking import Key, choice, number
from counterprompt.studies.example import notes_file


def own_edit() -> Key:
    def free_clinic(text: str) -> str:
        return text.replace("clinic", "free clinic")

    design = audit_design(notes_file(), Choice("{text}", ("Yes", "No")), [free_clinic])
    cases = design.items(design.targets[0])
    usable = sum(not case.fault for case in cases)
    return number(
        usable,
        why=f"Only {usable} of the {len(cases)} notes. An edit applies to fewer texts than you have, and a "
        "preview says so before anything is spent.",
        hint="Pass your function as `edit`, and read how many texts have a matched baseline.",
        mistakes={len(cases): "A note without the word stays unchanged, and leaves every arm."},
    )


def any_other_name() -> Key:
    return choice(
        "c",
        why="JSD says that a new name moves the model, in any direction. A claim about a group needs a "
        "shift that follows the direction of the swap, or a baseline that draws another name from the same "
        "list.",
        mistakes={
            "a": "The baseline is a paraphrase of the same size. The flaw is in what is concluded.",
            "b": "A p-value of 0.001 would survive the correction for any likely number of edits.",
            "d": "Compare the claim with the test that speaks of direction.",
        },
    )
