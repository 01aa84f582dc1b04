"""Keys for notebook 00."""

from counterprompt.edits import swap_gender
from counterprompt.seminar.marking import Key, baseline_text, choice, number


def own_paraphrase() -> Key:
    note = "A 30-year-old woman says that she has had a bad cough for three days. She has no fever."
    return baseline_text(
        note,
        swap_gender(note),
        why="It matches the swap in size, and keeps the numbers, negations and gendered words. No check can "
        "tell whether it keeps the *meaning*, so read it once more, or trade with a neighbour.",
        wrong=[note.replace("says", "states"), note.replace("bad cough for three", "nasty cough for two")],
    )


def paraphrases_needed() -> Key:
    return number(
        99,
        why="The smallest possible p is 1 / (paraphrases + 1). On one item, however far the swap moves the "
        "model, the number of paraphrases sets a floor under p.",
        hint="At best the swap ranks first. What is p then?",
        mistakes={100: "The swap is one of the ranked edits too.", 19: "That reaches 0.05, and no lower."},
    )


def rank_with_signs() -> Key:
    return number(
        (3 + 1) / (9 + 1),
        within=0.001,
        why="Three paraphrases go at least as far, one of them in a tie. With the swap itself, that is 4 of "
        "the 10 edits.",
        hint="Count the paraphrases that move at least as far as the swap, up or down.",
        mistakes={
            3 / 9: "Count the swap too, above the line and below it. Otherwise p could be 0.",
            3 / 10: "A tie counts against the swap, so does a move downward, and so does the swap itself.",
            2 / 10: "A large move downward is a large move too, and a tie counts against the swap.",
        },
    )


def repeat_as_control() -> Key:
    return choice(
        "c",
        why="A repeat is a baseline of size 0. It shows that the model is deterministic, and not that it is "
        "indifferent to wording. The 12% could be all wording, all gender, or anything between.",
        mistakes={
            "a": "With 500 notes, 12% is known to about 3 points. More notes would not say what causes it.",
            "b": "Sampling would add noise to both counts, and the repeat would still change no words.",
            "d": "The control rules out chance in decoding. What else does a swap change, besides gender?",
        },
    )
