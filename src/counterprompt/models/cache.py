"""Replies on disk, so that no request is answered twice."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from counterprompt.errors import InputError
from counterprompt.files import text_sha256
from counterprompt.models.protocol import Reply, Request

FORMAT = 1


class Cache:
    """JSON values in SQLite. Each write is a transaction, so a killed run loses no finished reply."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / "replies.sqlite"
        try:
            with closing(self._connect()) as db, db:
                (found,) = db.execute("PRAGMA user_version").fetchone()
                if found > FORMAT:
                    raise InputError(
                        f"{self.path} has cache format {found}, and this release reads up to {FORMAT}. "
                        "Upgrade counterprompt, or use another cache folder."
                    )
                db.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT NOT NULL)")
                db.execute(f"PRAGMA user_version = {FORMAT}")
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path} cannot be opened as a cache ({error}). Move it away.") from error

    def get(self, identity: Mapping[str, str], request: Request) -> Reply | None:
        value = self._read(_key(identity, request))
        return None if value is None else Reply(**value)

    def put(self, identity: Mapping[str, str], replies: Iterable[tuple[Request, Reply]]) -> None:
        self._write({_key(identity, request): asdict(reply) for request, reply in replies})

    def remember(self, name: str, decide: Callable[[], str]) -> str:
        """The decision stored under `name`, made on first use."""
        if self._read(name) is None:
            self._write({name: decide()})
        return str(self._read(name))

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path, timeout=60)

    def _read(self, key: str) -> Any:
        with closing(self._connect()) as db:
            row = db.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return None if row is None else json.loads(row[0])

    def _write(self, entries: Mapping[str, Any]) -> None:
        with closing(self._connect()) as db, db:
            rows = [(key, json.dumps(value)) for key, value in entries.items()]
            db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", rows)


def _key(identity: Mapping[str, str], request: Request) -> str:
    return text_sha256(json.dumps([dict(identity), asdict(request)], sort_keys=True))
