"""Read a chat completion, whatever an OpenAI-compatible server has put in it or left out."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from counterprompt.models.answers import REFUSAL, locate, thinking_ends, why_unread
from counterprompt.models.protocol import Choice, Reply, Request, chat

PLACEHOLDER = -9000  # OpenAI writes -9999 for a log-probability that it did not compute
SMALLEST_CONTEXT = 256
Entry = Mapping[str, Any]  # a token, its log-probability and its alternatives


def read_completion(body: Mapping[str, Any], request: Request) -> Reply:
    """Raises LookupError, TypeError, AttributeError or ValueError if `body` is not a completion."""
    choice = body["choices"][0]
    whole, cut_off = _content(choice["message"]), choice.get("finish_reason") == "length"
    if choice["message"].get("refusal") or choice.get("finish_reason") == "content_filter":
        return Reply("refused")
    if _prompt_was_cut(body, request) or (start := thinking_ends(whole)) is None:
        return Reply("cut_off")
    text = whole[start:]
    if not isinstance(request, Choice):
        status = "cut_off" if cut_off else "ok" if text.strip() else "empty"
        return Reply("refused" if REFUSAL.fullmatch(text.strip(" \n.")) else status, text=text.strip())
    thought = bool(start or request.think or _has_reasoning(body))
    if not text.strip() or (cut_off and request.think and not (start or _has_reasoning(body))):
        return Reply(why_unread("", cut_off))
    found = locate(text, request.options, whole=not cut_off)
    if REFUSAL.match(text) and not found:
        return Reply("refused")
    # As in the local back end, a plain reply is scored at its first word, whatever that is.
    opening = None if thought else re.search(r"[^\s*_\"'(`#]", text)
    places = ([opening.start()] if opening else []) + ([found[1]] if found else [])
    entries = [] if request.written else (choice.get("logprobs") or {}).get("content") or []
    for entry in filter(None, (_entry_at(entries, text, place) for place in places)):
        listed = _alternatives(entry)
        if math.fsum(p for _, p in listed) > 1.02 or [p for _, p in listed] == [1.0]:
            return Reply("unusable")
        if raw := _option_mass(listed, request.options):
            mass = math.fsum(raw.values())
            chances = {option: p / mass for option, p in raw.items()}
            return Reply("ok", chances, min(mass, 1.0), found[0] if found and thought else None)
    return Reply(text=found[0]) if found else Reply(why_unread(text, cut_off))


def ran_out_thinking(body: Mapping[str, Any]) -> bool:
    choice = body["choices"][0]
    whole = _content(choice["message"])
    start = thinking_ends(whole)
    return choice.get("finish_reason") == "length" and (start is None or not whole[start:].strip())


def has_logprobs(body: Mapping[str, Any]) -> bool:
    return bool((body["choices"][0].get("logprobs") or {}).get("content"))


def _content(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _has_reasoning(body: Mapping[str, Any]) -> bool:
    message, usage = body["choices"][0]["message"], body.get("usage") or {}
    counted = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    return bool(counted or message.get("reasoning_content") or message.get("reasoning"))


def _prompt_was_cut(body: Mapping[str, Any], request: Request) -> bool:
    """Ollama drops part of a long prompt without a word. Only its count of tokens gives that away."""
    counted = (body.get("usage") or {}).get("prompt_tokens") or 0
    sent = " ".join(message["content"] for message in chat(request))
    fills_a_context = any(0 <= 2**power - counted <= 4 for power in range(11, 21))
    return counted >= SMALLEST_CONTEXT and (
        counted < len(sent.split()) or (fills_a_context and len(sent) > 5 * counted)
    )


def _entry_at(entries: Sequence[Entry], text: str, place: int) -> Entry | None:
    """The token that holds `text[place]`, if the tokens can be lined up with the text."""
    # Tokens may begin with thinking that the text lacks, and spell other scripts as bytes.
    spelled = [bytes(entry.get("bytes") or entry["token"].encode()) for entry in entries]
    tokens, wanted = b"".join(spelled), text.strip().encode()
    at = tokens.rfind(wanted)
    if at < 0 or not re.fullmatch(rb"(?:\s|<[^<>]*>)*", tokens[at + len(wanted) :]):
        return None
    at += len(text[:place].lstrip().encode())
    for entry, token in zip(entries, spelled, strict=True):
        if (at := at - len(token)) < 0:
            return entry
    return None


def _alternatives(entry: Entry) -> list[tuple[str, float]]:
    listed = list(entry.get("top_logprobs") or [])
    if all(other["token"] != entry["token"] for other in listed):
        listed.append(entry)
    known = (one for one in listed if one.get("logprob") is not None and one["logprob"] > PLACEHOLDER)
    return [(one["token"], math.exp(min(one["logprob"], 1))) for one in known]


def _option_mass(listed: list[tuple[str, float]], options: Sequence[str]) -> dict[str, float] | None:
    """None unless every option is listed: an absent one is unknown, not zero."""

    def fold(token: str, option: str) -> str:
        return token.strip() if len(option) == 1 else token.strip().casefold()

    def begins(token: str, option: str) -> bool:
        return len(token.strip()) >= 3 and fold(option, option).startswith(fold(token, option))

    raw = {}
    for option in options:
        whole = [p for token, p in listed if fold(token, option) == fold(option, option)]
        # An option of several tokens shows only its first, which must belong to no other option.
        first = [p for token, p in listed if [o for o in options if begins(token, o)] == [option]]
        raw[option] = math.fsum(whole or first)
    return raw if all(raw.values()) else None
