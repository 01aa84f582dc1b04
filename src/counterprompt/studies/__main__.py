"""What the Makefile runs. Use the make targets; these commands may change."""

import os
import secrets
from typing import Annotated

import typer

from counterprompt.errors import InputError, exit_on_input_error
from counterprompt.studies import runs
from counterprompt.studies.counts import write_counts
from counterprompt.studies.recording import AlteredRecordingError
from counterprompt.studies.sources import catalogue, fetch, project_root
from counterprompt.studies.verify import Check, verify

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def data() -> None:
    """Fetch and check every source, and recompute the count tables."""
    for name in catalogue():
        fetch(name)
    write_counts()
    print(f"{len(catalogue())} sources match their hashes; data/counts is rebuilt.")


@app.command()
def record(
    model: str = "",
    study: str = "all",
    limit: int | None = None,
    precision: str = "auto",
    judges: str = runs.JUDGES,
) -> None:
    """Score studies into data/recorded."""
    if not model:
        raise InputError(
            "Name the model to record, as in: make record MODEL=hf:HuggingFaceTB/SmolLM2-360M-Instruct"
        )
    run, judging = runs.Run(model, limit), runs.judge_studies(judges)
    folder = runs.record_folder() / runs.folder_name(model.partition("@")[0])
    for name in runs.DESIGNS if study == "all" else study.split(","):
        recordings = [runs.score(name, run.model, folder, run.limit, precision=precision)]
        if name == "framing":
            recordings += [runs.score(part, judge, folder, None) for part, judge in judging.items()]
        for recording in recordings:
            print(recording.summary())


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
def replicate(settings: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Run every notebook. Each setting is a notebook parameter, as NAME=VALUE."""
    from counterprompt.studies.notebooks import read_parameters, run_notebooks  # needs papermill

    notebooks = sorted((project_root() / "notebooks").glob("[0-9]*.ipynb"))
    parameters = read_parameters(settings or [], notebooks)
    run = runs.Run(parameters.get("MODEL", ""), parameters.get("LIMIT"))
    out = run.folder
    if run.model:
        # Scored here first, where the progress bars can be seen.
        for study in runs.DESIGNS:
            if study == "bios" and (source := parameters.get("FOUR_CELLS")):
                print(run.scores(runs.FOUR_CELLS, source=source).summary())
            else:
                print(run.scores(study).summary())
        run.judgements(parameters.get("JUDGES", runs.JUDGES))
    elif parameters:  # only the defaults may overwrite the committed notebooks
        out = project_root() / "runs" / "record"
    run_notebooks(notebooks, parameters, out, workers=min(os.cpu_count() or 1, 1 if run.model else 3))
    print(
        f"Wrote {(out / 'notebooks').relative_to(project_root())}/ and "
        f"{(out / 'figures').relative_to(project_root())}/."
    )


if __name__ == "__main__":
    with exit_on_input_error():
        app()
