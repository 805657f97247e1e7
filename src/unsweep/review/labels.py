"""The file of labels. Rows are only ever added to it; undoing an action marks it as undone."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from unsweep.errors import InputError

FILE = "labels.sqlite"
LABELS = ("tier 1", "tier 2", "known", "interference", "noise")
REAL = LABELS[:3]
# What a label says of its source, so that it can be found again in another search.
SOURCE = (
    *("rank", "beam", "observation", "kind", "known_source", "score", "snr", "dm", "dm_err"),
    *("period_s", "time_s", "width_s", "npulses"),
)
_APPLICATION, _VERSION = int.from_bytes(b"unsw"), 1
_SCHEMA = (
    """CREATE TABLE actions (
        action INTEGER PRIMARY KEY,
        label TEXT,  -- NULL takes a label away
        who TEXT NOT NULL, labelled_at TEXT NOT NULL, undone_at TEXT,
        edition TEXT NOT NULL  -- of the table that the ranks refer to
    )""",
    """CREATE TABLE sources (
        entry INTEGER PRIMARY KEY, action INTEGER NOT NULL REFERENCES actions,
        rank INTEGER, beam TEXT, observation TEXT, kind TEXT, known_source TEXT,
        score REAL, snr REAL, dm REAL, dm_err REAL, period_s REAL, time_s REAL, width_s REAL,
        npulses INTEGER
    )""",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {_VERSION}",
)


def storable(text: str) -> str:
    """A file's name need not be valid Unicode, which SQLite insists on."""
    return text.encode(errors="backslashreplace").decode()


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class LabelFile:
    """A change is on the disk when its call returns. Use it from one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # SQLite never lets a group write to a file of its own making, whatever the umask.
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
        with self._naming_errors():
            # The default journal, since a write-ahead log does not work on a network disk.
            self._db = sqlite3.connect(
                path.absolute(), timeout=30, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare()
        except InputError:
            self.close()
            raise

    def _prepare(self) -> None:
        self._read("PRAGMA synchronous = EXTRA")
        if self._is_new():
            with self._transaction():
                for statement in _SCHEMA if self._is_new() else ():
                    self._db.execute(statement)
        if self._read("PRAGMA application_id") != [(_APPLICATION,)]:
            raise InputError("is not a file of labels; it was left as it is", self.path)
        if (version := self._read("PRAGMA user_version")[0][0]) != _VERSION:
            cause = f"has labels in format {version}, but this unsweep reads format {_VERSION}"
            raise InputError(cause, self.path)

    def _is_new(self) -> bool:
        return not self._read("SELECT 1 FROM sqlite_master")

    def add(self, label: str | None, who: str, edition: str, sources: Iterable[Sequence]) -> None:
        """Give each of `sources`, which are rows of SOURCE, one label, as one action."""
        with self._transaction():
            [(action,)] = self._read("SELECT coalesce(max(action), 0) + 1 FROM actions")
            self._db.execute(
                "INSERT INTO actions VALUES (?, ?, ?, ?, NULL, ?)",
                (action, label, storable(who), _now(), edition),
            )
            self._db.executemany(
                f"INSERT INTO sources VALUES (NULL, ?{', ?' * len(SOURCE)})",
                ((action, *source) for source in sources),
            )

    def undo(self, who: str) -> int | None:
        """Undo this person's last action, if there is one, and return it."""
        with self._transaction():
            last = "SELECT max(action) FROM actions WHERE who = ? AND undone_at IS NULL"
            [(action,)] = self._read(last, storable(who))
            self._db.execute("UPDATE actions SET undone_at = ? WHERE action = ?", (_now(), action))
        return action

    def history(self, columns: Sequence[str], after: int = 0) -> list[tuple]:
        """These columns of the labels not undone, oldest first, from the entry `after` on."""
        return self._read(
            f"SELECT {', '.join(columns)} FROM sources JOIN actions USING (action) "
            "WHERE undone_at IS NULL AND entry > ? ORDER BY entry",
            after,
        )

    def author(self, action: int) -> tuple[str, str]:
        return self._read("SELECT who, labelled_at FROM actions WHERE action = ?", action)[0]

    def undone(self) -> list[int]:
        return [a for (a,) in self._read("SELECT action FROM actions WHERE undone_at IS NOT NULL")]

    def close(self) -> None:
        self._db.close()

    def _read(self, query: str, *values: Any) -> list[tuple]:
        with self._naming_errors():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._naming_errors(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise InputError(str(error), self.path) from None
