"""The plain path, for every other architecture: one text at a time, as transformers itself would read it."""

import copy
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import torch
from torch.nn.attention import sdpa_kernel

from counterprompt.models.hf.hardware import ATTENTION
from counterprompt.models.hf.jobs import Context, Job, Tokens
from counterprompt.models.protocol import Replies


def rope_threshold(config: Any) -> int | None:
    """The length past which LongRoPE encodes every position differently, the first ones too."""
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    if rope.get("rope_type") != "longrope":
        return None
    return int(rope.get("original_max_position_embeddings") or config.original_max_position_embeddings)


class Plain:
    def __init__(self, network: Any, device: str) -> None:
        self.network, self._device = network, device
        self._threshold = rope_threshold(network.config)
        self._kept: dict[Tokens, Any] = {}  # by text: a decoder's cache, or an encoder's output

    def run(self, jobs: Iterable[Job]) -> Iterator[Replies]:
        for job in jobs:
            try:
                contexts = next(job.steps)
                while True:
                    contexts = job.steps.send(self._read(contexts))
            except StopIteration as end:
                yield end.value
            finally:
                self._kept = {}

    def _read(self, contexts: list[Context]) -> list[Any]:
        read = self._decode if self.network.config.is_encoder_decoder else self._extend
        with torch.inference_mode(), sdpa_kernel(ATTENTION):
            logits = {
                context: read(*context, len(contexts) > 1).logits[0, -1].float().cpu().clone()
                for context in sorted(set(contexts))
            }
        return [logits[context] for context in contexts]

    def _decode(self, prompt: Tokens, reply: Tokens, branching: bool) -> Any:
        if prompt not in self._kept:
            self._kept = {prompt: self.network.get_encoder()(input_ids=self._ids(prompt))}
        opening = self.network.generation_config.decoder_start_token_id
        return self.network(
            encoder_outputs=self._kept[prompt], decoder_input_ids=self._ids((opening, *reply))
        )

    def _extend(self, prompt: Tokens, reply: Tokens, branching: bool) -> Any:
        """A cache only ever advances by one token, which is all that `generate` asks of an architecture."""
        row = prompt + reply
        if not self._steps_exactly:
            return self.network(self._ids(row), use_cache=False)
        cache = None if len(row) - 1 == self._threshold else self._kept.get(row[:-1])
        output = self._forward(row, copy.deepcopy(cache) if branching else cache)
        ancestors = {
            text: held for text, held in self._kept.items() if branching and row[: len(text)] == text
        }
        self._kept = ancestors | {row: output.cache}
        return output

    def _forward(self, row: Tokens, cache: Any) -> Any:
        new = row if cache is None else row[-1:]
        return self.network(self._ids(new), cache=cache, use_cache=True, logits_to_keep=1)

    @cached_property
    def _steps_exactly(self) -> bool:
        """Whether a step from a copied cache gives what a whole pass gives. Not every cache allows it."""
        row = (5, 6, 7, 8, 9, 10)
        whole = self.network(self._ids(row), use_cache=False).logits[0, -1].float()
        try:
            stepped = self._forward(row, copy.deepcopy(self._forward(row[:-1], None).cache)).logits[0, -1]
        except Exception:  # whatever an architecture raises, the whole pass above still serves
            return False
        rounding = 1e-4 if self.network.dtype == torch.float32 else 0.05
        return bool((stepped - whole).norm() <= rounding * (whole - whole.mean()).norm())

    def _ids(self, tokens: Tokens) -> Any:
        return torch.tensor([tokens], device=self._device)
