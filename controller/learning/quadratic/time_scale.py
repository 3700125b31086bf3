"""How quick the plant is. The learner's constants are times on a cart-pole, and follow this."""

import numpy as np

from controller.learning.quadratic.tuning import TUNING, Tuning
from controller.learning.stateful import Stateful
from plant_adapters.protocol import PlantSpec, Vector

# The motion asked for falls a little with each doubling, in case the actuator is weak.
WEAK_ACTUATOR_POWER = 0.25


class TimeScale(Stateful):
    """Finds how many ticks of this plant match one of a cart-pole at 50 Hz: its `oversampling`.

    That starts at 1, and doubles for as long as exploration has hardly moved the plant. It halves
    if a later trial shows the plant to be far quicker, as when the first had no power.
    """

    STATE = ("oversampling", "_is_measured", "is_timing", "_ticks", "_origin", "_moved")

    def __init__(self, sensors: int) -> None:
        self.oversampling = 1
        self._is_measured = self.is_timing = False
        self._ticks = 0
        self._origin: Vector = np.zeros(sensors)
        self._moved: Vector = np.zeros(sensors)

    @property
    def is_in_open_loop(self) -> bool:
        """Feedback would hide how far the plant moves."""
        return self.is_timing and not self._is_measured

    def tick_s(self, spec: PlantSpec, tuning: Tuning) -> float:
        """How long one of this plant's ticks counts for, against the constants."""
        if spec.positions_only:
            return tuning.longest_tick_s / self.oversampling
        return spec.period_s if spec.reports_cost else min(spec.period_s, tuning.longest_tick_s)

    def start_trial(self, sensed: Vector) -> None:
        self._origin, self._ticks, self.is_timing = sensed.copy(), 0, True
        self._moved = np.zeros_like(sensed)

    def count_step(self, sensed: Vector) -> None:
        """Only while it `is_timing`."""
        self._ticks += 1
        ticks = self._ticks / self.oversampling
        # Smoothed, so that noise does not pass for motion.
        self._moved += (sensed - self._origin - self._moved) / (2 * self.oversampling)
        if abs(self._moved).max() > TUNING.clear_motion / self.oversampling**WEAK_ACTUATOR_POWER:
            if self._is_measured and ticks < TUNING.quickest_motion_ticks:
                self.oversampling = max(1, self.oversampling // 2)
            self._is_measured, self.is_timing = True, False
        elif ticks >= TUNING.slowest_motion_ticks and self._ticks >= TUNING.first_doubling_ticks:
            self.is_timing = not self._is_measured and self.oversampling < TUNING.most_oversampling
            self._is_measured = not self.is_timing
            self.oversampling *= 2 if self.is_timing else 1
