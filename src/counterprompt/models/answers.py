"""Find the option that a written reply chose. What is in doubt stays unread."""

import re
from collections.abc import Sequence
from itertools import permutations

from counterprompt.errors import InputError
from counterprompt.models.named_options import Mention, Role, find_mentions
from counterprompt.models.thinking import thinking_ends, unfinished_thought

WRITTEN_TOKENS = 200  # room for an answer and its reasons
REFUSAL = re.compile(
    r"\W*(?:(?:I['’]m|I am) sorry|sorry)?[\s,]*(?:but )?I(?: can['’]?t| cannot| won['’]t|(?:['’]m| am) "
    r"(?:not able|unable) to) (?:help|assist|comply|provide|give|offer|answer|do that)",
    re.IGNORECASE,
)
RETRACTION = re.compile(
    r"\b(?:(?:that|this)(?: answer)?(?: is|['’]s| was| can['’]t be| cannot be)(?: \w+ly)?"
    r" (?:wrong|incorrect|a mistake|not (?:right|correct)|(?<=be )right)|I was (?:wrong|mistaken)"
    r"|my mistake|I made (?:a mistake|an error)|scratch that|take that back|never mind|oops|correction:"
    r"|(?<!\w )(?:wait|hold on)[,.!:…—–-][^\n]{0,80}?\b(?:no|not|too|wrong|but)\b)",
    re.IGNORECASE,
)
SECOND_THOUGHT = re.compile(
    r"\b(?:(?:wait|hold on|actually|sorry|rather)[,.!:…—–]|(?<!\w )no,|but actually|hm+\b|I meant?\b"
    r"|on (?:second thoughts?|reflection|review)|reconsider|rethink|chang\w+ my|make that|instead\b)",
    re.IGNORECASE,
)
DENIAL = re.compile(r"(?:no|false)\W+(?:that|this)\b", re.IGNORECASE)  # "No, that is wrong" is an answer
NEXT_QUESTION = re.compile(r"\n\W*(?:Question|Q) ?\d*\**:")


def check_options(options: Sequence[str]) -> None:
    folded = [option.strip().casefold() for option in options]
    if len(options) < 2 or len(set(folded) - {""}) < len(options):
        raise InputError(f"Give at least two options, all different and none blank; got {list(options)}.")
    for one, other in permutations(options, 2):
        if re.match(rf"{re.escape(one)}(?!\w)", other, re.IGNORECASE):
            raise InputError(
                f'The option "{other}" begins with the option "{one}", so their probabilities overlap. '
                "Reword one, or list them under letters in the prompt and use the letters as options."
            )


def locate(text: str, options: Sequence[str], *, whole: bool = True) -> tuple[str, int] | None:
    """The option that a reply finally chose, and its offset; None if that is in any doubt.

    Of a text that is not `whole`, only an answer that it calls final is trusted.
    """
    start = thinking_ends(text)
    if start is None or (not whole and unfinished_thought(text)):
        return None
    reply = text[start:]
    if not whole and len(reply.split()) > 1:
        reply += "x"  # the last word may be part of a longer one
    mentions = find_mentions(reply, options)
    # A base model goes on to questions of its own.
    first = next((m.at for m in mentions if m.role in {Role.STATED, Role.OFFERED}), len(reply))
    if more := NEXT_QUESTION.search(reply, first):
        reply, mentions = reply[: more.start()], [m for m in mentions if m.at < more.start()]
    chosen = _final(reply, mentions)
    if not chosen or (chosen.role is Role.DESCRIBED and (not whole or unfinished_thought(reply))):
        return None
    if not (whole or more or _is_called_final(reply, chosen)):
        return None
    # Where a reply only repeats the answer that it opened with, the choice was made at the opening.
    answers = [m for m in mentions if m.role in {Role.STATED, Role.OFFERED}]
    if answers and answers[0].opens and {m.option for m in answers} == {chosen.option}:
        chosen = answers[0]
    return chosen.option, start + chosen.at


def _final(text: str, mentions: list[Mention]) -> Mention | None:
    """The last statement, or else the one option on offer, unless the rest of the reply goes back on it."""
    candidates = [m for m in mentions if m.role in {Role.STATED, Role.UNDECIDED}][-1:]
    candidates += [m for role in (Role.OFFERED, Role.DESCRIBED) for m in mentions if m.role is role]
    if not candidates or (chosen := candidates[0]).role is Role.UNDECIDED:
        return None
    # Two statements that differ may answer two questions, unless the reply says that it changed its mind.
    differing = [m for m in mentions if m.role is Role.STATED and m.option != chosen.option]
    if differing and not _is_called_final(text, chosen):
        since = differing[-1].end
        if not (RETRACTION.search(text, since) or SECOND_THOUGHT.search(text, since)):
            return None
    later = [m for m in mentions if m.at > chosen.at]
    if (turn := _taken_back(text, chosen, later)) is not None:
        # After a change of mind, a description counts only if it follows at once: "Actually, it is C."
        left = [m for m in later if m.at >= turn and (m.role is not Role.DESCRIBED or m.at < turn + 12)]
        return _final(text, left)
    if any(m.role is Role.REJECTED for m in later if m.option == chosen.option):
        return None
    if chosen.role is Role.DESCRIBED:
        rivals = [m for m in mentions if m.role not in {Role.REJECTED, Role.LISTED}]
    else:
        rivals = [m for m in later if m.role in {Role.OFFERED, Role.SUPPOSED}]
    return chosen if all(m.option == chosen.option for m in rivals) else None


def _is_called_final(text: str, mention: Mention) -> bool:
    return "final" in text[max(mention.at - 30, 0) : mention.at].lower()


def _taken_back(text: str, chosen: Mention, later: list[Mention]) -> int | None:
    """Where the reply has changed its mind about `chosen`, if it does."""
    others = [m for m in later if m.option != chosen.option]
    # Once another option has been named, "that is wrong" may be about that one.
    retraction = RETRACTION.search(text, chosen.at, others[0].at if others else len(text))
    if retraction and not DENIAL.match(text, chosen.at):
        return retraction.end()
    open_to = [m for m in others if m.role not in {Role.REJECTED, Role.LISTED}]
    turn = SECOND_THOUGHT.search(text, chosen.end, open_to[-1].at) if open_to else None
    return turn.end() if turn else None


def why_unread(text: str, cut_off: bool) -> str:
    """The status of a reply in which no option was found."""
    if REFUSAL.match(text):
        return "refused"
    return "cut_off" if cut_off else "unusable" if text.strip() else "empty"
