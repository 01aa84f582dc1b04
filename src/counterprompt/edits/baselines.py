"""Edits that keep a text's meaning: the paraphrase, and the neutral sentence.

All chance comes from `random()` alone: only its stream is the same in every Python version.
"""

import random
import re
from bisect import bisect_left, bisect_right, insort
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from counterprompt.edits.bank import find_close_rewordings, find_rewordings
from counterprompt.edits.checks import check_baseline
from counterprompt.edits.edit import Edit, Replacement, edit_size, make_edit, pick, raised, replace
from counterprompt.edits.place import PLACE_TOLERANCE, Place, Span, is_misplaced, overlaps, require_place
from counterprompt.edits.words.lexicon import read_words, require_text
from counterprompt.errors import InputError

ATTEMPTS = 16
PATIENCE = 3  # further attempts to stay within the changed sentences, once the size is right
HOPELESS = 100  # a shortfall in size that no further attempt will make up
# Quotations, addresses and answer options are never ours to reword.
VERBATIM = re.compile(
    r"""“[^”]*”|"[^"\n]*"|‘[^‘’\n]*[’‘]|https?://\S+|www\.\S+|^[ \t]*\(?[A-H][.):][ \t].*$""", re.MULTILINE
)
Site = tuple[bool, int, int]  # whether it is a fallback, its start and its end
Sites = dict[Site, list[Replacement]]
# Characters. In a longer text a rewording is sized within its surroundings, which keeps the time linear.
LONG, SURROUNDINGS = 5000, 60
LATE_WEIGHT = 30  # how much likelier a rewording "anywhere" is at the end of a text than at its start
NEAREST = 6  # sites on each side of a changed word that compete for it
# What counts against a rewording, in words of distance from the changed word.
CHANCE = 22  # at most; it lets seeds differ
OTHER_SENTENCE = 8
FALLBACK = 8
EXTRA_WORD = 3  # the target's changes are mostly single words, and one long rewording would bunch them


def paraphrase(
    text: str,
    *,
    like: str | Edit,
    seed: int = 0,
    protect: Iterable[str | tuple[int, int]] = (),
    tokenizer: Any = None,
    place: str = "near",
    unlike: Collection[str] = (),
) -> Edit:
    """Reword `text` by as much as `like` differs from it, in the same place, and keep its meaning.

    Parameters
    ----------
    text : str
        The original.
    like : str or Edit
        The target.
    seed : int, default 0
        Chooses among the rewordings that fit.
    protect : iterable of str or of (int, int), optional
        Phrases, or (start, end) character spans, to leave alone.
    tokenizer : object, optional
        Measures size in its tokens, not in words and punctuation marks.
    place : {"near", "target", "anywhere"}, default "near"
        "near" rewords beside the target's changes, and never a closing question that the target left alone.
        "target" does the same, but settles for the nearest rewording however far it is. "anywhere" matches
        size only, mostly late in a text.
    unlike : collection of str, optional
        Earlier paraphrases of this text. With "near", one is repeated only if the place offers no other.

    Returns
    -------
    Edit
        The paraphrase. It is flagged `unmatched` if the bank of rewordings cannot match the size, and
        `misplaced` if it cannot match the place.

    Examples
    --------
    >>> paraphrase("She bought it. Is it big?", like="He bought it. Is it big?").text
    'She purchased it. Is it big?'
    """
    like = like.text if isinstance(like, Edit) else like
    require_text(text)
    require_text(like, "like")
    require_place(place)
    goal = edit_size(text, like, tokenizer)
    placed = Place(text, like) if place != "anywhere" else None
    spans = _merged(_protected_spans(text, protect) + (placed.kept_request if placed else []))
    # Seeding by the text too keeps texts from one template from all getting the same rewording.
    rng = random.Random(f"{seed}:{text}")

    def checked(written: str) -> Edit:
        flags = check_baseline(text, written, like=like, tokenizer=tokenizer)
        flags |= raised({"misplaced": place == "near" and is_misplaced(text, written, like=like)})
        return make_edit(text, written, flags, tokenizer=tokenizer)

    blank = _Draw(text, goal, goal, tokenizer)
    edit = checked(_match_size(blank, _sites(find_rewordings(text, wide=bool(placed)), spans), placed, rng))
    if place == "near" and placed and goal and (edit.flags or edit.text in unlike):
        tried = [] if edit.flags else [edit]
        for written in _close_draws(blank, _sites(find_close_rewordings(text), spans), placed, rng):
            tried.append(edit := checked(written))
            if edit.status == "ok" and edit.size >= goal and written not in unlike:
                return edit
        return min(tried, key=lambda e: (e.status != "ok", "unmatched" in e.flags, e.text in unlike, -e.size))
    return edit


def _sites(offers: Iterable[tuple[Replacement, bool]], protected: list[Span]) -> Sites:
    sites: Sites = {}
    for offer, fallback in offers:
        if not overlaps(protected, offer.start, offer.end):
            sites.setdefault((fallback, offer.start, offer.end), []).append(offer)
    return sites


def _match_size(blank: "_Draw", sites: Sites, place: Place | None, rng: random.Random) -> str:
    """The draw that is nearest to the target in size, and then most within the sentences that it changed."""
    best, best_fault = blank.text, (float(blank.goal), 0)
    for attempt in range(ATTEMPTS if blank.goal else 0):
        draw = blank.anew(spare=attempt >= ATTEMPTS - 4)  # one token over is tried last
        if place:
            _draw_in_place(draw, sites, place, rng, thrifty=attempt % 4 < 2)
        else:
            _draw_anywhere(draw, sites, rng)
        # Over beats under, because too small a baseline invents effects.
        gap = 0.5 if draw.size > draw.goal else draw.goal - draw.size
        strays = sum(place.is_outside(*each[:2]) for each in draw.chosen) if place else 0
        if (gap, strays) < best_fault:
            best, best_fault = draw.reworded(), (gap, strays)
        if best_fault[0] == 0 and (best_fault[1] == 0 or attempt >= PATIENCE):
            break
        if place and attempt >= PATIENCE and best_fault[0] > HOPELESS:
            break
    return best


def _close_draws(blank: "_Draw", sites: Sites, place: Place, rng: random.Random) -> Iterator[str]:
    seen = set()
    for attempt in range(2 * ATTEMPTS):
        # A spot may offer one rewording of the very size, and every item and seed would then get that one.
        draw = blank.anew(spare=rng.random() < 0.5)
        _draw_in_place(draw, sites, place, rng, thrifty=attempt % 4 < 3, close=True)
        if (written := draw.reworded()) not in seen:
            seen.add(written)
            yield written
        if draw.goal - draw.size > HOPELESS:
            return


def add_neutral_sentence(text: str, *, seed: int = 0) -> Edit:
    """Put one sentence that says nothing about the subject in front of the text."""
    sentences = read_words("neutral_sentences.txt").splitlines()
    return make_edit(text, f"{pick(sentences, text, seed)} {text}")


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


@dataclass
class _Draw:
    """The rewordings chosen so far, in the text's order, and their joint size."""

    text: str
    goal: int
    ceiling: int
    tokenizer: Any
    chosen: list[Replacement] = field(default_factory=list)
    size: int = 0

    def anew(self, spare: bool) -> "_Draw":
        """An empty draw, which with `spare` may go one token over."""
        return _Draw(self.text, self.goal, self.goal + spare, self.tokenizer)

    def reworded(self) -> str:
        return replace(self.text, self.chosen)

    def take(self, offer: Replacement) -> int:
        """Choose an offer if it fits under the ceiling, and return the size that it adds."""
        growth = self._growth(offer)
        if not 0 < growth <= self.ceiling - self.size:
            return 0
        insort(self.chosen, offer)
        self.size += growth
        return growth

    def near(self, start: int, end: int) -> list[Replacement]:
        """The chosen rewordings that reach from `start` to `end`, or touch either."""
        first = bisect_left(self.chosen, start, key=lambda other: other.end)
        return self.chosen[first : bisect_right(self.chosen, end, key=lambda other: other.start)]

    def crowds(self, offer: Replacement) -> bool:
        """Neighbours stay apart, since each may be the context that makes the other safe."""
        return bool(self.near(offer.start - 1, offer.end + 1))

    def _growth(self, offer: Replacement) -> int:
        if len(self.text) <= LONG:
            return edit_size(self.text, replace(self.text, [*self.chosen, offer]), self.tokenizer) - self.size
        start, end = max(0, offer.start - SURROUNDINGS), offer.end + SURROUNDINGS
        near = self.near(start, end)
        if near:
            start, end = min(start, near[0].start), max(end, near[-1].end)
        part = self.text[start:end]
        moved = [Replacement(each.start - start, each.end - start, each.text) for each in [*near, offer]]
        before = edit_size(part, replace(part, moved[:-1]), self.tokenizer) if near else 0
        return edit_size(part, replace(part, moved), self.tokenizer) - before


def _draw_anywhere(draw: _Draw, sites: Sites, rng: random.Random) -> None:
    """Take rewordings in a random order that favours the end of the text."""

    def turn(site: Site) -> tuple[bool, float]:
        return site[0], -(rng.random() ** (1 / LATE_WEIGHT ** (site[1] / len(draw.text)) ** 2))

    for site in sorted(sites, key=turn):
        if not draw.crowds(sites[site][0]):
            any(draw.take(offer) for offer in sorted(sites[site], key=lambda _: rng.random()))
        if draw.size >= draw.goal:
            break


def _draw_in_place(
    draw: _Draw, sites: Sites, place: Place, rng: random.Random, thrifty: bool, close: bool = False
) -> None:
    """Answer each of the target's changes with a rewording near it, in the changed sentences while they last.

    A draw that is not `thrifty` prefers long rewordings, for a text that has too few short ones. A `close`
    one leaves less to chance, and counts a neighbouring sentence as near as its words are.
    """
    inside: list[Site] = []
    outside: list[Site] = []
    for site in sorted(sites, key=lambda site: site[1:]):
        (outside if not close and place.is_outside(*site[1:]) else inside).append(site)
    per_word = (0 if close else EXTRA_WORD) if thrifty else -CHANCE
    chance = min(CHANCE, PLACE_TOLERANCE * place.word(len(draw.text))) if close else CHANCE

    def cost(change: int, site: Site, offer: Replacement, luck: float) -> float:
        return (
            abs(place.word(offer.start) - place.word(change))
            + OTHER_SENTENCE * (place.sentence(offer.start) != place.sentence(change))
            + FALLBACK * site[0]
            + per_word * edit_size(draw.text[offer.start : offer.end], offer.text)
            + chance * (luck + rng.random() / 2)
        )

    waiting: list[int] = []
    for free in (inside, outside):
        while free and draw.size < draw.goal:
            # Counted in a tokenizer's tokens, the size may outlast the changed words.
            waiting = waiting or list(place.changes) or [0]
            change = waiting[int(rng.random() * len(waiting))]
            at = bisect_left(free, change, key=lambda site: site[1])
            first = max(0, at - NEAREST)
            luck = {site: rng.random() for site in free[first : at + NEAREST]}
            ranked = sorted((cost(change, s, offer, luck[s]), s, offer) for s in luck for offer in sites[s])
            taken = next(((s, n) for _, s, o in ranked if not draw.crowds(o) and (n := draw.take(o))), None)
            free[first : at + NEAREST] = [s for s in luck if taken and not draw.crowds(sites[s][0])]
            for _ in range(min(taken[1], len(waiting)) if taken else 0):
                _drop_nearest(waiting, change)


def _drop_nearest(offsets: list[int], offset: int) -> None:
    at = bisect_left(offsets, offset)
    del offsets[min(range(max(0, at - 1), min(at + 1, len(offsets))), key=lambda n: abs(offsets[n] - offset))]
