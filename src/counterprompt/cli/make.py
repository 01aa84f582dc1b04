"""What the Makefile runs. Use the make targets; these commands may change."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from counterprompt.cli.ending import RESUME, command
from counterprompt.cli.settings import SCORING, read_settings, read_setup
from counterprompt.errors import InputError
from counterprompt.models.protocol import FAILED
from counterprompt.pipeline.recording import AlteredRecordingError
from counterprompt.studies import runs
from counterprompt.studies.counts import write_counts
from counterprompt.studies.scoring import DESIGNS, FOUR_CELLS, Setup, dry_run, probe_helpers, score
from counterprompt.studies.sources import catalogue, fetch, project_root
from counterprompt.studies.verify import Check, verify

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
Settings = Annotated[list[str] | None, typer.Argument()]


@app.command()
def data() -> None:
    """Fetch and check every source, and recompute the count tables."""
    for name in catalogue():
        fetch(name)
    write_counts()
    print(f"{len(catalogue())} sources match their hashes; data/counts is rebuilt.")


@app.command()
def record(settings: Settings = None) -> None:
    """Score studies into data/recorded."""
    defaults: dict[str, Any] = {"MODEL": "", "STUDY": "all", "LIMIT": None, "JUDGES": runs.JUDGES}
    given = defaults | read_settings(settings or [], defaults | SCORING, "`make record` has no setting {}.")
    if not given["MODEL"]:
        raise InputError(
            "Name the model to record, as in: make record MODEL=hf:HuggingFaceTB/SmolLM2-360M-Instruct"
        )
    run, setup = runs.Run(given["MODEL"], given["LIMIT"]), read_setup(given)
    name = runs.folder_name(run.model.partition("@")[0]) + runs.variant_name(setup)
    studies = DESIGNS if given["STUDY"] == "all" else given["STUDY"].split(",")
    judges = runs.judge_studies(given["JUDGES"])
    with command(RESUME):
        _score(studies, run, judges, runs.record_folder() / name, setup, dry=given.get("DRY_RUN", False))


def _score(
    studies: Iterable[str],
    run: runs.Run,
    judges: dict[str, str],
    folder: Path,
    setup: Setup,
    *,
    dry: bool,
    for_notebooks: bool = False,
) -> None:
    meter, failed = setup.access.meter, 0
    if not dry:
        probe_helpers(studies, judges.values(), setup)
    for name in studies:
        for study, model in ({name: run.model} | (judges if name == "framing" else {})).items():
            if dry:
                print(dry_run(study, model, folder, run.limit, setup), flush=True)
                continue
            recording = score(study, model, folder, run.limit, setup)
            failed += recording.manifest["statuses"].get(FAILED, 0)
            print(recording.summary(), flush=True)
            if for_notebooks and recording.labels_only:
                raise InputError(
                    f"{recording.model} gave no probabilities on {study}, and the notebooks need them. Set "
                    "SAMPLES=20 for sampled frequencies, or use `make record` and `counterprompt compare`."
                )
    if dry or meter.used.requests:
        print(meter.summary(dry=dry))
    if failed:
        print(f"{failed} rows have the status {FAILED}. Run the same command again to ask for those alone.")


@app.command("verify")
def verify_record(
    sample: Annotated[int, typer.Option(min=1)] = 12, seed: int | None = None, study: str = "all"
) -> None:
    """Rescore a random sample of every recording."""
    seed = secrets.randbelow(10**6) if seed is None else seed
    manifests = [
        p
        for p in sorted(runs.record_folder().glob("*/*.json"))
        if study == "all" or p.stem in study.split(",")
    ]
    if not manifests:
        raise InputError(f'data/recorded has no recording of "{study}".')
    print(f"Rows are drawn with SEED={seed}.")
    passed = True
    for manifest in manifests:
        try:
            check = verify(manifest.parent, manifest.stem, sample, seed)
        except AlteredRecordingError as error:
            check = Check(False, str(error))
        print(
            "ok    " if check.passed else "FAILED",
            f"{manifest.parent.name}/{manifest.stem}: {check.finding}",
            flush=True,
        )
        passed &= check.passed
    raise typer.Exit(0 if passed else 1)


@app.command()
def replicate(settings: Settings = None) -> None:
    """Run every notebook. A setting is a notebook's parameter, or says how to reach the model."""
    from counterprompt.studies.notebooks import notebook_defaults, run_notebooks  # needs papermill

    notebooks = sorted((project_root() / "notebooks").glob("[0-9]*.ipynb"))
    defaults = {name: value for notebook in notebooks for name, value in notebook_defaults(notebook).items()}
    parameters = read_settings(settings or [], SCORING | defaults, 'No notebook has a parameter "{}".')
    run = runs.Run(parameters.get("MODEL", ""), parameters.get("LIMIT"))
    out = run.folder
    if run.model:
        # Scored here first, where the progress bars can be seen.
        setup, dry = read_setup(parameters), parameters.get("DRY_RUN", False)
        out = out.with_name(out.name + runs.variant_name(setup))
        studies = [*DESIGNS, FOUR_CELLS] if parameters.get("FOUR_CELLS") else DESIGNS
        judges = runs.judge_studies(parameters.get("JUDGES", runs.JUDGES), numbered=False)
        with command(RESUME):
            _score(studies, run, judges, out / "scores", setup, dry=dry, for_notebooks=True)
        if dry:
            return
        os.environ[runs.SCORED_VARIABLE] = str(out)
    elif unused := sorted(set(parameters) - set(defaults)):
        raise InputError(f"{unused[0]} needs a MODEL: the committed record is already scored.")
    elif parameters:  # only the defaults may overwrite the committed notebooks
        out = project_root() / "runs" / "record"
    run_notebooks(notebooks, parameters, out, workers=min(os.cpu_count() or 1, 3))
    print(
        f"Wrote {(out / 'notebooks').relative_to(project_root())}/ and "
        f"{(out / 'figures').relative_to(project_root())}/."
    )


if __name__ == "__main__":
    with command():
        app()
