"""Replies from an earlier run, in place of a model."""

from collections.abc import Iterable
from pathlib import Path

from counterprompt.errors import InputError
from counterprompt.models import request_hash
from counterprompt.models.protocol import Replies, Request
from counterprompt.records.recording import Recording, read_recording, recorded_reply
from counterprompt.records.spreadsheets import as_written
from counterprompt.tables import NOT_SCORED

PREFIX = "replay:"


def open_replay(spec: str) -> Recording:
    """`spec` is replay:FOLDER, for an audit's folder, or replay:FILE.csv, for any recording."""
    path = Path(spec.removeprefix(PREFIX)).expanduser()
    path = path / "scores.csv" if path.is_dir() else path
    if not (path.exists() and path.with_suffix(".json").exists()):
        raise InputError(f"There is nothing to replay at {path}. Name the folder of an earlier audit.")
    return read_recording(path.parent, path.stem)


def replay(recording: Recording, requests: Iterable[Request]) -> Replies:
    rows = recording.scores[recording.scores["status"] != NOT_SCORED].to_dict("records")
    cells = {row["prompt_hash"]: row | {"answer": as_written(row.get("answer", ""))} for row in rows}
    hashes = {request: request_hash(request) for request in requests}
    if missing := sum(key not in cells for key in hashes.values()):
        raise InputError(
            f"{missing} of these {len(hashes)} prompts were not asked in the recorded run, so they cannot be "
            "replayed. Name a model to score them."
        )
    return {request: recorded_reply(cells[key], request) for request, key in hashes.items()}
