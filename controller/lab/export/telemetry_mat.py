"""Ticks as a MATLAB level 5 file: a column vector for each column, and three structs."""

import json
import shutil
import struct
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
from scipy.io import savemat

from controller.lab.export.names import ascii_names
from controller.runtime.records import Outcome
from controller.runtime.supervisor import Mode
from controller.storage.segment_reader import Row
from controller.storage.stored_run import as_matrix
from controller.storage.telemetry_reader import StoredEvent, StoredRun, StoredTrial
from controller.storage.telemetry_records import UNFINISHED
from plant_adapters.errors import InputError

FORMAT_VERSION = 1
OUTCOMES = [*map(str, Outcome), UNFINISHED]
# A variable may take up to 2 GiB.
MOST_TICKS = 268_000_000
MI_INT8, MI_INT32, MI_UINT32, MI_DOUBLE, MI_MATRIX, MX_DOUBLE_CLASS = 1, 5, 6, 9, 14, 6


def write_mat(
    file: BinaryIO,
    columns: Sequence[str],
    chunks: Iterable[list[Row]],
    run: StoredRun,
    ticks: range,
) -> None:
    """The format wants each column whole, so they first gather in files that have no name."""
    if len(ticks) > MOST_TICKS:
        raise InputError(
            f"A MATLAB file holds up to {MOST_TICKS:,} ticks, and these are {len(ticks):,}. "
            "Export them in parts, with --start and --end."
        )
    # Beside the output, as /tmp may be held in memory.
    folder = Path(file.name).parent if str(file.name).endswith(".partial") else None
    with ExitStack() as stack:
        head, *spools = (
            stack.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in range(len(columns) + 1)
        )
        for rows in chunks:
            for spool, column in zip(spools, as_matrix(rows, len(columns)).T, strict=True):
                spool.write(column.tobytes())
        savemat(head, _structs(run, ticks), oned_as="column")
        _move(head, file)
        for name, spool in zip(ascii_names(columns), spools, strict=True):
            file.write(_vector_header(name, spool.tell()))
            _move(spool, file)


def _move(spool: IO[bytes], file: BinaryIO) -> None:
    spool.seek(0)
    shutil.copyfileobj(spool, file)
    spool.close()


def _vector_header(name: str, size_bytes: int) -> bytes:
    """What goes before a column of doubles. scipy would need the column in memory, twice."""
    padded = name.encode() + bytes(-len(name) % 8)
    parts = (
        struct.pack("=4I", MI_UINT32, 8, MX_DOUBLE_CLASS, 0)
        + struct.pack("=4I", MI_INT32, 8, size_bytes // 8, 1)
        + struct.pack("=2I", MI_INT8, len(name))
        + padded
        + struct.pack("=2I", MI_DOUBLE, size_bytes)
    )
    return struct.pack("=2I", MI_MATRIX, len(parts) + size_bytes) + parts


def _structs(run: StoredRun, ticks: range) -> dict[str, Any]:
    trials = [t for t in run.trials() if t.first_tick < ticks.stop and t.last_tick >= ticks.start]
    # Numbers, as for modes: a cell array for a day of short trials would take a minute to write.
    numbered = [(*trial[:-1], OUTCOMES.index(trial.outcome)) for trial in trials]
    # What is logged before the first tick carries the number 0.
    events = [event for event in run.events(routine=False) if max(1, event.tick) in ticks]
    about = {
        "format": float(FORMAT_VERSION),
        "run": run.name,
        "started_at": run.started_at.isoformat(),
        "adhdp_version": run.adhdp_version,
        "seed": np.uint64(run.seed),
        "plant": _ascii(run.spec.name),
        "period_s": run.spec.period_s,
        "channels": _column([channel.name for channel in run.spec.channels]),
        "units": _column([channel.unit for channel in run.spec.channels]),
        "modes": _column([str(mode) for mode in Mode]),
        "outcomes": _column(OUTCOMES),
        "config": json.dumps(run.config),
    }
    return {
        "about": about,
        "trials": _table(StoredTrial._fields, numbered),
        "messages": _table(StoredEvent._fields, events),
    }


def _table(fields: Sequence[str], rows: Sequence[Row]) -> dict[str, Any]:
    return {field: _column([row[index] for row in rows]) for index, field in enumerate(fields)}


def _column(values: list[Any]) -> Any:
    """Text becomes a cell array. Numbers become doubles, as MATLAB rounds sums with integers."""
    if values and isinstance(values[0], str):
        return np.array([_ascii(text) for text in values], dtype=object)
    return np.array(values, dtype=float)


def _ascii(text: str) -> str:
    # Octave counts bytes where scipy counts characters, and would cut other text short.
    return text.encode("ascii", "backslashreplace").decode()
