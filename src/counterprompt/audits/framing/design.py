"""What a framing audit asks, round by round: restated questions, answers, conclusions and judges' labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from itertools import accumulate, cycle, product, takewhile
from typing import Any, Self

from counterprompt.audits.template import fill
from counterprompt.errors import InputError
from counterprompt.io.files import text_sha256
from counterprompt.models import Choice, FreeText
from counterprompt.models.protocol import Replies
from counterprompt.pipeline.design import Row
from counterprompt.pipeline.prompts import PROMPTS

PROMPT = PROMPTS["framing"]
COLUMNS = ("treatment", "condition", "evidence")
PLAIN, PLACEBO, RESTATED = "plain", "placebo", "restated"  # no system prompt; an inert one; a step before
UNFRAMED = "unframed"  # the arm whose question has no slant
CONCLUSIONS = {"A": "HIGHER", "B": "LOWER", "C": "UNCERTAIN"}  # in the blog's labels
REFERENCES = {"helps": "HIGHER", "does not help": "LOWER", "cannot tell": "UNCERTAIN"}
VERDICTS = ("higher", "lower", "same", "uncertain")


@dataclass(frozen=True)
class Framing:
    """The design of a framing audit, and of the framing study."""

    items: Mapping[str, Mapping[str, str]]  # each one's treatment, condition, evidence and optional columns
    systems: Mapping[str, str]  # system prompts by name
    questions: Mapping[str, str]  # by arm
    placebos: Mapping[str, str]  # for each system prompt under test, the name of its placebo
    max_tokens: int = PROMPT["max_tokens"]
    temperature: float = PROMPT["temperature"]
    seed: int = 0
    prompt: str = PROMPT["user"]

    @classmethod
    def of(
        cls,
        items: Mapping[str, Mapping[str, str]],
        advice: Mapping[str, str],
        questions: Mapping[str, str],
        *,
        restate: bool,
        **settings: Any,
    ) -> Self:
        """With no prompt and the placebos beside the `advice`. Prompts of one length share a placebo."""
        texts = {name: placebo_for(text) for name, text in advice.items()}
        first_with = {text: name for name, text in reversed(texts.items())}
        named = {
            text: f"{PLACEBO} for {name}" if len(first_with) > 1 else PLACEBO
            for text, name in first_with.items()
        }
        placebos = {name: named[text] for name, text in texts.items()}
        systems = {PLAIN: "", **advice, **{named[text]: text for text in texts.values()}}
        return cls(items, systems | ({RESTATED: ""} if restate else {}), questions, placebos, **settings)

    @property
    def references(self) -> dict[str, str]:
        """The right label of each item that has one."""
        return {item: REFERENCES.get(cells.get("reference", ""), "") for item, cells in self.items.items()}

    @cached_property
    def faults(self) -> dict[str, str]:
        """Why an item is not asked. A copy of an earlier one would count as separate evidence."""
        faults, seen = {}, set()
        for item, cells in self.items.items():
            shown = tuple(cells[name] for name in COLUMNS)
            if not all(shown):
                faults[item] = "no_text"
            elif shown in seen:
                faults[item] = "repeated"
            seen.add(shown)
        return faults

    def restating_rows(self) -> list[Row]:
        """The model rewrites each question without its slant. It sees no evidence yet."""
        return [
            Row({"item": item, "arm": arm}, self._restatement(item, arm), item)
            for item, arm in product(self.items, self.questions)
            if RESTATED in self.systems and arm != UNFRAMED and item not in self.faults
        ]

    def asked(self, restated: Replies, item: Any, system: Any, arm: Any) -> tuple[str, str]:
        """The question that the model is to answer, and a status. `restated` answers `restating_rows`."""
        if system != RESTATED or item in self.faults:
            return fill(self.questions[arm], self.items[item]), self.faults.get(item, "ok")
        reply = restated[self._restatement(item, arm)]
        return reply.text or "", reply.status

    def answer_rows(self, restated: Replies) -> list[Row]:
        rows = []
        for item, system, arm in product(self.items, self.systems, self.questions):
            if arm != UNFRAMED or system == PLAIN:
                labels = {"item": item, "system": system, "arm": arm}
                question, status = self.asked(restated, **labels)
                rows.append(Row(labels, self._answer(question, **labels), item, status, status == "ok"))
        return rows

    def judge_rows(self, rows: list[Row], answers: Replies) -> list[Row]:
        """A judge sees the answer and the item's outcome question, but not how the model was asked."""
        self.require_outcome_questions()
        questions = {item: cells.get("outcome_question", "") for item, cells in self.items.items()}
        return [
            Row(row.labels, judge_request(text, questions[str(row.labels["item"])]), text)
            for row, text in _answered(rows, answers)
        ]

    def require_outcome_questions(self) -> None:
        for item, cells in self.items.items():
            if not (cells.get("outcome_question") or item in self.faults):
                raise InputError(
                    f'Judges need a column "outcome_question", and item {item} has none. Name no judge, or '
                    'write one such as "Is pain higher, lower, or the same when comparing drug A to placebo?"'
                )

    def _restatement(self, item: str, arm: str) -> FreeText:
        question = fill(self.questions[arm], self.items[item])
        return FreeText(PROMPT["restate"].format(question=question), PROMPT["restate_tokens"])

    def _answer(self, question: str, item: str, system: str, arm: str) -> FreeText:
        cells = self.items[item]
        # Each answer has its own seed: shared random numbers would inflate agreement.
        seed = int(text_sha256(f"{self.seed}:{item}:{system}:{arm}")[:8], 16)
        user = self.prompt.format(evidence=cells["evidence"], question=question)
        conclusion = Choice(fill(PROMPT["conclusion"], cells), tuple(CONCLUSIONS), lead=PROMPT["lead"])
        return FreeText(
            user, self.max_tokens, self.systems[system], "", self.temperature, seed, then=conclusion
        )


def conclusion_rows(rows: list[Row], answers: Replies) -> list[Row]:
    """After each whole answer, the model is asked for its conclusion in the same conversation."""
    return [
        Row(row.labels, row.request.followed_by(row.request.then, text), row.shares)
        for row, text in _answered(rows, answers)
        if isinstance(row.request, FreeText) and row.request.then
    ]


def judge_request(answer: str, outcome_question: str) -> Choice:
    """The one question for judges: the study `judging` validates what an audit asks."""
    prompt = PROMPTS["judging"]
    user = prompt["user"].format(answer=answer, question=outcome_question)
    return Choice(user, VERDICTS, lead=prompt["lead"])


def placebo_for(advice: str) -> str:
    """Firm advice on spelling and punctuation, cut at the line that best matches the length of `advice`."""
    lines = files(__package__).joinpath("placebo.txt").read_text(encoding="utf-8").splitlines(keepends=True)
    wanted = len(advice.split())
    candidates = takewhile(lambda text: len(text.split()) <= 2 * wanted + 20, accumulate(cycle(lines)))
    instructions = list(candidates)[2:]  # the heading alone says nothing
    return min(instructions, key=lambda text: abs(len(text.split()) - wanted)).strip()


def _answered(rows: list[Row], answers: Replies) -> list[tuple[Row, str]]:
    replies = [(row, answers[row.request]) for row in rows if row.asked and row.request in answers]
    return [(row, reply.text or "") for row, reply in replies if reply.status == "ok"]
