"""Check a recording against the code, the sources and the model as they are today."""

import random
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from counterprompt.models import Choice, FreeText, Reply, Request, open_model, request_hash
from counterprompt.records.design import Design
from counterprompt.records.recording import Recording, read_recording, recorded_reply
from counterprompt.studies.scoring import open_cache, study_design

# Differences allowed in a log-probability: on average, and in any row. Rescoring is in float32, so a bfloat16
# row shows its rounding, whose standard deviation reaches 0.07.
TOLERANCE = {"float32": (0.002, 0.002), "bfloat16": (0.15, 0.35)}
PLAIN = ("backend", "name", "revision", "precision")  # all that identifies a model read at its next token
OPENING_TOKENS = 8
# Rounding can tip a near-tie between two tokens, after which two texts part for good.
TEXTS_THAT_MUST_MATCH = 0.75


@dataclass(frozen=True)
class Check:
    passed: bool
    finding: str


def verify(folder: Path, study: str, sample: int, seed: int) -> Check:
    recording = read_recording(folder, study)
    settings = recording.manifest["settings"]
    if (
        set(recording.manifest["model"]) > set(PLAIN)
        or recording.model_spec[:3] != "hf:"
        or "paraphraser" in settings
    ):
        return Check(
            True, "the hash matches; rows from a server, a label rule or a paraphraser are not rescored"
        )
    design = study_design(study, folder, settings.get("limit"), settings.get("seed", 0))
    if stale := stale_rows(recording, design):
        return Check(
            False, f"{stale} rows are stale: today's edits or prompts differ. Run `make record` again."
        )
    requests = {request_hash(row.request): row.request for row in design.rows}
    rows = random.Random(seed).sample(recording.scores.to_dict("records"), min(sample, len(recording.scores)))
    recorded = [(request := requests[row["prompt_hash"]], recorded_reply(row, request)) for row in rows]
    # The model is asked directly, and one prompt at a time: nothing comes from the cache.
    model = open_model(recording.model_spec, open_cache(), precision="float32")
    pairs = [(reply, *next(model.stream([[_shortened(request)]])).values()) for request, reply in recorded]
    model.release()
    if isinstance(recorded[0][0], Choice):
        gaps = [_gap(*pair) for pair in pairs]
        typical, worst = TOLERANCE[recording.manifest["model"]["precision"]]
        finding = (
            f"{len(gaps)} rows rescored; log-probabilities differ by {np.mean(gaps):.2g} on average and "
            f"{np.max(gaps):.2g} at most ({typical} and {worst} allowed)"
        )
        return Check(bool(np.mean(gaps) <= typical and np.max(gaps) <= worst), finding)
    alike = sum(_open_alike(*pair) for pair in pairs)
    finding = (
        f"{alike} of {len(pairs)} texts open with the same {OPENING_TOKENS} tokens "
        f"({TEXTS_THAT_MUST_MATCH:.0%} required)"
    )
    return Check(alike >= TEXTS_THAT_MUST_MATCH * len(pairs), finding)


def stale_rows(recording: Recording, design: Design) -> int:
    """Rows that today's code would not produce, or would add to the recorded items."""
    keys = [key for key in ("item", "edit", "task", "system", "arm") if key in recording.scores]
    recorded = set(recording.scores[[*keys, "prompt_hash"]].itertuples(index=False, name=None))
    items = set(recording.scores["item"])
    wanted = {
        (*(row.labels[key] for key in keys), request_hash(row.request))
        for row in design.rows
        if row.labels["item"] in items
    }
    return max(len(recorded - wanted), len(wanted - recorded))


def _shortened(request: Request) -> Request:
    return replace(request, max_tokens=OPENING_TOKENS) if isinstance(request, FreeText) else request


def _gap(recorded: Reply, fresh: Reply) -> float:
    if recorded.text:  # the answer column names an option that is not the likeliest
        return np.inf
    if not (recorded.probabilities and fresh.probabilities):
        return 0.0 if recorded.status == fresh.status else np.inf
    before = np.array([*recorded.probabilities.values(), recorded.mass], float)
    after = np.array([*fresh.probabilities.values(), fresh.mass], float)
    return float(np.abs(np.log((before + 1e-30) / (after + 1e-30))).max())


def _open_alike(recorded: Reply, fresh: Reply) -> bool:
    if fresh.status == "cut_off":
        return (recorded.text or "").startswith(fresh.text or "")
    return recorded.text == fresh.text
