"""Headless Chromium that cannot leave this machine. `pytest_plugins = ["browser"]` gives a test `page`."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
LOOPBACK = ("localhost", "127.0.0.1", "::1")
FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    # Routes do not see the browser's own traffic, so no other name or address may resolve.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1, EXCLUDE ::1",
)


def is_local(url):
    parts = urlsplit(url)
    return parts.scheme in ("file", "data", "blob", "about") or parts.hostname in LOOPBACK


@contextmanager
def offline_page():
    """A page whose requests to anywhere else are blocked, and fail the test when it ends."""
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if program is None:
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    blocked = []

    def block(route):
        blocked.append(route.request.url)
        route.abort()

    def note_socket(socket):
        if not is_local(socket.url):
            blocked.append(socket.url)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        try:
            context = browser.new_context(viewport={"width": 1280, "height": 720}, service_workers="block")
            context.set_default_timeout(90_000)  # a guard against hanging, generous for a busy machine
            context.route(lambda url: not is_local(url), block)
            context.on("page", lambda opened: opened.on("websocket", note_socket))
            yield context.new_page()
        finally:
            browser.close()
    assert not blocked, f"The page asked for {blocked}."


@pytest.fixture
def page():
    with offline_page() as opened:
        yield opened
