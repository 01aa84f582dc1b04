"""A model as the judge of what an answer concludes."""

from counterprompt.models import FreeText, request_hash
from counterprompt.models.answers import locate
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.pipeline.recording import Recording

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


def verdicts(judge: Recording) -> list[str | None]:
    """One for each row of a judge's recording."""
    # The table hides what a reply quotes from its prompt, so a fresh run's own words come first.
    said = {request_hash(request): reply.text or "" for request, reply in judge.replies.items()}
    return [
        read_verdict(said.get(row["prompt_hash"], row["text"]), whole=row["status"] == "ok")
        for row in judge.scores.to_dict("records")
    ]
