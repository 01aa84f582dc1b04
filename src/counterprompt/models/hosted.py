"""The back end for OpenAI, vLLM, llama.cpp, Ollama and whatever else speaks their protocol."""

import re
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

from counterprompt.errors import InputError, notify
from counterprompt.models.answers import check_options
from counterprompt.models.cache import Cache
from counterprompt.models.completions import has_logprobs, ran_out_thinking, read_completion
from counterprompt.models.dialect import Dialect
from counterprompt.models.protocol import FAILED, Choice, FreeText, Replies, Reply, Request, Usage, chat
from counterprompt.models.server import RejectedError, Server, UnansweredError
from counterprompt.models.spending import Meter

CHARACTERS_PER_TOKEN = 4  # English prose; a forecast has no tokenizer
TOKENS_PER_MESSAGE = 8
MOST_FAILURES = 20  # in a row, after which the server is taken to be down
GREETING = FreeText("Reply with the word OK.", 16)
TOO_LONG = re.compile(
    r"context.(?:length|size|window)|too (?:long|large)|maximum.*tokens|^413", re.IGNORECASE
)
FILTERED = re.compile(r"content.(?:filter|policy|management)|invalid_prompt", re.IGNORECASE)


class HostedModel:
    """Requests run on threads, which need no event loop and so cannot clash with Jupyter's."""

    def __init__(self, name: str, server: Server, cache: Cache, meter: Meter, concurrency: int) -> None:
        self.identity = {
            "backend": "openai",
            "name": name,
            "revision": server.address,
            "precision": "unknown",
        }
        self._server, self._cache, self._meter, self._concurrency = server, cache, meter, concurrency
        # Kept in the cache, so that a finished run can write its manifest without a request.
        self._note = f"server {server.address} {name}"
        known = cache.recall(self._note) or {}
        self._dialect = Dialect(**known.get("dialect", {}))
        self._served: str = known.get("served", "")
        self._fingerprints: list[str] = known.get("fingerprints", [])
        self._lock = threading.Lock()
        self._probed: set[bool] = set()  # whether for probabilities or for text
        self._last_fault = ""

    def environment(self) -> Mapping[str, str]:
        return {
            "openai": version("openai"),
            "served_model": self._served,
            "system_fingerprints": " ".join(self._fingerprints),
            "accepts": ", ".join(f"{name}={value}" for name, value in asdict(self._dialect).items()),
        }

    def cautions(self) -> list[str]:
        return self._dialect.cautions()

    def release(self) -> None:
        if client := vars(self._server).pop("client", None):
            client.close()

    def probe(self) -> None:
        if self._cache.recall(self._note) is None and self._answer(GREETING, probe=True).status == FAILED:
            raise InputError(f"{self._server.address} did not answer a first request ({self._last_fault}).")

    def review(self, request: Request, cached: Reply) -> Reply | None:
        return cached

    def estimate(self, requests: Sequence[Request]) -> list[Usage]:
        return [self._usage(request, self._dialect, CHARACTERS_PER_TOKEN) for request in requests]

    def stream(self, groups: Sequence[Sequence[Request]]) -> Iterator[Replies]:
        waiting = deque(request for group in groups for request in group)
        for options in {request.options for request in waiting if isinstance(request, Choice)}:
            check_options(options)
        failures = in_a_row = abandoned = 0
        for request, reply in self._answers(waiting):
            yield {request: reply}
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
        # The first request is the probe, and goes alone: a wrong key or address costs one request.
        while waiting and self._dialect.scores(waiting[0]) not in self._probed:
            request = waiting.popleft()
            yield request, self._answer(request, probe=True)
        pool, stop = ThreadPoolExecutor(self._concurrency), None
        running: dict[Future[Reply], Request] = {}
        try:
            while running or (waiting and not stop):
                while waiting and not stop and len(running) < self._concurrency:
                    request = waiting.popleft()
                    running[pool.submit(self._answer, request, probe=False)] = request
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    request = running.pop(future)
                    if future.exception():  # replies under way are paid for, so they are kept first
                        stop = stop or future.exception()
                    else:
                        yield request, future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        if stop:
            raise stop

    def _answer(self, request: Request, *, probe: bool) -> Reply:
        dialect = self._dialect
        while True:
            try:
                body = self._send(request, dialect, first=probe and not self._probed)
                reply = read_completion(body, request)
            except RejectedError as error:
                if TOO_LONG.search(str(error)) or FILTERED.search(str(error)):
                    return Reply("refused" if FILTERED.search(str(error)) else "too_long")
                if plainer := dialect.after(str(error), request):
                    dialect = plainer
                    continue
                if probe:
                    raise InputError(f"{self._server.address} turned the request down ({error}).") from None
                return self._failed(str(error))
            except UnansweredError as error:
                return self._failed(str(error))
            except InputError:
                raise
            except (LookupError, TypeError, AttributeError, ValueError):
                return self._failed("a reply that is not a chat completion")
            if probe and not (dialect.thinks or request.think) and ran_out_thinking(body):
                dialect = replace(dialect, thinks=True)
                continue
            break
        # Some servers ignore a request for logprobs. The reply may then have been too short to read.
        if probe and dialect.scores(request) and reply.status != "refused" and not has_logprobs(body):
            self._learn(replace(dialect, alternatives=0), body, request, probe)
            return reply if reply.status == "ok" else self._answer(request, probe=False)
        self._learn(dialect, body, request, probe and reply.status != "refused")
        return reply

    def _send(self, request: Request, dialect: Dialect, *, first: bool) -> Any:
        most, used = self._usage(request, dialect, 1), Usage(1)  # no token is shorter than a byte
        self._meter.reserve(most)
        try:
            body = self._server.complete(self.identity["name"], dialect.body(request), first=first)
            used = self._usage(request, dialect, CHARACTERS_PER_TOKEN)  # for a server that does not count
            if counted := body.get("usage"):
                read = counted.get("prompt_tokens") or used.read
                # Gemini counts thinking in the total alone.
                written = max(
                    counted.get("completion_tokens") or 0, (counted.get("total_tokens") or 0) - read
                )
                used = Usage(1, read, written)
            return body
        finally:
            self._meter.settle(most, used)

    def _failed(self, fault: str) -> Reply:
        self._last_fault = fault
        return Reply(FAILED)

    def _learn(self, dialect: Dialect, body: Mapping[str, Any], request: Request, probed: bool) -> None:
        served, fingerprint = str(body.get("model") or ""), str(body.get("system_fingerprint") or "")
        with self._lock:
            if served and self._served and served != self._served:
                raise InputError(
                    f'{self._server.address} now answers with "{served}", but the cached replies came from '
                    f'"{self._served}". Arms from two models cannot be mixed: use another name or cache.'
                )
            before = self._dialect, self._served, len(self._fingerprints)
            self._served = served or self._served
            self._fingerprints += [fingerprint] if fingerprint not in {"", *self._fingerprints} else []
            if probed:
                for caution in dialect.cautions():
                    if caution not in self._dialect.cautions():
                        notify(caution)
                self._dialect = dialect
                self._probed.add(dialect.scores(request))
            if before != (self._dialect, self._served, len(self._fingerprints)):
                known = {"served": self._served, "fingerprints": self._fingerprints}
                self._cache.note(self._note, {"dialect": asdict(self._dialect), **known})

    @staticmethod
    def _usage(request: Request, dialect: Dialect, bytes_per_token: int) -> Usage:
        sizes = [len(message["content"].encode()) for message in chat(request, lead=False)]
        return Usage(
            1, sum(sizes) // bytes_per_token + TOKENS_PER_MESSAGE * len(sizes), dialect.allowance(request)
        )
