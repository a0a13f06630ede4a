"""The file that keeps a review: a list of events, to which lines are only ever added."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from optitrack.models.detections import Detections

APPLICATION, FORMAT = int.from_bytes(b"optR"), 1
SCHEMA = (
    "CREATE TABLE movie (fingerprint TEXT NOT NULL, description TEXT NOT NULL)",
    """CREATE TABLE events (
        number INTEGER PRIMARY KEY, annotator TEXT NOT NULL, action TEXT NOT NULL, id INTEGER NOT NULL,
        side TEXT NOT NULL, partners TEXT NOT NULL, time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP)""",
    f"PRAGMA application_id = {APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)


class Event(NamedTuple):
    """``action`` is "answer", "skip", or "undo" of the annotator's last answer or skip."""

    number: int
    annotator: str
    action: str
    id: int
    side: str
    partners: tuple[int, ...] | None


class Journal:
    """Events in SQLite, or in memory if there is no ``path``. Several processes may share a file."""

    def __init__(self, path: str | os.PathLike[str] | None, cells: Detections) -> None:
        self.path = path
        if path is not None:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        with self._errors():
            self._db = sqlite3.connect(
                path or ":memory:", timeout=30, isolation_level=None, check_same_thread=False
            )
            self._db.execute("PRAGMA synchronous = FULL")
        places = np.column_stack([cells[axis] for axis in cells.axes]).round(2) + 0.0
        rows = np.column_stack([cells.ids, cells.t, places])[np.argsort(cells.ids)]
        fingerprint = hashlib.sha256(rows.astype("<f8").tobytes()).hexdigest()
        with self.transaction():
            if not self._one("SELECT count(*) FROM sqlite_master"):
                for statement in SCHEMA:
                    self._db.execute(statement)
                self._db.execute("INSERT INTO movie VALUES (?, ?)", (fingerprint, str(cells)))
            if self._one("PRAGMA application_id") != APPLICATION:
                raise ValueError(f"{path} is not a review")
            if self._one("PRAGMA user_version") > FORMAT:
                raise ValueError(f"{path} is from a later release of optitrack; upgrade to open it")
            if self._one("SELECT fingerprint FROM movie") != fingerprint:
                raise ValueError(
                    f"{path} is a review of other detections ({self._one('SELECT description FROM movie')}); "
                    "give the same input, or another output"
                )

    def _one(self, query: str) -> int:
        return self._db.execute(query).fetchone()[0]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise OSError(f"cannot use the review {self.path}: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep other writers out. What is appended within is on disk at the end, or is not there at all."""
        with self._errors(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def append(self, event: Event) -> None:
        columns = ", ".join(Event._fields)
        self._db.execute(
            f"INSERT INTO events ({columns}) VALUES (?, ?, ?, ?, ?, ?)",
            (*event[:-1], json.dumps(event.partners)),
        )

    def since(self, number: int) -> list[Event]:
        with self._errors():
            query = f"SELECT {', '.join(Event._fields)} FROM events WHERE number > ? ORDER BY number"
            rows = self._db.execute(query, (number,)).fetchall()
        return [
            Event._make((*row[:-1], None if row[-1] == "null" else tuple(json.loads(row[-1]))))
            for row in rows
        ]

    def close(self) -> None:
        self._db.close()
