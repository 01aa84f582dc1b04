"""An earlier run, as a model: it answers what that run asked, and refuses the rest."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from counterprompt.comparison.tables import NOT_SCORED
from counterprompt.edits.edit import DISQUALIFYING
from counterprompt.errors import InputError, notify
from counterprompt.io.spreadsheets import read_as_written
from counterprompt.models import Model, ModelConfig, Reading, Reply, Request, request_hash
from counterprompt.models.openai.server import without_secrets
from counterprompt.models.protocol import Replies
from counterprompt.pipeline.recording import read_recording, recorded_reply

NOT_RECORDED = "not_recorded"  # the status of an item that a study's recording does not hold
# What a manifest means by its silence: format 1 had no place, and a study's recording has none of these.
UNSTATED = {"place": "anywhere", "paraphrases": 1, "keep": [], "seed": 0, "edits": []}
Cells = dict[str, Any]


class Replay(Model):
    cached, already_read, language_model = False, True, False

    def __init__(self, path: Path) -> None:
        self.path, self.manifest = path, read_recording(path.parent, path.stem).manifest
        self.scores = read_as_written(path)  # every cell as text
        self.settings: dict[str, Any] = UNSTATED | self.manifest.get("settings", {})
        self.identity = public_identity(self.manifest["model"])
        self.differences: list[str] = []  # what the recorded run had otherwise, to explain a refusal

    @property
    def is_audit(self) -> bool:
        """An audit has rows for every item. A study's recording leaves out those that it could not use."""
        return self.manifest.get("study") == "scores"

    @property
    def is_framing(self) -> bool:
        return "judge" in self.scores

    @property
    def files(self) -> list[Path]:
        beside = ["texts.csv", "tests.json"] if self.is_audit else []
        return [self.path, self.path.with_suffix(".json"), *map(self.path.with_name, beside)]

    def describe(self) -> dict[str, Any]:
        kept = {key: self.manifest.get(key) for key in ("reader", "environments", "cautions")}
        return {"model": dict(self.identity)} | {key: value for key, value in kept.items() if value}

    def stream(self, groups: Sequence[Sequence[Request]]) -> Iterator[Replies]:
        keys = {request: request_hash(request) for group in groups for request in group}
        if missing := set(keys.values()) - self._rows.keys():
            raise refusal(f"{len(missing)} of these {len(set(keys.values()))} prompts", self.differences)
        if self.is_framing:
            yield {
                r: Reply(self._rows[key]["status"], text=self._rows[key]["text"]) for r, key in keys.items()
            }
        else:
            yield {request: recorded_reply(self._rows[key], request) for request, key in keys.items()}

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
    def _rows(self) -> dict[str, Cells]:
        """By prompt hash. A row that was never asked can share its prompt with one that was."""
        if self.is_framing:  # its table holds the verdicts, and texts.csv the answers
            keys = ["item", "system", "arm"]
            answers = self.scores[[*keys, "prompt_hash"]].merge(self.texts(*keys, "text", "status"), "left")
            return {row["prompt_hash"]: row for row in answers.fillna("").to_dict("records")}
        numbers = [name for name in self.scores if name in {"mass", "reasoning_tokens"} or name[:2] == "p_"]
        rows = {}
        for row in self.scores.to_dict("records"):
            unasked = {NOT_SCORED, NOT_RECORDED, *DISQUALIFYING, *row.get("flags", "").split()}
            if row.get("answer") or row.get("text") or row["status"] not in unasked:
                # A written reply in which no answer was found is still a reply.
                status = "ok" if row["status"] in {*unasked, "no_answer"} else row["status"]
                read = {name: float(row[name]) if row[name] else None for name in numbers}
                rows[row["prompt_hash"]] = row | read | {"status": status}
        return rows


def open_model(name: str, config: ModelConfig) -> Replay:
    """`name` is an audit's folder, or any recording's table."""
    path = Path(name).expanduser()
    path = path / "scores.csv" if path.is_dir() else path.with_suffix(".csv") if path.exists() else path
    if not (path.exists() and path.with_suffix(".json").exists()):
        where = "that address" if "://" in name else path  # an address may hold a key
        raise InputError(f"There is nothing to replay at {where}. Name the folder of an earlier audit.")
    replay = Replay(path)
    # A replay is read as it was recorded, so another rule would be ignored.
    for rule, value in vars(config.reading).items():
        if value != getattr(Reading, rule) and str(value) != replay.identity.get(rule):
            raise refusal("These prompts", [f"--{rule} {replay.identity.get(rule, getattr(Reading, rule))}"])
    # Said aside, so that the result stays the recorded one.
    if "reader" not in replay.manifest and replay.identity["backend"] == "openai":
        notify(
            f"{path} was read by an earlier answer reader, which could mistake a reply that named several "
            "options. A replay repeats its labels: name the model to have them read anew."
        )
    return replay


def open_if_replay(spec: object, config: ModelConfig) -> Replay | None:
    """An audit needs a replay's texts and settings early. Another model may create a cache as it opens."""
    prefix, _, name = (spec if isinstance(spec, str) else "").partition(":")
    return open_model(name, config) if prefix == "replay" else None


def refusal(prompts: str, causes: Sequence[str]) -> InputError:
    cause = f"It had {'; '.join(dict.fromkeys(causes))}." if causes else "Its texts were not these."
    return InputError(
        f"{prompts} were not asked in the recorded run, so they cannot be replayed. {cause} "
        "Repeat its call, or name a model."
    )


def public_name(name: str) -> str:
    """A model's name or address as it may be stored. One that is already so stays the same."""
    return without_secrets(name) if "://" in name and not re.search(r"/\[[0-9a-f]{8}\]", name) else name


def public_identity(identity: Mapping[str, str]) -> dict[str, str]:
    """For a model named in an earlier manifest, which may hold its whole address."""
    return {key: public_name(value) for key, value in identity.items()}
