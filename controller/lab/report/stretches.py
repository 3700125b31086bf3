"""Parts of a run to look at closely: trials, and the seconds around faults."""

from typing import NamedTuple

import numpy as np

from controller.lab.report.digest import Digest, Fault, plottable
from controller.learning.protocol import Matrix
from controller.storage.segment_reader import quoted
from controller.storage.telemetry_migration import without_unknown_states
from controller.storage.telemetry_reader import StoredRun, StoredTrial
from plant_adapters.protocol import PlantSpec, Vector

MOST_CHANNELS, MOST_ACTIONS = 8, 4
MOST_POINTS = 3000
BANDS = 300
OPENING_S, LONG_TRIAL_S = 10.0, 30.0
BEFORE_FAULT_S, AFTER_FAULT_S = 5.0, 1.0


class Stretch(NamedTuple):
    title: str
    time_s: Vector
    low: Matrix
    """A row for each signal."""
    high: Matrix | None = None
    """If set, each point stands for many ticks, which lie between `low` and this."""


def signals_of(spec: PlantSpec) -> list[str]:
    return [
        *(f"state_{channel.name}" for channel in spec.channels[:MOST_CHANNELS]),
        *(f"applied_{action.name}" for action in spec.actions[:MOST_ACTIONS]),
    ]


def trial_stretches(digest: Digest) -> list[Stretch]:
    """The first, best and last trials. A long one is shown twice: its opening, and all of it."""
    if not (best := digest.history.best):
        return []
    roles: dict[StoredTrial, list[str]] = {}
    for role, trial in (
        ("first", digest.trials[0]),
        ("best", best),
        ("last", digest.trials[-1]),
    ):
        roles.setdefault(trial, []).append(role)

    stretches = []
    for trial, names in roles.items():
        title = f"Trial {trial.number} ({trial.outcome})\n{' and '.join(names[-2:])}"
        ticks = range(max(trial.first_tick, digest.span.start), trial.last_tick + 1)
        if trial.duration_s > LONG_TRIAL_S and trial.first_tick in digest.span:
            opening = ticks[: round(OPENING_S / digest.run.spec.period_s)]
            stretches.append(_read(digest.run, f"{title}, opening", opening, trial.start_s))
            title += ", whole"
        stretches.append(_read(digest.run, title, ticks, trial.start_s))
    return stretches


def fault_stretch(digest: Digest, number: int, fault: Fault) -> Stretch:
    period_s = digest.run.spec.period_s
    before, after = round(BEFORE_FAULT_S / period_s), round(AFTER_FAULT_S / period_s)
    ticks = range(fault.tick - before, fault.tick + after + 1)
    time_s = digest.time_of(fault.tick)
    return _read(digest.run, f"Fault {number}, at {time_s:,.2f} s", ticks, time_s)


def _read(run: StoredRun, title: str, ticks: range, zero_s: float) -> Stretch:
    signals = signals_of(run.spec)
    if len(ticks) <= MOST_POINTS:
        columns = ["time_s", *signals, "mode"]
        read = run.ticks(columns, first_tick=ticks.start, last_tick=ticks.stop - 1)
        values = plottable(np.array(list(without_unknown_states(run, read).values())))
        return Stretch(title, values[0] - zero_s, values[1:-1])
    edges = np.linspace(ticks.start, ticks.stop, BANDS + 1, dtype=int).tolist()
    extremes = [f"{function}({quoted(name)})" for name in signals for function in ("min", "max")]
    rows = list(run.aggregate(["avg(time_s)", *extremes], edges))
    values = plottable(np.array(rows, float).reshape(-1, 2 + len(extremes)).T)
    return Stretch(title, values[1] - zero_s, values[2::2], values[3::2])
