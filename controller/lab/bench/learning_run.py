"""One run of a benchmark, through the real loop: learn to balance, learn on, then run frozen."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from controller.lab.evaluate import Prepare, Score, pooled_rms, score_one_start
from controller.learning.protocol import Arrays, Learner
from controller.runtime.loop import ControlLoop
from controller.runtime.records import FAILURES, Listener, Trial
from plant_adapters.errors import AdhdpError
from plant_adapters.protocol import Plant

LONGEST_WAIT_S, FEWEST_TICKS_WAITED = 3600.0, 18_000


@dataclass(frozen=True)
class Goal:
    trial_ticks: int
    """A run succeeds once a trial has held the goal for this long."""
    most_trials: int = 200
    """It fails once this many have ended sooner."""
    later_ticks: int = 0
    """How long learning then stays on."""
    frozen_starts: int = 0
    """New starts, each of `trial_ticks`, with the weights as they were at the success."""
    count_from_s: float = 0.0
    """Neither ticks nor falls count before this plant time, which may be that of a change."""
    rearms: int = 0
    """Faults to clear, as an operator would, before one fails the run."""


@dataclass
class RunResult:
    succeeded: bool = False
    failure: str | None = None
    """Why it never succeeded, or the fault that cut it short afterwards."""
    falls: int = 0
    """Before the success. A trial that a fault ends counts as one."""
    steps_in_falls: int = 0
    plant_s: float | None = None
    """From the start of the first trial to that of the successful one, after any swing-up."""
    later_falls: int = 0
    fall_times_s: list[float] = field(default_factory=list)
    """Of every fall, on the plant's clock, whether it counts or not."""
    faults: list[str] = field(default_factory=list)
    frozen_held: list[bool] = field(default_factory=list)
    rms_angle_deg: float | None = None
    """Over the frozen starts, if the plant has a channel `theta`."""
    rms_effort: float | None = None
    ticks: int = 0
    cpu_s: float = 0.0
    """For those ticks, the plant's simulation included. Neither covers the frozen starts."""


def measure(
    build: Callable[[], tuple[Plant, Learner]],
    goal: Goal,
    observers: Sequence[Listener] = (),
    prepare: Prepare | None = None,
) -> RunResult:
    """`build` gives a new plant and learner each time. The observers see no frozen start."""
    loop = ControlLoop(*build())
    if prepare:
        prepare(loop)
    judge = _Judge(loop, goal)
    loop.listeners += [judge, *observers]
    loop.arm()
    result, started_s = judge.result, time.thread_time()
    try:
        asyncio.run(loop.run(judge.is_over))
    except (ArithmeticError, ValueError) as error:
        result.failure = f"The run raised {type(error).__name__}: {error}"
    result.ticks, result.cpu_s = loop.progress.ticks, time.thread_time() - started_s
    if judge.weights is None:
        result.frozen_held = [False] * goal.frozen_starts
    else:
        _run_frozen(build, judge.weights, goal, result, prepare)
    return result


class _Judge(Listener):
    def __init__(self, loop: ControlLoop, goal: Goal) -> None:
        self.result = RunResult()
        self.weights: Arrays | None = None
        """As they were at the success."""
        self._loop, self._goal = loop, goal
        self._patience_s = max(LONGEST_WAIT_S, FEWEST_TICKS_WAITED * loop.plant.spec.period_s)
        self._first_tick: int | None = None
        self._first_s = self._idle_since_s = 0.0
        self._last_tick = math.inf
        self._short_trials = self._longest_ticks = 0

    def on_trial(self, trial: Trial) -> None:
        result, has_fallen = self.result, trial.outcome in FAILURES
        self._idle_since_s = self._loop.progress.elapsed_s
        if has_fallen:
            result.fall_times_s.append(round(trial.start_s + trial.duration_s, 6))
        if result.succeeded:
            result.later_falls += has_fallen
        elif self._first_tick is not None:
            ticks = self._counted_ticks(trial)
            if not has_fallen and self._has_held(trial):
                self._succeed(trial)
                return
            self._short_trials += 1
            self._longest_ticks = max(self._longest_ticks, ticks)
            result.falls += has_fallen
            result.steps_in_falls += has_fallen * ticks

    def is_over(self) -> bool:
        loop, goal, result = self._loop, self._goal, self.result
        progress, trial = loop.progress, loop.progress.running_trial
        if fault := loop.supervisor.fault:
            self._meet(fault)
        elif trial and not result.succeeded:
            if self._first_tick is None and progress.elapsed_s >= goal.count_from_s:
                self._first_tick, self._first_s = progress.ticks, trial.start_s + trial.duration_s
            if self._has_held(trial):
                self._succeed(trial)
            elif trial.duration_s - progress.balanced_s > self._patience_s:
                shortfall = progress.criterion.shortfall or ""
                result.failure = f"No fall, but no balance either. {shortfall}"
        elif not trial and progress.elapsed_s - self._idle_since_s > self._patience_s:
            result.failure = f"No trial started within {self._patience_s:g} s."
        elif self._short_trials >= goal.most_trials:
            result.failure = (
                f"None of {goal.most_trials} trials held the goal for {goal.trial_ticks} ticks. "
                f"{result.falls} ended in a fall, and the longest lasted {self._longest_ticks}."
            )
        return result.failure is not None or progress.ticks >= self._last_tick

    def _has_held(self, trial: Trial) -> bool:
        progress, period_s = self._loop.progress, self._loop.plant.spec.period_s
        held_ticks = round(progress.balanced_s / period_s)
        return min(self._counted_ticks(trial), held_ticks) >= self._goal.trial_ticks

    def _counted_ticks(self, trial: Trial) -> int:
        if self._first_tick is None:
            return 0
        return min(trial.steps, self._loop.progress.ticks - self._first_tick)

    def _succeed(self, trial: Trial) -> None:
        self.result.succeeded = True
        swung_s = trial.duration_s - self._loop.progress.balanced_s
        start_s = trial.start_s + swung_s * self._loop.plant.spec.swings_up
        self.result.plant_s = round(max(0.0, start_s - self._first_s), 6)
        self.weights = self._loop.learner.snapshot()
        self._last_tick = self._loop.progress.ticks + self._goal.later_ticks

    def _meet(self, fault: str) -> None:
        if len(self.result.faults) >= self._goal.rearms:
            self.result.failure = f"Fault: {fault}"
            return
        try:
            self._loop.arm()
        except AdhdpError:
            # A cause that passes is gone by the next sample.
            if self._loop.progress.elapsed_s - self._idle_since_s > self._patience_s:
                self.result.failure = f"Fault: {fault}"
        else:
            self.result.faults.append(fault)


def _run_frozen(
    build: Callable[[], tuple[Plant, Learner]],
    weights: Arrays,
    goal: Goal,
    result: RunResult,
    prepare: Prepare | None,
) -> None:
    scores: list[Score] = []
    for _ in range(goal.frozen_starts):
        plant, learner = build()
        learner.restore(weights)
        try:
            scores.append(
                score_one_start(plant, learner, goal.trial_ticks * plant.spec.period_s, prepare)
            )
        except AdhdpError:
            result.frozen_held.append(False)
        else:
            result.frozen_held.append(scores[-1].held)
    if scores:
        rms, actions = pooled_rms(scores), plant.spec.actions
        result.rms_angle_deg = math.degrees(rms["theta"]) if "theta" in rms else None
        result.rms_effort = math.hypot(*(rms[a.name] for a in actions)) / math.sqrt(len(actions))
