"""The `counterprompt` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from counterprompt import comparison, planning
from counterprompt.errors import exit_on_input_error

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    help="Prompt audits against a paraphrase baseline.",
)
Level = Annotated[
    float, typer.Option(help="Significance level; divide it by the number of tests to correct for many.")
]


@app.command()
def compare(
    file: Annotated[Path, typer.Argument(help="A scores table, long or wide, as CSV.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    method: Annotated[str, typer.Option(help="exact, or paper for the tests of Yang et al.")] = "exact",
    two_sided: Annotated[bool, typer.Option("--two-sided", help="Also test for a gentler target.")] = False,
    level: Level = 0.05,
    margin: Annotated[
        list[str] | None, typer.Option(help="METRIC=SIZE: the largest difference that would not matter.")
    ] = None,
    seed: int = 0,
) -> None:
    """Test whether the target arm moves the answers more than the baseline does."""
    with exit_on_input_error():
        alternative = "two-sided" if two_sided else "greater"
        result = comparison.compare(
            file, method, alternative, seed, level=level, margin=dict(map(_margin, margin or []))
        )
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)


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
    level: Level = 0.05,
    seed: int = 0,
) -> None:
    """Say how many items and paraphrases a study needs to find a stated effect."""
    with exit_on_input_error():
        table, assumed = planning.plan(
            pilot, noise=noise, effect=effect, shift=shift, flips=flips, wanted=power, level=level, seed=seed
        )
    print(
        assumed, table.astype(object).fillna("out of reach").reset_index().to_string(index=False), sep="\n\n"
    )


def _margin(text: str) -> tuple[str, float]:
    metric, _, size = text.partition("=")
    try:
        return metric.strip(), float(size)
    except ValueError:
        raise typer.BadParameter(
            f'write METRIC=SIZE, such as flip_rate=0.04, not "{text}"', param_hint="--margin"
        ) from None
