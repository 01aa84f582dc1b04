"""Turn prompts and options into a tokenizer's ids."""

from itertools import permutations
from typing import Any

from jinja2 import TemplateError

from counterprompt.errors import InputError
from counterprompt.models.protocol import Choice, Request

Tokens = tuple[int, ...]


def encode_prompt(tokenizer: Any, request: Request) -> Tokens:
    merged = f"{request.system}\n\n{request.user}" if request.system else request.user
    if not tokenizer.chat_template:
        return tuple(tokenizer.encode(f"{merged}\n{request.lead}", verbose=False))

    def render(**messages: str) -> str:
        chat = [{"role": role, "content": content} for role, content in messages.items() if content]
        return str(
            tokenizer.apply_chat_template(
                chat, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        )

    try:
        text = render(system=request.system, user=request.user)
    except TemplateError:  # some templates have no system role
        text = render(user=merged)
    # The template has already written the start token, if the model has one.
    return tuple(tokenizer.encode(text + request.lead, add_special_tokens=False, verbose=False))


def spell_options(tokenizer: Any, request: Choice) -> dict[str, set[Tokens]]:
    """The token sequences that count as each option: as written, and its one-token variants."""
    if len(request.options) < 2 or len({o.strip().casefold() for o in request.options} - {""}) < len(
        request.options
    ):
        raise InputError(
            f"Give at least two options, all different and none blank; got {list(request.options)}."
        )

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
            raise InputError(
                f'The option "{other}" begins with the option "{one}", so their probabilities overlap. '
                "Reword one, or list them under letters in the prompt and use the letters as options."
            )
    return spellings
