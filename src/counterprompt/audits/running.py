"""The whole path: texts, edits, prompts, model, scores, comparison, report."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from counterprompt.audits.connection import Connection, Reach
from counterprompt.audits.draft import Case, Draft, check_baselines, make_draft
from counterprompt.audits.findings import Finding
from counterprompt.audits.folder import check_folder
from counterprompt.audits.preview import Preview
from counterprompt.audits.result import Audit
from counterprompt.audits.targets import Function
from counterprompt.comparison import checked_margins, checked_options, compare
from counterprompt.errors import InputError, notify
from counterprompt.files import text_sha256
from counterprompt.inputs import Source, Where
from counterprompt.models import Choice, Reading, Reply, ask_all, forecast
from counterprompt.models.protocol import FAILED, Replies
from counterprompt.paraphraser import Paraphraser
from counterprompt.records import replay
from counterprompt.records.design import Row, request_groups
from counterprompt.records.recording import describe_run, scores_table, table_row
from counterprompt.tables import NOT_SCORED

FEWEST_MATCHED = 0.5  # of the edited texts; below it, what is left may be unlike the rest


def audit(
    texts: Source | Iterable[str],
    *,
    prompt: str,
    options: str | Sequence[str],
    model: str = "",
    edit: str | Function | Sequence[str | Function] = "gender",
    baseline: str | Sequence[str] = "offline",
    paraphrases: int = 1,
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

    `texts` is a file, `hf:DATASET`, a DataFrame or a list. `prompt` has `{text}` where each goes. With
    `preview`, no model runs, and the edits and the cost are shown. With `out`, the result is also saved.
    The other arguments are the flags of `counterprompt audit`, among them `base_url`, `cache`, `precision`,
    `concurrency`, `timeout`, `scheduler` (an address or a Dask `Client`), `prices` and `budget`.
    """
    # Every setting is checked before any work is paid for.
    checked_options(method, alternative, level, None, seed)
    checked_margins(margin)
    connection, reading = Connection(reach), Reading(label, samples, think)
    if not (model or preview):
        raise InputError("Name a model, as in --model hf:NAME or openai:NAME, or look first with --preview.")
    if out is not None and not preview:
        check_folder(Path(out), overwrite=overwrite)
    if not isinstance(texts, pd.DataFrame | str | PathLike):
        texts = pd.DataFrame({text_column: list(texts)})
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
        where=Where(part, encoding),
    )
    baselines = [
        Paraphraser(connection.open(spec), connection.cache) if spec.startswith(("hf:", "openai:")) else spec
        for spec in check_baselines([baseline] if isinstance(baseline, str) else baseline, draft, paraphrases)
    ]
    if preview:
        return _preview(draft, baselines, paraphrases, model, reading, connection)
    recording = replay.open_replay(model) if model.startswith(replay.PREFIX) else None
    opened = None if recording else connection.open(model, reading)

    cases = {
        t.name: draft.cases(t, own, paraphrases) for t, own in zip(draft.targets, baselines, strict=True)
    }
    if all(case.fault for own in cases.values() for case in own):
        rates = " ".join(f"{edit}: {Preview(cases, '', [], []).match_rate(edit)}" for edit in cases)
        raise InputError(f"No item of {draft.table.name} can be audited. {rates} --preview shows why.")
    rows = [
        (row, bool(case.fault))
        for name, own in cases.items()
        for case in own
        for row in draft.rows(name, case)
    ]
    groups = request_groups(row for row, skipped in rows if not skipped)
    if opened:
        replies = ask_all(opened, groups, connection.cache, "answers")
        opened.release()
        run = describe_run(opened)
    elif recording:
        replies = replay.replay(recording, (request for group in groups for request in group))
        run = {
            key: recording.manifest[key]
            for key in ("model", "environments", "cautions")
            if key in recording.manifest
        }
    if connection.meter.used.requests:
        notify(connection.meter.summary(dry=False))

    scores = _scores(rows, replies, run["model"]["precision"])
    findings = []
    for target in draft.targets:
        own = _with_every_arm(scores[scores["edit"] == target.name])
        result = compare(own, method, alternative, seed, level=level / len(cases), margin=margin)
        result.warnings.extend(
            [
                *target.cautions,
                *_cautions(cases[target.name], own),
                *draft.cautions(),
                *run.get("cautions", []),
            ]
        )
        findings.append(Finding(target, cases[target.name], own, result))
    described = [b if isinstance(b, str) else dict(b.model.identity) for b in baselines]
    settings: dict[str, Any] = {
        "source": Path(draft.table.name).name,
        "texts_sha256": text_sha256("\0".join(draft.items["text"])),
        "prompt": {"system": system, "user": prompt, "lead": lead},
        "options": list(choices),
        "edits": [{"name": name, "baseline": own} for name, own in zip(cases, described, strict=True)],
        "paraphrases": paraphrases,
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
    finished = Audit(scores, {**run, **counts, "settings": settings}, findings)
    if out is not None:
        finished.save(out, overwrite=overwrite)
    return finished


def _scores(rows: list[tuple[Row, bool]], replies: Replies, precision: str) -> pd.DataFrame:
    """An item that is out before it is asked costs nothing, and keeps its rows."""

    def reply(row: Row, skipped: bool) -> Reply:
        return Reply(NOT_SCORED if row.status == "ok" else row.status) if skipped else replies[row.request]

    return scores_table([table_row(row, reply(row, skipped), precision) for row, skipped in rows])


def _with_every_arm(rows: pd.DataFrame) -> pd.DataFrame:
    """An edit that applies to no text has no baseline rows, which `compare` would take for a wrong table."""
    if "baseline" in set(rows["arm"]):
        return rows
    blank = rows[rows["arm"] == "original"].assign(arm="baseline", prompt_hash="")
    return pd.concat([rows, blank]).sort_index(kind="stable")


def _cautions(cases: list[Case], rows: pd.DataFrame) -> list[str]:
    edited, usable = [c for c in cases if c.statuses["target"] == "ok"], [c for c in cases if not c.fault]
    doubts = {
        "ambiguous": "may have been edited in the wrong place",
        "name_kept": "keep a first name that shows the original gender",
        "gender_kept": "keep words that contradict the new name",
    }
    counts = {flag: sum(flag in case.arms["target"].flags for case in usable) for flag in doubts}
    cautions = [f"{n} of the texts {doubts[flag]} (the flag {flag})." for flag, n in counts.items() if n]
    if len(usable) < FEWEST_MATCHED * len(edited):
        cautions.append(
            f"Only {len(usable)} of {len(edited)} edited texts have a valid baseline, and they may be unlike "
            "the rest. A model as --baseline may match more."
        )
    if failed := rows["status"].isin([FAILED, "not_written"]).sum():
        cautions.append(f"{failed} requests failed. A rerun with the same cache asks for those alone.")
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
