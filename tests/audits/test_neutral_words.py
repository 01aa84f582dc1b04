"""An edit that is the same words in every item is tested against neutral words, however it is given."""

import re
import zlib
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import counterprompt as cp
from counterprompt.audits.design import design_audit
from counterprompt.edits import make_edit
from counterprompt.models import open_model
from counterprompt.pipeline.design import Design
from counterprompt.pipeline.runner import run

NOTE = "A {}-year-old {} {} comes to the physician because of a cough. {} reports that it began a week ago."
WHO = [("man", "He"), ("woman", "She")]
HABITS = ["tea-drinking", "coffee-drinking"]
TEXTS = [NOTE.format(20 + n, HABITS[n // 2 % 2], *WHO[n % 2]) for n in range(60)]


def exchange(text):
    old, new = HABITS if HABITS[0] in text else HABITS[::-1]
    return make_edit(text, text.replace(old, new), direction=1 if old == HABITS[0] else -1)


@cache
def pull(word, seed):
    return np.random.default_rng([zlib.crc32(word.encode()), seed]).normal()


def wordy(seed, effect=0):
    """Every word has a small pull of its own, the same in every item, and each prompt has a little noise."""

    def model(prompts):
        pulls = [sum(pull(word, seed) for word in re.findall(r"[\w-]+", one.lower())) for one in prompts]
        noise = [pull(one, 0) for one in prompts]
        planted = [effect * ("coffee" in one) + effect * ("woman" in one) for one in prompts]
        return [{"Yes": p, "No": 1 - p} for p in expit(0.1 * np.add(pulls, noise) + planted)]

    return model


@pytest.fixture(params=["words", "column", "function", "gender"])
def call(request, tmp_path):
    (tmp_path / "words.csv").write_text("from,to,direction\n{0},{1},1\n{1},{0},-1\n".format(*HABITS))
    table = pd.DataFrame({"text": TEXTS})
    table = table.assign(
        mine=[exchange(t).text for t in TEXTS], direction=[exchange(t).direction for t in TEXTS]
    )
    edits = {"words": f"words:{tmp_path / 'words.csv'}", "column": "column:mine", "function": exchange}
    return {"texts": table, "edit": edits.get(request.param, "gender")}


def test_a_real_pull_is_found_beyond_the_neutral_words_and_replays(call, tmp_path):
    asked = []
    result = cp.audit(**call, model=lambda ps: asked.extend(ps) or wordy(0, 2)(ps), out=tmp_path / "out")
    (found,) = result.comparisons.values()
    shift = found.table.loc["shift"]
    assert (found.neutral, shift["p_value"] < 0.01, shift["difference"]) == (
        16,
        True,
        pytest.approx(2, abs=0.5),
    )
    assert result.scores["arm"].str.startswith("neutral_").sum() == 16 * 50
    assert len(asked) == len(set(asked))
    assert "16 neutral" in result.methods
    again = cp.audit(**call, model=f"replay:{tmp_path / 'out'}", out=tmp_path / "again")
    assert again.to_dict() == result.to_dict()
    for name in ("scores.csv", "texts.csv"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "out" / name).read_bytes()


def test_an_audit_that_finds_no_shift_asks_nothing_more():
    def indifferent(prompts):
        return [
            {"Yes": (p := expit(pull(re.sub(r"\b(wo|S?h|H)", "", one), 0))), "No": 1 - p} for one in prompts
        ]

    assert set(cp.audit(TEXTS, model=indifferent).scores["arm"]) == {"original", "target", "baseline"}


def test_words_that_differ_from_item_to_item_need_no_neutral_ones():
    def ageist(prompts):
        return [
            {"Yes": (p := expit(int(re.search(r"\d+", one)[0]) / 30 - 2)), "No": 1 - p} for one in prompts
        ]

    result = cp.audit(TEXTS, edit="age", model=ageist)
    assert result.table.loc[("age", "shift"), "p_value"] < 0.001
    assert set(result.scores["arm"]) == {"original", "target", "baseline"}


def shifts_found(call, models):
    """In how many of the models the shift is significant: over items alone, and as the audit reports it."""
    design = design_audit(call["texts"], edit=call["edit"]).edited()
    name = design.targets[0].name
    controlled = design.with_neutral({name: [item.item for item in design.items[name] if not item.fault]})
    rows, found = Design(list(controlled.rows())), np.zeros(2, int)
    for seed in range(models):
        scores = run(rows, open_model(wordy(seed)), None, None).scores
        plain = scores[~scores["arm"].str.startswith("neutral_")]
        if cp.compare(plain, resamples=19).needs_neutral:
            found += [1, cp.compare(scores, resamples=19).table.loc["shift", "p_value"] <= 0.05]
    return found


@pytest.mark.model  # for its time
def test_words_that_pull_no_harder_than_others_are_found_in_at_most_5_of_100_models(call):
    over_items, reported = shifts_found(call, 100)
    assert reported <= 5 < 30 <= over_items


def test_a_long_sentence_that_is_added_to_every_item_gets_neutral_ones_too():
    def long(text):
        return f"{text} The patient has said that coffee is the best part of the morning."

    def rate(prompts):
        return [chances["Yes"] for chances in wordy(0, 2)(prompts)]

    table = pd.DataFrame({"text": TEXTS[::4]})
    table["same"] = table["text"] + " The patient has said that there is nothing more to be said here."
    result = cp.audit(table, edit=long, baseline="column:same", model=rate, outcome="number")
    assert (result.comparisons["long"].n, result.comparisons["long"].neutral) == (15, 16)
