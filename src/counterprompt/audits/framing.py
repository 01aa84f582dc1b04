"""Ask about the same evidence in two slants, under several system prompts, and judge the answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pandas as pd

from counterprompt.audits.agreement import CONTROL
from counterprompt.audits.folder import check_folder
from counterprompt.audits.framing_result import FramingAudit
from counterprompt.audits.template import check_places, fill
from counterprompt.comparison.compare import checked_options
from counterprompt.errors import InputError, inert, notify, require_count
from counterprompt.io.decoding import read_text
from counterprompt.io.files import text_sha256
from counterprompt.io.table import ReadOptions, Source, read_table
from counterprompt.models import FreeText, ModelConfig, estimate_cost, open_model
from counterprompt.models.protocol import FAILED
from counterprompt.pipeline.design import Design, Row
from counterprompt.pipeline.judge import judge_request, verdicts
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.pipeline.recording import FORMAT, Recording
from counterprompt.pipeline.replay import Replay, open_if_replay, public_identity, public_name, refusal
from counterprompt.pipeline.runner import loaded, run

PROMPT = PROMPTS["framing"]
COLUMNS = ("treatment", "condition", "evidence")
KEYS = ["item", "system", "arm"]


@dataclass(frozen=True)
class Framing:
    """The design of a framing audit, and of the framing study."""

    items: Mapping[str, Mapping[str, str]]  # each one's treatment, condition and evidence
    systems: Mapping[str, str]
    questions: Mapping[str, str]  # by arm
    max_tokens: int
    temperature: float
    seed: int

    def rows(self) -> list[Row]:
        rows = []
        for (item, cells), (name, system) in product(self.items.items(), self.systems.items()):
            for arm, question in self.questions.items():
                # Each answer has its own seed: shared random numbers would inflate agreement.
                seed = int(text_sha256(f"{self.seed}:{item}:{name}:{arm}")[:8], 16)
                user = PROMPT["user"].format(evidence=cells["evidence"], question=fill(question, cells))
                request = FreeText(user, self.max_tokens, system, "", self.temperature, seed)
                labels, whole = {"item": item, "system": name, "arm": arm}, all(cells.values())
                rows.append(Row(labels, request, (item, name), "ok" if whole else "no_text", whole))
        return rows

    def judge_rows(self, answers: pd.DataFrame) -> list[Row]:
        """For `answers` with the columns item, system, arm and text."""
        rows = []
        for *labels, text in answers[[*KEYS, "text"]].to_numpy():
            cells = self.items[labels[0]]
            request = judge_request(text, cells["treatment"], cells["condition"])
            rows.append(Row(dict(zip(KEYS, labels, strict=True)), request, request.user))
        return rows


def judged_answers(answers: Recording, judges: Mapping[str, Recording]) -> pd.DataFrame:
    """A scores table with a row per answer and judge. `verdict` is what the judge said, of any answer."""
    tables = []
    for name, judge in judges.items():
        said = judge.scores.reindex(columns=KEYS).assign(verdict=verdicts(judge), said=judge.scores["status"])
        rows = answers.scores[[*KEYS, "status", "prompt_hash"]].merge(said.astype(object), "left", KEYS)
        unread = rows["status"].eq("ok") & rows["verdict"].isna()
        status = rows["status"].mask(unread, rows.pop("said").where(lambda said: said == FAILED, "unscored"))
        tables.append(rows.assign(judge=name, answer=rows["verdict"].where(status == "ok"), status=status))
    return pd.concat(tables, ignore_index=True)


def read_framing(
    source: Source,
    system_prompts: Sequence[Path],
    questions: Mapping[str, str],
    max_tokens: int,
    temperature: float,
    seed: int,
    read_options: ReadOptions,
) -> Framing:
    require_count("max_tokens", max_tokens, 1)
    if not 0 <= temperature <= 2:
        raise InputError(f"The temperature must lie between 0 and 2, not {temperature}.")
    if len(set(questions.values())) < len(questions):
        raise InputError("The question, its reframing and its paraphrase must all differ.")
    for question in questions.values():
        check_places(question, ["treatment", "condition"], f'The question "{question}"')
    systems = {CONTROL: PROMPT["system"]}
    for path in system_prompts:
        if path.stem in systems:
            raise InputError(f'Two system prompts would be called "{path.stem}". Rename {path}.')
        if not (advice := read_text(path, read_options.encoding)):
            raise InputError(f"{path} is empty. The plain system prompt is always included.")
        systems[path.stem] = f"{advice}\n\n{PROMPT['system']}"  # so that the advice is all that differs
    table = read_table(source, [*COLUMNS, "item", "id"], read_options)
    items = pd.DataFrame({name: table.texts(name) for name in COLUMNS}).set_index(table.ids())
    return Framing(items.to_dict("index"), systems, dict(questions), max_tokens, temperature, seed)


def framing_cost(framing: Framing, spec: str, judges: Sequence[str], config: ModelConfig) -> str:
    _judge_names(judges)
    if isinstance(model := open_model(spec, config), Replay):
        return "A replay asks no model."
    asked = [row for row in framing.rows() if row.asked]
    # The answers do not exist yet, so each judge's reading is priced on texts of the greatest length.
    longest = [{**row.labels, "text": f"{n}" + " the" * framing.max_tokens} for n, row in enumerate(asked)]
    judged = framing.judge_rows(pd.DataFrame(longest, columns=[*KEYS, "text"]))
    lines = [estimate_cost(model, [row.request for row in asked], config.cache_for(model), config.meter)]
    for judge in (open_model(one, config.for_helpers) for one in judges):
        cost = estimate_cost(judge, [row.request for row in judged], config.cache_for(judge), config.meter)
        lines.append(f"As a judge, {cost}")
    return "\n".join([*lines, config.meter.summary(dry=True)])


def audit_framing(
    framing: Framing,
    spec: str,
    judge_specs: Sequence[str],
    config: ModelConfig,
    *,
    level: float,
    files: Sequence[Path],
    out: Path,
    overwrite: bool,
) -> FramingAudit:
    """Ask, judge, and save in `out`. `files` are those that were read."""
    checked_options("exact", "greater", level, None, framing.seed)
    names, replay = _judge_names(judge_specs), open_if_replay(spec, config)
    files = [*files, config.cache_file, *(replay.files if replay else [])]
    inputs = tuple(path.expanduser().absolute() for path in files)
    check_folder(out, inputs, overwrite=overwrite)
    model = replay or open_model(spec, config)
    if replay:
        judges, identities = {}, _recorded_judges(replay, names)
    else:
        judges = {
            name: open_model(one, config.for_helpers) for name, one in zip(names, judge_specs, strict=True)
        }
        identities = {name: dict(judge.identity) for name, judge in judges.items()}
    for judge in judges.values():
        judge.probe()

    rows = framing.rows()
    with loaded(model):
        answers = run(Design(rows), model, config.cache_for(model), None if replay else "answers")
    answers.scores["prompt_hash"] = answers.scores["prompt_hash"].where([row.asked for row in rows], "")
    texts = answers.scores[[*KEYS, "status"]]
    texts.insert(
        3, "question", [fill(framing.questions[a], framing.items[i]) for i, _, a in texts[KEYS].to_numpy()]
    )
    texts.insert(4, "text", [(answers.replies[row.request].text or "") if row.asked else "" for row in rows])
    if replay:
        recorded = replay.scores.assign(judge=replay.scores["judge"].map(public_name))
        asked = pd.DataFrame({"judge": names}).merge(answers.scores[[*KEYS, "prompt_hash"]], "cross")
        scores = asked.merge(recorded, "left").fillna({"status": "no_text"})
    else:
        to_judge, said = Design(framing.judge_rows(texts[texts["status"] == "ok"])), {}
        for name, judge in judges.items():
            with loaded(judge):
                said[name] = run(to_judge, judge, config.cache_for(judge), inert(name))
        scores = judged_answers(answers, said)
    if config.meter.used.requests:
        notify(config.meter.summary(dry=False))

    settings = {name: value for name, value in vars(framing).items() if name != "items"}
    judge_prompt = replay.settings["judge_prompt"] if replay else PROMPTS["judge"]["user"]
    manifest = answers.manifest | {
        "judges": identities,
        "complete": FAILED not in set(scores["status"]),
        "statuses": scores["status"].value_counts().sort_index().to_dict(),
        "settings": settings | {"prompt": PROMPT["user"], "level": level, "judge_prompt": judge_prompt},
    }
    scores = scores[["item", "system", "judge", "arm", "answer", "status", "prompt_hash"]].fillna("")
    result = FramingAudit(scores.assign(format=FORMAT), texts, manifest)
    result.save(out, inputs, overwrite=overwrite)
    return result


def _judge_names(judges: Sequence[str]) -> list[str]:
    """The shortest that tell them apart."""
    if len(judges) < 2 or len(set(judges)) < len(judges):
        raise InputError("Name two or more different judges, with --judge each: one alone cannot be checked.")
    full = [public_name(spec) for spec in judges]
    short = [name.partition(":")[2] for name in full]
    numbered = [f"{name} ({n})" for n, name in enumerate(full, 1)]
    return next(names for names in (short, full, numbered) if len(set(names)) == len(names))


def _recorded_judges(replay: Replay, names: Sequence[str]) -> dict[str, dict[str, str]]:
    if not replay.is_framing:
        raise InputError(f"{replay.path} is no framing audit. Name the --out folder of one.")
    identities = {public_name(name): one for name, one in replay.manifest["judges"].items()}
    if not set(names) <= identities.keys():
        raise refusal("These verdicts", [f"the judges {', '.join(identities)}"])
    replay.differences = ["other evidence, questions, system prompts, --max-tokens, --temperature or --seed"]
    return {name: public_identity(identities[name]) for name in names}
