"""The results of sweeps, by key, in SQLite. Each is stored as it arrives, so a kill loses none."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from plant_adapters.errors import InputError

FORMAT_VERSION = 1
TABLE = f"results_{FORMAT_VERSION}"


class ResultStore:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute(f"CREATE TABLE IF NOT EXISTS {TABLE} (key TEXT PRIMARY KEY, json TEXT)")

    def get(self, key: str) -> str | None:
        row = self._database.execute(f"SELECT json FROM {TABLE} WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def put(self, key: str, text: str) -> None:
        self._database.execute(f"REPLACE INTO {TABLE} VALUES (?, ?)", (key, text))


@contextmanager
def open_store(folder: Path | None) -> Iterator[ResultStore]:
    """With no folder, nothing is kept."""
    path = folder / "bench.sqlite" if folder else ":memory:"
    remedy = "Give --state-dir another folder, or delete the file if it is damaged."
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot keep results in {path}: {error.strerror}. {remedy}") from error
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            yield ResultStore(database)
    except sqlite3.Error as error:
        raise InputError(f"Cannot keep results in {path}: {error}. {remedy}") from error
