"""Records every tick, trial and event: gathered on the loop, written off it."""

import json
import logging
import time
from collections import deque
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from controller.runtime.background import Background
from controller.runtime.records import Listener, Tick, Trial
from controller.storage.disk import LAST_WRITES_TIMEOUT_S, SLOW_S, Trouble
from controller.storage.events import TelemetryEvent
from controller.storage.retention import Retention
from controller.storage.segment import seal_leftovers
from controller.storage.telemetry_records import Resumed, StoredPolicy
from controller.storage.telemetry_writer import Batch, Losses, Row, Writer
from plant_adapters.events import Event
from plant_adapters.protocol import PlantSpec
from plant_adapters.settings import Settings

BATCH_S = 0.25
BATCH_TICKS = 500
# Rides out a disk that stalls for a minute. Under --fast the loop waits, so it needs few.
QUEUED_BATCHES = 240
QUEUED_BATCHES_WHEN_FAST = 4


class TelemetrySettings(Settings):
    enabled: bool = True
    """Whether to record at all."""
    segment_minutes: float = Field(60.0, ge=0.1, le=10080)
    """Plant time in each file."""
    keep_days: float | None = Field(None, gt=0, examples=[30])
    """Delete files once there are this many days of newer recording. Unset, none is deleted."""
    keep_gb: float | None = Field(None, gt=0, examples=[50])
    """Delete the oldest files when the finished ones take more than this many gigabytes."""


@dataclass
class RunRecord:
    started_at: datetime
    adhdp_version: str
    seed: int
    config: Mapping[str, Any]
    options: Mapping[str, Any]
    spec: PlantSpec
    resumed: Resumed | None = None
    summary: Mapping[str, Any] | None = None
    """Set as the run ends."""

    @property
    def name(self) -> str:
        return f"{self.started_at:%Y%m%dT%H%M%S.%f}"[:-3] + "Z"

    def row(self) -> Row:
        resumed = self.resumed and self.resumed._asdict()
        texts = map(_as_json, (self.config, self.options, asdict(self.spec), resumed, None))
        return (self.name, self.started_at.isoformat(), self.adhdp_version, self.seed, *texts)


def _as_json(document: Mapping[str, Any] | None) -> str | None:
    """JSON has no infinity, and SQLite takes no path that is not valid text."""
    if document is None:
        return None
    text = json.dumps(document, skipkeys=True, default=_plain)
    return json.dumps(json.loads(text, parse_constant=lambda _: None))


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _values_of(event: Event) -> dict[str, Any]:
    """An event among them, such as a fault's cause, keeps its own name and values."""
    return {
        key: {"name": v.kind.name.lower(), "values": _values_of(v)} if isinstance(v, Event) else v
        for key, v in event.values.items()
    }


class Telemetry(Listener):
    def __init__(
        self, folder: Path, run: RunRecord, settings: TelemetrySettings, wait_for_disk: bool
    ) -> None:
        """With `wait_for_disk`, which is for --fast, a slow disk holds the loop up instead."""
        retention = Retention(folder, run.name, settings.keep_days, settings.keep_gb)
        self._writer = Writer(folder, run.name, run.spec, run.row, retention)
        self._run = run
        self._waits = wait_for_disk
        self._background = Background(
            "telemetry", QUEUED_BATCHES_WHEN_FAST if wait_for_disk else QUEUED_BATCHES
        )
        self._background.submit(partial(seal_leftovers, folder))
        self._segment_ticks = max(1, round(settings.segment_minutes * 60 / run.spec.period_s))
        self._no_action = (None,) * len(run.spec.actions)
        self._no_state = (None,) * len(run.spec.channels)
        self._no_goals = (None, None) * len(run.spec.goal_channels)
        self._batch = Batch()
        self._events: deque[Row] = deque()  # Any thread may emit one.
        self._overflow, self._slowness = Losses(), Trouble()
        self._last_tick = 0
        self._due_s = 0.0

    @property
    def losses(self) -> Losses:
        ours, writers = self._overflow, self._writer.losses
        return Losses(ours.ticks + writers.ticks, ours.rows + writers.rows)

    @property
    def problem(self) -> str | None:
        return self._slowness.text or self._writer.trouble.text

    def on_tick(self, tick: Tick) -> None:
        sample, commanded, applied, batch = tick.sample, tick.commanded, tick.applied, self._batch
        batch.ticks += (
            *(tick.number, sample.time_s, tick.trial, int(tick.mode), sample.missed),
            *(tick.lateness_us, tick.compute_us),
            *(sample.state.tolist() if sample.state_is_known else self._no_state),
            *(self._no_action if commanded is None else commanded.tolist()),
            *(self._no_action if applied is None else applied.tolist()),
            *(tick.appraisal or (None, None, None)),
            *(tick.goals or self._no_goals),
        )
        self._last_tick = tick.number
        batch.tick_count += 1
        ends_segment = tick.number % self._segment_ticks == 0
        if ends_segment or batch.tick_count >= BATCH_TICKS or time.monotonic() >= self._due_s:
            was_queued = self._hand_over(wait_s=None if self._waits else 0)
            if not self._waits:
                self._watch_the_queue(was_queued)

    def on_trial(self, trial: Trial) -> None:
        counts = (trial.number, trial.first_tick, trial.steps)
        self._batch.trials.append((*counts, trial.start_s, trial.duration_s, str(trial.outcome)))

    def on_event(self, event: Event) -> None:
        level = logging.getLevelName(event.level).lower()
        # Paths need not be valid text, and SQLite takes nothing else.
        message = event.encode(errors="backslashreplace").decode()
        data = (event.kind.name.lower(), _as_json(_values_of(event)))
        self._events.append((self._last_tick, time.time(), level, event.topic, message, *data))

    def on_policy(self, stored: StoredPolicy) -> None:
        if stored.is_finite:
            self._batch.policies.append(deepcopy(stored))

    def finish(self) -> None:
        if self._last_tick:  # A run that never reached its plant leaves no file.
            self._hand_over(wait_s=LAST_WRITES_TIMEOUT_S)
        last_job = partial(self._writer.finish, _as_json(self._run.summary))
        if self._background.finish(LAST_WRITES_TIMEOUT_S, last_job):
            self._slowness.text = None
        else:
            self._slowness.report(TelemetryEvent.LAST_LOST())

    def _hand_over(self, wait_s: float | None) -> bool:
        """Done just after a tick, so the writer takes the GIL while the loop has no use for it."""
        batch = self._batch
        batch.events += (self._events.popleft() for _ in range(len(self._events)))
        period = (self._last_tick - 1) // self._segment_ticks
        was_queued = self._background.submit(partial(self._writer.write, period, batch), wait_s)
        self._batch = Batch() if was_queued else self._overflow.drop(batch)
        self._due_s = time.monotonic() + BATCH_S
        return was_queued

    def _watch_the_queue(self, had_room: bool) -> None:
        behind_s = self._background.behind_s
        if not had_room:
            self._slowness.report(TelemetryEvent.DROPPING())
        elif behind_s > SLOW_S and not self._slowness.text:
            self._slowness.report(TelemetryEvent.SLOW())
        elif behind_s < BATCH_S:
            self._slowness.clear(TelemetryEvent.CAUGHT_UP)
