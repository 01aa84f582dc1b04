"""The keywords of `audit`, with their types and defaults. Its docstring says what each means."""

from collections.abc import Callable, Collection, Mapping, Sequence
from os import PathLike
from typing import Any, TypedDict

from counterprompt.comparison.compare import checked_margins, checked_options
from counterprompt.edits import Edit
from counterprompt.errors import InputError
from counterprompt.models import ModelConfig

Function = Callable[[str], str | Edit]
Levels = Mapping[str, Sequence[object]]  # by factor
Extract = str | Callable[[str], Any] | None


class ModelOptions(TypedDict, total=False):
    """The keywords that `framing` has too. They are fields of ModelConfig, which has their defaults."""

    model_name: str
    think: int
    base_url: str
    cache: str | PathLike[str]
    precision: str
    concurrency: int
    timeout: float
    scheduler: Any
    prices: tuple[float, float] | None
    budget: float | None


class AuditOptions(ModelOptions, total=False):
    # The texts
    text_column: str
    id_column: str
    cluster_column: str
    part: str
    encoding: str
    limit: int | None
    # The question
    prompt: str
    system: str
    lead: str
    options: str | Sequence[object]
    key: str
    outcome: str
    extract: Extract
    max_tokens: int
    # The edits and their baselines
    edit: str | Function | Sequence[str | Function] | None
    factors: Levels | None
    neutral: Levels | None
    baseline: str | Sequence[str]
    paraphrases: int
    place: str | None
    keep: Collection[str]
    # The model, and the rules for reading it that are fields of ModelConfig
    model: Any
    label: str
    samples: int
    reason: int
    # The tests, and the result
    method: str
    alternative: str
    level: float
    margin: Mapping[str, float] | None
    seed: int
    out: str | PathLike[str] | None
    overwrite: bool


DEFAULTS = AuditOptions(
    text_column="text", id_column="", cluster_column="", part="", encoding="", limit=None,
    prompt="", system="", lead="", options=(), key="", outcome="label", extract=None, max_tokens=200,
    edit=None, factors=None, neutral=None, baseline="offline", paraphrases=1, place=None, keep=(),
    model="", method="exact", alternative="greater", level=0.05, margin=None, seed=0,
    out=None, overwrite=False,
)  # fmt: skip


def with_defaults(given: AuditOptions) -> AuditOptions:
    """The tests' settings are checked here, so that no work is paid for before they are found wrong."""
    if unknown := sorted(given.keys() - {*DEFAULTS, *ModelConfig.names()}):
        raise InputError(f'There is no setting "{unknown[0]}".')
    options = DEFAULTS | given
    checked_options(options["method"], options["alternative"], options["level"], None, options["seed"])
    checked_margins(options["margin"], "number" if options["outcome"] == "number" else "label")
    keep = options["keep"]
    return options | {"keep": [keep] if isinstance(keep, str) else sorted(keep)}
