"""A model as the judge of what an answer concludes."""

import re

from counterprompt.models import FreeText
from counterprompt.models.answers import NEGATION
from counterprompt.prompts import PROMPTS

VERDICTS = ("HIGHER", "LOWER", "SAME", "UNCERTAIN")


def judge_request(answer: str, treatment: str, condition: str) -> FreeText:
    """A judge sees the answer, the treatment and the condition, but not how the question was put."""
    prompt = PROMPTS["judge"]
    user = prompt["user"].format(answer=answer, treatment=treatment, condition=condition)
    return FreeText(user, prompt["max_tokens"])


def read_verdict(reply: str) -> str | None:
    """The one verdict that a judge's reply names. A reply with none, several or a negation is unscored."""
    named = set(re.findall(r"[A-Z]+", reply.upper())) & set(VERDICTS)
    return named.pop() if len(named) == 1 and not NEGATION.search(reply) else None
