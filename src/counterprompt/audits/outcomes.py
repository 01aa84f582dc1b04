"""What an audit measures: a label, a number, or a label for free text."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import pandas as pd

from counterprompt.audits.items import options_column
from counterprompt.audits.options import AuditOptions, Extract
from counterprompt.errors import InputError, argument, require_choice, require_count
from counterprompt.io.files import load_function
from counterprompt.models import Choice, FreeText, Model, ModelConfig, Request, open_model, request_hash
from counterprompt.models.answers import check_options
from counterprompt.models.numbers import read_number
from counterprompt.models.protocol import FAILED, OUTDATED, Number
from counterprompt.pipeline.design import Design, Row
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.pipeline.recording import Recording, public_name, scores_table
from counterprompt.pipeline.runner import loaded, run

UNREAD = "no_answer"
UNANSWERED = (FAILED, OUTDATED)
LEAST_MASS = 0.5  # under it, a judge was about to write something else than an option


@dataclass(frozen=True)
class Outcome:
    kind: str
    options: tuple[str, ...]
    extract: Extract
    max_tokens: int
    labels: pd.DataFrame | None = None  # the answer and status that the judge gave earlier, by prompt hash

    @classmethod
    def of(cls, options: AuditOptions) -> Self:
        kind, given = options["outcome"], () if options_column(options) else options["options"]
        if (options_column(options) and kind != "label") or (options["key"] and kind == "number"):
            name = "key" if options["key"] and kind == "number" else "options"
            raise InputError(f"A column for {argument(name)} needs {argument('outcome', 'label')}.")
        listed = given.split(",") if isinstance(given, str) and given else given
        return cls(kind, tuple(str(one).strip() for one in listed), options["extract"], options["max_tokens"])

    def __post_init__(self) -> None:
        require_choice("outcome", self.kind, ("label", "number", "text"))
        require_count("max_tokens", self.max_tokens, 1)
        if self.options:
            check_options(self.options)
        extract, text = argument("extract"), argument("outcome", "text")
        if self.kind == "label" and self.extract:
            raise InputError(f"{extract} labels free text. Pass {text} with it.")
        if self.kind == "text" and not self.extract:
            raise InputError(f"{text} needs {extract}: a function from a reply to its label, or a judge.")
        if self.judge and not self.options:
            raise InputError(f"A judge needs options to choose from, as in {argument('options', 'Yes,No')}.")
        if self.kind == "number" and (words := [one for one in self.options if read_number(one) is None]):
            raise InputError(
                f'The option "{words[0]}" is no number. List the scale, as in 1,2,3,4,5, or give none.'
            )

    @property
    def judge(self) -> str:
        """Its name, if a model labels the replies."""
        return (
            self.extract if isinstance(self.extract, str) and not self.extract.startswith("python:") else ""
        )

    @property
    def written(self) -> bool:
        """Whether the model writes freely. With options, a number is the expected rating."""
        return bool(self.extract) or (self.kind == "number" and not self.options)

    @property
    def described(self) -> str:
        """The judge or the function, as it may be stored."""
        if self.judge:
            return f"the judge {public_name(self.judge)}"
        name = self.extract if isinstance(self.extract, str) else getattr(self.extract, "__name__", "extract")
        return f"the function {name.rpartition(':')[2].strip('<>')}"

    @property
    def settings(self) -> dict[str, object]:
        """For a manifest, whose silence means a label."""
        settings: dict[str, object] = {} if self.kind == "label" else {"outcome": self.kind}
        settings |= {"max_tokens": self.max_tokens} if self.written else {}
        return settings | ({"extract": self.described} if self.extract else {})

    def request(self, prompt: str, system: str, lead: str) -> Request:
        if not self.written:
            return Choice(prompt, self.options, system, lead)
        return (FreeText if self.extract else Number)(prompt, self.max_tokens, system, lead)

    def check(self, model: Model, config: ModelConfig, options: AuditOptions) -> None:
        if model.language_model and not options["prompt"]:
            raise InputError(
                f"A language model needs a {argument('prompt')}, with {{text}} where each text goes."
            )
        if model.language_model and not (self.written or self.options or options_column(options)):
            raise InputError(
                f"Name the possible answers, as in {argument('options', 'Yes,No')}, or pass "
                f"{argument('outcome', 'number')}."
            )
        if self.written and (config.reason or config.samples or config.label != "top"):
            rules = ", ".join(map(argument, ["reason", "samples", "label"]))
            raise InputError(f"{rules} choose among options, and this reply is free text.")

    def open_judge(self, config: ModelConfig) -> Model | None:
        """One that does not answer must be found before any reply is paid for."""
        if not self.judge or self.labels is not None:
            return None
        judge = open_model(self.judge, config.for_helpers)
        judge.probe()
        return judge

    def with_answers(self, recording: Recording, judge: Model | None, config: ModelConfig) -> Recording:
        """Each written reply gets its `answer`, or is counted as having none."""
        if not self.written:
            return recording
        scores = recording.scores
        said = {request_hash(request): reply.text or "" for request, reply in recording.replies.items()}
        texts = scores.loc[scores["status"] == "ok", "prompt_hash"].map(said)
        if self.labels is not None:
            read = self.labels.reindex(scores.loc[texts.index, "prompt_hash"]).set_axis(texts.index)
        elif judge:
            read = self._judged(texts, judge, config)
        else:
            function = load_function(self.extract[7:]) if isinstance(self.extract, str) else self.extract
            answers = texts.map(lambda text: self._extracted(function or read_number, text))
            read = pd.DataFrame(
                {"answer": answers, "status": answers.map(lambda one: "ok" if one else UNREAD)}
            )
        read = read.reindex(scores.index)
        # Empty columns name the options, so that none is taken for a missing value.
        named = {f"p_{option}": math.nan for option in self.options}
        scores = scores.assign(
            answer=read["answer"].fillna(""), status=read["status"].fillna(scores["status"]), **named
        )
        counts = {
            "complete": recording.manifest["complete"] and not scores["status"].isin(UNANSWERED).any(),
            "statuses": scores["status"].value_counts().sort_index().to_dict(),
        }
        return Recording(
            scores_table(scores.to_dict("records")), recording.manifest | counts, recording.replies
        )

    def _extracted(self, function: Callable[[str], Any], text: str) -> str:
        try:
            value = function(text)
        except Exception as error:
            raise InputError(f"{argument('extract')} raised {error!r} on the reply {text!r:.80}.") from error
        if value is None or (isinstance(value, Real) and math.isnan(value)):
            return ""
        if self.kind == "number" and not self.options:
            if not (isinstance(value, Real) and math.isfinite(value)):
                raise InputError(
                    f"{argument('extract')} returned {value!r:.80} where a number belongs, or None."
                )
            return repr(float(value))
        return _named(str(value).strip(), self.options)

    def _judged(self, texts: pd.Series, judge: Model, config: ModelConfig) -> pd.DataFrame:
        """The judge sees the reply alone, and so not which arm it is in."""
        ask = PROMPTS["extract"]
        rows = [
            Row(
                {"item": n},
                Choice(ask["user"].format(reply=text, options=", ".join(self.options)), self.options),
                n,
            )
            for n, text in texts.items()
        ]
        with loaded(judge):
            said = run(Design(rows), judge, config.cache_for(judge), "labels").scores
        said = said.reindex(columns=["answer", "status", "mass"]).set_axis(texts.index)
        sure = said["status"].eq("ok") & ~said["mass"].astype(float).lt(LEAST_MASS)
        status = said["status"].where(sure | said["status"].isin(UNANSWERED), UNREAD)
        return pd.DataFrame({"answer": said["answer"].where(sure, ""), "status": status})


def _named(label: str, options: Sequence[str]) -> str:
    named = [option for option in options if option.casefold() == label.casefold()]
    if options and label and not named:
        raise InputError(
            f"{argument('extract')} returned {label!r:.80}, which is none of {', '.join(options)}. "
            "None leaves it out."
        )
    return named[0] if named else label
