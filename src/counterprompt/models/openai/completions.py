"""Read a chat completion, whatever an OpenAI-compatible server has put in it or left out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from counterprompt.models.answers import REFUSAL, locate, why_unread
from counterprompt.models.named_options import find_mentions
from counterprompt.models.openai.logprobs import Token, option_mass, tokens_of
from counterprompt.models.openai.server import UnansweredError
from counterprompt.models.protocol import Choice, Reply, Request, chat, trace_hash
from counterprompt.models.thinking import reply_proper, thinking_ends, thinking_in, unfinished_thought

SMALLEST_CONTEXT = 256
PIECE = re.compile(r"[\u3040-\u9fff]{1,2}|\d{1,3}|[^\W\d\u3040-\u9fff]+|[,.;:?!](?=\s)")  # a token at least
# How a reply can end. Any other ending, such as vLLM's "abort", is a failed request.
WHOLE = {"stop", "stop_sequence", "end_turn", "eos", "eos_token"}
CUT_OFF = {"length", "max_tokens", "model_length", "repetition"}
FILTERED = ("content_filter", "refusal", "safety", "recitation")  # Gemini adds a suffix


@dataclass(frozen=True)
class Completion:
    """All that a reading depends on. It is cached as `Reply.raw`, so that it can be read again."""

    text: str = ""  # with any thinking that the server left in it
    cut_off: bool = False
    refused: bool = False
    thought: bool = False  # out of sight
    read: int = 0  # tokens, by the server's count
    written: int = 0
    tokens: Sequence[Token] = ()  # of the reply proper
    lead: str = ""  # which the text continues
    trace: str | None = None  # the reasoning before it
    trace_tokens: int | None = None
    thinking: str | None = None  # as far as the server shows it

    @classmethod
    def parse(cls, body: Mapping[str, Any], begun: str = "") -> "Completion":
        """Raises LookupError, TypeError, AttributeError or ValueError if `body` is not a completion."""
        choice, usage = body["choices"][0], body.get("usage") or {}
        finish = str(choice.get("finish_reason")).lower()
        if finish.startswith(FILTERED):
            return cls(refused=True)
        if finish not in WHOLE | CUT_OFF:
            raise UnansweredError(f"a reply that ended in {finish[:40]!r}")
        message = choice["message"]
        parts = message.get("content") or ""
        text = parts if isinstance(parts, str) else "".join(part.get("text", "") for part in parts)
        text = text.removeprefix(begun)  # llama-server repeats what it continues
        read, written = counts(body)
        apart = message.get("reasoning_content") or message.get("reasoning")
        thought = (
            (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
            or apart
            or written > len(text.encode(errors="replace")) + 16  # only the bill shows Anthropic's
        )
        return cls(
            text,
            cut_off=finish in CUT_OFF,
            refused=bool(message.get("refusal")),
            thought=bool(thought),
            read=read,
            written=written,
            tokens=tokens_of(reply_proper(text) or "", listed_tokens(body)),
            thinking=str(apart or "").strip() or thinking_in(text),
        )

    @property
    def shows_thinking(self) -> bool:
        return self.thought or thinking_ends(self.text) != 0

    @property
    def ran_out_thinking(self) -> bool:
        return self.cut_off and not reply_proper(self.text)

    @property
    def needs_room(self) -> bool:
        """After a cue the answer's place is given. Any other reply must be read to its end."""
        return self.cut_off and not (self.lead or self.refused or REFUSAL.match(self.text))

    def prompt_was_cut(self, request: Request) -> bool:
        """Ollama drops part of a long prompt without a word. Only its count of tokens gives that away."""
        sent = " ".join(message["content"] for message in chat(request))
        # It keeps the whole context, or half of it and a few tokens more.
        fills_a_context = any(-8 <= 2**power - self.read <= 4 for power in range(10, 21))
        return self.read >= SMALLEST_CONTEXT and (
            self.read < max(len(sent.split()), 0.9 * len(PIECE.findall(sent)))
            or (fills_a_context and len(sent) > 6 * self.read)
        )

    def reply(self, request: Request) -> Reply:
        trace = None if self.trace is None else trace_hash(self.trace)
        reply = self._read(request)
        return replace(reply, reasoning_tokens=self.trace_tokens, reasoning_hash=trace, raw=asdict(self))

    def _read(self, request: Request) -> Reply:
        if self.refused:
            return Reply("refused")
        text = reply_proper(self.text)
        if text is None or self.prompt_was_cut(request):
            return Reply("cut_off")
        # A template may open the thinking itself, so an unfinished thought need not show a tag.
        if self.cut_off and request.think and not self.shows_thinking:
            return Reply("cut_off")
        if isinstance(request, Choice):
            return self._choose(text, request)
        if REFUSAL.fullmatch(text.strip(" \n.")):
            return Reply("refused", text=text)
        return Reply("cut_off" if self.cut_off else "ok" if text else "empty", text=text)

    def _choose(self, text: str, request: Choice) -> Reply:
        if self.cut_off and not self.shows_thinking and unfinished_thought(text):
            return Reply("cut_off")
        lead = self.lead and f"{self.lead} "
        found = locate(lead + text, request.options, whole=not self.cut_off)
        # After the cue, the answer's place is given. It is scored even if the model wrote no option there.
        continued = lead and not self.text[:1].isalnum() and not find_mentions(text, request.options)
        if not (found or (continued and text)):
            return Reply(why_unread(text, self.cut_off))
        label, place = (found[0], found[1] - len(lead)) if found else (None, 0)
        try:
            raw = None if request.written else option_mass(self.tokens, text, place, request.options, label)
        except ArithmeticError:
            return Reply("unusable")
        if not raw:
            return Reply(text=label) if label else Reply(why_unread(text, self.cut_off))
        mass = sum(raw.values())
        scored = Reply("ok", {option: p / mass for option, p in raw.items()}, min(mass, 1.0))
        return scored if label in {None, scored.answer} else replace(scored, text=label)


def counts(body: Any) -> tuple[int, int]:
    """The tokens that a server says it read and wrote; 0 where it does not say."""
    try:
        read, written, both = (
            int(body["usage"].get(f"{kind}_tokens") or 0) for kind in ("prompt", "completion", "total")
        )
    except (LookupError, TypeError, AttributeError, ValueError):
        return 0, 0
    return read, max(written, both - read)  # Gemini counts thinking in the total alone


def listed_tokens(body: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return (body["choices"][0].get("logprobs") or {}).get("content") or []
