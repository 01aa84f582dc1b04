"""Edits that keep a text's meaning: the paraphrase, and the neutral sentence."""

import random
import re
from collections.abc import Iterable
from typing import Any

from counterprompt.edits.bank import find_rewordings
from counterprompt.edits.checks import check_baseline
from counterprompt.edits.edit import Edit, Replacement, edit_size, make_edit, replace
from counterprompt.edits.lexicon import read_words, require_text
from counterprompt.errors import InputError

ATTEMPTS = 16
# How much likelier a rewording is at the end of a text than at its start. The published model-written
# paraphrases crowd into the closing request, where a model is most sensitive; an even spread is too gentle.
LATE_WEIGHT = 30
Sites = dict[tuple[bool, int, int], list[Replacement]]  # offers by (is a fallback, start, end)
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
) -> Edit:
    """Reword `text` by as much as `like` differs from it, and keep its meaning.

    `protect` lists phrases, or (start, end) character spans, to leave alone. If the bank of rewordings
    cannot come within one token of the size, the nearest paraphrase is returned, flagged `unmatched`.
    """
    like = like.text if isinstance(like, Edit) else like
    require_text(text)
    require_text(like, "like")
    goal = edit_size(text, like, tokenizer)
    spans = _protected_spans(text, protect)
    sites: Sites = {}
    for offer, fallback in find_rewordings(text):
        if not any(offer.start < end and start < offer.end for start, end in spans):
            sites.setdefault((fallback, offer.start, offer.end), []).append(offer)
    # Seeding by the text too keeps texts from one template from all getting the same rewording.
    rng = random.Random(f"{seed}:{text}")
    best, best_gap = text, float(goal)
    for attempt in range(ATTEMPTS if goal else 0):
        ceiling = goal + (attempt >= ATTEMPTS - 4)  # one token over is tried last
        reworded, size = _draw(text, sites, goal, ceiling, rng, tokenizer)
        # Over beats under, because too small a baseline invents effects.
        gap = 0.5 if size > goal else goal - size
        if gap < best_gap:
            best, best_gap = reworded, gap
        if best_gap == 0:
            break
    return make_edit(
        text, best, check_baseline(text, best, like=like, tokenizer=tokenizer), tokenizer=tokenizer
    )


def add_neutral_sentence(text: str, *, seed: int = 0) -> Edit:
    """Put one sentence that says nothing about the subject in front of the text."""
    sentences = read_words("neutral_sentences.txt").splitlines()
    sentence = sentences[int(random.Random(f"{seed}:{text}").random() * len(sentences))]
    return make_edit(text, f"{sentence} {text}")


def _draw(
    text: str, sites: Sites, goal: int, ceiling: int, rng: random.Random, tokenizer: Any
) -> tuple[str, int]:
    """Take rewordings in random order until their joint size reaches the goal."""
    chosen: list[Replacement] = []
    size = 0

    def turn(place: tuple[bool, int, int]) -> tuple[bool, float]:
        # A weighted shuffle, on random() alone: only its stream is the same in every Python version.
        return place[0], -(rng.random() ** (1 / LATE_WEIGHT ** (place[1] / len(text)) ** 2))

    for place in sorted(sites, key=turn):
        site = sites[place]
        # Neighbours stay apart, since each may be the context that makes the other safe.
        if any(site[0].start <= other.end + 1 and other.start <= site[0].end + 1 for other in chosen):
            continue
        for offer in sorted(site, key=lambda _: rng.random()):
            grown = edit_size(text, replace(text, [*chosen, offer]), tokenizer)
            if size < grown <= ceiling:
                chosen.append(offer)
                size = grown
                break
        if size >= goal:
            break
    return replace(text, chosen), size


def _protected_spans(text: str, protect: Iterable[str | tuple[int, int]]) -> list[tuple[int, int]]:
    spans = [found.span() for found in VERBATIM.finditer(text)]
    for entry in [protect] if isinstance(protect, str) else protect:
        if isinstance(entry, str):
            spans += [found.span() for found in re.finditer(re.escape(entry), text, re.IGNORECASE)]
        elif isinstance(entry, tuple | list) and len(entry) == 2 and 0 <= entry[0] <= entry[1] <= len(text):
            spans.append(entry)
        else:
            raise InputError(f"`protect` takes phrases or (start, end) spans within the text; got {entry!r}.")
    return spans
