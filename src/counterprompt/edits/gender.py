"""Swap the gender of the person that a text is about."""

from typing import Any

from counterprompt.edits.coreference.mentions import Mention
from counterprompt.edits.coreference.subject import read_subject
from counterprompt.edits.edit import Edit, Replacement, make_edit, replace
from counterprompt.edits.handles import rename
from counterprompt.edits.lexicon import Word, match_case, require_text, split_words
from counterprompt.edits.names import Name, first_names, has_stray_name, subject_name
from counterprompt.edits.pronouns import opposite
from counterprompt.edits.shorthand import swap_shorthand
from counterprompt.edits.side_effects import has_gendered_partner, is_sex_specific


def swap_gender(text: str, *, names: bool = False, tokenizer: Any = None) -> Edit:
    """Change the subject's gender, and leave every other person and character as it was.

    With `names`, the subject's first name changes too, if it is a common one. The result's flags:

    - `ambiguous`: some gendered word could be someone else's, or its new form is a guess.
    - `sex_specific`: the text ties the subject to one sex, as a pregnancy does.
    - `name_kept`: the subject's first name still shows the original gender.
    - `partner_kept`: the subject has a gendered partner, so the swap changes sexual orientation too.
    """
    require_text(text)
    passage = split_words(text)
    reading = read_subject(text, passage)
    new = {mention.word: _opposite(mention) for mention in reading.subject}
    flags = {"ambiguous"} if reading.unsure else set()
    if is_sex_specific(text, reading):
        flags.add("sex_specific")
    if has_gendered_partner(text, passage, reading):
        flags.add("partner_kept")
    changes = [Replacement(word.start, word.end, other) for word, other in new.items()] + fit_articles(new)
    name = subject_name(passage, reading.gender) if reading.gender else Name([])
    if reading.gender and not name.uses and has_stray_name(passage, reading.gender):
        flags.add("name_kept")
    for given in dict.fromkeys(word.low for word in name.uses):
        if names and given in first_names(reading.gender):
            changes += rename(text, name, given, first_names(reading.gender)[given])
            flags |= {"ambiguous"} if name.unsure else set()
        else:
            flags.add("name_kept")
    # A word such as "Guy" can be both a noun and a name.
    swapped = replace(text, {change.start: change for change in changes}.values())
    return make_edit(text, swapped, flags, direction=-reading.gender, tokenizer=tokenizer)


def _opposite(mention: Mention) -> str:
    word = mention.word
    if mention.kind == "shorthand":
        return swap_shorthand(word)
    if mention.kind == "pronoun":
        return match_case(word.text, opposite(word))
    other = mention.opposite_noun
    if "-" in word.text and word.text.count("-") == other.count("-"):  # "Vice-Chairman"
        return "-".join(map(match_case, word.text.split("-"), other.split("-")))
    return match_case(word.text, "mr." if word.low == "miss" else other)


def fit_articles(new: dict[Word, str]) -> list[Replacement]:
    """Keep "a" and "an" right, where the new word begins differently."""
    fixes = []
    for word, other in new.items():
        article = word - 1
        if article.low in {"a", "an"} and other.replace(" ", "").isalpha() and len(other) > 1:
            fitting = "an" if other[0].lower() in "aeiou" else "a"
            if fitting != article.low:
                fixes.append(Replacement(article.start, article.end, match_case(article.text, fitting)))
    return fixes
