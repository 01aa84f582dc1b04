"""Flags that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from counterprompt.errors import InputError


def flag(panel: str, meaning: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=meaning, rich_help_panel=panel, **settings)


Part = Annotated[str, flag("Input", "A workbook's sheet, or a Hub data set's SPLIT or CONFIG/SPLIT.")]
Encoding = Annotated[str, flag("Input", "A text file's encoding, where it cannot be told.")]

Level = Annotated[float, flag("Tests", "Significance level.")]
Method = Annotated[str, flag("Tests", "exact, or paper for the tests of Yang et al.")]
TwoSided = Annotated[bool, flag("Tests", "Also test for a gentler target.", "--two-sided")]
Margins = Annotated[
    list[str] | None, flag("Tests", "METRIC=SIZE: the largest difference that would not matter.")
]
Seed = Annotated[int, flag("Tests", "For every random draw.")]

BaseUrl = Annotated[
    str, flag("Model", "The server of every openai: model, such as http://localhost:8000/v1.")
]
CacheFolder = Annotated[
    Path, flag("Model", "Keeps every reply, so that a rerun asks only for what is missing.")
]
Precision = Annotated[str, flag("Model", "Of hf: models: auto, float32 or bfloat16.")]
Think = Annotated[int, flag("Model", "Tokens that a reasoning model may think for.")]
Concurrency = Annotated[int, flag("Model", "Requests to a server at a time.")]
Timeout = Annotated[float, flag("Model", "Seconds to wait for a server's reply.")]
Scheduler = Annotated[str, flag("Model", "A Dask scheduler's address, to spread the work over its workers.")]
Prices = Annotated[str, flag("Cost", "READ,WRITTEN: the price of a million tokens.")]
Budget = Annotated[float | None, flag("Cost", "Stop before spending more than this. Needs --prices.")]

Out = Annotated[Path | None, flag("Output", "The folder for scores.csv, tests.json and report.html.")]
Overwrite = Annotated[bool, flag("Output", "Replace an earlier result.", "--overwrite")]


def read_pairs(texts: Sequence[str] | None, name: str, example: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts or []]
    for left, equals, _ in pairs:
        if not equals:
            raise InputError(f'Write {name} {example}, not "{left}".')
    return {left.strip(): right.strip() for left, _, right in pairs}


def read_lists(texts: Sequence[str] | None, name: str) -> dict[str, list[str]]:
    pairs = read_pairs(texts, name, "NAME=ONE,OTHER,...")
    if len(pairs) < len(texts or []):
        raise InputError(f"{name} names one factor twice. Give its values together, separated by commas.")
    return {factor: values.split(",") for factor, values in pairs.items()}


def read_margins(texts: Sequence[str] | None) -> dict[str, float]:
    example = "METRIC=SIZE, such as flip_rate=0.04"
    pairs = read_pairs(texts, "--margin", example)
    try:
        return {metric: float(size) for metric, size in pairs.items()}
    except ValueError:
        raise InputError(f'Write --margin {example}, not "{" ".join(texts or [])}".') from None


def require_out(out: Path | None) -> Path:
    if out is None:
        raise InputError("Name a folder for the result, with --out.")
    return out.expanduser()
