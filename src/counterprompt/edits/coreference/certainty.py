"""Whether there is a reason to trust the reading of a pronoun or a name.

That no rule spoke against it is no reason: "wore her thin" and "wore her hat" look alike to the rules.
Nothing here changes a reading.
"""

from counterprompt.edits.coreference.first_names import Name
from counterprompt.edits.coreference.possessives import (
    describes,
    ends_phrase,
    is_adverb,
    is_object,
    is_own_act,
    is_past,
    is_possessive,
    is_time,
    may_be_verb,
)
from counterprompt.edits.words.lexicon import FUNCTION_WORDS, Word


def is_uncertain(word: Word) -> bool:
    """`word` is one that the swap takes for the subject's."""
    if is_object(word) and ((word - 2).low, word.low) in {
        ("he", "him"),
        ("she", "her"),
    }:  # "she showed her" has two women
        return True
    if word.low in {"him", "her", "his"} and _follows_named_person(word):
        return True
    if word.low not in {"her", "his"}:
        return False
    first = word + 1
    if not is_possessive(word):  # "her over reliance", "his no frills approach"
        if word.low == "his":
            return not (
                first.is_mark
                or first.among("auxiliaries", "conjunctions")
                or first.low == "to"
                or is_past(first)
            )
        return first.among("phrase_openers") and not ends_phrase(word + 2)
    owned = first.is_relative or first.among("surely_owned", "bystanders", "dependants", "kin_words")
    if word.low == "his":
        return not owned and _his_may_stand_alone(word)
    lead = word - 1  # "sends her students", "to her patients are family"
    receives = lead.among("giving") and first.low.endswith("s") and not is_own_act(lead)
    fronted = lead.opens_sentence and lead.low in {"to", "for"} and all(w.text != "," for w in word.after(8))
    return receives or fronted or (not owned and _her_may_be_object(word))


def may_be_anothers(name: Name) -> bool:
    """A name is surely the subject's in a heading, after a title, or where it leads a clause."""

    def leads(word: Word) -> bool:
        lead, verb = (
            word - 1,
            next((w for w in word.after(8) if not w.is_capitalised and w.text != "."), word),
        )
        opens = (
            word.opens_sentence
            or lead.text in {",", "."}
            or lead.text.isdigit()
            or lead.among("subordinators", "name_leads")
        )
        titled = lead.among("honorifics") or (word - 2).among("honorifics")
        return titled or (opens and (verb.text.islower() or verb.low == "'s"))

    return not (name.declared or any(map(leads, name.uses)))


def _follows_named_person(word: Word) -> bool:
    """As in "studies Darwin and his critics" and "under Adams, whose book made him famous"."""
    if any(w.low == "whose" and not w.opens_sentence and (w - 2).is_capitalised for w in word.before(8)):
        return True
    name = word - 2
    first = next((w for w in name.before(3) if not w.is_capitalised), name)
    is_object_of_verb = first is not name and not (first.is_mark or first.among(*FUNCTION_WORDS))
    return (word - 1).low == "and" and name.text.istitle() and is_object_of_verb


def _lacks_noun(first: Word) -> bool:
    """As in "his worked." and "her gone,", but not "her warm and kind manner"."""
    listed = (first + 1).low in {"and", "or"} and not ends_phrase(first + 2)
    return (
        ends_phrase(first + 1)
        and not listed
        and (is_past(first) or is_adverb(first) or describes(first) or first.low in {"gone", "done"})
    )


def _his_may_stand_alone(his: Word) -> bool:
    contrasted = any(
        w.low in {"mine", "yours", "ours", "theirs", "hers"} for w in his.before() + his.after(20)
    )
    # "..., though his continues", "a cousin of his farms sheep"
    lead, second = his - 1, his + 2
    may_act = (his + 1).low.endswith("s")
    opens_clause = not his.opens_sentence and (
        lead.text == "," or lead.low in {"though", "although", "while"}
    )
    ones_person = lead.low == "of" and ((his - 2).is_relative or (his - 2).among("bystanders"))
    ends = second.is_mark or second.among("phrase_openers")
    acts = may_act and ((opens_clause and ends) or ones_person)
    return acts or contrasted or _lacks_noun(his + 1) or is_time(his + 1)


def _her_may_be_object(her: Word) -> bool:
    lead, first = her - 1, her + 1
    if lead.is_mark or lead.among("conjunctions", "determiners"):
        return False
    if lead.among("prepositions") or lead.low in {"is", "was", "are", "were"}:
        # In "People like her make good leaders", the sentence's verb is still to come.
        verb_came = any(w.low == "she" or w.among("auxiliaries") or is_past(w) for w in her.before())
        fronted = lead.opens_sentence and lead.low != "with"
        acts = (may_be_verb(first) or is_past(first)) and not (verb_came or fronted)
        return acts or (_lacks_noun(first) and first.low not in {"back", "past"})
    # What she does to herself would be "herself".
    doer = next((w for w in lead.before() if w.low == "she" or w.among("honorifics") or _is_another(w)), None)
    linked = (lead - 1).is_capitalised or (lead - 1).among("prepositions") or (lead - 1).low in {"and", ","}
    return not (is_own_act(lead) or (linked and doer and not _is_another(doer)))


def _is_another(word: Word) -> bool:
    """Or the start of a clause in which another may act."""
    return word.is_relative or word.among("bystanders", "carers", "reporting", "other_doers")
