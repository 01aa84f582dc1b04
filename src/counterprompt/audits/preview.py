"""What an audit would ask, before any model runs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike

from counterprompt.audits.design import AuditDesign
from counterprompt.audits.export import check_export, write_export
from counterprompt.audits.items import Item
from counterprompt.audits.pages import render
from counterprompt.edits.differences import as_text
from counterprompt.errors import STEERING, InputError, argument, inert
from counterprompt.models import Model, estimate_cost
from counterprompt.models.backends import backend_of
from counterprompt.stats.fixed_words import NEUTRAL_ARMS, NEUTRAL_ITEMS

SHOWN = 5  # usable items per edit; one more is shown for each reason to leave an item out


@dataclass(frozen=True, eq=False)
class Preview:
    _design: AuditDesign
    prompt: str = ""  # the first, as the model would get it
    notes: Sequence[str] = ()
    cost: Sequence[str] = ()

    @property
    def cases(self) -> Mapping[str, list[Item]]:
        """The items, by edit."""
        return self._design.items

    def export(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a row per item, edit and arm to a .jsonl or .csv file, for another pipeline to ask."""
        file = check_export(self._design, path, overwrite=overwrite)
        if any(backend_of(one.baseline) and not one.writer for one in self._design.targets):
            raise InputError(
                "A preview has stand-ins for the paraphrases that a model is to write. To have them written, "
                f"pass {argument('export')} without {argument('preview')}."
            )
        write_export(self._design, file)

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


def preview_audit(design: AuditDesign, model: Model | None) -> Preview:
    design = replace(design, items={target.name: design.arms(target) for target in design.targets})
    config, notes, cost, hopeful = design.config, design.warnings(), [], dict(design.items)
    for target in design.targets:
        if backend_of(target.baseline):
            writer, jobs = design.paraphraser(target), list(design.jobs(target).values())
            cost += [replace(writer, seed=seed).estimate_cost(jobs, config.meter) for seed in design.seeds]
            notes.append(
                f"For {target.name}, offline paraphrases stand in for those that the model will write."
            )
            # A model may well match a size that the offline stand-in could not.
            hopeful[target.name] = [
                replace(item, statuses={"target": item.statuses["target"]}) for item in hopeful[target.name]
            ]
    requests = [row.request for row in replace(design, items=hopeful).rows() if row.asked]
    if model:
        cost.append(estimate_cost(model, requests, config.cache_for(model), config.meter))
    else:
        cost.append(
            f"There are {len(set(requests)):,} prompts to score. Name a model to see tokens and cost."
        )
    cost.append(config.meter.summary(dry=True))
    for name in (target.name for target in design.targets if target.same_words):
        more = NEUTRAL_ARMS * min(NEUTRAL_ITEMS, sum(not item.fault for item in hopeful[name]))
        cost.append(f"If {name} shows a shift, {more} more prompts will test it against neutral words.")
    return Preview(design, requests[0].user if requests else "", notes, cost)


def _shown(original: str, edited: str, colour: bool = False) -> str:
    return as_text(STEERING.sub(" ", original), STEERING.sub(" ", edited), colour=colour, shorten=True)
