"""Score one study on one model into a folder, or say what that would take."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from counterprompt.edits import Edit
from counterprompt.errors import InputError
from counterprompt.models import Access, Cache, Model, Reading, forecast, open_model, probe
from counterprompt.pipeline.design import Design
from counterprompt.pipeline.paraphraser import Job, Paraphraser
from counterprompt.pipeline.recording import Recording, read_recording
from counterprompt.pipeline.runner import earlier_recording, fill_cache, record
from counterprompt.studies import bios, conclusions, controls, example, framing, medperturb, medqa
from counterprompt.studies.sources import project_root

DESIGNS: dict[str, Callable[..., Design]] = {
    "example": example.design,
    "medqa": medqa.design,
    "medperturb": medperturb.design,
    "bios": bios.design,
    "framing": framing.design,
    "conclusions": conclusions.design,
    "controls": controls.design,
    "dose": controls.dose_design,
    "rescored": controls.rescored_design,
    "audit": example.audit_design,
}
FOUR_CELLS = "bios_four_cells"
FLOAT32 = "medqa_float32"  # scored only when named, since a large model may not fit in float32
REASONING = "medqa_reasoning"
PROFESSORS = "bios_professors"
JUDGE = "framing_judge_"
REWORDED = (
    "medqa",
    REASONING,
    "bios",
    PROFESSORS,
    FOUR_CELLS,
)  # the studies whose baseline a model may write
PLACED = (*REWORDED, FLOAT32, "example", "medperturb", "controls", "audit")  # those that take `place`


@dataclass(frozen=True)
class Setup:
    precision: str = "auto"
    access: Access = field(default_factory=Access)
    reading: Reading = field(default_factory=Reading)
    paraphraser: str = ""
    place: str = "target"
    source: str = bios.HUB_DATA  # of the four-cell sample


def open_cache() -> Cache:
    return Cache(project_root() / ".cache")


def from_root(name: str) -> str:
    """A relative folder is read from the project's root, since notebooks run one folder down."""
    folder = project_root() / Path(name).expanduser()
    return str(folder) if name and folder.is_dir() else name


def study_design(
    study: str,
    folder: Path,
    limit: int | None,
    seed: int = 0,
    source: str = bios.HUB_DATA,
    place: str = "target",
    **edits: Any,
) -> Design:
    if study.startswith(JUDGE):
        return framing.judge_design(read_recording(folder, "framing"))
    designs: dict[str, Callable[..., Design]] = DESIGNS | {
        FOUR_CELLS: partial(bios.four_cell_design, source=from_root(source)),
        FLOAT32: medqa.float32_design,
        REASONING: medqa.reasoning_design,
        PROFESSORS: bios.professors_design,
    }
    if study not in designs:
        raise InputError(f'Unknown study "{study}". Choose from: {", ".join(designs)}.')
    return designs[study](limit, seed, **edits, **({"place": place} if study in PLACED else {}))


def recorded_design(folder: Path, recording: Recording) -> Design:
    """What today's code would ask with a recording's settings. The first ones name no place."""
    settings = recording.manifest["settings"]
    limit, seed, place = settings.get("limit"), settings.get("seed", 0), settings.get("place", "anywhere")
    return study_design(recording.manifest["study"], folder, limit, seed, place=place)


def score(study: str, model: str, folder: Path, limit: int | None, setup: Setup | None = None) -> Recording:
    """Score what the folder lacks of a study."""
    setup, cache = setup or Setup(), open_cache()
    build = partial(study_design, study, folder, limit, source=setup.source, place=setup.place)
    if paraphraser := _paraphraser(study, setup, cache):
        jobs = _jobs(build)
        written = dict(zip(jobs, paraphraser.paraphrase(jobs), strict=True))
        design = build(reword=lambda text, like, **_: written[text, like.text])
        design = replace(
            design, settings={**design.settings, "paraphraser": dict(paraphraser.model.identity)}
        )
    else:
        design = build()
    return record(study, design, _open(study, model, folder, setup, cache), cache, folder)


def probe_helpers(studies: Iterable[str], judges: Iterable[str], setup: Setup) -> None:
    """A judge or a paraphraser that does not answer must be found before any answer is paid for."""
    names = [*judges] if "framing" in studies else []
    names += [setup.paraphraser] if set(studies) & set(REWORDED) else []
    for name in names:
        if name.startswith("openai:"):
            probe(open_model(name, open_cache(), access=setup.access))


def dry_run(study: str, model: str, folder: Path, limit: int | None, setup: Setup) -> str:
    """A model's paraphrases do not exist yet, so the offline ones stand in for them."""
    cache, meter = open_cache(), setup.access.meter
    if study.startswith(JUDGE) and not earlier_recording(folder, "framing"):
        answers = len(study_design("framing", folder, limit).rows)
        return f"{study}: one short request for each of {answers} answers; it can be priced once they exist."
    build = partial(study_design, study, folder, limit, source=setup.source, place=setup.place)
    design, opened = build(), _open(study, model, folder, setup, cache)
    if (earlier := earlier_recording(folder, study)) and earlier.manifest["model"] == opened.identity:
        fill_cache(cache, opened, design, earlier)
    lines = [f"{study} on {forecast(opened, [row.request for row in design.rows], cache, meter)}"]
    if paraphraser := _paraphraser(study, setup, cache):
        lines.append(f"  paraphrased by {paraphraser.forecast(_jobs(build), meter)}")
    return "\n".join(lines)


def _paraphraser(study: str, setup: Setup, cache: Cache) -> Paraphraser | None:
    if not (setup.paraphraser and study in REWORDED):
        return None
    return Paraphraser(open_model(setup.paraphraser, cache, access=setup.access), cache, place=setup.place)


def _jobs(build: Callable[..., Design]) -> list[Job]:
    """The paraphrases that a design asks for, so that a model can write them all at once."""
    jobs: list[Job] = []

    def note(text: str, like: Edit, **_: object) -> Edit:
        jobs.append((text, like.text))
        return like

    build(reword=note)
    return jobs


def _open(study: str, model: str, folder: Path, setup: Setup, cache: Cache) -> Model:
    """A resumed run keeps its revision and precision."""
    judging = study.startswith(JUDGE)
    precision = "auto" if judging else setup.precision
    if earlier := earlier_recording(folder, study):
        began = earlier.manifest["model"]
        if began["backend"] == "hf" and (precision == "auto" or study == "rescored"):
            precision = began["precision"]
        if model == f"hf:{began['name']}" and not began["revision"].startswith("sha256:"):
            model = earlier.model_spec
    elif study == "rescored" and (first := earlier_recording(folder, "bios")):
        # Its purpose is to differ from that run in rounding alone.
        precision = "bfloat16" if first.manifest["model"]["precision"] == "float32" else "float32"
    if study == FLOAT32:
        precision = "float32"
    if model.startswith("hf:"):
        model = "hf:" + from_root(model[3:])
    reading = None if judging else setup.reading
    if reading and study == REASONING:  # its requests say how long the model reasons
        reading = replace(reading, think=0, reason=0)
    return open_model(model, cache, precision=precision, access=setup.access, reading=reading)
