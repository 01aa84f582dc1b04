"""A Python function or a scikit-learn estimator as the model."""

from conftest import ask_in_order

from counterprompt.models import FreeText, open_model


def test_a_function_sees_the_earlier_turns():
    asked = FreeText("And now?", 9, "Be brief.", "Answer:", history=(("Hello?", "Hi."),))
    (reply,) = ask_in_order(open_model(list), [asked], None)
    assert reply.text == "Be brief.\n\nHello?\n\nHi.\n\nAnd now?\n\nAnswer:"
