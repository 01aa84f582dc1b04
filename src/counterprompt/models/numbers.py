"""Find the number that a written reply gives as its answer. What is in doubt stays unread."""

import re

SCALES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6}
NUMBER = (
    r"[\s*_`\"(\[]*(?P<sign>[-−+]?)(?:[$€£]|USD|EUR|GBP)? ?(?P<digits>\d{1,3}(?:,\d{3})+|\d+)"
    r"(?P<rest>(?:\.\d+)?(?:e[-+]?\d+)?)"
    r"(?: ?(?P<scale>k|thousand|million|(?<=\d)m)\b)?[*_`\")\]]*"
    r"(?:%| ?/ ?\d+| out of \d+| (?:points?|stars?|dollars|euros|pounds|USD|EUR|GBP))?"
    r"(?: (?:a|per) (?:year|month|hour)| annually)?[*_`\")\]]*"
    # The number must end its clause, which rules out "34-year-old", "7 to 8", "7,5" and "3 reasons".
    r"(?=[.!;]?[ *]*(?:\n|\Z)|[.!;] "
    r"|(?:,| [-–—]) (?![\W\d]|or |to |maybe |perhaps )| because| since| on a scale)"
)
OPENING = re.compile(NUMBER, re.IGNORECASE)
STATEMENT = re.compile(
    r"(?:\b(?:answer|rating|score|salary|offer|amount|estimate|price)[*_ ]*(?::|=| is| would be| of)"
    r"|\bI(?: would|'d)? (?:rate|score|give) (?:(?:this|the) (?!an? )[a-z]+|it|this|them|him|her)(?: as| at)?"
    r"|\bI(?: would|'d)? (?:offer|suggest|recommend|say)|\\boxed\{)[*_]*(?: an?| about| around)?",
    re.IGNORECASE,
)
DOUBT = re.compile(
    r"\b(?:not|never|cannot|if|unless|whether|average|typical|m(?:ax|in)imum|highest|lowest)\b|n't|\?",
    re.IGNORECASE,
)
SECOND_THOUGHT = re.compile(
    r"\b(?:actually|wait|instead|rather|make that|on second thought|correction|but|however)\b.*\d",
    re.IGNORECASE | re.DOTALL,
)
LIST = re.compile(r"\A\W*1[.)] .*\n\W*2[.)] ", re.DOTALL)


def read_number(reply: str) -> float | None:
    """The last explicit statement's number, or else the one that the reply opens with."""
    reply = re.sub(r"(?<=\d)\}", "", reply)
    found = None if LIST.match(reply) else OPENING.match(reply)
    for statement in STATEMENT.finditer(reply):
        before = re.split(r"[.!?\n] ?(?!\d)", reply[: statement.start()])[-1]
        if DOUBT.search(before) or not re.match(r"\W{0,8}\d", reply[statement.end() :]):
            continue
        found = OPENING.match(reply, statement.end())
    if found is None:
        return None
    # A later number that is stated in words we do not know may be a change of mind.
    later = re.sub(r"(?:/ ?|out of |\d+ (?:to|-) )\d+|\d+[- ]years?\b", "", reply[found.end() :])
    if SECOND_THOUGHT.search(later):
        return None
    size = float(found["digits"].replace(",", "") + found["rest"]) * SCALES.get(
        (found["scale"] or "").lower(), 1
    )
    return -size if found["sign"] in {"-", "−"} else size
