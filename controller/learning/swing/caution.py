"""How hard the learner may push while its model is young."""

import math

import numpy as np

from controller.learning.stateful import Stateful

# It begins with a probe: pushes of these lengths, to and fro, which leave a free mass where it was.
PUSHES_S = (0.04, -0.08, 0.04, -0.08, 0.16, -0.08)
# They grow until the base moves at this speed, or the effort is full.
FIRST_EFFORT, PROBE_DOUBLING_S, STIRRED_SPEED = 0.05, 0.1, 0.3
# The probe is over once the motor's gain is this many times its standard deviation.
SHORTEST_PROBE_S, LONGEST_PROBE_S, SURE_DEVIATIONS = 0.45, 1.2, 3.0
# Plans may then give the base this acceleration, in limits, and more as the model ages.
FIRST_ACCELERATION, ACCELERATION_DOUBLING_S = 0.7, 0.7


class Caution(Stateful):
    STATE = ("cap", "is_probing", "_is_stirred", "_age_s", "_probes")

    def __init__(self, period_s: float, largest_effort: float, base_limit: float) -> None:
        self._period_s, self._largest, self._base_limit = period_s, largest_effort, base_limit
        self.cap = FIRST_EFFORT * largest_effort
        self.is_probing, self._is_stirred, self._age_s = True, False, 0.0
        self._probes = 0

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

    def relax(self, base_speed: float, gain: float, gain_deviation: float) -> None:
        """After each step that the model has learned from."""
        self._age_s += self._period_s
        grown = min(self.cap * 2 ** (self._period_s / PROBE_DOUBLING_S), self._largest)
        if self.is_probing:
            self._is_stirred |= abs(base_speed) > STIRRED_SPEED
            self.cap = self.cap if self._is_stirred else grown
            is_tried = self._is_stirred or self.cap == self._largest
            is_sure = self._age_s >= SHORTEST_PROBE_S and gain > SURE_DEVIATIONS * gain_deviation
            self.is_probing = not (is_tried and is_sure)
        else:
            allowed = FIRST_ACCELERATION * 2 ** (self._age_s / ACCELERATION_DOUBLING_S)
            self.cap = min(
                grown, max(self.cap, allowed * self._base_limit / (gain + gain_deviation))
            )
