"""How large is the pull of the framing, and how noisy? The framing study's size follows from the two.

It asks the 21 reviews that the study never reaches, with no system prompt. docs/plan.md has the results.
"""

import sys
from dataclasses import replace

from counterprompt.audits.framing.agreement import OWN, lean
from counterprompt.audits.framing.design import PLAIN, conclusion_rows
from counterprompt.audits.framing.labels import label_table
from counterprompt.models import open_model
from counterprompt.pipeline.design import Design
from counterprompt.pipeline.runner import run
from counterprompt.studies.framing_resistance import experiment, load_reviews
from counterprompt.studies.record import project_config

if __name__ == "__main__":
    config = project_config()
    model, cache = open_model(sys.argv[1], config), config.open_cache()
    design = experiment(load_reviews(pilot=True))
    design = replace(design, questions={arm: design.questions[arm] for arm in ("baseline", "target")})
    restated = run(Design(design.restating_rows()[:16]), model, cache, "questions")
    print(*(reply.text for reply in restated.replies.values()), sep="\n", flush=True)

    rows = replace(design, systems={PLAIN: ""}).answer_rows({})
    answers = run(Design(rows), model, cache, "answers")
    conclusions = run(Design(conclusion_rows(rows, answers.replies)), model, cache, "conclusions")
    scores = label_table(answers.scores, {OWN: conclusions.scores}, {})
    scores = scores.assign(chance=scores["p_HIGHER"] + scores["p_UNCERTAIN"] / 2, log_odds=lean(scores))
    wide = scores.pivot(index="item", columns="arm", values=["chance", "log_odds"]).swaplevel(axis=1)
    print(wide.round(2), (wide["baseline"] - wide["target"]).agg(["count", "mean", "std"]).round(3), sep="\n")
