"""An earlier run, as a model: it answers what that run asked, and refuses the rest.

An audit passes its design through `as_recorded`, which puts the recorded
arms in place of whatever today's edits would make of the same texts.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from counterprompt.audits.design import FAULTS, AuditDesign
from counterprompt.audits.items import NEUTRAL, Item
from counterprompt.audits.targets import Target
from counterprompt.comparison.tables import NOT_SCORED
from counterprompt.edits import Edit, edit_position
from counterprompt.errors import InputError, argument, notify
from counterprompt.io.spreadsheets import read_as_written
from counterprompt.models import Model, ModelConfig, Reading, Request, request_hash
from counterprompt.models.backends import backend_of, require_backend
from counterprompt.models.protocol import READER, Replies, Usage
from counterprompt.pipeline.recording import public_identity, read_recording, recorded_reply

NOT_RECORDED = "not_recorded"  # the status of an item that a study's recording does not hold
# Defaults for the settings that an older manifest, or a study's, lacks.
UNSTATED = {"place": "anywhere", "paraphrases": 1, "keep": [], "seed": 0, "edits": []}
Cells = dict[str, Any]


class Replay(Model):
    """`name` is an audit's folder, or any recording's table."""

    cached, already_read, language_model = False, True, False

    def __init__(self, name: str) -> None:
        path = Path(name).expanduser()
        path = path / "scores.csv" if path.is_dir() else path.with_suffix(".csv") if path.exists() else path
        if not (path.exists() and path.with_suffix(".json").exists()):
            where = "that address" if "://" in name else path  # an address may hold a key
            raise InputError(f"There is nothing to replay at {where}. Name the folder of an earlier audit.")
        self.path, self.manifest = path, read_recording(path.parent, path.stem).manifest
        self.scores = read_as_written(path)  # every cell as text
        self.settings: dict[str, Any] = UNSTATED | self.manifest.get("settings", {})
        self.identity = public_identity(self.manifest["model"])
        # An audit has rows for every item. A study's recording leaves out those that it could not use.
        self.is_audit = self.manifest.get("study") == "scores"
        beside = ["texts.csv", "tests.json"] if self.is_audit else []
        self.files = [path, path.with_suffix(".json"), *map(path.with_name, beside)]

    def describe(self) -> dict[str, Any]:
        kept = {key: self.manifest.get(key) for key in ("reader", "environments", "cautions")}
        return {"model": dict(self.identity)} | {key: value for key, value in kept.items() if value}

    def estimate(self, requests: Sequence[Request]) -> list[Usage]:
        return []

    def stream(self, groups: Sequence[Sequence[Request]]) -> Iterator[Replies]:
        self.require(requests := [request for group in groups for request in group])
        yield {request: recorded_reply(self._rows[request_hash(request)], request) for request in requests}

    def require(self, requests: Sequence[Request], differences: Sequence[str] = ()) -> None:
        """`differences` are the settings that the recorded run had otherwise, to explain a refusal."""
        keys = set(map(request_hash, requests))
        if missing := keys - self._rows.keys():
            raise refusal(f"{len(missing)} of these {len(keys)} prompts", differences)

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
        numbers = [name for name in self.scores if name in {"mass", "reasoning_tokens"} or name[:2] == "p_"]
        rows = {}
        for row in self.scores.to_dict("records"):
            unasked = {NOT_SCORED, NOT_RECORDED, *FAULTS, *row.get("flags", "").split()}
            if row.get("answer") or row.get("text") or row["status"] not in unasked:
                # A written reply in which no answer was found is still a reply.
                status = "ok" if row["status"] in {*unasked, "no_answer"} else row["status"]
                read = {name: float(row[name]) if row[name] else None for name in numbers}
                rows[row["prompt_hash"]] = row | read | {"status": status}
        return rows


def open_model(name: str, config: ModelConfig) -> Replay:
    replay = Replay(name)
    # A replay is read as it was recorded, so another rule would be ignored.
    for rule, value in vars(config.reading).items():
        if value != getattr(Reading, rule) and str(value) != replay.identity.get(rule):
            recorded = type(value)(replay.identity.get(rule, getattr(Reading, rule)))
            raise refusal("These prompts", [argument(rule, recorded)])
    # Said aside, so that the result stays the recorded one.
    if replay.manifest.get("reader", 1) < READER and replay.identity["backend"] == "openai":
        notify(
            f"{replay.path} was read by an earlier answer reader, which could mistake a reply that "
            "named several options. A replay repeats its labels: name the model to have them read anew."
        )
    return replay


def refusal(prompts: str, causes: Sequence[str]) -> InputError:
    cause = f"It had {'; '.join(dict.fromkeys(causes))}." if causes else "Its texts were not these."
    return InputError(
        f"{prompts} were not asked in the recorded run, so they cannot be replayed. {cause} "
        "Repeat its call, or name a model."
    )


def as_recorded(design: AuditDesign) -> AuditDesign:
    """The design with the recorded arms and a judge's labels, if its model is a replay. Else as it is."""
    options, spec = design.options, design.options["model"]
    if not (isinstance(spec, str) and spec.startswith("replay:")):
        return design
    require_backend(spec)
    old = Replay(spec.removeprefix("replay:"))
    if "edit" not in old.scores:
        raise InputError(
            f"{old.path} is a framing audit, or another table without edits. Replay it as it was made."
        )
    design = replace(design, place=options["place"] or old.settings["place"])
    targets, items, differences = [], {}, list(_other_question(design, old))
    for target in design.targets:
        differences += (own := list(_other_edit(design, target, old)))
        if own and backend_of(target.baseline):  # a replay never opens the model that wrote them
            raise refusal("These paraphrases", own)
        # An item that is made anew is answered only if its very prompts were asked.
        items[target.name] = design.arms(target) if own else list(_items(design, target, old))
        targets.append(target if own else _target(target, items[target.name], old))
    outcome = design.outcome
    if outcome.judge and old.settings.get("extract") == outcome.described:
        labels = old.scores.query("text != ''").groupby("prompt_hash")[["answer", "status"]].first()
        outcome = replace(outcome, labels=labels)
    inputs = (*design.inputs, *(path.absolute() for path in old.files))
    plain = {name: [replace(item, arms=item.compared) for item in own] for name, own in items.items()}
    design = replace(design, targets=targets, items=plain, controlled=items, outcome=outcome, inputs=inputs)
    old.require([row.request for row in design.rows() if row.asked], differences)
    return design


def _recorded_baseline(target: Target, old: Replay) -> str | Mapping[str, str] | None:
    """A model's identity, or a name. None if this edit was not recorded."""
    edits = [e if isinstance(e, dict) else {"name": e, "baseline": "offline"} for e in old.settings["edits"]]
    return next((edit["baseline"] for edit in edits if edit["name"] == target.name), None)


def _other_question(design: AuditDesign, old: Replay) -> Iterator[str]:
    prompt = old.settings.get("prompt")
    for part, had in (prompt if isinstance(prompt, dict) else {"user": prompt}).items():
        if had not in (None, getattr(design.prompt, part, had)):
            yield f"another {argument('prompt' if part == 'user' else part)}"
    if (had := tuple(old.settings.get("options", ()))) and had != design.outcome.options:
        yield argument("options", ",".join(had))


def _other_edit(design: AuditDesign, target: Target, old: Replay) -> Iterator[str]:
    settings, baseline = old.settings, _recorded_baseline(target, old)
    if baseline is None:
        yield f"no edit {target.name}"
        return
    name = baseline if isinstance(baseline, str) else "{backend}:{name}".format(**baseline)
    if name != (target.baseline if target.own else target.baseline[: len(name) + 1].rstrip("@")):
        yield f"{argument('baseline', name)} for {target.name}"
    if design.options["paraphrases"] > settings["paraphrases"]:
        yield argument("paraphrases", settings["paraphrases"])
    yield from (
        f"no {argument('keep', flag)}" for flag in design.options["keep"] if flag not in settings["keep"]
    )
    chosen = {"seed": design.options["seed"], "place": design.place}
    yield from (argument(name, settings[name]) for name, value in chosen.items() if value != settings[name])


def _items(design: AuditDesign, target: Target, old: Replay) -> Iterator[Item]:
    texts = old.texts("edit", "item", "arm", "text").to_numpy()
    stored = {(item, arm): text for edit, item, arm, text in texts if edit == target.name}
    recorded: dict[str, dict[str, Cells]] = defaultdict(dict)
    for row in old.scores[old.scores["edit"] == target.name].to_dict("records"):
        if row["prompt_hash"]:
            recorded[row["item"]][row["arm"]] = row | {"text": stored.get((row["item"], row["arm"]))}
    # The original's hash covers text, prompt and options. Ids may differ: a list is numbered as it comes.
    by_hash = {rows["original"]["prompt_hash"]: rows for rows in recorded.values()}
    today = [_with_stored_articles(item, stored) if target.fillers else item for item in design.arms(target)]
    keys = [request_hash(design.request(item, item.original)) for item in today]
    partial = not old.is_audit and not by_hash.keys().isdisjoint(keys)
    for n, (item, key) in enumerate(zip(today, keys, strict=True)):
        own = recorded.get(item.item)
        if rows := own if own and own["original"]["prompt_hash"] == key else by_hash.get(key):
            given = [] if target.baseline == "sentence" else [edits[n].text for edits in target.own]
            columns = dict(zip(design.baseline_arms(target), given, strict=False))
            yield _item(design, target, item, rows, columns, old.settings["keep"])
        elif partial and not (own or item.fault):
            yield replace(item, statuses=item.statuses | {"target": NOT_RECORDED})
        else:
            yield item


def _with_stored_articles(item: Item, stored: Mapping[tuple[str, str], str]) -> Item:
    """A factor's template is filled by us, and a saved audit may have had "a" where we now put "an"."""
    text = stored.get((item.item, "original"), "")
    plain = {re.sub(r"\b([Aa])n\b", r"\1", one) for one in (text, item.original)}
    return replace(item, original=text) if len(plain) == 1 else item


def _item(
    design: AuditDesign,
    target: Target,
    today: Item,
    rows: Mapping[str, Cells],
    columns: Cells,
    kept: list[str],
) -> Item:
    def was_asked(arm: str, text: str | None) -> bool:
        return text is not None and request_hash(design.request(today, text)) == rows[arm]["prompt_hash"]

    made = {arm: edit.text for arm, edit in today.arms.items()} | columns
    users_own = {*columns, *(["target"] if target.name.startswith("column:") else [])}
    if not all(was_asked(arm, made[arm]) for arm in users_own & rows.keys()):
        return today  # a column is the user's data, and no rule that may have changed
    item = replace(today, arms={}, statuses={}, hashes={}, toward=rows["original"].get("toward") or None)
    for arm in ("target", *design.baseline_arms(target), *(arm for arm in rows if arm.startswith(NEUTRAL))):
        if (row := rows.get(arm)) is None or item.statuses.get("target", "ok") != "ok":
            continue
        text = next((text for text in (row["text"], made.get(arm)) if was_asked(arm, text)), None)
        if text is None:
            item.hashes[arm] = row["prompt_hash"]
            position = float(row["position"]) if row.get("position") else None
        else:
            position = edit_position(today.original, text)
        direction = int(float(row["direction"] or 0)) if arm == "target" else 0
        if arm == "target" and text == made[arm] and not target.by_rule:
            direction = today.arms[arm].direction
        changed = row["prompt_hash"] != rows["original"]["prompt_hash"]
        flags = frozenset(row["flags"].split())
        item.arms[arm] = Edit(text or "", changed, int(row["size"]), flags, direction, position)
        # A flag that left no item out then leaves none out now, unless the user has ceased to keep it.
        dropped = (flags | (set() if changed else {"unchanged"})) & set(kept) - set(design.options["keep"])
        faults = {row["status"], *dropped}
        item.statuses[arm] = next((fault for fault in (NOT_RECORDED, *FAULTS) if fault in faults), "ok")
    return item


def _target(target: Target, items: list[Item], old: Replay) -> Target:
    baseline, rows = _recorded_baseline(target, old), old.scores[old.scores["edit"] == target.name]
    wording = next(iter(rows.get("wording", [])), "")
    return replace(
        target,
        same_words=wording == "same" or (wording != "varied" and target.same_words),
        rewrites=wording == "rewritten",
        fillers=target.fillers[: rows["arm"].nunique() - 2],
        writer=public_identity(baseline) if isinstance(baseline, Mapping) else None,
        warnings=(*_warnings(target, items), *target.warnings),
    )


def _warnings(target: Target, items: list[Item]) -> Iterator[str]:
    pairs = zip(items, target.edits, strict=True)
    if not target.by_rule and (n := sum(item.arms["target"].text != edit.text for item, edit in pairs)):
        yield (
            f"The edit {target.name} now makes something else of {n} texts. This replay reports the "
            "edit as it was recorded: name a model to test the new one."
        )
    if n := sum(len(item.hashes.keys() & item.compared) for item in items):
        yield (
            f"{n} edited texts were not stored, and today's edits make others. Their recorded answers "
            "are used, but the texts cannot be shown."
        )
