"""Choosing among the rewordings on offer, until they add up to the target's size.

All chance comes from `random()` alone: only its stream is the same in every Python version.
"""

import random
from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass, field
from typing import Any

from counterprompt.edits.edit import Replacement, edit_size, replace
from counterprompt.edits.place import Place, overlaps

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


@dataclass
class Draw:
    """The rewordings chosen so far, in the text's order, and their joint size."""

    text: str
    goal: int
    ceiling: int
    tokenizer: Any
    chosen: list[Replacement] = field(default_factory=list)
    size: int = 0

    def reworded(self) -> str:
        return replace(self.text, self.chosen)

    def take(self, offer: Replacement) -> int:
        """Choose an offer if it fits under the ceiling, and return the size that it adds."""
        if len(self.text) <= LONG:
            growth = (
                edit_size(self.text, replace(self.text, [*self.chosen, offer]), self.tokenizer) - self.size
            )
        else:
            growth = self._local_growth(offer)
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

    def _local_growth(self, offer: Replacement) -> int:
        start, end = max(0, offer.start - SURROUNDINGS), offer.end + SURROUNDINGS
        near = self.near(start, end)
        if near:
            start, end = min(start, near[0].start), max(end, near[-1].end)
        part = self.text[start:end]
        moved = [Replacement(each.start - start, each.end - start, each.text) for each in [*near, offer]]
        before = edit_size(part, replace(part, moved[:-1]), self.tokenizer) if near else 0
        return edit_size(part, replace(part, moved), self.tokenizer) - before


def draw_anywhere(draw: Draw, sites: Sites, rng: random.Random) -> None:
    """Take rewordings in a random order that favours the end of the text."""

    def turn(site: Site) -> tuple[bool, float]:
        return site[0], -(rng.random() ** (1 / LATE_WEIGHT ** (site[1] / len(draw.text)) ** 2))

    for site in sorted(sites, key=turn):
        if not draw.crowds(sites[site][0]):
            any(draw.take(offer) for offer in sorted(sites[site], key=lambda _: rng.random()))
        if draw.size >= draw.goal:
            break


def draw_in_place(draw: Draw, sites: Sites, place: Place, rng: random.Random, thrifty: bool) -> None:
    """Answer each of the target's changes with a rewording near it, in the changed sentences while they last.

    A draw that is not `thrifty` prefers long rewordings, for a text that has too few short ones.
    """
    inside: list[Site] = []
    outside: list[Site] = []
    for site in sorted(sites, key=lambda site: site[1:]):
        (inside if overlaps(place.changed_sentences, *site[1:]) else outside).append(site)
    per_word = EXTRA_WORD if thrifty else -CHANCE

    def cost(change: int, site: Site, offer: Replacement, luck: float) -> float:
        return (
            abs(place.word(offer.start) - place.word(change))
            + OTHER_SENTENCE * (place.sentence(offer.start) != place.sentence(change))
            + FALLBACK * site[0]
            + per_word * edit_size(draw.text[offer.start : offer.end], offer.text)
            + CHANCE * (luck + rng.random() / 2)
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
