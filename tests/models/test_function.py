"""A Python function or a scikit-learn estimator as the model."""

import math

import pytest
from conftest import ask_in_order
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline

from counterprompt import InputError
from counterprompt.models import Cache, Choice, FreeText, ModelConfig, open_model

ASKED = [Choice(f"Note {n}", ()) for n in range(100)]
TEXTS = [request.user for request in ASKED]


def test_a_function_sees_the_earlier_turns():
    asked = FreeText("And now?", 9, "Be brief.", "Answer:", history=(("Hello?", "Hi."),))
    (reply,) = ask_in_order(open_model(list), [asked], None)
    assert reply.text == "Be brief.\n\nHello?\n\nHi.\n\nAnd now?\n\nAnswer:"


def test_an_estimators_label_is_what_it_predicts():
    lenient = FixedThresholdClassifier(DummyClassifier(), threshold=0.2)
    fitted = make_pipeline(CountVectorizer(), lenient).fit(TEXTS, [1] * 21 + [0] * 79)
    (reply,) = ask_in_order(open_model(fitted), ASKED[:1], None)
    assert (reply.answer, reply.probabilities["1"]) == ("1", pytest.approx(0.21))


@pytest.mark.parametrize("kind", [OneVsRestClassifier, MultiOutputClassifier])
def test_a_multi_label_estimator_is_refused(kind):
    labels = [[n % 2, 1 - n % 2] for n in range(100)]  # whose scores even sum to 1
    fitted = make_pipeline(CountVectorizer(), kind(LogisticRegression())).fit(TEXTS, labels)
    with pytest.raises(InputError, match="several labels at once"):
        ask_in_order(open_model(fitted), ASKED, None)


@pytest.mark.parametrize("scores", [{"toxic": 0.02, "insult": 0.01}, {"toxic": 0.9, "insult": 0.8}])
def test_scores_of_separate_labels_are_refused(scores):
    with pytest.raises(InputError, match=r"adding up to 1.*the one that you want"):
        ask_in_order(open_model(lambda prompts: [scores] * len(prompts)), ASKED, None)


def raises_late(prompts):
    yield "Yes"
    raise KeyError("age")


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (raises_late, r"raised KeyError\('age'\)"),
        (lambda prompts: [math.nan] * len(prompts), "only None, NaN"),
    ],
)
def test_a_broken_function_gets_one_line_and_runs_once_mended(tmp_path, broken, cause):
    def run(function):
        return ask_in_order(
            open_model(function, ModelConfig(tmp_path, model_name="m")), ASKED, Cache(tmp_path)
        )

    with pytest.raises(InputError, match=rf"\A.*{cause}.*run again\.\Z"):
        run(broken)
    assert {reply.answer for reply in run(lambda prompts: ["No"] * len(prompts))} == {"No"}


def test_a_function_may_have_no_answer_to_its_first_prompts():
    model = open_model(lambda prompts: ["Yes" if prompt == TEXTS[-1] else None for prompt in prompts])
    assert [reply.status for reply in ask_in_order(model, ASKED, None)] == ["empty"] * 99 + ["ok"]
