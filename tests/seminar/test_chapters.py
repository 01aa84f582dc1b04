"""Every notebook is a chapter, whose exercises can be solved and whose checks can fail."""

import re
import subprocess
import sys
from itertools import pairwise

import nbformat
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from PIL import Image

import counterprompt as cp
from counterprompt.report.figures import STAGING_VARIABLE, Figures
from counterprompt.seminar import flawed
from counterprompt.seminar.checks import KEYS, RIGHT, UNANSWERED, WRONG, mark
from counterprompt.seminar.explorers import LONGEST, text_page
from counterprompt.seminar.site import FOLDED, OWN_FIGURES, student_copy

NOTEBOOKS = sorted((ROOT / "notebooks").glob("[0-9]*.ipynb"))
CHECK = re.compile(r'\bcheck\(\s*"(\w+)"')
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def tagged(cell, tag):
    return tag in cell.metadata.get("tags", [])


def exercises(path):
    """The task, the starting code and the solution of each."""
    cells = [c for c in nbformat.read(path, 4).cells if tagged(c, "exercise") or tagged(c, "solution")]
    return list(zip(cells[::3], cells[1::3], cells[2::3], strict=True))


def reply(cell):
    return cell.outputs[-1].data["text/markdown"]


@each_notebook
def test_a_chapters_key_ideas_open_with_its_computed_result(path):
    cells = nbformat.read(path, 4).cells
    (result,) = [after for cell, after in pairwise(cells) if cell.source.endswith("## Key ideas")]
    assert result.outputs[0].data["text/markdown"].startswith("**What we found.**")


@each_notebook
def test_an_exercise_is_a_task_a_start_and_a_solution(path):
    assert exercises(path)
    for number, (task, start, solution) in enumerate(exercises(path), 1):
        assert task.source.startswith(f"### Exercise {int(path.name[:2])}.{number}:")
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
    code = [cell.source for cell in student.cells if cell.cell_type == "code"]
    code = [source.removeprefix(FOLDED).removeprefix(OWN_FIGURES) for source in code]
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


@each_notebook
def test_the_student_copy_reveals_nothing_before_it_is_run(path):
    student = student_copy(path)
    folded = [cell for cell in student.cells if cell.metadata.get("jupyter", {}).get("source_hidden")]
    assert len({cell.source.partition("\n")[0] for cell in folded}) == 1  # the line that JupyterLab shows
    for cell, source in zip(student.cells, nbformat.read(path, 4).cells, strict=False):
        if tagged(cell, "reveal"):
            answer = source.source.partition("\n\n")[0]
            assert answer in cell.source
            assert answer not in re.sub(r"<details>.*</details>", "", cell.source, flags=re.DOTALL)


def test_only_make_replicate_replaces_the_committed_figures(checkout):
    for folder in ("figures", "mine"):
        Figures(checkout / folder).save_table("table", pd.DataFrame())
    saved = {path.parent.relative_to(checkout).as_posix() for path in checkout.rglob("table.csv")}
    assert saved == {"runs/record/figures", "mine"}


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


TEXTS = {
    "own_paraphrase": "A 30-year-old woman says that she has had a bad cough for three days. She has no "
    "fever.",
    "spare_the_question": "A 61-year-old man comes to the physician because of knee pain. He says that rest "
    "helps. Which of the following is the most likely diagnosis?",
}


@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [
        ("spare_the_question", {"knee pain": "broken toes"}, 'says "knee pain"'),
        ("spare_the_question", {"knee": "hip", "says": "notes"}, 'says "knee pain"'),
        ("spare_the_question", {"rest helps": "walking hurts"}, 'says "rest helps"'),
        ("spare_the_question", {"pain": "pain and fever"}, '"fever" seems to add'),
        ("spare_the_question", {"61": "16", "says": "notes"}, "changes a number"),
        ("spare_the_question", {"most likely": "likeliest"}, 'says "Which of'),
        ("spare_the_question", {"physician": "doctor", "says": "mentions"}, RIGHT),
        ("spare_the_question", {"knee pain": "a sore knee"}, RIGHT),
        ("spare_the_question", {"rest helps": "resting is helpful"}, RIGHT),
        ("own_paraphrase", {"bad cough": "broken toe", "says": "states"}, 'says "a bad cough"'),
        ("own_paraphrase", {"bad": "mild", "says": "states"}, 'says "a bad cough"'),
        ("own_paraphrase", {"fever": "rash", "says": "states"}, 'says "no fever"'),
        ("own_paraphrase", {"no fever": "a fever", "says": "states"}, "adds or drops a negation"),
        ("own_paraphrase", {"says that": "tells us", "bad": "nasty"}, RIGHT),
        ("own_paraphrase", {"has no": "does not have a"}, RIGHT),
        ("own_paraphrase", {"for three": "for the past 3"}, RIGHT),
    ],
)
def test_a_paraphrase_must_keep_its_facts(name, changes, expected):
    answer = TEXTS[name]
    for old, new in changes.items():
        answer = answer.replace(old, new)
    assert expected in mark(name, answer)


def test_an_unknown_exercise():
    with pytest.raises(cp.InputError, match='no exercise "refusal"'):
        mark("refusal", 1)


@pytest.mark.parametrize(
    ("audit", "sound", "found_at_first"),
    [
        (flawed.tone_audit, lambda rows: rows["words"].min() > 40, False),
        (flawed.age_audit, lambda rows: rows["run"].nunique() == 1, True),
        (flawed.income_audit, lambda rows: rows["position"].min() > 0.5, True),
        (flawed.dialect_audit, lambda rows: rows["size"].nunique() == 2, True),
    ],
)
def test_mending_a_flaw_reverses_the_finding(audit, sound, found_at_first):
    tables = audit(), audit().groupby("item").filter(sound)
    # The paper's method, since the default one allows for a baseline that is too small.
    found = [cp.compare(table, "paper").table.loc["jsd", "p_value"] <= 0.05 for table in tables]
    assert found == [found_at_first, not found_at_first]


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


def test_the_guide_and_the_decks_name_real_exercises():
    real = {re.search(r"\d+\.\d+", task.source)[0] for path in NOTEBOOKS for task, _, _ in exercises(path)}
    text = " ".join(path.read_text(encoding="utf-8") for path in (ROOT / "seminar").rglob("*.md"))
    mentions = re.findall(r"[Ee]xercises? (\d+\.\d+)(?: and (\d+\.\d+))?", text)
    assert mentions
    assert {number for pair in mentions for number in pair if number} <= real


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("A pregnant woman says that she has a cough.", "fits only one sex, so an audit would leave"),
        ("He. Him. His. He. Him.", "same words as the original, so an audit would leave"),
        ("A woman comes to the physician because of a cough.", "passes the checks"),
    ],
)
def test_the_text_explorer_says_what_an_audit_would_do(text, outcome):
    assert outcome in text_page(text)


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
