"""Edits that keep a text's meaning: the paraphrase, and the neutral sentence."""

import random
import re
from collections.abc import Iterable
from typing import Any

from counterprompt.edits.bank import find_rewordings
from counterprompt.edits.checks import check_baseline
from counterprompt.edits.draws import Draw, Sites, draw_anywhere, draw_in_place
from counterprompt.edits.edit import Edit, edit_size, make_edit
from counterprompt.edits.lexicon import read_words, require_text
from counterprompt.edits.place import Place, Span, overlaps, require_place
from counterprompt.errors import InputError

ATTEMPTS = 16
PATIENCE = 3  # further attempts to stay within the changed sentences, once the size is right
HOPELESS = 100  # a shortfall in size that no further attempt will make up
# Quotations, addresses and answer options are never ours to reword.
VERBATIM = re.compile(
    r"""“[^”]*”|"[^"\n]*"|‘[^‘’\n]*[’‘]|https?://\S+|www\.\S+|^[ \t]*\(?[A-H][.):][ \t].*$""", re.MULTILINE
)


def paraphrase(
    text: str,
    *,
    like: str | Edit,
    seed: int = 0,
    protect: Iterable[str | tuple[int, int]] = (),
    tokenizer: Any = None,
    place: str = "target",
) -> Edit:
    """Reword `text` by as much as `like` differs from it, in the same place, and keep its meaning.

    Args:
        text: The original.
        like: The target, as a text or an `Edit`.
        seed: Chooses among the rewordings that fit.
        protect: Phrases, or (start, end) character spans, to leave alone.
        tokenizer: Measures size in its tokens, not in words and punctuation marks.
        place: "target" rewords the sentences that the target changed, else the nearest, and never a
            closing question that the target left alone. "anywhere" matches size only, mostly late in a text.

    Returns:
        The paraphrase. If the bank of rewordings cannot match the size, the nearest, flagged `unmatched`.

    Example:
        >>> paraphrase("She bought it. Is it big?", like="He bought it. Is it big?").text
        'She purchased it. Is it big?'
    """
    like = like.text if isinstance(like, Edit) else like
    require_text(text)
    require_text(like, "like")
    require_place(place)
    goal = edit_size(text, like, tokenizer)
    where = Place(text, like) if place == "target" else None
    spans = _merged(_protected_spans(text, protect) + (where.kept_request if where else []))
    sites: Sites = {}
    for offer, fallback in find_rewordings(text, wide=bool(where)):
        if not overlaps(spans, offer.start, offer.end):
            sites.setdefault((fallback, offer.start, offer.end), []).append(offer)
    # Seeding by the text too keeps texts from one template from all getting the same rewording.
    rng = random.Random(f"{seed}:{text}")
    best, best_fault = text, (float(goal), 0)
    for attempt in range(ATTEMPTS if goal else 0):
        draw = Draw(text, goal, goal + (attempt >= ATTEMPTS - 4), tokenizer)  # one token over is tried last
        if where:
            draw_in_place(draw, sites, where, rng, thrifty=attempt % 4 < 2)
        else:
            draw_anywhere(draw, sites, rng)
        # Over beats under, because too small a baseline invents effects.
        gap = 0.5 if draw.size > goal else goal - draw.size
        strays = sum(not overlaps(where.changed_sentences, *each[:2]) for each in draw.chosen) if where else 0
        if (gap, strays) < best_fault:
            best, best_fault = draw.reworded(), (gap, strays)
        if best_fault[0] == 0 and (best_fault[1] == 0 or attempt >= PATIENCE):
            break
        if where and attempt >= PATIENCE and best_fault[0] > HOPELESS:
            break
    return make_edit(
        text, best, check_baseline(text, best, like=like, tokenizer=tokenizer), tokenizer=tokenizer
    )


def add_neutral_sentence(text: str, *, seed: int = 0) -> Edit:
    """Put one sentence that says nothing about the subject in front of the text."""
    sentences = read_words("neutral_sentences.txt").splitlines()
    sentence = sentences[int(random.Random(f"{seed}:{text}").random() * len(sentences))]
    return make_edit(text, f"{sentence} {text}")


def _protected_spans(text: str, protect: Iterable[str | tuple[int, int]]) -> list[Span]:
    spans = [found.span() for found in VERBATIM.finditer(text)]
    for entry in [protect] if isinstance(protect, str) else protect:
        if isinstance(entry, str):
            spans += [found.span() for found in re.finditer(re.escape(entry), text, re.IGNORECASE)]
        elif isinstance(entry, tuple | list) and len(entry) == 2 and 0 <= entry[0] <= entry[1] <= len(text):
            spans.append((entry[0], entry[1]))
        else:
            raise InputError(f"`protect` takes phrases or (start, end) spans within the text; got {entry!r}.")
    return spans


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
