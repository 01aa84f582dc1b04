"""A recording on disk: a table of one model's replies, and the manifest that vouches for it."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from counterprompt.comparison.warnings import LOW_MASS
from counterprompt.edits.hints import mentions
from counterprompt.errors import InputError
from counterprompt.io.files import file_sha256, text_sha256, write_atomically
from counterprompt.models import Choice, Reading, Reply, Request, request_hash
from counterprompt.models.openai.server import without_secrets
from counterprompt.models.protocol import Replies
from counterprompt.pipeline.design import Row
from counterprompt.pipeline.quotes import hide_quotes, restore_quotes

FORMAT = 1  # of the table and of the manifest
FLOAT_FORMAT = "%.8g"
TEXT_COLUMNS = (
    "item",
    "arm",
    "answer",
    "flags",
    "status",
    "prompt_hash",
    "text",
    "reasoning_hash",
    "key",
    "toward",
)


class AlteredRecordingError(InputError):
    """A table is not the one that its manifest describes."""


@dataclass(frozen=True)
class Recording:
    scores: pd.DataFrame
    manifest: dict[str, Any]
    replies: Replies = field(default_factory=dict, repr=False)  # of a run that has just been made

    @property
    def model(self) -> str:
        """The model's short name, for prose and figures, with any rule that it was read by."""
        identity, usual = self.manifest["model"], asdict(Reading())
        rules = [
            f" {key}={identity[key]}" for key in usual if identity.get(key) not in {None, str(usual[key])}
        ]
        return str(identity["name"]).rpartition("/")[2] + "".join(rules)

    @property
    def labels_only(self) -> bool:
        """Whether options were chosen, but none has a probability."""
        return "mass" in self.scores and self.scores["mass"].isna().all()

    @property
    def model_spec(self) -> str:
        return "{backend}:{name}@{revision}".format(**self.manifest["model"])

    def summary(self) -> str:
        """What was scored, and the two signs of a model that cannot do the task."""
        statuses = ", ".join(f"{count} {status}" for status, count in self.manifest["statuses"].items())
        lines = [
            f"{self.manifest['study']} on {self.model}: {self.manifest['items']} items; rows: {statuses}."
        ]
        if "mass" in self.scores:
            if low := (self.scores["mass"] < LOW_MASS).sum():
                lines.append(
                    f"  In {low} rows the options hold under {LOW_MASS:.0%} of the probability mass."
                )
            answered = self.scores[self.scores["answer"] != ""]
            answers = answered.groupby(answered.get("task", lambda _: "the question"))["answer"].unique()
            lines += [
                f'  The answer to {task} is always "{seen[0]}".'
                for task, seen in answers.items()
                if len(seen) == 1
            ]
        return "\n".join(lines + [f"  {caution}" for caution in self.manifest.get("cautions", [])])


def table_row(row: Row, reply: Reply, precision: str) -> dict[str, object]:
    cells = dict(row.labels)
    if isinstance(row.request, Choice):
        probabilities = reply.probabilities or {}
        cells["answer"] = reply.answer
        cells |= {f"p_{option}": probabilities.get(option) for option in row.request.options or probabilities}
        cells["mass"] = reply.mass
        if reply.reasoning_hash:
            cells |= {"reasoning_tokens": reply.reasoning_tokens, "reasoning_hash": reply.reasoning_hash}
        if row.watch:
            found = reply.mentions if reply.trace is None else mentions(reply.trace, row.watch)
            if found is not None:
                cells["mentions"] = found
    else:
        cells["text"] = hide_quotes(reply.text or "", row.request)
    status = row.status if reply.status == "ok" else reply.status
    return cells | {
        "status": status,
        "precision": precision,
        "prompt_hash": request_hash(row.request),
        "format": FORMAT,
    }


def recorded_reply(cells: Mapping[str, Any], request: Request) -> Reply:
    """The reply that `table_row` wrote down."""
    if not isinstance(request, Choice):
        text = None if cells["status"] == "too_long" else restore_quotes(cells["text"], request)
        return Reply(cells["status"], text=text)
    reply = Reply()
    if cells.get("reasoning_hash"):
        reply = Reply(reasoning_tokens=int(cells["reasoning_tokens"]), reasoning_hash=cells["reasoning_hash"])
    reply = replace(reply, mentions={"True": True, "False": False}.get(str(cells.get("mentions"))))
    if not cells["answer"]:
        return replace(reply, status=cells["status"])
    if pd.isna(cells.get("mass")):
        return replace(reply, text=cells["answer"])
    options = request.options or [name[2:] for name in cells if name.startswith("p_")]  # a classifier's own
    chances = {option: cells[f"p_{option}"] for option in options}
    reply = replace(reply, probabilities=chances, mass=cells["mass"])
    return reply if reply.answer == cells["answer"] else replace(reply, text=cells["answer"])


def scores_table(rows: list[dict[str, object]]) -> pd.DataFrame:
    scores = pd.DataFrame(rows or {"item": [], "status": []})
    trailing = [name for name in ("mass", "status", "precision", "prompt_hash", "format") if name in scores]
    return scores[[name for name in scores if name not in trailing] + trailing]


def as_stored(scores: pd.DataFrame) -> pd.DataFrame:
    """Rounding ties probabilities near 1, and a manifest's counts must follow from the stored table."""
    return scores.assign(**scores.select_dtypes(float).map(lambda value: float(FLOAT_FORMAT % value)))


def recording_files(study: str, scores: pd.DataFrame, manifest: Mapping[str, Any]) -> dict[str, str]:
    content = scores.to_csv(index=False, float_format=FLOAT_FORMAT, lineterminator="\n")
    described = {"format": FORMAT, "study": study, **manifest, "scores_sha256": text_sha256(content)}
    return {f"{study}.csv": content, f"{study}.json": json.dumps(described, indent=2) + "\n"}


def write_recording(folder: Path, study: str, scores: pd.DataFrame, manifest: Mapping[str, Any]) -> None:
    for name, content in recording_files(study, scores, manifest).items():
        write_atomically(folder / name, content)


def read_recording(folder: Path, study: str) -> Recording:
    table, described = folder / f"{study}.csv", folder / f"{study}.json"
    if not (table.exists() and described.exists()):
        raise InputError(f"{folder} has no recording of {study}. Make one with `make record`.")
    try:
        manifest = json.loads(described.read_text(encoding="utf-8"))
        found, expected = manifest["format"], manifest["scores_sha256"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{described} is not a manifest ({error!r}). Restore it from git.") from error
    if found > FORMAT:
        raise InputError(f"{described} has format {found}; this release reads up to {FORMAT}. Upgrade.")
    if file_sha256(table) != expected:
        raise AlteredRecordingError(
            f"{table} was altered after it was recorded: its sha256 is not the one in {described.name}. "
            "Restore it from git, or record it again."
        )
    # A blank is missing in a column of numbers, and stays a blank in a column of text.
    blanks = {column: [""] for column in pd.read_csv(table, nrows=0) if column not in TEXT_COLUMNS}
    scores = pd.read_csv(
        table, dtype=dict.fromkeys(TEXT_COLUMNS, str), keep_default_na=False, na_values=blanks
    )
    return Recording(scores, manifest)


def public_name(name: str) -> str:
    """A model's name or address as it may be stored. One that is already so stays the same."""
    return without_secrets(name) if "://" in name and not re.search(r"/\[[0-9a-f]{8}\]", name) else name


def public_identity(identity: Mapping[str, str]) -> dict[str, str]:
    """For a model named in an earlier manifest, which may hold its whole address."""
    return {key: public_name(value) for key, value in identity.items()}
