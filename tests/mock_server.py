"""A loopback OpenAI-compatible server, for the faults that a real one will not make on demand."""

import json
import math
import re
import threading
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from counterprompt.models.openai.completions import Completion

DROP, HANG = "drop the connection", "never answer"


def read_completion(body, request):
    return Completion.parse(body).reply(request)


def token(text, alternatives):
    """`alternatives` are pairs of a token and its probability."""
    listed = [{"token": other, "logprob": math.log(p) if p else -9999} for other, p in alternatives]
    own = next((one["logprob"] for one in listed if one["token"] == text), 0.0)
    return {"token": text, "logprob": own, "top_logprobs": listed}


def completion(text, tokens=None, finish="stop", read=20, written=1, model="mock", **message):
    choice = {
        "message": {"role": "assistant", "content": text, **message},
        "finish_reason": finish,
        "logprobs": tokens and {"content": tokens},
    }
    usage = {"prompt_tokens": read, "completion_tokens": written}
    return {"model": model, "system_fingerprint": "fp_1", "choices": [choice], "usage": usage}


def written(text, body, alternatives=()):
    """`text` as a server would send it: word by word, and no longer than `body` allows."""
    words = re.findall(r"\s*(?:\w+|\S)", text)
    kept = words[: body.get("max_tokens") or body["max_completion_tokens"]]
    tokens = [token(word, dict(alternatives).get(word, [(word, 1)])) for word in kept]
    finish = "stop" if kept == words else "length"
    return completion("".join(kept), tokens if body.get("logprobs") else None, finish, written=len(kept))


def error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


def said(body):
    return body["messages"][-1]["content"]


def chance(prompt):
    """A probability of Yes that belongs to this prompt alone, so that a mix-up shows."""
    return 0.05 + 0.9 * zlib.crc32(prompt.encode()) / 2**32


def yes_with(p):
    word = "Yes" if p > 0.5 else "No"
    return completion(word, [token(word, [("Yes", p), ("No", 1 - p)])])


def sound(body):
    return yes_with(chance(said(body)))


class MockServer(ThreadingHTTPServer):
    """`answer` takes a request's body. It returns a body, a status with a body, DROP or HANG."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer, self.requests, self.keys, self.closing = sound, [], set(), threading.Event()
        self.headers, self.path = [], "/v1/chat/completions"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        self.server.keys.add(self.headers["Authorization"])
        reply = self.server.answer(body) if self.path == self.server.path else error(404, f"No {self.path}")
        if reply == HANG:
            self.server.closing.wait(30)
        if reply in (HANG, DROP):
            return
        status, content = reply if isinstance(reply, tuple) else (200, reply)
        raw = content if isinstance(content, bytes) else json.dumps(content).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(raw)))
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(raw)

    def log_message(self, *_):
        pass
