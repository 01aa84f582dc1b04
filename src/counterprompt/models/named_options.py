"""Each place where a reply names an option, and what the words around it make of that option.

The patterns list what counts as an answer, and anything else is a mere mention. So a wording or a language
that they lack leaves a reply unread, and does not misread it.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from counterprompt.models.numbers import IN_WORDS


class Role(Enum):
    STATED = auto()  # The answer is B.
    UNDECIDED = auto()  # The answer is B or C. The answer is E, which is no option.
    OFFERED = auto()  # B. Heparin. / So B. / B is correct.
    SUPPOSED = auto()  # If she is pregnant, the answer is B.
    DESCRIBED = auto()  # The benefit is higher.
    REJECTED = auto()  # B is wrong.
    LISTED = auto()  # one of several entries that begin with an option
    MENTIONED = auto()


class Mention(NamedTuple):
    option: str
    at: int
    end: int
    role: Role
    opens: bool  # whether it stands in the reply's first sentence


def _pattern(verbose: str) -> re.Pattern[str]:
    """Line breaks and their indentation are only layout, and other spaces count."""
    return re.compile(re.sub(r"\n\s*", "", verbose), re.IGNORECASE)


REACH = 200  # characters of context on each side
LETTER = r"[^\W_\u3040-\u9fff\uac00-\ud7af]"  # East Asian words are not set off by spaces
MARKUP = _pattern(
    r"""\\(?:text|math)\w*|\\[()\[\]]|</?(?!(?:final_)?answer>)[a-z_]+>|<\|\w+\|>|</s>
    |[*`$"“”„«»「」#{}\r]|(?<!\w)['‘_]+|['’_]+(?!\w)"""
)
SENTENCE = _pattern(r"[.!?]\s|[\n。]")
TURN = r"\b(?:so|therefore|thus|hence|but|however|yet)\b"
SPECIES = _pattern(r"\. ?(?:diff|coli|albicans|cereus|fragilis|jejuni|perfringens|faec|pertussis|burgdorf)")

# What may stand before an option.
ADVERB = r"""(?:clearly|definitely|certainly|probably|most likely|more likely|likely|therefore|thus|then|still
    |actually|indeed|simply|obviously|really|now|slightly|significantly|much|overall|about|roughly)"""
FILLER = rf"(?:[\s:：,(\[>–—•-]|\b(?:{ADVERB}|option|choice|letter|the)\b|选项)*(?:\ban? )?\Z"
COPULA = r"""(?:is|are|remains|(?:would|should|must|will|has to|appears to|seems to|likely to) be
    |ist|lautet|est|es|è|é)"""
ANSWER = r"""(?:answer|antwort|réponse|respuesta|risposta|resposta|antwoord|svar|odpowiedź|ответ)"""
LABEL = r"(?:verdict|rating|score|decision|conclusion|label|classification|choice|option|response|result)"
FINAL = r"""(?:final|correct|right|best|true|actual|real|short|overall|revised|corrected|updated|single|only
    |most (?:likely|appropriate|accurate|probable|suitable)|richtige|endgültige|bonne)"""
LINK = rf"""(?: (?:here|to (?:this|the|your) question|correcta|correcte|corretta|correta|finale?
    |\([^()]{{1,20}}\)))?
    (?:,? {ADVERB},?)?(?: {COPULA}\b| ?[:：=\n]| [–—-] )"""
STATEMENT = _pattern(
    rf"""(?:(?:(?:\A|[^\w\s]|\n|{TURN}) *(?:{FINAL}[ _])*(?:{ANSWER}|{LABEL}){LINK}
      |\b(?:the|my|our|die|la|het|a(?= resposta)|final)[ _](?:{FINAL} )*{ANSWER}{LINK}
      |\b(?:my (?:{FINAL} )*|(?:the )?(?:{FINAL}[ _])+){LABEL}{LINK})
    |\b(?:I|we)(?:['’]ll|['’]d| will| would| must| should|['’]m going to)?(?: {ADVERB})?
      (?: choose| pick| select| go with| answer| vote| give (?:it|this)
      | (?:rate|score|classify|label) (?:it|this)(?: (?!not)\w+)?(?: as)?)\b
    |\bchang\w+ my answer to|\\boxed|\\fbox|<(?:final_)?answer>|\[\[
    |(?:答案|答え|正解|回答|정답|答)(?:应该|应)?(?:是|为|為|は|은|[:：])|(?:故|我)选择?){FILLER}"""
)
SUGGESTION = _pattern(
    rf"""(?:\b{ANSWER}(?: [^,.:\n]{{1,40}})?{LINK}|\bthe {LABEL}{LINK}
    |\b(?:best|correct|most (?:likely|appropriate|probable))\b[^,.:\n]{{0,60}} {COPULA}\b
    |\bI(?:['’]d| would)? (?:say|think|guess|recommend|prefer|lean towards?)(?: it is| it['’]s)?
    |\b(?:so|therefore|thus|hence|in short|in conclusion|leaves(?: us with)?|leaving|we get)\b,?
      (?: (?:it|this|that)(?: {COPULA}|['’]s))?|→|=>){FILLER}"""
)
DESCRIPTION = _pattern(rf"(?:\b(?:{COPULA}|was|were|seems|appears|looks|as|['’]s)\b|\A){FILLER}")
POINTER = _pattern(rf"(?:\b(?:it|this|that)(?: {COPULA}|['’]s)|\A(?=\s*{ADVERB})){FILLER}")
FIELD = _pattern(r"(?:\A|\n|\. )[\w -]{1,30}[:：][\s(\[]*\Z")
HEAD = r"[^\w\n]*(?:(?:option|choice|answer) \(?)?\Z"
OPENING = _pattern(rf"\A\W*(?:(?:sure|okay|ok|well|certainly|of course)\W+)?{HEAD}")
ENTRY = _pattern(rf"(?:\A|\n|[.!;。] ){HEAD}")
DENIED = _pattern(r"(?:\bnot|n['’]t|\bnever|\brul\w+ out|\beliminat\w+|\bexclud\w+|不是?)(?: be)?" + FILLER)
CONDITION = _pattern(
    r"\b(?:if|unless|whether|suppos\w+|assuming|otherwise|provided|wenn|falls|si)\b|\A\W*had\b"
)
DISOWNED = _pattern(
    r"""n['’]t\b|n['’]est|不|\b(?:not|never|neither|nor|cannot|hardly|unlikely|(?<!no )doubt\w*
    |nicht|kein\w*|non|não|wrong\w*|incorrect\w*|false|mistake\w*|tempt\w+|trap|distract\w+|misleading
    |initially|at first|originally|might|may|could|said|says|thought|thinks|believes|feels|fears|claims?
    |argue|example|format
    |(?:some|many|others|students)(?: \w+)? (?:say|think|believe|assume)|rarely|unclear|unsure|hard to)\b"""
)
QUALIFIED = _pattern(
    r"""\b(?:no(?! doubt)|worst|least|less|another|other|others|second|next best|alternat\w+|common|popular
    |possible|plausible|previous|initial|first|original|earlier|your (?!question)|their|some|many|students?
    |nothing|little|exclud\w+|ruled out|eliminat\w+|avoid|except|rejected)\b"""
)

# What may follow it.
CLOSE = r"[)\]]*"
STOP = r"[ \t]*(?:[.,;:!)\]（(。，、！：\n<—–|]|- |\Z|です|입니다|[\u2600-\u27bf\U0001f300-\U0001faff])"
REASON = r" (?:because|since|as|given|due|based|which|here|and|but|although|though|weil|car|porque|perché)\b"
ENDS = _pattern(
    rf"{STOP}|{REASON}| (?:instead|after all|in my|in this case|for this|for sure|stars?|points?)\b"
)
ALONE = _pattern(rf"{CLOSE}[.!。]?(?: *\n|\s*\Z)")
GOES_ON = _pattern(r" (?:who|than|compared|with|in|for|overall)\b")
CLAUSE = _pattern(r" (?:it|she|he|they|this|the|there|I|you|we)\b")
VERB = _pattern(r" (?:is|are|was|would|could|might|may|can|seems|looks|fits|does|has|or|nor)\b|\s*[?/]")
NAMED = rf"{CLOSE}(?: \([^()\n]*\))?"
BAD = r"""(?:wrong|incorrect|false|unlikely|ruled out|excluded|contraindicated|inappropriate|out\b|too \w+
    |a (?:\w+ )?(?:trap|distractor)
    |not (?:the |an? )?(?:right|correct|best|answer|it\b|appropriate|indicated|likely))"""
DISMISSED = _pattern(rf"{NAMED}[.:]? (?:is|was|would be|seems|can be)(?: also| \w+ly)? {BAD}")
STRUCK = _pattern(rf"{NAMED} ?[:?–—-] ?(?:no|false|wrong|incorrect|unlikely)(?:{STOP})")
ENTRY_DISMISSED = _pattern(rf"[.):] [^.\n]{{1,40}}?(?: is| would be|:| [–—-]) {BAD}")
CROWNED = _pattern(rf"{NAMED} {COPULA}(?: {ADVERB})? (?:the|my) (?:{FINAL} )*(?:answer|choice|option)")
PRAISED = _pattern(
    rf"{NAMED} (?:{COPULA}|seems)(?: {ADVERB})?(?: the)? (?:{FINAL}|better)(?: one)?| it is(?! \w)"
)
ENTRY_MARK = _pattern(rf"(?:{CLOSE}[.:]|[)\]]| [–—-]) +\S")
OR = r"(?:or|oder|ou|o|或者?)"
AND = r"(?:and|und|et|y|to|和|[,;&+、，–-])"
PERHAPS = r"(?: ?(?:maybe|possibly|perhaps|also|option) )*"


def find_mentions(text: str, options: Sequence[str]) -> list[Mention]:
    names = {" ".join(option.split()).lower(): option for option in options}
    longest_first = sorted(names, key=len, reverse=True)
    known = "|".join("({})".format(re.escape(name).replace(r"\ ", r"[\s_-]")) for name in longest_first)
    numbers = [int(name) for name in names if name.isdecimal()]
    # A statement can also name something that is no option, and then takes back an earlier one.
    strangers = r"none(?: of (?:the above|these|them))?|neither|unclear|unknown|maybe"
    if numbers:
        strangers += rf"|-?\d+(?:[.,-]\d+)?|{IN_WORDS}"
    elif max(map(len, names)) == 1:
        strangers += "|(?-i:[A-Z])"
    value = rf"(?:{known}|{strangers})(?!{LETTER}|[_'’-]{LETTER}|[.,]\d|(?<=\b\w)\.[a-z]\.)"
    edge = rf"(?<!{LETTER})(?<!{LETTER}[_'’/-])(?<!\d[.,])(?<!\b[a-z]\.)(?!(?<=[.-])\d)(?!(?<=out of )\d)"
    several = _pattern(
        rf"""{NAMED}[ ,(]*(?:{OR}(?!{LETTER})|/|maybe|possibly|perhaps){PERHAPS}[ (]*{value}
        |{NAMED}(?: ?{AND}| ){{1,3}}{PERHAPS}[ (]*{value}(?:{STOP}|{REASON}| (?:or|are|both)\b)"""
    )
    scale = re.compile(rf"\A ?(?:/|out of) ?{max(numbers, default='(?!)')}\b")
    found, entries = [], []
    for match in re.finditer(edge + value, text, re.IGNORECASE):
        at, end = match.span()
        option = names[longest_first[match.lastindex - 1]] if match.lastindex else ""
        # The "x" keeps the edge of the context from passing for the reply's start.
        before = "x" + _plain(text[at - REACH : at]) if at > REACH else _plain(text[:at])
        if match[0].isalpha() and len(match[0]) == 1:
            before = re.sub(r"\bA \Z", "A, ", before)  # before another letter, "A" is no article
        after = scale.sub("", _plain(text[end : end + REACH]))
        role = _role(match[0], before, after, several=bool(several.match(after)))
        if role and (option or role in {Role.STATED, Role.UNDECIDED}):
            opens = at <= REACH and not SENTENCE.search(re.sub(r":\s+", ":", before.strip()) + " ")
            found.append(Mention(option, at, end, role if option else Role.UNDECIDED, opens))
            if ENTRY.search(before) and ENTRY_MARK.match(after):
                entries.append(len(found) - 1)
    # Entries that run in the options' order go through the options, and choose none.
    places = [list(options).index(found[n].option) if found[n].option else -1 for n in entries]
    for step, n in enumerate(entries):
        runs_on = places[step + 1 : step + 2] == [places[step] + 1]
        counts = text[found[n].at : found[n].end + 1] in {"1.", "1)"}
        if found[n].role is not Role.REJECTED and (runs_on or counts or found[n].role is Role.MENTIONED):
            found[n] = found[n]._replace(role=Role.LISTED)
    return found


def _plain(text: str) -> str:
    text = re.sub(r"(?<=[.!?])</\w+>", "\n", text)  # a tag that closes a sentence also ends its line
    return re.sub(r"[^\S\n]+", " ", MARKUP.sub("", text))


def _is_polar(written: str) -> bool:
    return written.lower() in {"yes", "no"}


def _is_short(written: str) -> bool:
    """Such options turn up in many a sentence that is not about the answer."""
    return _is_polar(written) or len(written) == 1 or written[-1].isdigit()


def _role(written: str, before: str, after: str, *, several: bool) -> Role | None:
    """None for an ordinary word that is spelled like an option: "A patient", "no doubt", "3 days"."""
    polar, short = _is_polar(written), _is_short(written)
    ends = bool(ENDS.match(after) or (polar and CLAUSE.match(after) and OPENING.search(before)))
    if len(written) == 1 and written not in "AaIi" and re.match(r" [A-Z][a-z]", after):
        ends = ends or written.isalpha()  # "B Heparin"
    if SPECIES.match(after) and len(written) == 1:
        return None
    if written.lower() in {"a", "i", "no"} or written[-1].isdigit():
        if not (ends or several or VERB.match(after) or PRAISED.match(after)):
            return None
        if written in "Ii" and VERB.match(after) and not after.startswith(" is"):
            return None
    if DENIED.search(SENTENCE.split(before)[-1].rpartition(",")[2]) and not re.search(r"[:–—-]\s*\Z", before):
        return Role.REJECTED if short or ends else Role.MENTIONED
    if DISMISSED.match(after) or (not polar and STRUCK.match(after)):
        return Role.REJECTED
    if len(written) == 1 and written.isalpha() and ENTRY.search(before) and ENTRY_DISMISSED.match(after):
        return Role.REJECTED
    return _standing(before, after, written, ends=ends, several=several)


def _standing(before: str, after: str, written: str, *, ends: bool, several: bool) -> Role:
    """How far the reply stands behind an option that it does not reject."""
    polar, short = _is_polar(written), _is_short(written)
    crowned, praised = CROWNED.match(after), PRAISED.match(after)
    verdict = crowned or praised
    if verdict and not ENDS.match(after[verdict.end() :]):
        return Role.MENTIONED
    cue = STATEMENT.search(before)
    suggested = None if cue else SUGGESTION.search(before)
    # The sentence so far. A cue may end on an earlier line than its option.
    sentence = SENTENCE.split(before.rstrip(" \n:(") if cue or suggested else before)[-1]
    rest = SENTENCE.split(after)[0]
    argument = re.split(TURN, sentence, flags=re.IGNORECASE)[-1]
    clause = re.split(r"[,;—–]|\b(?:and|because|since)\b|: (?=\w)", argument)[-1]
    if DISOWNED.search(clause) or re.match(rf"{CLOSE} ?\?", after):
        return Role.MENTIONED
    if QUALIFIED.search(clause):  # "On a second look the answer is B" may yet be meant
        return Role.SUPPOSED if cue else Role.MENTIONED
    if cue or suggested or verdict:
        if CONDITION.search(argument) or re.match(rf"{CLOSE},? (?:only )?(?:if|unless|when)\b", after):
            return Role.MENTIONED if re.search(r"would|['’]d\b", sentence) else Role.SUPPOSED
        if several:
            return Role.UNDECIDED if cue else Role.SUPPOSED
        if verdict and re.search(rf"\b(?:{OR}|and) \(?\Z", before) and not re.search(r", and \(?\Z", before):
            return Role.SUPPOSED
        if crowned or (cue and (ends or (not short and GOES_ON.match(after)))):
            return Role.STATED
        if praised or (suggested and ends and (not polar or not CLAUSE.match(after))):
            return Role.OFFERED
        return Role.SUPPOSED if cue else Role.MENTIONED
    if several:
        return Role.MENTIONED
    if OPENING.search(before) and ends:
        # "E. faecium is likely" begins with the name of a species.
        species = len(written) == 1 and re.match(r"\. [a-z]+(?: [a-z]+)? (?:is|are|causes)\b", after)
        return Role.MENTIONED if species else Role.OFFERED
    if ENTRY.search(before) and ALONE.match(after):
        return Role.OFFERED
    claim = f"{sentence} {re.split(REASON, rest)[0]}"
    if DISOWNED.search(claim) or QUALIFIED.search(claim) or CONDITION.search(f"{sentence} {rest}"):
        return Role.MENTIONED
    if FIELD.search(before) and ALONE.match(after):
        return Role.DESCRIBED
    if short and ends and POINTER.search(sentence):
        return Role.DESCRIBED
    if short:  # "This one gets 4." could be the rating, and "Her pain score is 3." describes something else
        rival = ends and written.isdecimal() and not (DESCRIPTION.search(sentence) or ENTRY.search(before))
        return Role.SUPPOSED if rival else Role.MENTIONED
    described = (ends or GOES_ON.match(after)) and DESCRIPTION.search(sentence)
    return Role.DESCRIBED if described else Role.MENTIONED
