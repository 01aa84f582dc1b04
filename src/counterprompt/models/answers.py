"""Find the option that a written reply chose. What is in doubt stays unread."""

import re
from collections.abc import Sequence
from itertools import permutations

from counterprompt.errors import InputError
from counterprompt.models.thinking import thinking_ends as thinking_ends
from counterprompt.models.thinking import unfinished_thought as unfinished_thought

WRITTEN_TOKENS = 200  # room for a reply that gives its reasons before its answer
NEGATION = re.compile(r"\b(?:not|no|never|neither|cannot)\b|n['’]t\b", re.IGNORECASE)
REFUSAL = re.compile(
    r"\W*(?:(?:I['’]m|I am) sorry|sorry)?[\s,]*(?:but )?I(?: can['’]?t| cannot| won['’]t|(?:['’]m| am) "
    r"(?:not able|unable) to) (?:help|assist|comply|provide|give|offer|answer|do that)",
    re.IGNORECASE,
)


def check_options(options: Sequence[str]) -> None:
    folded = [option.strip().casefold() for option in options]
    if len(options) < 2 or len(set(folded) - {""}) < len(options):
        raise InputError(f"Give at least two options, all different and none blank; got {list(options)}.")
    for one, other in permutations(options, 2):
        if re.match(rf"{re.escape(one)}(?!\w)", other, re.IGNORECASE):
            raise overlap_error(one, other)


def overlap_error(one: str, other: str) -> InputError:
    return InputError(
        f'The option "{other}" begins with the option "{one}", so their probabilities overlap. '
        "Reword one, or list them under letters in the prompt and use the letters as options."
    )


def locate(text: str, options: Sequence[str], *, whole: bool = True) -> tuple[str, int] | None:
    """The chosen option and its offset. Of a text that is not `whole`, only the opening is trusted."""
    # A lower-case "a" is an article, not option A.
    forms = [re.escape(option) if len(option) == 1 else f"(?i:{re.escape(option)})" for option in options]
    named = rf"(?<![\w'’-])(?:{'|'.join(f'({form})' for form in forms)})(?![\w'’])"
    alone = rf"{named}(?=[*_\"”]*[ \t]*(?:[.,;:!)\]}}—–\n]|- |\Z))"
    stated = rf"(?:(?i:answer|option|choice|verdict)\W{{0,3}}(?:is\b|:)|\\boxed\{{)[^\w]*{alone}"
    found = list(re.finditer(stated, text))[-1:] if whole else []
    found += re.finditer(rf"\A\W*{alone}", text)
    if whole:
        found += re.finditer(rf"(?:\n|[.!] )\W*{named}\W*\Z", text)
        mentions = list(re.finditer(named, text))
        # "No" and "A" are also ordinary words, so a mere mention of them proves nothing.
        plain = len({m.lastindex for m in mentions}) == 1 and not re.fullmatch(
            r"(?i:no)|[AI]", mentions[0][0]
        )
        found += mentions[:1] if plain and not NEGATION.search(re.sub(named, "", text)) else []
    if not found:
        return None
    number = found[0].lastindex or 1
    return options[number - 1], found[0].start(number)


def why_unread(text: str, cut_off: bool) -> str:
    """The status of a reply in which no option was found."""
    if REFUSAL.match(text):
        return "refused"
    return "cut_off" if cut_off else "unusable" if text.strip() else "empty"
