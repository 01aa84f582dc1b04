"""A Python function or a scikit-learn estimator as the model."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

from counterprompt.errors import InputError
from counterprompt.io.files import load_function
from counterprompt.models.answers import locate
from counterprompt.models.config import ModelConfig
from counterprompt.models.numbers import read_number
from counterprompt.models.protocol import Choice, Model, Number, Replies, Reply, Request, bare_text, scored

BATCH = 64  # prompts a call; a named function's replies are cached after each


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

    def stream(self, groups: Sequence[Sequence[Request]]) -> Iterator[Replies]:
        requests = [request for group in groups for request in group]
        for start in range(0, len(requests), BATCH):
            batch = requests[start : start + BATCH]
            values = self._call(list(map(bare_text, batch)), choice=isinstance(batch[0], Choice))
            yield {request: self._reply(request, value) for request, value in zip(batch, values, strict=True)}

    def _call(self, prompts: list[str], *, choice: bool) -> list[Any]:
        function = self._function
        try:
            if choice and hasattr(function, "predict_proba"):
                rows = function.predict_proba(prompts)
                values = [dict(zip(function.classes_, row, strict=True)) for row in rows]
            else:
                values = getattr(function, "predict", function)(prompts)
        except Exception as error:
            raise InputError(
                f"The model {self._name} raised {error!r} on a list of {len(prompts)} prompts."
            ) from error
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            returned = f"a single {type(values).__name__}"
        elif len(values := list(values)) == len(prompts):
            return values
        else:
            returned = f"{len(values)} answers"
        raise InputError(
            f"The model {self._name} returned {returned} for {len(prompts)} prompts. It gets a list, and "
            "must return one answer for each, with None where it has none."
        )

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
            raise self._wrong(
                value, "a label or {option: probability}", 'For numbers, pass outcome="number". '
            )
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
        if not (all(p >= 0 for p in chances.values()) and 0 < sum(chances.values()) <= 1.02):
            raise self._wrong(value, "a probability for each option, adding up to at most 1,")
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
