"""How a local model answers each kind of request: by scoring, by writing, or by reasoning first."""

import math
from bisect import bisect_right
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from counterprompt.models.answers import WRITTEN_TOKENS, locate, why_unread
from counterprompt.models.hf.jobs import Context, Steps, Tokens
from counterprompt.models.hf.tokens import encode_prompt, encode_reasoned, spell_options
from counterprompt.models.protocol import Choice, FreeText, Reply, Request, trace_hash
from counterprompt.models.thinking import thinking_ends, thinking_in, unfinished_thought

Spellings = Mapping[str, set[Tokens]]


def allowance(request: Request) -> int:
    """How many tokens the model may write."""
    if isinstance(request, FreeText):
        return request.think + request.max_tokens
    return request.reason or (request.think + WRITTEN_TOKENS if request.think or request.written else 0)


@dataclass(frozen=True)
class Answering:
    tokenizer: Any
    stops: frozenset[int]
    context: int = 0  # the most tokens that the model can read

    def score(self, places: Mapping[Choice, Context]) -> Steps:
        """Each request's options, as the continuation of its context."""
        spellings = {request: spell_options(self.tokenizer, request) for request in places}
        contexts = sorted(
            {
                (prompt, written + tokens[:step])
                for request, (prompt, written) in places.items()
                for forms in spellings[request].values()
                for tokens in forms
                for step in range(len(tokens))
            }
        )
        logits = dict(zip(contexts, (yield contexts), strict=True))
        totals = {context: float(row.double().logsumexp(0)) for context, row in logits.items()}

        def probability(prompt: Tokens, written: Tokens, tokens: Tokens) -> float:
            steps = [((prompt, written + tokens[:step]), token) for step, token in enumerate(tokens)]
            return math.exp(sum(float(logits[context][token]) - totals[context] for context, token in steps))

        return {
            request: _scored(
                own, {t: probability(*places[request], t) for forms in own.values() for t in forms}
            )
            for request, own in spellings.items()
        }

    def reason(self, requests: Sequence[Choice], prompt: Tokens) -> Steps:
        """Requests that differ only in `reason`: one trace is written, and read at each length."""
        written = yield from self._write(max(requests, key=allowance), prompt)
        traces = {request: self._decode(written[: request.reason], special=True) for request in requests}
        places = {r: (encode_reasoned(self.tokenizer, r, trace), ()) for r, trace in traces.items()}
        replies = yield from self.score(places)
        return {
            request: replace(
                replies[request],
                reasoning_tokens=len(written[: request.reason]),
                reasoning_hash=trace_hash(trace),
                raw={"trace": trace},
            )
            for request, trace in traces.items()
            if request.reason
        } | {request: reply for request, reply in replies.items() if not allowance(request)}

    def write(self, request: Request, prompt: Tokens) -> Steps:
        written = yield from self._write(request, prompt)
        reply, before = self.read(request, written)
        if isinstance(request, Choice) and reply.status == "ok" and not request.written:
            scored = (yield from self.score({request: (prompt, before)}))[request]
            reply = replace(scored, text=reply.text, raw=reply.raw) if scored.status == "ok" else reply
        if isinstance(request, FreeText) and request.then and reply.status == "ok" and not request.think:
            question = request.followed_by(request.then, reply.text or "")
            if len(tokens := encode_prompt(self.tokenizer, question)) < self.context:
                return {request: reply} | (yield from self.score({question: (tokens, ())}))
        return {request: reply}

    def read(self, request: Request, written: Tokens) -> tuple[Reply, Tokens]:
        """What a written reply says, and its tokens before the answer."""
        marked, cut_off = self._decode(written, special=True), len(written) == allowance(request)
        ends = thinking_ends(marked)  # a thought may be marked by special tokens
        raw = {"tokens": list(written), "thought": ends != 0, "thinking": thinking_in(marked)}
        # A template may open the thinking itself, so an unfinished thought need not show a tag.
        if ends is None or (cut_off and not ends and (request.think or unfinished_thought(marked))):
            return Reply("cut_off", raw=raw), ()
        first = self._tokens_within(written, ends, special=True)
        start = len(self._decode(written[:first])) + ends - len(self._decode(written[:first], special=True))
        text = self._decode(written)[start:]
        if isinstance(request, FreeText):
            text = text.strip()
            return Reply("cut_off" if cut_off else "ok" if text else "empty", text=text, raw=raw), ()
        if not (found := locate(text, request.options, whole=not cut_off)):
            return Reply(why_unread(text, cut_off), raw=raw), ()
        return Reply(text=found[0], raw=raw), written[: self._tokens_within(written, start + found[1])]

    def _write(self, request: Request, prompt: Tokens) -> Generator[list[Context], list[Any], Tokens]:
        generator = torch.Generator().manual_seed(request.seed)
        written: Tokens = ()
        while len(written) < allowance(request):
            (logits,) = yield [(prompt, written)]
            if request.temperature:
                chances = (logits / request.temperature).softmax(-1)
                token = int(torch.multinomial(chances, 1, generator=generator))
            else:
                token = int(logits.numpy().argmax())  # many times as fast as torch's
            if token in self.stops:
                break
            written += (token,)
        return written

    def _decode(self, tokens: Tokens, *, special: bool = False) -> str:
        settings = {"skip_special_tokens": not special, "clean_up_tokenization_spaces": False}
        return str(self.tokenizer.decode(list(tokens), **settings))

    def _tokens_within(self, written: Tokens, characters: int, *, special: bool = False) -> int:
        def length(count: int) -> int:
            return len(self._decode(written[:count], special=special))

        return bisect_right(range(len(written) + 1), characters, key=length) - 1


def _scored(spellings: Spellings, begun: Mapping[Tokens, float]) -> Reply:
    """A reply that begins with "10" also begins with "1", and counts for the longer spelling alone."""
    exact: dict[Tokens, float] = {}
    for tokens in sorted(begun, key=len, reverse=True):
        longer = math.fsum(chance for other, chance in exact.items() if other[: len(tokens)] == tokens)
        exact[tokens] = max(begun[tokens] - longer, 0.0)
    raw = {option: math.fsum(exact[tokens] for tokens in forms) for option, forms in spellings.items()}
    mass = math.fsum(raw.values())
    if not mass > 0:  # or NaN
        return Reply("unusable")
    return Reply("ok", {option: chance / mass for option, chance in raw.items()}, mass)
