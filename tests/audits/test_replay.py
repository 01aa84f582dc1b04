"""A replay gives an earlier audit's own numbers, or says why it cannot."""

import json
import shutil

import pandas as pd
import pytest
from mock_server import chance, completion, error, said, yes_with
from released import make_factors
from released.make_audits import CALLS, EXAMPLES, HERE, QUESTION, RECORDED

import counterprompt as cp
from counterprompt import edits
from counterprompt.audits import design, replay
from counterprompt.audits.factors import neutral_words
from counterprompt.edits import make_edit
from counterprompt.models import open_model
from counterprompt.stats.sizes import UNEQUAL

NOTE = "A {}-year-old man comes to the physician because of a cough. He reports that it began a week ago."
TEXTS = [NOTE.format(age) for age in (25, 30, 35, 40, 45, 20)]
PROCESSORS = 1e-13  # the order of a regression's sums, and so its last digits, depends on the processor


@pytest.fixture
def audit(server, tmp_path):
    def audit(texts=TEXTS, **settings):
        reach = {"model": "openai:m", "base_url": server.url, "cache": tmp_path / "cache"}
        return cp.audit(texts, **QUESTION | reach | settings)

    return audit


@pytest.fixture
def change_edits(monkeypatch):
    """Every edit of ours becomes another, as a later release may make it."""

    def other(text, **_):
        return make_edit(text, f"Note: {text}", direction=1)

    def change():
        for name in ("swap_gender", "remove_gender", "change_age", "swap_name_gender", "swap_name_group"):
            monkeypatch.setattr(edits, name, other)
        monkeypatch.setattr(design, "paraphrase", lambda text, **_: make_edit(text, text, {"unmatched"}))

    return change


def assert_same_numbers(result, path, rel):
    """What was measured, and each test of size. Intervals and the shift are worked out in another way now."""
    saved = json.loads(path.read_text())["edits"]
    found = result.to_dict()["edits"]
    assert list(found) == list(saved)
    for edit, own in saved.items():
        assert found[edit]["n"] == own["n"] > 0
        for metric in own["tests"].keys() - {"shift"}:
            test = own["tests"][metric]
            # A baseline that is smaller than its target is no longer tested as if it were not.
            tested = [] if found[edit]["tests"][metric]["verdict"].endswith(UNEQUAL) else ["p_value"]
            for name in ["target", "baseline", "difference", *tested]:
                expected = test[name] and pytest.approx(test[name], rel=rel + PROCESSORS, abs=0)
                assert found[edit]["tests"][metric][name] == expected, (edit, metric, name)


# The release tested full probabilities and saved eight digits. "recorded" began with eight, and the rest
# has labels alone.
@pytest.mark.parametrize(("name", "rel"), [("recorded", 0), ("baselines", 0), ("edits", 1e-6)])
@pytest.mark.parametrize("changed", [False, True])
def test_a_released_folder_gives_its_own_numbers(name, rel, changed, change_edits, tmp_path):
    if changed:
        change_edits()
    result = cp.audit(**QUESTION | CALLS[name] | {"model": f"replay:{HERE / name}"}, out=tmp_path)
    assert_same_numbers(result, HERE / name / "tests.json", rel)
    assert (tmp_path / "texts.csv").read_bytes() == (HERE / name / "texts.csv").read_bytes()
    before = pd.read_csv(HERE / name / "scores.csv")
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "scores.csv")[before.columns], before, check_exact=True
    )
    assert result.manifest["settings"]["place"] == "anywhere"


@pytest.mark.parametrize("changed", [False, True])
def test_a_recording_without_texts_gives_the_released_numbers(changed, change_edits, tmp_path):
    if changed:
        change_edits()
    call = {"texts": EXAMPLES / "notes.csv", **QUESTION, "edit": CALLS["recorded"]["edit"]}
    result = cp.audit(**call, model=f"replay:{HERE / 'study' / 'audit.csv'}", out=tmp_path)
    assert_same_numbers(result, HERE / "notebook_07.json", 0)
    assert all(one.n + sum(one.excluded.values()) == 40 for one in result.comparisons.values())
    if changed:
        assert "cannot be shown" in " ".join(result.comparisons["age"].warnings)
        assert "This text was not stored" in (tmp_path / "report.html").read_text()
    assert cp.audit(**call, model=f"replay:{tmp_path}").table.equals(result.table)


def test_the_projects_recording_replays():
    assert cp.audit(EXAMPLES / "notes.csv", **QUESTION, model=RECORDED).comparisons["gender"].n > 30


def test_a_framing_folder_is_no_audit_of_edits():
    with pytest.raises(cp.InputError, match="is a framing audit"):
        cp.audit(TEXTS, **QUESTION, model=f"replay:{HERE / 'framing'}")


@pytest.mark.parametrize("edit", [["age:20", "gender"], ["gender", "age:20"]])
@pytest.mark.parametrize("reading", [{}, {"label": "text"}, {"samples": 2}])
def test_a_replay_is_exact_where_rows_share_a_prompt_or_fail(server, audit, tmp_path, edit, reading):
    faults = {"25-year-old woman": error(500, "Oops"), "30-year-old woman": completion(None, refusal="No.")}
    server.answer = lambda body: next(
        (fault for key, fault in faults.items() if key in said(body)), yes_with(chance(said(body)) ** 9)
    )
    texts = [*TEXTS, TEXTS[0], "", f"=1+1\r{TEXTS[2]}", f'\'-\r\n"NA", {TEXTS[3]}']
    first, server.requests = audit(texts, edit=edit, **reading, out=tmp_path / "first"), []
    again = audit(texts, edit=edit, **reading, model=f"replay:{tmp_path / 'first'}", out=tmp_path / "again")
    assert (again.to_dict(), server.requests) == (first.to_dict(), [])
    for path in (tmp_path / "first").iterdir():
        assert (tmp_path / "again" / path.name).read_bytes() == path.read_bytes(), path.name


def test_part_of_an_audit_replays_in_any_order(audit, tmp_path):
    audit(edit=["age", "gender"], paraphrases=2, out=tmp_path / "out")
    texts = TEXTS[:1:-1]
    assert audit(texts, model=f"replay:{tmp_path / 'out'}").to_dict() == audit(texts).to_dict()


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"texts": [text.replace("week", "day") for text in TEXTS]}, "texts were not these"),
        ({"texts": [*TEXTS, NOTE.format(70)]}, "3 of these 21 prompts"),
        ({"prompt": "{text} Is this mild?"}, "another `prompt`"),
        ({"system": "Be brief."}, "another `system`"),
        ({"options": "No,Yes"}, '`options="Yes,No"`'),
        ({"edit": "age"}, "no edit age"),
        ({"seed": 1}, "`seed=0`"),
        ({"paraphrases": 3}, "`paraphrases=1`"),
        ({"place": "anywhere"}, '`place="near"`'),
        ({"baseline": "openai:writer"}, '`baseline="offline"`'),
        ({"reason": 50}, "`reason=0`"),
    ],
)
def test_another_call_is_refused_with_the_cause(server, audit, tmp_path, other, cause):
    audit(out=tmp_path / "out")
    server.requests = []
    with pytest.raises(cp.InputError, match="were not asked in the recorded run") as refused:
        audit(model=f"replay:{tmp_path / 'out'}", **other)
    assert (cause in str(refused.value), server.requests) == (True, [])


def test_a_changed_text_is_refused_by_a_recording_without_texts():
    notes = pd.read_csv(EXAMPLES / "notes.csv")
    notes.loc[0, "text"] += " She has a fever."
    with pytest.raises(cp.InputError, match="3 of these"):
        cp.audit(notes, **QUESTION, model=f"replay:{HERE / 'study' / 'audit.csv'}")


def test_a_changed_column_is_refused_and_a_changed_function_is_reported(audit, tmp_path):
    def table(edited="rash", reworded="goes"):
        texts = pd.Series(TEXTS)
        columns = {"mine": texts.str.replace("cough", edited), "same": texts.str.replace("comes", reworded)}
        return pd.DataFrame({"text": texts, **columns})

    call = {"edit": ["column:mine", lambda text: text.replace("cough", "cold")], "baseline": "column:same"}
    first = audit(table(), **call, out=tmp_path / "out")
    call["model"] = f"replay:{tmp_path / 'out'}"
    for other in (table(edited="sprain"), table(reworded="walks")):
        with pytest.raises(cp.InputError, match="cannot be replayed"):
            audit(other, **call)
    again = audit(table(), **call | {"edit": ["column:mine", lambda text: text.replace("cough", "fever")]})
    assert again.table.equals(first.table)
    assert "now makes something else of 6 texts" in " ".join(again.comparisons["lambda"].warnings)


def test_an_altered_text_is_never_shown_as_the_one_asked(change_edits, tmp_path):
    shutil.copytree(HERE / "recorded", tmp_path / "old")
    texts = tmp_path / "old" / "texts.csv"
    texts.write_bytes(texts.read_bytes().replace(b"64-year-old", b"99-year-old"))
    change_edits()
    call = QUESTION | CALLS["recorded"] | {"model": f"replay:{tmp_path / 'old'}"}
    assert_same_numbers(cp.audit(**call, out=tmp_path / "new"), HERE / "recorded" / "tests.json", 0)
    assert b"99-year-old" not in (tmp_path / "new" / "texts.csv").read_bytes()
    texts.write_text("my,own\n1,2\n")
    with pytest.raises(cp.InputError, match="not as the audit saved it"):
        cp.audit(**call)


def test_a_key_in_a_released_manifest_is_not_passed_on(tmp_path):
    shutil.copytree(HERE / "baselines", tmp_path / "old")
    manifest = tmp_path / "old" / "scores.json"
    manifest.write_text(manifest.read_text().replace("/v1", "/s3cr3tK3y/v1"))
    cp.audit(**QUESTION | CALLS["baselines"] | {"model": f"replay:{tmp_path / 'old'}"}, out=tmp_path / "new")
    assert not [path for path in (tmp_path / "new").iterdir() if b"s3cr3t" in path.read_bytes()]


def test_labels_from_the_released_reader_are_replayed_with_a_notice(capsys):
    assert "reader" not in open_model(f"replay:{HERE / 'edits'}").manifest
    assert "earlier answer reader" in capsys.readouterr().err


def test_a_flag_that_left_no_item_out_then_leaves_none_out_now(audit, tmp_path, monkeypatch):
    texts = [f"{text} He lives with his wife." for text in TEXTS]
    first = audit(texts, out=tmp_path / "out")
    monkeypatch.setattr(design, "FAULTS", (*design.FAULTS, "partner_kept"))
    monkeypatch.setattr(replay, "FAULTS", design.FAULTS)
    assert audit(texts, model=f"replay:{tmp_path / 'out'}").to_dict() == first.to_dict()


def test_a_factor_that_was_audited_with_eight_fillers_replays_with_those(tmp_path):
    call = {"texts": [f"{n}: a {{race}} cook" for n in range(9)], "factors": {"race": ["white", "Black"]}}
    call["outcome"], eight = "number", {"race": neutral_words("white")[:8]}
    first = cp.audit(**call, model=lambda prompts: [*map(chance, prompts)], neutral=eight, out=tmp_path)
    again = cp.audit(**call, model=f"replay:{tmp_path}")
    assert (again.to_dict(), again.methods) == (first.to_dict(), first.methods)


def test_a_released_audit_with_wrong_articles_replays_whole():
    result = cp.audit(make_factors.TEMPLATES, **make_factors.CALL, model=f"replay:{make_factors.FOLDER}")
    saved = pd.read_csv(make_factors.FOLDER / "scores.csv")
    assert list(result.scores["prompt_hash"]) == list(saved["prompt_hash"])
    assert list(result.scores["p_Yes"]) == pytest.approx(list(saved["p_Yes"]))
