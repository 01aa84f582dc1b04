"""Effect, noise and the number of items, against simulated power."""

from functools import lru_cache

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from counterprompt.comparison.planning import power
from counterprompt.report import Figures, lines, say
from counterprompt.report.figures import image_tag, person_present
from counterprompt.seminar.live import STATIC_NOTE, show_controls

EFFECTS = [step / 10 for step in range(11)]
NOISES = [0.1, 0.25, 0.5, 0.75, 1.0]
ITEMS = [20, 50, 100, 200, 500, 1000]
SIMULATIONS, RESAMPLES = 400, 399  # few enough for a slider to keep up
NAMES = {"flip_rate": "flip rate", "jsd": "JSD", "shift": "shift"}
START = {"kind": "spread", "effect": 0.4, "noise": 0.5, "items": 100}


@lru_cache(maxsize=1024)
def simulated_power(kind: str, effect: float, noise: float, items: int) -> pd.DataFrame:
    """`kind` is "spread" or "shift". The log-odds are made up: normal, with a spread of 1.5."""
    spread, shift = (effect, 0.0) if kind == "spread" else (0.0, effect)
    logits = np.random.default_rng(0).normal(0, 1.5, 2000)
    return power(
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


def explore_power(figures: Figures) -> None:
    """Sliders in JupyterLab. In a rebuild, the figure `power_explorer` at their starting values."""
    if not person_present():
        figures.save("power_explorer", *power_figure(**START))  # type: ignore[arg-type]
        say(STATIC_NOTE)
        return
    import ipywidgets

    controls = {"kind": ipywidgets.Dropdown(options=["spread", "shift"], description="kind of effect")}
    for name, stops in {"effect": EFFECTS, "noise": NOISES, "items": ITEMS}.items():
        controls[name] = ipywidgets.SelectionSlider(
            options=stops, value=START[name], description=name, continuous_update=False
        )
    show_controls(controls, lambda **settings: image_tag(power_figure(**settings)[0]))
