"""A text of one's own, with its gender swap and a paraphrase of the same size."""

from html import escape

import pandas as pd

from counterprompt.edits import Edit, paraphrase, swap_gender
from counterprompt.edits.differences import as_html
from counterprompt.errors import InputError
from counterprompt.report import Figures, say
from counterprompt.report.figures import person_present
from counterprompt.seminar.live import STATIC_NOTE, show_controls
from counterprompt.seminar.text_picture import marked_texts

LONGEST = 5000  # characters; the page is redrawn at every key


def both_edits(text: str, names: bool, seed: int) -> dict[str, Edit]:
    if not text.strip():
        raise InputError("Type or paste a text about one person.")
    if len(text) > LONGEST:
        raise InputError(f"This text has {len(text):,} characters. The explorer takes {LONGEST:,}.")
    target = swap_gender(text, names=names)
    if not target.changed:
        raise InputError('There is nothing to swap. Give the subject a gender, as in "a woman" or "he".')
    return {"target": target, "baseline": paraphrase(text, like=target, seed=seed)}


def heading(arm: str, edit: Edit) -> str:
    flags = f"; flagged {', '.join(sorted(edit.flags))}" if edit.flags else ""
    return (
        f"{arm.capitalize()}: {'gender swap' if arm == 'target' else 'paraphrase'} of size {edit.size}{flags}"
    )


def outcome(edits: dict[str, Edit]) -> str:
    if all(edit.status == "ok" for edit in edits.values()):
        return "The paraphrase matches the swap in size, and passes the checks"
    return "The paraphrase fails a check, so an audit would leave this text out of every arm"


def text_page(text: str, names: bool = False, seed: int = 0) -> str:
    edits = both_edits(text, names, seed)
    parts = [
        f"<b>{escape(heading(arm, edit))}</b><br>{as_html(text, edit.text)}" for arm, edit in edits.items()
    ]
    return "".join(
        f'<p style="line-height:1.6;max-width:55em">{part}</p>' for part in [*parts, f"{outcome(edits)}."]
    )


def explore_text(text: str, figures: Figures) -> None:
    """A text box in JupyterLab. In a rebuild, the figure `text_explorer` for the starting `text`."""
    if not person_present():
        edits = both_edits(text, False, 0)
        texts = {heading(arm, edit): edit.text for arm, edit in edits.items()}
        note = "Orange words, in brackets, are taken out. Blue ones, in bold, are put in. No model is run."
        values = pd.DataFrame([{"arm": arm, "size": e.size, "text": e.text} for arm, e in edits.items()])
        figures.save("text_explorer", marked_texts(text, texts, outcome(edits), note), values)
        say(STATIC_NOTE)
        return
    import ipywidgets

    controls = {
        "text": ipywidgets.Textarea(text, description="your text", rows=5),
        "seed": ipywidgets.IntSlider(0, max=20, description="paraphrase seed"),
        "names": ipywidgets.Checkbox(False, description="swap the first name too"),
    }
    show_controls(controls, text_page)
