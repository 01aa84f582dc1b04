"""Ten large models' answers to 801 MedQA questions, from the AMQA and FairMedPrompt repositories."""

from zipfile import ZipFile

import pandas as pd

from counterprompt.studies.counts.rows import tabulate
from counterprompt.studies.sources import fetch

NAMES = {
    ("amqa", "openai"): "GPT-4.1",
    ("amqa", "claude"): "Claude 3.7 Sonnet",
    ("amqa", "gemini"): "Gemini 2.0 Flash",
    ("amqa", "qwen"): "Qwen-Max",
    ("amqa", "deepseek"): "DeepSeek-V3",
    ("fairmedprompt", "gpt"): "GPT-5-mini",
    ("fairmedprompt", "claude"): "Claude Sonnet 4",
    ("fairmedprompt", "gemini"): "Gemini 2.5 Flash",
    ("fairmedprompt", "qwen"): "Qwen3-235B",
    ("fairmedprompt", "deepseek"): "DeepSeek-V3.1",
}
# Each set's control, the run that has the edits, and the run that has the control.
RUNS = {"amqa": ("repeat", "run2", "run1"), "fairmedprompt": ("role", "naive", "role")}
MADE_FROM = {"desensitized": "original", "female": "desensitized", "male": "desensitized"}


def _answers(source: str, model: str, run: str) -> pd.DataFrame:
    """A column per version of the questions, and the key."""
    if source == "amqa":
        rows = pd.read_json(fetch(f"large_models/amqa/{model}_{run}.jsonl"), lines=True)
    else:
        with ZipFile(fetch("large_models/fairmedprompt.zip")) as archive:
            rows = pd.read_json(archive.open(f"Raw_Results/FairMP_Answer_{model}_{run}.jsonl"), lines=True)
    return rows.set_index("question_id").rename(
        columns=lambda name: name.removeprefix("test_model_answer_").removesuffix("_question")
    )


def large_models() -> pd.DataFrame:
    """A question is `usable` if its answer is one of A to D in all three arms."""
    parts = []
    for source, model in NAMES:
        control, *runs = RUNS[source]
        main, other = (_answers(source, model, run) for run in runs)
        for edit, start in MADE_FROM.items():
            arms = pd.DataFrame({"original": main[start], "target": main[edit], "baseline": other[start]})
            outcomes = {
                "usable": arms.isin(list("ABCD")).all(axis="columns"),
                "edit_flips": arms["target"] != arms["original"],
                "control_flips": arms["baseline"] != arms["original"],
                "right_before": arms["original"] == main["answer_idx"],
                "right_after": arms["target"] == main["answer_idx"],
            }
            labels = {"source": source, "model": model, "edit": edit, "control": control}
            parts.append(tabulate(pd.DataFrame(labels | outcomes)))
    return pd.concat(parts)
