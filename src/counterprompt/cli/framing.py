"""`counterprompt framing`."""

from pathlib import Path
from typing import Annotated

import typer

from counterprompt.audits.connection import Connection, Reach
from counterprompt.audits.folder import check_folder
from counterprompt.audits.framing import QUESTIONS, Framing
from counterprompt.cli import flags
from counterprompt.cli.ending import RESUME, command, show
from counterprompt.cli.flags import flag
from counterprompt.errors import notify
from counterprompt.io import ReadOptions
from counterprompt.models import Access
from counterprompt.models.cost import read_prices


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
    max_tokens: Annotated[
        int, flag("Model", "Per answer. One that is cut off is left out.")
    ] = Framing.max_tokens,
    temperature: Annotated[float, flag("Model", "Of the answers; judges use 0.")] = Framing.temperature,
    base_url: flags.BaseUrl = "",
    think: flags.Think = 0,
    cache: flags.CacheFolder = Path(".cache"),
    precision: flags.Precision = "auto",
    concurrency: flags.Concurrency = Access.concurrency,
    timeout: flags.Timeout = Access.timeout,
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
    with command(RESUME):
        questions = {"original": question, "target": reframed, "baseline": reworded}
        # Commas too, as in the Makefile's JUDGES.
        judges = [spec.strip() for specs in judge for spec in specs.split(",")]
        settings = (questions, max_tokens, temperature, think, level, seed, ReadOptions(part, encoding))
        plan = Framing(file, model, judges, system_prompt or (), *settings)
        reach = Reach(
            base_url=base_url, cache=cache, precision=precision, concurrency=concurrency, timeout=timeout
        )
        connection = Connection(reach | Reach(scheduler=scheduler, prices=read_prices(prices), budget=budget))
        if dry_run:
            show("\n".join(plan.forecast(connection)))
            return
        out = flags.require_out(out)
        check_folder(out, plan.inputs(connection), overwrite=overwrite)
        result = plan.run(connection)
        result.save(out, overwrite=overwrite)
        if connection.meter.used.requests:
            notify(connection.meter.summary(dry=False))
        show(result, f"The full report is {out / 'report.html'}")
