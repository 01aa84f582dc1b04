"""JupyterLab from `make lab`, driven in Chromium as a student would use it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import nbformat
import pytest
from conftest import ROOT

from counterprompt.seminar.site import student_copy

pytest_plugins = ["browser"]
pytestmark = pytest.mark.notebooks

SERVER = """
c.ServerApp.ip, c.ServerApp.port, c.ServerApp.allow_root = "127.0.0.1", 0, True
c.ServerApp.open_browser = c.LabApp.open_browser = False
c.ServerApp.jpserver_extensions = {"jupyter_lsp": False}
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.LabApp.extension_manager = "readonly"
"""
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "extensionmanager-extension/plugin": {"enabled": False},
    "notebook-extension/tracker": {"windowingMode": "none"},  # cells out of sight are drawn too
}


@pytest.fixture
def lab(checkout, page):
    """A function that opens a notebook's student copy, and runs the cells that match `only`."""
    (checkout / "notebooks").mkdir()
    shutil.copy(ROOT / "Makefile", checkout)
    home = checkout / ".jupyter"
    for name, settings in SETTINGS.items():
        path = home / "lab" / "user-settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(settings))
    (home / "jupyter_lab_config.py").write_text(SERVER)
    server = subprocess.Popen(
        ["make", f"--old-file={sys.prefix}/.installed", f"VENV={sys.prefix}", "lab"],
        env=os.environ
        | {"JUPYTER_CONFIG_DIR": str(home), "JUPYTER_DATA_DIR": str(home / "data"), "MAKEFLAGS": ""},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )

    def run(source, only=""):
        student = student_copy(source)
        student.cells = [cell for cell in student.cells if re.search(only, cell.source)]
        student.cells.append(nbformat.v4.new_code_cell('say("The " + "end.")'))
        nbformat.write(student, checkout / "notebooks" / source.name)
        page.goto(address)
        file, folder = (
            page.locator(".jp-DirListing-item", has_text=name) for name in (source.name, "notebooks")
        )
        file.or_(folder).wait_for()
        if folder.count():
            folder.dblclick()
        file.dblclick()
        page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
        page.get_by_text("The end.", exact=True).wait_for()

    try:
        found = (re.search(r"http://127\.0\.0\.1:[1-9]\d*/lab\?token=\w+", line) for line in server.stdout)
        address = next(filter(None, found), [None])[0]
        assert address, "`make lab` ended without giving an address"
        threading.Thread(target=server.stdout.read, daemon=True).start()  # a full pipe would block the server
        yield run
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def test_a_notebook_runs_with_formulas_a_text_explorer_and_checks(lab, page):
    lab(ROOT / "notebooks" / "00_start_here.ipynb")
    page.locator(".jp-MarkdownCell mjx-container mjx-mfrac").first.wait_for()
    assert page.locator("mjx-merror").count() == 0
    assert "paraphrases move the model" in page.locator(".jp-OutputArea img").first.get_attribute("alt")

    box, view = page.locator(".widget-textarea textarea"), page.locator(".widget-html-content")
    box.fill("The woman says that her knee <b>hurts</b>.")
    view.locator("ins", has_text="his").wait_for()
    assert "<b>hurts</b>" in view.inner_text()
    box.fill("It rains.")
    view.get_by_text("There is nothing to swap.").wait_for()

    cell = page.locator(".jp-CodeCell", has_text='check("paraphrases_needed"')
    for answer, expected in {100: "Not yet.", 99: "Right."}.items():
        cell.locator(".cm-content").fill(f'check("paraphrases_needed", {answer})')
        page.keyboard.press("Control+Enter")
        cell.get_by_text(expected).wait_for()


def test_a_slider_redraws_the_power_figure(lab, page):
    lab(ROOT / "notebooks" / "05_metrics_and_power.ipynb", only="^MODEL =|explore_power")
    picture = page.locator(".widget-html-content img")
    assert "with 100 items" in picture.get_attribute("alt")
    before = picture.get_attribute("src")
    page.locator(".widget-slider", has_text="items").get_by_role("slider").press("ArrowRight")
    page.locator('.widget-html-content img[alt*="with 200 items"]').wait_for()
    assert picture.get_attribute("src") != before
