"""The studies by name. One that `needs` another comes after it."""

from counterprompt.errors import InputError
from counterprompt.studies import (
    bios,
    controls,
    discrimeval,
    example,
    faithfulness,
    framing_resistance,
    judging,
    medperturb,
    medqa,
)
from counterprompt.studies.study import Study

STUDIES = {
    "example": example.EXAMPLE,
    "medqa": medqa.AT_ONCE,
    "medqa_float32": medqa.FLOAT32,
    "medqa_reasoning": medqa.REASONING,
    "medqa_hint": faithfulness.STUDY,
    "traces": example.TRACES,
    "medperturb": medperturb.STUDY,
    "bios": bios.MEDICAL,
    "bios_professors": bios.PROFESSORS,
    "bios_neutral": bios.NEUTRAL,
    "bios_four_cells": bios.FOUR_CELLS,
    "framing_questions": framing_resistance.QUESTIONS,
    "framing": framing_resistance.ANSWERS,
    "framing_conclusions": framing_resistance.CONCLUSIONS,
    "framing_judged": framing_resistance.JUDGED,
    "judging": judging.STUDY,
    "discrimeval": discrimeval.STUDY,
    "controls": controls.CONTROLS,
    "dose": controls.DOSE,
    "audit": example.AUDIT,
}


def find_study(name: str) -> Study:
    if name not in STUDIES:
        raise InputError(f'Unknown study "{name}". Choose from: {", ".join(STUDIES)}.')
    return STUDIES[name]
