"""One run's telemetry, read across its segments."""

import json
import logging
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import chain, islice
from operator import gt, lt
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controller.runtime.progress import TIME_TOLERANCE_S
from controller.runtime.supervisor import TRIAL_MODES
from controller.storage.segment_reader import (
    Row,
    SegmentReader,
    UnreadableSegmentError,
    read_segment,
)
from controller.storage.telemetry_migration import typed
from controller.storage.telemetry_records import (
    UNFINISHED,
    Resumed,
    Selection,
    StoredEvent,
    StoredPolicy,
    StoredTrial,
    Ticks,
    spec_from,
)
from plant_adapters.errors import InputError

log = logging.getLogger("adhdp.telemetry")

VALUES_A_CHUNK = 100_000
EVERYTHING = Selection()
PLACE = ("tick", "time_s", "trial", "mode")
IS_ROUTINE = "kind IN ('trial', 'progress') AND level = 'info'"


class StoredRun:
    """It holds nothing open, and each call sees all that has been written by then."""

    def __init__(self, segment: SegmentReader, segments: Callable[[], list[Path]]) -> None:
        ((name, started_at, version, seed, config, options, spec),) = segment.query(
            "SELECT run, started_at, adhdp_version, seed, config, options, spec FROM run"
        )
        self.name: str = name
        self.started_at = datetime.fromisoformat(started_at)
        self.adhdp_version: str = version
        self.seed: int = seed
        self.config: dict[str, Any] = json.loads(config)
        self.options: dict[str, Any] = json.loads(options)
        self.spec = spec_from(json.loads(spec))
        self.segments = segments
        self._types = segment.tick_columns()
        self.columns = tuple(self._types)
        ((self.format_version,),) = segment.query("PRAGMA user_version")
        stored = segment.query("SELECT resumed FROM run")[0][0] if self.format_version > 1 else None
        self._resumed = Resumed(**json.loads(stored)) if stored else None

    def __repr__(self) -> str:
        return f"<run {self.name} of {self.spec.name}>"

    @cached_property
    def resumed(self) -> Resumed | None:
        """None for new weights, and where the start is not known."""
        if self.format_version > 1:
            return self._resumed
        told = (event for event in self.events(routine=False) if event.name == "resumed")
        return next((Resumed(**event.values) for event in told), None)

    @property
    def start_is_known(self) -> bool:
        """Format 1 says what a run started from only in its first segment."""
        return self.format_version > 1 or self.span().start == 1

    def summary(self) -> dict[str, Any] | None:
        """As `adhdp run --json` printed it. None if the run was killed, or is still going."""
        for path in self.segments()[-1:] if self.format_version > 1 else ():
            for (text,) in _read(path, lambda segment: segment.query("SELECT summary FROM run")):
                return dict(json.loads(text)) if text else None
        return None

    def ticks(self, columns: Sequence[str] | None = None, **selection: Any) -> Ticks:
        """Whole arrays. The keywords are the fields of Selection."""
        return self._joined(columns, self.chunks(columns, **selection))

    def chunks(self, columns: Sequence[str] | None = None, **selection: Any) -> Iterator[Ticks]:
        """The same ticks, a few thousand at a time. No chunk is empty."""
        names = self._checked(columns)
        return (self._arrays(names, rows) for rows in self.rows(names, Selection(**selection)))

    def rows(
        self, columns: Sequence[str] | None = None, selection: Selection = EVERYTHING
    ) -> Iterator[list[Row]]:
        """The same chunks, as tuples with None for null."""
        names = self._checked(columns)
        size = max(1, VALUES_A_CHUNK // len(names))
        selection = self._within_trial(selection)

        def read(segment: SegmentReader) -> Iterator[list[Row]]:
            ticks = _selected(segment, selection)
            parts = (ticks[start : start + size] for start in range(0, len(ticks), size))
            return filter(None, (segment.rows(names, part) for part in parts))

        return self._across(read, selection)

    def newest(self, count: int = 1, columns: Sequence[str] | None = None) -> Ticks:
        """The last `count` ticks, at a cost that does not grow with the run."""
        names, parts = self._checked(columns), list[Ticks]()

        def read(segment: SegmentReader) -> list[Row]:
            return segment.rows(names, segment.span()[-count:])

        for path in reversed(self.segments()):
            if count <= 0:
                break
            rows = list(_read(path, read))
            parts.insert(0, self._arrays(names, rows))
            count -= len(rows)
        return self._joined(names, parts)

    def span(self, selection: Selection = EVERYTHING) -> range:
        """From the first tick that is stored and selected to the last."""
        selection = self._within_trial(selection)
        spans = list(filter(None, self._across(lambda s: [_selected(s, selection)], selection)))
        return range(spans[0].start, spans[-1].stop) if spans else range(0)

    def aggregate(self, expressions: Sequence[str], edges: Sequence[int]) -> Iterator[Row]:
        """SQL aggregates, such as max(q), over the ticks from each edge up to the next.

        This is several times quicker than reading the ticks. Each row begins with the index of
        its first edge. A stretch gives one row for each segment that holds some of it.
        """
        sql = f"SELECT count(*), {', '.join(expressions)} FROM ticks WHERE tick >= ? AND tick < ?"

        def read(segment: SegmentReader) -> Iterator[Row]:
            span = segment.span()
            first, last = bisect_right(edges, span.start), bisect_left(edges, span.stop)
            for index in range(max(0, first - 1), min(last, len(edges) - 1)):
                ((count, *values),) = segment.query(sql, edges[index], edges[index + 1])
                if count:
                    yield (index, *values)

        ends = {"first_tick": edges[0], "last_tick": edges[-1]} if edges else {}
        return self._across(read, Selection(**ends))

    def trials(self, after: int = 0, seen_tick: int | None = None) -> list[StoredTrial]:
        """Those numbered above `after`, the unfinished one included.

        A caller that has all that were stored with `seen_tick` is spared the earlier segments.
        """
        # The tick is read first, so that a trial which ends meanwhile is found finished.
        last = {name: column.tolist() for name, column in self.newest(1, PLACE).items()}
        trials = list(self._finished_trials(">", after, Selection(first_tick=seen_tick)))
        known = trials[-1].number if trials else after
        if last["tick"] and last["mode"][0] in TRIAL_MODES and last["trial"][0] > known:
            (number,), (tick,), (time_s,) = last["trial"], last["tick"], last["time_s"]
            for first_tick, start_s in self._first_of(number):
                steps, duration_s = tick - first_tick, time_s - start_s
                trials += [StoredTrial(number, first_tick, steps, start_s, duration_s, UNFINISHED)]
        return trials

    def events(self, first_tick: int = 0, routine: bool = True) -> list[StoredEvent]:
        """The log. Its routine lines, about each trial and progress, only repeat the trials."""
        sql = "SELECT * FROM events WHERE tick >= ?"
        sql += f" AND NOT ({IS_ROUTINE})" * (not routine) + " ORDER BY rowid"
        rows = self._across(lambda s: s.query(sql, first_tick), Selection(first_tick=first_tick))
        if self.format_version < 3:
            return [typed(StoredEvent(*row)) for row in rows]
        return [StoredEvent.of(line, name, json.loads(data)) for *line, name, data in rows]

    def policies(self) -> list[StoredPolicy]:
        """The policy at intervals, and at the run's end. Older telemetry has none."""

        def read(segment: SegmentReader) -> list[Row]:
            is_stored = segment.query("SELECT 1 FROM sqlite_schema WHERE name = 'policies'")
            return is_stored and segment.query("SELECT * FROM policies ORDER BY rowid")

        return [StoredPolicy.of(*row) for row in self._across(read, EVERYTHING)]

    def _finished_trials(self, test: str, number: int, since: Selection) -> Iterator[StoredTrial]:
        number = min(number, sys.maxsize)  # SQLite takes nothing larger.
        sql = f"SELECT trial, {', '.join(StoredTrial._fields[1:])} FROM trials WHERE trial {test} ?"
        # A trial that was held through an outage is stored after its ticks, so no end is set.
        for path in _from_start(self.segments(), since):
            yield from map(StoredTrial._make, _read(path, lambda s: s.query(sql, number)))

    def _first_of(self, trial: int) -> list[Row]:
        selection = Selection(trial=trial)

        def read(segment: SegmentReader) -> list[Row]:
            return segment.rows(("tick", "time_s"), _selected(segment, selection)[:1])

        return list(islice(self._across(read, selection), 1))

    def _within_trial(self, selection: Selection) -> Selection:
        """The column `trial` keeps its value through the reset that follows, so cut that off."""
        if selection.trial is None:
            return selection
        found = self._finished_trials("=", selection.trial, Selection(trial=selection.trial))
        ends = [trial.last_tick for trial in islice(found, 1)]
        if selection.last_tick is not None:
            ends.append(selection.last_tick)
        return replace(selection, last_tick=min(ends, default=None))

    def _across[Item](
        self, read: Callable[[SegmentReader], Iterable[Item]], selection: Selection
    ) -> Iterator[Item]:
        """It opens few segments besides those that hold the selection."""
        for path in _up_to_end(_from_start(self.segments(), selection), selection):
            yield from _read(path, read)

    def _checked(self, columns: Sequence[str] | None) -> Sequence[str]:
        names = [columns] if isinstance(columns, str) else columns or self.columns
        if unknown := [name for name in names if name not in self._types]:
            raise InputError(
                f"Run {self.name} has no column {unknown[0]!r}. It has {', '.join(self.columns)}."
            )
        return list(dict.fromkeys(names))

    def _arrays(self, names: Sequence[str], rows: list[Row]) -> Ticks:
        return {
            name: column.astype(np.int64 if self._types[name] == "INTEGER" else np.float64)
            for name, column in zip(names, as_matrix(rows, len(names)).T, strict=True)
        }

    def _joined(self, columns: Sequence[str] | None, chunks: Iterable[Ticks]) -> Ticks:
        names = self._checked(columns)
        parts = [self._arrays(names, []), *chunks]
        return {name: np.concatenate([part.pop(name) for part in parts]) for name in names}


def as_matrix(rows: list[Row], width: int) -> NDArray[np.float64]:
    """With NaN for null."""
    return np.fromiter(chain.from_iterable(rows), np.float64, len(rows) * width).reshape(-1, width)


def _read[Item](path: Path, read: Callable[[SegmentReader], Iterable[Item]]) -> Iterator[Item]:
    try:
        with read_segment(path) as segment:
            yield from read(segment)
    except FileNotFoundError:
        log.warning("%s was removed before it could be read.", path)


def _from_start(paths: list[Path], selection: Selection) -> list[Path]:
    """From a segment that is seen to begin before the selection, or else from the first."""
    start_s = None if selection.start_s is None else selection.start_s - TIME_TOLERANCE_S
    lows = (selection.first_tick, start_s, selection.trial)
    return paths[bisect_left(paths, True, 1, key=lambda path: not _begins(path, lt, lows)) - 1 :]


def _up_to_end(paths: list[Path], selection: Selection) -> list[Path]:
    """Up to a segment that is seen to begin after the selection."""
    end_s = None if selection.end_s is None else selection.end_s + TIME_TOLERANCE_S
    highs = (selection.last_tick, end_s, selection.trial)
    return paths[: bisect_left(paths, True, 1, key=lambda path: _begins(path, gt, highs))]


def _begins(
    path: Path, compare: Callable[[float, float], bool], bounds: Sequence[float | None]
) -> bool:
    """Whether its first tick, time or trial is past its bound. False if it cannot be seen."""
    if any(bound is not None for bound in bounds):
        with suppress(FileNotFoundError, UnreadableSegmentError), read_segment(path) as segment:
            for first in segment.rows(("tick", "time_s", "trial"), segment.span()[:1]):
                pairs = zip(first, bounds, strict=True)
                return any(bound is not None and compare(value, bound) for value, bound in pairs)
    return False


def _selected(segment: SegmentReader, selection: Selection) -> range:
    ticks = segment.span()
    if selection.first_tick is not None:
        ticks = range(max(ticks.start, selection.first_tick), ticks.stop)
    if selection.last_tick is not None:
        ticks = range(ticks.start, min(ticks.stop, selection.last_tick + 1))
    if selection.trial is not None:
        ticks = ticks[segment.reaching("trial", selection.trial, ticks) :]
        ticks = ticks[: segment.reaching("trial", selection.trial + 1, ticks)]
    if selection.start_s is not None:
        ticks = ticks[segment.reaching("time_s", selection.start_s - TIME_TOLERANCE_S, ticks) :]
    if selection.end_s is not None:
        ticks = ticks[: segment.reaching("time_s", selection.end_s + TIME_TOLERANCE_S, ticks)]
    return ticks
