"""How hard the learner may push while its model is young."""

import math

import numpy as np

from controller.learning.stateful import Stateful
from controller.learning.swing.coordinates import TIME_UNIT_S

# It begins with a probe: pushes of these lengths, to and fro, which leave a free mass where it was.
PUSHES_S = (0.04, -0.08, 0.04, -0.08, 0.16, -0.08)
# They grow until the base moves at this speed, smoothed over this long, or the effort is full.
FIRST_EFFORT, PROBE_DOUBLING_S, STIRRED_SPEED, SPEED_SMOOTHING_S = 0.05, 0.1, 0.25, 0.03
# A weak motor has shown its power once the base has gone this far, or once its gain is this many
# times its standard deviation.
MOVED_DISTANCE, SURE_DEVIATIONS = 0.05, 2.0
SHORTEST_PROBE_S, LONGEST_PROBE_S = 0.45, 1.5
# Plans may then give the base this acceleration, in limits, and more as the model ages.
FIRST_ACCELERATION, ACCELERATION_DOUBLING_S = 0.7, 0.7


class Caution(Stateful):
    STATE = ("cap", "is_probing", "_is_stirred", "_age_s", "_probes", "_speed", "_distance")

    def __init__(self, period_s: float, largest_effort: float, base_limit: float) -> None:
        self._period_s, self._largest, self._base_limit = period_s, largest_effort, base_limit
        self.cap = FIRST_EFFORT * largest_effort
        self.is_probing, self._is_stirred, self._probes = True, False, 0
        self._age_s = self._speed = self._distance = 0.0

    @property
    def is_over(self) -> bool:
        return self.cap == self._largest and not self.is_probing

    @property
    def has_found_nothing(self) -> bool:
        return self.is_probing and self._age_s > LONGEST_PROBE_S

    def probe(self) -> float:
        """The next tick's effort."""
        ends_s = np.cumsum(np.abs(PUSHES_S))
        at = np.searchsorted(ends_s, (self._probes + 0.5) * self._period_s % ends_s[-1])
        self._probes += 1
        return math.copysign(self.cap, PUSHES_S[at])

    def relax(self, step: float, gain: float, gain_deviation: float) -> None:
        """After each tick that the model has learned from. `step` is how far the base went."""
        self._age_s += self._period_s
        grown = min(self.cap * 2 ** (self._period_s / PROBE_DOUBLING_S), self._largest)
        if not self.is_probing:
            allowed = FIRST_ACCELERATION * 2 ** (self._age_s / ACCELERATION_DOUBLING_S)
            safe = allowed * self._base_limit / (gain + gain_deviation)
            self.cap = min(grown, max(self.cap, safe))
            return
        self._distance += step
        speed = step * TIME_UNIT_S / self._period_s
        self._speed += (speed - self._speed) * self._period_s / (self._period_s + SPEED_SMOOTHING_S)
        self._is_stirred |= abs(self._speed) > STIRRED_SPEED
        self.cap = self.cap if self._is_stirred else grown
        has_power = abs(self._distance) > MOVED_DISTANCE or gain > SURE_DEVIATIONS * gain_deviation
        has_answered = self._is_stirred or (has_power and self.cap == self._largest)
        self.is_probing = self._age_s < SHORTEST_PROBE_S or not has_answered
