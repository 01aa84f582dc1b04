"""Other people's files: pinned, fetched on demand and checked on every use."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any

import pooch

from counterprompt.errors import InputError
from counterprompt.io.files import file_sha256


def project_root() -> Path:
    """The checkout that holds the current folder."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "data" / "sources.toml").exists():
            return folder
    raise InputError(f"{Path.cwd()} is not inside a counterprompt checkout, which the studies need.")


def from_root(name: str) -> str:
    """A relative folder is read from the project's root, since notebooks run one folder down."""
    folder = project_root() / Path(name).expanduser()
    return str(folder) if name and folder.is_dir() else name


def catalogue() -> dict[str, dict[str, str]]:
    return tomllib.loads((project_root() / "data" / "sources.toml").read_text(encoding="utf-8"))["files"]


def at_hand(name: str) -> Path | None:
    """Where a source lies in the mirror or among the downloads, if it does."""
    root = project_root()
    mirror = os.environ.get("COUNTERPROMPT_MIRROR")
    # A relative mirror is read from the root, since notebooks run one folder down.
    folders = ([root / Path(mirror).expanduser()] if mirror else []) + [root / "data" / "raw"]
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def fetch(name: str) -> Path:
    source = catalogue()[name]
    path = at_hand(name)
    if path is None:
        path = project_root() / "data" / "raw" / name
        try:
            pooch.retrieve(source["url"], source["sha256"], fname=path.name, path=path.parent)
        except ValueError as error:
            raise InputError(f"Hash mismatch: {source['url']} did not send the pinned file.") from error
        except OSError as error:
            raise InputError(
                f"Cannot download {source['url']} ({type(error).__name__}). Check your connection, "
                f"or set COUNTERPROMPT_MIRROR to a folder that holds {name}."
            ) from error
    if (found := file_sha256(path)) != source["sha256"]:
        raise InputError(
            f"Hash mismatch: {path} has sha256 {found}, but data/sources.toml pins {source['sha256']}. "
            "Delete the file to fetch it again."
        )
    return path


def fetch_json(name: str) -> Any:
    return json.loads(fetch(name).read_text(encoding="utf-8"))
