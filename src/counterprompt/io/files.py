"""Hashing and atomic writing."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from counterprompt.errors import InputError


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def text_sha256(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8")).hexdigest()


def write_atomically(path: Path, content: str | bytes) -> None:
    """Leave either the old file or the whole new one, whenever the process dies."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content.encode("utf-8") if isinstance(content, str) else content)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Any earlier copy is whole.") from error
    finally:
        with suppress(OSError):
            partial.unlink()
