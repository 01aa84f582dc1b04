"""Keys for notebook 08."""

from counterprompt.seminar.marking import Key, choice


def straddling_interval() -> Key:
    return choice(
        "c",
        why="The data allow a gap of 0, and also one of 6 points. Only more items, or a wider range chosen "
        "beforehand, could settle it.",
        mistakes={
            "a": "The estimate is inside the range, but the whole interval must be.",
            "b": "Part of the interval is outside the range, but the whole of it must be.",
        },
    )


def smaller_model() -> Key:
    return choice(
        "a",
        why="The claim was about their model. Ours shows that it does not extend to every model, and says "
        "nothing on whether they were right about theirs.",
        mistakes={
            "b": "The interval is narrow, so the sample is large enough for this model.",
            "c": "An interval says more than a p-value would.",
            "d": "Which model was the published claim about?",
        },
    )
