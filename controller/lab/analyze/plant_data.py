"""The ticks of a run that show the plant's own response near its goal."""

from typing import NamedTuple

import numpy as np

from controller.learning.events import LearnerEvent
from controller.learning.protocol import Matrix
from controller.storage.telemetry_reader import StoredRun

# From each end of a long run: its start has the exploration, and its end the present noise.
MOST_TICKS = 30_000
UPRIGHT_RAD = 0.35


class PlantData(NamedTuple):
    """A row for each tick, and one of NaN at any break."""

    channels: Matrix
    applied: Matrix


def read_plant_data(run: StoredRun) -> PlantData:
    spec, since = run.spec, _last_change(run)
    signals = [f"state_{channel.name}" for channel in spec.channels]
    signals += [f"applied_{action.name}" for action in spec.actions]
    trials = [trial for trial in run.trials() if trial.last_tick > since]
    starts = np.array([max(trial.first_tick, since) for trial in trials], int)
    lengths = np.array([trial.last_tick for trial in trials], int) - starts
    before, total = np.cumsum(lengths) - lengths, int(lengths.sum())

    def tick_of(step: int) -> int:
        at = np.searchsorted(before, step, "right") - 1
        return int(starts[at] + step - before[at])

    parts = [np.zeros((0, 2 + len(signals)))]
    for first, end in ((0, min(total, MOST_TICKS)), (max(MOST_TICKS, total - MOST_TICKS), total)):
        if first < end:
            span = {"first_tick": tick_of(first), "last_tick": tick_of(end - 1)}
            for chunk in run.chunks(["tick", "utility", *signals], **span):
                # A step that is no training pair has no utility.
                parts.append(np.column_stack([*chunk.values()])[np.isfinite(chunk["utility"])])
    table = np.concatenate(parts)
    rows = np.insert(table[:, 2:], np.flatnonzero(np.diff(table[:, 0]) > 1) + 1, np.nan, axis=0)
    for at, channel in enumerate(spec.channels):
        if channel.wraps:
            rows[:, at] = (rows[:, at] + np.pi) % (2 * np.pi) - np.pi
            rows[abs(rows[:, at]) > UPRIGHT_RAD] = np.nan
    rows[~(abs(rows) < 1e100).all(axis=1)] = np.nan
    return PlantData(*np.hsplit(rows, [len(spec.channels)]))


def _last_change(run: StoredRun) -> int:
    """The tick at which the learner found the plant to be another one, or 0."""
    changes = [0]
    for event in run.events(routine=False):
        if event.is_a(LearnerEvent.FIT_REPLACED):
            changes.append(event.tick)
        elif event.is_a(LearnerEvent.FIT_RESTORED):
            changes = changes[:-1] or [0]
    return changes[-1]
