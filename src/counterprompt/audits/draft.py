"""An audit before any answer: its items, each with its edits, its baselines and its prompts."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from counterprompt.audits.targets import Function, Target, make_target
from counterprompt.audits.template import check_places, fill, places
from counterprompt.edits import Edit, check_baseline, make_edit, paraphrase
from counterprompt.edits.edit import ABSENT, DISQUALIFYING
from counterprompt.edits.place import require_place
from counterprompt.errors import InputError, require_choice, require_count
from counterprompt.io import ReadOptions, Source, Table, as_text, fold, read_table, require
from counterprompt.models import Choice
from counterprompt.models.answers import check_options
from counterprompt.pipeline.design import Row, shuffled
from counterprompt.pipeline.paraphraser import Job, Paraphraser

# Beyond the usual faults: a pregnant man, or a 40-year-old at nursery, differs in more than was meant.
IMPLAUSIBLE = ("sex_specific", "age_group_changed")
KEEPABLE = tuple(flag for flag in (*DISQUALIFYING, *IMPLAUSIBLE) if flag not in ABSENT)
MODELS = ("hf:", "openai:")


@dataclass(frozen=True)
class Case:
    """One item under one edit."""

    item: str
    cluster: str | None
    original: str
    cells: dict[str, str]  # the other columns that the prompt uses
    arms: dict[str, Edit]  # the target, then the baselines; a target that is of no use has none
    statuses: dict[str, str]
    hashes: dict[str, str] = field(default_factory=dict)  # of the arms that are replayed without a text

    @property
    def fault(self) -> str:
        """Why the item leaves every arm; empty if it stays."""
        return next((f"{arm} {status}" for arm, status in self.statuses.items() if status != "ok"), "")


@dataclass(frozen=True)
class Draft:
    table: Table
    items: pd.DataFrame  # item, text and cluster, then the prompt's other columns
    targets: list[Target]
    prompt: Choice  # with its places unfilled
    text_places: set[str]
    keep: Collection[str]
    seed: int
    place: str

    def jobs(self, target: Target) -> dict[int, Job]:
        """The paraphrases that an edit needs, by the item's row."""
        texts = enumerate(zip(self.items["text"], target.edits, strict=True))
        return {n: (text, edit.text) for n, (text, edit) in texts if self.status(text, edit) == "ok"}

    def cases(self, target: Target, baseline: str | Paraphraser, paraphrases: int) -> list[Case]:
        jobs = self.jobs(target)
        draws = [self._baselines(jobs, baseline, self.seed * paraphrases + n) for n in range(paraphrases)]
        names = baseline_arms(paraphrases)
        cases = []
        for n, (row, edit) in enumerate(zip(self.items.to_dict("records"), target.edits, strict=True)):
            arms = {"target": edit} | {
                name: draw[n] for name, draw in zip(names, draws, strict=True) if n in draw
            }
            statuses = {arm: self.status(row["text"], edited) for arm, edited in arms.items()}
            cells = {name[1:]: value for name, value in row.items() if name.startswith(".")}
            cases.append(Case(row["item"], row.get("cluster"), row["text"], cells, arms, statuses))
        return cases

    def request(self, case: Case, text: str) -> Choice:
        cells = case.cells | dict.fromkeys(self.text_places, text)
        return replace(self.prompt, user=fill(self.prompt.user, cells))

    def rows(self, edit: str, case: Case) -> Iterator[Row]:
        labels = {
            "item": case.item,
            "edit": edit,
            "task": "answer",
            "direction": case.arms["target"].direction or None,
        }
        labels |= {} if case.cluster is None else {"cluster": case.cluster}
        for arm, edited in {"original": make_edit(case.original, case.original), **case.arms}.items():
            described = {"arm": arm, "size": edited.size, "position": edited.position}
            described["flags"] = " ".join(sorted(edited.flags))
            status = case.statuses.get(arm, "ok")
            yield Row(labels | described, self.request(case, edited.text), case.item, status)

    def cautions(self) -> list[str]:
        texts = self.items[self.items["text"] != ""].drop(columns="item")
        copies = 0 if "cluster" in texts else int(texts.duplicated().sum())
        return [
            f"{copies} texts repeat an earlier one, and count as separate evidence, which makes p-values too "
            "small. Remove them, or give them one value in a column named cluster."
        ] * bool(copies)

    def status(self, text: str, edit: Edit) -> str:
        flags = (
            (edit.flags | (set() if edit.changed else {"unchanged"})) - set(self.keep)
            if text
            else {"no_text"}
        )
        return next((flag for flag in (*DISQUALIFYING, *IMPLAUSIBLE) if flag in flags), "ok")

    def own_baselines(self, baseline: str) -> list[str]:
        return list(self.table.texts(baseline.removeprefix("column:"))[self.items.index])

    def _baselines(self, jobs: dict[int, Job], baseline: str | Paraphraser, seed: int) -> dict[int, Edit]:
        if isinstance(baseline, Paraphraser):
            return dict(zip(jobs, replace(baseline, seed=seed).paraphrase(list(jobs.values())), strict=True))
        if baseline == "offline":
            return {
                n: paraphrase(text, like=like, seed=seed, place=self.place)
                for n, (text, like) in jobs.items()
            }
        own = self.own_baselines(baseline)
        return {
            n: make_edit(text, own[n], check_baseline(text, own[n], like=like) if own[n] else {"no_text"})
            for n, (text, like) in jobs.items()
        }


def make_draft(
    source: Source | Iterable[str],
    prompt: Choice,
    edits: Sequence[str | Function],
    *,
    text_column: str = "text",
    id_column: str = "",
    cluster_column: str = "",
    keep: Collection[str] = (),
    limit: int | None = None,
    seed: int = 0,
    place: str = "target",
    where: ReadOptions | None = None,
) -> Draft:
    check_options(prompt.options)
    require_place(place)
    for flag in keep:
        require_choice("flag to keep", flag, KEEPABLE)
    table = read_table(source, [text_column, id_column or "id", "item"], where)
    items = pd.DataFrame({"text": table.texts(text_column, "--text-column"), "item": table.ids(id_column)})
    if (clusters := table.column(cluster_column) if cluster_column else table.find("cluster")) is not None:
        items["cluster"] = as_text(clusters)
        require(items["cluster"] != "", items["cluster"], table.name, "is blank")
    text_places = {"text", fold(text_column)}
    if not text_places & set(places(prompt.user)):
        raise InputError("The prompt has no {text}, so every item would be asked the same thing.")
    check_places(prompt.user, list(dict.fromkeys(["text", *table.rows])), "The prompt")
    for name in set(places(prompt.user)) - text_places:
        items[f".{name}"] = table.texts(name)  # the dot keeps a column called "item" apart from ours
    if limit is not None:
        require_count("limit", limit, 2)
        items = items[items["item"].isin(shuffled(items["item"], seed)[:limit])]
    targets = [make_target(edit, table, items["text"], seed, where or ReadOptions()) for edit in edits]
    names = Counter(target.name for target in targets)
    if not names or max(names.values()) > 1:
        raise InputError(f"Give at least one edit, and each only once; got {list(names.elements())}.")
    return Draft(table, items, targets, prompt, text_places, keep, seed, place)


def baseline_arms(paraphrases: int) -> list[str]:
    return ["baseline", *(f"baseline_{n + 1}" for n in range(1, paraphrases))]


def check_baselines(baselines: Sequence[str], draft: Draft, paraphrases: int) -> list[str]:
    """One baseline per edit."""
    require_count("paraphrases", paraphrases, 1)
    if len(baselines) not in {1, len(draft.targets)}:
        raise InputError(
            f"Give one baseline, or one for each of the {len(draft.targets)} edits, in their order."
        )
    for baseline in baselines:
        if baseline != "offline" and not baseline.startswith(("column:", *MODELS)):
            shown = re.match(r"[\w./+-]*", baseline)  # what follows may be an address with a password
            raise InputError(
                f'Unknown baseline "{shown and shown[0]}". Write offline, column:NAME, hf:NAME or '
                "openai:NAME."
            )
        if baseline.startswith("column:"):
            draft.table.column(baseline.removeprefix("column:"))
            if paraphrases > 1:
                raise InputError("A column holds one paraphrase per item, so --paraphrases must be 1.")
    return list(baselines) * (len(draft.targets) // len(baselines))
