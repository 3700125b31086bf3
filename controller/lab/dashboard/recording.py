"""A run's telemetry, in answers whose size does not grow with the run."""

import math
from collections.abc import Callable
from dataclasses import asdict
from operator import attrgetter
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from controller.lab.trial_history import TrialHistory
from controller.storage.telemetry_migration import without_unknown_states
from controller.storage.telemetry_reader import (
    NoTelemetryError,
    StoredEvent,
    StoredTrial,
    Ticks,
    open_run,
)

WINDOW_S = 20.0
FEWEST_TICKS, MOST_TICKS = 100, 4000
MOST_CHANNELS, MOST_ACTIONS = 16, 8
MOST_TRIALS = 500
MOST_EVENTS = 100
COMMON_COLUMNS = ("tick", "time_s", "trial", "mode", "lateness_us", "compute_us")


class Recording:
    """It remembers trials and events, and reads only the new ones."""

    def __init__(self, state_dir: Path, name: str) -> None:
        self._run = run = open_run(state_dir, name)
        self._channels = run.spec.channels[:MOST_CHANNELS]
        self._actions = run.spec.actions[:MOST_ACTIONS]
        self._columns = [
            *(*COMMON_COLUMNS, "utility", "q", "bellman_error"),
            *(f"state_{channel.name}" for channel in self._channels),
            *(f"applied_{action.name}" for action in self._actions),
            *(name for c in self._channels if (name := f"goal_{c.name}") in run.columns),
        ]
        self._window = max(FEWEST_TICKS, min(MOST_TICKS, round(WINDOW_S / run.spec.period_s)))
        self._history = TrialHistory(run)
        self._events: list[StoredEvent] = []
        self._events_tick = 0
        self._memory = Lock()

    def summary(self) -> dict[str, Any]:
        """The config is left out, as it may name a broker's user."""
        with self._memory:
            self._catch_up()
            trials, events, last_tick = self._about_trials(), self._events, self._history.last_tick
        run = self._run
        first = next(run.rows(["tick"]), [(1,)])[0][0]
        shown = len(self._channels) + len(self._actions)
        return {
            "name": run.name,
            "plant": run.spec.name,
            "learner": run.config.get("learner", {}).get("kind"),
            "seed": run.seed,
            "resumed_updates": run.resumed and run.resumed.total_updates,
            "period_s": run.spec.period_s,
            "channels": [asdict(channel) for channel in self._channels],
            "actions": [asdict(action) for action in self._actions],
            "hidden": len(run.spec.channels) + len(run.spec.actions) - shown,
            "window_ticks": self._window,
            "first_tick": first,
            "last_tick": max(first, last_tick),
            **trials,
            "events": [event._asdict() for event in events],
        }

    def trial(self, number: int) -> dict[str, Any]:
        with self._memory:
            self._catch_up()
            for trial in self._history.trials:
                if trial.number == number:
                    return self._described(trial)
        raise NoTelemetryError(f"Run {self._run.name} has no trial {number}.")

    def window(self, first_tick: int) -> dict[str, list[float | None]]:
        last_tick = first_tick + self._window - 1
        ticks = self._run.ticks(self._columns, first_tick=first_tick, last_tick=last_tick)
        return self._listed(ticks)

    def newest(self, count: int) -> dict[str, list[float | None]]:
        return self._listed(self._run.newest(min(count, self._window), self._columns))

    def _catch_up(self) -> None:
        self._history.catch_up()
        # More may have been logged on the last tick that was seen, so that one is read again.
        seen = self._events_tick
        events = [e for e in self._events if e.tick < seen] + self._run.events(seen, routine=False)
        self._events, self._events_tick = events[-MOST_EVENTS:], self._history.last_tick

    def _about_trials(self) -> dict[str, Any]:
        history = self._history
        by_cost, best = history.is_judged_by_cost, history.best
        kept = thinned(history.trials, history.cost_per_s if by_cost else attrgetter("duration_s"))
        return {
            "is_judged_by_cost": by_cost,
            "trial_count": len(history.trials),
            "falls": len(history.falls),
            "best": best and best.number,
            "trials": [self._described(trial) for trial in kept],
        }

    def _described(self, trial: StoredTrial) -> dict[str, Any]:
        return trial._asdict() | {"cost_per_s": self._history.cost_per_s(trial)}

    def _listed(self, ticks: Ticks) -> dict[str, list[float | None]]:
        ticks = without_unknown_states(self._run, ticks)
        with np.errstate(over="ignore"):
            ticks["cost_per_s"] = ticks.pop("utility") / self._run.spec.period_s
        return {name: column.tolist() for name, column in ticks.items()}


def thinned(trials: list[StoredTrial], size: Callable[[StoredTrial], float]) -> list[StoredTrial]:
    """At most MOST_TRIALS: the largest of each stretch."""
    stretch = max(1, math.ceil(len(trials) / MOST_TRIALS))
    return [max(trials[at : at + stretch], key=size) for at in range(0, len(trials), stretch)]
