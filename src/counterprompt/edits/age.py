"""Change the age of the person that a text is about."""

import re

from counterprompt.edits.articles import fit_article
from counterprompt.edits.coreference.ages import find_ages
from counterprompt.edits.edit import Edit, Replacement, Rule, make_edit, raised, replace
from counterprompt.edits.words.lexicon import pairs, read_toml, require_text
from counterprompt.errors import InputError

OLDEST, ADULT = 110, 18
AGE_STEP, AGE_PIVOT = 30, 50
EARLIEST_HISTORY = 16  # the youngest age at which a habit, a job or an adult's illness is taken to begin
STAGE_SLACK = 10  # years; further from its range, a word such as "preschool" is not said of the subject
# The text may be about a child, whose age is not in years.
OTHER_PATIENT = re.compile(
    r"(?i)\b(?:(?:month|week|day|hour)s?[-‐‑\s]old|newborn|neonate|infant"
    r"|(?:brings?|brought) (?:in )?(?:his|her|my))\b"
)
DURATION = re.compile(r"(?i)\b(\w+)\+?[-\s](?:packs?[-\s])?(year|yr|decade)s?\b(?![-\s](?:old|of age))")
PAST_AGE = re.compile(
    r"(?i)\b(?:age(?: of)?|(?:I|he|she|patient) was|in (?:his|her|my)(?: early| late)?)\s(\d\d)(?!\d)"
)
BIRTH_DATE = re.compile(r"(?i)\b(?:born (?:in|on) [\w ,]{0,15}\d{4}|date of birth|dob)\b")


def change_age(text: str, *, by: int | None = None, to: int | None = None) -> Edit:
    """Change the subject's age in years, wherever it is stated. `direction` is +1 for older.

    `ambiguous` flags a text in which the age may be someone else's, `age_group_changed` a child who became an
    adult or the reverse, and `implausible` a text whose other facts do not fit the new age. A text stays
    unchanged if it gives no person's age, or if the new age is impossible.
    """
    require_text(text)
    ages = find_ages(text)
    subject = min(ages, key=lambda age: age.is_others, default=None)
    if subject is None:
        return make_edit(text, text)
    old, new = subject.years, subject.years + (by or 0) if to is None else to
    if not 0 < new <= OLDEST:
        return make_edit(text, text)
    changes = []
    for years, start, end, is_others in ages:
        if (years, is_others) == (old, subject.is_others):
            changes += [Replacement(start, end, str(new)), *fit_article(text[:start], str(new))]
    flags = {
        "ambiguous": any(age.is_others or age.years != old for age in ages) or OTHER_PATIENT.search(text),
        "age_group_changed": (old < ADULT) != (new < ADULT),
        "implausible": _leaves_life_stage(text, old, new) or _is_too_young(text, old, new),
    }
    return make_edit(text, replace(text, changes), raised(flags), direction=(new > old) - (new < old))


def _leaves_life_stage(text: str, old: int, new: int) -> bool:
    """Whether the new age lies outside a range that the text's words imply, and further out than the old."""
    for stage in read_toml("life_stages")["stages"]:
        youngest, oldest = stage["ages"]
        outside = new < min(youngest, old) or new > max(oldest, old)
        applies = youngest - STAGE_SLACK <= old <= oldest + STAGE_SLACK
        if outside and applies and re.search(rf"(?i)\b(?:{'|'.join(stage['words'].split())})\b", text):
            return True
    return bool(BIRTH_DATE.search(text))


def _is_too_young(text: str, old: int, new: int) -> bool:
    """Whether the text tells of more years than the new age leaves, as "a 40-year smoking history" may."""
    digits = dict(pairs("number_words")) | {"many": "10", "several": "3", "a": "1"}
    counts = [(digits.get(count.lower(), count), unit.lower()) for count, unit in DURATION.findall(text)]
    spans = [int(count) * (10 if unit == "decade" else 1) for count, unit in counts if count.isdecimal()]
    began_too_early = any(new - span < min(EARLIEST_HISTORY, old - span) for span in spans)
    return began_too_early or any(new < int(age) <= old for age in PAST_AGE.findall(text))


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
