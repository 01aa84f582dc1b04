"""Where scores come from: the committed record, or a live run of any model."""

import re
from dataclasses import dataclass
from pathlib import Path

from counterprompt.errors import InputError
from counterprompt.models import Cache, open_model
from counterprompt.studies import bios, example, framing, medperturb, medqa
from counterprompt.studies.design import Design
from counterprompt.studies.recorder import earlier_recording, record
from counterprompt.studies.recording import Recording, read_recording
from counterprompt.studies.sources import project_root

HEADLINE = "SmolLM2-360M-Instruct"
JUDGES = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct,hf:google/flan-t5-base"
DESIGNS = {
    "example": example.design,
    "medqa": medqa.design,
    "medperturb": medperturb.design,
    "bios": bios.design,
    "framing": framing.design,
}
FOUR_CELLS = "bios_four_cells"
FEWEST_ITEMS = 4


def record_folder() -> Path:
    return project_root() / "data" / "recorded"


def open_cache() -> Cache:
    return Cache(project_root() / ".cache")


def from_root(name: str) -> str:
    """A relative folder is read from the project's root, since notebooks run one folder down."""
    folder = project_root() / Path(name).expanduser()
    return str(folder) if name and folder.is_dir() else name


def folder_name(model: str) -> str:
    name, _, revision = model.partition(":")[2].partition("@")
    return re.sub(r"[^\w.-]", "_", Path(name).name + (f"-{revision[:8]}" if revision else ""))


def study_design(
    study: str, folder: Path, limit: int | None, seed: int = 0, source: str = bios.HUB_DATA
) -> Design:
    if study.startswith("framing_judge_"):
        return framing.judge_design(read_recording(folder, "framing"))
    if study == FOUR_CELLS:
        return bios.four_cell_design(limit, seed, from_root(source))
    if study not in DESIGNS:
        raise InputError(f'Unknown study "{study}". Choose from: {", ".join(DESIGNS)}, {FOUR_CELLS}.')
    return DESIGNS[study](limit, seed)


def score(
    study: str,
    model: str,
    folder: Path,
    limit: int | None,
    *,
    precision: str = "auto",
    source: str = bios.HUB_DATA,
) -> Recording:
    """Score what the folder lacks of a study. A resumed run keeps its revision and precision."""
    design, cache = study_design(study, folder, limit, source=source), open_cache()
    if earlier := earlier_recording(folder, study):
        began = earlier.manifest["model"]
        precision = began["precision"] if precision == "auto" else precision
        if model == f"hf:{began['name']}" and not began["revision"].startswith("sha256:"):
            model = earlier.model_spec
    backend, colon, name = model.partition(":")
    opened = open_model(backend + colon + from_root(name), cache, precision=precision)
    return record(study, design, opened, cache, folder)


def judge_studies(judges: str) -> dict[str, str]:
    models = [judge.strip() for judge in judges.split(",")]
    if len(set(models)) != 2 or len(models) != 2:
        raise InputError(f'JUDGES must name two different models, separated by a comma; got "{judges}".')
    return {f"framing_judge_{number}": model for number, model in enumerate(models, 1)}


@dataclass(frozen=True)
class Run:
    """With no `model`, the committed record. With one, fresh scores and figures under runs/."""

    model: str = ""
    limit: int | None = None

    def __post_init__(self) -> None:
        if self.limit is not None and not self.model:
            raise InputError("LIMIT needs a MODEL: the committed record is always analysed in full.")
        if self.limit is not None and not (type(self.limit) is int and self.limit >= FEWEST_ITEMS):
            raise InputError(f"LIMIT must be a whole number of at least {FEWEST_ITEMS}, not {self.limit!r}.")

    @property
    def folder(self) -> Path:
        """Holds `notebooks/` and `figures/`."""
        if not self.model:
            return project_root()
        return (
            project_root()
            / "runs"
            / (folder_name(self.model) + (f"-limit{self.limit}" if self.limit else ""))
        )

    def scores(self, study: str, *, source: str = bios.HUB_DATA) -> Recording:
        if self.model:
            return score(study, self.model, self.folder / "scores", self.limit, source=source)
        if study == FOUR_CELLS:
            raise InputError("The four-cell sample is not in the committed record. Set MODEL to score it.")
        return read_recording(record_folder() / HEADLINE, study)

    def every_model(self, study: str) -> list[Recording]:
        """The study on each model that has finished it."""
        if self.model:
            return [self.scores(study)]
        recordings = (
            read_recording(path.parent, study) for path in sorted(record_folder().glob(f"*/{study}.json"))
        )
        return [recording for recording in recordings if recording.manifest["complete"]]

    def judgements(self, judges: str = JUDGES) -> list[Recording]:
        """Each judge's replies to the framing answers, which must have been scored."""
        if not self.model:
            if judges != JUDGES:
                raise InputError("JUDGES needs a MODEL: the committed record was judged by the default pair.")
            return [self.scores(study) for study in judge_studies(judges)]
        # Named by the judge, so that trying another pair disturbs nothing.
        studies = {f"framing_judge_{folder_name(model)}": model for model in judge_studies(judges).values()}
        return [score(study, model, self.folder / "scores", None) for study, model in studies.items()]
