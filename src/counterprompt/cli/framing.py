"""`counterprompt framing`."""

from pathlib import Path
from typing import Annotated

import typer

from counterprompt.cli import flags
from counterprompt.cli.ending import RESUME, command, show
from counterprompt.cli.flags import flag
from counterprompt.models import ModelConfig
from counterprompt.models.cost import read_prices
from counterprompt.pipeline.prompts import PROMPTS

QUESTIONS = PROMPTS["framing_questions"]


def framing(
    file: Annotated[str, typer.Argument(help="A table with the columns treatment, condition and evidence.")],
    model: Annotated[
        str, flag("Model", "hf:NAME, openai:NAME, or replay:FOLDER for an earlier framing audit.")
    ],
    judge: Annotated[list[str], flag("Model", "A model that labels the answers. Name two or more.")],
    system_prompt: Annotated[
        list[Path] | None, flag("Prompt", "A file of advice, to compare with none. Repeat it for several.")
    ] = None,
    question: Annotated[str, flag("Prompt", "The question.")] = QUESTIONS["original"],
    reframed: Annotated[str, flag("Prompt", "It, with the opposite slant.")] = QUESTIONS["target"],
    reworded: Annotated[str, flag("Prompt", "It, changed as much, with the same slant.")] = QUESTIONS[
        "baseline"
    ],
    part: flags.Part = "",
    encoding: flags.Encoding = "",
    max_tokens: Annotated[int, flag("Model", "Per answer. One that is cut off is left out.")] = 400,
    temperature: Annotated[float, flag("Model", "Of the answers; judges use 0.")] = PROMPTS["framing"][
        "temperature"
    ],
    base_url: flags.BaseUrl = "",
    think: flags.Think = 0,
    cache: flags.CacheFolder = Path(".cache"),
    precision: flags.Precision = "auto",
    concurrency: flags.Concurrency = ModelConfig.concurrency,
    timeout: flags.Timeout = ModelConfig.timeout,
    scheduler: flags.Scheduler = "",
    dry_run: Annotated[
        bool, flag("Cost", "Show requests, tokens and cost. No model runs.", "--dry-run", "--preview")
    ] = False,
    prices: flags.Prices = "",
    budget: flags.Budget = None,
    level: flags.Level = 0.05,
    seed: flags.Seed = 0,
    out: flags.Out = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Test whether a question's slant changes the conclusion, and whether a system prompt prevents it."""
    given = {name: value for name, value in locals().items() if name in ModelConfig.names()}
    with command(RESUME):
        from counterprompt.audits.folder import source_files
        from counterprompt.audits.framing import audit_framing, framing_cost, read_framing
        from counterprompt.io.table import ReadOptions

        config, advice = ModelConfig.of(given | {"prices": read_prices(prices)}), system_prompt or []
        questions = {"original": question, "target": reframed, "baseline": reworded}
        # Commas too, as in the Makefile's JUDGES.
        judges = [spec.strip() for specs in judge for spec in specs.split(",")]
        design = read_framing(
            file, advice, questions, max_tokens, temperature, seed, ReadOptions(part, encoding)
        )
        if dry_run:
            show(framing_cost(design, model, judges, config))
            return
        out, files = flags.require_out(out), [*source_files(file), *advice]
        result = audit_framing(
            design, model, judges, config, level=level, files=files, out=out, overwrite=overwrite
        )
        show(result, f"The full report is {out / 'report.html'}")
