"""`make seminar`'s site, built from a scratch copy and opened from disk in Chromium."""

import inspect
import re
import shutil
import subprocess
import sys
from operator import attrgetter
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import nbformat
import pytest
from bs4 import BeautifulSoup
from conftest import ROOT
from nbformat.v4 import new_output

import counterprompt as cp
from counterprompt import InputError
from counterprompt.seminar.site import build_site, markdown_image, write_student_copies

pytest_plugins = ["browser"]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("[0-9]*.ipynb"))
DECKS = sorted((ROOT / "seminar" / "slides").glob("*.md"))
UNTRACKED = (".git", ".venv*", ".cache", ".*_cache", "site", "runs", "raw", "build", "dist")
FORMULAS_DRAWN = """() => [...document.querySelectorAll(".math")].every(
    formula => formula.querySelector("mjx-container svg") && !formula.querySelector("[data-mjx-error]"))"""
RIGHT_EDGES = "all => all.map(one => one.getBoundingClientRect().right)"
WIDE_TABLES_SAY_SO = """() => [...document.querySelectorAll("article table")].every(table =>
    table.getBoundingClientRect().right <= 391
    || getComputedStyle(table.parentElement, "::before").content.includes("more columns"))"""
PICTURES_LOADED = "() => [...document.images].every(image => image.naturalWidth > 0 && image.alt.length > 20)"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("seminar") / "checkout"
    shutil.copytree(ROOT, root, ignore=shutil.ignore_patterns(*UNTRACKED))
    (root / "site").mkdir()
    (root / "site" / "stale.html").touch()
    command = [sys.executable, "-m", "counterprompt.seminar"]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return root / "site"


def read_page(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def local_path(page, link):
    return (page.parent / url2pathname(link.path)).resolve() if link.path else page


def test_every_link_leads_somewhere_and_every_page_is_linked(site):
    pages = [path for path in site.rglob("*.html") if "_static" not in path.parts]
    soups = {path: read_page(path) for path in pages}
    reached = set()
    for path, soup in soups.items():
        for tag in soup.select("[href], [src]"):
            link = urlsplit(tag.get("href") or tag.get("src") or "")
            if link.scheme:
                assert tag.name == "a" or link.scheme == "data", f"{path.name} needs {link.geturl()}"
                continue
            target = local_path(path, link)
            assert target.is_file() and target.is_relative_to(site), f"{path.name} links to {link.geturl()}"
            if link.fragment and target in soups:
                assert soups[target].find(id=link.fragment), f"{path.name} links to {link.geturl()}"
            reached.add(target)
    wanted = {site / "notebooks" / f"{path.stem}.html" for path in NOTEBOOKS}
    wanted |= {site / "student" / path.name for path in NOTEBOOKS}
    wanted |= {site / "slides" / f"{path.stem}.html" for path in DECKS}
    assert wanted <= reached
    assert not (site / "stale.html").exists()


def test_the_api_reference_describes_every_public_name(site):
    index, api = read_page(site / "index.html"), read_page(site / "api.html")
    assert index.select('article p a[href="api.html"]')
    # Napoleon takes the words before a colon in a property's first line for its type.
    assert not [field.get_text() for field in api.select("dl.property dt.field-odd")]
    for name in [*cp.__all__, "stats.correct"]:
        public, signature = attrgetter(name)(cp), api.find(id=f"counterprompt.{name}")
        opening = inspect.getdoc(public).partition("\n")[0].replace("`", "")
        assert opening in signature.find_next_sibling("dd").get_text(), name
        if inspect.isfunction(public):
            assert all(each in signature.get_text() for each in inspect.signature(public).parameters)


def test_links_in_the_student_copies_lead_somewhere(site):
    for path in (site / "student").glob("*.ipynb"):
        text = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
        for link in map(urlsplit, re.findall(r"\]\(([^)\s]+)\)", text)):
            assert link.scheme or local_path(path, link).exists(), f"{path.name} links to {link.geturl()}"


def test_pages_show_formulas_and_pictures_and_fold_solutions(site, page):
    formulas = 0
    for path in NOTEBOOKS:
        page.goto((site / "notebooks" / f"{path.stem}.html").as_uri())
        page.wait_for_function(FORMULAS_DRAWN)
        formulas += page.locator("mjx-container").count()
        outputs = [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]
        assert page.locator("article img").count() >= sum(
            "image/png" in out.get("data", {}) for out in outputs
        )
        assert page.evaluate(PICTURES_LOADED)
        assert "Right." not in page.inner_text("article")
        page.get_by_text("Show solution").first.click()
        assert "Right." in page.inner_text("article")
    assert formulas > 20


def test_the_checklist_prints_on_one_page(site, page):
    page.goto((site / "seminar" / "checklist.html").as_uri())
    for paper in ("A4", "Letter"):
        margins = dict.fromkeys(("top", "right", "bottom", "left"), "1cm")
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper, margin=margins))) == 1


@pytest.mark.parametrize("deck", DECKS, ids=lambda path: path.stem)
def test_a_deck_turns_and_every_slide_fits(site, page, deck):
    page.goto((site / "slides" / f"{deck.stem}.html").as_uri())
    page.wait_for_function("() => Reveal.isReady()")
    page.wait_for_function(FORMULAS_DRAWN)
    assert page.locator("mjx-container").count() >= deck.read_text(encoding="utf-8").count("$$") / 2
    assert page.evaluate(PICTURES_LOADED)
    slides = page.evaluate("Reveal.getTotalSlides()")
    assert slides > len(re.findall(r"^## ", deck.read_text(encoding="utf-8"), re.MULTILINE))
    for number in range(1, slides):
        page.keyboard.press("Space")
        page.wait_for_function(f"() => Reveal.getSlidePastCount() == {number}")
        width, height = page.evaluate("(s => [s.scrollWidth, s.scrollHeight])(Reveal.getCurrentSlide())")
        assert width <= 1280 and height <= 720, f"slide {number + 1} is {width} by {height}"
    page.get_by_role("link", name="Back to the seminar").click()
    page.wait_for_url((site / "index.html").as_uri())


def test_every_page_reads_on_a_phone(site, page):
    page.set_viewport_size({"width": 390, "height": 844})
    verdicts = 0
    for path in site.rglob("*.html"):
        if {"_static", "slides"} & set(path.relative_to(site).parts):
            continue
        page.goto(path.as_uri())
        page.wait_for_function(FORMULAS_DRAWN)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path.name
        assert max(page.locator("div.math mjx-container > svg").evaluate_all(RIGHT_EDGES), default=0) <= 390
        tables = page.locator("table.dataframe:visible", has=page.get_by_text("verdict", exact=True))
        heads = tables.get_by_text("verdict", exact=True).evaluate_all(RIGHT_EDGES)
        assert max(heads, default=0) <= 390, path.name
        verdicts += len(heads)
        # A folded table is measured only once it is opened.
        page.locator("article details").evaluate_all("all => all.forEach(one => one.open = true)")
        page.wait_for_function(WIDE_TABLES_SAY_SO)
    assert verdicts > 5


def test_a_figure_grows_when_it_is_tapped(site, page):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto((site / "notebooks" / f"{NOTEBOOKS[1].stem}.html").as_uri())
    assert page.locator(".cell_output img").count() == page.locator(".cell_output a > img").count()
    assert "{." not in page.inner_text("article")  # a link's attributes, left as text
    figure = page.locator(".cell_output img").first
    figure.click()
    assert figure.bounding_box()["width"] > 2 * 390
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.set_viewport_size({"width": 1280, "height": 720})
    figure.click()
    page.wait_for_url("**/*.png")
    page.wait_for_function("() => document.images[0].naturalWidth > 1000")


def test_a_search_hit_opens_at_its_match(site, page):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((site / "search.html").as_uri() + "?q=McNemar's test")
    page.locator(f'#search-results a[href$="{NOTEBOOKS[1].stem}.html"]').first.click()
    page.wait_for_function("""() => [...document.querySelectorAll(".highlighted")].some(match => {
        const { top } = match.getBoundingClientRect();
        return match.textContent == "McNemar" && 0 < top && top < innerHeight;
    })""")
    assert "s" not in page.locator(".highlighted").all_text_contents()
    assert errors == []


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"outputs": [new_output("error", ename="NameError", evalue="x", traceback=[])]}, "with an error"),
        ({"execution_count": 99}, "top to bottom"),
        ({"execution_count": None}, "top to bottom"),
    ],
)
def test_a_notebook_that_did_not_run_cleanly_is_refused_by_name(tmp_path, change, fault):
    notebook = nbformat.read(NOTEBOOKS[0], 4)
    next(cell for cell in notebook.cells if cell.cell_type == "code").update(change)
    (tmp_path / "notebooks").mkdir()
    nbformat.write(notebook, tmp_path / "notebooks" / NOTEBOOKS[0].name)
    with pytest.raises(InputError, match=f"{NOTEBOOKS[0].name}.*{fault}"):
        build_site(tmp_path)
    assert not (tmp_path / "site").exists()


@pytest.mark.browser
def test_a_broken_link_fails_the_build_and_leaves_the_old_site(tmp_path):
    shutil.copytree(ROOT / "seminar" / "sphinx", tmp_path / "seminar" / "sphinx")
    (tmp_path / "seminar" / "sphinx" / "index.md").write_text("# Front\n\n[Gone](nowhere.md)\n")
    for folder in ("figures", "site"):
        (tmp_path / folder).mkdir()
    (tmp_path / "site" / "index.html").write_text("old")
    with pytest.raises(InputError, match=r"index\.md.*nowhere"):
        build_site(tmp_path)
    assert (tmp_path / "site" / "index.html").read_text() == "old"


def test_a_missing_figure_is_named(tmp_path):
    with pytest.raises(InputError, match=r"figures/gone\.png"):
        markdown_image(tmp_path, "gone")


def test_a_rebuild_keeps_a_students_work_and_refreshes_the_rest(tmp_path):
    sources = [Path(shutil.copy(path, tmp_path)) for path in NOTEBOOKS[:2]]
    worked, untouched = (tmp_path / "student" / path.name for path in sources)

    def append(path, text):
        notebook = nbformat.read(path, 4)
        notebook.cells.append(nbformat.v4.new_markdown_cell(text))
        nbformat.write(notebook, path)

    assert write_student_copies(sources, worked.parent) == []
    append(worked, "my own notes")
    for source in sources:
        append(source, "a new paragraph")
    before = worked.read_bytes()
    assert write_student_copies(sources, worked.parent) == [worked]
    assert worked.read_bytes() == before
    assert "a new paragraph" in untouched.read_text(encoding="utf-8")
