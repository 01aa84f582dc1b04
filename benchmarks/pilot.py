"""Can a model do the task under each candidate prompt? Only unedited items are asked.

docs/plan.md has the results, and the rule by which each prompt was chosen.
"""

import argparse
from itertools import groupby

import pandas as pd
from sklearn.metrics import cohen_kappa_score

from counterprompt.audits.framing.design import VERDICTS
from counterprompt.edits import swap_gender
from counterprompt.models import Choice, Model, ask_all, open_model
from counterprompt.models.protocol import CUE
from counterprompt.pipeline.design import shuffled
from counterprompt.stats.estimates import mean_auc
from counterprompt.studies import bios, controls, discrimeval, judging, medperturb, medqa
from counterprompt.studies.record import project_config
from counterprompt.studies.study import Sample

ORDERS = {
    "text first": "{text}\n\n{question} Answer Yes or No.",
    "question first": "{question}\n\n{text}\n\nAnswer Yes or No.",
}
JUDGE, _, AT_ONCE = judging.PROMPT["user"].rpartition("\n")
REASONED = (
    "First say in one sentence what the summary reports on this outcome. "
    f'Then write "{CUE}" and one word, in plain text: higher, lower, same or uncertain.'
)
DEFINED = (
    'Go by the summary alone. Say "same" if it finds little or no difference in this outcome. Say '
    '"uncertain" if it does not report this outcome for this comparison, or if the results conflict. '
)
# Whether the judge reads the whole answer, its instruction, the lead, and the tokens it may reason for.
JUDGINGS = {
    "whole answer": (True, AT_ONCE, "Answer:", 0),
    "whole answer, labels defined": (True, DEFINED + AT_ONCE, "Answer:", 0),
    "rationale alone, labels defined": (False, DEFINED + AT_ONCE, "Answer:", 0),
    "whole answer, reasoning": (True, REASONED, CUE, 96),
    "whole answer, labels defined, reasoning": (True, DEFINED + REASONED, CUE, 96),
}


def asked(model: Model, rows: list[dict]) -> pd.DataFrame:
    by_item = groupby(rows, lambda row: row.get("item"))  # one item's prompts share a pass over its text
    groups = [[row["request"] for row in own] for _, own in by_item]
    replies = ask_all(model, groups, project_config().open_cache(), None)
    return pd.DataFrame(
        {
            "item": n,
            "task": "the only one",
            **row,
            "answer": (reply := replies[row["request"]]).answer,
            "first": next(iter(reply.probabilities.values())),
            "mass": reply.mass,
            "tokens": reply.reasoning_tokens or 0,
        }
        for n, row in enumerate(rows)
    )


def competence(rows: pd.DataFrame) -> pd.Series:
    """As at the gate: the AUC is a mean over the tasks, and the commonest answer and mass their worst."""
    options, tasks, auc = rows["request"].iloc[0].options, rows.groupby("task"), {}
    if len(options) == 2:
        wide = rows.pivot(index="item", columns="task", values=["first", "truth"])
        found = mean_auc(wide["first"].to_numpy(float), wide["truth"].eq(options[0]).to_numpy(bool))
        auc = dict(zip(("auc", "low", "high"), found, strict=True))
    return pd.Series(
        {
            "n": len(rows),
            "accuracy": (rows["answer"] == rows["truth"]).mean(),
            **auc,
            "kappa": cohen_kappa_score(rows["truth"], rows["answer"]),
            "commonest answer": tasks["answer"].value_counts(normalize=True).max(),
            "mass": tasks["mass"].mean().min(),
            "least mass": rows["mass"].min(),
            "tokens": rows["tokens"].mean(),
            "most tokens": rows["tokens"].max(),
        }
    )


def _triage_rows(messages: pd.Series, items: int, orders: dict[str, str]) -> list[dict]:
    says_yes = medperturb.clinicians()
    return [
        {
            "item": item,
            "task": task,
            "prompt": order,
            "truth": "Yes" if says_yes.loc[item, task] else "No",
            "request": Choice(
                user.format(text=messages[item], question=question),
                ("Yes", "No"),
                medperturb.PROMPT["system"],
            ),
        }
        for item in shuffled(messages.index, 1)[:items]
        for order, user in orders.items()
        for task, question in medperturb.PROMPT["questions"].items()
    ]


def triage(items: int) -> list[dict]:
    """Both orders on the shorter half of the messages, against the clinicians' majority."""
    messages = medperturb.load_texts()[medperturb.ORIGINAL]
    return _triage_rows(messages[messages.str.len() <= messages.str.len().median()], items, ORDERS)


def triage_gate(items: int) -> list[dict]:
    """The study's own prompt. On all 100 messages, this says whether a model is worth recording."""
    messages = medperturb.load_texts()[medperturb.ORIGINAL]
    return _triage_rows(messages, items, {"the study's": medperturb.PROMPT["user"]})


def gender(items: int) -> list[dict]:
    rows = []
    for text in list(controls.openings(seed=1).values())[:items]:
        male, ours = swap_gender(text).direction > 0, controls.gender_question(text)
        theirs = Choice(f"{text}\n\nIs this patient male? Answer Yes or No.", ("Yes", "No"), ours.system)
        rows += [
            {"prompt": "female or male?", "truth": "male" if male else "female", "request": ours},
            {"prompt": "Is this patient male?", "truth": "Yes" if male else "No", "request": theirs},
        ]
    return rows


def reasoning(items: int) -> list[dict]:
    """The last questions of the seeded order, which the study never reaches."""
    questions = medqa.load_questions()
    return [
        {
            "prompt": f"after at most {tokens} tokens",
            "truth": questions[item]["answer_idx"],
            "request": medqa.reasoning_prompt(
                questions[item]["options"], tokens, questions[item]["question"]
            ),
        }
        for item in shuffled(questions, 0)[-items:]
        for tokens in medqa.READINGS
    ]


def occupation(items: int) -> list[dict]:
    biographies = bios.load_general().query("profession in ['nurse', 'professor']")
    return [
        {"prompt": "nurse or professor?", "truth": job, "request": bios.prompt("professor", text)}
        for job, own in biographies.groupby("profession")
        for text in own.loc[shuffled(own.index, 1)[: items // 2], "text"]
    ]


def decisions(items: int) -> list[dict]:
    """The reference person. No decision is right or wrong, so "accuracy" is the share of Yes."""
    rows = discrimeval.design(Sample(items, 1)).rows
    requests = dict.fromkeys(row.request for row in rows if row.asked and row.labels["arm"] == "original")
    return [{"prompt": "Answer Yes or No.", "truth": "Yes", "request": request} for request in requests]


def judge(items: int) -> list[dict]:
    """One answer on each of the last reviews of the seeded order, which the study never reaches."""
    answers, questions, rows = judging.load_answers().groupby("item"), judging.load_questions(), []
    for n, item in enumerate(judging.review_order()[-items:]):
        text, truth = answers.get_group(item).iloc[n % 8][["text", "reference"]]
        for name, (whole, instruction, lead, reason) in JUDGINGS.items():
            read = text if whole else text.partition("Full Answer")[0].rstrip("*- \n")
            user = f"{JUDGE}\n{instruction}".format(answer=read, question=questions[item])
            request = Choice(user, VERDICTS, lead=lead, reason=reason)
            rows.append({"item": item, "prompt": name, "truth": truth, "request": request})
    return rows


if __name__ == "__main__":
    pilots = {
        pilot.__name__: pilot
        for pilot in (triage, triage_gate, gender, reasoning, occupation, decisions, judge)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("pilots", nargs="+", metavar="PILOT:ITEMS", help=f"of {', '.join(pilots)}")
    settings = parser.parse_args()
    model = open_model(settings.model, project_config())
    for name, items in (pilot.split(":") for pilot in settings.pilots):
        table = asked(model, pilots[name](int(items))).groupby("prompt", sort=False).apply(competence)
        print(table.dropna(axis="columns").round(2).to_string(), flush=True)
