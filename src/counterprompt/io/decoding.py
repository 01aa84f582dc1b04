"""From bytes to text."""

import re

import chardet

from counterprompt.errors import InputError, notify

# What spreadsheets write. Among every encoding there is, a short file is taken for a rare one too often.
USUAL = (
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac_roman", "cp932", "gb18030", "cp949"),
    *(f"cp{page}" for page in range(1250, 1257)),
)


def decode(raw: bytes, name: str, encoding: str = "") -> str:
    """As `encoding`, or UTF-8, or else as chardet sees fit."""
    guessed = None
    if not encoding and not _is_utf8(raw):
        guessed = chardet.detect(raw, max_bytes=len(raw), include_encodings=USUAL)["encoding"]
    try:
        text = raw.decode(encoding or guessed or "utf-8")
    except LookupError:
        raise InputError(f'"{encoding}" is not an encoding. Try utf-8, cp1252 or shift_jis.') from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name}, line {line}: this is not {encoding or guessed or 'UTF-8'} text. Save the file as "
            "CSV UTF-8, or name its encoding with --encoding."
        ) from None
    if "\0" in text.rstrip("\0"):
        raise InputError(f"{name} is not a text file. Save it as CSV, xlsx, JSON Lines or Parquet.")
    text = text.lstrip("\ufeff").rstrip("\0\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if guessed:
        word = re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", text)
        shown = f', which gives "{word[0]}"' if word else ""
        notify(f"{name} is not UTF-8, and was read as {guessed}{shown}. --encoding names another.")
    return text


def _is_utf8(raw: bytes) -> bool:
    """Not left to chardet, which calls a text with a control character binary. UTF-16 has zeros."""
    return b"\0" not in raw.rstrip(b"\0") and raw.decode(errors="replace").encode() == raw
