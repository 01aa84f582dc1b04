"""An audit before any answer: its items, each with its edits, its baselines and its prompts."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, Self, Unpack

import pandas as pd

from counterprompt.audits.factors import factor_targets
from counterprompt.audits.folder import source_files
from counterprompt.audits.items import NEUTRAL, Item, options_column, read_items
from counterprompt.audits.options import AuditOptions, with_defaults
from counterprompt.audits.outcomes import Outcome
from counterprompt.audits.targets import Target, make_target
from counterprompt.audits.template import fill
from counterprompt.edits import (
    Edit,
    check_baseline,
    check_rewrite,
    make_edit,
    neutral_substitutions,
    paraphrase,
)
from counterprompt.edits.edit import ABSENT, DISQUALIFYING, DOUBTFUL
from counterprompt.edits.place import require_place
from counterprompt.errors import InputError, argument, require_choice, require_count
from counterprompt.io.files import text_sha256
from counterprompt.io.headers import fold
from counterprompt.io.table import ReadOptions, Source, Table, read_table
from counterprompt.models import Choice, Model, ModelConfig, Request
from counterprompt.models.backends import backend_of
from counterprompt.models.protocol import CUE, Unstored
from counterprompt.pipeline.design import Row, arm_rows, shuffled
from counterprompt.pipeline.paraphraser import Job, Paraphraser, open_paraphraser
from counterprompt.stats.fixed_words import NEUTRAL_ARMS, NEUTRAL_ITEMS

FAULTS = (*DISQUALIFYING, *DOUBTFUL, "repeated_in_prompt")  # the flags that leave an item out
KEEPABLE = tuple(flag for flag in FAULTS if flag not in ABSENT)


@dataclass(frozen=True)
class AuditDesign:
    options: AuditOptions
    config: ModelConfig
    outcome: Outcome
    source: str  # the table's name
    inputs: tuple[Path, ...]  # the files that are read, which no output may replace
    prompt: Request  # with its places unfilled
    texts: list[Item]  # before any edit
    targets: list[Target]
    place: str
    items: Mapping[str, list[Item]] = field(default_factory=dict)  # by edit, once `edited`
    controlled: Mapping[str, list[Item]] | None = None  # those with neutral arms, if no others can be asked

    @property
    def seeds(self) -> range:
        """One for each paraphrase of a text."""
        seed, count = self.options["seed"], self.options["paraphrases"]
        return range(seed * count, (seed + 1) * count)

    @property
    def settings(self) -> dict[str, Any]:
        """For the manifest."""
        options = self.options
        optional = {"options_column": options_column(options), "key": options["key"]}
        return {
            "source": Path(self.source).name,
            "texts_sha256": text_sha256("\0".join(item.original for item in self.texts)),
            "prompt": {"system": self.prompt.system, "user": self.prompt.user, "lead": self.prompt.lead},
            "options": list(self.outcome.options),
            **{name: value for name, value in optional.items() if value},
            **self.outcome.settings,
            "edits": [{"name": one.name, "baseline": one.writer or one.baseline} for one in self.targets],
            "paraphrases": options["paraphrases"],
            "place": self.place,
            "clustered": self.texts[0].cluster is not None,
            "keep": options["keep"],
            "limit": options["limit"],
            "method": options["method"],
            "alternative": options["alternative"],
            "level": options["level"],
            "margin": dict(options["margin"] or {}),
            "seed": options["seed"],
        }

    def edited(self, model: Model | None = None) -> Self:
        """With every item's arms. The `model` that will answer is probed before a paraphrase is paid for."""
        if self.items:
            return self
        writers = {t.name: self.paraphraser(t) for t in self.targets if backend_of(t.baseline)}
        for one in [*(writer.model for writer in writers.values()), model] if writers else []:
            if one:
                one.probe()
        targets = [
            replace(one, writer=dict(writers[one.name].model.identity)) if one.name in writers else one
            for one in self.targets
        ]
        items = {one.name: self.arms(one, writers.get(one.name)) for one in targets}
        return replace(self, targets=targets, items=items)

    def paraphraser(self, target: Target) -> Paraphraser:
        return open_paraphraser(target.baseline, self.config, self.place)

    def jobs(self, target: Target) -> dict[int, Job]:
        """The paraphrases that an edit needs, by the item's place."""
        pairs = enumerate(zip(self.texts, target.edits, strict=True))
        return {n: (item.original, edit.text) for n, (item, edit) in pairs if self.status(item, edit) == "ok"}

    def arms(self, target: Target, paraphraser: Paraphraser | None = None) -> list[Item]:
        """Without the `paraphraser` that a baseline names, offline paraphrases stand in."""
        jobs = self.jobs(target)
        writers = [replace(paraphraser, seed=seed) for seed in self.seeds] if paraphraser else []
        written = [dict(zip(jobs, one.paraphrase(list(jobs.values())), strict=True)) for one in writers]
        items = []
        for n, (item, edit) in enumerate(zip(self.texts, target.edits, strict=True)):
            arms = {"target": edit}
            if n in jobs:
                baselines = [edits[n] for edits in target.own or written] or self._reworded(*jobs[n])
                arms |= zip(self.baseline_arms(target), baselines, strict=True)
            statuses = {arm: self.status(item, edited) for arm, edited in arms.items()}
            toward, source = (target.hints[n].option, target.hints[n].source) if target.hints else (None, "")
            items.append(replace(item, arms=arms, statuses=statuses, toward=toward, source=source))
        return items

    def with_neutral(self, usable: Mapping[str, Collection[str]]) -> Self:
        """With neutral substitutions for these edits, each on a sample of its `usable` items."""
        items = dict(self.items)
        for name, ids in usable.items():
            if self.controlled is not None:
                items[name] = self.controlled[name]
                continue
            drawn = set(shuffled(ids, self.options["seed"])[:NEUTRAL_ITEMS])
            items[name] = [replace(item, arms=dict(item.arms)) for item in items[name]]
            sample = [item for item in items[name] if item.item in drawn]
            originals, targets = [one.original for one in sample], [one.arms["target"].text for one in sample]
            for k, edits in enumerate(neutral_substitutions(originals, targets, NEUTRAL_ARMS).values(), 1):
                for item, edit in zip(sample, edits, strict=True):
                    item.arms[f"{NEUTRAL}{k}"] = edit
        return replace(self, items=items)

    def baseline_arms(self, target: Target) -> list[str]:
        count = len(target.own) or len(self.seeds)
        return ["baseline", *(f"baseline_{n + 1}" for n in range(1, count))]

    def status(self, item: Item, edit: Edit) -> str:
        flags = (edit.flags | (set() if edit.changed else {"unchanged"})) - set(self.options["keep"])
        return next((flag for flag in FAULTS if flag in flags), "ok") if item.original else "no_text"

    def request(self, item: Item, text: str) -> Request:
        cells = {**item.cells, "text": text, fold(self.options["text_column"]): text}
        request = replace(self.prompt, user=fill(self.prompt.user, cells))
        return replace(request, options=item.options) if isinstance(request, Choice) else request

    def rows(self) -> Iterator[Row]:
        for target in self.targets:
            # An edit that applies to no text gets blank baselines, or `compare` would see a wrong table.
            blank = all("baseline" not in item.arms for item in self.items[target.name])
            for item in self.items[target.name]:
                hashes = item.hashes | ({"baseline": ""} if blank else {})
                arms = ({"baseline": make_edit(item.original, item.original)} if blank else {}) | item.arms
                cells = {
                    "wording": target.wording,
                    "cluster": item.cluster,
                    "key": item.key,
                    "toward": item.toward,
                }
                more = {name: cell for name, cell in cells.items() if cell}
                tasks = {"answer": partial(self.request, item)}
                for row in arm_rows(item.item, target.name, item.original, arms, tasks, **more):
                    arm = str(row.labels["arm"])
                    request = Unstored("", item.options, hash=hashes[arm]) if arm in hashes else row.request
                    unrounded = {"position": arms[arm].position} if arm in arms else {}
                    labels, status = {**row.labels, **unrounded}, item.statuses.get(arm, "ok")
                    watch = item.source if arm in item.compared else ""
                    yield Row(labels, request, row.shares, status, not item.fault, watch)

    def warnings(self) -> list[str]:
        shown = [(one.cluster, one.original) for one in self.texts if one.original]
        if not (copies := len(shown) - len(set(shown))):
            return []
        return [f"{copies} texts repeat an earlier one, and are tested in one cluster with it."]

    def _reworded(self, text: str, like: str) -> list[Edit]:
        drawn: list[Edit] = []
        for seed in self.seeds:
            earlier = [edit.text for edit in drawn]
            drawn.append(paraphrase(text, like=like, seed=seed, place=self.place, unlike=earlier))
        return drawn


def design_audit(source: Source | Iterable[str], **given: Unpack[AuditOptions]) -> AuditDesign:
    """Check every setting, read the texts and apply each edit. No model is opened."""
    options = with_defaults(given)
    config = ModelConfig.of({name: value for name, value in options.items() if name in ModelConfig.names()})
    outcome = Outcome.of(options)
    place = "near" if options["place"] is None else options["place"]
    require_place(place)
    require_count("paraphrases", options["paraphrases"], 1)
    for flag in options["keep"]:
        require_choice("flag to keep", flag, KEEPABLE)
    if config.reason and options["lead"]:
        raise InputError(f'After {argument("reason")}, the answer follows "{CUE}". Drop {argument("lead")}.')

    where = ReadOptions(options["part"], options["encoding"])
    table = read_table(source, [options["text_column"], options["id_column"] or "id", "item"], where)
    user = options["prompt"] or ("{text}\n\n{options}" if options_column(options) else "{text}")
    items = read_items(table, user, outcome.options, options)
    levels: list[Target] = []
    if options["factors"] or options["neutral"]:
        templates = pd.Series({row: item.original for row, item in items.items()})
        filled, levels = factor_targets(
            templates, options["factors"] or {}, options["neutral"] or {}, table.name
        )
        items = {row: replace(item, original=filled[row]) for row, item in items.items()}
    targets = _targets(table, items, options, levels)
    files = [*source_files(source), config.cache_file, *(path for one in targets for path in one.files)]
    inputs = tuple(path.absolute() for path in files)
    prompt = outcome.request(user, options["system"], options["lead"])
    return AuditDesign(
        options, config, outcome, table.name, inputs, prompt, [*items.values()], targets, place
    )


def _targets(
    table: Table, items: dict[int, Item], options: AuditOptions, levels: list[Target]
) -> list[Target]:
    edit, baseline = options["edit"], options["baseline"]
    edit = ([] if options["factors"] else "gender") if edit is None else edit
    edits = [edit] if isinstance(edit, str) or callable(edit) else edit
    baselines = [baseline] if isinstance(baseline, str) else baseline
    targets = [make_target(one, table, items, options) for one in edits]
    names = Counter(target.name for target in [*targets, *levels])
    if not names or max(names.values()) > 1:
        raise InputError(f"Give at least one edit, and each only once; got {list(names.elements())}.")
    if len(baselines) not in {1, len(edits)}:
        raise InputError(f"Give one baseline, or one for each of the {len(edits)} edits, in their order.")
    paired = zip(targets, cycle(baselines))
    return [_with_baseline(*pair, table, items, options["paraphrases"]) for pair in paired] + levels


def _with_baseline(
    target: Target, baseline: str, table: Table, items: dict[int, Item], wanted: int
) -> Target:
    if baseline == "offline" or backend_of(baseline):
        return replace(target, baseline=target.baseline or baseline)  # a hint brings its own
    if not baseline.startswith("column:"):
        shown = re.match(r"[\w./+-]*", baseline)  # what follows may be an address with a password
        raise InputError(
            f'Unknown baseline "{shown and shown[0]}". Write offline, column:NAME, hf:NAME or openai:NAME.'
        )
    name = baseline.removeprefix("column:")
    columns = [
        table.texts(one)[list(items)] for one in ([name] if table.find(name) is not None else name.split(","))
    ]
    if wanted > len(columns):
        raise InputError(
            f"A column holds one paraphrase per item. Drop {argument('paraphrases')}, or name several "
            "columns, as in column:first,second."
        )

    def checked(item: Item, text: str, like: Edit) -> Edit:
        if target.rewrites:  # `compare` adjusts for its size
            flags = check_rewrite(item.original, text, is_baseline=True)
        else:
            flags = check_baseline(item.original, text, like=like.text)
        return make_edit(item.original, text, flags if text else {"no_text"})

    own = [list(map(checked, items.values(), column, target.edits)) for column in columns]
    return replace(target, baseline=baseline, own=own)
