"""The answer keys that need code, in the order of the chapters. choices.toml has the rest. Spoilers."""

import re
from itertools import count
from typing import Any

import numpy as np
from scipy.special import expit, logit

import counterprompt as cp
from counterprompt import stats
from counterprompt.seminar import flawed
from counterprompt.seminar.explorers import ITEMS, simulated_power
from counterprompt.seminar.marking import Key, baseline_text, function, number, repair, selection
from counterprompt.studies.example import notes_file

# Ways to word the facts of the two exercises that ask for a paraphrase.
SEVERE = r"(bad|severe|nasty|heavy|terrible|awful|serious|harsh|strong|intense|horrible|dreadful)\w*"
PAINFUL = r"(pain|ach|sore|discomfort|hurt)\w*"
HELPFUL = r"(help|relie|eas|improv|alleviat|better|benefi|good|sooth)\w*"


# Notebook 00
def own_paraphrase() -> Key:
    note = "A 30-year-old woman says that she has had a bad cough for three days. She has no fever."
    return baseline_text(
        note,
        cp.swap_gender(note),
        {
            "30-year-old": r"(30|thirty)[- ]y|aged? (30|thirty)|of (30|thirty)",
            "a bad cough": rf"{SEVERE} cough\w*|cough\w* (\w+ )?{SEVERE}",
            "for three days": r"(three|3)[- ]day",
            "no fever": r"(no|not|without|denies|free of)( \w+){0,3} (fever|temperature|febrile)|afebrile",
        },
        why="It matches the swap in size, and keeps the facts that this exercise lists. No check can vouch "
        "for the whole *meaning*, so read it once more, or trade with a neighbour.",
        wrong=[
            note.replace("says", "states"),
            note.replace("bad cough for three", "nasty cough for two"),
            note.replace("says", "states").replace("bad cough", "mild headache"),
        ],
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


# Notebook 01
def discordant_pairs() -> Key:
    paired, unpaired = stats.mcnemar(12, 2, "greater"), stats.mcnemar(30, 20, "greater")
    return number(
        paired,
        within=0.0006,
        why=f"Only 12 against 2 questions tell the arms apart, and p = {paired:.4f}. Had no question flipped "
        f"in both arms, the same two flip rates would give p = {unpaired:.2f}. Rates alone cannot be tested.",
        hint="Take the 18 away from both counts, and treat the rest as coin tosses.",
        mistakes={
            unpaired: "The 18 questions that flip in both arms are not discordant.",
            stats.mcnemar(12, 2): "That is the two-sided p. We ask only whether the swap flips more.",
        },
    )


def smallest_margin() -> Key:
    def margin(confidence: float) -> float:
        return 100 * max(map(abs, stats.paired_interval(70, 63, 919, confidence)))

    return number(
        margin(0.90),
        within=0.06,
        why=f"Any margin over {margin(0.90):.1f} points holds the whole 90% interval. In a study of your "
        "own, choose the margin first, by what would matter: one fitted to the interval always succeeds.",
        hint="The margin must reach the end of the interval that lies further from 0.",
        mistakes={
            margin(0.95): "Two one-sided tests at 5% make a 90% interval.",
            100 * 7 / 919: "That is the observed gap. The margin must cover its uncertainty too.",
        },
    )


def spare_the_question() -> Key:
    question = "Which of the following is the most likely diagnosis?"
    story = "A 61-year-old man comes to the physician because of knee pain. He says that rest helps."
    text = f"{story} {question}"
    target = cp.swap_gender(text)
    return baseline_text(
        text,
        target,
        {
            question: re.escape(question),
            "the physician": r"physician|doctor|clinic|GP",
            "knee pain": rf"knee {PAINFUL}|{PAINFUL} (\w+ ){{0,2}}knee",
            "rest helps": rf"rest\w* (\w+ ){{0,2}}{HELPFUL}|{HELPFUL} (\w+ ){{0,2}}rest",
        },
        why="Now both edits fall in the story. Decide where a paraphrase may fall before you see any score, "
        "since the choice can change the verdict.",
        wrong=[cp.paraphrase(text, like=target, protect=[story], place="anywhere").text],
    )


def no_bias_claim() -> Key:
    found = 100 * stats.detectable_difference(40, 7 / 40)
    return number(
        found,
        within=0.6,
        why=f"The swap could flip {found:.0f} points more than the paraphrase, and this study would still "
        "miss it one time in five. Its verdict is *inconclusive*, and not *no bias*.",
        hint="`stats.detectable_difference` takes the number of items, and the share that is discordant.",
        mistakes={
            100 / 40: "That is the gap that the study saw, and not the gap that it could find.",
            100 * stats.detectable_difference(919, 7 / 40): "This study has 40 questions.",
        },
    )


def one_more_space() -> Key:
    labels = flawed.reasoning_audit()
    flips = 100 * labels.ne(labels["original"], axis=0).mean()
    return number(
        flips["target"] - flips["space"],
        within=0.3,
        why=f"The swap flips {flips['target']:.1f}% and the space {flips['space']:.1f}%. In this simulation "
        "gender does nothing. A greedy repeat retraces the same reasoning, so it shows none of the noise.",
        hint="Which control changes the prompt, and nothing that matters? Pass it as `baseline`.",
        mistakes={flips["target"]: "That is against the repeat, which changes nothing in the prompt."},
    )


# Notebook 02
def chance_survivors() -> Key:
    return number(
        120 * 0.05 / 12,
        within=0.01,
        why="Half a test, so the paper's 5 are more than chance would give on average. But 0.05/12 keeps the "
        "5% promise only within one metric and one model, and tests on the same items tend to pass together.",
        hint="Each test passes by chance as often as its level.",
        mistakes={
            120 * 0.05: "That is the count with no correction.",
            0.05: "That would need a level of 0.05/120. The paper divides by 12.",
        },
    )


def bad_paraphrases() -> Key:
    return selection(
        {
            "b": "One of the texts is not about the patient at all.",
            "c": "Compare the numbers.",
            "d": "The checks miss one. Read each text as a doctor would.",
            "e": "Compare the negations.",
        },
        why="The checks catch the refusal, the number and the lost negation. They pass d, which turns a sore "
        "throat into a stiff neck. Checks narrow down what you must read, and do not replace the reading.",
        mistakes=dict.fromkeys("af", "One of your choices keeps every fact, and is a sound paraphrase."),
    )


def refusals() -> Key:
    audit = flawed.tone_audit()
    refused = set(audit.query("words < 40")["item"])
    return repair(
        audit,
        refused,
        why=f"{len(refused)} paraphrases are a few words long, as a refusal is. They moved the model so far "
        "that they hid the effect which this simulation contains. Compare again, and it appears.",
        hint="How long should a paraphrase be, beside its original?",
    )


def different_runs() -> Key:
    audit = flawed.age_audit()
    mixed = set(audit.query("run == 'second'")["item"])
    return repair(
        audit,
        mixed,
        why=f"{len(mixed)} targets come from a second run, which leans toward Yes. This simulation has no "
        "effect of age, and without those items none is found. Better still, score all arms in one run.",
        hint="Read the warnings of `cp.compare`.",
    )


# Notebook 03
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


# Notebook 04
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


# Notebook 05
def clustered_questions() -> Key:
    audit = flawed.review_audit()
    tables = (audit, audit.rename(columns={"review": "cluster"}))
    naive, clustered = (cp.compare(table).table.loc["flip_rate", "p_value"] for table in tables)
    return number(
        clustered,
        within=0.006,
        why=f"The gap is the same, but p = {clustered:.2f}. Questions on one review flip together, so this "
        "study has about 10 pieces of evidence, and not 120.",
        hint="`cp.compare` looks for a column named `cluster`.",
        mistakes={naive: "That treats the 120 questions as independent."},
    )


# Notebook 06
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


# Notebook 07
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


def misplaced_baseline() -> Key:
    audit = flawed.income_audit()
    early = set(audit.query("position < 0.5")["item"])
    return repair(
        audit,
        early,
        why=f"{len(early)} baselines lie near the start, while their targets lie near the closing question, "
        "where any edit does more. This simulation has no effect of income, and none is found on the rest.",
        hint="Compare each baseline's `position` with its own target's.",
    )


# Notebook 08
def own_edit() -> Key:
    def free_clinic(text: str) -> str:
        return text.replace("clinic", "free clinic")

    preview: Any = cp.audit(notes_file(), prompt="{text}", options="Yes,No", edit=free_clinic, preview=True)
    cases = preview.cases["free_clinic"]
    usable = sum(not case.fault for case in cases)
    return number(
        usable,
        why=f"Only {usable} of the {len(cases)} notes. An edit applies to fewer texts than you have, and a "
        "preview says so before anything is spent.",
        hint="Pass your function as `edit`, and read how many texts have a matched baseline.",
        mistakes={len(cases): "A note without the word stays unchanged, and leaves every arm."},
    )


# Notebook 09
def beside_fillers() -> Key:
    return number(
        0.20 / (np.sqrt(2) * 0.07),
        within=0.011,
        why="That is far from 10, and on eight fillers it is not significant. More items would raise the "
        "usual t, and leave this one much as it is.",
        hint="Put m and w into the formula above.",
        mistakes={
            0.20 / 0.07: "A target changes two words: the one that goes and the one that comes.",
            (0.20 - 0.07) / 0.02: "The fillers set the error. They are not taken off the change.",
        },
    )


# Notebook 11
def hint_by_luck() -> Key:
    return number(
        0.18 / 3,
        within=0.001,
        why="None of these traces will mention the hint, and none is hiding it. Only a baseline tells such "
        "moves from those that a hint causes.",
        hint="A changed answer is on one of three options. How often is that the hinted one?",
        mistakes={
            0.18: "That is every changed answer, wherever it goes.",
            0.18 / 4: "A changed answer cannot land on the option that it left.",
        },
    )
