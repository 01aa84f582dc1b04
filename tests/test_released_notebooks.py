"""The notebooks of release 0.1.0 still find what they use. Today's notebooks cover what the calls compute."""

import inspect
from functools import reduce
from importlib import import_module
from operator import attrgetter

import pytest
from conftest import ROOT

import counterprompt as cp
from counterprompt.studies import Run, example
from counterprompt.tables import read_scores

CALLS = (ROOT / "tests" / "released" / "notebook_calls.txt").read_text(encoding="utf-8").splitlines()[1:]


def find(owner, name):
    """As `from owner import name` does, which also finds a submodule."""
    return getattr(owner, name) if hasattr(owner, name) else import_module(f"{owner.__name__}.{name}")


@pytest.mark.parametrize("call", CALLS)
def test_a_name_is_there_and_takes_its_arguments(call):
    module, _, rest = call.partition(":")
    name, called, arguments = rest.removesuffix(")").partition("(")
    found = reduce(find, name.split("."), import_module(module))
    if called:
        given = arguments.split(", ") if arguments else []
        named = dict.fromkeys(each[:-1] for each in given if each.endswith("="))
        inspect.signature(found).bind(*given[: len(given) - len(named)], **named)


@pytest.mark.parametrize(
    ("study", "arms"),
    [
        ("medqa", {"baseline", "story"}),
        ("medqa_float32", {"baseline", "story"}),
        ("medperturb", {"baseline", "neutral", "offline_1", "offline_2", "offline_3"}),
        ("bios", {"baseline", "neutral"}),
        ("controls", {"baseline"}),
    ],
)
def test_every_recording_has_the_arms_that_they_compare(study, arms):
    recordings = Run().every_model(study)
    assert recordings
    for recording in recordings:
        assert {"original", "target", *arms} <= set(recording.scores["arm"]), recording.model


def test_results_have_the_fields_that_they_read():
    run = Run()
    recording = run.scores("bios")
    scores = read_scores(recording.scores.query("edit == 'pronouns' and task == 'professor'"))
    question = {"prompt": "{text}\n\nIs this urgent? Answer Yes or No.", "options": ["Yes", "No"]}
    audit = cp.audit(example.notes_file(), **question, edit="gender", model=run.replay("audit"))
    preview = cp.audit(example.notes_file(), **question, edit="gender", preview=True)
    fields = [
        (recording, "model manifest scores"),
        (scores, "answers by_arm excluded moved names probabilities"),
        (scores.arms().shifts(), "original target baseline direction"),
        (audit, "manifest methods scores table"),
        (audit.comparisons["gender"], "detectable n summary table warnings"),
        (preview, "match_rate"),
        (preview.cases["gender"][0], "fault"),
    ]
    for result, names in fields:
        attrgetter(*names.split())(result)
