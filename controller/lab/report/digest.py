"""The numbers of a whole run. SQLite does the sums, so a long run takes no more memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from controller.lab.trial_history import TrialHistory
from controller.learning.protocol import Matrix
from controller.runtime.events import ModeEvent
from controller.runtime.supervisor import Mode
from controller.storage.events import RollbackEvent
from controller.storage.telemetry_reader import StoredEvent, StoredRun, no_ticks_in
from plant_adapters.protocol import Vector

TICKS_A_QUERY = 50_000
COURSE_POINTS = 120
FEWEST_TICKS_A_POINT = 10
# An event carries the last tick that was complete, which trails the tick that caused it.
EVENT_LAG_TICKS = 3
IS_FROZEN = f"CASE mode WHEN {Mode.FROZEN:d} THEN 1 WHEN {Mode.LEARNING:d} THEN 0 END"


class Course(NamedTuple):
    """Means over stretches that lengthen as the run goes on. NaN where nothing was appraised."""

    time_s: Vector
    utility_per_s: Vector
    rms_bellman_error: Vector
    frozen_share: Vector


class Fault(NamedTuple):
    tick: int
    message: str


class Durations(Counter[int]):
    """How many ticks took each number of microseconds."""

    def add(self, values_us: NDArray[np.int64]) -> None:
        distinct, counts = np.unique(values_us, return_counts=True)
        self.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))

    def percentile(self, share: float) -> int:
        values, counts = list(self), list(self.values())
        return int(np.percentile(values, share, weights=counts, method="inverted_cdf"))


@dataclass
class Scan:
    """What only a look at every tick can tell."""

    ticks: int = 0
    missed_ticks: int = 0
    learning_ticks: int = 0
    frozen_ticks: int = 0
    lateness_us: Durations = field(default_factory=Durations)
    compute_us: Durations = field(default_factory=Durations)
    fault_ticks: list[int] = field(default_factory=list)


class Digest:
    def __init__(self, run: StoredRun) -> None:
        self.run = run
        # In this order: a live run goes on, and each must cover those before it.
        self.summary = run.summary()
        self.history = history = TrialHistory(run)
        history.catch_up()
        self.span, self.events = run.span(), run.events(routine=False)
        if not self.span:
            raise no_ticks_in(run)
        self.start_s, self.end_s = self.time_of(self.span[0]), self.time_of(self.span[-1])
        self.scan = _scan(run, self.span)
        self.faults = _explained(self.scan.fault_ticks, self.events)
        self.course = _course(run, self.span)
        self.trials, self.falls = history.trials, history.falls
        self.frozen_shares = self._frozen_shares()
        self.rollbacks = sum(event.is_a(RollbackEvent.ROLLED_BACK) for event in self.events)
        self.absent_ticks = self.span[-1] - self.scan.ticks

    @property
    def was_always_frozen(self) -> bool:
        return self.scan.frozen_ticks > 0 and not (self.scan.learning_ticks or self.absent_ticks)

    def time_of(self, tick: int) -> float:
        return float(self.run.ticks(["time_s"], first_tick=tick, last_tick=tick)["time_s"].sum())

    def _frozen_shares(self) -> Vector:
        """Of each trial's ticks."""
        if not self.scan.frozen_ticks:
            return np.zeros(len(self.trials))
        edges = [*(trial.first_tick for trial in self.trials), self.span.stop]
        shares: Vector = _means(self.run, [IS_FROZEN], edges)[0]
        return shares


def _scan(run: StoredRun, span: range) -> Scan:
    # One string of numbers crosses into Python several times faster than its rows would.
    lists = [f"group_concat({name})" for name in ("lateness_us", "compute_us")]
    lists.append(f"group_concat(tick) FILTER (WHERE mode = {Mode.FAULT:d})")
    scan, last_at_fault = Scan(), -1
    edges = [*span[::TICKS_A_QUERY], span.stop]
    sums = ["sum(missed)", f"sum(mode = {Mode.LEARNING:d})", f"sum(mode = {Mode.FROZEN:d})"]
    for _, missed, learning, frozen, *texts in run.aggregate([*sums, *lists], edges):
        lateness, compute, at_fault = (np.fromstring(t or "", np.int64, sep=",") for t in texts)
        scan.ticks += len(lateness)
        scan.missed_ticks += missed
        scan.learning_ticks += learning
        scan.frozen_ticks += frozen
        scan.lateness_us.add(lateness)
        scan.compute_us.add(compute)
        scan.fault_ticks += at_fault[np.diff(at_fault, prepend=last_at_fault) > 1].tolist()
        last_at_fault = int(at_fault.max(initial=last_at_fault))
    return scan


def _explained(fault_ticks: list[int], events: list[StoredEvent]) -> list[Fault]:
    causes = {e.tick: e.message for e in events if e.is_a(ModeEvent.FAULT, ModeEvent.PLANT_ABSENT)}
    faults = []
    for tick in fault_ticks:
        near = filter(None, map(causes.get, range(tick, tick - EVENT_LAG_TICKS - 1, -1)))
        faults.append(Fault(tick, next(near, "Its cause is not in the stored log.")))
    return faults


def _course(run: StoredRun, span: range) -> Course:
    offsets = np.geomspace(FEWEST_TICKS_A_POINT, len(span), COURSE_POINTS) // FEWEST_TICKS_A_POINT
    starts = np.unique([0, *offsets[:-1].astype(int) * FEWEST_TICKS_A_POINT])
    edges = [*(span.start + starts[starts < len(span)]).tolist(), span.stop]
    time_s, utility, square, frozen_share = _means(
        run, ["time_s", "utility", "bellman_error * bellman_error", IS_FROZEN], edges
    )
    return Course(time_s, utility / run.spec.period_s, np.sqrt(square), frozen_share)


def _means(run: StoredRun, expressions: Sequence[str], edges: Sequence[int]) -> Matrix:
    """A row for each expression, and a column for each stretch between edges."""
    sums = np.zeros((len(edges) - 1, 2 * len(expressions)))
    parts = [f"{function}({part})" for part in expressions for function in ("total", "count")]
    with np.errstate(invalid="ignore", over="ignore"):
        for index, *values in run.aggregate(parts, edges):
            sums[index] += np.array(values, float)
        means: Matrix = (sums[:, ::2] / sums[:, 1::2]).T
    return plottable(means)


def plottable(values: Matrix) -> Matrix:
    """A diverging run leaves numbers that no axis can hold."""
    return np.where(np.abs(values) < 1e100, values, np.nan)
