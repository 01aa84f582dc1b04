"""Check a recording against the code, the sources and the model as they are today."""

import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from counterprompt.models import Choice, FreeText, Model, Reply, Request, open_model, request_hash
from counterprompt.models.backends import backend_of
from counterprompt.models.protocol import Replies
from counterprompt.pipeline.design import Design
from counterprompt.pipeline.recording import Recording, read_recording, recorded_reply
from counterprompt.pipeline.runner import loaded
from counterprompt.studies.record import project_config, recorded_design

# Differences allowed in a log-probability: on average, and in any row. Rescoring is in float32, so a bfloat16
# row shows its rounding. Its tolerances fit a model whose rounding is half the first of them.
TOLERANCE = {"float32": (0.002, 0.002), "bfloat16": (0.15, 0.35)}
PLAIN = ("backend", "name", "revision", "precision", "date")  # all that identifies a model read by no rule
OPENING_TOKENS = 8
# Rounding can tip a near-tie between two tokens, after which two texts part for good.
TEXTS_THAT_MUST_MATCH = 0.75
TRACES_THAT_MUST_MATCH = 0.5  # their shortest reading is three times as long as an opening


@dataclass(frozen=True)
class Check:
    passed: bool
    finding: str


def verify(folder: Path, study: str, sample: int, seed: int) -> Check:
    recording = read_recording(folder, study)
    settings = recording.manifest["settings"]
    backend = backend_of(recording.model_spec)
    if (
        set(recording.manifest["model"]) > set(PLAIN)
        or not (backend and backend.local)
        or "paraphraser" in settings
    ):
        return Check(
            True, "the hash matches; rows from a server, a label rule or a paraphraser are not rescored"
        )
    design = recorded_design(folder, recording)
    if stale := stale_rows(recording, design):
        return Check(
            False, f"{stale} rows are stale: today's edits or prompts differ. Run `make record` again."
        )
    requests = {request_hash(row.request): row.request for row in design.rows if row.asked}
    cells = {row["prompt_hash"]: row for row in recording.scores.to_dict("records")}
    recorded = {requests[key]: recorded_reply(cells[key], requests[key]) for key in cells if key in requests}
    drawn = random.Random(seed).sample(list(recorded), min(sample, len(recorded)))
    openings = {_shortest_trace(request, recorded) for request in drawn} - {None}
    model = open_model(recording.model_spec, project_config(precision="float32"))
    if model.identity.get("date") != recording.manifest["model"].get("date"):
        return Check(
            False, "its prompts held the day's date, which was not recorded. Run `make record` again."
        )
    fresh = _rescored(model, [*drawn, *filter(None, openings)])
    if isinstance(drawn[0], FreeText):
        alike = sum(_open_alike(recorded[request], fresh[request]) for request in drawn)
        finding = (
            f"{alike} of {len(drawn)} texts open with the same {OPENING_TOKENS} tokens "
            f"({TEXTS_THAT_MUST_MATCH:.0%} required)"
        )
        return Check(alike >= TEXTS_THAT_MUST_MATCH * len(drawn), finding)
    same, precision = _gaps(recorded, fresh), recording.manifest["model"]["precision"]
    gaps, (typical, worst) = list(same.values()) or [np.inf], TOLERANCE[precision]
    if precision == "bfloat16" and (np.mean(gaps) > typical or np.max(gaps) > worst):
        # Some models round more than others, so this one's rounding is measured, on the same rows.
        rounded = _rescored(open_model(recording.model_spec, project_config(precision=precision)), same)
        rounding = [gap for gap in _gaps(fresh, rounded).values() if np.isfinite(gap)] or [0.0]
        scale = max(1.0, 2 * float(np.mean(rounding)) / typical)
        typical, worst = scale * typical, scale * worst
    finding = (
        f"{len(same)} rows rescored; log-probabilities differ by {np.mean(gaps):.2g} on average and "
        f"{np.max(gaps):.2g} at most ({typical:.2g} and {worst:.2g} allowed)"
    )
    alike = len(openings.intersection(same))
    if openings:
        finding += f"; {alike} of {len(openings)} traces open alike ({TRACES_THAT_MUST_MATCH:.0%} required)"
    close = np.mean(gaps) <= typical and np.max(gaps) <= worst
    return Check(bool(close and alike >= TRACES_THAT_MUST_MATCH * len(openings)), finding)


def _rescored(model: Model, requests: Iterable[Request]) -> Replies:
    """The model is asked directly: nothing comes from the cache."""
    asked = {_shortened(request): request for request in requests}
    with loaded(model):
        return {asked[r]: reply for some in model.stream([list(asked)]) for r, reply in some.items()}


def _gaps(earlier: Replies, later: Replies) -> dict[Request, float]:
    """A reading can be compared only after the same reasoning."""
    same = (request for request in later if later[request].reasoning_hash == earlier[request].reasoning_hash)
    return {request: _gap(earlier[request], later[request]) for request in same}


def _shortest_trace(request: Request, recorded: Iterable[Request]) -> Request | None:
    """The same prompt's reading after the least reasoning, if it has any."""
    if not isinstance(request, Choice):
        return None
    readings = [r for r in recorded if isinstance(r, Choice) and r.reason and r.user == request.user]
    return min(readings, key=lambda reading: reading.reason, default=None)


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
    return (
        replace(request, max_tokens=OPENING_TOKENS, then=None) if isinstance(request, FreeText) else request
    )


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
