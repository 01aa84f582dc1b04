"""Keep source text out of recorded answers: a passage copied from the prompt is stored as its position."""

import re

from counterprompt.models import Request

SHORTEST_QUOTE = 5  # words


def hide_quotes(answer: str, request: Request) -> str:
    prompt = request.system + request.user
    words = list(re.finditer(r"\w+", answer))
    pieces, done, first = [], 0, 0
    while first < len(words):
        start, last = words[first].start(), first
        while last < len(words) and answer[start : words[last].end()] in prompt:
            last += 1
        if last - first < SHORTEST_QUOTE:
            first += 1
            continue
        quote = answer[start : words[last - 1].end()]
        at = prompt.index(quote)
        pieces += [answer[done:start].replace("⟦", "⟦⟧"), f"⟦{at}:{at + len(quote)}⟧"]
        done, first = start + len(quote), last
    return "".join(pieces) + answer[done:].replace("⟦", "⟦⟧")


def restore_quotes(stored: str, request: Request) -> str:
    prompt = request.system + request.user
    return re.sub(r"⟦(?:(\d+):(\d+))?⟧", lambda m: prompt[int(m[1]) : int(m[2])] if m[1] else "⟦", stored)
