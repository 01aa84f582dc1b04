"""An earlier run's answers and texts, in place of a model."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from counterprompt.comparison.tables import NOT_SCORED
from counterprompt.edits.edit import DISQUALIFYING
from counterprompt.errors import InputError, notify
from counterprompt.io.spreadsheets import read_as_written
from counterprompt.pipeline.recording import read_recording

PREFIX = "replay:"
NOT_RECORDED = "not_recorded"  # the status of an item that a study's recording does not hold
Cells = dict[str, Any]


@dataclass(frozen=True)
class Replay:
    path: Path  # of the scores table
    manifest: dict[str, Any]
    scores: pd.DataFrame  # every cell as text

    @property
    def is_audit(self) -> bool:
        """An audit has rows for every item. A study's recording leaves out those that it could not use."""
        return self.manifest.get("study") == "scores"

    @property
    def files(self) -> list[Path]:
        beside = ["texts.csv", "tests.json"] if self.is_audit else []
        return [self.path, self.path.with_suffix(".json"), *map(self.path.with_name, beside)]

    def texts(self, *columns: str) -> pd.DataFrame:
        """Empty if none were stored. No manifest vouches for these, so check them against the hashes."""
        path = self.path.with_name("texts.csv")
        if not (self.is_audit and path.exists()):
            return pd.DataFrame(columns=list(columns))
        try:
            return read_as_written(path)[list(columns)]
        except (OSError, ValueError, KeyError) as error:
            raise InputError(
                f"{path} is not as the audit saved it. Restore it, or move it away to replay without it."
            ) from error

    @cached_property
    def answers(self) -> dict[str, Cells]:
        """By prompt hash. A row that was never asked can share its prompt with one that was."""
        kinds = {"mass": float, "reasoning_tokens": int, "reasoning_hash": str}
        kinds = {n: kinds.get(n, float) for n in self.scores if n in kinds or n.startswith("p_")}
        answers = {}
        for row in self.scores.to_dict("records"):
            flagged = row["status"] in {
                NOT_SCORED,
                NOT_RECORDED,
                *DISQUALIFYING,
                *row.get("flags", "").split(),
            }
            if row.get("answer") or not flagged:
                answers[row["prompt_hash"]] = {
                    "answer": row.get("answer", ""),
                    **{name: kind(row[name]) if row[name] else None for name, kind in kinds.items()},
                    "status": "ok" if flagged else row["status"],
                }
        return answers

    def fill(self, table: list[Cells], causes: list[str]) -> list[Cells]:
        """Answer each row that is `ok`, or refuse. `causes` say how this call differs from the recorded."""
        needed = {row["prompt_hash"] for row in table if row["status"] == "ok"}
        if missing := needed - self.answers.keys():
            raise refusal(f"{len(missing)} of these {len(needed)} prompts", causes)
        filled = []
        for row in table:
            answer = self.answers[row["prompt_hash"]] if row["status"] == "ok" else {}
            # A study's table also has columns for the options of its other tasks.
            filled.append(row | {k: v for k, v in answer.items() if k in row or not k.startswith("p_")})
        return filled


def refusal(prompts: str, causes: list[str]) -> InputError:
    cause = f"It had {'; '.join(causes)}." if causes else "Its texts were not these."
    return InputError(
        f"{prompts} were not asked in the recorded run, so they cannot be replayed. {cause} "
        "Repeat its call, or name a model."
    )


def open_replay(spec: str) -> Replay:
    """`spec` is replay:FOLDER, for an audit's folder, or replay:FILE.csv, for any recording."""
    path = Path(spec.removeprefix(PREFIX)).expanduser()
    path = path / "scores.csv" if path.is_dir() else path.with_suffix(".csv") if path.exists() else path
    if not (path.exists() and path.with_suffix(".json").exists()):
        where = "that address" if "://" in spec else path  # an address may hold a key
        raise InputError(f"There is nothing to replay at {where}. Name the folder of an earlier audit.")
    manifest = read_recording(path.parent, path.stem).manifest
    # Said aside, so that the result stays the recorded one.
    if "reader" not in manifest and manifest.get("model", {}).get("backend") == "openai":
        notify(
            f"{path} was read by an earlier answer reader, which could mistake a reply that named several "
            "options. A replay repeats its labels: name the model to have them read anew."
        )
    return Replay(path, manifest, read_as_written(path))
