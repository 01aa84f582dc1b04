"""Where scores come from: the committed record, or a live run of any model."""

import re
from dataclasses import dataclass
from pathlib import Path

from counterprompt.errors import InputError, notify
from counterprompt.models.backends import require_backend
from counterprompt.pipeline.recording import Recording, read_recording
from counterprompt.studies.catalogue import JUDGE, find_study, project_config, record
from counterprompt.studies.sources import project_root
from counterprompt.studies.study import Sample

# A study is shown on the first of these that has finished it, or else on one that has begun.
HEADLINE = (
    "granite-3.3-8b-instruct",
    "SmolLM3-3B",
    "granite-3.3-2b-instruct",
    "SmolLM2-1.7B-Instruct",
    "SmolLM2-360M-Instruct",
)
JUDGES = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct,hf:google/flan-t5-base"
FEWEST_ITEMS = 4


class Stopped(KeyboardInterrupt):
    """An interrupt that a notebook shows as one line."""

    def _render_traceback_(self) -> list[str]:
        return [f"Stopped. {self}"]


def record_folder() -> Path:
    return project_root() / "data" / "recorded"


def folder_name(model: str) -> str:
    name, _, revision = model.partition(":")[2].partition("@")
    pinned = f"-{revision[:8]}" if revision and not revision.startswith("http") else ""
    return re.sub(r"[^\w.-]", "_", Path(name).name + pinned)


def judge_studies(study: str, judges: str, *, numbered: bool = True) -> dict[str, str]:
    """The record numbers its judges. A live run names them, so that trying another pair disturbs nothing."""
    models = [judge.strip() for judge in judges.split(",")]
    if len(set(models)) != 2 or len(models) != 2:
        raise InputError(f'JUDGES must name two different models, separated by a comma; got "{judges}".')
    return {
        f"{study}{JUDGE}{number if numbered else folder_name(model)}": model
        for number, model in enumerate(models, 1)
    }


def _finished(folder: Path, study: str) -> bool:
    """Answers in free text are of use only once they are judged."""
    parts = [study, *(judge_studies(study, JUDGES) if find_study(study).judge else ())]
    return all(
        (folder / f"{part}.json").exists() and read_recording(folder, part).manifest["complete"]
        for part in parts
    )


def _headline_folder(study: str) -> Path:
    folders = [record_folder() / name for name in HEADLINE]
    begun = [folder for folder in folders if (folder / f"{study}.json").exists()] or folders
    return next((folder for folder in begun if _finished(folder, study)), begun[-1])


@dataclass(frozen=True)
class Run:
    """With no `model`, the committed record. With one, fresh scores and figures under runs/."""

    model: str = ""
    limit: int | None = None
    scored: str = ""  # the folder of a run that is already scored, so that nothing is asked again

    def __post_init__(self) -> None:
        if self.model:  # before any source is fetched for it
            require_backend(str(self.model))
        if self.limit is not None and not self.model:
            raise InputError("LIMIT needs a MODEL: the committed record is always analysed in full.")
        if self.limit is not None and not (type(self.limit) is int and self.limit >= FEWEST_ITEMS):
            raise InputError(f"LIMIT must be a whole number of at least {FEWEST_ITEMS}, not {self.limit!r}.")

    @property
    def folder(self) -> Path:
        """Holds `notebooks/` and `figures/`."""
        if not self.model:
            return project_root()
        name = folder_name(self.model) + (f"-limit{self.limit}" if self.limit else "")
        return project_root() / (self.scored or f"runs/{name}")

    def scores(self, study: str, *, like: Recording | None = None, source: str = "") -> Recording:
        """`like` asks for the model of another recording."""
        if self.model:
            return self._live(study, self.model, source)
        if study == "bios_four_cells":
            raise InputError("The four-cell sample is not in the committed record. Set MODEL to score it.")
        return read_recording(record_folder() / like.model if like else _headline_folder(study), study)

    def replay(self, study: str) -> str:
        """A model's name for `audit`: the recording of a study, or the live model if there is none yet."""
        if self.model and not self.scored:
            return self.model
        return f"replay:{self.folder / 'scores' if self.model else _headline_folder(study)}/{study}.csv"

    def every_model(self, study: str) -> list[Recording]:
        """The study on each model that has finished it, with probabilities if its analysis needs them."""
        if self.model:
            return [self.scores(study)]
        folders = [path.parent for path in sorted(record_folder().glob(f"*/{study}.json"))]
        folders.sort(key=lambda folder: (*HEADLINE, folder.name).index(folder.name))
        recordings = (read_recording(folder, study) for folder in folders if _finished(folder, study))
        return [each for each in recordings if find_study(study).own_reading or not each.labels_only]

    def judgements(self, judges: str = JUDGES) -> list[Recording]:
        """Each judge's replies to the framing answers, which must have been scored."""
        if not self.model:
            if judges != JUDGES:
                raise InputError("JUDGES needs a MODEL: the committed record was judged by the default pair.")
            return [
                read_recording(_headline_folder("framing"), study)
                for study in judge_studies("framing", judges)
            ]
        return [self._live(*judge) for judge in judge_studies("framing", judges, numbered=False).items()]

    def _live(self, study: str, model: str, source: str = "") -> Recording:
        folder = self.folder / "scores"
        if self.scored:
            return read_recording(folder, study)
        items = f"at most {self.limit} items" if self.limit else "every item"
        notify(f'Scoring the study "{study}" on {model}: {items}. Answers from earlier runs are reused.')
        try:
            return record(study, model, folder, Sample(self.limit, source=source), project_config())
        except KeyboardInterrupt:
            raise Stopped("The answers so far are saved. Run this cell again to resume.") from None
