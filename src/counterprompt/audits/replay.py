"""An audit's items as they were recorded, whatever the edits would make of the same texts today."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from counterprompt.audits.design import AuditDesign, Item
from counterprompt.audits.targets import Target
from counterprompt.edits import Edit, make_edit
from counterprompt.errors import InputError
from counterprompt.models import request_hash
from counterprompt.models.backends import backend_of
from counterprompt.pipeline.replay import NOT_RECORDED, Cells, Replay, public_identity, refusal


@dataclass(frozen=True)
class ReplayedEdit:
    replay: Replay
    design: AuditDesign
    target: Target

    def __post_init__(self) -> None:
        if self.replay.is_framing:
            raise InputError(f"{self.replay.path} is a framing audit. Replay it with counterprompt framing.")

    @property
    def baseline(self) -> str:
        return self.design.baselines[self.target.name]

    @property
    def described_baseline(self) -> str | Mapping[str, str]:
        recorded = self.recorded_baseline
        return public_identity(recorded) if self.written and isinstance(recorded, Mapping) else self.baseline

    @property
    def written(self) -> bool:
        """Whether a model wrote the paraphrases. A replay never opens it."""
        return bool(backend_of(self.baseline))

    @property
    def recorded_baseline(self) -> str | Mapping[str, str] | None:
        """A model's identity, or a name. None if this edit was not recorded."""
        for edit in self.replay.settings["edits"]:
            described = edit if isinstance(edit, dict) else {"name": edit, "baseline": "offline"}
            if described["name"] == self.target.name:
                return described["baseline"]
        return None

    def differences(self) -> list[str]:
        """What the recorded run had, where this call has something else."""
        settings, baseline = self.replay.settings, self.recorded_baseline
        if baseline is None:
            return [f"no edit {self.target.name}"]
        name = baseline if isinstance(baseline, str) else "{backend}:{name}".format(**baseline)
        given = self.baseline if name.startswith("column:") else self.baseline[: len(name) + 1].rstrip("@")
        found = [f"--baseline {name} for {self.target.name}"] if given != name else []
        if self.design.paraphrases > settings["paraphrases"]:
            found.append(f"--paraphrases {settings['paraphrases']}")
        found += [f"no --keep {flag}" for flag in self.design.keep if flag not in settings["keep"]]
        chosen = {"seed": self.design.seed, "place": self.design.place}
        return found + [f"--{key} {settings[key]}" for key, value in chosen.items() if value != settings[key]]

    def all_differences(self) -> list[str]:
        """With the parts of the question that were others, as far as the manifest tells."""
        settings, asked = self.replay.settings, self.design.prompt
        prompt = settings.get("prompt")
        had: dict[str, Any] = dict(prompt) if isinstance(prompt, dict) else {"user": prompt}
        had["options"] = tuple(settings.get("options", ())) or None
        names = {"user": "another --prompt", "system": "another --system", "lead": "another --lead"}
        names["options"] = f"--options {','.join(had['options'] or ())}"
        other = [
            said
            for part, said in names.items()
            if had.get(part) not in (None, getattr(asked, part, had.get(part)))
        ]
        return other + self.differences()

    def items(self) -> list[Item]:
        """An item that was not recorded is made anew, and is answered only if its very prompts were asked."""
        if (differences := self.differences()) and self.written:
            raise refusal("These paraphrases", differences)
        today = self.design.items(self.target)
        if differences:
            return today
        texts = self.replay.texts("edit", "item", "arm", "text").to_numpy()
        stored = {(item, arm): text for edit, item, arm, text in texts if edit == self.target.name}
        recorded: dict[str, dict[str, Cells]] = defaultdict(dict)
        for row in self.replay.scores[self.replay.scores["edit"] == self.target.name].to_dict("records"):
            if row["prompt_hash"]:
                recorded[row["item"]][row["arm"]] = row | {"text": stored.get((row["item"], row["arm"]))}
        # The original's hash covers text, prompt and options. Ids may differ: a list is numbered as it comes.
        by_hash = {rows["original"]["prompt_hash"]: rows for rows in recorded.values()}
        keys = [self._hash(item, item.original) for item in today]
        partial = not self.replay.is_audit and not by_hash.keys().isdisjoint(keys)
        columns = self.design.own_baselines(self.target)
        items = []
        for n, (item, key) in enumerate(zip(today, keys, strict=True)):
            own = recorded.get(item.item)
            if rows := own if own and own["original"]["prompt_hash"] == key else by_hash.get(key):
                items.append(self._as_recorded(item, rows, columns[n] if columns else None))
            elif partial and not (own or item.fault):
                items.append(replace(item, statuses=item.statuses | {"target": NOT_RECORDED}))
            else:
                items.append(item)
        return items

    def warnings(self, items: list[Item]) -> list[str]:
        warnings = []
        pairs = zip(items, self.target.edits, strict=True)
        if not self.target.by_rule and (n := sum(c.arms["target"].text != edit.text for c, edit in pairs)):
            warnings.append(
                f"The edit {self.target.name} now makes something else of {n} texts. This replay reports the "
                "edit as it was recorded: name a model to test the new one."
            )
        if n := sum(len(item.hashes) for item in items):
            warnings.append(
                f"{n} edited texts were not stored, and today's edits make others. Their recorded answers "
                "are used, but the texts cannot be shown."
            )
        return warnings

    def _hash(self, item: Item, text: str) -> str:
        return request_hash(self.design.request(item, text))

    def _as_recorded(self, today: Item, rows: Mapping[str, Cells], own_baseline: str | None) -> Item:
        made = {arm: edit.text for arm, edit in today.arms.items()}
        supplied = {"target": made["target"]} if self.target.name.startswith("column:") else {}
        supplied |= made if self.target.neutral else {}
        supplied |= {} if own_baseline is None else {"baseline": own_baseline}
        if any(
            self._hash(today, supplied[arm]) != rows[arm]["prompt_hash"] for arm in supplied.keys() & rows
        ):
            return today  # a column is the user's data, and no rule that may have changed
        arms, hashes = {}, {}
        statuses: dict[str, str] = {}
        for arm in ("target", *self.design.baseline_arms(self.target)):
            if (row := rows.get(arm)) is None or statuses.get("target", "ok") != "ok":
                break
            key = row["prompt_hash"]
            candidates = (text for text in (row["text"], (made | supplied).get(arm)) if text is not None)
            text = next((text for text in candidates if self._hash(today, text) == key), None)
            if text is None:
                hashes[arm] = key
                position = float(row["position"]) if row.get("position") else None
            else:
                position = make_edit(today.original, text).position
            direction = int(float(row["direction"] or 0)) if arm == "target" else 0
            if arm == "target" and text == made[arm] and not self.target.by_rule:
                direction = today.arms[arm].direction
            changed, flags = key != rows["original"]["prompt_hash"], frozenset(row["flags"].split())
            arms[arm] = Edit(text or "", changed, int(row["size"]), flags, direction, position)
            unasked = row["status"] == NOT_RECORDED
            statuses[arm] = NOT_RECORDED if unasked else self.design.status(today.original, arms[arm])
        return replace(today, arms=arms, statuses=statuses, hashes=hashes)
