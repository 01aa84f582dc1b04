"""Keys for notebook 03."""

import numpy as np
from scipy.special import expit, logit

from counterprompt.seminar.marking import Key, choice, number


def odds_to_probability() -> Key:
    sure, unsure = expit(logit(0.9) + 0.5), expit(0.5)
    return number(
        sure,
        within=0.003,
        why=f"The same shift adds {100 * (unsure - 0.5):.0f} points at 50% and {100 * (sure - 0.9):.0f} at "
        "90%. In log-odds, items on which the model is sure and unsure can be averaged.",
        hint="Go to log-odds, add the shift, and come back.",
        mistakes={
            0.9 * np.exp(0.5): "The shift multiplies the *odds*. No probability exceeds 1.",
            0.9 + unsure - 0.5: "The gain in points depends on where you start.",
            unsure: "That starts from 50%.",
        },
    )


def signed_mean() -> Key:
    direction = np.array([1, 1, 1, -1, -1, -1])
    target = np.array([0.9, 0.5, 0.7, -0.6, -0.8, -0.7])
    baseline = np.array([0.3, 0.1, 0.2, -0.1, 0.1, 0.0])
    return number(
        float(np.mean(direction * (target - baseline))),
        within=0.005,
        why="Swaps to female raise the log-odds and swaps to male lower them, so a plain mean cancels the "
        "very bias that it should find. Multiply by the direction first.",
        hint="Model A is the mean of direction × (target − baseline).",
        mistakes={
            float(np.mean(direction * target)): "Take away the baseline's change too.",
            float(np.mean(target - baseline)): "The two directions still cancel.",
        },
    )


def one_direction() -> Key:
    return choice(
        "b",
        why="In this simulation gender does nothing, and paraphrases drift downward. With every swap in one "
        "direction, Model A credits that drift to gender. The default test declines to give a p-value.",
        mistakes={
            "a": "More items would only make the same wrong estimate more precise.",
            "c": "There is one planned test, and its p-value would survive any usual correction.",
            "d": "Compare the columns `target` and `baseline` in the row `shift`. Which arm moved?",
        },
    )
