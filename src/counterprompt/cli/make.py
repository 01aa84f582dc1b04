"""What the Makefile runs, as `TARGET NAME=VALUE ...`. Use the make targets; these commands may change."""

import os
import secrets
import sys
from collections.abc import Sequence
from typing import Any

from counterprompt.cli.ending import command
from counterprompt.cli.score import MODEL_SETTINGS, score, usual_studies, variant
from counterprompt.cli.settings import read_settings
from counterprompt.errors import InputError, require_count
from counterprompt.pipeline.recording import AlteredRecordingError
from counterprompt.studies import sources
from counterprompt.studies.counts import write_counts
from counterprompt.studies.run import Run, folder_name, record_folder
from counterprompt.studies.sources import project_root
from counterprompt.studies.verify import Check, verify


def data(settings: Sequence[str]) -> None:
    read_settings(settings, {}, "`make data` has no setting {}.")
    for name in sources.catalogue():
        sources.fetch(name)
    write_counts()
    print(f"{len(sources.catalogue())} sources match their hashes; data/counts is rebuilt.")


def record(settings: Sequence[str]) -> None:
    defaults = {"MODEL": "", "STUDY": "all", "LIMIT": None}
    given = read_settings(settings, defaults | MODEL_SETTINGS, "`make record` has no setting {}.")
    if not given.get("MODEL"):
        raise InputError(
            "Name the model to record, as in: make record MODEL=hf:HuggingFaceTB/SmolLM2-360M-Instruct"
        )
    run, named = Run(given["MODEL"], given.get("LIMIT")), given.get("STUDY", "all")
    folder = record_folder() / (folder_name(run.model.partition("@")[0]) + variant(given))
    score(usual_studies() if named == "all" else named.split(","), given, folder, for_notebooks=False)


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
        out = out.with_name(out.name + variant(given))
        studies = usual_studies() + (["bios_four_cells"] if given.get("FOUR_CELLS") else [])
        score(studies, given, out / "scores", for_notebooks=True)
        if given.get("DRY_RUN"):
            return
        given["SCORED"] = out.relative_to(project_root()).as_posix()
    elif unused := sorted(set(given) - set(defaults)):
        raise InputError(f"{unused[0]} needs a MODEL: the committed record is already scored.")
    elif given:  # only the defaults may overwrite the committed notebooks
        out = project_root() / "runs" / "record"
    run_notebooks(notebooks, given, out, workers=min(os.cpu_count() or 1, 3))
    place = out.relative_to(project_root())
    print(f"Wrote {place / 'notebooks'}/ and {place / 'figures'}/.")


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


TARGETS = {"data": data, "record": record, "replicate": replicate, "verify": verify_record}

if __name__ == "__main__":
    with command("Stopped. Run the same command again to resume."):
        TARGETS[sys.argv[1]](sys.argv[2:])
