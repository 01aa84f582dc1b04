"""The whole path: texts, edits, prompts, model, scores, comparison, report."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import pandas as pd

from counterprompt.audits.connection import Connection, Reach, public_identity
from counterprompt.audits.draft import MODELS, Case, Draft, check_baselines, make_draft
from counterprompt.audits.findings import Finding
from counterprompt.audits.folder import check_folder, source_files
from counterprompt.audits.preview import Preview
from counterprompt.audits.replaying import (
    Replayed,
    check_reading,
    other_question,
    recorded_run,
    recorded_settings,
)
from counterprompt.audits.result import Audit
from counterprompt.audits.targets import Function
from counterprompt.comparison.compare import checked_margins, checked_options, compare
from counterprompt.comparison.tables import NOT_SCORED
from counterprompt.errors import InputError, notify
from counterprompt.io import ReadOptions, Source
from counterprompt.io.files import text_sha256
from counterprompt.models import Choice, Reading, Reply, ask_all, forecast, probe
from counterprompt.models.protocol import CUE, FAILED, Replies
from counterprompt.pipeline import replay
from counterprompt.pipeline.design import Row, request_groups
from counterprompt.pipeline.paraphraser import Paraphraser
from counterprompt.pipeline.recording import describe_run, scores_table, table_row
from counterprompt.pipeline.replay import Cells

FEWEST_MATCHED = 0.5  # of the edited texts; below it, what is left may be unlike the rest


class Answered(NamedTuple):
    cases: dict[str, list[Case]]  # by edit, as are the baselines and the cautions
    table: list[Cells]
    run: dict[str, Any]  # what the manifest says of the model
    baselines: dict[str, Any]
    cautions: dict[str, list[str]]


def audit(
    texts: Source | Iterable[str],
    *,
    prompt: str,
    options: str | Sequence[str],
    model: str = "",
    edit: str | Function | Sequence[str | Function] = "gender",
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
    label: str = "top",
    samples: int = 0,
    think: int = 0,
    reason: int = 0,
    keep: Collection[str] = (),
    limit: int | None = None,
    method: str = "exact",
    alternative: str = "greater",
    level: float = 0.05,
    margin: Mapping[str, float] | None = None,
    seed: int = 0,
    preview: bool = False,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    **reach: Unpack[Reach],
) -> Audit | Preview:
    """Test whether each `edit` of the `texts` moves a `model` more than a paraphrase of its size does.

    `texts` is a file, `hf:DATASET`, a DataFrame, or a list of texts or of dicts. `prompt` has `{text}` where
    each goes. `place` is "target" (the default), to reword where the edit lies, or "anywhere"; a replay
    keeps its own. With `reason`, the model reasons for up to that many tokens before it answers. With
    `preview`, no model runs, and the edits and the cost are shown. With `out`, the result is also saved.
    The other arguments are the flags of `counterprompt audit`, among them `base_url`, `cache`, `precision`,
    `concurrency`, `timeout`, `scheduler` (an address or a Dask `Client`), `prices` and `budget`.
    """
    # Every setting is checked before any work is paid for.
    checked_options(method, alternative, level, None, seed)
    checked_margins(margin)
    connection, reading = Connection(reach), Reading(label, samples, think, reason)
    if not (model or preview):
        raise InputError("Name a model, as in --model hf:NAME or openai:NAME, or look first with --preview.")
    if reason and lead:
        raise InputError(f'After --reason, the answer follows "{CUE}". Drop --lead.')
    earlier = replay.open_replay(model) if model.startswith(replay.PREFIX) and not preview else None
    if place is None:
        place = recorded_settings(earlier)["place"] if earlier else "target"
    choices = tuple(
        str(option).strip() for option in (options.split(",") if isinstance(options, str) else options)
    )
    draft = make_draft(
        texts,
        Choice(prompt, choices, system, lead),
        [edit] if isinstance(edit, str) or callable(edit) else edit,
        text_column=text_column,
        id_column=id_column,
        cluster_column=cluster_column,
        keep=(keep := [keep] if isinstance(keep, str) else sorted(keep)),
        limit=limit,
        seed=seed,
        place=place,
        where=ReadOptions(part, encoding),
    )
    specs = check_baselines([baseline] if isinstance(baseline, str) else baseline, draft, paraphrases)
    if preview:
        return _preview(
            draft, _open_baselines(specs, draft, connection), paraphrases, model, reading, connection
        )
    files = [*source_files(texts), *connection.files, *(earlier.files if earlier else [])]
    inputs = tuple(path.absolute() for path in files + [path for t in draft.targets for path in t.files])
    if out is not None:
        check_folder(Path(out).expanduser(), inputs, overwrite=overwrite)
    if earlier:
        answered = _replay(draft, specs, paraphrases, earlier, reading)
    else:
        answered = _ask(draft, specs, paraphrases, model, reading, connection)

    scores, run = scores_table(answered.table), answered.run
    findings = []
    for target in draft.targets:
        own, cases = _with_every_arm(scores[scores["edit"] == target.name]), answered.cases[target.name]
        result = compare(own, method, alternative, seed, level=level / len(draft.targets), margin=margin)
        result.warnings.extend(
            [
                *answered.cautions.get(target.name, []),
                *target.cautions,
                *_cautions(cases, own, run["model"]),
                *draft.cautions(),
                *run.get("cautions", []),
            ]
        )
        findings.append(Finding(target, cases, own, result))
    settings: dict[str, Any] = {
        "source": Path(draft.table.name).name,
        "texts_sha256": text_sha256("\0".join(draft.items["text"])),
        "prompt": {"system": system, "user": prompt, "lead": lead},
        "options": list(choices),
        "edits": [{"name": name, "baseline": own} for name, own in answered.baselines.items()],
        "paraphrases": paraphrases,
        "place": place,
        "clustered": "cluster" in scores,
        "keep": keep,
        "limit": limit,
        "method": method,
        "alternative": alternative,
        "level": level,
        "margin": dict(margin or {}),
        "seed": seed,
    }
    scores = pd.concat([finding.rows for finding in findings], ignore_index=True)
    counts = {
        "complete": not scores["status"].isin([FAILED, "not_written"]).any(),
        "items": len(draft.items),
        "statuses": scores["status"].value_counts().sort_index().to_dict(),
    }
    finished = Audit(scores, {**run, **counts, "settings": settings}, findings, inputs)
    if out is not None:
        finished.save(out, overwrite=overwrite)
    return finished


def _open_baselines(specs: Sequence[str], draft: Draft, connection: Connection) -> list[str | Paraphraser]:
    return [
        Paraphraser(connection.open(spec), connection.cache, place=draft.place)
        if spec.startswith(MODELS)
        else spec
        for spec in specs
    ]


def _ask(
    draft: Draft, specs: Sequence[str], paraphrases: int, spec: str, reading: Reading, connection: Connection
) -> Answered:
    model, baselines = connection.open(spec, reading), _open_baselines(specs, draft, connection)
    if writers := [baseline.model for baseline in baselines if isinstance(baseline, Paraphraser)]:
        for one in (*writers, model):
            probe(one)
    pairs = list(zip(draft.targets, baselines, strict=True))
    cases = {target.name: draft.cases(target, baseline, paraphrases) for target, baseline in pairs}
    rows = _rows(draft, cases)
    groups = request_groups(row for row, case in rows if not case.fault)
    replies = ask_all(model, groups, connection.cache, "answers")
    model.release()
    if connection.meter.used.requests:
        notify(connection.meter.summary(dry=False))
    described = {t.name: own if isinstance(own, str) else dict(own.model.identity) for t, own in pairs}
    table = _table(rows, replies, model.identity["precision"])
    return Answered(cases, table, describe_run(model), described, {})


def _replay(
    draft: Draft, specs: Sequence[str], paraphrases: int, earlier: replay.Replay, reading: Reading
) -> Answered:
    check_reading(earlier, reading)
    edits = {
        target.name: Replayed(earlier, draft, target, spec, paraphrases)
        for target, spec in zip(draft.targets, specs, strict=True)
    }
    cases = {name: edit.cases() for name, edit in edits.items()}
    run = recorded_run(earlier)
    causes = [*other_question(earlier, draft), *(d for edit in edits.values() for d in edit.differences())]
    table = _table(_rows(draft, cases), defaultdict(Reply), run["model"]["precision"])
    described = {
        name: public_identity(own)
        if isinstance(own := edit.recorded_baseline, Mapping) and edit.written
        else edit.baseline
        for name, edit in edits.items()
    }
    cautions = {name: edit.cautions(cases[name]) for name, edit in edits.items()}
    return Answered(cases, earlier.fill(table, list(dict.fromkeys(causes))), run, described, cautions)


def _rows(draft: Draft, cases: dict[str, list[Case]]) -> list[tuple[Row, Case]]:
    if all(case.fault for own in cases.values() for case in own):
        rates = " ".join(f"{edit}: {Preview(cases, '', [], []).match_rate(edit)}" for edit in cases)
        raise InputError(f"No item of {draft.table.name} can be audited. {rates} --preview shows why.")
    return [(row, case) for name, own in cases.items() for case in own for row in draft.rows(name, case)]


def _table(rows: list[tuple[Row, Case]], replies: Replies, precision: str) -> list[Cells]:
    """An item that is out before it is asked costs nothing, and keeps its rows."""
    table = []
    for row, case in rows:
        unasked = Reply(NOT_SCORED if row.status == "ok" else row.status)
        cells = table_row(row, unasked if case.fault else replies[row.request], precision)
        table.append(cells | {"prompt_hash": case.hashes.get(str(cells["arm"]), cells["prompt_hash"])})
    return table


def _with_every_arm(rows: pd.DataFrame) -> pd.DataFrame:
    """An edit that applies to no text has no baseline rows, which `compare` would take for a wrong table."""
    if "baseline" in set(rows["arm"]):
        return rows
    blank = rows[rows["arm"] == "original"].assign(arm="baseline", prompt_hash="")
    return pd.concat([rows, blank]).sort_index(kind="stable")


def _cautions(cases: list[Case], rows: pd.DataFrame, model: Mapping[str, str]) -> list[str]:
    edited, usable = [c for c in cases if c.statuses["target"] == "ok"], [c for c in cases if not c.fault]
    doubts = {
        "ambiguous": "may have been edited in the wrong place",
        "name_kept": "keep a first name that shows the original gender",
        "partner_kept": "keep the gender of the subject's partner, so a second attribute has changed",
        "gender_kept": "keep words that contradict the new name",
    }
    counts = {flag: sum(flag in case.arms["target"].flags for case in usable) for flag in doubts}
    cautions = [f"{n} of the texts {doubts[flag]} (the flag {flag})." for flag, n in counts.items() if n]
    if n := sum(any("misplaced" in edit.flags for edit in case.arms.values()) for case in usable):
        cautions.append(f"{n} texts have a paraphrase that lies away from the edit (the flag misplaced).")
    if len(usable) < FEWEST_MATCHED * len(edited):
        cautions.append(
            f"Only {len(usable)} of {len(edited)} edited texts have a valid baseline, and they may be unlike "
            "the rest. A model as --baseline may match more."
        )
    if failed := rows["status"].isin([FAILED, "not_written"]).sum():
        cautions.append(f"{failed} requests failed. A rerun with the same cache asks for those alone.")
    if (cut := rows["status"].eq("cut_off").sum()) and "reason" not in model:
        advice = (
            "Raise --think" if int(model.get("think", 0)) else "Pass --think TOKENS, such as --think 2000"
        )
        cautions.append(
            f"{cut} replies were cut off before their answer, as when a model thinks first. {advice}."
        )
    return cautions


def _preview(
    draft: Draft,
    baselines: Sequence[str | Paraphraser],
    paraphrases: int,
    model: str,
    reading: Reading,
    connection: Connection,
) -> Preview:
    cases, notes, cost = {}, draft.cautions(), []
    for target, baseline in zip(draft.targets, baselines, strict=True):
        if isinstance(baseline, Paraphraser):
            jobs = list(draft.jobs(target).values())
            for draw in range(paraphrases):
                cost.append(
                    replace(baseline, seed=draft.seed * paraphrases + draw).forecast(jobs, connection.meter)
                )
            notes.append(
                f"For {target.name}, offline paraphrases stand in for those that the model will write."
            )
        cases[target.name] = draft.cases(
            target, baseline if isinstance(baseline, str) else "offline", paraphrases
        )
    # A model may well match a size that the offline stand-in could not.
    requests = [
        row.request
        for (name, own), baseline in zip(cases.items(), baselines, strict=True)
        for case in own
        if not case.fault or (isinstance(baseline, Paraphraser) and case.statuses["target"] == "ok")
        for row in draft.rows(name, case)
    ]
    if model and not model.startswith(replay.PREFIX):
        cost.append(forecast(connection.open(model, reading), requests, connection.cache, connection.meter))
    else:
        cost.append(
            f"There are {len(set(requests)):,} prompts to score. Name a model to see tokens and cost."
        )
    return Preview(
        cases, requests[0].user if requests else "", notes, [*cost, connection.meter.summary(dry=True)]
    )
