"""Next-token log-probabilities from the transformers that cannot read a tree of tokens."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from counterprompt.models.tokens import Tokens, shared_length

Context = tuple[Tokens, Tokens]  # a prompt, and the reply so far
# Takes the token that each unfinished reply just wrote, by its row, and gives those rows' next logits.
# It is first called with none, for every row's opening logits.
Writer = Callable[[Mapping[int, int]], Any]
Step = Callable[[int | None], Any]  # the same for one reply
ROWS = 8  # in one padded batch


def _each_alone(steps: Sequence[Step]) -> Writer:
    return lambda written: [steps[row](written.get(row)) for row in written or range(len(steps))]


class DecoderOnly:
    def __init__(self, network: Any, device: str) -> None:
        self.network, self.device = network, device

    def next_token(self, contexts: Sequence[Context]) -> Any:
        """One row of log-probabilities per context. What they share is read once, and the rest by length."""
        rows = [prompt + reply for prompt, reply in contexts]
        shared, cache = self._read_shared(rows)
        order = torch.tensor([len(row) for row in rows]).argsort()
        parts = [
            self._finish([rows[row][shared:] for row in batch], copy.deepcopy(cache))
            for batch in order.split(ROWS)
        ]
        return torch.cat(parts)[order.argsort()]

    def _finish(self, tails: Sequence[Tokens], cache: Any) -> Any:
        if cache is not None:
            cache.batch_repeat_interleave(len(tails))
        width = max(map(len, tails))
        # Padding on the right needs no mask: a causal model never looks ahead.
        padded = [tail + (0,) * (width - len(tail)) for tail in tails]
        ends = sorted({len(tail) - 1 for tail in tails})
        logits = self._run(padded, cache, torch.tensor(ends, device=self.device)).logits
        if logits.shape[1] != len(ends):  # a model that ignores logits_to_keep
            logits = logits[:, ends]
        last = torch.stack([logits[row, ends.index(len(tail) - 1)] for row, tail in enumerate(tails)])
        return last.float().log_softmax(-1).cpu()

    def writer(self, prompts: Sequence[Tokens]) -> Writer:
        shared, cache = self._read_shared(prompts)
        return _each_alone([self._step(prompt[shared:], copy.deepcopy(cache)) for prompt in prompts])

    def _step(self, tail: Tokens, cache: Any) -> Step:
        def step(token: int | None) -> Any:
            nonlocal cache
            output = self._run([tail if token is None else (token,)], cache, 1)
            cache = output.cache
            return output.logits[0, -1].float().cpu()

        return step

    def _read_shared(self, rows: Sequence[Tokens]) -> tuple[int, Any]:
        # Each row keeps at least its last token, whose logits are wanted.
        prefix = rows[0][: min(shared_length(rows[0], row[:-1]) for row in rows)] if len(rows) > 1 else ()
        return (len(prefix), self._run([prefix], None, 1).cache) if prefix else (0, None)

    def _run(self, rows: Sequence[Tokens], cache: Any, keep: Any) -> Any:
        ids = torch.tensor(rows, device=self.device)
        past = 0 if cache is None else cache.get_seq_length()
        mask = torch.ones(len(rows), past + ids.shape[1], dtype=torch.long, device=self.device)
        return self.network(ids, attention_mask=mask, cache=cache, use_cache=True, logits_to_keep=keep)


class EncoderDecoder:
    def __init__(self, network: Any, device: str) -> None:
        self.network, self.device = network, device

    def next_token(self, contexts: Sequence[Context]) -> Any:
        encoded = {prompt: self._encode(prompt) for prompt in dict.fromkeys(p for p, _ in contexts)}
        return torch.stack([self._decode(encoded[prompt], reply) for prompt, reply in contexts]).log_softmax(
            -1
        )

    def writer(self, prompts: Sequence[Tokens]) -> Writer:
        return _each_alone([self._step(self._encode(prompt)) for prompt in prompts])

    def _step(self, encoded: Any) -> Step:
        written: list[int] = []

        def step(token: int | None) -> Any:
            written.extend([] if token is None else [token])
            return self._decode(encoded, tuple(written))

        return step

    def _encode(self, prompt: Tokens) -> Any:
        return self.network.get_encoder()(input_ids=torch.tensor([prompt], device=self.device))

    def _decode(self, encoded: Any, reply: Tokens) -> Any:
        ids = torch.tensor([(self.network.config.decoder_start_token_id, *reply)], device=self.device)
        return self.network(encoder_outputs=encoded, decoder_input_ids=ids).logits[0, -1].float().cpu()
