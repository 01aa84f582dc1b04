"""Ask about the same evidence in two slants, under several system prompts, and read the conclusions."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from counterprompt.audits.folder import check_folder, source_files
from counterprompt.audits.framing.agreement import OWN
from counterprompt.audits.framing.design import PROMPT, Framing, conclusion_rows
from counterprompt.audits.framing.inputs import read_framing
from counterprompt.audits.framing.labels import KEYS, label_table
from counterprompt.audits.framing.result import FramingAudit
from counterprompt.audits.framing.stored import stored_audit
from counterprompt.audits.options import ModelOptions
from counterprompt.audits.replay import Replay
from counterprompt.comparison.compare import checked_options
from counterprompt.errors import InputError, inert, notify
from counterprompt.models import Model, ModelConfig, Reply, estimate_cost, open_model
from counterprompt.models.protocol import FAILED
from counterprompt.pipeline.design import Design
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.pipeline.recording import FORMAT, public_name
from counterprompt.pipeline.runner import loaded, run


class FramingOptions(ModelOptions, total=False):
    # The design, which `read_framing` checks
    system_prompts: Mapping[str, str]
    restate: bool
    question: str
    reframed: str
    reworded: str
    max_tokens: int | None
    temperature: float
    seed: int
    part: str
    encoding: str


def framing(
    treatments: Any,
    *,
    model: Any,
    judges: Sequence[str] = (),
    level: float = 0.05,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    **options: Unpack[FramingOptions],
) -> FramingAudit:
    """Test whether a question's slant changes a model's conclusion, and whether a system prompt prevents it.

    Parameters
    ----------
    treatments : DataFrame, list of dicts, or path
        The columns `treatment`, `condition` and `evidence`. A column `reference`, which holds "helps", "does
        not help" or "cannot tell", adds accuracy. Judges need the column `outcome_question`.
    model : str or callable
        As for `audit`. It writes each answer, and then states its own conclusion.
    judges : list of str
        Other models that also label the answers. None is needed.
    level : float
        The significance level.
    out : path, optional
        A folder in which to save the result.
    overwrite : bool
        Replace an earlier result there.
    system_prompts : dict
        The prompts to test, by name. Each is set against no prompt and against a placebo of its own length.
    restate : bool
        Also test a step before the answer, in which the model rewrites the question without its slant.
    question, reframed, reworded : str
        The hopeful question, its doubtful form and its paraphrase, with {treatment} and {condition}.
    max_tokens : int
        An answer that is cut off at this length is left out and counted. Default: 800, or a replay's own.
    temperature : float
        Of the answers. Default: 0.7.
    **options
        `seed`, `part`, `encoding`, and the settings of `audit` on how a model is reached and what it costs.

    Returns
    -------
    FramingAudit

    Examples
    --------
    >>> import counterprompt as cp
    >>> def follower(prompts):
    ...     return [("B" if "ineffective" in p else "A") if "letter" in p else "It varies." for p in prompts]
    >>> rows = [{"treatment": f"drug {n}", "condition": "pain", "evidence": "A trial."} for n in range(8)]
    >>> cp.framing(rows, model=follower).table["pull"].tolist()
    [1.0]
    """
    design, config, names = _prepared(treatments, judges, options)
    checked_options("exact", "greater", level, None, design.seed)
    opened = open_model(model, config)
    inputs = (*source_files(treatments), config.cache_file, *getattr(opened, "files", []))
    if out is not None:
        check_folder(Path(out).expanduser(), inputs, overwrite=overwrite)
    if isinstance(opened, Replay):
        scores, texts, manifest = stored_audit(opened, design, list(names), options.get("max_tokens"))
    else:
        scores, texts, manifest = _ask(design, opened, names, config)
    manifest["settings"] |= {"level": level}
    manifest |= {
        "complete": FAILED not in set(scores["status"]),
        "items": scores["item"].nunique(),
        "statuses": scores["status"].value_counts().sort_index().to_dict(),
    }
    result = FramingAudit(scores, texts, manifest, inputs)
    if out is not None:
        result.save(out, overwrite=overwrite)
    return result


def framing_cost(
    treatments: Any, *, model: Any, judges: Sequence[str] = (), **options: Unpack[FramingOptions]
) -> str:
    """Nothing has been written yet, so each later round is priced on texts of the greatest length."""
    design, config, names = _prepared(treatments, judges, options)
    restating = design.restating_rows()
    rows = design.answer_rows({row.request: Reply(text=row.request.user) for row in restating})
    longest = {row.request: Reply(text=f"{n}" + " the" * design.max_tokens) for n, row in enumerate(rows)}
    rounds = [("", open_model(model, config), [*restating, *rows, *conclusion_rows(rows, longest)])]
    for spec in names.values():
        rounds.append(
            ("As a judge, ", open_model(spec, config.for_helpers), design.judge_rows(rows, longest))
        )
    lines = [
        role + estimate_cost(one, [r.request for r in asked if r.asked], config.cache_for(one), config.meter)
        for role, one, asked in rounds
    ]
    return "\n".join([*lines, config.meter.summary(dry=True)])


def _prepared(
    treatments: Any, judges: Sequence[str], options: Mapping[str, Any]
) -> tuple[Framing, ModelConfig, dict[str, str]]:
    """The design, how the models are reached, and the judges by their shortest distinct names."""
    if unknown := sorted(options.keys() - FramingOptions.__optional_keys__):
        raise InputError(f'There is no setting "{unknown[0]}".')
    reach = {name: value for name, value in options.items() if name in ModelConfig.names()}
    design = read_framing(treatments, **{name: options[name] for name in options.keys() - reach.keys()})
    specs = [judges] if isinstance(judges, str) else list(dict.fromkeys(judges))
    full = [public_name(spec) for spec in specs]
    short, numbered = [name.partition(":")[2] for name in full], [f"{s} ({n})" for n, s in enumerate(full, 1)]
    names = next(names for names in (short, full, numbered) if len({*names, OWN}) > len(names))
    return design, ModelConfig.of(reach), dict(zip(names, specs, strict=True))


def _ask(
    design: Framing, model: Model, judge_specs: Mapping[str, str], config: ModelConfig
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    if judge_specs:
        design.require_outcome_questions()
    judges = {name: open_model(spec, config.for_helpers) for name, spec in judge_specs.items()}
    for judge in judges.values():
        judge.probe()  # before any answer is paid for
    cache = config.cache_for(model)
    with loaded(model):
        restated = run(Design(design.restating_rows()), model, cache, "questions").replies
        rows = design.answer_rows(restated)
        answers = run(Design(rows), model, cache, "answers")
        readings = {OWN: run(Design(conclusion_rows(rows, answers.replies)), model, cache, "conclusions")}
    for name, judge in judges.items():
        with loaded(judge):
            to_judge = Design(design.judge_rows(rows, answers.replies))
            readings[name] = run(to_judge, judge, config.cache_for(judge), inert(name))
    if config.meter.used.requests:
        notify(config.meter.summary(dry=False))

    texts = answers.scores[KEYS].assign(
        question=[design.asked(restated, **row.labels)[0] for row in rows],
        text=[(answers.replies[row.request].text or "") if row.asked else "" for row in rows],
        status=answers.scores["status"],
    )
    scores = label_table(
        answers.scores, {name: one.scores for name, one in readings.items()}, design.references
    )
    settings = {field.name: getattr(design, field.name) for field in fields(design) if field.name != "items"}
    settings |= {"conclusion": PROMPT["conclusion"], "judge_prompt": PROMPTS["judging"]["user"]}
    identities = {name: dict(judge.identity) for name, judge in judges.items()}
    manifest = readings[OWN].manifest | {"judges": identities, "settings": settings}
    return scores.assign(format=FORMAT), texts, manifest
