"""The `counterprompt` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

import counterprompt
from counterprompt.cli import flags
from counterprompt.cli.audit import audit
from counterprompt.cli.ending import command, show
from counterprompt.cli.framing import framing

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    help="Prompt audits against a paraphrase baseline.",
)
app.command()(audit)
app.command()(framing)


@app.command()
def compare(
    file: Annotated[
        str, typer.Argument(help="A scores table, or a log of lm-evaluation-harness or Inspect.")
    ],
    select: Annotated[
        list[str] | None, flags.flag("Input", "COLUMN=VALUE: use only those rows, as in edit=age.")
    ] = None,
    versus: Annotated[
        str | None,
        flags.flag("Input", "An earlier table on the same items: test whether the excess effect changed."),
    ] = None,
    original: Annotated[str, flags.flag("Arms", "The arm that the others are compared with.")] = "original",
    target: Annotated[
        list[str] | None, flags.flag("Arms", "An edited arm. Several are corrected for their number.")
    ] = None,
    baseline: Annotated[list[str] | None, flags.flag("Arms", "A paraphrase or placebo arm.")] = None,
    column: Annotated[
        list[str] | None, flags.flag("Input", "OURS=THEIRS: a column's name, as in arm=condition.")
    ] = None,
    outcome: Annotated[str, flags.flag("Input", "label, or number for a rating or an amount.")] = "label",
    part: flags.Part = "",
    encoding: flags.Encoding = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    method: flags.Method = "exact",
    two_sided: flags.TwoSided = False,
    level: flags.Level = 0.05,
    family: Annotated[int, flags.flag("Tests", "How many comparisons to correct the level for.")] = 1,
    margin: flags.Margins = None,
    seed: flags.Seed = 0,
) -> None:
    """Test whether the target arm moves the answers more than the baseline does."""
    with command():
        alternative = "two-sided" if two_sided else "greater"
        first, *more = target or ["target"]
        targets = [first, *more] if more else first
        result = counterprompt.compare(
            file,
            method,
            alternative,
            seed,
            outcome=outcome,
            versus=versus,
            level=level,
            family=family,
            original=original,
            target=targets,
            baseline=baseline or "baseline",
            columns=flags.read_pairs(column, "--column", "OURS=THEIRS"),
            margin=flags.read_margins(margin),
            select=flags.read_pairs(select, "--select", "COLUMN=VALUE"),
            part=part,
            encoding=encoding,
        )
        show(json.dumps(result.to_dict(), indent=2) if as_json else result)


@app.command()
def plan(
    pilot: Annotated[
        Path | None, typer.Argument(help="A pilot's scores table, to measure the noise from.")
    ] = None,
    noise: Annotated[
        float | None,
        typer.Option(
            help=(
                "Without a pilot: a paraphrase's spread in log-odds or, with --flips, the share of "
                "discordant pairs."
            )
        ),
    ] = None,
    effect: Annotated[
        float | None, typer.Option(help="Find an added spread of this size, in log-odds.")
    ] = None,
    shift: Annotated[
        float | None, typer.Option(help="Find a directional shift of this size, in log-odds.")
    ] = None,
    flips: Annotated[
        float | None, typer.Option(help="Find this excess in the flip rate, such as 0.05.")
    ] = None,
    power: Annotated[float, typer.Option(help="The wanted chance of finding it.")] = 0.8,
    level: flags.Level = 0.05,
    seed: flags.Seed = 0,
    scheduler: flags.Scheduler = "",
) -> None:
    """Say how many items and paraphrases a study needs to find a stated effect."""
    with command():
        from counterprompt.comparison import planning

        table, assumed = planning.plan(
            pilot,
            noise=noise,
            effect=effect,
            shift=shift,
            flips=flips,
            wanted=power,
            level=level,
            seed=seed,
            scheduler=scheduler or None,
        )
        show(assumed, table.astype(object).fillna("out of reach").reset_index().to_string(index=False))
