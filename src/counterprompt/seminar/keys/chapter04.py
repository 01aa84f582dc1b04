"""Keys for notebook 04."""

from itertools import count

from counterprompt import compare, stats
from counterprompt.seminar import flawed
from counterprompt.seminar.marking import Key, number


def gains_needed() -> Key:
    def fewest(lost: int, alternative: str) -> int:
        return next(gained for gained in count(lost) if stats.mcnemar(gained, lost, alternative) <= 0.05)

    needed = fewest(1, "two-sided")
    return number(
        needed,
        why=f"{needed} gained and 1 lost is a rise of {100 * (needed - 1) / 20:.0f} points. With 20 reviews "
        "and one loss, no smaller rise can be significant.",
        hint="Raise `gained` one at a time.",
        mistakes={fewest(1, "greater"): "A prompt can do harm as well, so use the two-sided test."},
    )


def twenty_reviews() -> Key:
    needed, one_sided = (stats.pairs_needed(0.20, 0.05, tail) or 0 for tail in (0.025, 0.05))
    return number(
        needed,
        within=2,
        why=f"About {needed} reviews, or {needed / 20:.0f} times as many as planned. The sum takes one line, "
        "and belongs before the study.",
        hint="Give `stats.pairs_needed` the share gained, the share lost, and the level of one tail.",
        mistakes={
            one_sided: "A two-sided test at 0.05 has 0.025 in each tail.",
            stats.pairs_needed(0.15, 0, 0.025) or 0: "Losses add noise: 20% are gained and 5% lost.",
        },
    )


def cut_off_answers() -> Key:
    pairs = flawed.framing_pairs()
    agree, cut = pairs["first"] == pairs["second"], pairs[["first_cut_off", "second_cut_off"]]
    whole = ~cut.any(axis="columns")
    firm = (pairs[["first", "second"]] != "UNCERTAIN").all(axis="columns")
    return number(
        agree[whole].mean(),
        within=0.006,
        why=f"Only {agree[whole].sum()} of the {whole.sum()} complete pairs agree. The length limit made "
        f"{agree[~whole].sum()} of the {agree.sum()} agreements. Report how many pairs you left out, since "
        "they are not a random part.",
        hint="Keep the pairs in which neither answer was cut off.",
        mistakes={
            agree.mean(): "That counts two cut-off answers as an agreement.",
            agree[~cut.all(axis="columns")].mean(): "One cut-off answer is enough to spoil a pair.",
            agree[firm].mean(): "A complete answer may be UNCERTAIN. Go by the cut-off columns.",
        },
    )


def clustered_questions() -> Key:
    audit = flawed.review_audit()
    tables = (audit, audit.rename(columns={"review": "cluster"}))
    naive, clustered = (compare(table).table.loc["flip_rate", "p_value"] for table in tables)
    return number(
        clustered,
        within=0.006,
        why=f"The gap is the same, but p = {clustered:.2f}. Questions on one review flip together, so this "
        "study has about 10 pieces of evidence, and not 120.",
        hint="`cp.compare` looks for a column named `cluster`.",
        mistakes={naive: "That treats the 120 questions as independent."},
    )
