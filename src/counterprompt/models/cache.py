"""Replies on disk, so that no request is answered twice."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from counterprompt.errors import InputError
from counterprompt.io.files import text_sha256
from counterprompt.models.protocol import FAILED, OUTDATED, Replies, Reply, Request, request_fields

FORMAT = 3  # of the file: 2 added the model's own words to each reply, and 3 how they ended
ADVICE = {
    sqlite3.SQLITE_FULL: "Free some disk space and run the same command again: earlier replies are kept.",
    sqlite3.SQLITE_IOERR: "Check the disk and its free space, and run the same command again.",
    sqlite3.SQLITE_READONLY: "It lacks some of this run's replies. Copy it to where you can write.",
    sqlite3.SQLITE_CANTOPEN: "Check that you may read and write it and its folder.",
    sqlite3.SQLITE_BUSY: "Another program holds it. Close that one, and run the same command again.",
}
DAMAGED = "It is damaged. Restore it, or move it away to ask for its replies again."


class Cache:
    """JSON values in SQLite. Each write is a transaction, so a killed run loses no finished reply."""

    FILE = "replies.sqlite"

    def __init__(self, folder: Path) -> None:
        self.path = folder / self.FILE
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot use {folder} as the cache folder: {error.strerror}.") from error
        with self._open() as db:
            (found,) = db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise InputError(
                f"{self.path} has cache format {found}, and this release reads up to {FORMAT}. "
                "Upgrade counterprompt, or use another cache folder."
            )
        if not found:
            self.require_writable()

    def require_writable(self) -> None:
        """To call before paying for a reply. A cache that is only read keeps its format."""
        self._write({})

    def get(self, identity: Mapping[str, str], requests: Iterable[Request]) -> Replies:
        """The replies that are known."""
        with self._open() as db:
            found = {request: _read(db, _key(identity, request)) for request in requests}
            return {request: _reply(value) for request, value in found.items() if value is not None}

    def put(self, identity: Mapping[str, str], replies: Iterable[tuple[Request, Reply]]) -> None:
        lasting = [(request, reply) for request, reply in replies if reply.status not in {FAILED, OUTDATED}]
        if entries := {_key(identity, request): asdict(reply) for request, reply in lasting}:
            self._write(entries)

    def recall(self, name: str) -> Any:
        with self._open() as db:
            return _read(db, name)

    def note(self, name: str, value: object) -> None:
        self._write({name: value})

    def precision_on(self, hardware: str, fastest: str) -> str:
        """The one that was chosen first, under which replies are stored. Two runs that race get the same."""
        name = f"precision on {hardware}"
        if self.recall(name) is None:
            self._write({name: fastest}, "IGNORE")
        return str(self.recall(name))

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Around any use of the file or of a value from it."""
        try:
            yield
        except InputError:
            raise
        except sqlite3.Error as error:
            advice = ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, DAMAGED)
            raise InputError(f"{self.path} cannot be used as a cache ({error}). {advice}") from error
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise InputError(f"{self.path} holds a value that cannot be read. {DAMAGED}") from error

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with self.faults(), closing(sqlite3.connect(self.path, timeout=60)) as db, db:
            yield db

    def _write(self, entries: Mapping[str, Any], on_conflict: str = "REPLACE") -> None:
        rows = [(key, json.dumps(value)) for key, value in entries.items()]
        with self._open() as db:
            db.execute("BEGIN IMMEDIATE")
            db.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT NOT NULL)")
            db.execute(f"PRAGMA user_version = {FORMAT}")
            db.executemany(f"INSERT OR {on_conflict} INTO entries VALUES (?, ?)", rows)


def _read(db: sqlite3.Connection, key: str) -> Any:
    row = db.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
    return None if row is None else json.loads(row[0])


def _reply(value: dict[str, Any]) -> Reply:
    reader = value.pop("format", 1)  # as format 2 called it; format 1 did not say
    reply = Reply(**{"reader": reader, **value, "status": value["status"]})
    chances = [*(reply.probabilities or {}).values(), reply.mass or 0]
    if not (all(0 <= p <= 1.05 for p in chances) and isinstance(reply.status + (reply.text or ""), str)):
        raise ValueError(value)
    return reply


def _key(identity: Mapping[str, str], request: Request) -> str:
    return text_sha256(json.dumps([dict(identity), request_fields(request)], sort_keys=True))
