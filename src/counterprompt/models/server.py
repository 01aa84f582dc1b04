"""One OpenAI-compatible server: its address, its key, and what its errors mean."""

import json
import os
import re
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from counterprompt.errors import InputError

HOSTED = "https://api.openai.com/v1"
RETRIES = 3  # the client's own, which honour Retry-After; a second loop would multiply with them


class RejectedError(Exception):
    """The server understood one request and turned it down."""


class UnansweredError(Exception):
    """One request failed for now: a rate limit, a server error, a time-out or a dropped connection."""


class Server:
    def __init__(self, address: str, default: str, timeout: float) -> None:
        """`address` is a model's own, if it has one; `default` is the run's."""
        default = (default or os.environ.get("OPENAI_BASE_URL") or HOSTED).rstrip("/")
        self.address, self._timeout = address.rstrip("/") or default, timeout
        try:
            parts = urlsplit(self.address)
            usable = parts.scheme in {"http", "https"} and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if "@" in self.address or "?" in self.address:  # an address is stored, and must hold no secret
            raise InputError(
                "A server's address may hold no password or query. Put the key in OPENAI_API_KEY."
            )
        if not usable:
            raise InputError(f'"{self.address}" is not a server\'s address. Write http://HOST:PORT/v1.')
        # A key goes only to the server that it was given for.
        own = "COUNTERPROMPT_KEY_" + re.sub(r"\W", "_", parts.hostname or "").upper()
        shared = self.address == default and own not in os.environ
        self._variable = "OPENAI_API_KEY" if shared else own
        self._key = os.environ.get(self._variable, "").strip()

    @cached_property
    def client(self) -> Any:
        import openai

        if self.address == HOSTED and not self._key:
            raise InputError(f"Set {self._variable}, or name your own server with --base-url.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{self._variable} holds a character that no key has. Copy the key again.")
        return openai.OpenAI(
            api_key=self._key or "none", base_url=self.address, timeout=self._timeout, max_retries=RETRIES
        )

    def complete(self, model: str, body: dict[str, Any], *, first: bool) -> Any:
        """The parsed reply. What would fail every request raises InputError, and so stops the run."""
        import openai

        # Errors are raised from None, since the client's own can quote the key.
        try:
            text = self.client.chat.completions.with_raw_response.create(model=model, **body).text
        except openai.APIStatusError as error:
            raise self._meaning(error.status_code, self._clean(error.response.text), model) from None
        except openai.APIConnectionError as error:
            cause = type(error.__cause__).__name__
            if first and cause.startswith("Connect"):
                raise InputError(
                    f"Cannot connect to {self.address} ({cause}). Check the address, and that the server "
                    "runs."
                ) from None
            raise UnansweredError(f"no reply ({cause})") from None
        try:
            return json.loads(text.replace(self._key, "[key]") if len(self._key) > 11 else text)
        except ValueError:
            if first:
                raise InputError(
                    f"{self.address} did not answer in JSON. An API's address usually ends in /v1."
                ) from None
            raise UnansweredError("a reply that is not JSON") from None

    def _meaning(self, status: int, said: str, model: str) -> Exception:
        quoted = f"{status}: {said}"
        if status in {401, 403} or (status == 400 and re.search("api.?key", said, re.IGNORECASE)):
            return InputError(f"{self.address} refused the key in {self._variable} ({quoted}).")
        if status in {404, 405}:
            return InputError(
                f'{self.address} has no model "{model}", or no chat completions ({quoted}). Check the name; '
                "an API's address usually ends in /v1."
            )
        if status == 402 or "insufficient_quota" in said:
            return InputError(f"The account at {self.address} is out of credit ({quoted}).")
        return RejectedError(quoted) if status in {400, 413, 422} else UnansweredError(quoted)

    def _clean(self, text: str) -> str:
        text = text.replace(self._key, "[key]") if self._key else text
        return " ".join(re.sub(r"\bsk-[\w*.-]+", "[key]", text).split())[:600]
