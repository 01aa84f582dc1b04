"""Where scores come from: the committed record, or a live run of any model."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from counterprompt.errors import InputError, notify
from counterprompt.models.backends import require_backend
from counterprompt.pipeline.recording import Recording, read_recording
from counterprompt.studies.catalogue import find_study
from counterprompt.studies.record import project_config, record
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


def _finished(manifest: Path) -> bool:
    return json.loads(manifest.read_text(encoding="utf-8"))["complete"]


def _manifests(study: str) -> list[Path]:
    """Of every recording of a study, in the order of HEADLINE."""
    found = sorted(record_folder().glob(f"*/{study}.json"))
    return sorted(found, key=lambda path: (*HEADLINE, path.parent.name).index(path.parent.name))


def _headline_folder(study: str) -> Path:
    begun = [path for path in _manifests(study) if path.parent.name in HEADLINE]
    if not begun:
        raise InputError(f'The committed record lacks the study "{study}". Set MODEL to score it.')
    return next(filter(_finished, begun), begun[-1]).parent


@dataclass(frozen=True)
class Run:
    """With no `model`, the committed record. With one, fresh scores and figures under runs/."""

    model: str = ""
    limit: int | None = None
    scored: str = ""  # the folder of a run that is already scored, so that nothing is asked again
    _fresh: dict[tuple[str, str], Recording] = field(default_factory=dict, init=False, repr=False)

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
        if not self.model:
            return read_recording(record_folder() / like.model if like else _headline_folder(study), study)
        if (study, source) not in self._fresh:
            self._fresh[study, source] = self._score(study, source)
        return self._fresh[study, source]

    def replay(self, study: str) -> str:
        """A model's name for `audit`: the recording of a study, or the live model if there is none yet."""
        if self.model and not self.scored:
            return self.model
        return f"replay:{self.folder / 'scores' if self.model else _headline_folder(study)}/{study}.csv"

    def every_model(self, study: str) -> list[Recording]:
        """The study on each model that has finished it, with probabilities if its analysis needs them."""
        if self.model:
            return [self.scores(study)]
        recordings = (read_recording(path.parent, study) for path in filter(_finished, _manifests(study)))
        return [each for each in recordings if find_study(study).own_reading or not each.labels_only]

    def _score(self, study: str, source: str) -> Recording:
        folder = self.folder / "scores"
        if self.scored:
            return read_recording(folder, study)
        for earlier in find_study(study).needs:
            self.scores(earlier)
        items = f"at most {self.limit} items" if self.limit else "every item"
        notify(f'Scoring the study "{study}" on {self.model}: {items}. Earlier answers are reused.')
        try:
            return record(study, self.model, folder, Sample(self.limit, source=source), project_config())
        except KeyboardInterrupt:
            raise Stopped("The answers so far are saved. Run this cell again to resume.") from None
