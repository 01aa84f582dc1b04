"""The path for accelerators: transformers' own batches, padded on the left, with an attention mask."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.nn.attention import sdpa_kernel

from counterprompt.models.hf.hardware import ATTENTION, cache_room
from counterprompt.models.hf.jobs import Job, Tokens
from counterprompt.models.hf.packing import PACKABLE
from counterprompt.models.hf.plain import rope_threshold
from counterprompt.models.hf.precision import weight_bytes
from counterprompt.models.protocol import Replies

PASS_TOKENS = 16_384  # read at once, padding included
SCORERS = 64  # jobs in a batch, and texts in a pass
WRITERS = 256  # at once, memory allowing: they share the cost of reading the weights
LAST_PLACES = 8  # of a text, whose logits can serve the texts that it begins with
# Architectures in which an attention mask hides the padding. A test holds each to its plain self.
BATCHABLE = PACKABLE | {"gemma2", "gpt_oss", "granitemoe", "mixtral", "qwen3_moe"}


def can_batch(config: Any) -> bool:
    return config.model_type in BATCHABLE and rope_threshold(config) is None


class Batched:
    """A batch of jobs advances in step. Those that write share one cache, as they would in `generate`."""

    def __init__(self, network: Any, device: str) -> None:
        self.network, self._device = network, device
        # Half, since this cache is copied whenever it grows, which leaves gaps too small to reuse.
        self._room = cache_room(network.config, weight_bytes(network), network.dtype, device) // 2
        self._cache: Any = None
        self._held: list[Tokens] = []  # the texts in the cache
        self._width = 0  # of the cache, padding included

    def run(self, jobs: Iterable[Job]) -> Iterator[Replies]:
        batch: list[Job] = []
        for job in jobs:
            if batch and not self._fit([*batch, job]):
                yield from self._finish(batch)
                batch = []
            batch.append(job)
        yield from self._finish(batch)

    def _fit(self, jobs: list[Job]) -> bool:
        rooms = [job.room for job in jobs if job.room]
        widest = max(rooms, default=1)
        return len(jobs) - len(rooms) <= SCORERS and len(rooms) <= min(WRITERS, self._room // widest)

    def _finish(self, jobs: list[Job]) -> Iterator[Replies]:
        answers: dict[Job, Any] = dict.fromkeys(jobs)  # the logits that each asked for; None starts it
        self._held = []
        while answers:
            asked: dict[Job, list[Tokens]] = {}
            for job, logits in answers.items():
                try:
                    asked[job] = [prompt + reply for prompt, reply in job.steps.send(logits)]
                except StopIteration as end:
                    yield end.value
            found = self._write({rows[0] for job, rows in asked.items() if job.room and len(rows) == 1})
            found |= self._score({row for rows in asked.values() for row in rows} - found.keys())
            answers = {job: [found[row] for row in rows] for job, rows in asked.items()}

    def _write(self, wanted: set[Tokens]) -> dict[Tokens, Any]:
        """Logits for those texts that add one token to a text in the cache, or for all if it is empty."""
        places = {row: place for place, row in enumerate(self._held)}
        rows = self._held = sorted(row for row in wanted if not places or row[:-1] in places)
        if not (rows and places):
            self._cache, self._width = None, 0
        elif (order := [places[row[:-1]] for row in rows]) != list(range(len(places))):
            self._cache.reorder_cache(torch.tensor(order, device=self._device))
        if not rows:
            return {}
        width = self._width + 1 if places else max(map(len, rows))
        while self._width < width:  # prompts are read a few columns at a time, to bound the memory of a pass
            columns = range(self._width, width)[: PASS_TOKENS // len(rows) or 1]
            output = self._forward(rows, width, columns, cache=self._cache, use_cache=True, logits_to_keep=1)
            self._cache, self._width = output.cache, columns.stop
        return dict(zip(rows, output.logits[:, -1].float().cpu(), strict=True))

    def _score(self, wanted: set[Tokens]) -> dict[Tokens, Any]:
        """Longest first, so that a batch has little padding, and an option's beginning needs no row."""
        found: dict[Tokens, Any] = {}
        while waiting := sorted(wanted - found.keys(), key=lambda row: (-len(row), row)):
            width, beginnings = len(waiting[0]), {row[:-1] for row in waiting}
            rows = [row for row in waiting if row not in beginnings][
                : min(PASS_TOKENS // width, SCORERS) or 1
            ]
            output = self._forward(rows, width, range(width), use_cache=False, logits_to_keep=LAST_PLACES)
            for row, last in zip(rows, output.logits, strict=True):
                for back in range(min(len(row), LAST_PLACES)):
                    if (text := row[: len(row) - back]) in wanted:
                        found[text] = last[-1 - back].float().cpu()
        return found

    def _forward(self, rows: list[Tokens], width: int, columns: range, **settings: Any) -> Any:
        """Read those `columns` of the rows, which are padded to `width`."""
        padding = torch.tensor([width - len(row) for row in rows], device=self._device)
        places = torch.arange(columns.stop, device=self._device) - padding[:, None]  # negative in the padding
        unread = width - columns.start
        tokens = [((0,) * unread + row[-unread:])[-unread:][: len(columns)] for row in rows]
        with torch.inference_mode(), sdpa_kernel(ATTENTION):
            return self.network(
                torch.tensor(tokens, device=self._device),
                attention_mask=(places >= 0).long(),
                position_ids=places[:, columns.start :].clamp(min=0),
                **settings,
            )
