"""Reference labels for a sample of the recorded framing answers. They are model-labelled."""

import pandas as pd

from counterprompt.io.files import text_sha256
from counterprompt.pipeline.design import shuffled
from counterprompt.pipeline.recording import Recording
from counterprompt.studies.sources import project_root

SAMPLE = 60
KEYS = ["item", "system", "arm"]


def sample_to_label(answers: Recording) -> pd.DataFrame:
    """A seeded draw of the whole answers, each with its hash."""
    whole = answers.scores[answers.scores["status"] == "ok"]
    whole = whole.set_axis(whole[KEYS].agg(":".join, axis="columns"))
    drawn = whole.loc[shuffled(whole.index, 0)[:SAMPLE]]
    hashes = [text_sha256(text)[:16] for text in drawn["text"]]
    return drawn[KEYS].assign(answer_hash=hashes).reset_index(drop=True)


def reference_labels(answers: Recording) -> pd.DataFrame:
    """A label belongs to one text, so another run's answers have none."""
    labels = pd.read_csv(project_root() / "data" / "labels" / "framing.csv", dtype=str)
    if "ok" not in answers.manifest["statuses"]:
        return labels.iloc[:0]
    return sample_to_label(answers).merge(labels)
