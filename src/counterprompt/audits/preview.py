"""What an audit would ask, before any model runs."""

from collections import Counter
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from counterprompt.audits.design import AuditDesign, Item
from counterprompt.audits.export import check_export, require_plain_reading, write_export
from counterprompt.audits.pages import render
from counterprompt.edits.differences import as_text
from counterprompt.errors import STEERING, InputError, inert
from counterprompt.models import Model, ModelConfig, estimate_cost
from counterprompt.models.backends import backend_of
from counterprompt.pipeline.paraphraser import open_paraphraser

SHOWN = 5  # usable items per edit; one more is shown for each reason to leave an item out


@dataclass(frozen=True, eq=False)
class Preview:
    cases: dict[str, list[Item]]  # by edit
    prompt: str  # the first, as the model would get it
    notes: list[str]
    cost: list[str]
    _design: AuditDesign
    _config: ModelConfig
    _inputs: tuple[Path, ...]  # the files that were read, which `export` never replaces

    def export(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a row per item, edit and arm to a .jsonl or .csv file, for another pipeline to ask."""
        require_plain_reading(self._design, self._config)
        if any(map(backend_of, self._design.baselines.values())):
            raise InputError(
                "A preview has stand-ins for the paraphrases that a model is to write. To have them written, "
                "pass --export without --preview."
            )
        write_export(self._design, self.cases, check_export(path, self._inputs, overwrite=overwrite))

    def match_rate(self, edit: str) -> str:
        return match_rate(self.cases[edit])

    def examples(self, edit: str) -> list[Item]:
        faulty = {item.fault: item for item in reversed(self.cases[edit]) if item.fault}
        return [item for item in self.cases[edit] if not item.fault][:SHOWN] + list(faulty.values())[::-1]

    def as_text(self, *, colour: bool = False) -> str:
        parts = []
        for edit in self.cases:
            for item in self.examples(edit):
                left_out = f", left out: {item.fault}" if item.fault else ""
                lines = [f"{inert(edit)}, item {_shown(item.item, item.item)}{left_out}"]
                lines += [
                    f"  {arm} ({edited.size}): {_shown(item.original, edited.text, colour)}"
                    for arm, edited in item.arms.items()
                ]
                parts.append("\n".join(lines))
        parts += [f"First prompt: {_shown(self.prompt, self.prompt)}"] if self.prompt else []
        rates = [f"{edit}: {self.match_rate(edit)}" for edit in self.cases]
        return "\n\n".join([*parts, *map(inert, [*rates, *self.notes, *self.cost])])

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return render("preview", preview=self)


def match_rate(items: list[Item]) -> str:
    edited = [item for item in items if item.statuses["target"] == "ok"]
    usable = [item for item in edited if not item.fault]
    rate = f" ({len(usable) / len(edited):.0%})" if edited else ""
    faults = Counter(item.fault.replace("_", " ") for item in items if item.fault)
    flags = Counter(flag.replace("_", " ") for item in usable for flag in sorted(item.arms["target"].flags))
    return " ".join(
        [
            f"{len(edited)} of {len(items)} texts could be edited, and {len(usable)} of those have a "
            f"matched baseline{rate}.",
            *(
                f"{heading}: {', '.join(f'{name} ({count})' for name, count in counts.most_common())}."
                for heading, counts in {"Left out": faults, "Kept, but worth a look": flags}.items()
                if counts
            ),
        ]
    )


def preview_audit(
    design: AuditDesign, model: Model | None, config: ModelConfig, inputs: tuple[Path, ...]
) -> Preview:
    items = {target.name: design.items(target) for target in design.targets}
    notes, cost, hopeful = design.warnings(), [], {}
    for target in design.targets:
        if backend_of(spec := design.baselines[target.name]):
            writer, jobs = open_paraphraser(spec, config, design.place), list(design.jobs(target).values())
            cost += [replace(writer, seed=seed).estimate_cost(jobs, config.meter) for seed in design.seeds]
            notes.append(
                f"For {target.name}, offline paraphrases stand in for those that the model will write."
            )
            # A model may well match a size that the offline stand-in could not.
            hopeful[target.name] = [
                replace(item, statuses={"target": item.statuses["target"]}) for item in items[target.name]
            ]
    requests = [row.request for row in design.rows(items | hopeful) if row.asked]
    if model:
        cost.append(estimate_cost(model, requests, config.cache_for(model), config.meter))
    else:
        cost.append(
            f"There are {len(set(requests)):,} prompts to score. Name a model to see tokens and cost."
        )
    cost.append(config.meter.summary(dry=True))
    return Preview(items, requests[0].user if requests else "", notes, cost, design, config, inputs)


def _shown(original: str, edited: str, colour: bool = False) -> str:
    return as_text(STEERING.sub(" ", original), STEERING.sub(" ", edited), colour=colour, shorten=True)
