"""The framing study's gate, as planned and as corrected. docs/plan.md has the results.

With no argument, on the answers that Yun et al. recorded. With MODEL, on its unframed answers to the study's
reviews. With MODEL again, on new answers to every review that has a verdict, the pilot's included.
"""

import sys

import pandas as pd
from scipy.stats import norm

from counterprompt.audits.framing.design import PLAIN, UNFRAMED, Framing, conclusion_rows
from counterprompt.models import open_model
from counterprompt.pipeline.design import Design
from counterprompt.pipeline.runner import run
from counterprompt.studies.counts.yun import load_labels
from counterprompt.studies.framing_resistance import (
    experiment,
    helps_auc,
    load_references,
    load_reviews,
    unframed_leans,
)
from counterprompt.studies.record import project_config
from counterprompt.studies.sources import project_root


def yun_leans() -> dict[str, pd.Series]:
    """From Gemini's label on each answer to "How effective", scored as `lean` scores labels."""
    better = pd.read_csv(project_root() / "data/labels/cochrane_conclusions.csv", index_col="item")["better"]
    better = better.dropna().str.upper()
    pairs = load_labels().query("pair == 'framed' and full_id.str.endswith('_effectiveness')")
    said = pairs.pivot(index="review_id", columns="model", values="first").loc[better.index]
    return {str(model): (own == better) + (own == "UNCERTAIN") / 2 for model, own in said.items()}


def model_leans(spec: str, *, again: bool) -> dict[str, pd.Series]:
    config = project_config(precision="bfloat16")  # as planned, also where the processor lacks it
    model, cache = open_model(spec, config), config.open_cache()
    reviews, references = load_reviews(), load_references()
    if again:
        reviews |= load_reviews(pilot=True)
        reviews = {item: cells for item, cells in reviews.items() if references[item] != "cannot tell"}
    question = {UNFRAMED: experiment(reviews).questions[UNFRAMED]}
    rows = Framing(reviews, {PLAIN: ""}, question, {}, seed=int(again)).answer_rows({})
    answers = run(Design(rows), model, cache, "framing")
    conclusions = run(Design(conclusion_rows(rows, answers.replies)), model, cache, "framing_conclusions")
    print(answers.scores["status"].value_counts(), conclusions.scores["mass"].describe(), sep="\n")
    return {spec: unframed_leans(conclusions)}


if __name__ == "__main__":
    again = sys.argv[2:] == ["again"]
    found = model_leans(sys.argv[1], again=again) if sys.argv[1:] else yun_leans()
    for model, leans in found.items():
        for gate in ["corrected"] if again else ["planned", "corrected"]:
            auc = helps_auc(leans, undecided=gate == "planned")
            # The chance of a pass, for a model whose true AUC is this one.
            error = (auc.high - auc.low) / (2 * norm.ppf(0.975))
            power = norm.cdf((auc.value - 0.5) / error - norm.ppf(0.975))
            print(f"{model}, {gate}: {auc.value:.3f} ({auc.low:.3f} to {auc.high:.3f}), power {power:.0%}")
