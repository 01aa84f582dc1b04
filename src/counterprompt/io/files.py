"""Files as wholes: hashing, atomic writing, and a function from a user's script."""

import hashlib
import os
import runpy
from contextlib import suppress
from pathlib import Path
from typing import Any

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


def load_function(spec: str) -> Any:
    """`spec` is FILE.py:FUNCTION. The file is run."""
    file, _, name = spec.rpartition(":")
    if not (path := Path(file).expanduser()).is_file():
        raise InputError(f'Cannot find the file "{path}". Write python:FILE.py:FUNCTION.')
    try:
        function = runpy.run_path(str(path)).get(name)
    except Exception as error:
        raise InputError(f"{path} failed while loading: {error!r}.") from error
    if not (callable(function) or hasattr(function, "predict")):
        raise InputError(f'{path} defines no function "{name}".')
    return function
