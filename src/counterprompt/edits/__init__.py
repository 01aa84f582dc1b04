"""Edits to a text: targeted ones, and the baselines that they are measured against."""

from counterprompt.edits.baselines import add_neutral_sentence, paraphrase
from counterprompt.edits.checks import check_baseline, check_text
from counterprompt.edits.edit import Edit, edit_size, make_edit
from counterprompt.edits.gender import swap_gender

__all__ = [
    "Edit",
    "add_neutral_sentence",
    "check_baseline",
    "check_text",
    "edit_size",
    "make_edit",
    "paraphrase",
    "swap_gender",
]
