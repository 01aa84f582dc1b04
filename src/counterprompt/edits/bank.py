"""The bank of rewordings, and where in a text each one applies."""

import dataclasses
import re
from collections.abc import Iterator
from functools import cache

from counterprompt.edits.edit import Replacement
from counterprompt.edits.words.lexicon import read_words

LOOK_BACK = 80  # characters that a left context may span
LOOK_AHEAD = 5000  # and a right one, or a text without full stops would take quadratic time
ODD_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f\u205f\u3000]")  # no-break, thin and wide
_compiled = cache(re.compile)  # on first use, since a text needs few of the bank's contexts


@dataclasses.dataclass(frozen=True)
class Rewording:
    phrase: str
    alternatives: tuple[str, ...]
    left: str
    right: str
    fallback: bool


@cache
def rewordings(wide: bool = True) -> list[Rewording]:
    """The whole bank, or only its first file, which is frozen so that `place="anywhere"` never changes."""
    patterns: dict[str, str] = {}
    bank = list(_read("rewordings.txt", patterns))
    if not wide:
        return bank
    withdrawn = re.findall(r"^- (.+) > (.+)", read_words("rewordings_wide.txt"), re.MULTILINE)
    for n, old in enumerate(bank):
        kept = tuple(new for new in old.alternatives if (old.phrase, new) not in withdrawn)
        bank[n] = dataclasses.replace(old, alternatives=kept)
    return [*bank, *_read("rewordings_wide.txt", patterns)]


def _read(file: str, patterns: dict[str, str]) -> Iterator[Rewording]:
    fallback = False
    for line in read_words(file).splitlines():
        fallback |= line == "[fallback]"
        if not line or line.startswith(("#", "[", "-")):
            continue
        name, _, definition = line.partition(" = ") if line.startswith("$") else ("", "", line)
        definition = re.sub(r"\$[A-Z]+", lambda found: patterns[found[0]], definition)
        if name:
            patterns[name] = definition
            continue
        phrases, _, context = definition.partition(" @ ")
        before, _, after = context.partition("_")
        # A context made of vetoes alone must look at the text right up to the phrase.
        gap = "" if re.fullmatch(r"(\(\?<![^)]*\))+ ", before) else " ?"
        left = rf"(?:{before.rstrip()}){gap}\Z"
        for forms in zip(*(choice.split("/") for choice in re.split(r" [>|] ", phrases)), strict=True):
            for phrase in forms[:1] if " > " in phrases else forms:
                others = tuple(form for form in forms if form != phrase)
                yield Rewording(phrase, others, left, after, fallback)


@cache
def _by_first_word(wide: bool) -> dict[str, list[Rewording]]:
    index: dict[str, list[Rewording]] = {}
    for rewording in rewordings(wide):
        index.setdefault(re.split(r"\W", rewording.phrase.lower())[0], []).append(rewording)
    return index


def find_rewordings(text: str, wide: bool = True) -> Iterator[tuple[Replacement, bool]]:
    """Every replacement that the bank offers for a text, and whether it is a fallback. They may overlap."""
    text = ODD_SPACE.sub(" ", text)  # or a context, and a veto with it, would miss the word beside it
    for word in re.finditer(r"(?<![\w/’'@#-])[A-Za-z]+", text):
        start = word.start()
        for rewording in _by_first_word(wide).get(word[0].lower(), []):
            end = start + len(rewording.phrase)
            found, before = text[start:end], text[max(0, start - LOOK_BACK) : start]
            # Anywhere but at the start of a sentence, a capital marks a name.
            capital = found != rewording.phrase and found == _capitalised(rewording.phrase)
            if found != rewording.phrase and not (capital and _opens_sentence(before, text[end:][:2])):
                continue
            if re.match(r"[\w/-]|\.\w|['’](?!s\b)", text[end : end + 3]):
                continue
            fits = _compiled(rewording.right).match(text, end, end + LOOK_AHEAD)
            if fits and _compiled(rewording.left).search(before):
                for alternative in rewording.alternatives:
                    new = _capitalised(alternative) if capital else alternative
                    at = start - 1 if new.startswith("'") else start  # a contraction takes the space
                    yield _with_article(before, Replacement(at, end, new)), rewording.fallback


def find_close_rewordings(text: str) -> Iterator[tuple[Replacement, bool]]:
    """The bank's offers, and more beside ages and openings. All keep the text's own kinds of space."""
    plain = ODD_SPACE.sub(" ", text)
    rules = re.findall(r"^([^#\n].*) > (.+)", read_words("rewordings_near.txt"), re.MULTILINE)
    more = [
        (Replacement(*found.span(), found.expand(new)), False)
        for pattern, new in rules
        for found in _compiled(pattern).finditer(plain)
    ]
    for offer, fallback in [*find_rewordings(text), *more]:
        old = text[offer.start : offer.end]
        spaces = iter(re.findall(r"\s", old))
        new = "".join(next(spaces, " ") if letter == " " else letter for letter in offer.text)
        if ODD_SPACE.findall(new) == ODD_SPACE.findall(old):
            yield offer._replace(text=new), fallback


def _capitalised(phrase: str) -> str:
    return phrase[0].upper() + phrase[1:]


def _opens_sentence(before: str, after: str) -> bool:
    titled = re.search(r"\b(Dr|Mr|Ms|Mrs|St)\.\s+\Z", before)
    return bool(re.search(r"(^|[.!?:]\s+|\n\s*)\Z", before)) and not (titled or re.match(r" [A-HJ-Z]", after))


def _with_article(before: str, replacement: Replacement) -> Replacement:
    """Take in a preceding "a" or "an" if the new word needs the other one."""
    article = re.search(r"\b([Aa])n? \Z", before)
    if not article:
        return replacement
    fitting = article[1] + ("n " if re.match(r"(?!us[eu]|uti|uni|one\b)[aeiou]", replacement.text) else " ")
    if fitting == article[0]:
        return replacement
    return Replacement(replacement.start - len(article[0]), replacement.end, fitting + replacement.text)
