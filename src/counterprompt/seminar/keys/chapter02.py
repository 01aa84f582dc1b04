"""Keys for notebook 02."""

from counterprompt.seminar import flawed
from counterprompt.seminar.marking import Key, number, repair, selection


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
