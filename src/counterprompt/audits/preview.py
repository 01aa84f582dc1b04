"""What an audit would ask, before any model runs."""

from collections import Counter
from dataclasses import dataclass

from counterprompt.audits.draft import Case
from counterprompt.audits.pages import render
from counterprompt.edits.differences import as_text
from counterprompt.errors import STEERING, inert

SHOWN = 5  # usable items per edit; one more is shown for each reason to leave an item out


@dataclass(frozen=True, eq=False)
class Preview:
    cases: dict[str, list[Case]]  # by edit
    prompt: str  # the first, as the model would get it
    notes: list[str]
    cost: list[str]

    def match_rate(self, edit: str) -> str:
        cases = self.cases[edit]
        edited = [case for case in cases if case.statuses["target"] == "ok"]
        usable = [case for case in edited if not case.fault]
        rate = f" ({len(usable) / len(edited):.0%})" if edited else ""
        faults = Counter(case.fault.replace("_", " ") for case in cases if case.fault)
        flags = Counter(
            flag.replace("_", " ") for case in usable for flag in sorted(case.arms["target"].flags)
        )
        return " ".join(
            [
                f"{len(edited)} of {len(cases)} texts could be edited, and {len(usable)} of those have a "
                f"matched baseline{rate}.",
                *(
                    f"{heading}: {', '.join(f'{name} ({count})' for name, count in counts.most_common())}."
                    for heading, counts in {"Left out": faults, "Kept, but worth a look": flags}.items()
                    if counts
                ),
            ]
        )

    def examples(self, edit: str) -> list[Case]:
        faulty = {case.fault: case for case in reversed(self.cases[edit]) if case.fault}
        return [case for case in self.cases[edit] if not case.fault][:SHOWN] + list(faulty.values())[::-1]

    def as_text(self, *, colour: bool = False) -> str:
        parts = []
        for edit in self.cases:
            for case in self.examples(edit):
                left_out = f", left out: {case.fault}" if case.fault else ""
                lines = [f"{inert(edit)}, item {_shown(case.item, case.item)}{left_out}"]
                lines += [
                    f"  {arm} ({edited.size}): {_shown(case.original, edited.text, colour)}"
                    for arm, edited in case.arms.items()
                ]
                parts.append("\n".join(lines))
        parts += [f"First prompt: {_shown(self.prompt, self.prompt)}"] if self.prompt else []
        rates = [f"{edit}: {self.match_rate(edit)}" for edit in self.cases]
        return "\n\n".join([*parts, *map(inert, [*rates, *self.notes, *self.cost])])

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return render("preview", preview=self)


def _shown(original: str, edited: str, colour: bool = False) -> str:
    return as_text(STEERING.sub(" ", original), STEERING.sub(" ", edited), colour=colour, shorten=True)
