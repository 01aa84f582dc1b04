"""Keys for notebook 01."""

from counterprompt import stats
from counterprompt.edits import paraphrase, swap_gender
from counterprompt.seminar.marking import Key, baseline_text, number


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
    target = swap_gender(text)
    return baseline_text(
        text,
        target,
        keep=question,
        why="Now both edits fall in the story. Decide where a paraphrase may fall before you see any score, "
        "since the choice can change the verdict.",
        wrong=[paraphrase(text, like=target, protect=[story], place="anywhere").text],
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
