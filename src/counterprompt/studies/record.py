"""Record a study on a model, or say what that would cost."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from counterprompt.edits import Edit
from counterprompt.errors import InputError
from counterprompt.models import Model, ModelConfig, estimate_cost, open_model
from counterprompt.models.backends import backend_of
from counterprompt.pipeline.design import Design
from counterprompt.pipeline.paraphraser import Job, open_paraphraser
from counterprompt.pipeline.recording import Recording, read_recording
from counterprompt.pipeline.runner import earlier_recording, fill_cache, loaded, run
from counterprompt.studies.catalogue import find_study
from counterprompt.studies.sources import from_root, project_root
from counterprompt.studies.study import Sample


def project_config(**settings: object) -> ModelConfig:
    return ModelConfig.of({"cache": project_root() / ".cache", **settings})


def study_design(name: str, folder: Path, sample: Sample) -> Design:
    study, source = find_study(name), folder
    if study.judges:  # no model judges its own answers
        others = [path.parent for path in sorted(folder.parent.glob(f"*/{study.needs[-1]}.json"))]
        if not (others := [other for other in others if other != folder]):
            raise InputError(f"{name} needs another model's answers. Record {study.needs[-1]} on one first.")
        source = others[0]
    return study.design(replace(sample, earlier={need: read_recording(source, need) for need in study.needs}))


def recorded_design(folder: Path, recording: Recording) -> Design:
    """What today's code would ask with a recording's settings. The first ones name no place."""
    settings = recording.manifest["settings"]
    sample = Sample(settings.get("limit"), settings.get("seed", 0), settings.get("place", "anywhere"))
    return study_design(recording.manifest["study"], folder, replace(sample, recorded=settings))


def record(
    name: str, spec: str, folder: Path, sample: Sample, config: ModelConfig, paraphraser: str = ""
) -> Recording:
    """Ask for what the folder lacks of a study."""
    build = partial(study_design, name, folder)
    if paraphraser and (jobs := _jobs(build, sample)):
        writer = open_paraphraser(paraphraser, config, sample.place)
        written = dict(zip(jobs, writer.paraphrase(jobs), strict=True))
        design = build(replace(sample, reword=lambda text, like, **_: written[text, like.text]))
        design = replace(design, settings={**design.settings, "paraphraser": dict(writer.model.identity)})
    else:
        design = build(sample)
    with loaded(_open(name, spec, folder, config)) as model:
        return run(design, model, config.cache_for(model), name, keep_in=folder)


def dry_run(
    name: str, spec: str, folder: Path, sample: Sample, config: ModelConfig, paraphraser: str = ""
) -> str:
    """A model's paraphrases do not exist yet, so the offline ones stand in for them."""
    study = find_study(name)
    if not study.judges and (
        missing := [need for need in study.needs if not earlier_recording(folder, need)]
    ):
        return f"{name} can be priced once {missing[0]} is recorded, since its prompts hold those replies."
    design, model, cache = (
        study_design(name, folder, sample),
        _open(name, spec, folder, config),
        config.open_cache(),
    )
    if (earlier := earlier_recording(folder, name)) and earlier.manifest["model"] == model.identity:
        fill_cache(cache, model, design, earlier)
    said = f"{name} on {estimate_cost(model, [row.request for row in design.rows], cache, config.meter)}"
    if paraphraser and (jobs := _jobs(partial(study_design, name, folder), sample)):
        writer = open_paraphraser(paraphraser, config, sample.place)
        said += f"\n  paraphrased by {writer.estimate_cost(jobs, config.meter)}"
    return said


def _jobs(build: Callable[[Sample], Design], sample: Sample) -> list[Job]:
    """The paraphrases that a design asks for, so that a model can write them all at once."""
    jobs: list[Job] = []

    def note(text: str, like: Edit, **_: object) -> Edit:
        jobs.append((text, like.text))
        return like

    build(replace(sample, reword=note))
    return jobs


def _open(name: str, spec: str, folder: Path, config: ModelConfig) -> Model:
    """A resumed run keeps its revision and precision."""
    study = find_study(name)
    config = config.for_helpers if study.own_reading else config
    precision, (prefix, _, model) = study.precision or config.precision, spec.partition(":")
    local = (backend := backend_of(spec)) and backend.local
    if earlier := earlier_recording(folder, name):
        began = earlier.manifest["model"]
        precision = began["precision"] if study.precision or precision == "auto" else precision
        if (
            local
            and f"{prefix}:{model}" == "{backend}:{name}".format(**began)
            and "sha256:" not in began["revision"]
        ):
            model += f"@{began['revision']}"
    return open_model(f"{prefix}:{from_root(model)}" if local else spec, replace(config, precision=precision))
