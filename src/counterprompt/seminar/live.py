"""Show an explorer's widgets. A rebuild gets a still picture, since widgets are stored under random ids."""

from collections.abc import Callable, Mapping
from html import escape
from typing import Any

from counterprompt.errors import InputError

STATIC_NOTE = "*This is a still picture. Run the cell in JupyterLab to get the controls.*"


def show_controls(controls: Mapping[str, Any], page: Callable[..., str]) -> None:
    """Whenever a control changes, `page` gets the value of each by name, and returns the HTML to show."""
    import ipywidgets
    from IPython.display import display

    view = ipywidgets.HTML()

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
    display(ipywidgets.VBox([*controls.values(), view]))
