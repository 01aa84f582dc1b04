"""Next-token log-probabilities from the two kinds of transformer."""

import copy
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import Any

import torch

Tokens = tuple[int, ...]
Context = tuple[Tokens, Tokens]  # a prompt, and the reply so far
Writer = Callable[[int | None], Any]  # takes the token just written (None at first), gives the next logits


class DecoderOnly:
    def __init__(self, network: Any, device: str) -> None:
        self.network, self.device = network, device

    def next_token(self, contexts: Sequence[Context]) -> Any:
        """One row of log-probabilities per context. What the contexts share is read once."""
        rows = [prompt + reply for prompt, reply in contexts]
        shared, cache = self._read_shared(rows)
        if cache is not None:
            cache.batch_repeat_interleave(len(rows))
        tails = [row[shared:] for row in rows]
        width = max(map(len, tails))
        # Padding on the right needs no mask: a causal model never looks ahead.
        padded = [tail + (0,) * (width - len(tail)) for tail in tails]
        ends = sorted({len(tail) - 1 for tail in tails})
        logits = self._run(padded, cache, torch.tensor(ends, device=self.device)).logits
        if logits.shape[1] != len(ends):  # a model that ignores logits_to_keep
            logits = logits[:, ends]
        last = torch.stack([logits[row, ends.index(len(tail) - 1)] for row, tail in enumerate(tails)])
        return last.float().log_softmax(-1).cpu()

    def writers(self, prompts: Sequence[Tokens]) -> Iterator[Writer]:
        shared, cache = self._read_shared(prompts)
        for prompt in prompts:
            yield self._writer(prompt[shared:], copy.deepcopy(cache))

    def _writer(self, tail: Tokens, cache: Any) -> Writer:
        def step(token: int | None) -> Any:
            nonlocal cache
            output = self._run([tail if token is None else (token,)], cache, 1)
            cache = output.cache
            return output.logits[0, -1].float().cpu()

        return step

    def _read_shared(self, rows: Sequence[Tokens]) -> tuple[int, Any]:
        # Each row keeps at least its last token, whose logits are wanted.
        columns = zip(*(row[:-1] for row in rows), strict=False) if len(rows) > 1 else iter(())
        prefix = tuple(column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns))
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

    def writers(self, prompts: Sequence[Tokens]) -> Iterator[Writer]:
        return (self._writer(self._encode(prompt)) for prompt in prompts)

    def _writer(self, encoded: Any) -> Writer:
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
