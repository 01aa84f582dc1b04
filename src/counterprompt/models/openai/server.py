"""One OpenAI-compatible server: its address, its key, and what its errors mean."""

import json
import os
import re
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from counterprompt.errors import InputError, argument, inert
from counterprompt.io.files import text_sha256

HOSTED = "https://api.openai.com/v1"
RETRIES = 3  # the client's own, which honour Retry-After; a second loop would multiply with them
# Some gateways take a key as part of the path. A key can look like a name, so only these words are shown.
PATH_WORDS = re.compile(
    r"(?:(?:v\d{1,2}(?:alpha|beta)?\d?|api|openai|oai|anthropic|gemini|google|ollama|vllm|llama|litellm|llm|ai"
    r"|inference|deployments?|engines?|models?|serving|endpoints?|compat|compatible|compatibility|mode|proxy"
    r"|gateway|router|projects|locations|openapi|paas|chat|completions)[._-]?)*"
)
MODERATED = re.compile(r"moderat|flagged", re.IGNORECASE)
LOGPROBS = re.compile(r"log_?prob|log prob", re.IGNORECASE)


class RejectedError(Exception):
    """The server understood one request and turned it down."""


class UnansweredError(Exception):
    """One request failed for now: a rate limit, a server error, a time-out or a dropped connection."""


def without_secrets(spec: str) -> str:
    """An address, or a model's name that ends in one, as it may be stored and printed."""
    head, scheme, rest = spec.partition("://")
    host, *path = re.split(r"[?#]", rest.rpartition("@")[2])[0].split("/")
    # The hash keeps two deployments apart.
    shown = [part if PATH_WORDS.fullmatch(part) else f"[{text_sha256(part)[:8]}]" for part in path]
    return head + scheme + "/".join([host, *shown])


class Server:
    def __init__(self, address: str, default: str, timeout: float) -> None:
        """`address` is a model's own, if it has one; `default` is the run's."""
        default = (default or os.environ.get("OPENAI_BASE_URL") or HOSTED).rstrip("/")
        self.url, self._timeout = address.rstrip("/") or default, timeout
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in {"http", "https"} and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if re.search("[@?#]", self.url):
            raise InputError(
                "A server's address may hold no password or query. Put the key in OPENAI_API_KEY."
            )
        if not usable:  # not quoted, since it may hold a key
            raise InputError("That is not a server's address. Write http://HOST:PORT/v1.")
        self.address = without_secrets(self.url)  # all that is stored or printed
        self._hidden = [part for part in parts.path.split("/") if not PATH_WORDS.fullmatch(part)]
        self._runs_own = self.url == default
        # A key goes only to the server that it was given for.
        own = "COUNTERPROMPT_KEY_" + re.sub(r"\W", "_", parts.hostname or "").upper()
        shared = self._runs_own and own not in os.environ
        self._variable = "OPENAI_API_KEY" if shared else own
        self._key = os.environ.get(self._variable, "").strip()

    @cached_property
    def client(self) -> Any:
        import openai

        if self.url == HOSTED and not self._key:
            raise InputError(f"Set {self._variable}, or name your own server with {argument('base_url')}.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{self._variable} holds a character that no key has. Copy the key again.")
        key = self._key or "none"
        headers: dict[str, Any] = {}
        if not self._runs_own:  # the client would add these from the environment, for any address
            lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
            custom = filter(None, (line.partition(":")[0].strip() for line in lines))
            withheld = [*custom, "OpenAI-Organization", "OpenAI-Project"]
            headers = {name: openai.omit for name in withheld if name.lower() != "authorization"}
            headers["Authorization"] = f"Bearer {key}"
        return openai.OpenAI(
            api_key=key,
            base_url=self.url,
            timeout=self._timeout,
            max_retries=RETRIES,
            default_headers=headers,
        )

    def close(self) -> None:
        """Requests under way are not retried."""
        if client := vars(self).pop("client", None):
            client.close()

    def complete(self, model: str, body: dict[str, Any], *, first: bool) -> Any:
        """The parsed reply. What would fail every request raises InputError, and so stops the run."""
        import openai

        # Errors are raised from None, since the client's own can quote the key.
        try:
            create = self.client.chat.completions.with_raw_response.create
            text = create(model=model, messages=body["messages"], extra_body=body).text
        except openai.APIStatusError as error:
            raise self._meaning(error.status_code, self.clean(error.response.text), model) from None
        except openai.APIConnectionError as error:
            cause = type(error.__cause__).__name__
            if first and cause.startswith("Connect"):
                raise InputError(
                    f"Cannot connect to {self.address} ({cause}). Check the address, and that the server "
                    "runs."
                ) from None
            raise UnansweredError(f"no reply ({cause})") from None
        # A short secret may also be a word of the reply, and a deployment is often named after its model.
        for secret in (self._key, *(part for part in self._hidden if part not in model)):
            text = text.replace(secret, "[key]") if len(secret) > 11 else text
        try:
            return json.loads(text)
        except ValueError:
            if first:
                raise InputError(
                    f"{self.address} did not answer in JSON. An API's address usually ends in /v1."
                ) from None
            raise UnansweredError("a reply that is not JSON") from None

    def _meaning(self, status: int, said: str, model: str) -> Exception:
        quoted = f"{status}: {said}"
        if status == 403 and (MODERATED.search(said) or LOGPROBS.search(said)):  # the key is not at fault
            return RejectedError(quoted)
        if status in {401, 403} or (status == 400 and re.search("api.?key", said, re.IGNORECASE)):
            return InputError(f"{self.address} refused the key in {self._variable} ({quoted}).")
        if status == 404 and "requested parameters" in said:  # OpenRouter has no provider that takes them
            return RejectedError(quoted)
        if status in {404, 405}:
            return InputError(
                f'{self.address} has no model "{model}", or no chat completions ({quoted}). Check the name; '
                "an API's address usually ends in /v1."
            )
        if status == 402 or "insufficient_quota" in said or "credit balance" in said:
            return InputError(f"The account at {self.address} is out of credit ({quoted}).")
        return RejectedError(quoted) if status in {400, 413, 422} else UnansweredError(quoted)

    def clean(self, said: str) -> str:
        """A server's own words, fit to print."""
        said = said.replace(self._key, "[key]") if self._key else said
        for part in self._hidden:
            said = re.sub(rf"(?<![^\W_]){re.escape(part)}(?![^\W_])", "[hidden]", said)
        return inert(" ".join(re.sub(r"\bsk-[\w*.-]+", "[key]", said).split())[:600])
