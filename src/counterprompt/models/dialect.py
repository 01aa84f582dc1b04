"""What a server accepts. It is learnt from the server's own objections, never guessed from a name."""

import re
from dataclasses import dataclass, replace
from typing import Any

from counterprompt.models.answers import WRITTEN_TOKENS
from counterprompt.models.protocol import Choice, Request, chat

OPENING_TOKENS = 16  # enough to pass any markup in front of an answer
THINKING_TOKENS = 4096  # for a model that turns out to think unasked


@dataclass(frozen=True)
class Dialect:
    cap: str = "max_tokens"
    alternatives: int = 20  # per token; 0 where there are no logprobs
    temperature: bool = True
    seed: bool = True
    system_role: bool = True
    thinks: bool = False

    def allowance(self, request: Request) -> int:
        think = request.think or self.thinks * THINKING_TOKENS
        if not isinstance(request, Choice):
            return think + request.max_tokens
        return think + (OPENING_TOKENS if self.scores(request) and not think else WRITTEN_TOKENS)

    def scores(self, request: Request) -> bool:
        return isinstance(request, Choice) and not request.written and self.alternatives > 0

    def body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {
            "messages": chat(request, system_role=self.system_role, lead=False),
            self.cap: self.allowance(request),
        }
        if self.temperature:  # always sent, since vLLM would otherwise apply the model's own default
            body["temperature"] = request.temperature
        if self.seed:
            body["seed"] = request.seed % 2**31
        if self.scores(request):
            body |= {"logprobs": True, "top_logprobs": self.alternatives}
        return body

    def after(self, objection: str, request: Request) -> "Dialect | None":
        """The dialect without what the server objects to; None if that is nothing that we can drop."""

        def names(pattern: str) -> bool:
            return bool(re.search(pattern, objection, re.IGNORECASE))

        if self.scores(request) and names(r"log_?prob|log prob"):
            limit = re.search(
                r"(?:equal to|at most|<=|max\w*(?: allowed)?(?: of| is|:)?|0 and) ?(\d+)", objection
            )
            fewer = int(limit[1]) if limit else 0
            return replace(self, alternatives=fewer if 1 < fewer < self.alternatives else 0)
        if (
            self.cap == "max_tokens"
            and names("max_tokens")
            and names("max_completion_tokens|support|unknown")
        ):
            return replace(self, cap="max_completion_tokens")
        if self.temperature and names("temperature"):
            return replace(self, temperature=False)
        if self.seed and names(r"\bseed\b"):
            return replace(self, seed=False)
        if self.system_role and request.system and names(r"\bsystem\b.*(role|message|support)|roles must"):
            return replace(self, system_role=False)
        return None

    def cautions(self) -> list[str]:
        no_logprobs = (
            "The server gives no logprobs, which rules out JSD, KL and shift unless you ask for sampled "
            "frequencies (--samples). Flip rate, mutual information and phi are tested."
        )
        found = {
            no_logprobs: not self.alternatives,
            "The server takes no temperature, so every reply is a random draw.": not self.temperature,
            "The server takes no system message, so it went in front of the prompt.": not self.system_role,
        }
        return [sentence for sentence, holds in found.items() if holds]
