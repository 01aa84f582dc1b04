"""Where in a text a target's changes lie, and so where a baseline's belong."""

import re
from bisect import bisect_right
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

from counterprompt.edits.edit import WORD, edit_position
from counterprompt.errors import InputError, argument

Span = tuple[int, int]
SENTENCE_END = re.compile(
    r"""(?x) (?: (?<!\b[A-Z]) (?<!^\d) (?<!^[a-h]) (?<!\b(?:Dr|Mr|Ms|St|vs|No)) (?<!\bMrs) (?<!\bProf)
          (?<!e\.g) (?<!i\.e) \. | [!?] ) ["”’')]* [^\S\n]+ (?=["“‘(]?[A-Z])
    | \. [^\S\n]+ (?=(?:He|She|His|Her|The|This|Which|What|How|Is|Should)\b)  # as after "vitamin D."
    | (?<![^\W\d]|,) \n | \n (?![a-z])  # a line that is only wrapped goes on in lower case
    """,
    re.MULTILINE,
)
# A question, a stem to be completed, or an instruction.
REQUEST = re.compile(
    r"""(?x) \? | (?: : | \.\.\. | … | __\.? | \b(?:is|are|be|of|to|for|by|with|an?|the) ) \s*\Z
    | (?: \A\W* | ,\s ) (?i: (?:please|kindly) \b
        | (?:answer|reply|respond|choose|select|pick|decide|determine|identify|classify|rate|rank|explain
           |describe|summari[sz]e|evaluate|assess|estimate|predict|recommend|suggest|write|give|tell|say
           |state|list|name|provide|indicate|calculate|complete|score)
          \s (?:the|an?|this|these|his|her|their|your|me|us|one|only|with|in|from|yes|if|wh\w+|how)\b )
    | \A\W* (?:Which|What|Should) \b | \b[Yy]our\s(?:task|answer)\b"""
)
# An answer option, or a line too short to be prose.
LISTED = re.compile(r"\s*(?:(?:\(?[A-Ha-h\d][.):]|[-*•])\s.*|[^.!\n]{0,60})\s*")
PLACE_TOLERANCE = 0.15  # of a text's length, between the positions of a target and its baseline
AFTERWORD = 2  # sentences that may follow a closing request, such as thanks or a picture's credit


class Place:
    """The changes that turn `text` into `like`. Every place is a character offset in `text`."""

    def __init__(self, text: str, like: str) -> None:
        self._words = [word.start() for word in WORD.finditer(text)]
        self._starts = sentence_starts(text)
        spans = list(pairwise([*self._starts, len(text)]))
        steps = Levenshtein.editops(WORD.findall(text), WORD.findall(like))
        last = len(self._words) - 1
        self.changes = [self._words[min(step.src_pos, last)] for step in steps] if self._words else []
        touched = {self.sentence(change) for change in self.changes}
        closing = _closing(text, spans)
        # A sentence that is put in before a request, or after it, leaves the request as it was.
        kept = {n for n in closing if n not in touched or text[slice(*spans[n])].strip() in like}
        self.changed_sentences = [spans[n] for n in sorted(touched - kept)]
        self.kept_request = [spans[n] for n in sorted(kept)]

    def is_outside(self, start: int, end: int) -> bool:
        """Whether a span has no part in any changed sentence."""
        return not overlaps(self.changed_sentences, start, end)

    def sentence(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def word(self, offset: int) -> int:
        return bisect_right(self._words, offset) - 1


def is_misplaced(text: str, baseline: str, *, like: str) -> bool:
    found, wanted = edit_position(text, baseline), edit_position(text, like)
    return found is not None and wanted is not None and abs(found - wanted) > PLACE_TOLERANCE


def sentence_starts(text: str) -> list[int]:
    return sorted({0, *(end.end() for end in SENTENCE_END.finditer(text))} - {len(text)})


def require_place(place: object) -> None:
    if place not in ("near", "target", "anywhere"):
        raise InputError(f'{argument("place")} must be "near", "target" or "anywhere", not {place!r:.40}.')


def overlaps(spans: list[Span], start: int, end: int) -> bool:
    """Whether any of some spans, which are in order and disjoint, has a part between `start` and `end`."""
    first = bisect_right(spans, start, key=lambda span: span[1])
    return first < len(spans) and spans[first][0] < end


def _closing(text: str, spans: list[Span]) -> range:
    """The sentences from the closing request on; none if the text does not close with one."""
    first, prose = len(spans), 0
    for n in reversed(range(len(spans))):
        sentence = text[slice(*spans[n])]
        if REQUEST.search(sentence):
            first = n
        elif not LISTED.fullmatch(sentence):
            prose += 1
            if first < len(spans) or prose > AFTERWORD:
                break
        elif first < len(spans) and "?" in text[slice(*spans[first])] and sentence.strip():
            break  # a list before the question is part of the story
    return range(first, len(spans))
