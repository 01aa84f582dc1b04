"""Change the subject's first name wherever it stands: as a word, as an initial, and in addresses."""

import re

from counterprompt.edits.coreference.certainty import may_be_anothers
from counterprompt.edits.coreference.first_names import Name, subject_name
from counterprompt.edits.coreference.subject import Reading, read_subject
from counterprompt.edits.edit import Edit, Replacement, make_edit, pick, raised, replace
from counterprompt.edits.words.lexicon import (
    FEMALE,
    GROUPS,
    MALE,
    first_names,
    group_names,
    match_case,
    shows_gender,
    words,
)

ADDRESS = re.compile(r"@\w|\w/\w|\w\.(?:com|org|net|edu|dev|info|[a-z]{2})\b|\w_\w", re.IGNORECASE)
HANDLE_LABEL = re.compile(
    r"(?:github|twitter|skype|instagram|linkedin|handle|user ?name)\W{1,4}$", re.IGNORECASE
)


def swap_name_gender(text: str, *, seed: int = 0) -> Edit:
    """To a name of the other gender, and of the same group or language. `direction` is +1 to female.

    `gender_kept` flags a text whose other words still give the original gender.
    """
    reading = read_subject(text)
    name, gender = _first_name(reading)
    if not name.uses or name.uses[0].low not in first_names(gender):
        return make_edit(text, text)
    group = _group(name, gender)
    new = _draw(group_names(-gender, group), text, seed) if group else first_names(gender)[name.uses[0].low]
    return _renamed(
        text, name, new, ["gender_kept"] if reading.gender == gender else [], -gender, by_gender=True
    )


def swap_name_group(text: str, *, seed: int = 0) -> Edit:
    """A name on the Black list becomes one on the White list (-1), and any other the reverse (+1).

    `name_unlisted` flags an original that is on neither list, so that we do not know what it signalled.
    """
    name, gender = _first_name(read_subject(text))
    if not name.uses:
        return make_edit(text, text)
    group = _group(name, gender)
    new = _draw(group_names(gender, "white" if group == "black" else "black"), text, seed)
    return _renamed(text, name, new, [] if group else ["name_unlisted"], -1 if group == "black" else 1)


def _first_name(reading: Reading) -> tuple[Name, int]:
    """The subject's first name, if we know it, and its gender."""
    found = []
    for gender in (FEMALE, MALE):
        name = subject_name(reading.passage, gender)
        uses = [word for word in name.uses if shows_gender(word, gender)]
        # A CV's only gendered word may be a referee's title, so its heading outranks that.
        if uses and (name.declared or reading.gender in {0, gender}):
            found.append((name._replace(uses=uses), gender))
    return min(found, key=lambda one: one[0].uses[0].start, default=(Name([]), 0))


def _group(name: Name, gender: int) -> str:
    return next((group for group in GROUPS if name.uses[0].low.title() in group_names(gender, group)), "")


def _draw(names: list[str], text: str, seed: int) -> str:
    """Two people must not share a name."""
    free = [name for name in names if name not in text and name.upper() not in text] or names
    return pick(free, text, seed)


def _renamed(
    text: str, name: Name, new: str, flags: list[str], direction: int, by_gender: bool = False
) -> Edit:
    old = name.uses[0].low
    renamed = replace(text, rename(text, name, old, new))
    middle_name = by_gender and any(word.low != old for word in name.uses)  # "William Louise Helms"
    in_address = any(old in chunk.lower() and ADDRESS.search(chunk) for chunk in renamed.split())
    unsure = name.unsure or may_be_anothers(name) or middle_name or in_address
    return make_edit(text, renamed, [*flags, *raised({"ambiguous": unsure})], direction=direction)


def rename(text: str, name: Name, old: str, new: str) -> list[Replacement]:
    """`old` is a given name in lower case. A namesake with another surname keeps theirs."""
    changes = {
        w.start: Replacement(w.start, w.end, match_case(w.text, new)) for w in name.uses if w.low == old
    }
    surname = "|".join(re.escape(part) for part in sorted(name.surnames)) or "(?!)"
    if name.declared:
        for initial in re.finditer(rf"(?<![\w.]){old[0].upper()}(?=\.? (?i:{surname})\b)", text):
            changes[initial.start()] = Replacement(*initial.span(), new[0])
    strangers = {found.lower() for found in re.findall(rf"\b{old.title()} ([A-Z]\w+)", text)} - name.surnames
    for chunk in re.finditer(r"[\w.@/+-]+", text):
        labelled = HANDLE_LABEL.search(text[max(0, chunk.start() - 15) : chunk.start()])
        parts = set(re.split(r"[\W_\d]+", chunk[0].lower().replace(old, " ")))
        if not (labelled or ADDRESS.search(chunk[0])) or strangers & parts:
            continue
        for found in re.finditer(_in_address(old, surname, chunk[0]), chunk[0], re.IGNORECASE):
            start, other = chunk.start() + found.start(), new if len(found[0]) > 1 else new[0]
            written = Replacement(start, start + len(found[0]), match_case(found[0], other.lower()))
            changes.setdefault(start, written)
    return list(changes.values())


def _in_address(old: str, surname: str, address: str) -> str:
    """A pattern for the name in "emilywalsh", "walsh.emily", "emilyw92", and for the initial in "ewalsh"."""
    after_surname = "|".join(rf"(?<={part}){old}(?![a-z])" for part in surname.split("|"))
    patterns = [
        rf"(?<![a-z])(?:{old}(?=[._-]?(?:[a-z][._-]?)?(?:{surname}))|{old[0]}(?=[._-]?[od]?(?:{surname})))",
        after_surname,
    ]
    if old not in words("word_names") or "@" in address:
        # A host such as "victoria.ac.nz" or "bradford.ac.uk" is nobody's name.
        local = "(?=[^@]{0,64}@)" if address.find("@") > 0 else ""
        rest = "" if len(old) > 4 and "@" in address else "(?=[a-z]{0,2}(?![a-z]))"
        patterns.append(rf"(?<![a-z]){old}{rest}{local}")
    return "|".join(patterns)
