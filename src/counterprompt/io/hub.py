"""A data set on the Hugging Face Hub, or a folder laid out like one."""

import os
from collections.abc import Callable
from typing import Any

import pandas as pd

from counterprompt.errors import InputError, needs
from counterprompt.io.formats import arrow_table, check_size


def hub_table(spec: str, part: str, parse: Callable[[bytes, str], pd.DataFrame]) -> pd.DataFrame:
    """`spec` is hf:NAME or hf:NAME@REVISION, and `part` is SPLIT or CONFIG/SPLIT."""
    with needs(spec, "hub"):
        import datasets
        import fsspec
    path, _, revision = spec.removeprefix("hf:").partition("@")
    config, _, split = part.rpartition("/")
    try:
        builder = datasets.load_dataset_builder(
            os.path.expanduser(path),  # noqa: PTH111 (a name on the Hub is not a path)
            config or None,
            revision=revision or None,
        )
        if builder.config.data_files is None:  # offline, `datasets` offers its newest copy of any revision
            raise InputError(
                f"Cannot reach the Hub for {spec}, and the cached copy may be of another revision. "
                "Go online, or save the data set to a file and give that."
            )
        splits: dict[str, Any] = {str(name): files for name, files in builder.config.data_files.items()}
        if not split and len(splits) == 1:
            (split,) = splits
        if split not in splits:
            raise InputError(f"{spec} has the splits {', '.join(splits)}. Name one with --part.")
        files = [fsspec.open(file) for file in splits[split]]
        check_size(sum(file.fs.size(file.path) for file in files), spec)
        if not all(str(file).endswith((".csv", ".tsv", ".jsonl", ".parquet")) for file in splits[split]):
            builder.download_and_prepare()
            return arrow_table(builder.as_dataset(split).data.table)
        # We parse the files ourselves: `datasets` would read "None" as missing, and "007" as 7.
        tables = [
            parse(file.fs.cat_file(file.path), f"{spec}, {file.path.rpartition('/')[2]}") for file in files
        ]
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise InputError(f"Cannot load the data set {spec}: {' '.join(str(error).split())[:300]}") from error
    if len(tables) == 1:
        return tables[0]
    joined = pd.concat(tables)
    return joined.set_axis(range(1, len(joined) + 1))
