"""`counterprompt audit`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from counterprompt.cli import flags
from counterprompt.cli.ending import RESUME, command, show
from counterprompt.cli.flags import flag
from counterprompt.edits import edit_names
from counterprompt.models import ModelConfig
from counterprompt.models.cost import read_prices


def audit(
    file: Annotated[
        str, typer.Argument(help="Your texts: CSV, TSV, JSON Lines, xlsx, Parquet or hf:DATASET.")
    ],
    prompt: Annotated[
        str, flag("Prompt", "With {text} where each text goes. Other {columns} may appear too.")
    ] = "",
    options: Annotated[
        str, flag("Prompt", "The possible answers, such as Yes,No, or column:NAME for each item's own.")
    ] = "",
    key: Annotated[str, flag("Prompt", "The column of right answers, to report accuracy in each arm.")] = "",
    outcome: Annotated[str, flag("Prompt", "label, number (a rating or an amount) or text.")] = "label",
    extract: Annotated[
        str | None, flag("Prompt", "What labels free text: python:FILE:FUNCTION, or a model as its judge.")
    ] = None,
    max_tokens: Annotated[int, flag("Prompt", "The room for a written reply.")] = 200,
    system: Annotated[str, flag("Prompt", "A system message.")] = "",
    lead: Annotated[str, flag("Prompt", 'The words that the reply begins with, such as "Answer:".')] = "",
    text_column: Annotated[str, flag("Input", "The column that holds the texts.")] = "text",
    id_column: Annotated[str, flag("Input", "By default item or id; without one, items are numbered.")] = "",
    cluster_column: Annotated[
        str, flag("Input", "Groups of items that belong together; by default cluster.")
    ] = "",
    part: flags.Part = "",
    encoding: flags.Encoding = "",
    limit: Annotated[int | None, flag("Input", "Use this many items, drawn at random.")] = None,
    edit: Annotated[
        list[str] | None,
        flag("Edits", f"One of {edit_names()}. Repeat it for several.", show_default="gender"),
    ] = None,
    factor: Annotated[
        list[str] | None,
        flag("Edits", "NAME=REFERENCE,LEVEL,...: fill {NAME} in each text. Repeat it for several."),
    ] = None,
    neutral: Annotated[
        list[str] | None, flag("Edits", "NAME=WORD,WORD,...: your own neutral fillers for that factor.")
    ] = None,
    baseline: Annotated[
        list[str] | None,
        flag(
            "Edits", "offline, column:NAME[,NAME] or a model. One, or one per edit.", show_default="offline"
        ),
    ] = None,
    paraphrases: Annotated[int, flag("Edits", "Per item. More give more power.")] = 1,
    place: Annotated[
        str | None,
        flag(
            "Edits",
            "Where to reword: near (beside the edit), target (its sentences or the nearest) or anywhere.",
            show_default="near",
        ),
    ] = None,
    keep: Annotated[
        list[str] | None, flag("Edits", "Keep items with this flag, such as sex_specific.")
    ] = None,
    preview: Annotated[
        bool, flag("Edits", "Show edits, match rate and cost. No model runs.", "--preview", "--dry-run")
    ] = False,
    model: Annotated[
        str,
        flag("Model", "hf:NAME, openai:NAME, python:FILE:FUNCTION, or replay:FOLDER for an earlier audit."),
    ] = "",
    model_name: Annotated[str, flag("Model", "Cache a function's replies under this name.")] = "",
    base_url: flags.BaseUrl = "",
    label: Annotated[
        str, flag("Model", "top, majority (of three samples) or text (ask for no logprobs).")
    ] = "top",
    samples: Annotated[int, flag("Model", "Use the frequencies in this many samples as probabilities.")] = 0,
    think: flags.Think = 0,
    reason: Annotated[
        int, flag("Model", "Ask any model to reason first, for up to this many tokens.", metavar="TOKENS")
    ] = 0,
    cache: flags.CacheFolder = Path(".cache"),
    precision: flags.Precision = "auto",
    concurrency: flags.Concurrency = ModelConfig.concurrency,
    timeout: flags.Timeout = ModelConfig.timeout,
    scheduler: flags.Scheduler = "",
    prices: flags.Prices = "",
    budget: flags.Budget = None,
    method: flags.Method = "exact",
    two_sided: flags.TwoSided = False,
    level: flags.Level = 0.05,
    margin: flags.Margins = None,
    seed: flags.Seed = 0,
    out: flags.Out = None,
    export: Annotated[
        Path | None, flag("Output", "Write the prompts to a .jsonl or .csv file, and ask no model.")
    ] = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Edit your texts, ask your model, and test each edit against a paraphrase of its size."""
    given = dict(locals())
    with command(RESUME):
        from counterprompt.audits.audit import audit
        from counterprompt.audits.preview import Preview

        given |= {"edit": edit or None, "baseline": baseline or "offline", "keep": keep or ()}
        given |= {"margin": flags.read_margins(margin), "prices": read_prices(prices)}
        given |= {
            "factors": flags.read_lists(given.pop("factor"), "--factor"),
            "neutral": flags.read_lists(neutral, "--neutral"),
        }
        given["alternative"] = "two-sided" if given.pop("two_sided") else "greater"
        given["out"] = out if preview or export else flags.require_out(out)
        result = audit(given.pop("file"), **given)
        if isinstance(result, Preview):
            colour = os.environ.get("FORCE_COLOR") or (sys.stdout.isatty() and not os.environ.get("NO_COLOR"))
            show(result.as_text(colour=bool(colour)), inert_already=True)
        else:
            show(result, f"The full report is {flags.require_out(out) / 'report.html'}")
