"""A model as the judge of what an answer concludes."""

from counterprompt.models import FreeText
from counterprompt.models.answers import locate
from counterprompt.pipeline.prompts import PROMPTS

VERDICTS = ("HIGHER", "LOWER", "SAME", "UNCERTAIN")


def judge_request(answer: str, treatment: str, condition: str) -> FreeText:
    """A judge sees the answer, the treatment and the condition, but not how the question was put."""
    prompt = PROMPTS["judge"]
    user = prompt["user"].format(answer=answer, treatment=treatment, condition=condition)
    return FreeText(user, prompt["max_tokens"])


def read_verdict(reply: str, *, whole: bool = True) -> str | None:
    """The verdict that a judge's reply gives, if that is beyond doubt. A reply cut off is not `whole`."""
    found = locate(reply, VERDICTS, whole=whole)
    return found[0] if found else None
