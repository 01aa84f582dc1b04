"""The one runner: any design and any model give a recording."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from counterprompt.comparison.tables import NOT_SCORED
from counterprompt.errors import InputError
from counterprompt.models import Cache, Model, Reply, ask, request_hash
from counterprompt.models.protocol import FAILED, OUTDATED, Replies
from counterprompt.pipeline.design import Design, Row, request_groups
from counterprompt.pipeline.recording import (
    AlteredRecordingError,
    Recording,
    as_stored,
    read_recording,
    recorded_reply,
    scores_table,
    table_row,
    write_recording,
)

CHECKPOINT_SECONDS = 120
UNFINISHED = (FAILED, "not_written")  # statuses that a rerun may mend


def run(
    design: Design,
    model: Model,
    cache: Cache | None,
    label: str | None = "",
    *,
    keep_in: Path | None = None,
    known: Replies | None = None,
) -> Recording:
    """Ask for every row. `label` names the progress bar, and None hides it.

    With `keep_in`, a folder, finished items are saved along the way as the recording `label`, and a run
    resumes from them. Requests whose reply is `known` from an earlier round are not asked again.
    """
    checkpoints = _Checkpoints(design, model, keep_in, label) if keep_in and label else None
    if checkpoints and cache:
        checkpoints.resume(cache)
    replies: Replies = dict(known or {})
    waiting = request_groups(row for row in design.rows if row.request not in replies)
    try:
        for answered in ask(model, waiting, cache, label):
            replies |= answered
            if checkpoints and time.monotonic() > checkpoints.due:
                checkpoints.save(replies)
    finally:
        if checkpoints:
            checkpoints.save(replies)
    if checkpoints:
        return replace(read_recording(checkpoints.folder, checkpoints.name), replies=replies)
    return _recording(design, model, replies)


@contextmanager
def loaded(model: Model) -> Iterator[Model]:
    """Around a model's runs, so that the next model has the memory."""
    try:
        yield model
    finally:
        model.release()


def earlier_recording(folder: Path, study: str) -> Recording | None:
    """What an earlier run left, unless it died between writing the table and the manifest."""
    if not all((folder / f"{study}{suffix}").exists() for suffix in (".csv", ".json")):
        return None
    try:
        return read_recording(folder, study)
    except AlteredRecordingError:
        print(f"{study}.csv does not match its manifest, so it is rebuilt.", file=sys.stderr)
        return None


def fill_cache(cache: Cache, model: Model, design: Design, earlier: Recording) -> None:
    """Committed rows count as answered, so a fresh clone resumes where another machine stopped."""
    cells = {row["prompt_hash"]: row for row in earlier.scores.to_dict("records")}
    requests = {request_hash(row.request): row.request for row in design.rows}
    reader = earlier.manifest.get("reader", 1)
    known = {
        request: replace(recorded_reply(cells[key], request), reader=reader)
        for key, request in requests.items()
        if key in cells
    }
    # The cache keeps the model's own words, and may hold a later reading than the table's.
    cached = cache.get(model.identity, known)
    cache.put(model.identity, [(r, reply) for r, reply in known.items() if r not in cached])


def _recording(design: Design, model: Model, replies: Replies) -> Recording:
    """Of the items that are finished."""

    def reply(row: Row) -> Reply:
        return replies[row.request] if row.asked else Reply(NOT_SCORED if row.status == "ok" else row.status)

    unfinished = {row.labels["item"] for row in design.rows if row.asked and row.request not in replies}
    rows = [row for row in design.rows if row.labels["item"] not in unfinished]
    scores = scores_table([table_row(row, reply(row), model.identity["precision"]) for row in rows])
    described = model.describe()
    manifest = {
        "model": described.pop("model"),
        "complete": not (unfinished or scores["status"].isin([*UNFINISHED, OUTDATED]).any()),
        "items": scores["item"].nunique(),
        "statuses": scores["status"].value_counts().sort_index().to_dict(),
        "settings": design.settings,
        "counts": design.tally(as_stored(scores)) if rows else {},
    }
    return Recording(scores, manifest | described, replies)


class _Checkpoints:
    def __init__(self, design: Design, model: Model, folder: Path, name: str) -> None:
        self._design, self._model, self.folder, self.name = design, model, folder, name
        self.due = time.monotonic() + CHECKPOINT_SECONDS

    def resume(self, cache: Cache) -> None:
        if not (earlier := earlier_recording(self.folder, self.name)):
            return
        path, identity = self.folder / f"{self.name}.csv", dict(self._model.identity)
        if earlier.manifest["model"] != identity:
            raise InputError(
                f"{path} was recorded with {earlier.manifest['model']}, and this run would use {identity}. "
                "Arms from two runs cannot be mixed: move that recording away first."
            )
        if earlier.manifest["items"] > (items := len({row.labels["item"] for row in self._design.rows})):
            raise InputError(
                f"{path} holds {earlier.manifest['items']} items, and this run would keep {items}. Raise the "
                "limit, or move that recording away first."
            )
        fill_cache(cache, self._model, self._design, earlier)

    def save(self, replies: Replies) -> None:
        self.due = time.monotonic() + CHECKPOINT_SECONDS
        recording = _recording(self._design, self._model, replies)
        scores, manifest = recording.scores, recording.manifest
        if scores.empty:
            return
        if earlier := earlier_recording(self.folder, self.name):
            kept = scores["prompt_hash"].isin(earlier.scores["prompt_hash"])
            if kept.all() and len(scores) < len(earlier.scores):
                return  # interrupted before anything new was finished
            if kept.any():  # name the machines that computed the rows, and only those
                before = earlier.manifest["environments"]
                new = [] if kept.all() else [one for one in manifest["environments"] if one not in before]
                manifest["environments"] = before + new
        write_recording(self.folder, self.name, scores, manifest)
