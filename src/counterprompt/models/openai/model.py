"""The back end for OpenAI, vLLM, llama.cpp, Ollama and whatever else speaks their protocol."""

import os
import re
import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from importlib.metadata import version
from queue import SimpleQueue
from typing import Any

from counterprompt.errors import InputError, argument, notify
from counterprompt.models.answers import WRITTEN_TOKENS, check_options
from counterprompt.models.cache import Cache
from counterprompt.models.cost import Meter, total
from counterprompt.models.openai.capabilities import WORDY_TOKENS, Call, Capabilities, without_logprobs
from counterprompt.models.openai.completions import Completion, counts, listed_tokens
from counterprompt.models.openai.outdated import reread
from counterprompt.models.openai.server import MODERATED, RejectedError, Server, UnansweredError
from counterprompt.models.protocol import (
    FAILED,
    OUTDATED,
    READER,
    Choice,
    FreeText,
    Model,
    Replies,
    Reply,
    Request,
    Usage,
)
from counterprompt.models.thinking import reply_proper, unfinished_thought

CHARACTERS_PER_TOKEN = 4  # English prose; an estimate has no tokenizer
TOKENS_PER_MESSAGE = 8
MOST_FAILURES = 20  # in a row, after which the server is taken to be down
GREETING = FreeText("Reply with the word OK.", 16)
ASK_AGAIN = "COUNTERPROMPT_ASK_AGAIN"
TOO_LONG = re.compile(
    r"context.(?:length|size|window)|too (?:long|large)|maximum.*tokens|^413", re.IGNORECASE
)
REPLY_TOO_LONG = re.compile(r"(?!.*context).*max_\w*tokens.*(?:too large|maximum)", re.IGNORECASE)
FILTERED = re.compile(
    rf"content.(?:filter|policy|management)|invalid_prompt|^403.*(?:{MODERATED.pattern})", re.IGNORECASE
)
UNFINISHED = re.compile(r"could not finish the message", re.IGNORECASE)
WARNINGS = {
    "unscored": "{count} replies came without logprobs, {consequence}",
    "musing": "{count} replies were cut off while the model was still thinking. Give it room with {think}.",
    "prompt cut": "The server cut {count} prompts short. Enlarge its context, and use a new cache.",
    "second turn": "The server cannot continue a reply, so a second turn asked for the answer.",
    "to think": (
        "No reply showed any thinking, although {think} asked for it. Switch it on at the server, or use "
        "{reason}, which works with any model."
    ),
}


class TooLongError(Exception):
    """The prompt and the room for its reply exceed the context."""


class HostedModel(Model):
    """Requests run on threads, which need no event loop and so cannot clash with Jupyter's."""

    hosted = True

    def __init__(
        self,
        name: str,
        server: Server,
        cache: Cache,
        meter: Meter,
        concurrency: int,
        *,
        thinking: bool = False,
    ) -> None:
        self.identity = {
            "backend": "openai",
            "name": name,
            "revision": server.address,
            "precision": "unknown",
        }
        # Format 1 keyed its replies on the whole address.
        self.former_identity = (
            {**self.identity, "revision": server.url} if server.url != server.address else None
        )
        self._server, self._cache, self._meter, self._concurrency = server, cache, meter, concurrency
        # Kept in the cache, so that a finished run can write its manifest without a request.
        self._note = f"server {server.address} {name}"
        self._mode = "thinking" if thinking else "dialect"  # as stored; a thinker may accept less
        with cache.faults():
            self._known = cache.recall(self._note) or cache.recall(f"server {server.url} {name}") or {}
            self._capabilities = Capabilities(**self._known.get(self._mode, self._known.get("dialect", {})))
            if self._known.get("reader", 1) < READER:  # one reply without logprobs had turned them off
                self._capabilities = replace(self._capabilities, alternatives=Capabilities.alternatives)
        self._room = 0  # for an answer; it grows once the model has shown itself wordy
        self._lock, self._interrupted = threading.Lock(), False
        self._probed: set[tuple[bool, ...]] = set()  # kinds of request
        self._seen: defaultdict[str, set[Request]] = defaultdict(set)  # by what a warning counts
        self._last_fault = ""

    def environment(self) -> Mapping[str, str]:
        accepts = asdict(self._capabilities) | {"refuses": " ".join(self._capabilities.refuses)}
        return {
            "openai": version("openai"),
            "served_model": self._known.get("served", ""),
            "provider": self._known.get("provider", ""),
            "system_fingerprints": " ".join(self._known.get("fingerprints", [])),
            "accepts": ", ".join(f"{name}={value}" for name, value in accepts.items()),
        }

    def warnings(self) -> list[str]:
        counts = {name: len(self._seen[name]) for name in WARNINGS}
        counts["to think"] = 0 if self._seen["thought"] else counts["to think"]
        words = {"think": argument("think"), "reason": argument("reason"), "consequence": without_logprobs()}
        found = [WARNINGS[name].format(count=count, **words) for name, count in counts.items() if count]
        return self._capabilities.warnings() + found + ([self._left_out()] if self._seen[OUTDATED] else [])

    def _left_out(self) -> str:
        requests = list(self._seen[OUTDATED])
        return (
            f"{len(requests)} cached replies are left out: an earlier release kept too little to show "
            f"that they were read rightly. Asking again takes about "
            f"{self._meter.describe(total(self.estimate(requests)))}. To do so, run once with {ASK_AGAIN}=1."
        )

    def release(self) -> None:
        self._server.close()

    def probe(self) -> None:
        if self._known:
            return
        self._cache.require_writable()
        if self._answer(GREETING, probe=True).status == FAILED:
            raise InputError(f"{self._server.address} did not answer a first request ({self._last_fault}).")

    def review_all(self, cached: Replies) -> Replies:
        with self._cache.faults():
            reviewed = {r: reread(r, reply, self._read, self._server.url) for r, reply in cached.items()}
        sound = {request: reply for request, reply in reviewed.items() if reply}
        if os.environ.get(ASK_AGAIN) == "1":
            return sound
        if (doubtful := cached.keys() - sound.keys()) - self._seen[OUTDATED]:
            self._seen[OUTDATED] |= doubtful
            notify(self._left_out())  # at once, since too few items may be left for any result
        return sound | dict.fromkeys(doubtful, Reply(OUTDATED))

    def estimate(self, requests: Sequence[Request]) -> list[Usage]:
        def usage(call: Call) -> Usage:
            calls = [call, Call(call.request, " the" * call.reason)] if call.tracing else [call]
            return total(_usage(each, self._capabilities, CHARACTERS_PER_TOKEN) for each in calls)

        return [usage(Call(request)) for request in requests]

    def stream(self, groups: Sequence[Sequence[Request]]) -> Iterator[Replies]:
        waiting = deque(request for group in groups for request in group)
        for options in {request.options for request in waiting if isinstance(request, Choice)}:
            check_options(options)
        failures = in_a_row = abandoned = 0
        advised = False
        for request, reply in self._answers(waiting):
            yield {request: reply}
            if self._seen["musing"] and not advised:  # at once, since every other reply may go the same way
                advised = True
                notify(WARNINGS["musing"].format(count="Some", think=argument("think")))
            failures += reply.status == FAILED
            in_a_row = in_a_row + 1 if reply.status == FAILED else 0
            if in_a_row >= MOST_FAILURES:  # send no more, but keep the replies under way
                abandoned += len(waiting)
                waiting.clear()
        if abandoned:
            raise InputError(
                f"{self._server.address} failed {MOST_FAILURES} requests in a row, last with "
                f"{self._last_fault}. Every reply is cached: run the same command again to go on."
            )
        if failures:
            notify(f"{failures} requests failed, last with {self._last_fault}. A rerun asks for those alone.")

    def _answers(self, waiting: deque[Request]) -> Iterator[tuple[Request, Reply]]:
        self._interrupted = False
        # The first request of each kind is a probe, and goes alone: a wrong key or address costs one request.
        while request := next((r for r in waiting if _kind(r) not in self._probed), None):
            waiting.remove(request)
            yield request, self._answer(request, probe=True)
        done: SimpleQueue[tuple[Request, Reply | Exception]] = SimpleQueue()

        def answer(request: Request) -> None:
            try:
                done.put((request, self._answer(request, probe=False)))
            except Exception as error:
                done.put((request, error))

        running, stop = 0, None
        try:
            while running or (waiting and not stop):
                while waiting and not stop and running < self._concurrency:
                    # Python waits for a pool's threads before it exits, however long a server hangs.
                    threading.Thread(target=answer, args=(waiting.popleft(),), daemon=True).start()
                    running += 1
                request, result = done.get()
                running -= 1
                if isinstance(result, Exception):  # replies under way are paid for, so they are kept first
                    stop = stop or result
                else:
                    yield request, result
        finally:
            if running:
                self._interrupted = True
                self.release()
        if stop:
            raise stop

    def _answer(self, request: Request, *, probe: bool) -> Reply:
        try:
            call = Call(request, room=self._room)
            said = self._after_reasoning(request, probe) if call.tracing else self._complete(call, probe)
        except TooLongError as error:
            if not self._seen["too long"]:
                notify(f"A prompt is too long for the server, and is left out ({error}).")
            self._seen["too long"].add(request)
            return Reply("too_long")
        except UnansweredError as error:
            self._last_fault = str(error)
            return Reply(FAILED)
        if probe and not said.refused:
            self._probed.add(_kind(request))
        return self._read(said, request)

    def _after_reasoning(self, request: Request, probe: bool) -> Completion:
        # The trace is cached at once, so that a fault in the second request does not lose it.
        shelf = {**self.identity, "part": "trace"}
        if cached := self._cache.get(shelf, [request]).get(request):
            with self._cache.faults():
                reasoned = Completion(**cached.raw)
        else:
            reasoned = self._complete(Call(request), probe)
            self._cache.put(shelf, [(request, Reply(raw=asdict(reasoned)))])
        trace = reply_proper(reasoned.text)
        if not trace or reasoned.refused or reasoned.prompt_was_cut(request):
            return reasoned
        said = self._complete(Call(request, trace), probe)
        return replace(said, trace=trace, trace_tokens=reasoned.written or None)

    def _complete(self, call: Call, probe: bool) -> Completion:
        """Ask until the server accepts the request and the reply has had the room that it needs."""
        accepts, said = self._capabilities, None
        if call.reason and "chat_template_kwargs" not in accepts.refuses:
            accepts = replace(accepts, thinks=False)  # it is switched off, and a trace must keep to its limit
        while True:
            try:
                body, said = self._fetch(call, accepts)
            except RejectedError as error:
                objection, body = str(error), {}
                if FILTERED.search(objection):
                    return Completion(refused=True)
                if UNFINISHED.search(objection):
                    said = Completion(cut_off=True)
                elif TOO_LONG.search(objection) and _is_roomy(call, accepts):
                    call = call._replace(room=WRITTEN_TOKENS)
                    continue
                elif said and TOO_LONG.search(objection):  # it is the extra room that does not fit
                    return said
                else:
                    accepts = self._plainer(accepts, objection, call, probe)
                    continue
            if said.ran_out_thinking and not (accepts.thinks or call.request.think):
                accepts = replace(accepts, thinks=True)
            elif accepts.brief(call) and said.needs_room and not accepts.begun(call):
                self._room = WORDY_TOKENS  # so that later prompts are not paid for twice
                call = call._replace(room=WORDY_TOKENS)
            else:
                break
        # One thought, however short, shows that others may be long.
        thinks = said.shows_thinking or (accepts.thinks and not said.ran_out_thinking)
        self._learn(accepts if probe else None, body, thinks=thinks and not call.request.think)
        return said

    def _plainer(self, accepts: Capabilities, objection: str, call: Call, probe: bool) -> Capabilities:
        """What to try after an objection. Raises if there is nothing."""
        if TOO_LONG.search(objection):
            if accepts.thinks and not call.request.think:
                return replace(accepts, thinks=False)
            if not REPLY_TOO_LONG.match(objection):
                raise TooLongError(objection) from None
            limit = argument("think" if call.request.think else "reason" if call.reason else "max_tokens")
            raise InputError(f"{self._server.address} allows no reply so long ({objection}). Lower {limit}.")
        if not probe:
            raise UnansweredError(objection) from None
        if plainer := accepts.after(objection, call):
            return plainer
        raise InputError(f"{self._server.address} turned the request down ({objection}).") from None

    def _fetch(self, call: Call, accepts: Capabilities) -> tuple[Any, Completion]:
        """OpenRouter's providers differ in quantisation, so the one that answered first is kept to."""

        def routed(**routing: object) -> tuple[Any, Completion]:
            body = self._send(call, accepts, {"provider": routing} if routing else {})
            return body, self._parse(body, call, accepts)

        if provider := self._known.get("provider"):
            return routed(order=[provider], allow_fallbacks=False)
        body, said = routed()
        if body.get("provider") and accepts.scores(call) and not listed_tokens(body):
            with suppress(RejectedError):  # no provider has logprobs
                return routed(require_parameters=True)
        return body, said

    def _parse(self, body: Any, call: Call, accepts: Capabilities) -> Completion:
        try:
            # OpenRouter reports a provider's failure inside a 200.
            choice = (body.get("choices") or [{}])[0]
            if fault := body.get("error") or choice.get("error"):
                raise UnansweredError(self._server.clean(f"an error inside a reply: {fault}"))
            said = Completion.parse(body, accepts.begun(call))
        except (LookupError, TypeError, AttributeError, ValueError):
            raise UnansweredError("a reply that is not a chat completion") from None
        return replace(said, lead=call.request.lead) if accepts.begun(call) else said

    def _read(self, said: Completion, request: Request) -> Reply:
        reply = said.reply(request)
        scored = isinstance(request, Choice) and not request.written and self._capabilities.alternatives
        signs = {
            "unscored": scored and reply.status == "ok" and not said.tokens,
            "musing": reply.status == "cut_off" and said.cut_off and unfinished_thought(said.text),
            "prompt cut": said.prompt_was_cut(request),
            "second turn": said.trace is not None and not said.lead,
            "to think": request.think and reply.status == "ok",
            "thought": request.think and said.shows_thinking,
        }
        for name in filter(signs.get, signs):
            self._seen[name].add(request)
        return reply

    def _send(self, call: Call, accepts: Capabilities, routing: dict[str, Any]) -> Any:
        if self._interrupted:
            raise UnansweredError("an interruption")
        most, used = _usage(call, accepts, 1), Usage(1)  # no token is shorter than a byte
        self._meter.reserve(most)
        try:
            sent = accepts.body(call) | routing
            body = self._server.complete(self.identity["name"], sent, first=not self._probed)
            guess, (read, written) = _usage(call, accepts, CHARACTERS_PER_TOKEN), counts(body)
            used = Usage(1, read or guess.read, written) if read or written else guess
            return body
        finally:
            self._meter.settle(most, used)

    def _learn(self, probed: Capabilities | None, body: Mapping[str, Any], *, thinks: bool) -> None:
        served, fingerprint = str(body.get("model") or ""), str(body.get("system_fingerprint") or "")
        with self._lock:
            before, fingerprints = self._known.get("served", ""), self._known.get("fingerprints", [])
            if served and before and served != before:
                raise InputError(
                    f'{self._server.address} now answers with "{served}", but the cached replies came from '
                    f'"{before}". Arms from two models cannot be mixed: use another name or cache.'
                )
            provider, pinned = str(body.get("provider") or ""), self._known.get("provider", "")
            if provider and pinned and provider != pinned:
                raise UnansweredError(self._server.clean(f"a reply from {provider}, and not from {pinned}"))
            accepts = replace(probed or self._capabilities, thinks=thinks or self._capabilities.thinks)
            for warning in accepts.warnings():
                if warning not in self._capabilities.warnings():
                    notify(warning)
            self._capabilities = accepts
            known = self._known | {
                self._mode: asdict(accepts) | {"refuses": list(accepts.refuses)},
                "served": served or before,
                "provider": provider or pinned,
                "reader": READER,
                "fingerprints": list(filter(None, dict.fromkeys([*fingerprints, fingerprint]))),
            }
            if known != self._known:
                self._known = known
                self._cache.note(self._note, known)


def _is_roomy(call: Call, accepts: Capabilities) -> bool:
    """Whether we chose a long room for the answer, which a small context may lack."""
    return accepts.allowance(call) > accepts.allowance(call._replace(room=WRITTEN_TOKENS))


def _usage(call: Call, accepts: Capabilities, bytes_per_token: int) -> Usage:
    sizes = [len(message["content"].encode()) for message in accepts.messages(call)]
    return Usage(1, sum(sizes) // bytes_per_token + TOKENS_PER_MESSAGE * len(sizes), accepts.allowance(call))


def _kind(request: Request) -> tuple[bool, ...]:
    """Requests of one kind send the same fields."""
    scored = isinstance(request, Choice) and not request.written
    return scored, *map(bool, (request.temperature, request.think, request.system, Call(request).reason))
