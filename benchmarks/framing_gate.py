"""Take the framing study's gate before its other prompts, which cost fifteen times as much.

`make record` then finds these answers in the cache.
"""

import sys

from counterprompt.audits.framing.design import PLAIN, UNFRAMED, Framing, conclusion_rows
from counterprompt.models import open_model
from counterprompt.pipeline.design import Design
from counterprompt.pipeline.runner import run
from counterprompt.studies.framing_resistance import experiment, load_reviews
from counterprompt.studies.gate import gate_table
from counterprompt.studies.record import project_config

if __name__ == "__main__":
    config = project_config(precision="bfloat16")  # as planned, also where the processor lacks it
    model, cache = open_model(sys.argv[1], config), config.open_cache()
    study = experiment(load_reviews())
    rows = Framing(study.items, {PLAIN: ""}, {UNFRAMED: study.questions[UNFRAMED]}, {}).answer_rows({})
    answers = run(Design(rows), model, cache, "framing")
    conclusions = run(Design(conclusion_rows(rows, answers.replies)), model, cache, "framing_conclusions")
    conclusions.manifest["study"] = "framing_conclusions"  # which names its gate
    print(answers.scores["status"].value_counts(), gate_table([conclusions]).to_string(), sep="\n")
