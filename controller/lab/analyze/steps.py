"""The measured response to each step of a goal."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from controller.runtime.records import FAILURES
from controller.storage.segment_reader import quoted
from controller.storage.telemetry_reader import StoredRun
from plant_adapters.protocol import Channel, Vector

MOST_TICKS = 2_000_000
# A goal that is held for less is a curve, and a trial that starts closer than this takes no step.
FEWEST_HELD_TICKS, SMALLEST_START = 10, 0.1
RISE, SETTLING_BAND = (0.1, 0.9), 0.05
LAST_SHARE = 0.25


class Step(NamedTuple):
    channel: Channel
    start_s: float
    start: float
    goal: float
    time_s: Vector
    """From the step, for as long as the goal was held."""
    progress: Vector
    """0 at the start, and 1 at the goal."""
    has_failed: bool

    def figures(self) -> dict[str, Any]:
        """A figure is None if the goal was not held for long enough to show it."""
        time_s, progress = self.time_s, self.progress
        early_s, late_s = (float(time_s[progress >= share].min(initial=np.inf)) for share in RISE)
        has_risen = late_s < np.inf
        last = time_s >= (1 - LAST_SHARE) * time_s[-1]
        is_outside = abs(progress - 1) > SETTLING_BAND
        has_settled = not (self.has_failed or is_outside[last].any())
        settled_at = int(np.flatnonzero(is_outside).max(initial=-1)) + 1
        # It may stand outside the band, or hunt about the goal, so long as its mean is at rest.
        drift = abs(np.subtract(*(half.mean() for half in np.array_split(progress[last], 2))))
        is_steady = not self.has_failed and (has_settled or time_s[-1] > 3 * late_s)
        is_steady |= not self.has_failed and drift < SETTLING_BAND / 10
        error = float(progress[last].mean() - 1) * (self.goal - self.start)
        has_peaked = has_risen and progress.argmax() < last.argmax()
        overshoot = 100 * max(0.0, float(progress.max()) - 1)
        return {
            "channel": self.channel.name,
            "time_s": self.start_s,
            "from": self.start,
            "to": self.goal,
            "held_s": float(time_s[-1]),
            "fell": self.has_failed,
            "rise_time_s": late_s - early_s if has_risen else None,
            "overshoot_percent": overshoot if is_steady or has_peaked else None,
            "settling_time_s": float(time_s[settled_at]) if has_settled else None,
            "standing_error": error if is_steady else None,
        }


def find_steps(run: StoredRun) -> list[Step]:
    """In order of time, within the run's last MOST_TICKS."""
    span = run.span()[-MOST_TICKS:]
    steps: list[Step] = []
    for channel in run.spec.channels:
        if (column := f"goal_{channel.name}") in run.columns:
            counts = run.aggregate([f"count({quoted(column)})"], [span.start, span.stop])
            steps += _steps_of(run, channel, span) if any(count for _, count in counts) else ()
    return sorted(steps, key=lambda step: step.start_s)


def _steps_of(run: StoredRun, channel: Channel, span: range) -> Iterator[Step]:
    columns = ["tick", "time_s", f"goal_{channel.name}", f"state_{channel.name}"]
    ticks, times_s, all_goals, states = run.ticks(columns, first_tick=span.start).values()
    for trial in run.trials():
        part = slice(*np.searchsorted(ticks, [trial.first_tick, trial.last_tick + 1]))
        time_s, goals, values = times_s[part], np.nan_to_num(all_goals[part]), states[part]
        edges = [0, *(np.flatnonzero(np.diff(goals)) + 1).tolist(), len(goals)]
        for first, end in pairwise(edges):
            if end - first < FEWEST_HELD_TICKS:
                continue
            goal, start = float(goals[first]), float(goals[first - 1] if first else values[0])
            if first or (goal and abs(goal - start) > SMALLEST_START * channel.scale):
                since_s, progress = time_s[first:end] - time_s[first], values[first:end] - start
                has_failed = end == len(goals) and trial.outcome in FAILURES
                place = (float(time_s[first]), start, goal)
                yield Step(channel, *place, since_s, progress / (goal - start), has_failed)
