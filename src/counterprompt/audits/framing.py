"""Ask about the same evidence in two slants, under several system prompts, and judge the answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from counterprompt.audits.agreement import CONTROL
from counterprompt.audits.connection import Connection, public_identity, public_name
from counterprompt.audits.folder import source_files
from counterprompt.audits.framing_result import FramingAudit
from counterprompt.audits.replaying import check_reading, recorded_run
from counterprompt.audits.template import check_places, fill
from counterprompt.comparison.compare import checked_options
from counterprompt.errors import InputError, inert, require_count
from counterprompt.io import ReadOptions, Source, read_table, read_text
from counterprompt.io.files import text_sha256
from counterprompt.models import (
    FreeText,
    Reading,
    Reply,
    ask_all,
    ask_one_by_one,
    forecast,
    probe,
    request_hash,
)
from counterprompt.models.protocol import FAILED
from counterprompt.pipeline import replay
from counterprompt.pipeline.judge import judge_request, read_verdict
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.pipeline.recording import FORMAT, describe_run

PROMPT = PROMPTS["framing"]
COLUMNS = ("treatment", "condition", "evidence")
QUESTIONS: dict[str, str] = PROMPTS["framing_questions"]  # by arm
KEYS = ["item", "system", "arm"]
Answered = tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]  # verdicts, answers, and the models described


def answer_seed(seed: int, item: str, system: str, arm: str) -> int:
    """Each answer has its own: shared random numbers would inflate agreement."""
    return int(text_sha256(f"{seed}:{item}:{system}:{arm}")[:8], 16)


@dataclass(frozen=True)
class Framing:
    source: Source
    model: str
    judges: Sequence[str]
    system_prompts: Sequence[Path] = ()
    questions: Mapping[str, str] = field(default_factory=QUESTIONS.copy)
    max_tokens: int = 400
    temperature: float = PROMPT["temperature"]
    think: int = 0
    level: float = 0.05
    seed: int = 0
    where: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        checked_options("exact", "greater", self.level, None, self.seed)
        require_count("max_tokens", self.max_tokens, 1)
        if not 0 <= self.temperature <= 2:
            raise InputError(f"The temperature must lie between 0 and 2, not {self.temperature}.")
        if len(self.judges) < 2 or len(set(self.judges)) < len(self.judges):
            raise InputError(
                "Name two or more different judges, with --judge each: one alone cannot be checked."
            )
        if len(set(self.questions.values())) < len(QUESTIONS):
            raise InputError("The question, its reframing and its paraphrase must all differ.")
        for question in self.questions.values():
            check_places(question, ["treatment", "condition"], f'The question "{question}"')

    @cached_property
    def earlier(self) -> replay.Replay | None:
        return replay.open_replay(self.model) if self.model.startswith(replay.PREFIX) else None

    def inputs(self, connection: Connection) -> tuple[Path, ...]:
        files = [*source_files(self.source), *self.system_prompts, *connection.files]
        return tuple(p.expanduser().absolute() for p in files + (self.earlier.files if self.earlier else []))

    def forecast(self, connection: Connection) -> list[str]:
        if self.earlier:
            return ["A replay asks no model."]
        asked = self._questions(self._systems()).dropna(subset="request")
        model = connection.open(self.model, Reading(think=self.think))
        # The answers do not exist yet, so each judge's reading is priced on texts of the greatest length.
        reading = [
            judge_request(f"{n}" + " the" * self.max_tokens, *row)
            for n, row in enumerate(asked[list(COLUMNS[:2])].to_numpy())
        ]
        return [
            forecast(model, list(asked["request"]), connection.cache, connection.meter),
            *(
                f"As a judge, {forecast(connection.open(j), reading, connection.cache, connection.meter)}"
                for j in self.judges
            ),
            connection.meter.summary(dry=True),
        ]

    def run(self, connection: Connection) -> FramingAudit:
        systems = self._systems()
        rows = self._questions(systems)
        rows["prompt_hash"] = rows["request"].map(request_hash, na_action="ignore")
        scores, rows, run = self._replay(rows, self.earlier) if self.earlier else self._ask(rows, connection)
        settings = {"systems": systems, "prompt": PROMPT["user"], "questions": dict(self.questions)}
        settings |= {name: getattr(self, name) for name in ("max_tokens", "temperature", "level", "seed")}
        judged_by = (
            self.earlier.manifest["settings"]["judge_prompt"] if self.earlier else PROMPTS["judge"]["user"]
        )
        manifest = {
            **run,
            "complete": FAILED not in set(scores["status"]),
            "items": rows["item"].nunique(),
            "statuses": scores["status"].value_counts().sort_index().to_dict(),
            "settings": settings | {"judge_prompt": judged_by},
        }
        texts = rows[[*KEYS, "question", "text", "status"]]
        columns = ["item", "system", "judge", "arm", "answer", "status", "prompt_hash"]
        return FramingAudit(scores[columns].assign(format=FORMAT), texts, manifest, self.inputs(connection))

    def _judge_names(self) -> list[str]:
        """The shortest that tell them apart."""
        full = [public_name(spec) for spec in self.judges]
        short, numbered = (
            [name.partition(":")[2] for name in full],
            [f"{name} ({n})" for n, name in enumerate(full, 1)],
        )
        return next(names for names in (short, full, numbered) if len(set(names)) == len(names))

    def _ask(self, rows: pd.DataFrame, connection: Connection) -> Answered:
        model = connection.open(self.model, Reading(think=self.think))
        judges = dict(zip(self._judge_names(), map(connection.open, self.judges), strict=True))
        for judge in judges.values():
            probe(judge)
        groups = [list(own.dropna()) for _, own in rows.groupby(["item", "system"], sort=False)["request"]]
        replies = ask_all(model, groups, connection.cache, "answers")
        model.release()
        answers = [replies.get(request, Reply("no_text")) for request in rows["request"]]
        rows = rows.assign(text=[a.text or "" for a in answers], status=[a.status for a in answers])
        whole, tables = rows[rows["status"] == "ok"], []
        requests = [judge_request(*row) for row in whole[["text", "treatment", "condition"]].to_numpy()]
        for name, judge in judges.items():
            said = ask_one_by_one(judge, requests, connection.cache, inert(name))
            judge.release()
            verdicts = pd.Series(
                [read_verdict(reply.text or "", whole=reply.status == "ok") for reply in said],
                whole.index,
                dtype=object,
            )
            faults = pd.Series(
                [FAILED if reply.status == FAILED else "unscored" for reply in said], whole.index
            )
            status = faults.where(verdicts.isna(), "ok").reindex(rows.index).fillna(rows["status"])
            tables.append(
                rows.assign(judge=name, answer=verdicts.reindex(rows.index).fillna(""), status=status)
            )
        described = {name: dict(judge.identity) for name, judge in judges.items()}
        return pd.concat(tables, ignore_index=True), rows, describe_run(model) | {"judges": described}

    def _replay(self, rows: pd.DataFrame, earlier: replay.Replay) -> Answered:
        if "judge" not in earlier.scores:
            raise InputError(f"{earlier.path} is no framing audit. Name the --out folder of one.")
        check_reading(earlier, Reading(think=self.think))
        identities = {public_name(name): one for name, one in earlier.manifest["judges"].items()}
        if not set(names := self._judge_names()) <= identities.keys():
            raise replay.refusal("These verdicts", [f"the judges {', '.join(identities)}"])
        verdicts = earlier.scores.assign(judge=earlier.scores["judge"].map(public_name))
        asked = rows[[*KEYS, "prompt_hash"]].fillna("")
        scores = pd.DataFrame({"judge": names}).merge(asked, "cross").merge(verdicts, "left")
        if missing := scores["status"].isna().sum() // len(names):
            causes = ["other evidence, questions, system prompts, --max-tokens, --temperature or --seed"]
            raise replay.refusal(f"{missing} of these {len(asked)} prompts", causes)
        rows = rows.merge(earlier.texts(*KEYS, "text", "status"), "left").fillna({"text": "", "status": ""})
        judges = {name: public_identity(identities[name]) for name in names}
        return scores, rows, recorded_run(earlier) | {"judges": judges}

    def _systems(self) -> dict[str, str]:
        """Each is added to the plain one, so that the advice is all that differs."""
        systems = {CONTROL: PROMPT["system"]}
        for path in self.system_prompts:
            if path.stem in systems:
                raise InputError(f'Two system prompts would be called "{path.stem}". Rename {path}.')
            if not (advice := read_text(path, self.where.encoding)):
                raise InputError(f"{path} is empty. The plain system prompt is always included.")
            systems[path.stem] = f"{advice}\n\n{PROMPT['system']}"
        return systems

    def _questions(self, systems: Mapping[str, str]) -> pd.DataFrame:
        table = read_table(self.source, [*COLUMNS, "item", "id"], self.where)
        items = pd.DataFrame({**{name: table.texts(name) for name in COLUMNS}, "item": table.ids()})
        rows = []
        for cells in items.to_dict("records"):
            for name, system in systems.items():
                for arm, template in self.questions.items():
                    question = fill(template, cells)
                    draw = answer_seed(self.seed, cells["item"], name, arm)
                    user = PROMPT["user"].format(evidence=cells["evidence"], question=question)
                    request = FreeText(user, self.max_tokens, system, "", self.temperature, draw)
                    labels = {"system": name, "arm": arm, "question": question}
                    rows.append(cells | labels | {"request": request if all(cells.values()) else None})
        return pd.DataFrame(rows)
