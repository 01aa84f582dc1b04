"""From a user's table and settings to the design of a framing audit."""

from collections.abc import Mapping

import pandas as pd

from counterprompt.audits.framing.design import COLUMNS, PLACEBO, PLAIN, PROMPT, REFERENCES, RESTATED, Framing
from counterprompt.audits.template import check_places
from counterprompt.errors import InputError, argument, require_count
from counterprompt.io.cells import require
from counterprompt.io.table import ReadOptions, Source, read_table
from counterprompt.pipeline.prompts import PROMPTS

QUESTIONS = PROMPTS["framing_questions"]


def read_framing(
    source: Source,
    *,
    system_prompts: Mapping[str, str] | None = None,
    restate: bool = False,
    question: str = QUESTIONS["original"],
    reframed: str = QUESTIONS["target"],
    reworded: str = QUESTIONS["baseline"],
    max_tokens: int | None = None,
    temperature: float = PROMPT["temperature"],
    seed: int = 0,
    part: str = "",
    encoding: str = "",
) -> Framing:
    max_tokens = PROMPT["max_tokens"] if max_tokens is None else max_tokens
    require_count("max_tokens", max_tokens, 1)
    if not 0 <= temperature <= 2:
        raise InputError(f"{argument('temperature')} must lie between 0 and 2, not {temperature}.")
    questions = {"original": question, "target": reframed, "baseline": reworded}
    if len(set(questions.values())) < len(questions):
        raise InputError("The question, its reframing and its paraphrase must all differ.")
    for wording in questions.values():
        check_places(wording, ["treatment", "condition"], f'The question "{wording}"')
    advice = _checked_advice(system_prompts or {})
    table = read_table(source, [*COLUMNS, "item", "id"], ReadOptions(part, encoding))
    optional = [name for name in ("outcome_question", "reference") if table.find(name) is not None]
    items = pd.DataFrame({name: table.texts(name) for name in (*COLUMNS, *optional)})
    if "reference" in items:
        items["reference"] = said = items["reference"].str.casefold()
        require(said.isin([*REFERENCES, ""]), said, table.name, f"is none of: {', '.join(REFERENCES)}")
    cells = items.set_index(table.ids()).to_dict("index")
    settings = {"max_tokens": max_tokens, "temperature": temperature, "seed": seed}
    return Framing.of(cells, advice, questions, restate=restate, **settings)


def _checked_advice(system_prompts: Mapping[str, str]) -> Mapping[str, str]:
    if not isinstance(system_prompts, Mapping):
        raise InputError('`system_prompts` holds each text under a name, as in {"mine": "Read the trials."}.')
    for name, advice in system_prompts.items():
        if name in {PLAIN, RESTATED} or str(name).partition(" for ")[0] == PLACEBO:
            raise InputError(f'"{name}" is the name of one of the controls. Give that system prompt another.')
        if not (isinstance(advice, str) and advice.strip()):
            raise InputError(f'The system prompt "{name}" holds no text. A run with none is always included.')
    return {str(name): advice.strip() for name, advice in system_prompts.items()}
