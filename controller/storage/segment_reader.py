"""Reads one telemetry segment without changing it."""

import bisect
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from controller.storage.segment import FORMAT_VERSION, opened_to_read
from plant_adapters.errors import InputError

WITHOUT_LOCKS = "mode=ro&vfs=unix-none"

Row = tuple[Any, ...]


class UnreadableSegmentError(InputError):
    """The file is damaged, is no segment, or has a newer format."""


class SegmentReader:
    """Each query is over before it returns, so a slow caller never holds the writer up."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def query(self, sql: str, *values: object) -> list[Row]:
        return self._database.execute(sql, values).fetchall()

    def tick_columns(self) -> dict[str, str]:
        """Each column's SQL type."""
        return dict(self.query("SELECT name, type FROM pragma_table_info('ticks')"))

    def span(self) -> range:
        """From the first tick to the last. Ticks that the disk dropped leave gaps in it."""
        ((first, last),) = self.query(
            "SELECT (SELECT min(tick) FROM ticks), (SELECT max(tick) FROM ticks)"
        )
        return range(0) if first is None else range(first, last + 1)

    def reaching(self, column: str, value: float, ticks: range) -> int:
        """How many of `ticks` come before a column that never falls has reached `value`."""
        sql = f"SELECT {quoted(column)} FROM ticks WHERE tick >= ? LIMIT 1"
        if not ticks or self.query(sql, ticks[0])[0][0] >= value:
            return 0
        if self.query(sql, ticks[-1])[0][0] < value:
            return len(ticks)
        return bisect.bisect_left(ticks, value, key=lambda tick: self.query(sql, tick)[0][0])

    def rows(self, columns: Sequence[str], ticks: range) -> list[Row]:
        names = ", ".join(map(quoted, columns))
        sql = f"SELECT {names} FROM ticks WHERE tick >= ? AND tick < ? ORDER BY tick"
        return self.query(sql, ticks.start, ticks.stop)


@contextmanager
def read_segment(path: Path) -> Iterator[SegmentReader]:
    """Raises FileNotFoundError if the segment is gone."""
    real = path.resolve()
    options = _read_only_options(real)
    try:
        with opened_to_read(real, options) as database:
            if options == WITHOUT_LOCKS:
                database.execute("PRAGMA locking_mode = EXCLUSIVE")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise UnreadableSegmentError(
                    f"{path} has telemetry format {version}, and this adhdp reads up to "
                    f"{FORMAT_VERSION}. Upgrade adhdp. The file is untouched."
                )
            yield SegmentReader(database)
    except sqlite3.Error as error:
        path.stat()
        if not os.access(path, os.R_OK):
            raise UnreadableSegmentError(
                f"{path}: permission denied. Ask for read access."
            ) from error
        raise UnreadableSegmentError(
            f"{path} cannot be read as telemetry ({error}). If it is compressed, unpack it. "
            "If it is damaged, move it out of its folder, and the other segments can be read."
        ) from error


def quoted(column: str) -> str:
    # Not double quotes, which SQLite takes for text when there is no such column.
    return "`" + column.replace("`", "``") + "`"


def _read_only_options(path: Path) -> str:
    if not Path(f"{path}-wal").exists():
        # Nobody is writing. Even a read-only connection might otherwise leave files beside it.
        return "mode=ro&immutable=1"
    if Path(f"{path}-shm").exists() or os.access(path.parent, os.W_OK):
        return "mode=ro"
    # A killed run's copy in a read-only folder. With no locks, SQLite indexes its log in memory.
    return WITHOUT_LOCKS
