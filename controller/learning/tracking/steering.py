"""What the servo adds to the command within one trial: a shaped move, and integral action."""

import numpy as np

from controller.learning.protocol import Matrix
from controller.learning.tracking.design import SHAPING_LAGS, Design
from plant_adapters.protocol import Vector


class Steering:
    """It starts from zero, where it adds nothing. Goals are vectors over all the channels."""

    def __init__(self, channels: int) -> None:
        self._ramp: Vector = np.zeros(channels)
        self._lags: Matrix = np.zeros((SHAPING_LAGS, channels))
        self.expected: Vector = np.zeros(channels)
        """Where the shaped goal should have brought each channel by now."""
        self._mean_step: Vector | None = None

    def toward(
        self, target: Vector, goals: list[int], design: Design, step: Vector | None
    ) -> Vector:
        """`step` is [z, s′], or None if it does not show the plant's own response.

        The steps are averaged, and not their errors, so that new gains bring no bump.
        """
        if step is not None:
            mean = np.zeros_like(step) if self._mean_step is None else self._mean_step
            self._mean_step = mean + design.integral_share * (step - mean)
        speed = design.top_speed
        self._ramp[goals] += np.minimum(np.maximum(target - self._ramp[goals], -speed), speed)
        shaped, share = self._ramp, design.shaping_share
        for lag in self._lags:
            lag += share * (shaped - lag)
            shaped = lag
        self.expected += (shaped - self.expected) / design.delay_ticks
        error = 0.0 if self._mean_step is None else design.standing_error.dot(self._mean_step)
        offset: Vector = design.feedforward.dot(shaped[goals] - error)
        return offset

    def in_place(self, gains: Matrix) -> Vector:
        """Holds the plant where it has lately been, under any gains."""
        actions, size = gains.shape
        if (mean := self._mean_step) is None:
            return np.zeros(actions)
        offset: Vector = mean[:actions] - gains.dot(mean[actions : actions + size])
        return offset
