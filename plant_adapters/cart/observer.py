"""The state as resets and limits see it: filtered along the model, so with no lag.

None of it reaches a learner, whose velocities are plain differences.
"""

import math

from plant_adapters.cart.calibration import Calibration
from plant_adapters.cart.model import State

# How wrong the model's acceleration may be, and for how long at a time.
CART_DOUBT_M_S2, POLE_DOUBT_M_S2, DOUBT_S = 2.0, 1.2, 0.02
# In ω; a pole that falls from the top reaches 2. Unbounded, the filter can lock on to an alias.
FASTEST_SPIN = 4.0


class Observer:
    """A critically damped α–β filter on the cart and one on the pole, as quick as noise allows."""

    def __init__(self, calibration: Calibration, state: State) -> None:
        self.state = state
        self._model = model = calibration.model
        self._cart_ratio = CART_DOUBT_M_S2 / calibration.position_noise_m
        self._pole_ratio = POLE_DOUBT_M_S2 / model.pole_length_m / calibration.angle_noise_rad

    def update(self, effort: float, step_s: float, x: float | None, theta: float | None) -> None:
        """With None for a reading, the model carries that part on."""
        position, speed, angle, spin = self._model.after(self.state, effort, step_s)
        if x is not None:
            memory, miss = _memory(self._cart_ratio, step_s), x - position
            jolt = (1 - memory) ** 2 * miss / step_s
            position, speed = x - memory**2 * miss, speed + jolt
            # What moved the cart swung the pole too, as far as it is not noise.
            swing = -(1 - memory) * math.cos(angle) / self._model.pole_length_m
            angle, spin = angle + swing * (1 - memory**2) * miss, spin + swing * jolt
        if theta is not None:
            memory = _memory(self._pole_ratio, step_s)
            miss = math.remainder(theta - angle, math.tau)
            angle, spin = theta - memory**2 * miss, spin + (1 - memory) ** 2 * miss / step_s
        fastest = FASTEST_SPIN * self._model.pole_omega_rad_s
        spin = max(-fastest, min(fastest, spin))
        self.state = State(position, speed, math.remainder(angle, math.tau), spin)


def _memory(doubt_over_noise: float, step_s: float) -> float:
    """The share of an error that outlasts one step, at a Kalman filter's bandwidth."""
    bandwidth_per_s: float = (doubt_over_noise**2 * DOUBT_S / step_s) ** 0.25
    return math.exp(-bandwidth_per_s * step_s)
