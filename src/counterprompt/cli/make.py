"""What the Makefile runs, as `TARGET NAME=VALUE ...`. Use the make targets; these commands may change."""

import os
import secrets
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib import invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from counterprompt.cli.ending import RESUME, command
from counterprompt.cli.settings import read_settings
from counterprompt.errors import InputError, require_count
from counterprompt.models import ModelConfig, open_model
from counterprompt.models.backends import backend_of
from counterprompt.models.cost import read_prices
from counterprompt.models.protocol import FAILED
from counterprompt.pipeline.recording import AlteredRecordingError
from counterprompt.studies import catalogue, sources
from counterprompt.studies.counts import write_counts
from counterprompt.studies.run import JUDGES, Run, folder_name, judge_studies, record_folder
from counterprompt.studies.sources import project_root
from counterprompt.studies.study import Sample
from counterprompt.studies.verify import Check, verify

# How a model is reached and read, for `make record` and `make replicate` alike. Each default gives the type.
MODEL_SETTINGS: dict[str, Any] = {
    **{name.upper(): getattr(ModelConfig, name) for name in ModelConfig.names() if name != "cache"},
    **{
        "SCHEDULER": "",
        "PRICES": "",
        "BUDGET": 0.0,
        "DRY_RUN": False,
        "PARAPHRASER": "",
        "PLACE": Sample.place,
    },
}


def data(settings: Sequence[str]) -> None:
    read_settings(settings, {}, "`make data` has no setting {}.")
    for name in sources.catalogue():
        sources.fetch(name)
    write_counts()
    print(f"{len(sources.catalogue())} sources match their hashes; data/counts is rebuilt.")


def record(settings: Sequence[str]) -> None:
    defaults = {"MODEL": "", "STUDY": "all", "LIMIT": None, "JUDGES": JUDGES}
    given = read_settings(settings, defaults | MODEL_SETTINGS, "`make record` has no setting {}.")
    if not given.get("MODEL"):
        raise InputError(
            "Name the model to record, as in: make record MODEL=hf:HuggingFaceTB/SmolLM2-360M-Instruct"
        )
    run, named = Run(given["MODEL"], given.get("LIMIT")), given.get("STUDY", "all")
    folder = record_folder() / (folder_name(run.model.partition("@")[0]) + _variant(given))
    _record(_usual_studies() if named == "all" else named.split(","), given, folder, for_notebooks=False)


def replicate(settings: Sequence[str]) -> None:
    """A setting is a notebook's parameter, or says how to reach the model."""
    from counterprompt.studies.notebooks import notebook_defaults, run_notebooks  # needs papermill

    notebooks = sorted((project_root() / "notebooks").glob("[0-9]*.ipynb"))
    defaults = {name: value for notebook in notebooks for name, value in notebook_defaults(notebook).items()}
    defaults.pop("SCORED", None)
    given = read_settings(settings, MODEL_SETTINGS | defaults, 'No notebook has a parameter "{}".')
    run = Run(given.get("MODEL", ""), given.get("LIMIT"))
    out = run.folder
    if run.model:
        # Scored here first, where the progress bars can be seen.
        out = out.with_name(out.name + _variant(given))
        studies = _usual_studies() + (["bios_four_cells"] if given.get("FOUR_CELLS") else [])
        _record(studies, given, out / "scores", for_notebooks=True)
        if given.get("DRY_RUN"):
            return
        given["SCORED"] = out.relative_to(project_root()).as_posix()
    elif unused := sorted(set(given) - set(defaults)):
        raise InputError(f"{unused[0]} needs a MODEL: the committed record is already scored.")
    elif given:  # only the defaults may overwrite the committed notebooks
        out = project_root() / "runs" / "record"
    run_notebooks(notebooks, given, out, workers=min(os.cpu_count() or 1, 3))
    print(
        f"Wrote {(out / 'notebooks').relative_to(project_root())}/ and "
        f"{(out / 'figures').relative_to(project_root())}/."
    )


def verify_record(settings: Sequence[str]) -> None:
    defaults: dict[str, Any] = {"STUDY": "all", "SAMPLE": 12, "SEED": secrets.randbelow(10**6)}
    study, sample, seed = (
        defaults | read_settings(settings, defaults, "`make verify` has no setting {}.")
    ).values()
    require_count("SAMPLE", sample, 1)
    manifests = sorted(record_folder().glob("*/*.json"))
    if not (manifests := [path for path in manifests if study == "all" or path.stem in study.split(",")]):
        raise InputError(f'data/recorded has no recording of "{study}".')
    print(f"Rows are drawn with SEED={seed}.")
    passed = True
    for manifest in manifests:
        try:
            check = verify(manifest.parent, manifest.stem, sample, seed)
        except AlteredRecordingError as error:
            check = Check(False, str(error))
        name = f"{manifest.parent.name}/{manifest.stem}"
        print("ok    " if check.passed else "FAILED", f"{name}: {check.finding}", flush=True)
        passed &= check.passed
    sys.exit(0 if passed else 1)


def _usual_studies() -> list[str]:
    return [name for name, study in catalogue.STUDIES.items() if study.in_notebooks]


def _config(given: Mapping[str, Any]) -> ModelConfig:
    settings = {name: given[name.upper()] for name in ModelConfig.names() if name.upper() in given}
    return catalogue.project_config(**settings | {"prices": read_prices(given.get("PRICES", ""))})


def _variant(given: Mapping[str, Any]) -> str:
    """What a folder's name ends in, so that each way of reading a model has a folder of its own."""
    rules = vars(_config(given).reading)
    parts = [label] if (label := rules["label"]) != "top" else []
    parts += [f"{rule}{value}" for rule, value in rules.items() if rule != "label" and value]
    parts += [f"by-{folder_name(given['PARAPHRASER'])}"] if given.get("PARAPHRASER") else []
    return "".join(f"-{part}" for part in parts)


def _record(studies: Iterable[str], given: Mapping[str, Any], folder: Path, *, for_notebooks: bool) -> None:
    config, dry, paraphraser = _config(given), given.get("DRY_RUN", False), given.get("PARAPHRASER", "")
    sample = Sample(given.get("LIMIT"), 0, given.get("PLACE", Sample.place), given.get("FOUR_CELLS", ""))
    models: dict[str, str] = {}  # by recording
    for name in studies:
        models[name] = given["MODEL"]
        if catalogue.find_study(name).judge:
            models |= judge_studies(name, given.get("JUDGES", JUDGES), numbered=not for_notebooks)
    backends = {spec: backend_of(spec) for spec in [*models.values(), paraphraser]}
    if config.scheduler:
        _install("cluster", "distributed")
    if any(backend and backend.local for backend in backends.values()):
        _install("local", "transformers")
    failed = 0
    with command(RESUME):
        # A judge or a paraphraser that does not answer must be found before any answer is paid for.
        for spec, backend in backends.items():
            if backend and not (dry or backend.local or spec == given["MODEL"]):
                open_model(spec, config.for_helpers).probe()
        for name, spec in models.items():
            if dry:
                print(catalogue.dry_run(name, spec, folder, sample, config, paraphraser), flush=True)
                continue
            recording = catalogue.record(name, spec, folder, sample, config, paraphraser)
            failed += recording.manifest["statuses"].get(FAILED, 0)
            print(recording.summary(), flush=True)
            if for_notebooks and recording.labels_only and not catalogue.find_study(name).own_reading:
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


TARGETS = {"data": data, "record": record, "replicate": replicate, "verify": verify_record}

if __name__ == "__main__":
    with command():
        TARGETS[sys.argv[1]](sys.argv[2:])
