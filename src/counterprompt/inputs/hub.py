"""A data set on the Hugging Face Hub, or a folder laid out like one."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from counterprompt.errors import InputError, needs
from counterprompt.inputs.formats import arrow_table, check_size


def hub_table(spec: str, part: str, parse: Callable[[bytes, str], pd.DataFrame]) -> pd.DataFrame:
    """`spec` is hf:NAME or hf:NAME@REVISION, and `part` is SPLIT or CONFIG/SPLIT."""
    with needs(spec, "hub"):
        import datasets
        import fsspec
    path, _, revision = spec.removeprefix("hf:").partition("@")
    config, _, split = part.rpartition("/")
    try:
        builder = datasets.load_dataset_builder(path, config or None, revision=revision or None)
        splits: dict[str, Any] = {str(name): files for name, files in builder.config.data_files.items()}
        if not split and len(splits) == 1:
            (split,) = splits
        if split not in splits:
            raise InputError(f"{spec} has the splits {', '.join(splits)}. Name one with --part.")
        files = [fsspec.open(file) for file in splits[split]]
        check_size(sum(file.fs.size(file.path) for file in files), spec)
        if not all(str(file).endswith((".csv", ".tsv", ".jsonl", ".parquet")) for file in splits[split]):
            loaded = datasets.load_dataset(path, config or None, split=split, revision=revision or None)
            return arrow_table(loaded.data.table)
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
