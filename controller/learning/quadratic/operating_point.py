"""Keeps a goal's offset out of the fit."""

import numpy as np

from controller.learning.quadratic.bands import share_per_tick
from plant_adapters.protocol import Vector

TIME_CONSTANT_S = 0.5


class OperatingPoint:
    """Far from zero, every step is nearly the same one, and the fit would take friction or a
    drifting bias for an effect of being there. So a slow mean of the steps is taken off them. That
    mean is a blend of true steps, so the fit still sees the plant's true dynamics.
    """

    def __init__(self, size: int, period_s: float) -> None:
        self._share = share_per_tick(TIME_CONSTANT_S, period_s)
        self._mean = np.zeros(size)
        self.at_zero: Vector | None = None
        """The step [z, s′] from zero, where the bias alone acts. None while there is no goal."""
        self.is_moving = False

    def reset(self) -> None:
        self._mean.fill(0.0)

    def subtract(self, step: Vector, state: Vector) -> tuple[Vector, Vector]:
        if self.at_zero is None:
            return step, state
        both = np.concatenate((step, state))
        self._mean += self._share * (both - self.at_zero - self._mean)
        both -= self._mean
        return both[: len(step)], both[len(step) :]
