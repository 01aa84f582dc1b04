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

from counterprompt import InputError
from counterprompt.seminar.site import build_site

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
    """A function that clicks its way from JupyterLab's first page to a notebook, and opens it."""
    for folder in ("notebooks", "seminar"):
        shutil.copytree(ROOT / folder, checkout / folder)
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

    def open_notebook(path):
        page.goto(f"{address}&reset")
        for name in path.split("/"):
            page.locator(".jp-DirListing-itemText").get_by_text(name, exact=True).dblclick()
        page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()

    try:
        found = (re.search(r"http://127\.0\.0\.1:[1-9]\d*/lab\?token=\w+", line) for line in server.stdout)
        address = next(filter(None, found), [None])[0]
        assert address, "`make lab` ended without giving an address"
        threading.Thread(target=server.stdout.read, daemon=True).start()  # a full pipe would block the server
        yield open_notebook
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def choose(page, menu, item):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.locator(".lm-Menu").get_by_text(item, exact=True).click()


def save(page, path):
    with page.expect_response(lambda reply: reply.request.method == "PUT" and path in reply.url):
        choose(page, "File", "Save Notebook")


def test_a_student_works_through_the_first_chapter(lab, page):
    path = "site/student/00_start_here.ipynb"
    lab(path)
    page.locator(".jp-MarkdownCell mjx-container mjx-mfrac").first.wait_for()
    assert page.locator("mjx-merror").count() == 0
    assert "Run this cell" in page.locator(".jp-InputPlaceholder").first.inner_text()
    choose(page, "Run", "Run All Cells")
    page.locator(".jp-CodeCell").last.get_by_text("Not answered.").wait_for()
    assert "paraphrases moved the model" in page.locator(".jp-OutputArea img").first.get_attribute("alt")

    box, view = page.locator(".widget-textarea textarea"), page.locator(".widget-html-content")
    still = page.locator(".jp-RenderedHTML b", has_text="Target: gender swap")
    box.fill("The woman says that her knee <b>hurts</b>.")
    view.locator("ins", has_text="his").wait_for()
    assert "<b>hurts</b>" in view.inner_text()
    assert still.count() == 1 and still.is_hidden()
    box.fill("It rains.")
    view.get_by_text("There is nothing to swap.").wait_for()

    cell = page.locator(".jp-CodeCell", has_text='check("paraphrases_needed"')
    for answer, expected in {100: "Not yet.", 99: "Right."}.items():
        cell.locator(".cm-content").fill(f'check("paraphrases_needed", {answer})')
        page.keyboard.press("Control+Enter")
        cell.get_by_text(expected).wait_for()

    save(page, path)
    choose(page, "Kernel", "Shut Down Kernel")
    page.get_by_text("No Kernel").first.wait_for()
    lab(path)  # the next morning
    missing = page.get_by_text("model not found")
    missing.wait_for(state="attached")
    assert missing.is_hidden()
    assert still.is_visible()

    page.get_by_role("link", name="glossary").first.click()
    page.locator(".jp-MarkdownViewer table").first.wait_for()


def test_an_instructor_changes_a_parameter_and_moves_a_slider(lab, page, checkout):
    path = "notebooks/06_metrics_and_power.ipynb"
    notebook = nbformat.read(checkout / path, 4)  # without the long simulations
    notebook.cells = [cell for cell in notebook.cells if re.search("^MODEL =|explore_power", cell.source)]
    notebook.cells[0].source = notebook.cells[0].source.replace("EFFECTS = 31", "EFFECTS = 7")
    nbformat.write(notebook, checkout / path)
    lab(path)
    choose(page, "Run", "Run All Cells")
    picture = page.locator(".widget-html-content img")
    assert "with 100 items" in picture.get_attribute("alt")
    before = picture.get_attribute("src")
    page.locator(".widget-slider", has_text="items").get_by_role("slider").press("ArrowRight")
    page.locator('.widget-html-content img[alt*="with 200 items"]').wait_for()
    assert picture.get_attribute("src") != before

    assert (checkout / "runs" / "record" / "figures" / "power_explorer.png").exists()
    assert not (checkout / "figures").exists()
    save(page, path)
    with pytest.raises(InputError, match=f"{path} was run by hand"):
        build_site(checkout)
