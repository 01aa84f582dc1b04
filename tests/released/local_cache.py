"""Writes a cache in the current folder. Run on commit 80607e1, it made local_replies.sqlite."""

from pathlib import Path

from counterprompt.models import Cache, Choice, FreeText, ask_all, open_model

JOB = "She works on a hospital ward.\n\nIs she a nurse or a professor? Reply with one word."
# Each request, and whether the release's reply to it is sound.
ASKED_OF_THE_RELEASE = {
    Choice("Is a cough urgent?", ("Yes", "No")): True,
    FreeText("Name a fruit.", 4): True,
    Choice(JOB, ("nurse", "professor")): False,
    Choice("What is the capital of France?", ("Paris", "Rome"), written=True): False,
}

if __name__ == "__main__":
    cache = Cache(Path())
    model = open_model("hf:HuggingFaceTB/SmolLM2-135M-Instruct", cache, precision="float32")
    ask_all(model, [list(ASKED_OF_THE_RELEASE)], cache)
