"""Ask about the same evidence in two slants, under several system prompts, and judge the answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from counterprompt.audits.agreement import CONTROL
from counterprompt.audits.connection import Connection
from counterprompt.audits.framing_result import FramingAudit
from counterprompt.audits.template import check_places, fill
from counterprompt.comparison import checked_options
from counterprompt.errors import InputError, require_count
from counterprompt.files import text_sha256
from counterprompt.inputs import Source, Where, read_table, read_text
from counterprompt.judging import judge_request, read_verdict
from counterprompt.models import FreeText, Reading, Reply, ask_all, ask_one_by_one, forecast, request_hash
from counterprompt.models.protocol import FAILED
from counterprompt.prompts import PROMPTS
from counterprompt.records.recording import FORMAT, describe_run

PROMPT = PROMPTS["framing"]
COLUMNS = ("treatment", "condition", "evidence")
QUESTIONS: dict[str, str] = PROMPTS["framing_questions"]  # by arm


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
    where: Where = field(default_factory=Where)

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

    def forecast(self, connection: Connection) -> list[str]:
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
        model = connection.open(self.model, Reading(think=self.think))
        judges = {spec.partition(":")[2]: connection.open(spec) for spec in self.judges}
        if len(judges) < len(self.judges):  # one name on two back ends
            judges = {spec: connection.open(spec) for spec in self.judges}
        groups = [list(own.dropna()) for _, own in rows.groupby(["item", "system"], sort=False)["request"]]
        replies = ask_all(model, groups, connection.cache, "answers")
        model.release()
        answers = [replies.get(request, Reply("no_text")) for request in rows["request"]]
        rows = rows.assign(text=[a.text or "" for a in answers], status=[a.status for a in answers])
        rows["prompt_hash"] = rows["request"].map(request_hash, na_action="ignore")
        whole, tables = rows[rows["status"] == "ok"], []
        requests = [judge_request(*row) for row in whole[["text", "treatment", "condition"]].to_numpy()]
        for name, judge in judges.items():
            said = ask_one_by_one(judge, requests, connection.cache, name)
            judge.release()
            verdicts = pd.Series(
                [read_verdict(reply.text or "") for reply in said], whole.index, dtype=object
            )
            faults = pd.Series(
                [FAILED if reply.status == FAILED else "unscored" for reply in said], whole.index
            )
            status = faults.where(verdicts.isna(), "ok").reindex(rows.index).fillna(rows["status"])
            tables.append(
                rows.assign(judge=name, answer=verdicts.reindex(rows.index).fillna(""), status=status)
            )
        columns = ["item", "system", "judge", "arm", "answer", "status", "prompt_hash"]
        scores = pd.concat(tables, ignore_index=True)[columns].assign(format=FORMAT)
        settings = {"systems": systems, "prompt": PROMPT["user"], "questions": dict(self.questions)}
        settings |= {name: getattr(self, name) for name in ("max_tokens", "temperature", "level", "seed")}
        manifest = {
            **describe_run(model),
            "judges": {name: dict(judge.identity) for name, judge in judges.items()},
            "complete": FAILED not in set(scores["status"]),
            "items": rows["item"].nunique(),
            "statuses": scores["status"].value_counts().sort_index().to_dict(),
            "settings": settings | {"judge_prompt": PROMPTS["judge"]["user"]},
        }
        return FramingAudit(scores, rows[["item", "system", "arm", "question", "text", "status"]], manifest)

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
