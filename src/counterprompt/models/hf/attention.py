"""Attention for a pass that holds spans of many texts, each with a key-value cache of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers

from counterprompt.models.hf.jobs import Tokens, shared_length

NAME = "counterprompt"
QUERIES = 64  # per call: a smaller block skips more of the masked triangle


class KVCache:
    """Keys and values of one text. The next text overwrites them from where the two part."""

    def __init__(self, room: int = 0) -> None:
        self.tokens: Tokens = ()  # what it will hold once every span that was planned has been read
        self._room = room
        self._layers: dict[int, Any] = {}

    def plan(self, tokens: Tokens) -> "Span":
        """What is left to read of a text. Its last token always is, since its logits are wanted."""
        start, self.tokens = shared_length(self.tokens, tokens[:-1]), tokens
        return Span(self, start, tokens[start:])

    def write(self, layer: int, start: int, new: Any) -> Any:
        """Store `new`, of shape (keys and values, 1, heads, tokens, width), and return all up to its end."""
        end, held = start + new.shape[3], self._layers.get(layer)
        if held is None or end > held.shape[3]:
            places = self._room if end <= self._room else end + end // 4
            self._layers[layer] = new.new_empty(*new.shape[:3], places, new.shape[4])
            if held is not None:
                self._layers[layer].narrow(3, 0, start).copy_(held.narrow(3, 0, start))
            held = self._layers[layer]
        held.narrow(3, start, end - start).copy_(new)
        return held.narrow(3, 0, end)


@dataclass
class Span:
    cache: KVCache
    start: int
    tokens: Tokens
    copy_to: KVCache | None = None  # gets all that `cache` holds after this span
    masks: dict[tuple[int, int | None], Any] = field(default_factory=dict)  # the same in every layer

    def attend(self, query: Any, states: Any, scale: float | None, window: int | None) -> list[Any]:
        parts = []
        for first in range(0, len(self.tokens), QUERIES):
            block = query.narrow(2, first, min(QUERIES, len(self.tokens) - first))
            end = self.start + first + block.shape[2]
            keys, values = states.narrow(3, 0, end)
            if (first, window) not in self.masks:
                self.masks[first, window] = _mask(self.start + first, end, window, block, keys.shape[1])
            # Heads that share their keys become rows of one head, so that the keys are read once.
            folded = block.reshape(1, keys.shape[1], -1, block.shape[3])
            mask = self.masks[first, window]
            output = torch.nn.functional.scaled_dot_product_attention(folded, keys, values, mask, scale=scale)
            parts.append(output.reshape(block.shape).transpose(1, 2))
        return parts


def _mask(start: int, end: int, window: int | None, query: Any, key_heads: int) -> Any:
    if end - start == 1 and end <= (window or end):
        return None
    distance = torch.arange(start, end)[:, None] - torch.arange(end)
    mask = torch.where((distance >= 0) & (distance < (window or end)), 0.0, -torch.inf)
    return mask.to(query.dtype).repeat(query.shape[1] // key_heads, 1)


def _attention(
    module: Any,
    query: Any,
    key: Any,
    value: Any,
    attention_mask: None,
    *,
    spans: Sequence[Span],
    factors: Any,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Any, None]:
    """Spans are read in order, so several may take their turns in one cache.

    `factors` is the number format in which keys and values are held and multiplied.
    """
    lengths, parts = [len(span.tokens) for span in spans], []
    query, both = query.to(factors), torch.stack([key, value]).to(factors)
    pieces = zip(spans, query.split(lengths, 2), both.split(lengths, 3), strict=True)
    for span, queries, new in pieces:
        states = span.cache.write(module.layer_idx, span.start, new)
        if span.copy_to:
            span.copy_to.write(module.layer_idx, 0, states)
        parts += span.attend(queries, states, scaling, sliding_window)
    return torch.cat(parts, 1).float(), None


transformers.AttentionInterface.register(NAME, _attention)
