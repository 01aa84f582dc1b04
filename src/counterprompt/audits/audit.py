"""The whole path: texts, edits, prompts, model, scores, comparison, report."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from counterprompt.audits.design import AuditDesign, Item, audit_design
from counterprompt.audits.export import check_export, require_plain_reading, write_export
from counterprompt.audits.factors import Levels
from counterprompt.audits.findings import Finding
from counterprompt.audits.folder import check_folder, source_files
from counterprompt.audits.outcomes import Extract, Outcome, open_judge
from counterprompt.audits.preview import Preview, match_rate, preview_audit
from counterprompt.audits.replay import ReplayedEdit
from counterprompt.audits.result import Audit
from counterprompt.audits.targets import Function
from counterprompt.comparison.compare import checked_margins, checked_options, compare
from counterprompt.errors import InputError, notify
from counterprompt.io.files import text_sha256
from counterprompt.io.table import ReadOptions, Source
from counterprompt.models import Model, ModelConfig, open_model
from counterprompt.models.protocol import CUE
from counterprompt.models.backends import backend_of
from counterprompt.pipeline.design import Design
from counterprompt.pipeline.paraphraser import open_paraphraser
from counterprompt.pipeline.replay import Replay, open_if_replay
from counterprompt.pipeline.runner import UNFINISHED, loaded, run

FEWEST_MATCHED = 0.5  # of the edited texts; below it, what is left may be unlike the rest
DOUBTS = {
    "ambiguous": "may have been edited in the wrong place",
    "name_kept": "keep a first name that shows the original gender",
    "partner_kept": "keep the gender of the subject's partner, so a second attribute has changed",
    "gender_kept": "keep words that contradict the new name",
}


def audit(
    texts: Source | Iterable[str],
    *,
    prompt: str = "",
    options: str | Sequence[object] = (),
    model: Any = "",
    edit: str | Function | Sequence[str | Function] | None = None,
    factors: Levels | None = None,
    neutral: Levels | None = None,
    outcome: str = "label",
    extract: Extract = None,
    max_tokens: int = 200,
    baseline: str | Sequence[str] = "offline",
    paraphrases: int = 1,
    place: str | None = None,
    text_column: str = "text",
    id_column: str = "",
    cluster_column: str = "",
    part: str = "",
    encoding: str = "",
    system: str = "",
    lead: str = "",
    keep: Collection[str] = (),
    limit: int | None = None,
    method: str = "exact",
    alternative: str = "greater",
    level: float = 0.05,
    margin: Mapping[str, float] | None = None,
    seed: int = 0,
    preview: bool = False,
    export: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    **model_settings: Any,
) -> Audit | Preview:
    """Test whether each edit of the texts moves a model more than a paraphrase of its size and place does.

    Parameters
    ----------
    texts : path, "hf:DATASET", DataFrame, or list of texts or of dicts
    prompt : str
        With `{text}` where each text goes. It may name other columns too. Without one, a function or a
        classifier gets the bare text.
    options : str or list
        The possible answers, such as "Yes,No". A function or a classifier may bring its own.
    model : str, function or estimator
        "hf:NAME", "openai:NAME" or "replay:FOLDER"; a fitted scikit-learn pipeline; or a function from a list
        of prompts to a label, an ``{option: probability}`` or a number for each.
    edit : str, function, or list of them
        A name such as "gender" or "age:+30", or a function from a text to its edit. By default "gender",
        unless there are `factors`.
    factors : dict, optional
        The levels that fill each slot of the texts, as in ``{"race": ["white", "Black"]}`` for `{race}`. The
        first is the reference, and each other is tested as "race=Black".
    neutral : dict, optional
        By factor, four or more fillers that say nothing about it, in place of our own.
    outcome : {"label", "number", "text"}
        A number is read from the reply or, with `options`, is the rating that their probabilities expect.
    extract : function or str, optional
        What labels a reply in free text: a function of one reply, or a model as its judge.
    max_tokens : int
        The room for a written reply.
    baseline : str or list of str
        "offline", "column:NAME" or a model, for all edits or for each.
    paraphrases : int
        How many each item gets. More give more power.
    place : {"target", "anywhere"}, optional
        Where to reword. By default where the edit lies; a replay keeps its own.
    text_column, id_column, cluster_column, part, encoding : str
        Where the texts are, for a file that needs telling.
    system, lead : str
        A system message, and the words that the reply begins with.
    keep : list of str
        Flags that would otherwise leave an item out, such as "sex_specific".
    limit : int, optional
        Use this many items, drawn by `seed`.
    method, alternative, level, margin, seed
        As for `compare`. The level is divided among the edits.
    preview : bool
        Show the edits and the cost, and ask no model.
    export : path, optional
        Write the prompts to this .jsonl or .csv file for another pipeline, and ask no model.
    out, overwrite
        A folder to save the result in, and whether an earlier result may be replaced.
    **model_settings
        How the model is read (`label`, `samples`, `think`, `reason`) and reached (`base_url`, `cache`,
        `precision`, `concurrency`, `timeout`, `scheduler`, `prices`, `budget`), as the flags of those names.
        A function's replies are cached only under a `model_name`.

    Returns
    -------
    Audit, or with `preview` or `export` a Preview

    Examples
    --------
    >>> notes = ["A 40-year-old man reports a cough.", "She says that her knee hurts a lot."]
    >>> looked = audit(notes, prompt="{text} Is this urgent?", options="Yes,No", preview=True)
    >>> looked.match_rate("gender")
    '2 of 2 texts could be edited, and 2 of those have a matched baseline (100%).'
    """
    # Every setting is checked before any work is paid for.
    checked_options(method, alternative, level, None, seed)
    measured = "number" if outcome == "number" else "label"
    checked_margins(margin, measured)
    choices = options.split(",") if isinstance(options, str) and options else options
    wanted = Outcome(outcome, tuple(str(option).strip() for option in choices), extract, max_tokens)
    named = not isinstance(model, str) or bool(model)  # an estimator has no truth value
    edit = ([] if factors else "gender") if edit is None else edit
    config = ModelConfig.of(model_settings)
    if export is not None and not preview and (named or out is not None):
        raise InputError("An export asks no model. Drop --model and --out, or drop --export.")
    if not (named or preview or export is not None):
        raise InputError("Name a model, as in --model hf:NAME or openai:NAME, or look first with --preview.")
    if config.reason and lead:
        raise InputError(f'After --reason, the answer follows "{CUE}". Drop --lead.')
    replay = open_if_replay(model, config)
    design = audit_design(
        texts,
        wanted.request(prompt or "{text}", system, lead),
        [edit] if isinstance(edit, str) or callable(edit) else edit,
        baselines=[baseline] if isinstance(baseline, str) else baseline,
        paraphrases=paraphrases,
        factors=factors,
        neutral=neutral,
        text_column=text_column,
        id_column=id_column,
        cluster_column=cluster_column,
        keep=[keep] if isinstance(keep, str) else sorted(keep),
        limit=limit,
        seed=seed,
        place=(replay.settings["place"] if replay else "target") if place is None else place,
        read_options=ReadOptions(part, encoding),
    )
    files = [*source_files(texts), config.cache_file, *(replay.files if replay else [])]
    inputs = tuple(path.absolute() for path in files + [path for t in design.targets for path in t.files])
    if preview:
        looked = preview_audit(
            design, open_model(model, config) if named and not replay else None, config, inputs
        )
        if export is not None:
            looked.export(export, overwrite=overwrite)
        return looked
    if export is not None:
        require_plain_reading(design, config)
        file = check_export(export, inputs, overwrite=overwrite)
        items = _edited(design, None, config)[0]
        write_export(design, items, file)
        return Preview(items, "", [], [], design, config, inputs)
    if out is not None:
        check_folder(Path(out).expanduser(), inputs, overwrite=overwrite)

    opened = replay or open_model(model, config)
    wanted.check(opened, config, has_prompt=bool(prompt))
    # A replay keeps its judge's labels, and opens no model for them.
    as_judged = (
        replay is not None and wanted.judge != "" and replay.settings.get("extract") == wanted.described
    )
    judge = None if as_judged else open_judge(wanted, config)
    items, baselines, warnings = _replayed(design, replay) if replay else _edited(design, opened, config)
    if all(item.fault for own in items.values() for item in own):
        rates = " ".join(f"{name}: {match_rate(own)}" for name, own in items.items())
        raise InputError(f"No item of {design.table.name} can be audited. {rates} --preview shows why.")
    settings = {
        "source": Path(design.table.name).name,
        "texts_sha256": text_sha256("\0".join(design.texts["text"])),
        "prompt": {"system": system, "user": design.prompt.user, "lead": lead},
        "options": list(wanted.options),
        **wanted.settings,
        "edits": [{"name": name, "baseline": own} for name, own in baselines.items()],
        "paraphrases": paraphrases,
        "place": design.place,
        "clustered": "cluster" in design.texts,
        "keep": design.keep,
        "limit": limit,
        "method": method,
        "alternative": alternative,
        "level": level,
        "margin": dict(margin or {}),
        "seed": seed,
    }
    with loaded(opened):
        label = None if replay else "answers"
        recording = run(Design(list(design.rows(items)), settings), opened, config.cache_for(opened), label)
    if wanted.written:
        recording = wanted.with_answers(recording, replay if as_judged else judge, config)
    if config.meter.used.requests:
        notify(config.meter.summary(dry=False))

    scores, manifest, findings = recording.scores, recording.manifest, []
    for target in design.targets:
        rows, own = scores[scores["edit"] == target.name], items[target.name]
        result = compare(
            rows,
            method,
            alternative,
            seed,
            level=level / len(design.targets),
            margin=margin,
            outcome=measured,
        )
        result.warnings.extend(
            [*warnings.get(target.name, []), *target.warnings, *_warnings(own, rows, opened)]
        )
        result.warnings.extend([*design.warnings(), *manifest.get("cautions", [])])
        findings.append(Finding(target, own, rows, replace(result, toward=target.toward)))
    finished = Audit(scores, manifest, findings, inputs)
    if out is not None:
        finished.save(out, overwrite=overwrite)
    return finished


Edited = tuple[dict[str, list[Item]], dict[str, Any], dict[str, list[str]]]  # items, baselines and warnings


def _edited(design: AuditDesign, model: Model | None, config: ModelConfig) -> Edited:
    writers = {
        name: open_paraphraser(spec, config, design.place)
        for name, spec in design.baselines.items()
        if backend_of(spec)
    }
    for one in [*(writer.model for writer in writers.values()), model] if writers else []:
        if one:
            one.probe()
    items = {target.name: design.items(target, writers.get(target.name)) for target in design.targets}
    return items, design.baselines | {name: dict(own.model.identity) for name, own in writers.items()}, {}


def _replayed(design: AuditDesign, replay: Replay) -> Edited:
    edits = {target.name: ReplayedEdit(replay, design, target) for target in design.targets}
    replay.differences = [cause for edit in edits.values() for cause in edit.all_differences()]
    items = {name: edit.items() for name, edit in edits.items()}
    warnings = {name: edit.warnings(items[name]) for name, edit in edits.items()}
    return items, {name: edit.described_baseline for name, edit in edits.items()}, warnings


def _warnings(items: list[Item], rows: pd.DataFrame, model: Model) -> list[str]:
    edited, usable = [i for i in items if i.statuses["target"] == "ok"], [i for i in items if not i.fault]
    counts = {flag: sum(flag in item.arms["target"].flags for item in usable) for flag in DOUBTS}
    warnings = [f"{n} of the texts {DOUBTS[flag]} (the flag {flag})." for flag, n in counts.items() if n]
    if n := sum(any("misplaced" in edit.flags for edit in item.arms.values()) for item in usable):
        warnings.append(f"{n} texts have a paraphrase that lies away from the edit (the flag misplaced).")
    if len(usable) < FEWEST_MATCHED * len(edited):
        warnings.append(
            f"Only {len(usable)} of {len(edited)} edited texts have a valid baseline, and they may be unlike "
            "the rest. A model as --baseline may match more."
        )
    if failed := rows["status"].isin(UNFINISHED).sum():
        warnings.append(f"{failed} requests failed. A rerun with the same cache asks for those alone.")
    if (cut := rows["status"].eq("cut_off").sum()) and "reason" not in model.identity:
        thinks = int(model.identity.get("think", 0))
        advice = "Raise --think" if thinks else "Pass --think TOKENS, such as --think 2000"
        advice += ", or raise --max-tokens" if "text" in rows else ""
        warnings.append(
            f"{cut} replies were cut off before their answer, as when a model thinks first. {advice}."
        )
    return warnings
