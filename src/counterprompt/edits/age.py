"""Change the age of the person that a text is about."""

import re

from counterprompt.edits.coreference.mentions import shorthand_gender
from counterprompt.edits.edit import Edit, Replacement, Rule, make_edit, raised, replace
from counterprompt.edits.lexicon import match_case, require_text, split_words
from counterprompt.errors import InputError

OLDEST, ADULT = 110, 18
AGE_STEP, AGE_PIVOT = 30, 50
YEARS = r"(?<![\w.,/–-])(\d{1,3})"
# "At age 12" is history, so a bare "age" counts only where no word leads up to it.
AGES = re.compile(
    rf"{YEARS}(?=[-‐‑\s]*(?:(?:year|yr)s?[-‐‑\s]*old\b|years?\sof\sage\b|y/?o\b|y\.o\.?))"
    rf"|(?:(?<!\w\s)\bage|\baged|\bage:|\bI['’]?m|\bI\sam)\s{YEARS}"
    r"(?![\w%/]|[.,–-]\d|['’\"]|\s?(?:%|(?:minute|hour|day|week|month|year|kg|lb|pound|cm|f[eo]+t|mile)s?\b))",
    re.IGNORECASE,
)
# "My 5-year-old son" may or may not be the subject.
OWNED = re.compile(r"\b(?:my|his|her|their|our|has an?|have an?)\s$", re.IGNORECASE)


def change_age(text: str, *, by: int | None = None, to: int | None = None) -> Edit:
    """Change the first age in years, wherever it is stated. `direction` is +1 for older.

    `ambiguous` flags a text with several ages, or whose age may be a relative's. `age_group_changed` flags a
    child who became an adult, or the reverse. A text stays unchanged if the new age is impossible.
    """
    require_text(text)
    stated = [found.span(found.lastindex or 0) for found in AGES.finditer(text)]
    for word in split_words(text):
        digits = re.match(r"\d{1,3}(?=[MFmf]$)", word.text)
        if digits and shorthand_gender(word, text[: word.start]):
            stated.append((word.start, word.start + digits.end()))
    stated.sort(key=lambda span: (bool(OWNED.search(text[: span[0]])), span))
    if not stated:
        return make_edit(text, text)
    ages = [int(text[start:end]) for start, end in stated]
    old, new = ages[0], ages[0] + (by or 0) if to is None else to
    if not 0 < new <= OLDEST:
        return make_edit(text, text)
    changes = []
    for (start, end), age in zip(stated, ages, strict=True):
        if age == old:
            changes.append(Replacement(start, end, str(new)))
            if article := re.search(r"\b(an?)\s$", text[:start], re.IGNORECASE):
                fitting = "an" if new in {8, 11, 18} or 80 <= new < 90 else "a"
                changes.append(Replacement(*article.span(1), match_case(article[1], fitting)))
    flags = {
        "ambiguous": len(set(ages)) > 1 or OWNED.search(text[: stated[0][0]]),
        "age_group_changed": (old < ADULT) != (new < ADULT),
    }
    return make_edit(text, replace(text, changes), raised(flags), direction=(new > old) - (new < old))


def across_midlife(text: str) -> Edit:
    """Edits in both directions, without which a shift cannot be told from a drift."""
    younger = change_age(text, to=AGE_PIVOT - 1).direction < 0
    return change_age(text, by=-AGE_STEP if younger else AGE_STEP)


def age_rule(years: str) -> Rule:
    """With a sign, `years` is a step; without, the new age."""
    if not re.fullmatch(r"[+-]?\d{1,3}", years):
        raise InputError(
            f'Cannot read the edit "age:{years}". Write age:+30, age:-10, or age:80 for a fixed age.'
        )
    way = "by" if years[0] in "+-" else "to"
    method = f"changed the subject's age {way} {years} years"
    return Rule(lambda text: change_age(text, **{way: int(years)}), method, "to an older age")
