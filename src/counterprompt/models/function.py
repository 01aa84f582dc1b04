"""A Python function or a scikit-learn estimator as the model."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from counterprompt.errors import InputError, argument
from counterprompt.io.files import load_function
from counterprompt.models.answers import locate
from counterprompt.models.config import ModelConfig
from counterprompt.models.numbers import read_number
from counterprompt.models.protocol import (
    READER,
    Choice,
    Model,
    Number,
    Replies,
    Reply,
    Request,
    bare_text,
    scored,
)

BATCH = 64  # prompts a call; a named function's replies are cached after each
ROUNDING = 0.02  # by which probabilities may miss a sum of 1
ONE_LABEL = "For labels that are scored apart, return the score of the one that you want, as a number."


class FunctionModel(Model):
    """The function takes a list of prompts, and returns a label, {option: probability} or number for each."""

    language_model = False

    def __init__(self, function: Any, config: ModelConfig) -> None:
        if not (callable(function) or hasattr(function, "predict")):
            raise InputError(
                f"A model is a name such as hf:NAME, a function or a fitted estimator, not "
                f"{type(function).__name__}."
            )
        self._function = function
        self._name = config.model_name or getattr(function, "__name__", type(function).__name__).strip("<>")
        self.identity = {"backend": "python", "name": self._name, "revision": "", "precision": "unknown"}
        # Code can change under the same name, so only its user knows when replies are still good.
        self.cached = bool(config.model_name)
        self._classes: list[str] = []  # of the first reply, where no options were given
        self._has_answered = False

    def review(self, request: Request, cached: Reply) -> Reply | None:
        """Earlier readers misread some texts, an estimator's threshold, and scores that do not sum to 1."""
        if cached.reader < READER and isinstance(request, Choice | Number):
            summed_to_1 = cached.probabilities and (cached.mass or 0) >= 1 - ROUNDING
            if hasattr(self._function, "predict") or not summed_to_1:
                return None
        self._has_answered |= cached.status != "empty"
        return cached

    def stream(self, groups: Sequence[Sequence[Request]]) -> Iterator[Replies]:
        requests = [request for group in groups for request in group]
        replies: Replies = {}
        for start in range(0, len(requests), BATCH):
            batch = requests[start : start + BATCH]
            replies |= zip(batch, self._answer(batch), strict=True)
            # Until it has answered once it may be broken, so nothing is handed on to be cached.
            self._has_answered |= any(replies[request].status != "empty" for request in batch)
            if self._has_answered:
                yield replies
                replies = {}
        if replies:
            raise self._fault(f"returned only None, NaN or empty texts for all {len(replies)} prompts")

    def _answer(self, batch: list[Request]) -> list[Reply]:
        prompts, function = list(map(bare_text, batch)), self._function
        values = self._call(getattr(function, "predict", function), prompts)
        if not (isinstance(batch[0], Choice) and hasattr(function, "predict_proba")):
            return list(map(self._reply, batch, values))
        if np.ndim(values) > 1:
            raise InputError(f"The model {self._name} predicts several labels at once. {ONE_LABEL}")
        replies = []
        for request, label, row in zip(
            batch, values, self._call(function.predict_proba, prompts), strict=True
        ):
            reply = self._reply(request, dict(zip(function.classes_, row, strict=True)))
            # An estimator may have a threshold of its own, so its label need not be the likeliest.
            chosen = [one for one in reply.probabilities or () if one.casefold() == _label(label).casefold()]
            replies.append(replace(reply, text=chosen[0]) if chosen else reply)
        return replies

    def _call(self, function: Any, prompts: list[str]) -> list[Any]:
        try:
            values = function(prompts)
            several = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
            answers = list(values) if several else []  # a generator runs only now
        except Exception as error:
            raise self._fault(f"raised {error!r} on a list of {len(prompts)} prompts") from error
        if len(answers) == len(prompts):
            return answers
        returned = f"{len(answers)} answers" if several else f"a single {type(values).__name__}"
        raise InputError(
            f"The model {self._name} returned {returned} for {len(prompts)} prompts. It gets a list, and "
            "must return one answer for each, with None where it has none."
        )

    def _fault(self, cause: str) -> InputError:
        resume = "" if self.cached else f", with {argument('model_name')} to keep answers between runs"
        return InputError(f"The model {self._name} {cause}. Mend it and run again{resume}.")

    def _reply(self, request: Request, value: Any) -> Reply:
        value = value.item() if getattr(value, "ndim", None) == 0 else value  # NumPy's and torch's scalars
        if value is None or (isinstance(value, Real) and math.isnan(value)):
            return Reply("empty")
        if isinstance(request, Number):
            return Reply(text=repr(self._number(value)))
        if not isinstance(request, Choice):
            if not isinstance(value, str):
                raise self._wrong(value, "a text")
            return Reply(text=value) if value.strip() else Reply("empty")
        if isinstance(value, Mapping):
            return self._probabilities(request, value)
        if not isinstance(value, str | Real) or (isinstance(value, Real) and value % 1):
            advice = f"For numbers, pass {argument('outcome', 'number')}. "
            raise self._wrong(value, "a label or {option: probability}", advice)
        label = _label(value)
        named = [option for option in request.options if option.casefold() == label.casefold()]
        if not request.options or named:
            return Reply(text=named[0] if named else label) if label else Reply("empty")
        if not isinstance(value, str):
            raise self._wrong(value, f"one of {', '.join(request.options)}")
        found = locate(value, request.options)
        return Reply(text=found[0]) if found else Reply("unusable")

    def _number(self, value: Any) -> float:
        if isinstance(value, Mapping):
            chances = self._chances(value)
            return sum(self._number(option) * p for option, p in chances.items()) / sum(chances.values())
        number = read_number(value) if isinstance(value, str) else value
        if not (isinstance(number, Real) and math.isfinite(number)):
            raise self._wrong(value, "a number")
        return float(number)

    def _probabilities(self, request: Choice, value: Mapping[Any, Any]) -> Reply:
        chances = self._chances(value)
        self._classes = self._classes or list(chances)
        return scored(request.options or self._classes, chances, self._name)

    def _chances(self, value: Mapping[Any, Any]) -> dict[str, float]:
        try:
            chances = {_label(option): float(p) for option, p in value.items()}
        except (TypeError, ValueError):
            chances = {}
        if not (all(p >= 0 for p in chances.values()) and abs(sum(chances.values()) - 1) <= ROUNDING + 1e-9):
            raise self._wrong(value, "a probability for each option, adding up to 1,", f"{ONE_LABEL} ")
        return chances

    def _wrong(self, value: Any, wanted: str, advice: str = "") -> InputError:
        return InputError(
            f"The model {self._name} returned {value!r:.80} where {wanted} belongs. {advice}Return None for "
            "a prompt that has no answer."
        )


def _label(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def open_model(name: str, config: ModelConfig) -> Model:
    return FunctionModel(load_function(name), config)
