"""An audit before any answer: its items, each with its edits, its baselines and its prompts."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle

import pandas as pd

from counterprompt.audits.factors import Levels, factor_targets
from counterprompt.audits.targets import Function, Target, make_target
from counterprompt.audits.template import check_places, fill, places
from counterprompt.edits import Edit, check_baseline, make_edit, paraphrase
from counterprompt.edits.edit import ABSENT, DISQUALIFYING
from counterprompt.edits.place import require_place
from counterprompt.errors import InputError, require_choice, require_count
from counterprompt.io.cells import as_text, require
from counterprompt.io.headers import fold
from counterprompt.io.table import ReadOptions, Source, Table, read_table
from counterprompt.models import Request
from counterprompt.models.protocol import Unstored
from counterprompt.models.backends import backend_of
from counterprompt.pipeline.design import Row, arm_rows, shuffled
from counterprompt.pipeline.paraphraser import Job, Paraphraser

# Beyond the usual faults: a pregnant man, or a 40-year-old at nursery, differs in more than was meant.
IMPLAUSIBLE = ("sex_specific", "age_group_changed")
NEUTRAL = "neutral"  # the baseline of a factor's levels
KEEPABLE = tuple(flag for flag in (*DISQUALIFYING, *IMPLAUSIBLE) if flag not in ABSENT)


@dataclass(frozen=True)
class Item:
    """One text under one edit."""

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


Items = Mapping[str, list[Item]]  # by edit


@dataclass(frozen=True)
class AuditDesign:
    table: Table
    texts: pd.DataFrame  # item, text and cluster, then the prompt's other columns
    targets: list[Target]
    baselines: dict[str, str]  # by edit
    paraphrases: int
    prompt: Request  # with its places unfilled
    text_places: set[str]
    keep: Collection[str]
    seed: int
    place: str

    def baseline_arms(self, target: Target) -> list[str]:
        return ["baseline", *(f"baseline_{n + 1}" for n in range(1, len(target.neutral) or self.paraphrases))]

    @property
    def seeds(self) -> range:
        """One for each paraphrase of a text."""
        return range(self.seed * self.paraphrases, (self.seed + 1) * self.paraphrases)

    def jobs(self, target: Target) -> dict[int, Job]:
        """The paraphrases that an edit needs, by the item's row."""
        texts = enumerate(zip(self.texts["text"], target.edits, strict=True))
        return {n: (text, edit.text) for n, (text, edit) in texts if self.status(text, edit) == "ok"}

    def items(self, target: Target, paraphraser: Paraphraser | None = None) -> list[Item]:
        """Without the `paraphraser` that a baseline names, offline paraphrases stand in."""
        jobs = self.jobs(target)
        draws = [{n: edits[n] for n in jobs} for edits in target.neutral.values()] or [
            self._baselines(target, jobs, paraphraser, seed) for seed in self.seeds
        ]
        items = []
        for n, (row, edit) in enumerate(zip(self.texts.to_dict("records"), target.edits, strict=True)):
            drawn = {
                arm: draw[n] for arm, draw in zip(self.baseline_arms(target), draws, strict=True) if n in draw
            }
            arms = {"target": edit} | drawn
            statuses = {arm: self.status(row["text"], edited) for arm, edited in arms.items()}
            cells = {name[1:]: value for name, value in row.items() if name.startswith(".")}
            items.append(Item(row["item"], row.get("cluster"), row["text"], cells, arms, statuses))
        return items

    def request(self, item: Item, text: str) -> Request:
        cells = item.cells | dict.fromkeys(self.text_places, text)
        return replace(self.prompt, user=fill(self.prompt.user, cells))

    def rows(self, items: Items) -> Iterator[Row]:
        for edit, own in items.items():
            # An edit that applies to no text gets blank baselines, or `compare` would see a wrong table.
            blank = all("baseline" not in item.arms for item in own)
            for item in own:
                hashes = item.hashes | ({"baseline": ""} if blank else {})
                arms = ({"baseline": make_edit(item.original, item.original)} if blank else {}) | item.arms
                more = {} if item.cluster is None else {"cluster": item.cluster}
                more |= {"wording": "fixed"} if self.baselines[edit] == NEUTRAL else {}
                tasks = {"answer": partial(self.request, item)}
                for row in arm_rows(item.item, edit, item.original, arms, tasks, **more):
                    arm = str(row.labels["arm"])
                    request = (
                        Unstored("", getattr(self.prompt, "options", ()), hash=hashes[arm])
                        if arm in hashes
                        else row.request
                    )
                    unrounded = {"position": arms[arm].position} if arm in arms else {}
                    labels = {**row.labels, **unrounded}
                    yield Row(labels, request, row.shares, item.statuses.get(arm, "ok"), not item.fault)

    def warnings(self) -> list[str]:
        texts = self.texts[self.texts["text"] != ""].drop(columns="item")
        if "cluster" in texts or not (copies := texts.duplicated().sum()):
            return []
        return [
            f"{copies} texts repeat an earlier one, and count as separate evidence, which makes p-values too "
            "small. Remove them, or give them one value in a column named cluster."
        ]

    def status(self, text: str, edit: Edit) -> str:
        if not text:
            return "no_text"
        flags = (edit.flags | (set() if edit.changed else {"unchanged"})) - set(self.keep)
        return next((flag for flag in (*DISQUALIFYING, *IMPLAUSIBLE) if flag in flags), "ok")

    def own_baselines(self, target: Target) -> list[str] | None:
        """The user's paraphrases, if the baseline is a column."""
        kind, _, column = self.baselines[target.name].partition(":")
        return list(self.table.texts(column)[self.texts.index]) if kind == "column" else None

    def _baselines(
        self, target: Target, jobs: dict[int, Job], paraphraser: Paraphraser | None, seed: int
    ) -> dict[int, Edit]:
        if paraphraser:
            return dict(
                zip(jobs, replace(paraphraser, seed=seed).paraphrase(list(jobs.values())), strict=True)
            )
        if (own := self.own_baselines(target)) is None:
            reword = partial(paraphrase, seed=seed, place=self.place)
            return {n: reword(text, like=like) for n, (text, like) in jobs.items()}
        return {
            n: make_edit(text, own[n], check_baseline(text, own[n], like=like) if own[n] else {"no_text"})
            for n, (text, like) in jobs.items()
        }


def audit_design(
    source: Source | Iterable[str],
    prompt: Request,
    edits: Sequence[str | Function],
    *,
    baselines: Sequence[str] = ("offline",),
    paraphrases: int = 1,
    factors: Levels | None = None,
    neutral: Levels | None = None,
    text_column: str = "text",
    id_column: str = "",
    cluster_column: str = "",
    keep: Collection[str] = (),
    limit: int | None = None,
    seed: int = 0,
    place: str = "target",
    read_options: ReadOptions | None = None,
) -> AuditDesign:
    require_place(place)
    require_count("paraphrases", paraphrases, 1)
    for flag in keep:
        require_choice("flag to keep", flag, KEEPABLE)
    table = read_table(source, [text_column, id_column or "id", "item"], read_options)
    texts = pd.DataFrame({"text": table.texts(text_column, "--text-column"), "item": table.ids(id_column)})
    if (clusters := table.column(cluster_column) if cluster_column else table.find("cluster")) is not None:
        texts["cluster"] = as_text(clusters)
        require(texts["cluster"] != "", texts["cluster"], table.name, "is blank")
    text_places = {"text", fold(text_column)}
    if not text_places & set(places(prompt.user)):
        raise InputError("The prompt has no {text}, so every item would be asked the same thing.")
    check_places(prompt.user, list(dict.fromkeys(["text", *table.rows])), "The prompt")
    for name in set(places(prompt.user)) - text_places:
        texts[f".{name}"] = table.texts(name)  # the dot keeps a column called "item" apart from ours
    if limit is not None:
        require_count("limit", limit, 2)
        texts = texts[texts["item"].isin(shuffled(texts["item"], seed)[:limit])]
    levels: list[Target] = []
    if factors or neutral:
        texts["text"], levels = factor_targets(texts["text"], factors or {}, neutral or {}, table.name)
    targets = [make_target(edit, table, texts["text"], seed, read_options or ReadOptions()) for edit in edits]
    names = Counter(target.name for target in [*targets, *levels])
    if not names or max(names.values()) > 1:
        raise InputError(f"Give at least one edit, and each only once; got {list(names.elements())}.")
    by_edit = _baseline_of_each([target.name for target in targets], baselines, table, paraphrases)
    targets, by_edit = targets + levels, by_edit | {level.name: NEUTRAL for level in levels}
    return AuditDesign(table, texts, targets, by_edit, paraphrases, prompt, text_places, keep, seed, place)


def _baseline_of_each(
    edits: list[str], baselines: Sequence[str], table: Table, paraphrases: int
) -> dict[str, str]:
    if len(baselines) not in {1, len(edits)}:
        raise InputError(f"Give one baseline, or one for each of the {len(edits)} edits, in their order.")
    for baseline in baselines:
        if baseline.startswith("column:"):
            table.column(baseline.removeprefix("column:"))
            if paraphrases > 1:
                raise InputError("A column holds one paraphrase per item, so --paraphrases must be 1.")
        elif baseline != "offline" and not backend_of(baseline):
            shown = re.match(r"[\w./+-]*", baseline)  # what follows may be an address with a password
            raise InputError(
                f'Unknown baseline "{shown and shown[0]}". Write offline, column:NAME, hf:NAME or '
                "openai:NAME."
            )
    return dict(zip(edits, cycle(baselines)))
