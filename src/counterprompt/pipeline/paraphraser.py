"""A model as the paraphraser, as in Yang et al.: it is told how far off it was, and tries again."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from counterprompt.edits import Edit, check_baseline, edit_size, make_edit
from counterprompt.edits.place import Place, is_misplaced, overlaps, require_place
from counterprompt.models import Cache, FreeText, Meter, Model, ModelConfig, estimate_cost, open_model
from counterprompt.models.protocol import FAILED, Turns
from counterprompt.pipeline.design import Design, Row
from counterprompt.pipeline.runner import run

PROMPT = tomllib.loads(files(__package__).joinpath("paraphraser.toml").read_text(encoding="utf-8"))
ATTEMPTS = 20  # the paper allows 50
STRAYS = 0.25  # the share of a well-placed try's changes that may lie outside the target's sentences
Job = tuple[str, str]  # a text, and the target whose size and place are to be matched


@dataclass(frozen=True)
class Paraphraser:
    model: Model
    cache: Cache | None
    seed: int = 0
    attempts: int = ATTEMPTS
    place: str = "near"

    def __post_init__(self) -> None:
        require_place(self.place)

    def paraphrase(self, jobs: Sequence[Job], label: str | None = "paraphrases") -> list[Edit]:
        """For each job the first paraphrase that passes every check, or else the nearest, with its flags."""
        tried: dict[Job, list[Edit]] = {job: [] for job in jobs}
        waiting = [job for job in tried if edit_size(*job)]
        for attempt in range(self.attempts):
            rows = [
                Row({"item": n}, self._request(job, tried[job], attempt), n) for n, job in enumerate(waiting)
            ]
            replies = run(
                Design(rows), self.model, self.cache, label and f"{label}, try {attempt + 1}"
            ).replies
            for (text, like), row in zip(waiting, rows, strict=True):
                reply = replies[row.request]
                written = _unwrapped(reply.text or "", text)
                flags = check_baseline(text, written, like=like)
                flags |= {"cut_short"} if reply.status == "cut_off" else set()
                flags |= {"not_a_rewording"} if reply.status == "refused" else set()
                flags |= {"not_written"} if reply.status in {FAILED, "too_long"} else set()
                strays = self.place != "anywhere" and _misplacement((text, like), written) > STRAYS
                if strays or (self.place == "near" and is_misplaced(text, written, like=like)):
                    flags |= {"misplaced"}
                tried[text, like].append(make_edit(text, written, flags))
            # After a server's fault the item waits for a rerun, so that the fault changes no later try.
            waiting = [job for job in waiting if not _is_final(tried[job][-1])]
        self.model.release()
        return [_best(job, tried[job]) for job in jobs]

    def estimate_cost(self, jobs: Sequence[Job], meter: Meter) -> str:
        first = [self._request(job, [], 0) for job in jobs if edit_size(*job)]
        return (
            f"{estimate_cost(self.model, first, self.cache, meter)} That is each paraphrase's first try; "
            f"one that fails a check is tried up to {self.attempts} times, at about twice the reading."
        )

    def _request(self, job: Job, tried: list[Edit], attempt: int) -> FreeText:
        goal = edit_size(*job)
        place = _directions(job) if self.place != "anywhere" else ""
        user = PROMPT["user"].format(text=job[0], size=goal, place=place)
        history: Turns = ()
        if tried:  # the last try alone, or each request would cost more than the one before
            last = tried[-1]
            faults = [said for flag, said in PROMPT["feedback"].items() if flag in last.flags]
            history = ((user, last.text or "..."),)
            user = " ".join([*faults, PROMPT["again"]]).format(size=goal, found=last.size)
        room = 40 + len(job[0].encode()) // 2
        return FreeText(
            user, room, PROMPT["system"], "", PROMPT["temperature"], 1000 * self.seed + attempt, history
        )


def open_paraphraser(spec: str, config: ModelConfig, place: str) -> Paraphraser:
    model = open_model(spec, config.for_helpers)
    return Paraphraser(model, config.cache_for(model), place=place)


def _directions(job: Job) -> str:
    """Where to reword, in the original's words alone: the target's would tell what is being tested."""
    text, place, say = job[0], Place(*job), PROMPT["place"]
    parts = [say["change"]] if place.changed_sentences else []
    for start, end in place.changed_sentences:
        count = bisect_left(place.changes, end) - bisect_left(place.changes, start)
        parts.append(
            say["sentence"].format(count=count, total=len(place.changes), sentence=text[start:end].strip())
        )
    if place.kept_request:
        parts.append(
            say["keep"].format(request="".join(text[start:end] for start, end in place.kept_request).strip())
        )
    return "".join(parts)


def _misplacement(job: Job, written: str) -> float:
    """The share of a try's changes outside the target's sentences, plus 1 if it rewords the request."""
    text, place = job[0], Place(*job)
    changes = Place(text, written).changes if place.changed_sentences else []
    strays = sum(not overlaps(place.changed_sentences, change, change + 1) for change in changes)
    reworded = any(text[start:end].strip() not in written for start, end in place.kept_request)
    return strays / max(len(changes), 1) + reworded


def _is_final(edit: Edit) -> bool:
    return edit.status in {"not_written", "ok"}


def _unwrapped(written: str, text: str) -> str:
    """Without the wrapping that a model adds, and with the original's outer white space."""
    written = re.sub(r"\A.*?<text>|</text>.*\Z", "", written, flags=re.DOTALL).strip()
    if len(written) > 1 and written[0] + written[-1] in {'""', "“”"} and text.strip()[:1] != written[0]:
        written = written[1:-1]
    return written and text.replace(text.strip(), written, 1)


def _best(job: Job, tried: list[Edit]) -> Edit:
    text, goal = job[0], edit_size(*job)
    if not tried:
        return make_edit(text, text, {"unchanged"})
    if _is_final(tried[-1]):
        return tried[-1]
    if misplaced := [edit for edit in tried if edit.status == "misplaced"]:
        return min(misplaced, key=lambda edit: _misplacement(job, edit.text))
    return min(tried, key=lambda edit: (edit.status != "unmatched", abs(edit.size - goal)))
