"""report.html in headless Chromium."""

import pandas as pd
import pytest
from conftest import ROOT

import counterprompt as cp

pytest_plugins = ["browser"]
MARKUP = '<script>window.ran = 1</script><img src=x onerror="window.ran = 1"></span></div>{{ 7 * 7 }}'


@pytest.fixture
def audited(server, tmp_path):
    notes = pd.read_csv(ROOT / "data" / "examples" / "notes.csv")
    notes = notes.assign(id=notes["id"] + MARKUP, text=MARKUP + " " + notes["text"] + " " + "x" * 300)
    settings = {
        "model": f"openai:{MARKUP}",
        "base_url": server.url,
        "cache": tmp_path,
        "out": tmp_path / "out",
    }
    edits = ["gender", "age"]
    return cp.audit(notes, prompt=MARKUP + "{text}", options="Yes,No", system=MARKUP, edit=edits, **settings)


def test_markup_in_a_text_is_shown_and_not_run(audited, page, tmp_path):
    preview = cp.audit(
        [f"{MARKUP} He comes to the physician."], prompt="{text}", options="Yes,No", preview=True
    )
    # A notebook has no content policy, so there the escaping must do it alone.
    (tmp_path / "cell.html").write_text(audited._repr_html_() + preview._repr_html_(), encoding="utf-8")
    for path in (tmp_path / "out" / "report.html", tmp_path / "cell.html"):
        page.goto(path.as_uri())
        assert page.evaluate("window.ran") is None
        assert page.locator("script, img").count() == 0
        assert MARKUP in page.locator(".case").first.text_content()


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_is_whole_and_fits_the_screen(audited, page, tmp_path, width):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((tmp_path / "out" / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert len(asked) == 1
    for heading in ("p", "Verdict"):
        box = page.locator("th").get_by_text(heading, exact=True).first.bounding_box()
        assert box["x"] + box["width"] <= width
    left_out = sum(sum(result.excluded.values()) for result in audited.comparisons.values())
    assert page.locator("details .case").count() == left_out > 0
    text = page.locator("main").text_content()
    assert audited.methods in text
    assert all(part in text for part in ("What could have been detected", "moved most", '"texts_sha256"'))


def test_the_page_opens_with_the_prompt_and_labels_its_findings_and_warnings(audited, page, tmp_path):
    page.goto((tmp_path / "out" / "report.html").as_uri())
    prompt, verdict = page.locator(".prompt"), page.locator(".verdict").first
    assert MARKUP + "{text}" in prompt.text_content()
    assert prompt.bounding_box()["y"] < verdict.bounding_box()["y"]
    assert {"Size (the primary test).", "Direction."} <= set(verdict.locator("p b").all_text_contents())
    warnings = page.locator("li").all_text_contents()
    assert warnings and all(text.startswith("Warning:") for text in warnings)
