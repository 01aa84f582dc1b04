"""Turn prompts and options into a tokenizer's ids."""

from itertools import permutations
from typing import Any

from jinja2 import TemplateError

from counterprompt.models.answers import check_options, overlap_error
from counterprompt.models.protocol import Choice, Request, chat

Tokens = tuple[int, ...]


def shared_length(one: Tokens, other: Tokens) -> int:
    """How many tokens the two begin with in common."""
    differing = (place for place, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))


def encode_prompt(tokenizer: Any, request: Request) -> Tokens:
    lead = "" if request.think else request.lead  # a model that is to think must have the first word

    def messages(system_role: bool) -> list[dict[str, str]]:
        return chat(request, system_role=system_role, lead=not request.think)

    if not tokenizer.chat_template:
        merged = "\n\n".join(message["content"] for message in messages(False))
        return tuple(tokenizer.encode(f"{merged}\n{lead}", verbose=False))

    def render(system_role: bool) -> str:
        settings = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": bool(request.think)}
        return str(tokenizer.apply_chat_template(messages(system_role), **settings))

    try:
        text = render(True)
    except TemplateError:  # some templates have no system role
        text = render(False)
    # The template has already written the start token, if the model has one.
    return tuple(tokenizer.encode(text + lead, add_special_tokens=False, verbose=False))


def spell_options(tokenizer: Any, request: Choice) -> dict[str, set[Tokens]]:
    """The token sequences that count as each option: as written, and its one-token variants."""
    check_options(request.options)

    def encode(text: str) -> Tokens:
        return tuple(tokenizer.encode(text, add_special_tokens=False))

    gap = " " if request.lead and not request.lead[-1].isspace() else ""
    spellings = {}
    for option in request.options:
        # A lower-case "a" is an article, not option A.
        cases = {option, option.lower(), option.capitalize()} if len(option) > 1 else {option}
        variants = {encode(space + case) for case in cases for space in ("", " ")}
        spellings[option] = {encode(gap + option)} | {tokens for tokens in variants if len(tokens) == 1}
    for one, other in permutations(spellings, 2):
        if any(long[: len(short)] == short for short in spellings[one] for long in spellings[other]):
            raise overlap_error(one, other)
    return spellings
