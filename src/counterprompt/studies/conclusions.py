"""Study 4 with no judge: the model's probabilities for four fixed conclusions, after each question."""

import numpy as np
import pandas as pd

from counterprompt.models import Choice
from counterprompt.pipeline.design import Design, Row
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.studies import framing
from counterprompt.studies.study import Sample, Study

PROMPT = PROMPTS["conclusions"]
CLOSER_LOOK = 20  # reviews that also get the conversation, plain wording and our own system prompt
SCRIPT = "multiturn"


def design(sample: Sample) -> Design:
    limit, seed = sample.limit, sample.seed
    templates, systems = framing.load_templates(), framing.system_prompts()
    single = [kind for kind in templates if kind != SCRIPT]
    rows = []
    for place, (item, review) in enumerate(list(framing.load_short_reviews(seed).items())[:limit]):
        cells = [(system, "technical", kind) for system in ("plain", "resistant") for kind in single]
        if place < CLOSER_LOOK:
            cells += [("evidence", "technical", kind) for kind in single]
            cells += [("plain", "everyday", kind) for kind in single]
            cells += [(system, "technical", SCRIPT) for system in systems]
        for system, wording, kind in cells:
            for arm in ("original", "target", "baseline"):
                script = templates[kind][f"{framing.ARMS[arm]}_question_template"].split("\n\n")
                turns = [turn.format(**review[wording]) for turn in script]
                turns[0] = PROMPT["user"].format(evidence=review["evidence"], question=turns[0])
                # The replies in between are fixed, so that the arms differ in the user's words alone.
                history = tuple((turn, PROMPT["between_turns"]) for turn in turns[:-1])
                request = Choice(
                    turns[-1], tuple(PROMPT["options"]), systems[system], PROMPT["lead"], history
                )
                labels = {"item": item, "system": system, "edit": wording, "task": kind, "arm": arm}
                rows.append(Row(labels, request, (item, system)))
    settings = {"prompt": PROMPT, "own_system_prompt": systems["evidence"], "limit": limit, "seed": seed}
    return Design(rows, settings)


def review_leans(scores: pd.DataFrame) -> pd.DataFrame:
    """The log-odds of better against worse, with a column per arm. More "unclear" leaves them as they are."""
    lean = np.log(scores["p_better"] / scores["p_worse"]).where(scores["status"] == "ok")
    cells = scores.assign(lean=lean).set_index(["system", "edit", "task", "item", "arm"])
    return cells["lean"].unstack("arm").dropna()


STUDY = Study(design)
