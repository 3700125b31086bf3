"""Mends what older formats of telemetry lack or stored wrongly. Newer ones pass unchanged."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from controller.runtime.records import Outcome
from controller.runtime.supervisor import TRIAL_MODES
from controller.storage.telemetry_records import StoredEvent, StoredTrial, Ticks

if TYPE_CHECKING:
    from controller.storage.stored_run import StoredRun

# Before format 3 an event was only a sentence. These are the kinds that readers look for.
SENTENCES = {
    ("run", "resumed"): r"Resumed from (?P<path>.+), which has had (?P<total_updates>\d+) updates",
    ("rollback", "rolled_back"): "Rolled back to ",
    ("mode", "plant_absent"): "Waiting for the plant",
    ("mode", "fault"): "Stopped by a fault",
    ("calibration", "measuring"): "Calibrating: measuring",
    ("calibration", "nudging"): "Calibrating: nudging",
    ("calibration", "homing_by_board"): "Calibrating: the board",
    ("calibration", "checking_length"): "Calibrating: creeping",
    ("calibration", "seeking_ends"): "Calibrating: seeking",
    ("calibration", "testing_stops"): "Calibrating: testing",
    ("calibration", "calibrated"): r"Calibrated: .*dead zone (?P<dead_zone>-?[\d.]+)%",
}
VALUES: dict[str, Callable[[str], object]] = {
    "path": str,
    "total_updates": int,
    "dead_zone": lambda percent: float(percent) / 100,
}


def typed(event: StoredEvent) -> StoredEvent:
    for (topic, name), pattern in SENTENCES.items():
        if said := re.match(pattern, event.message, re.DOTALL):
            values = {key: VALUES[key](text) for key, text in said.groupdict().items()}
            return StoredEvent.of(event._replace(kind=topic), name, values)
    return event


def may_hide_a_fall(run: StoredRun, trial: StoredTrial) -> bool:
    """Format 1 stored a fall as `ended` if its last step was no training pair."""
    has_limits = any(channel.limit for channel in run.spec.channels)
    return run.format_version == 1 and has_limits and trial.outcome == Outcome.ENDED


def with_true_outcome(run: StoredRun, trial: StoredTrial) -> StoredTrial:
    if not may_hide_a_fall(run, trial):
        return trial
    limits = {f"state_{c.name}": c.limit for c in run.spec.channels if c.limit}
    last = run.ticks(list(limits), first_tick=trial.last_tick, last_tick=trial.last_tick)
    fell = any((np.abs(last[name]) >= limit).any() for name, limit in limits.items())
    return trial._replace(outcome=Outcome.FELL) if fell else trial


def without_unknown_states(run: StoredRun, ticks: Ticks) -> Ticks:
    """Format 1 stored them as zeros, like a pole that stands. `ticks` must have `mode`."""
    if run.format_version > 1:
        return ticks
    states = {name: column for name, column in ticks.items() if name.startswith("state_")}
    is_known = np.isin(ticks["mode"], list(TRIAL_MODES)) | np.any(list(states.values()), axis=0)
    return ticks | {name: np.where(is_known, column, np.nan) for name, column in states.items()}
