"""A new edit is one file and one line of the registry."""

import subprocess
import sys

import pytest
from toy_edit import shout

import counterprompt as cp
from counterprompt.edits import EDITS, Rule, find_edit

TEXTS = [f"A {age}-year-old man comes to the physician because of a cough." for age in range(20, 26)]


def python(code):
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_a_registered_edit_is_known_to_an_audit(monkeypatch):
    settings = {"prompt": "{text} Is this urgent?", "options": "Yes,No", "edit": "shout", "preview": True}
    with pytest.raises(cp.InputError, match='Unknown edit "shout"'):
        cp.audit(TEXTS, **settings)
    monkeypatch.setitem(EDITS, "shout", Rule(shout, "put the last word in capitals"))
    assert "COUGH" in cp.audit(TEXTS, **settings).as_text()
    with pytest.raises(cp.InputError, match=r"Choose from: .*shout"):
        cp.audit(TEXTS, **settings | {"edit": "whisper"})


def test_a_registered_edit_is_in_the_help():
    assert "shout" in python(
        "from counterprompt.edits import EDITS, Rule\n"
        "EDITS['shout'] = Rule(str.upper, 'shouted')\n"
        "from counterprompt.cli import app\n"
        "app(['audit', '--help'])"
    )


def test_the_names_need_no_heavy_library_no_model_and_no_large_word_list():
    loaded = python(
        "import sys\n"
        "sys.addaudithook(lambda event, on: event == 'open' and '/words/' in str(on[0]) and print(on[0]))\n"
        "from counterprompt.edits import edit_names\n"
        "edit_names()\n"
        "print(*sys.modules)"
    )
    read = {name.rpartition("/")[2] for name in loaded.split() if name.endswith((".csv", ".toml", ".txt"))}
    assert read == {"fillers.csv"}  # 24 lines, which factors share
    assert not {"pandas", "scipy", "numpy", "inflect", "counterprompt.models"} & set(loaded.split())


@pytest.mark.parametrize(
    ("spec", "name", "method"),
    [
        ("Gender Removal", "gender-removal", "removed the subject's gender, by rule"),
        ("age: -10", "age:-10", "changed the subject's age by -10 years"),
        ("AGE:80", "age:80", "changed the subject's age to 80 years"),
    ],
)
def test_a_name_is_found_however_it_is_typed(spec, name, method):
    found, rule = find_edit(spec)
    assert (found, rule.method) == (name, method)


def test_the_seed_reaches_an_edit_that_draws():
    _, rule = find_edit("names:ethnicity")
    assert len({rule.apply("Emily is a teacher.", seed).text for seed in range(9)}) > 1
