"""Turn prompts and options into a tokenizer's ids."""

from datetime import date
from itertools import combinations
from typing import Any

from jinja2 import TemplateError

from counterprompt.errors import InputError
from counterprompt.models.answers import check_options
from counterprompt.models.hf.jobs import Tokens
from counterprompt.models.protocol import Choice, Request, chat

# What a chat template is told the date is. The real one would give a prompt other tokens every day.
TODAY = date(2026, 1, 1)
# transformers passes no function to a template, so a macro shadows its clock.
_CODES = {f"%{code}": TODAY.strftime(f"%{code}") for code in "aAbBcdDeFHIjmMpSTxXyYzZ"} | {
    "%-d": str(TODAY.day)
}
_FILLED = "".join(f".replace({code!r}, {value!r})" for code, value in _CODES.items())
CLOCK = "{% macro strftime_now(format) %}{{ format" + _FILLED + " }}{% endmacro %}"
THOUGHTS = {"<think>": "\n</think>\n\n", "[THINK]": "[/THINK]", "<seed:think>": "</seed:think>"}
# The harmony format leaves it to the model to open a channel, and its first choice is to think.
HARMONY = ("<|start|>assistant", "<|channel|>final<|message|>")


def prints_date(tokenizer: Any) -> bool:
    return "strftime_now" in str(tokenizer.chat_template)


def render(tokenizer: Any, request: Request) -> str:
    """The prompt up to the model's turn, without the lead."""

    def messages(system_role: bool) -> list[dict[str, str]]:
        return chat(request, system_role=system_role, lead=not request.think)

    if not tokenizer.chat_template:
        return "\n\n".join(message["content"] for message in messages(False)) + "\n"
    thinking = dict.fromkeys(("enable_thinking", "thinking"), bool(request.think))  # SmolLM3's and Granite's
    template = CLOCK * prints_date(tokenizer) + tokenizer.get_chat_template()
    settings = {"chat_template": template, "tokenize": False, "add_generation_prompt": True, **thinking}
    try:
        return str(tokenizer.apply_chat_template(messages(True), **settings))
    except TemplateError:  # some templates have no system role
        return str(tokenizer.apply_chat_template(messages(False), **settings))


def closing(prompt: str, written: str = "") -> str:
    """What ends a thought that the template or the model has left open."""
    if prompt.endswith(HARMONY[0]) and HARMONY[1] not in written:
        return ("<|end|>" + HARMONY[0] if written else "") + HARMONY[1]
    for opener, closer in THOUGHTS.items():
        if (prompt.rstrip().endswith(opener) or opener in written) and closer.strip() not in written:
            return closer
    return ""


def encode(tokenizer: Any, text: str) -> Tokens:
    # A template has already written the start token, if the model has one.
    return tuple(tokenizer.encode(text, add_special_tokens=not tokenizer.chat_template, verbose=False))


def encode_prompt(tokenizer: Any, request: Request) -> Tokens:
    prompt = render(tokenizer, request)
    if request.think or (isinstance(request, Choice) and request.reason):
        return encode(tokenizer, prompt)  # the model has the first word
    return encode(tokenizer, prompt + closing(prompt) + request.lead)


def encode_reasoned(tokenizer: Any, request: Choice, reasoning: str) -> Tokens:
    """The prompt, the model's reasoning, and the lead on a line of its own."""
    prompt, reasoning = render(tokenizer, request), reasoning.rstrip()
    gap = closing(prompt, reasoning) or ("\n\n" if reasoning else "")
    return encode(tokenizer, prompt + reasoning + gap + request.lead)


def spell_options(tokenizer: Any, request: Choice) -> dict[str, set[Tokens]]:
    """The token sequences that count as each option: with and without a capital and a leading space."""
    check_options(request.options)
    spellings = {}
    for option in request.options:
        # A lower-case "a" is an article, not option A.
        cases = {option, option.lower(), option.capitalize()} if len(option) > 1 else {option}
        forms = [space + case for case in cases for space in ("", " ")]
        spellings[option] = {tuple(tokenizer.encode(form, add_special_tokens=False)) for form in forms} - {()}
    for one, other in combinations(spellings, 2):
        if spellings[one] & spellings[other]:
            raise InputError(
                f'This model\'s tokenizer cannot tell the option "{one}" from "{other}". List them under '
                "letters in the prompt, and use the letters as options."
            )
    return spellings
