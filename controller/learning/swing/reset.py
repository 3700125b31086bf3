"""`reset = "learned"`: hdp-swing stands the pole up for another learner."""

import math
from dataclasses import replace

import numpy as np

from controller.learning.swing.events import SwingEvent
from controller.learning.swing.learner import HdpSwing, SwingSettings
from plant_adapters.protocol import Phase, Plant, Sample, Vector

# The pole is handed over once the cost to go, averaged over this long, is this low.
SETTLING_S, SETTLED_VALUE = 0.3, 0.3
# On a noisy plant it never is, so the bar rises with the time that the pole has been held.
PATIENCE_S = 1.0
OPTIONAL_PARTS = ("guarded_limits", "kick", "kickable_rates")


class LearnedReset:
    """Wraps a plant whose trials start from hanging, and shows one whose trials start upright.

    Only samples come out of it, so the other learner gets nothing of the model in here.
    """

    def __init__(self, plant: Plant, rng: np.random.Generator) -> None:
        self.plant, self._rng = plant, rng
        self.spec = replace(plant.spec, swings_up=False)
        self._swinger = HdpSwing(SwingSettings(), plant.spec, rng)
        vars(self).update({at: getattr(plant, at) for at in OPTIONAL_PARTS if hasattr(plant, at)})
        self._is_running = self._is_handed_over = self._may_learn = False
        self._swinging_s = self._held_s = 0.0
        self._mean_value = math.inf

    async def open(self) -> None:
        await self.plant.open()

    async def next_sample(self) -> Sample:
        sample = await self.plant.next_sample()
        was_running, self._is_running = self._is_running, sample.phase is Phase.RUNNING
        if sample.fault_was_hidden:
            self._swinger = HdpSwing(SwingSettings(), self.plant.spec, self._rng)
        if not self._is_running:
            was_in_trial = self._take_back()
            return sample if was_in_trial else replace(sample, phase=Phase.RESETTING)
        if not was_running:
            self._swinger.start_trial()
        self._swinger.observe(sample)

        if self._is_handed_over:
            if self.spec.is_upright(sample.state) and not self._swinger.is_nearing_limit:
                return sample
            self._take_back()
            return replace(sample, phase=Phase.FELL)
        if self._mean_value < SETTLED_VALUE * (1 + self._held_s / PATIENCE_S):
            self._is_handed_over = self.spec.is_upright(sample.state)
        if self._is_handed_over:
            return sample
        self._swinging_s += self.spec.period_s * (1 + sample.missed)
        if self._swinging_s > (timeout_s := self.spec.swing_up_timeout_s):
            self.safe_stop()
            sample = replace(sample, fault=SwingEvent.TIMED_OUT(timeout_s=timeout_s))
        return replace(sample, phase=Phase.RESETTING, activity="swinging up")

    def drive(self, action: Vector) -> None:
        self.plant.drive(action)
        if self._may_learn:  # Only now, so that it adds nothing to the latency.
            self._may_learn = False
            self._swinger.learn()

    def reset_action(self) -> Vector:
        if not self._is_running:
            return self.plant.reset_action()
        swinger, period_s = self._swinger, self.spec.period_s
        action, self._may_learn = swinger.act(explore=True), True
        if swinger.is_balancing:
            mean = self._mean_value if self._held_s else 2 * SETTLED_VALUE + swinger.cost_to_go
            self._mean_value = mean + period_s / SETTLING_S * (swinger.cost_to_go - mean)
            self._held_s += period_s
        else:
            self._held_s, self._mean_value = 0.0, math.inf
        return action

    def safe_stop(self) -> None:
        self.plant.safe_stop()
        self._take_back()
        self._is_running = self._may_learn = False

    async def close(self) -> None:
        await self.plant.close()

    def _take_back(self) -> bool:
        """Returns whether the other learner had the pole."""
        was_handed_over, self._is_handed_over = self._is_handed_over, False
        self._swinging_s, self._held_s, self._mean_value = 0.0, 0.0, math.inf
        return was_handed_over
