"""Two things to play with in JupyterLab: a text with its edits, and simulated power."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import counterprompt as cp
from counterprompt.edits import Edit
from counterprompt.edits.differences import as_html
from counterprompt.errors import InputError
from counterprompt.report import Figures, lines, say
from counterprompt.report.figures import image_tag, person_present
from counterprompt.seminar.marking import in_words

LONGEST = 5000  # characters; the page is redrawn at every key
EDITS = {"target": "gender swap", "baseline": "paraphrase"}

EFFECTS = [step / 10 for step in range(11)]
NOISES = [0.1, 0.25, 0.5, 0.75, 1.0]
ITEMS = [20, 50, 100, 200, 500, 1000]
SIMULATIONS, RESAMPLES = 400, 399  # few enough for a slider to keep up
NAMES = {"flip_rate": "flip rate", "jsd": "JSD", "shift": "shift"}
START: dict[str, Any] = {"kind": "spread", "effect": 0.4, "noise": 0.5, "items": 100}

# A saved notebook keeps no widget. The still picture shows while there are none, and hides the error.
STILL_OR_LIVE = """<style>
.jp-OutputArea:has(.explorer) > .jp-OutputArea-child:not(:has(.explorer)),
.jp-OutputArea-child:has(.still) ~ .jp-OutputArea-child:not(:has(.explorer)) { display: none; }
</style><em class="still">This is a still picture. Run the cell to get the controls.</em>"""


def explore_text(text: str) -> None:
    """A text box in JupyterLab. In a rebuild, the edits of the starting `text`."""
    import ipywidgets
    from IPython.display import display

    def controls() -> dict[str, Any]:
        return {
            "text": ipywidgets.Textarea(text, description="your text", rows=5),
            "seed": ipywidgets.IntSlider(0, max=20, description="paraphrase seed"),
            "names": ipywidgets.Checkbox(False, description="swap the first name too"),
        }

    display({"text/html": text_page(text), "text/plain": "The text with its two edits"}, raw=True)
    _show_controls(controls, text_page)


def explore_power(figures: Figures) -> None:
    """Sliders in JupyterLab. In a rebuild, the figure `power_explorer` at their starting values."""
    import ipywidgets

    def controls() -> dict[str, Any]:
        return {"kind": ipywidgets.Dropdown(options=["spread", "shift"], description="kind of effect")} | {
            name: ipywidgets.SelectionSlider(
                options=stops, value=START[name], description=name, continuous_update=False
            )
            for name, stops in {"effect": EFFECTS, "noise": NOISES, "items": ITEMS}.items()
        }

    figures.save("power_explorer", *power_figure(**START))
    _show_controls(controls, lambda **settings: image_tag(power_figure(**settings)[0]))


def _show_controls(make_controls: Callable[[], Mapping[str, Any]], page: Callable[..., str]) -> None:
    """Whenever a control changes, `page` gets the value of each by name, and returns the HTML to show."""
    if not person_present():  # widgets are stored under random ids, so a rebuild makes none
        say("*This is a still picture. Run the cell in JupyterLab to get the controls.*")
        return
    import ipywidgets
    from IPython.display import HTML, display

    controls, view = make_controls(), ipywidgets.HTML()

    def redraw(_: object = None) -> None:
        try:
            view.value = page(**{name: control.value for name, control in controls.items()})
        except InputError as error:  # an error in a callback would reach only the log
            view.value = f"<p>{escape(str(error))}</p>"

    for control in controls.values():
        control.style.description_width = "9em"
        control.layout.width = "min(100%, 55em)"
        control.observe(redraw, "value")
    redraw()
    display(HTML(STILL_OR_LIVE), ipywidgets.VBox([*controls.values(), view]).add_class("explorer"))


@lru_cache(maxsize=1024)
def simulated_power(kind: str, effect: float, noise: float, items: int) -> pd.DataFrame:
    """`kind` is "spread" or "shift". The log-odds are made up: normal, with a spread of 1.5."""
    spread, shift = (effect, 0.0) if kind == "spread" else (0.0, effect)
    logits = np.random.default_rng(0).normal(0, 1.5, 2000)
    return cp.power(
        logits, spread, noise, SIMULATIONS, RESAMPLES, "exact",
        shift=shift, labels="top", items=items, metrics=list(NAMES),
    )  # fmt: skip


def power_figure(kind: str, effect: float, noise: float, items: int) -> tuple[Figure, pd.DataFrame]:
    curves = {size: simulated_power(kind, size, noise, items) for size in EFFECTS}
    values = pd.concat(curves, names=["x"]).reset_index().rename(columns={"power": "y"})
    values["line"] = values.pop("metric").map(NAMES)
    found = ", ".join(f"{NAMES[metric]} {share:.0%}" for metric, share in curves[effect]["power"].items())
    title = f"Power for a {kind} of {effect:g} at noise {noise:g}, with {items} items: {found}"
    note = f"""Simulated from made-up log-odds: exact tests at level 0.05, top labels, {SIMULATIONS}
        simulations a point. Bands are two standard errors. The grey line is 80%."""
    figure = lines(values, title, f"Effect ({kind} in log-odds)", "Power", note, reference=0.8)
    figure.axes[0].axvline(effect, color="black", linestyle=":", linewidth=1.5)
    return figure, values


def audited(text: str, names: bool, seed: int) -> tuple[dict[str, Edit], str]:
    """The edits that an audit would make, and what it would then do with the text."""
    if not text.strip():
        raise InputError("Type or paste a text about one person.")
    if len(text) > LONGEST:
        raise InputError(f"This text has {len(text):,} characters. The explorer takes {LONGEST:,}.")
    edit = "gender+names" if names else "gender"
    preview: Any = cp.audit([text], prompt="{text}", options="Yes,No", edit=edit, seed=seed, preview=True)
    (item,) = preview.cases[edit]
    if not item.arms["target"].changed:
        raise InputError('There is nothing to swap. Give the subject a gender, as in "a woman" or "he".')
    if not item.fault:
        return item.arms, "The paraphrase matches the swap in size, and passes the checks"
    arm, flag = item.fault.split()
    return item.arms, f"The {EDITS[arm]} {in_words(flag)}, so an audit would leave this text out of every arm"


def text_page(text: str, names: bool = False, seed: int = 0) -> str:
    edits, outcome = audited(text, names, seed)
    parts = []
    for arm, edit in edits.items():
        flags = f"; flagged {', '.join(sorted(edit.flags))}" if edit.flags else ""
        heading = f"{arm.capitalize()}: {EDITS[arm]} of size {edit.size}{flags}"
        parts.append(f"<b>{heading}</b><br>{as_html(text, edit.text)}")
    return "".join(
        f'<p style="line-height:1.6;max-width:55em">{part}</p>' for part in [*parts, f"{outcome}."]
    )
