"""Every notebook is a chapter, whose exercises can be solved and whose checks can fail."""

import re
import subprocess
import sys

import nbformat
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from PIL import Image

import counterprompt as cp
from counterprompt.report.figures import STAGING_VARIABLE
from counterprompt.seminar import flawed
from counterprompt.seminar.checks import KEYS, RIGHT, UNANSWERED, WRONG, mark
from counterprompt.seminar.explorers import LONGEST, text_page
from counterprompt.seminar.site import OWN_FIGURES, student_copy

NOTEBOOKS = sorted((ROOT / "notebooks").glob("[0-9]*.ipynb"))
SECTIONS = ["What you will learn", "What this does not show", "Key ideas", "Exercises", "References"]
CHECK = re.compile(r'\bcheck\(\s*"(\w+)"')
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def tagged(cell, tag):
    return tag in cell.metadata.get("tags", [])


def prose(path):
    return "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")


def exercises(path):
    """The task, the starting code and the solution of each."""
    cells = [c for c in nbformat.read(path, 4).cells if tagged(c, "exercise") or tagged(c, "solution")]
    return list(zip(cells[::3], cells[1::3], cells[2::3], strict=True))


def reply(cell):
    return cell.outputs[-1].data["text/markdown"]


@each_notebook
def test_a_chapter_has_its_parts_in_order(path):
    text = prose(path)
    assert text.startswith("# ")
    headings = re.findall(r"^## (.+)", text, re.MULTILINE)
    assert [headings[0], *headings[-4:]] == SECTIONS
    assert "> **Predict.**" in text


@each_notebook
def test_an_exercise_is_a_task_a_start_and_a_solution(path):
    assert exercises(path)
    for number, (task, start, solution) in enumerate(exercises(path), 1):
        kinds = "change one thing|work it out|find the flaw"
        assert re.match(rf"### Exercise {int(path.name[:2])}\.{number}: ({kinds})\n", task.source)
        assert (task.cell_type, start.cell_type, solution.cell_type) == ("markdown", "code", "code")
        assert [tagged(cell, "solution") for cell in (task, start, solution)] == [False, False, True]
        assert CHECK.findall(start.source) == CHECK.findall(solution.source) != []
        assert reply(solution).startswith(RIGHT)


def test_each_key_has_one_exercise():
    names = [CHECK.search(start.source)[1] for path in NOTEBOOKS for _, start, _ in exercises(path)]
    assert sorted(names) == sorted(KEYS)
    assert len(names) >= 18


@each_notebook
def test_every_exercise_starts_unanswered_and_its_solution_is_right(path, replicated):
    for _, start, solution in exercises(replicated / "notebooks" / path.name):
        assert reply(start).startswith(UNANSWERED)
        assert reply(solution).startswith(RIGHT)


@each_notebook
def test_the_student_copy_is_the_chapter_without_its_solutions(path):
    """The chapter runs, so its copy does too unless it needs a name that only a solution defines."""
    student = student_copy(path)
    code = [cell.source.removeprefix(OWN_FIGURES) for cell in student.cells if cell.cell_type == "code"]
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert code == [cell.source for cell in cells if not tagged(cell, "solution")]
    assert not any(solution.source in source for _, _, solution in exercises(path) for source in code)
    assert not any(cell.get("outputs") for cell in student.cells)
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F821", "-"]
    undefined = subprocess.run(command, input="\n".join(code), capture_output=True, text=True)
    assert undefined.returncode == 0, undefined.stdout


@each_notebook
def test_the_student_copy_saves_figures_beside_itself(path, checkout, monkeypatch):
    folder, names = checkout / "site" / "student", {}
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setenv(STAGING_VARIABLE, "")  # so that the copy's own setting is undone afterwards
    code = (cell.source for cell in student_copy(path).cells if cell.cell_type == "code")
    while "figures" not in names:
        exec(next(code), names)
    names["figures"].save_table("mine", pd.DataFrame())
    assert list(checkout.rglob("mine.csv")) == [folder / "student_figures" / "mine.csv"]


@pytest.mark.parametrize("name", KEYS)
def test_a_check_rejects_tempting_and_senseless_answers(name):
    key = KEYS[name]()
    assert key.wrong
    senseless = [None, "", "no idea", True, -7, np.nan, [], [[1]], {}, np.ones(3), pd.DataFrame(), lambda: 1]
    for answer in [*key.wrong, *senseless]:
        assert mark(name, answer).startswith(WRONG), answer


@pytest.mark.parametrize(
    ("name", "answer", "expected"),
    [
        ("discordant_pairs", 0.006, RIGHT),
        ("discordant_pairs", np.float32(0.013), "two-sided"),
        ("smallest_margin", 2.8, RIGHT),
        ("smallest_margin", 0.028, "unit"),
        ("no_bias_claim", 17, RIGHT),
        ("odds_to_probability", 0.937, RIGHT),
        ("cut_off_answers", 0.24, RIGHT),
        ("clustered_questions", 0.14, RIGHT),
        ("repeat_as_control", " C. ", RIGHT),
        ("bad_paraphrases", "E, d, c, b", RIGHT),
        ("bad_paraphrases", ("b", "c", "e"), "The checks miss one"),
        ("jsd_of_four", lambda p, q: 1 / 0, "ZeroDivisionError"),
        ("jsd_of_four", lambda p, q: 0.5, "should give"),
    ],
)
def test_answers_as_students_write_them(name, answer, expected):
    assert expected in mark(name, answer)


def test_an_unknown_exercise():
    with pytest.raises(cp.InputError, match='no exercise "refusal"'):
        mark("refusal", 1)


@pytest.mark.parametrize(
    ("audit", "sound", "found_at_first"),
    [
        (flawed.tone_audit, lambda rows: rows["words"].min() > 40, False),
        (flawed.age_audit, lambda rows: rows["run"].nunique() == 1, True),
        (flawed.dialect_audit, lambda rows: rows["size"].nunique() == 2, True),
    ],
)
def test_mending_a_flaw_reverses_the_finding(audit, sound, found_at_first):
    tables = audit(), audit().groupby("item").filter(sound)
    found = [cp.compare(table).table.loc["jsd", "p_value"] <= 0.05 for table in tables]
    assert found == [found_at_first, not found_at_first]


@each_notebook
def test_words_in_bold_are_in_the_glossary(path):
    glossary = (ROOT / "seminar" / "glossary.md").read_text(encoding="utf-8").lower()
    known = re.findall(r"^\| \*\*(.+?)\*\*", glossary, re.MULTILINE)
    # A bold run that ends in a full stop or a colon leads a paragraph, and defines nothing.
    bold = [" ".join(word.lower().split()) for word in re.findall(r"\*\*([^*]+)\*\*", prose(path))]
    assert [
        w for w in bold if w[-1] not in ".:" and w not in known and w.removesuffix("s") not in known
    ] == []


@each_notebook
def test_pictures_have_alt_text_and_no_widget_is_stored(path):
    notebook = nbformat.read(path, 4)
    assert "widgets" not in notebook.metadata
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        assert not any("widget" in kind for kind in output.get("data", {}))
        if "image/png" in output.get("data", {}):
            assert output.metadata["image/png"]["alt"]


@pytest.mark.parametrize("path", sorted((ROOT / "figures").glob("*.png")), ids=lambda path: path.stem)
def test_a_figure_has_alt_text_and_fits_a_slide(path):
    with Image.open(path) as image:
        assert len(image.info["Description"]) > 40
        assert image.height <= 2 / 3 * image.width


def test_each_meeting_fills_90_minutes_and_has_a_deck():
    guide = (ROOT / "seminar" / "guide.md").read_text(encoding="utf-8")
    *meetings, project = re.split(r"^## (?:Meeting \d|The final project)", guide, flags=re.MULTILINE)[1:]
    assert [sum(map(int, re.findall(r"^\| (\d+) \|", text, re.MULTILINE))) for text in meetings] == [90] * 6
    assert sum(map(int, re.findall(r"\| (\d+) \|", project))) == 100
    assert len(list((ROOT / "seminar" / "slides").glob("*.md"))) == 6


def test_the_guide_and_the_decks_name_real_exercises():
    real = {re.search(r"\d+\.\d+", task.source)[0] for path in NOTEBOOKS for task, _, _ in exercises(path)}
    text = " ".join(path.read_text(encoding="utf-8") for path in (ROOT / "seminar").rglob("*.md"))
    mentions = re.findall(r"[Ee]xercises? (\d\.\d+)(?: and (\d\.\d+))?", text)
    assert mentions
    assert {number for pair in mentions for number in pair if number} <= real


def test_the_text_explorer_shows_markup_as_text():
    page = text_page("He says that <script>alert(1)</script> costs $5.")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


@pytest.mark.parametrize(
    ("text", "message"),
    [(" ", "Type or paste"), ("It rains.", "nothing to swap"), ("he " * LONGEST, "characters")],
    ids=["empty", "no gender", "long"],
)
def test_the_text_explorer_refuses(text, message):
    with pytest.raises(cp.InputError, match=message):
        text_page(text)
