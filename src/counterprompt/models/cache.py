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
from counterprompt.models.protocol import FAILED, Replies, Reply, Request, request_fields

FORMAT = 1


class Cache:
    """JSON values in SQLite. Each write is a transaction, so a killed run loses no finished reply."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "replies.sqlite"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with closing(self._connect()) as db, db:
                (found,) = db.execute("PRAGMA user_version").fetchone()
                if found > FORMAT:
                    raise InputError(
                        f"{self.path} has cache format {found}, and this release reads up to {FORMAT}. "
                        "Upgrade counterprompt, or use another cache folder."
                    )
                db.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT NOT NULL)")
                db.execute(f"PRAGMA user_version = {FORMAT}")
        except OSError as error:
            raise InputError(f"Cannot use {folder} as the cache folder: {error.strerror}.") from error
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path} cannot be opened as a cache ({error}). Move it away.") from error

    def get(self, identity: Mapping[str, str], requests: Iterable[Request]) -> Replies:
        """The replies that are known."""
        with closing(self._connect()) as db:
            found = {request: _read(db, _key(identity, request)) for request in requests}
        return {request: Reply(**value) for request, value in found.items() if value is not None}

    def put(self, identity: Mapping[str, str], replies: Iterable[tuple[Request, Reply]]) -> None:
        self._write({_key(identity, r): asdict(reply) for r, reply in replies if reply.status != FAILED})

    def recall(self, name: str) -> Any:
        with closing(self._connect()) as db:
            return _read(db, name)

    def note(self, name: str, value: object) -> None:
        self._write({name: value})

    def remember(self, name: str, decide: Callable[[], str]) -> str:
        """The decision stored under `name`, made on first use. Of two runs that race, both get the first."""
        if self.recall(name) is None:
            self._write({name: decide()}, "IGNORE")
        return str(self.recall(name))

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path, timeout=60)

    def _write(self, entries: Mapping[str, Any], on_conflict: str = "REPLACE") -> None:
        with closing(self._connect()) as db, db:
            rows = [(key, json.dumps(value)) for key, value in entries.items()]
            db.executemany(f"INSERT OR {on_conflict} INTO entries VALUES (?, ?)", rows)


def _read(db: sqlite3.Connection, key: str) -> Any:
    row = db.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
    return None if row is None else json.loads(row[0])


def _key(identity: Mapping[str, str], request: Request) -> str:
    return text_sha256(json.dumps([dict(identity), request_fields(request)], sort_keys=True))
