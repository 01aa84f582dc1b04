"""A framing audit's scores table: each answer's label, by each reader."""

from collections.abc import Mapping

import pandas as pd

from counterprompt.audits.framing.agreement import CHANCES, OWN
from counterprompt.audits.framing.design import CONCLUSIONS
from counterprompt.models.protocol import FAILED

KEYS = ["item", "system", "arm"]


def label_table(
    answers: pd.DataFrame, readings: Mapping[str, pd.DataFrame], references: Mapping[str, str]
) -> pd.DataFrame:
    """`readings` are the scores of the conclusions, under the name `OWN`, and of each judge's verdicts."""
    tables = []
    for reader, reading in readings.items():
        named = reading.rename(columns={f"p_{letter}": f"p_{label}" for letter, label in CONCLUSIONS.items()})
        numbers = [*CHANCES, "mass"] if reader == OWN else []
        said = named.reindex(columns=[*KEYS, "answer", "status", *numbers]).astype(dict.fromkeys(KEYS, str))
        rows = answers[[*KEYS, "status", "prompt_hash"]].merge(said, "left", KEYS, suffixes=("", "_read"))
        unread = rows["status"].eq("ok") & rows["status_read"].ne("ok")
        why = rows.pop("status_read").eq(FAILED).map({True: FAILED, False: "unscored"})
        label = rows["answer"].astype(object).fillna("").astype(str).replace(CONCLUSIONS).str.upper()
        tables.append(rows.assign(judge=reader, answer=label, status=rows["status"].mask(unread, why)))
    table = pd.concat(tables, ignore_index=True)
    table["reference"] = table["item"].map(references).fillna("")
    return table[
        ["item", "system", "judge", "arm", "answer", *CHANCES, "mass", "reference", "status", "prompt_hash"]
    ]
