"""The background thread's half of telemetry: batches into segments, through any trouble."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from controller.storage.disk import Trouble, check_room_for_telemetry
from controller.storage.events import TelemetryEvent
from controller.storage.retention import Retention
from controller.storage.segment import SUFFIX, Segment, Value
from controller.storage.telemetry_records import StoredPolicy
from plant_adapters.protocol import PlantSpec

MOST_HELD_ROWS = 1000

Row = tuple[Value, ...]


@dataclass
class Batch:
    tick_count: int = 0
    ticks: list[Value] = field(default_factory=list)
    """Their values, end to end."""
    trials: list[Row] = field(default_factory=list)
    events: list[Row] = field(default_factory=list)
    policies: list[StoredPolicy] = field(default_factory=list)


@dataclass
class Losses:
    ticks: int = 0
    rows: int = 0

    def drop(self, batch: Batch) -> Batch:
        """Returns the trials and events to hold for later: they are few, and explain the gap."""
        held = Batch(trials=batch.trials[:MOST_HELD_ROWS], events=batch.events[:MOST_HELD_ROWS])
        others = len(batch.trials) + len(batch.events) - len(held.trials) - len(held.events)
        self.ticks += batch.tick_count
        self.rows += batch.tick_count + others
        return held


class Writer:
    """After a failure it tries again with the next batch."""

    def __init__(
        self, folder: Path, run: str, spec: PlantSpec, run_row: Callable[[], Row], limits: Retention
    ) -> None:
        self.losses = Losses()
        self.trouble = Trouble()
        self._folder, self._run, self._spec, self._run_row = folder, run, spec, run_row
        self._retention = limits
        self._segment: Segment | None = None
        self._period, self._number = -1, 0
        self._held = Batch()

    def write(self, period: int, batch: Batch) -> None:
        """Each period has a segment of its own."""
        batch.trials[:0], batch.events[:0] = self._held.trials, self._held.events
        trials, events = list(chain(*batch.trials)), list(chain(*batch.events))
        try:
            segment = self._segment_for(period)
            rows = {"ticks": batch.ticks, "trials": trials, "events": events}
            segment.write(rows | {"policies": [v for p in batch.policies for v in p.row()]})
        except (OSError, sqlite3.Error) as error:
            self._held = self.losses.drop(batch)
            why = error.strerror if isinstance(error, OSError) else error
            self.trouble.report(TelemetryEvent.UNWRITABLE(path=self._folder, why=why))
        else:
            self._held = Batch()
            self.trouble.clear(TelemetryEvent.WRITING_AGAIN, lost_ticks=self.losses.ticks)

    def finish(self, summary: str | None) -> None:
        self.losses.rows += len(self._held.trials) + len(self._held.events)
        try:
            if self._segment and summary:
                self._segment.write_summary(summary)
        except sqlite3.Error as error:
            self.trouble.report(TelemetryEvent.SUMMARY_LOST(path=self._folder, why=error))
        self._close()

    def _segment_for(self, period: int) -> Segment:
        # Someone making room may delete the very file that is being written.
        if period != self._period or (self._segment and not self._segment.path.exists()):
            self._close()
            self._period = period
            self._retention.apply()
        if self._segment is None:
            self._folder.mkdir(parents=True, exist_ok=True)
        check_room_for_telemetry(self._folder)
        if self._segment is None:
            number = max(self._number, period) + 1
            path = self._folder / f"{self._run}_{number:05}{SUFFIX}"
            self._segment, self._number = Segment(path, self._spec, self._run_row()), number
        return self._segment

    def _close(self) -> None:
        if self._segment:
            self._segment.close()
        self._segment = None
