"""What a server accepts. It is learnt from the server's own objections, never guessed from a name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from counterprompt.errors import argument
from counterprompt.models.openai.server import LOGPROBS
from counterprompt.models.protocol import Choice, Request, chat

BARE_TOKENS = 16  # for an answer and its markup
WORDY_TOKENS = 1000  # for one that comes with an essay
THINKING_TOKENS = 4096  # for a model that turns out to think unasked
# llama-server and vLLM would otherwise cut off the unlikely options, by their own or the model's defaults.
UNTRUNCATED = {"top_p": 1, "top_k": -1, "min_p": 0, "repetition_penalty": 1}
CONTINUED = {"continue_final_message": True, "add_generation_prompt": False}
# How servers word their objections.
AT_MOST = re.compile(r"(?:equal to|at most|<=|max\w*(?: allowed)?(?: of| is|:)?|0 and) ?(\d+)")
LEAST_BUDGET = re.compile(r"budget_tokens.*?(?:greater than or equal to|at least|>=) ?(\d+)")
NO_PREFILL = rf"{'|'.join(CONTINUED)}|prefill|(last|final|end with).*(role|message)"
NO_SYSTEM = r"\bsystem\b.*(role|message|support)|roles must"


class Call(NamedTuple):
    """One request to a server. A `Choice` with `reason` takes two: for its trace, and then for its answer."""

    request: Request
    trace: str | None = None
    room: int = 0  # tokens for the answer to a `Choice`; 0 for what suits the request

    @property
    def reason(self) -> int:
        return self.request.reason if isinstance(self.request, Choice) else 0

    @property
    def tracing(self) -> bool:
        return bool(self.reason) and self.trace is None


@dataclass(frozen=True)
class Capabilities:
    cap: str = "max_tokens"
    alternatives: int = 20  # per token; 0 where there are no logprobs
    temperature: bool = True
    seed: bool = True
    system_role: bool = True
    thinks: bool = False
    continues: bool = True  # an assistant's message that comes last
    least_thought: int = 0  # tokens
    adaptive: bool = False  # sets its own budget for thinking
    refuses: Sequence[str] = ()  # fields that only some servers know

    def allowance(self, call: Call) -> int:
        request = call.request
        think = max(request.think, self.least_thought) if request.think else self.thinks * THINKING_TOKENS
        if not isinstance(request, Choice):
            return think + request.max_tokens
        if call.tracing:
            return think + request.reason
        return BARE_TOKENS if self.brief(call) else think + (call.room or WORDY_TOKENS)

    def brief(self, call: Call) -> bool:
        """Whether the answer is expected at once. A random draw never is, since it cannot be repeated."""
        slow = call.request.think or self.thinks
        return bool(self.begun(call) or (self.scores(call) and not call.room)) and not slow

    def scores(self, call: Call) -> bool:
        chooses = isinstance(call.request, Choice) and not (call.request.written or call.tracing)
        return chooses and self.alternatives > 0

    def begun(self, call: Call) -> str:
        """What is put in the model's mouth."""
        return f"{call.trace}\n\n{call.request.lead}" if call.trace is not None and self.continues else ""

    def messages(self, call: Call) -> list[dict[str, str]]:
        request = call.request
        if call.tracing or self.begun(call):
            request = replace(request, lead="")
        elif call.trace is not None:
            history = (*request.history, (request.user, call.trace))
            request = replace(request, user="What is your final answer?", history=history)
        begun = [{"role": "assistant", "content": self.begun(call)}] if self.begun(call) else []
        return chat(request, system_role=self.system_role, lead=False) + begun

    def body(self, call: Call) -> dict[str, Any]:
        request = call.request
        body: dict[str, Any] = {"messages": self.messages(call), self.cap: self.allowance(call)}
        if self.temperature:  # always sent, since vLLM would otherwise apply the model's own default
            body["temperature"] = request.temperature
        if self.seed:
            body["seed"] = request.seed % 2**31
        if self.scores(call):
            body |= {"logprobs": True, "top_logprobs": self.alternatives}
        return body | self._extras(call) | (CONTINUED if self.begun(call) else {})

    def _extras(self, call: Call) -> dict[str, Any]:
        think = call.request.think
        extras: dict[str, Any] = dict(UNTRUNCATED) if call.request.temperature else {}
        if think or call.reason:  # llama-server and vLLM; Granite's template calls it `thinking`
            extras["chat_template_kwargs"] = {"enable_thinking": bool(think), "thinking": bool(think)}
        if think:
            extras["reasoning_effort"] = "medium"  # OpenAI, Gemini, Ollama and OpenRouter
            budgeted = {"type": "enabled", "budget_tokens": max(think, self.least_thought)}
            extras["thinking"] = {"type": "adaptive"} if self.adaptive else budgeted  # Anthropic
        return {name: value for name, value in extras.items() if name not in self.refuses}

    def after(self, objection: str, call: Call) -> "Capabilities | None":
        """These, without what the server objects to; None if that is nothing that we can drop."""
        names = partial(re.search, string=objection, flags=re.IGNORECASE)
        if self.scores(call) and LOGPROBS.search(objection):
            fewer = int(limit[1]) if (limit := AT_MOST.search(objection)) else 0
            return replace(self, alternatives=fewer if 1 < fewer < self.alternatives else 0)
        least = LEAST_BUDGET.search(objection)
        if least and int(least[1]) > self.least_thought:
            return replace(self, least_thought=int(least[1]))
        if call.request.think and not self.adaptive and names("adaptive"):
            return replace(self, adaptive=True)
        if self.cap == "max_tokens" and names(self.cap) and names("max_completion_tokens|support|unknown"):
            return replace(self, cap="max_completion_tokens")
        if self.begun(call) and names(NO_PREFILL):
            return replace(self, continues=False)
        # "`temperature` may only be 1 when thinking is enabled" asks us to drop the temperature.
        named = [name for name in self._extras(call) if names(rf"\b{name}\b")]
        if self.temperature and names("temperature") and not set(named) & set(UNTRUNCATED):
            return replace(self, temperature=False)
        if named:
            return replace(self, refuses=sorted({*self.refuses, *named}))
        if self.seed and names(r"\bseed\b"):
            return replace(self, seed=False)
        if self.system_role and call.request.system and names(NO_SYSTEM):
            return replace(self, system_role=False)
        # Some servers object without saying to what.
        if self._extras(call):
            return replace(self, refuses=sorted({*self.refuses, *self._extras(call)}))
        return replace(self, continues=False) if self.begun(call) else None

    def warnings(self) -> list[str]:
        warnings = []
        if not self.alternatives:
            warnings.append(f"The server gives no logprobs, {without_logprobs()}")
        if not self.temperature:
            warnings.append("The server takes no temperature, so every reply is a random draw.")
        if not self.system_role:
            warnings.append("The server takes no system message, so it went in front of the prompt.")
        return warnings


def without_logprobs() -> str:
    return (
        "which rules out JSD, KL and shift unless you ask for sampled frequencies "
        f"({argument('samples')}). Flip rate, mutual information and phi are tested."
    )
