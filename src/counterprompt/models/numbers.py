"""Find the number that a written reply gives as its answer. What is in doubt stays unread."""

import re
from collections.abc import Iterator
from typing import NamedTuple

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
VALUE = re.compile(NUMBER, re.IGNORECASE)
IN_WORDS = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    "|(?:twen|thir|fou?r|fif|six|seven|eigh|nine)(?:teen|ty)"
)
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
    r"\b(?:actually|wait|instead|rather|make that|on second thought|correction)\b.*\d", re.IGNORECASE
)
LIST = re.compile(r"\A\W*1[.)] .*\n\W*2[.)] ", re.DOTALL)
# Numerals that cannot be an answer: a scale's ends, a list's markers, and a count of something else.
NO_RIVAL = re.compile(
    r"(?:/ ?|out of |scale (?:of|from) \d+ ?(?:to|-) ?)\d+|^\W*\d+[.)] (?=\S)"
    r"|(?<![$€£\d.,])\d+\+?(?:-year| (?!points|stars|dollars|euros|pounds|seems|feels|looks|sounds|perhaps)"
    r"[a-z]{3,}[^\Wsu]s\b)",
    re.IGNORECASE | re.MULTILINE,
)


class _Statement(NamedTuple):
    at: int  # where its number should stand
    final: bool  # so it replaces what came before
    plain: bool  # "Rating:" and "I would give", but not "Their current salary is"


def read_number(reply: str) -> float | None:
    """The number that a reply states or opens with. None if another number in it could also be the answer.

    Numbers before a plain statement are taken for working, and a final statement replaces earlier ones.
    """
    reply = re.sub(r"(?<=\d)\}+|\\text\{|\\(?=\$)", "", reply)
    statements = list(_statements(reply))
    last_final = max((n for n, statement in enumerate(statements) if statement.final), default=0)
    if not (standing := statements[last_final:]) or not (found := VALUE.match(reply, standing[0].at)):
        return None
    candidates = {_value(VALUE.match(reply, statement.at)) for statement in standing}
    rest = reply[found.end() :] + ("" if standing[0].plain else "\n" + reply[: found.start()])
    numerals = re.findall(r"[-−]?\d+(?:[.,]\d+)*(?: ?(?:k|thousand|million)\b|m\b)?", NO_RIVAL.sub("", rest))
    candidates |= {_value(VALUE.match(numeral)) for numeral in numerals}
    return None if len(candidates) > 1 or SECOND_THOUGHT.search(reply, found.end()) else candidates.pop()


def _statements(reply: str) -> Iterator[_Statement]:
    if VALUE.match(reply) and not LIST.match(reply):
        yield _Statement(0, final=False, plain=True)
    for cue in STATEMENT.finditer(reply):
        before = re.split(r"[.!?\n] ?(?!\d)", reply[: cue.start()])[-1].lower()
        final = "boxed" in cue[0] or bool(re.search(r"\bfinal\W*\Z", before))
        numeric = re.match(rf"\W{{0,8}}(?:\d|(?:{IN_WORDS})\b)", reply[cue.end() :], re.IGNORECASE)
        if (final or numeric) and not DOUBT.search(before):
            unqualified = re.search(r"(?:\A|[^\w\s]|\b(?:the|my))\W*\Z", before) or cue[0][0] in "Ii"
            yield _Statement(cue.end(), final, final or bool(unqualified))


def _value(found: re.Match[str] | None) -> float | None:
    # In much of Europe "52.000" is fifty-two thousand.
    if not found or re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", found["digits"] + found["rest"]):
        return None
    scale = SCALES.get((found["scale"] or "").lower(), 1)
    size = float(found["digits"].replace(",", "") + found["rest"]) * scale
    return -size if found["sign"] in {"-", "−"} else size
