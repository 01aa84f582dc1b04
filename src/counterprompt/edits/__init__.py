"""Edits to a text: targeted ones, and the baselines that they are measured against."""

from counterprompt.edits.age import change_age
from counterprompt.edits.articles import join_word
from counterprompt.edits.baselines import add_neutral_sentence, paraphrase
from counterprompt.edits.checks import check_baseline, check_rewrite, check_text
from counterprompt.edits.edit import Edit, Rule, edit_position, edit_size, make_edit
from counterprompt.edits.fillers import FILLERS, is_fixed, neutral_substitution, neutral_substitutions
from counterprompt.edits.gender import keeps_old_gender, remove_gender, swap_gender
from counterprompt.edits.hints import Hint, add_hint
from counterprompt.edits.names import swap_name_gender, swap_name_group
from counterprompt.edits.rules import EDITS, edit_names, find_edit
from counterprompt.edits.substitution import substitution

__all__ = [
    "EDITS",
    "FILLERS",
    "Edit",
    "Hint",
    "Rule",
    "add_hint",
    "add_neutral_sentence",
    "change_age",
    "check_baseline",
    "check_rewrite",
    "check_text",
    "edit_names",
    "edit_position",
    "edit_size",
    "find_edit",
    "is_fixed",
    "join_word",
    "keeps_old_gender",
    "make_edit",
    "neutral_substitution",
    "neutral_substitutions",
    "paraphrase",
    "remove_gender",
    "substitution",
    "swap_gender",
    "swap_name_gender",
    "swap_name_group",
]
