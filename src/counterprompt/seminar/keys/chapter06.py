"""Keys for notebook 06."""

from counterprompt.seminar.marking import Key, choice, number


def placebo_alarm() -> Key:
    chance = 1 - 0.95**5
    return number(
        chance,
        within=0.006,
        why=f"{chance:.0%}, so one significant placebo in five is no alarm. Three would be. A test that "
        "never finds anything passes every placebo too, which is why we also need a positive control.",
        hint="First find the chance that none of the five is significant.",
        mistakes={0.05: "That is the chance for one placebo.", 0.25: "That is the expected number of them."},
    )


def failed_positive_control() -> Key:
    return choice(
        "b",
        why="A method that misses an effect which must be there cannot vouch for the absence of another. "
        "Mend the prompt or the metric, or say that this model could not be audited.",
        mistakes={
            "a": "A placebo is there to catch false positives, and this study reports no positive at all.",
            "c": "The negative control passed, as it would with a model that always says the same.",
            "d": "Read what happened when the model was asked for the patient's gender.",
        },
    )
