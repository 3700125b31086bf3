"""A stored run's trials, and which was best, as the report and the dashboard both tell it."""

import math
from collections import defaultdict

from controller.runtime.records import Outcome
from controller.storage.telemetry_migration import with_true_outcome
from controller.storage.telemetry_reader import StoredRun, StoredTrial
from controller.storage.telemetry_records import UNFINISHED

# Episodes that a time limit ends differ by a missed tick or two.
FULL_LENGTH = 0.98


class TrialHistory:
    def __init__(self, run: StoredRun) -> None:
        self.trials: list[StoredTrial] = []
        self.last_tick = 0
        self._run = run
        self._cost_sums: dict[int, float] = defaultdict(float)
        self._costed_ticks: dict[int, int] = defaultdict(int)

    def catch_up(self) -> None:
        """Reads only what has been stored since the last call."""
        run, seen = self._run, self.last_tick
        # The tick is read first, so that whatever is stored meanwhile is found next time.
        newest = int(run.newest(1, ["tick"])["tick"].max(initial=seen))
        finished = [trial for trial in self.trials if trial.outcome != UNFINISHED]
        fresh = run.trials(finished[-1].number if finished else 0, seen)
        fresh = [with_true_outcome(run, trial) for trial in fresh]
        if run.spec.reports_cost and newest > seen:
            starts = [trial.first_tick for trial in fresh if seen + 1 < trial.first_tick <= newest]
            self._add_costs([seen + 1, *starts, newest + 1])
        self.trials, self.last_tick = finished + fresh, newest

    @property
    def falls(self) -> list[StoredTrial]:
        return [trial for trial in self.trials if trial.outcome == Outcome.FELL]

    @property
    def is_judged_by_cost(self) -> bool:
        """Otherwise a longer trial is a better one."""
        return self._run.spec.reports_cost and not self.falls

    @property
    def longest(self) -> StoredTrial | None:
        """The first of those that are equal to within half a tick."""
        least_s = self._longest_s - self._run.spec.period_s / 2
        return next((trial for trial in self.trials if trial.duration_s >= least_s), None)

    @property
    def best(self) -> StoredTrial | None:
        if not self.is_judged_by_cost:
            return self.longest
        least_s = FULL_LENGTH * self._longest_s
        whole = [trial for trial in self.trials if trial.duration_s >= least_s]
        costed = [trial for trial in whole if math.isfinite(self.cost_per_s(trial))]
        return min(costed, key=self.cost_per_s, default=self.longest)

    def cost_per_s(self, trial: StoredTrial) -> float:
        """Its mean. NaN unless the plant reports its cost."""
        seconds = self._costed_ticks.get(trial.number, 0) * self._run.spec.period_s
        return self._cost_sums[trial.number] / seconds if seconds else math.nan

    @property
    def _longest_s(self) -> float:
        return max((trial.duration_s for trial in self.trials), default=0.0)

    def _add_costs(self, edges: list[int]) -> None:
        # All are read before any is added, so that a read which fails can be tried again.
        rows = list(self._run.aggregate(["max(trial)", "total(utility)", "count(utility)"], edges))
        for _, number, total, ticks in rows:
            self._cost_sums[number] += math.nan if total is None else total
            self._costed_ticks[number] += ticks
