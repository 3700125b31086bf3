"""A run's running totals."""

import time
from dataclasses import dataclass, field
from typing import Any

from controller.runtime.histogram import Histogram
from controller.runtime.records import FAILURES, Outcome, Trial
from controller.runtime.success import SuccessCriterion
from plant_adapters.protocol import Sample

# Plant times are sums of floats, so 3,000 ticks of 0.02 s may fall a hair short of 60 s.
TIME_TOLERANCE_S = 1e-6


@dataclass
class Progress:
    criterion: SuccessCriterion
    total_updates: int = 0
    """Over the weights' whole life, not just this run."""
    ticks: int = 0
    missed_ticks: int = 0
    falls: int = 0
    recoveries: int = 0
    """How often non-finite weights have been replaced by good ones."""
    steps_in_falls: int = 0
    longest_trial_s: float = 0.0
    swing_up_s: float | None = None
    """From the start of the first trial until a learner had swung the pole up to stay."""
    elapsed_s: float = 0.0
    trial: Trial | None = None
    """The trial under way, or else the last one."""
    plant_problem: str | None = None
    lateness_us: Histogram = field(default_factory=Histogram)
    compute_us: Histogram = field(default_factory=Histogram)
    _start_s: float = 0.0
    _news: Sample | None = None
    """The last sample that did not merely repeat the one before."""

    @property
    def trials(self) -> int:
        return self.trial.number if self.trial else 0

    @property
    def running_trial(self) -> Trial | None:
        return self.trial if self.trial and self.trial.outcome is None else None

    @property
    def last_trial_failed(self) -> bool:
        return self.trial is not None and self.trial.outcome in FAILURES

    @property
    def state_age_s(self) -> float | None:
        return round((time.monotonic_ns() - self._news.due_ns) / 1e9, 3) if self._news else None

    @property
    def balanced_s(self) -> float:
        """How long the goal has been met, up to now or, until a reset, to the last trial's end."""
        return 0.0 if self.plant_problem or self.last_trial_failed else self.criterion.held_s

    def has_balanced_for(self, seconds: float) -> bool:
        return self.balanced_s > 0 and self.balanced_s >= seconds - TIME_TOLERANCE_S

    def balance(self, goal_s: float | None) -> dict[str, Any]:
        """Whether the goal has been met for `goal_s`, or for its usual time, and if not, why."""
        goal_s = goal_s or self.criterion.usual_s
        is_balanced, convergence = self.has_balanced_for(goal_s), self.criterion.convergence
        return {
            "balanced": is_balanced,
            "balanced_s": round(self.balanced_s, 6),
            "balanced_goal_s": goal_s,
            "not_balanced_because": None if is_balanced else self._shortfall(goal_s),
            "converged": convergence and convergence.converged,
            "gain_error_bound": convergence and convergence.margin,
        }

    def summary(self) -> dict[str, Any]:
        return {
            "ticks": self.ticks,
            "missed_ticks": self.missed_ticks,
            "trials": self.trials,
            "falls": self.falls,
            "longest_trial_s": round(self.longest_trial_s, 6),
            "swing_up_s": None if self.last_trial_failed else self.swing_up_s,
            "total_updates": self.total_updates,
            "recoveries": self.recoveries,
            "plant_problem": self.plant_problem,
            "lateness_us": self.lateness_us.summary(),
            "compute_us": self.compute_us.summary(),
        }

    def count_sample(self, sample: Sample) -> None:
        if self.ticks == 0:
            self._start_s = sample.time_s
        self.ticks += 1
        self.missed_ticks += sample.missed
        self.plant_problem = sample.problem
        if not (sample.disturbed and self._news and (sample.state == self._news.state).all()):
            self._news = sample
        self.elapsed_s = sample.time_s - self._start_s
        if trial := self.running_trial:
            trial.steps += 1
            duration_s = sample.time_s - trial.start_s
            self.criterion.count_step(sample, duration_s - trial.duration_s)
            trial.duration_s = duration_s
            self.longest_trial_s = max(self.longest_trial_s, trial.duration_s)

    def start_trial(self, sample: Sample) -> None:
        self.trial = Trial(self.trials + 1, self.ticks, sample.time_s)
        self.criterion.start_over()

    def end_trial(self, trial: Trial, outcome: Outcome) -> None:
        trial.outcome = outcome
        if outcome in FAILURES:
            self.criterion.held_s = 0.0
        if outcome is Outcome.FELL:
            self.falls += 1
            self.steps_in_falls += trial.steps

    def _shortfall(self, goal_s: float) -> str:
        if self.plant_problem or self.trial is None:
            return self.plant_problem or "No trial has begun."
        if self.last_trial_failed:
            ending = "fall" if self.trial.outcome is Outcome.FELL else "fault"
            return f"The last trial ended in a {ending}."
        so_far = f"The goal has been met for {self.balanced_s:.2f} s, of {goal_s:g} s."
        return self.criterion.shortfall or so_far
