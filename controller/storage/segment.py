"""One telemetry segment: a SQLite file that stands alone."""

import re
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

from controller.runtime.supervisor import Mode
from plant_adapters.protocol import PlantSpec

FORMAT_VERSION = 3
SUFFIX = ".sqlite"
SEGMENT_NAME = re.compile(rf"(?P<run>\d{{8}}T\d{{6}}\.\d{{3}}Z)_(?P<number>\d+){re.escape(SUFFIX)}")
VALUES_A_STATEMENT = 2000
# The log is synced and copied in at this size. A tenth of SQLite's default bounds what a power cut
# can lose, and how much room one write can take from a disk that is nearly full.
LOG_PAGES = 100

Value = float | str | None
Rows = Mapping[str, Sequence[Value]]
"""For each table, its rows' values end to end."""


def tables_for(spec: PlantSpec) -> dict[str, dict[str, str]]:
    measurements = [
        *(f"state_{channel.name}" for channel in spec.channels),
        *(f"commanded_{action.name}" for action in spec.actions),
        *(f"applied_{action.name}" for action in spec.actions),
        *("utility", "q", "bellman_error"),
        *(f"{kind}_{c.name}" for kind in ("goal", "reference") for c in spec.goal_channels),
    ]
    return {
        "run": {
            **dict.fromkeys(("run", "started_at", "adhdp_version"), "TEXT"),
            "seed": "INTEGER",
            **dict.fromkeys(("config", "options", "spec", "resumed", "summary"), "TEXT"),
        },
        "modes": {"mode": "INTEGER PRIMARY KEY", "name": "TEXT"},
        "ticks": {
            "tick": "INTEGER PRIMARY KEY",
            "time_s": "REAL",
            **dict.fromkeys(("trial", "mode", "missed", "lateness_us", "compute_us"), "INTEGER"),
            **dict.fromkeys(measurements, "REAL"),
        },
        "trials": {
            "trial": "INTEGER PRIMARY KEY",
            **dict.fromkeys(("first_tick", "steps"), "INTEGER"),
            **dict.fromkeys(("start_s", "duration_s"), "REAL"),
            "outcome": "TEXT",
        },
        "events": {
            "tick": "INTEGER",
            "unix_time_s": "REAL",
            **dict.fromkeys(("level", "kind", "message", "name", "data"), "TEXT"),
        },
        "policies": {
            "tick": "INTEGER",
            "time_s": "REAL",
            "total_updates": "INTEGER",
            "policy": "TEXT",
        },
    }


class Segment:
    def __init__(self, path: Path, spec: PlantSpec, run: Sequence[Value]) -> None:
        self.path = path
        self._tables = tables_for(spec)
        # Built under another name, so that a live reader never finds it without its tables.
        partial = path.with_name(".partial")
        path.parent.mkdir(parents=True, exist_ok=True)
        delete_with_its_log(partial)
        with closing(sqlite3.connect(partial)) as self._database:
            self._database.execute("PRAGMA journal_mode = OFF")
            self._database.execute("BEGIN")
            self._database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            for table, columns in self._tables.items():
                definition = ", ".join(f'"{name}" {kind}' for name, kind in columns.items())
                self._database.execute(f"CREATE TABLE {table} ({definition})")
            self.write({"run": run, "modes": [v for m in Mode for v in (m.value, str(m))]})
            self._database.execute("PRAGMA journal_mode = WAL")
        partial.rename(path)
        self._database = sqlite3.connect(path, cached_statements=8)
        self._database.execute("PRAGMA synchronous = NORMAL")
        self._database.execute(f"PRAGMA wal_autocheckpoint = {LOG_PAGES}")

    def write(self, rows: Rows) -> None:
        with self._database:
            for table, values in rows.items():
                width = len(self._tables[table])
                # Many rows a statement: each one gives up the GIL, and a busy loop is slow to
                # hand it back.
                most = max(1, VALUES_A_STATEMENT // width)
                row = f"({','.join('?' * width)})"
                for start in range(0, len(values), most * width):
                    part = values[start : start + most * width]
                    slots = ",".join([row] * (len(part) // width))
                    self._database.execute(f"INSERT INTO {table} VALUES {slots}", part)

    def write_summary(self, summary: str) -> None:
        with self._database:
            self._database.execute("UPDATE run SET summary = ?", (summary,))

    def close(self) -> None:
        _seal(self._database)


def opened_to_read(path: Path, options: str = "mode=ro") -> closing[sqlite3.Connection]:
    """A writable connection would change a newer format's file just by closing."""
    # Not `as_uri`, which imports urllib.request and would hold up a running loop meanwhile.
    return closing(sqlite3.connect(f"file:{quote(bytes(path.resolve()))}?{options}", uri=True))


def delete_with_its_log(path: Path) -> None:
    for ending in ("", "-wal", "-shm"):
        Path(f"{path}{ending}").unlink(missing_ok=True)


def seal_leftovers(folder: Path) -> None:
    """Fold in the write-ahead logs that killed runs left, so that each segment is one file."""
    for log_path in folder.glob(f"*{SUFFIX}-wal"):
        path = log_path.with_suffix(SUFFIX)
        with suppress(sqlite3.Error):
            with opened_to_read(path) as reader:
                (version,) = reader.execute("PRAGMA user_version").fetchone()
            if version <= FORMAT_VERSION:
                _seal(sqlite3.connect(path))


def _seal(database: sqlite3.Connection) -> None:
    # With a reader attached the file stays in WAL mode, whole, and the next run seals it.
    with closing(database), suppress(sqlite3.Error):
        database.execute("PRAGMA busy_timeout = 100")
        database.execute("PRAGMA wal_checkpoint")
        database.execute("PRAGMA journal_mode = DELETE")
