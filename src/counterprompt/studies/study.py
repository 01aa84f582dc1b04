"""What a study is, and the settings that its design is built from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from counterprompt.edits import Edit, paraphrase
from counterprompt.pipeline.design import Design
from counterprompt.pipeline.recording import Recording
from counterprompt.studies.skill import Skill


@dataclass(frozen=True)
class Sample:
    """Which items a run takes, and how their baselines are made."""

    limit: int | None = None
    seed: int = 0
    place: str = "target"
    source: str = ""  # of the four-cell biographies
    reword: Callable[..., Edit] = paraphrase  # a model's paraphrases take its place
    earlier: Mapping[str, Recording] = field(default_factory=dict)  # of the studies that this one `needs`
    recorded: Mapping[str, Any] = field(default_factory=dict)  # the settings of a recording under check

    def at_most(self, items: int) -> int:
        return min(self.limit or items, items)

    def baseline(self, text: str, like: Edit) -> Edit:
        return self.reword(text, like=like, seed=self.seed, place=self.place)

    @property
    def settings(self) -> dict[str, object]:
        """For a manifest."""
        return {"limit": self.limit, "seed": self.seed, "place": self.place}


@dataclass(frozen=True)
class Study:
    design: Callable[[Sample], Design]
    in_notebooks: bool = True  # and so scored unless other studies are named
    precision: str = ""  # if it must be recorded in one
    own_reading: bool = False  # its requests say how the model is read, and its analysis needs labels alone
    needs: tuple[str, ...] = ()  # the studies whose recorded replies its prompts hold
    judges: bool = False  # those replies are another model's
    skill: Callable[[Recording], Skill] | None = None  # where answers can be right or wrong
