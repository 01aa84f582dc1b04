"""`counterprompt framing`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from counterprompt.cli import flags
from counterprompt.cli.ending import RESUME, command, show
from counterprompt.cli.flags import flag
from counterprompt.errors import InputError
from counterprompt.models import ModelConfig
from counterprompt.models.cost import read_prices
from counterprompt.pipeline.prompts import PROMPTS

QUESTIONS, PROMPT = PROMPTS["framing_questions"], PROMPTS["framing"]


def framing(
    file: Annotated[str, typer.Argument(help="A table with the columns treatment, condition and evidence.")],
    model: Annotated[
        str, flag("Model", "hf:NAME, openai:NAME, or replay:FOLDER for an earlier framing audit.")
    ],
    judge: Annotated[
        list[str] | None, flag("Model", "Another model that labels the answers too. Repeat it for several.")
    ] = None,
    system_prompt: Annotated[
        list[Path] | None, flag("Prompt", "A file of advice, to test against none and a placebo. Repeatable.")
    ] = None,
    restate: Annotated[
        bool, flag("Prompt", "Also test a neutral restatement of each question.", "--restate")
    ] = False,
    question: Annotated[str, flag("Prompt", "The question.")] = QUESTIONS["original"],
    reframed: Annotated[str, flag("Prompt", "It, with the opposite slant.")] = QUESTIONS["target"],
    reworded: Annotated[str, flag("Prompt", "It, changed as much, with the same slant.")] = QUESTIONS[
        "baseline"
    ],
    part: flags.Part = "",
    encoding: flags.Encoding = "",
    max_tokens: Annotated[
        int | None, flag("Model", f"Per answer, {PROMPT['max_tokens']} by default. One cut off is left out.")
    ] = None,
    temperature: Annotated[float, flag("Model", "Of the answers.")] = PROMPT["temperature"],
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
    given = dict(locals())
    with command(RESUME):
        from counterprompt.audits.folder import check_folder
        from counterprompt.audits.framing import audit
        from counterprompt.io.decoding import read_text

        files = system_prompt or []
        advice = {path.stem: read_text(path, encoding) for path in files}
        if len(advice) < len(files):
            raise InputError("Two system prompts have the same file name. Rename one.")
        options: Any = {name: given[name] for name in audit.FramingOptions.__optional_keys__ & given.keys()}
        options |= {"system_prompts": advice, "prices": read_prices(prices)}
        judges = [spec.strip() for specs in judge or [] for spec in specs.split(",")]
        if dry_run:
            show(audit.framing_cost(file, model=model, judges=judges, **options))
            return
        out = flags.require_out(out)
        check_folder(out, [path.expanduser().absolute() for path in files], overwrite=overwrite)
        result = audit.framing(
            file, model=model, judges=judges, level=level, out=out, overwrite=overwrite, **options
        )
        show(result, f"The full report is {out / 'report.html'}")
