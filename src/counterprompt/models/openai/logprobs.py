"""The options' probabilities, from the alternatives that a server lists for each token."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

PLACEHOLDER = -9000  # OpenAI writes -9999 for a log-probability that it did not compute
NEGLIGIBLE = 0.02  # of the options' mass
# As an alternative, one of these begins a sentence far more often than it begins an option.
WORDS = re.compile(r"a|i|an|as|at|be|he|if|in|is|it|my|no|not|of|on|so|to|we|for|she|the|her|his|there")
Listed = Sequence[tuple[str, float]]  # each alternative, and its probability
Token = tuple[str, Listed]


def tokens_of(text: str, entries: Sequence[Mapping[str, Any]]) -> list[Token]:
    """The tokens from the one in which `text` begins; none if they cannot be lined up with it."""
    # Tokens may begin with thinking that the text lacks, and spell other scripts as bytes.
    spelled = [_bytes(entry) for entry in entries]
    whole, wanted = b"".join(spelled), text.encode(errors="replace")
    at = whole.rfind(wanted)
    if at < 0 or not wanted or not re.fullmatch(rb"(?:\s|<[^<>]*>)*", whole[at + len(wanted) :]):
        return []
    tokens: list[Token] = []
    for entry, own in zip(entries, spelled, strict=True):
        if at < len(own):  # the first token may also hold the end of a tag
            tokens.append((_text(own[at:] if at > 0 and own[:at].strip() else own), _alternatives(entry)))
        at -= len(own)
    return tokens


def option_mass(
    tokens: Sequence[Token], text: str, place: int, options: Sequence[str], label: str | None
) -> dict[str, float] | None:
    """Each option's probability at `text[place]`, where `label` was written.

    The written option is followed through all its tokens, and any other counts only where it is spelled out.
    None if an option is absent, or if much went to tokens that may or may not begin it: "Re" for "Reject".
    Raises ArithmeticError if the probabilities are impossible.
    """
    at = len(text[:place].encode(errors="replace"))
    at += len(tokens[0][0]) - len(tokens[0][0].lstrip()) if tokens else 0
    first = 0
    while first < len(tokens) and at >= (size := len(tokens[first][0].encode(errors="surrogateescape"))):
        at, first = at - size, first + 1
    given, unknown = dict.fromkeys(options, 0.0), dict.fromkeys(options, 0.0)
    path, chance = "", 1.0
    for step in range(first, len(tokens)):
        written, listed = tokens[step]
        if not _possible(listed):
            raise ArithmeticError
        own = next((n for n, (token, _) in enumerate(listed) if token == written), None)
        going_on = False
        for n, (token, p) in enumerate(listed):
            if not path and n != own and _is_stray(token, listed, options):
                continue
            ended = not token if path else _is_whole_option(token, listed, options)
            begun = _begun(path + token, options, label if n == own else None, ended=ended)
            if n == own and label in begun and step + 1 < len(tokens):
                # A server may list nothing for the later tokens.
                unfinished = len(begun) > 1 or _fold(path + token) != _fold(label)
                going_on = unfinished and bool(following := tokens[step + 1][1]) and _possible(following)
            if n == own and going_on:
                continue
            meant = [str(label)] if n == own and label in begun else begun
            spelled_out = len(meant) == 1 and _fold(path + token).startswith(_fold(meant[0]))
            for option in meant:
                (given if spelled_out else unknown)[option] += chance * p
        if own is None or not going_on:
            break
        path, chance = path + written, chance * listed[own][1]
    negligible = NEGLIGIBLE * sum(given.values())
    return given if all(unknown[option] < min(given[option], negligible) for option in options) else None


def _begun(spelled: str, options: Sequence[str], label: str | None, *, ended: bool) -> list[str]:
    """The options that a reply which begins so may turn out to name."""
    spelled = _bare(spelled).encode(errors="surrogateescape").decode(errors="ignore")
    # A lower-case "a" is an article, not option A.
    cased = [o for o in options if len(o) > 1 or o == label or spelled[:1] == o]
    said = spelled.casefold()
    done = [o for o in cased if re.match(rf"{re.escape(_fold(o))}(?!\w|[.,]\d)", said)]
    if ended or (done and said != _fold(done[0])):
        return done
    return [o for o in cased if said and _fold(o).startswith(said)]


def _is_whole_option(token: str, listed: Listed, options: Sequence[str]) -> bool:
    """Where "10" is a token, "1" is not its beginning."""
    names = set(map(_fold, options))
    return _fold(token) in names and any(_fold(other) in names for other in _longer(token, listed))


def _is_stray(token: str, listed: Listed, options: Sequence[str]) -> bool:
    """Whether a first token that looks like the beginning of an option is more likely another word's."""
    said = _fold(token)
    if any(said == _fold(option).split()[0] for option in options):
        return False
    # A tokenizer that has "No" does not spell it "N", "o".
    longer = _longer(token, listed)
    return bool(WORDS.fullmatch(said)) or any(_begun(other, options, None, ended=False) for other in longer)


def _possible(listed: Listed) -> bool:
    return math.fsum(p for _, p in listed) <= 1.02


def _longer(token: str, listed: Listed) -> list[str]:
    return [other for other, _ in listed if other != token and other.startswith(token)]


def _bare(spelled: str) -> str:
    return spelled.lstrip(" \t\n*_\"'`([")


def _fold(spelled: str) -> str:
    return _bare(spelled).casefold()


def _alternatives(entry: Mapping[str, Any]) -> list[tuple[str, float]]:
    listed = list(entry.get("top_logprobs") or [])
    if listed and all(other["token"] != entry["token"] for other in listed):
        listed.append(entry)
    known = (one for one in listed if one.get("logprob") is not None and one["logprob"] > PLACEHOLDER)
    return [
        (_text(_bytes(entry if one["token"] == entry["token"] else one)), math.exp(min(one["logprob"], 1)))
        for one in known
    ]


def _bytes(entry: Mapping[str, Any]) -> bytes:
    return bytes(entry.get("bytes") or entry["token"].encode(errors="replace"))


def _text(token: bytes) -> str:
    """A token may hold part of a character."""
    return token.decode(errors="surrogateescape")
