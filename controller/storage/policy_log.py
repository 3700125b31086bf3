"""Records the policy in telemetry as it changes, so that a run can be analysed by itself."""

from collections.abc import Callable

from controller.learning.policy import Exportable, QuadraticCost
from controller.learning.tracking.export import with_integral_action
from controller.runtime.loop import ControlLoop
from controller.runtime.records import Listener, Tick
from controller.storage.telemetry_records import StoredPolicy

# Gains move fastest at first, so the gap between records is a share of the steps so far.
GAP_SHARE = 0.05
SHORTEST_GAP_STEPS, LONGEST_GAP_STEPS = 10, 3000


class PolicyLog(Listener):
    def __init__(
        self,
        loop: ControlLoop,
        store: Callable[[StoredPolicy], None],
        has_converged: Callable[[], bool | None],
    ) -> None:
        self._loop, self._store, self._has_converged = loop, store, has_converged
        self._steps = self._due_steps = 0
        self._last_step: Tick | None = None

    def on_tick(self, tick: Tick) -> None:
        if tick.appraisal:
            self._steps, self._last_step = self._steps + 1, tick
            if self._steps >= self._due_steps:
                self.record()

    def record(self) -> None:
        learner, progress, tick = self._loop.learner, self._loop.progress, self._last_step
        gap = min(max(SHORTEST_GAP_STEPS, round(GAP_SHARE * self._steps)), LONGEST_GAP_STEPS)
        self._due_steps = self._steps + gap
        if not (tick and isinstance(learner, Exportable)):
            return
        policy, design = learner.policy(), self._loop.servo.usable_design(explore=False)
        self._store(
            StoredPolicy(
                tick.number,
                tick.sample.time_s,
                progress.total_updates,
                with_integral_action(policy, design) if design else policy,
                learner.stage_cost() if isinstance(learner, QuadraticCost) else None,
                len(design.reach) if design else 0,
                self._has_converged(),
            )
        )
