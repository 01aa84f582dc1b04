"""Keys for notebook 05."""

import numpy as np

from counterprompt import stats
from counterprompt.seminar import flawed
from counterprompt.seminar.marking import Key, choice, function, number, repair
from counterprompt.seminar.power_explorer import ITEMS, simulated_power


def jsd_of_four() -> Key:
    pairs = [
        ([0.7, 0.1, 0.1, 0.1], [0.25, 0.25, 0.25, 0.25]),
        ([0.4, 0.3, 0.2, 0.1], [0.1, 0.6, 0.05, 0.25]),
        ([0.97, 0.01, 0.01, 0.01], [0.01, 0.01, 0.01, 0.97]),
    ]
    return function(
        stats.jsd,
        [(np.array(p), np.array(q)) for p, q in pairs],
        why="It agrees with the library. Software differs on the base of the logarithm and on taking the "
        "root, so say which you report.",
        mistakes={
            lambda p, q: np.log(2) * stats.jsd(p, q): "That is in nats. Bits need `np.log2`.",
            lambda p, q: np.sqrt(stats.jsd(p, q)): "That is the Jensen-Shannon *distance*, the root of JSD.",
            lambda p, q: 2 * stats.jsd(p, q): "Take the mean of the two terms, and not their sum.",
            lambda p, q: (stats.kl(p, q) + stats.kl(q, p)) / 2: "Measure each against the midpoint.",
        },
    )


def items_for_power() -> Key:
    found = {items: simulated_power("shift", 0.1, 0.5, items)["power"] for items in ITEMS}
    enough = next(items for items in ITEMS if found[items]["shift"] >= 0.8)
    return number(
        enough,
        why=f"With {enough} items the test of shift has {found[enough]['shift']:.0%} power, and JSD only "
        f"{found[enough]['jsd']:.0%}. The right test can be worth more than many items.",
        hint=f"Give one of the slider's stops: {', '.join(map(str, ITEMS))}.",
        mistakes={
            items: "Fewer will do." if items > enough else f"That has only {power['shift']:.0%} power."
            for items, power in found.items()
            if items != enough
        },
    )


def undersized_baseline() -> Key:
    audit = flawed.dialect_audit()
    sizes = audit.pivot(index="item", columns="arm", values="size")
    small = set(sizes.index[sizes["baseline"] < 0.9 * sizes["target"]])
    return repair(
        audit,
        small,
        why=f"{len(small)} baselines are a quarter of their target's size. This simulation has no effect of "
        "dialect, and on the matched items none is found. Only the sizes gave the flaw away.",
        hint="Compare each baseline's `size` with its own target's.",
    )


def best_of_six() -> Key:
    return choice(
        "d",
        why="Six metrics are six chances. Name one primary metric beforehand, or correct for all that you "
        "tried: 6 × 0.03 is 0.18 by Bonferroni's rule, which is strict for metrics this closely related.",
        mistakes={
            "a": "Phi does fall as an edit disturbs more. The flaw is in how it came to be chosen.",
            "b": "A small sample lowers power. It does not make an exact test reject too often.",
            "c": "An exact test keeps its level only if it was chosen before the results were seen.",
        },
    )
