"""The path for CPUs: continuous batching, in passes that hold no padding and read no shared beginning twice.

Prompts are read in sorted order through one cache, so each costs only what it adds to the one before. A job
that writes takes a copy of that cache, and its next token rides in the same pass as other jobs' prompts.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from counterprompt.models.hf import attention
from counterprompt.models.hf.attention import KVCache, Span
from counterprompt.models.hf.hardware import cache_room
from counterprompt.models.hf.jobs import Job, Tokens, shared_length
from counterprompt.models.hf.plain import rope_threshold
from counterprompt.models.hf.precision import Linear, weight_bytes
from counterprompt.models.protocol import Replies

# Architectures in which tokens meet in attention alone. A test holds each to its plain self.
PACKABLE = frozenset(
    {"gemma", "gemma3_text", "gpt2", "gpt_neox", "granite", "llama", "mistral", "olmo2", "phi3", "qwen2"}
    | {"qwen3", "smollm3"}
)
PASS_TOKENS = 256
WRITERS = 40  # at once; more gain little, and a killed run loses them all


def can_pack(config: Any) -> bool:
    return config.model_type in PACKABLE and rope_threshold(config) is None


@dataclass(eq=False)
class _Running:
    job: Job
    cache: KVCache | None = None
    rows: list[Tokens] = field(default_factory=list)
    logits: dict[Tokens, Any] = field(default_factory=dict)


_Queue = deque[tuple[Span, _Running, Tokens]]  # each span, with the job and the text that it ends


class Packed:
    def __init__(self, network: Any) -> None:
        network.set_attn_implementation(attention.NAME)
        self.network = network
        self._last_block = [module for name, module in network.named_modules() if name.endswith(".mlp")][-1]
        inner = (module.factors for module in self._last_block.modules() if isinstance(module, Linear))
        self._factors = next(inner, torch.float32)  # attention multiplies as the layers do
        self._room = cache_room(network.config, weight_bytes(network), self._factors, "cpu")

    def run(self, jobs: Iterable[Job]) -> Iterator[Replies]:
        jobs, prompts = iter(jobs), KVCache()
        queue: _Queue = deque()
        writers: set[_Running] = set()
        ready: list[_Running] = []
        upcoming = next(jobs, None)
        while upcoming or queue or ready:
            ended: Replies = {}
            while ready or (upcoming and self._admits(upcoming, queue, writers)):
                if ready:
                    running = ready.pop()
                elif upcoming:
                    running, upcoming = _Running(upcoming), next(jobs, None)
                    writers |= {running} if running.job.room else set()
                try:
                    _step(running, prompts, queue)
                except StopIteration as end:
                    ended |= end.value
                    writers.discard(running)
            if ended:
                yield ended
            ready = self._read(queue) if queue else []

    def _admits(self, job: Job, queue: _Queue, writers: set[_Running]) -> bool:
        if sum(len(span.tokens) for span, _, _ in queue) >= PASS_TOKENS:
            return False
        taken = sum(writer.job.room for writer in writers)
        return not (job.room and writers) or (len(writers) < WRITERS and taken + job.room <= self._room)

    def _read(self, queue: _Queue) -> list[_Running]:
        """One pass over the front of the queue. Returns the jobs whose step it completed."""
        spans, ends, length = [], {}, 0
        while queue and length < PASS_TOKENS:
            span, running, row = queue.popleft()
            if (cut := PASS_TOKENS - length) < len(span.tokens):
                queue.appendleft(
                    (replace(span, start=span.start + cut, tokens=span.tokens[cut:]), running, row)
                )
                span = Span(span.cache, span.start, span.tokens[:cut])
            else:
                ends[length + len(span.tokens) - 1] = running, row
            spans.append(replace(span, masks={}))
            length += len(span.tokens)
        tokens = [token for span in spans for token in span.tokens]
        places = [span.start + step for span in spans for step in range(len(span.tokens))]
        wanted = torch.tensor(list(ends), dtype=torch.long)
        with torch.inference_mode(), _only_for(self._last_block, wanted, length):
            output = self.network(
                torch.tensor([tokens]),
                position_ids=torch.tensor([places]),
                use_cache=False,
                logits_to_keep=wanted,
                spans=spans,
                factors=self._factors,
            )
        for (running, row), logits in zip(ends.values(), output.logits[0], strict=True):
            running.logits[row] = logits
        touched = dict.fromkeys(running for running, _ in ends.values())
        return [running for running in touched if len(running.logits) == len(set(running.rows))]


def _step(running: _Running, prompts: KVCache, queue: _Queue) -> None:
    """Give a job the logits that it asked for, and queue what it asks for next."""
    steps = running.job.steps
    contexts = steps.send([running.logits[row] for row in running.rows]) if running.rows else next(steps)
    running.rows, running.logits = [prompt + reply for prompt, reply in contexts], {}
    cache = running.cache or prompts
    for row in sorted(set(running.rows), key=lambda row: (-shared_length(cache.tokens, row), row)):
        queue.append((cache.plan(row), running, row))
    if running.job.room and not running.cache:
        running.cache = queue[-1][0].copy_to = KVCache(running.job.room)
        running.cache.tokens = cache.tokens


@contextmanager
def _only_for(block: Any, wanted: Any, length: int) -> Iterator[None]:
    """The last feed-forward block feeds a token's own logits alone, so other tokens skip it."""

    def select(_: Any, inputs: tuple[Any, ...]) -> Any:
        return inputs[0][:, wanted]

    def put_back(_: Any, __: Any, output: Any) -> Any:
        return output.new_zeros(1, length, output.shape[-1]).index_copy_(1, wanted, output)

    with block.register_forward_pre_hook(select), block.register_forward_hook(put_back):
        yield
