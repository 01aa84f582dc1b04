"""A saved framing audit. Its table holds labels and not replies, so it is read whole."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from counterprompt.audits.framing.agreement import CHANCES
from counterprompt.audits.framing.design import RESTATED, Framing
from counterprompt.audits.framing.labels import KEYS
from counterprompt.audits.replay import Replay, refusal
from counterprompt.errors import InputError
from counterprompt.models import request_hash
from counterprompt.pipeline.recording import public_identity, public_name


def stored_audit(
    replay: Replay, design: Framing, judges: Sequence[str], max_tokens: int | None
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """The scores, texts and manifest of the design's items, if the saved audit asked what the design asks."""
    if "judge" not in replay.scores:
        raise InputError(f"{replay.path} is no framing audit. Name the folder of one.")
    identities = {public_name(name): public_identity(one) for name, one in replay.manifest["judges"].items()}
    if not set(judges) <= identities.keys():
        raise refusal("These labels", [f"the judges {', '.join(identities) or 'none'}"])
    settings = replay.manifest["settings"]
    advice = {name: design.systems[name] for name in design.systems.keys() - design.placebos.values()}
    # An audit of format 1 put a fixed sentence after each system prompt.
    if not all(settings["systems"].get(name, "\0").startswith(text) for name, text in advice.items()):
        raise refusal("These system prompts", [f"the prompts {', '.join(settings['systems'])}"])
    systems = {name: text for name, text in settings["systems"].items() if name != RESTATED}
    limit = max_tokens or settings["max_tokens"]  # a call that names none had the default of its day
    rows = replace(design, systems=systems, prompt=settings["prompt"], max_tokens=limit).answer_rows({})
    stored = set(replay.scores[["item", "prompt_hash"]].itertuples(index=False, name=None))
    if any(row.asked and (row.labels["item"], request_hash(row.request)) not in stored for row in rows):
        raise refusal("These prompts", ["other evidence, questions, length, temperature or seed"])

    scores = replay.scores[replay.scores["item"].isin(list(design.items))]
    numbers = {
        name: scores[name].map(lambda x: float(x or "nan")) for name in scores.filter([*CHANCES, "mass"])
    }
    texts = replay.texts(*KEYS, "question", "text", "status")
    manifest = replay.describe() | {"judges": identities, "settings": dict(settings)}
    statuses = [design.faults.get(item, status) for item, status in scores[["item", "status"]].to_numpy()]
    scores = scores.assign(judge=scores["judge"].map(public_name), status=statuses, **numbers)
    return scores, texts[texts["item"].isin(list(design.items))], manifest
