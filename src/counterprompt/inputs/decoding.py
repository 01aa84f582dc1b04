"""From bytes to text. An encoding that cannot be told for sure is asked for."""

import codecs
import re

from counterprompt.errors import InputError, notify

MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# What Excel writes as plain CSV on Windows, on an older Mac and for MS-DOS.
LEGACY = ("cp1252", "mac_roman", "cp850")
# Where a character beyond ASCII plausibly stands in Western text: accents in words, marks beside them.
ACCENTED, CAPITALS = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿßœšž", "ÀÁÂÃÄÅÆÇÈÉÊËÍÎÏÑÓÔÖØÚÜŒŠŽ"
PLAUSIBLE = re.compile(
    rf"(?<=[A-Za-z])[{ACCENTED}]{{1,2}}|[{ACCENTED}]{{1,2}}(?=[a-z])|\bà\b|(?<![a-z])[{CAPITALS}](?=[A-Za-z])"
    rf"|(?<=[A-Z])[{CAPITALS}]|[’–—…\xa0]|(?<![A-Za-z])[‘“„«•°±µ×÷€£¥§©²³½¼¾¿¡·]|[”“»®™²³°](?![A-Za-z])"
)


def decode(raw: bytes, name: str, encoding: str = "") -> str:
    marked = next((codec for mark, codec in MARKS.items() if raw.startswith(mark)), "")
    # Without a mark, UTF-16 shows in the zero that goes with each ASCII letter.
    zeros = [raw[offset:200:2].count(0) > len(raw[:200]) // 4 for offset in (0, 1)]
    unmarked = "utf-16-be" if zeros == [True, False] else "utf-16-le" if zeros == [False, True] else "utf-8"
    try:
        text = raw.decode(encoding or marked or unmarked)
    except LookupError:
        raise InputError(f'"{encoding}" is not an encoding. Try utf-8, cp1252 or shift_jis.') from None
    except UnicodeDecodeError as error:
        if encoding or marked or not (text := _legacy(raw, name)):
            line = raw.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{name}, line {line}: this is not {encoding or marked or 'UTF-8'} text. Save the file as "
                "CSV UTF-8, or name its encoding with --encoding."
            ) from None
    if "\0" in text.rstrip("\0"):
        raise InputError(f"{name} is not a text file. Save it as CSV, xlsx, JSON Lines or Parquet.")
    return text.lstrip("\ufeff").rstrip("\0\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _legacy(raw: bytes, name: str) -> str:
    """The one reading in which every character is plausible, if there is just one."""
    readings = {raw.decode(codec, "replace"): codec for codec in reversed(LEGACY)}
    fitting = [text for text in readings if PLAUSIBLE.sub("", text).isascii()]
    # Windows is so much the commonest that a plausible reading in its encoding settles the matter.
    fitting = [text for text in fitting if readings[text] == LEGACY[0]] or fitting
    if len(fitting) != 1:
        return ""
    notify(f"{name} is not UTF-8, and was read as {readings[fitting[0]]}. --encoding names another.")
    return fitting[0]
