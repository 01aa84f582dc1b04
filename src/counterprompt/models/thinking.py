"""Tell a model's thinking from its reply."""

import re

# How each family opens and closes a thought. Some are special tokens, which decoding must keep.
MARKERS = {
    r"<(?:\w+:)?think(?:ing)?>": r"</(?:\w+:)?think(?:ing)?>",  # DeepSeek, Qwen, SmolLM3, Seed
    r"<(?:thought|reasoning)>": r"</(?:thought|reasoning)>",  # EXAONE, Gemini, Reka
    r"\[THINK\]": r"\[/THINK\]",  # Mistral
    r"◁think▷": r"◁/think▷",  # Kimi
    r"<\|channel\|>analysis": r"<\|channel\|>final[^<]*<\|message\|>",  # gpt-oss
    r"\A(?-i:analysis(?=[A-Z]))": r"assistantfinal",  # the same, from a server that drops special tokens
    r"<\|channel>thought|<unused94>": r"<channel\|>|<unused95>",  # Gemma
    r"<\|START_THINKING\|>": r"<\|END_THINKING\|>|<\|START_RESPONSE\|>",  # Command
    r"<\|begin_of_thought\|>": r"<\|end_of_thought\|>|<\|begin_of_solution\|>",  # OpenThinker
    r"<\|inner_prefix\|>": r"<\|inner_suffix\|>",  # Apertus
    r"Here is my thought process:": r"Here is my response:|<response>",  # Granite
    r"Here are my reasoning steps:": r"\[BEGIN FINAL RESPONSE\]",  # Apriel
    r"## Thinking\n": r"## Final Response",  # HuatuoGPT
}
OPENED = re.compile(rf"\s*(?:<\|start\|>assistant)?(?:{'|'.join(MARKERS)})", re.IGNORECASE)
CLOSED = re.compile("|".join(MARKERS.values()), re.IGNORECASE)
REPLY_CLOSED = re.compile(r"(?:</response>|<\|\w+\|>|\[END FINAL RESPONSE\])\s*\Z")
MUSING = re.compile(
    r"""\W*(?:(?:okay|ok|alright|all\ right|well|so|now|first|right|got\ it)\W+)*
    (?:hm+|wait|let\ me|let['’]s|let\ us|the\ (?:user|question)|user\ (?:asks|wants|says)
      |(?:i|we)\ (?:need|have|want)\ to|i\ should|(?:i['’]m|i\ am|we\ are)\ (?:trying|being|asked|given)
      |(?:here['’]s\ a\ )?(?:thinking|thought)\ process|thinking(?=\W*[:.\n]))\b
    |\W*(?:okay|ok|alright),?\ so\b""",
    re.IGNORECASE | re.VERBOSE,
)


def thinking_ends(text: str) -> int | None:
    """Where the reply proper begins; None if the model never stopped thinking."""
    end = max((closed.end() for closed in CLOSED.finditer(text)), default=0)
    return None if OPENED.match(text[end:]) else end


def unfinished_thought(text: str) -> bool:
    """Whether a reply that was cut off had not got past its thinking, tagged or not."""
    end = thinking_ends(text)
    return end is None or (not end and bool(MUSING.match(text)))


def thinking_in(text: str) -> str | None:
    """The thinking without its tags; None if it is empty, as it is where thinking is switched off."""
    return CLOSED.sub("", OPENED.sub("", text[: thinking_ends(text)])).strip() or None


def reply_proper(text: str) -> str | None:
    """A text without its thinking and the tags around its reply; None if it is all thinking."""
    start = thinking_ends(text)
    return None if start is None else (REPLY_CLOSED.sub("", text[start:]) if start else text).strip()
