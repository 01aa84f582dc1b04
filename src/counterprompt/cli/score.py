"""Score studies on a model with the settings of a make command line."""

import subprocess
import sys
from collections.abc import Iterable, Mapping
from importlib import invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from counterprompt.cli.ending import RESUME, command
from counterprompt.errors import InputError
from counterprompt.models import ModelConfig, open_model
from counterprompt.models.backends import backend_of
from counterprompt.models.cost import read_prices
from counterprompt.models.protocol import FAILED
from counterprompt.studies.catalogue import STUDIES, find_study
from counterprompt.studies.record import dry_run, project_config, record
from counterprompt.studies.run import folder_name
from counterprompt.studies.sources import project_root
from counterprompt.studies.study import Sample

# How a model is reached and read, for `make record` and `make replicate` alike. Each default gives the type.
MODEL_SETTINGS: dict[str, Any] = {
    name.upper(): getattr(ModelConfig, name) for name in ModelConfig.names() if name != "cache"
} | {"SCHEDULER": "", "PRICES": "", "BUDGET": 0.0, "DRY_RUN": False, "PARAPHRASER": "", "PLACE": Sample.place}


def usual_studies() -> list[str]:
    return [name for name, study in STUDIES.items() if study.in_notebooks]


def _config(given: Mapping[str, Any]) -> ModelConfig:
    settings = {name: given[name.upper()] for name in ModelConfig.names() if name.upper() in given}
    return project_config(**settings | {"prices": read_prices(given.get("PRICES", ""))})


def variant(given: Mapping[str, Any]) -> str:
    """What a folder's name ends in, so that each way of reading a model has a folder of its own."""
    rules = vars(_config(given).reading)
    parts = [label] if (label := rules["label"]) != "top" else []
    parts += [f"{rule}{value}" for rule, value in rules.items() if rule != "label" and value]
    parts += [f"by-{folder_name(given['PARAPHRASER'])}"] if given.get("PARAPHRASER") else []
    return "".join(f"-{part}" for part in parts)


def score(studies: Iterable[str], given: Mapping[str, Any], folder: Path, *, for_notebooks: bool) -> None:
    config, dry, paraphraser = _config(given), given.get("DRY_RUN", False), given.get("PARAPHRASER", "")
    sample = Sample(given.get("LIMIT"), 0, given.get("PLACE", Sample.place), given.get("FOUR_CELLS", ""))
    found, writer = {name: find_study(name) for name in studies}, backend_of(paraphraser)
    if config.scheduler:
        _install("cluster", "distributed")
    if any(backend and backend.local for backend in (backend_of(given["MODEL"]), writer)):
        _install("local", "transformers")
    failed = 0
    with command(RESUME):
        if writer and not (dry or writer.local):  # one that does not answer is found before anything is paid
            open_model(paraphraser, config.for_helpers).probe()
        for name, study in found.items():
            if dry:
                print(dry_run(name, given["MODEL"], folder, sample, config, paraphraser), flush=True)
                continue
            recording = record(name, given["MODEL"], folder, sample, config, paraphraser)
            failed += recording.manifest["statuses"].get(FAILED, 0)
            print(recording.summary(), flush=True)
            if for_notebooks and recording.labels_only and not study.own_reading:
                raise InputError(
                    f"{recording.model} gave no probabilities on {name}, and the notebooks need them. Set "
                    "SAMPLES=20 for sampled frequencies, or use `make record` and `counterprompt compare`."
                )
    if dry or config.meter.used.requests:
        print(config.meter.summary(dry=dry))
    if failed:
        print(f"{failed} rows have the status {FAILED}. Run the same command again to ask for those alone.")


def _install(requirements: str, package: str) -> None:
    """torch and Dask are large, so only a run that needs them installs them."""
    if not find_spec(package):
        listed = f"requirements/{requirements}.txt"
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "-r", listed]
        if subprocess.run(pip, cwd=project_root()).returncode:
            raise InputError(f"Could not install {listed}, which this run needs.")
        invalidate_caches()
