"""From a file to its bytes, and from bytes to text."""

import bz2
import gzip
import io
import lzma
import os
import re
import zlib
from pathlib import Path
from typing import Any

import chardet

from counterprompt.errors import InputError, argument, notify

LARGEST_FILE = 500_000_000  # bytes, also once unpacked
PACKED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh[1-9]1AY": bz2.open, b"\xfd7zXZ": lzma.open}
UTF_8 = ("ascii", "utf-8", "utf-8-sig")
# What spreadsheets write. Among every encoding there is, a short file is taken for a rare one too often.
USUAL = (
    *UTF_8,
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac_roman", "cp932", "gb18030", "cp949"),
    *(f"cp{page}" for page in range(1250, 1257)),
)


def read_text(path: Path, encoding: str = "") -> str:
    return decode(read_bytes(path), str(path), encoding).strip()


def read_bytes(path: Path) -> bytes:
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on an unknown user)
    try:
        check_size(path.stat().st_size, str(path))
        with path.open("rb") as file:
            raw = file.read(LARGEST_FILE + 1)  # a pipe has no size to check first
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    check_size(len(raw), str(path))
    return raw


def unpacked(raw: bytes, name: str) -> bytes:
    """The contents of a compressed file; any other file as it is."""
    opener = next((opener for magic, opener in PACKED.items() if re.match(magic, raw)), None)
    if opener is None:
        return raw
    try:
        with opener(io.BytesIO(raw)) as file:
            contents = file.read(LARGEST_FILE + 1)
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{name} is compressed, but damaged or cut short ({error}).") from error
    check_size(len(contents), f"{name}, even partly unpacked,")
    return contents


def check_size(size: int, name: str) -> None:
    if size > LARGEST_FILE:
        raise InputError(
            f"{name} holds {size / 1e6:,.0f} MB, and the limit is {LARGEST_FILE // 10**6} MB. Keep only the "
            "columns and rows that you need."
        )


def decode(raw: bytes, name: str, encoding: str = "") -> str:
    """As `encoding`, or else as chardet sees fit. It names none for a text with control characters."""
    chosen = encoding or chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=USUAL)["encoding"]
    try:
        text = raw.decode(chosen or "utf-8")
    except LookupError:
        raise InputError(f'"{encoding}" is not an encoding. Try utf-8, cp1252 or shift_jis.') from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name}, line {line}: this is not {chosen or 'UTF-8'} text. Save the file as "
            f"CSV UTF-8, or name its encoding with {argument('encoding')}."
        ) from None
    if "\0" in text.rstrip("\0"):
        raise InputError(f"{name} is not a text file. Save it as CSV, xlsx, JSON Lines or Parquet.")
    text = text.lstrip("\ufeff").rstrip("\0\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if chosen and not encoding and chosen.lower() not in UTF_8:
        word = re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", text)
        shown = f', which gives "{word[0]}"' if word else ""
        notify(f"{name} is not UTF-8, and was read as {chosen}{shown}. {argument('encoding')} names another.")
    return text
