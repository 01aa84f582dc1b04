"""Fill a design with a model's replies, saving finished items along the way."""

import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from counterprompt.errors import InputError
from counterprompt.models import Cache, Model, Reply, Request, ask, request_hash
from counterprompt.models.protocol import FAILED
from counterprompt.pipeline.design import Design, request_groups
from counterprompt.pipeline.recording import (
    AlteredRecordingError,
    Recording,
    describe_run,
    read_recording,
    recorded_reply,
    scores_table,
    table_row,
    write_recording,
)

CHECKPOINT_SECONDS = 120


def earlier_recording(folder: Path, study: str) -> Recording | None:
    """What an earlier run left, unless it died between writing the table and the manifest."""
    if not all((folder / f"{study}{suffix}").exists() for suffix in (".csv", ".json")):
        return None
    try:
        return read_recording(folder, study)
    except AlteredRecordingError:
        print(f"{study}.csv does not match its manifest, so it is rebuilt.", file=sys.stderr)
        return None


def record(study: str, design: Design, model: Model, cache: Cache, folder: Path) -> Recording:
    items = {row.labels["item"] for row in design.rows}
    if earlier := earlier_recording(folder, study):
        if earlier.manifest["model"] != dict(model.identity):
            raise InputError(
                f"{folder / study}.csv was recorded with {earlier.manifest['model']}, and this run would use "
                f"{dict(model.identity)}. Arms from two runs cannot be mixed: move that recording away first."
            )
        if earlier.manifest["items"] > len(items):
            raise InputError(
                f"{folder / study}.csv holds {earlier.manifest['items']} items, and this run would keep "
                f"{len(items)}. Raise the limit, or move that recording away first."
            )
        fill_cache(cache, model, design, earlier)

    replies: dict[Request, Reply] = {}
    saved = time.monotonic()
    try:
        for answered in ask(model, request_groups(design.rows), cache, study):
            replies.update(answered)
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                _save(study, design, replies, model, folder)
                saved = time.monotonic()
    finally:
        _save(study, design, replies, model, folder)
        model.release()
    return read_recording(folder, study)


def fill_cache(cache: Cache, model: Model, design: Design, earlier: Recording) -> None:
    """Committed rows count as answered, so a fresh clone resumes where another machine stopped."""
    cells = {row["prompt_hash"]: row for row in earlier.scores.to_dict("records")}
    requests = {request_hash(row.request): row.request for row in design.rows}
    reader = earlier.manifest.get("reader", 1)
    known = {
        request: replace(recorded_reply(cells[key], request), format=reader)
        for key, request in requests.items()
        if key in cells
    }
    # The cache keeps the model's own words, and may hold a later reading than the table's.
    cached = cache.get(model.identity, known)
    cache.put(model.identity, [(r, reply) for r, reply in known.items() if r not in cached])


def _save(study: str, design: Design, replies: Mapping[Request, Reply], model: Model, folder: Path) -> None:
    unfinished = {row.labels["item"] for row in design.rows if row.request not in replies}
    precision = model.identity["precision"]
    rows = [
        table_row(r, replies[r.request], precision) for r in design.rows if r.labels["item"] not in unfinished
    ]
    if not rows:
        return
    scores, run = scores_table(rows), describe_run(model)
    if earlier := earlier_recording(folder, study):
        kept = scores["prompt_hash"].isin(earlier.scores["prompt_hash"])
        if kept.all() and len(scores) < len(earlier.scores):
            return  # interrupted before anything new was finished
        if kept.any():  # name the machines that computed the rows, and only those
            before = earlier.manifest["environments"]
            run["environments"] = before + [
                e for e in run["environments"] if e not in before and not kept.all()
            ]
    manifest = {
        "model": run.pop("model"),
        "complete": not unfinished and FAILED not in set(scores["status"]),
        "items": scores["item"].nunique(),
        "statuses": scores["status"].value_counts().sort_index().to_dict(),
        "settings": design.settings,
        "counts": design.tally(scores),
        **run,
    }
    write_recording(folder, study, scores, manifest)
