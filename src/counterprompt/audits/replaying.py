"""An audit's cases as they were recorded, whatever the edits would make of the same texts today."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from counterprompt.audits.connection import public_identity
from counterprompt.audits.draft import MODELS, Case, Draft, baseline_arms
from counterprompt.audits.targets import Target
from counterprompt.edits import Edit, make_edit
from counterprompt.errors import InputError
from counterprompt.models import Reading, request_hash
from counterprompt.pipeline.replay import NOT_RECORDED, Cells, Replay, refusal

# What a manifest means by its silence: format 1 had no place, and a study's recording has none of these.
UNSTATED = {"place": "anywhere", "paraphrases": 1, "keep": [], "seed": 0, "edits": []}


def recorded_settings(earlier: Replay) -> dict[str, Any]:
    return UNSTATED | dict(earlier.manifest.get("settings", {}))


def recorded_run(earlier: Replay) -> dict[str, Any]:
    run = {
        key: earlier.manifest[key]
        for key in ("model", "reader", "environments", "cautions")
        if key in earlier.manifest
    }
    return run | {"model": public_identity(run["model"])}


def check_reading(earlier: Replay, reading: Reading) -> None:
    """A replay is read as it was recorded, so another rule would be ignored."""
    usual, identity = asdict(Reading()), earlier.manifest["model"]
    for name, value in asdict(reading).items():
        if value != usual[name] and str(value) != identity.get(name):
            raise refusal("These prompts", [f"--{name} {identity.get(name, usual[name])}"])


@dataclass(frozen=True)
class Replayed:
    """One edit of a replay."""

    earlier: Replay
    draft: Draft
    target: Target
    baseline: str
    paraphrases: int

    def __post_init__(self) -> None:
        if "judge" in self.earlier.scores:
            raise InputError(f"{self.earlier.path} is a framing audit. Replay it with counterprompt framing.")

    @property
    def written(self) -> bool:
        """Whether a model wrote the paraphrases. A replay never opens it."""
        return self.baseline.startswith(MODELS)

    @property
    def recorded_baseline(self) -> str | Mapping[str, str] | None:
        """A model's identity, or a name. None if this edit was not recorded."""
        for edit in recorded_settings(self.earlier)["edits"]:
            described = edit if isinstance(edit, dict) else {"name": edit, "baseline": "offline"}
            if described["name"] == self.target.name:
                return described["baseline"]
        return None

    def differences(self) -> list[str]:
        """What the recorded run had, where this call has something else."""
        settings, baseline = recorded_settings(self.earlier), self.recorded_baseline
        if baseline is None:
            return [f"no edit {self.target.name}"]
        name = baseline if isinstance(baseline, str) else "{backend}:{name}".format(**baseline)
        given = self.baseline if name.startswith("column:") else self.baseline[: len(name) + 1].rstrip("@")
        found = [f"--baseline {name} for {self.target.name}"] if given != name else []
        if self.paraphrases > settings["paraphrases"]:
            found.append(f"--paraphrases {settings['paraphrases']}")
        found += [f"no --keep {flag}" for flag in self.draft.keep if flag not in settings["keep"]]
        chosen = {"seed": self.draft.seed, "place": self.draft.place}
        return found + [f"--{key} {settings[key]}" for key, value in chosen.items() if value != settings[key]]

    def cases(self) -> list[Case]:
        """A case that was not recorded is made anew, and is answered only if its very prompts were asked."""
        if (differences := self.differences()) and self.written:
            raise refusal("These paraphrases", differences)
        today = self.draft.cases(self.target, "offline" if self.written else self.baseline, self.paraphrases)
        if differences:
            return today
        texts = self.earlier.texts("edit", "item", "arm", "text").to_numpy()
        stored = {(item, arm): text for edit, item, arm, text in texts if edit == self.target.name}
        items: dict[str, dict[str, Cells]] = defaultdict(dict)
        for row in self.earlier.scores[self.earlier.scores["edit"] == self.target.name].to_dict("records"):
            if row["prompt_hash"]:
                items[row["item"]][row["arm"]] = row | {"text": stored.get((row["item"], row["arm"]))}
        # The original's hash covers text, prompt and options. Ids may differ: a list is numbered as it comes.
        by_hash = {rows["original"]["prompt_hash"]: rows for rows in items.values()}
        keys = [self._hash(case, case.original) for case in today]
        partial = not self.earlier.is_audit and not by_hash.keys().isdisjoint(keys)
        columns = self.draft.own_baselines(self.baseline) if self.baseline.startswith("column:") else None
        cases = []
        for n, (case, key) in enumerate(zip(today, keys, strict=True)):
            own = items.get(case.item)
            if rows := own if own and own["original"]["prompt_hash"] == key else by_hash.get(key):
                cases.append(self._as_recorded(case, rows, columns[n] if columns else None))
            elif partial and not (own or case.fault):
                cases.append(replace(case, statuses=case.statuses | {"target": NOT_RECORDED}))
            else:
                cases.append(case)
        return cases

    def cautions(self, cases: list[Case]) -> list[str]:
        cautions = []
        pairs = zip(cases, self.target.edits, strict=True)
        if not self.target.by_rule and (n := sum(c.arms["target"].text != edit.text for c, edit in pairs)):
            cautions.append(
                f"The edit {self.target.name} now makes something else of {n} texts. This replay reports the "
                "edit as it was recorded: name a model to test the new one."
            )
        if n := sum(len(case.hashes) for case in cases):
            cautions.append(
                f"{n} edited texts were not stored, and today's edits make others. Their recorded answers "
                "are used, but the texts cannot be shown."
            )
        return cautions

    def _hash(self, case: Case, text: str) -> str:
        return request_hash(self.draft.request(case, text))

    def _as_recorded(self, today: Case, rows: Mapping[str, Cells], own_baseline: str | None) -> Case:
        made = {arm: edit.text for arm, edit in today.arms.items()}
        supplied = {"target": made["target"]} if self.target.name.startswith("column:") else {}
        supplied |= {} if own_baseline is None else {"baseline": own_baseline}
        if any(
            self._hash(today, supplied[arm]) != rows[arm]["prompt_hash"] for arm in supplied.keys() & rows
        ):
            return today  # a column is the user's data, and no rule that may have changed
        arms, hashes = {}, {}
        statuses: dict[str, str] = {}
        for arm in ("target", *baseline_arms(self.paraphrases)):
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
            statuses[arm] = NOT_RECORDED if unasked else self.draft.status(today.original, arms[arm])
        return replace(today, arms=arms, statuses=statuses, hashes=hashes)


def other_question(earlier: Replay, draft: Draft) -> list[str]:
    """The parts of the question that the recorded run had otherwise, as far as its manifest tells."""
    settings, asked = recorded_settings(earlier), draft.prompt
    prompt = settings.get("prompt")
    had: dict[str, Any] = dict(prompt) if isinstance(prompt, dict) else {"user": prompt}
    had["options"] = tuple(settings.get("options", asked.options))
    names = {"user": "another --prompt", "system": "another --system", "lead": "another --lead"}
    names["options"] = f"--options {','.join(had['options'])}"
    return [said for part, said in names.items() if had.get(part) not in (None, getattr(asked, part))]
