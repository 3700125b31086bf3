"""The model: accelerations as weighted sums of features.

The motor drives one position: the base's (a cart or an arm), or with no base the pole's own. Its
acceleration is such a sum over 1 + ρ sin²θ. A pole on a base has a sum of its own, in which the
base's acceleration is one more function of the motion.

A state is the positions and then their speeds. A point is a state and then an effort.
"""

import math
from typing import Any

import numpy as np

from controller.learning.protocol import Matrix
from controller.learning.swing.features import (
    BASE,
    DRIVEN_POLE,
    MOTIONS,
    POLE_ON_BASE,
    SHAPES,
    Columns,
    Factors,
)
from plant_adapters.protocol import Vector

# Slopes are taken over these distances, so that dry friction counts as it does on average.
POSITION_NUDGE, WIDE_NUDGE = 0.05, 0.2
# The coefficient of a in a carried pole's sum, and the rest of it; the driven sum, and its divisor.
SUMS = LEVER, CARRIED, DRIVEN, DIVISOR = range(4)
ONE, SPEED, ACCELERATION = map(MOTIONS.index, ("1", "v", "a"))


class Model:
    def __init__(self, size: int) -> None:
        self.size, self.delay_ticks = size, 0.0
        self._table = np.zeros((len(SUMS), len(SHAPES), len(MOTIONS)))
        self._table[DIVISOR, 0, ONE] = 1
        self._levers = [0.0, 0.0]
        nudges = np.array([POSITION_NUDGE] * size + [WIDE_NUDGE] * (size + 1))
        self._nudges = np.hstack((np.diag(nudges), -np.diag(nudges), 0 * nudges[:, None]))
        self._differences = self._nudges.T / (2 * nudges**2)
        self._point, self._around = Accelerator(size, 1), Accelerator(size, len(self._nudges.T))
        self._speed_slopes = np.eye(size, len(nudges), size)

    def adopt(
        self, driven: Vector, inertia_swell: float, carried: Vector, delay_ticks: float
    ) -> None:
        """Takes the weights for the driven position, ρ, and the weights for a pole on a base."""
        table, features = self._table, BASE if self.size > 1 else DRIVEN_POLE
        table[DRIVEN, features.shapes, features.motions] = driven
        table[DIVISOR, SHAPES.index("sin²"), ONE] = inertia_swell
        table[CARRIED, POLE_ON_BASE.shapes, POLE_ON_BASE.motions] = carried
        table[LEVER, :, ONE], table[CARRIED, :, ACCELERATION] = table[CARRIED, :, ACCELERATION], 0
        self._levers, self.delay_ticks = table[LEVER, :2, ONE].tolist(), delay_ticks

    def lever(self, cosine: Any) -> Any:
        """The pole's acceleration for each unit of its base's."""
        return self._levers[0] + self._levers[1] * cosine

    def coupling(self, cosine: float) -> Matrix:
        """From a push on each position to the accelerations. One on the base turns the pole too."""
        return np.array([[1, self.lever(cosine)], [0, 1]])[: self.size, : self.size]

    def rates(self, state: Vector, effort: float) -> Vector:
        point = self._point
        point.points[:-1, 0], point.effort[0] = state, effort
        return np.concatenate((state[self.size :], point.accelerate(self._table)[:, 0]))

    def step(self, state: Vector, effort: float, duration: float) -> Vector:
        """By the midpoint rule."""
        middle = state + duration / 2 * self.rates(state, effort)
        return state + duration * self.rates(middle, effort)

    def slopes(self, state: Vector, effort: float = 0.0) -> tuple[Matrix, Vector]:
        """The slopes of the rates by the state and the effort, and the rates themselves."""
        around = self._around
        around.points[:-1], around.effort[:] = state[:, None], effort
        around.points += self._nudges
        accelerations = around.accelerate(self._table)
        slopes = np.concatenate((self._speed_slopes, accelerations.dot(self._differences)))
        return slopes, np.concatenate((state[self.size :], accelerations[:, -1]))

    def table_for_steps(self, duration: float) -> Columns:
        """For the mean accelerations over a step this long, from one point at its middle.

        The speeds there must be guessed from the last step's accelerations. Drag alone would make
        that unstable, so for drag the guess is taken out again, and the decay is exact.
        """
        table = self._table.astype(np.float32)  # Single precision is several times quicker.
        decay = max(-duration * table.item(DRIVEN, 0, SPEED), 1e-6)
        table[DRIVEN, 0, ACCELERATION] = decay / 2
        table[DIVISOR, 0, ONE] = decay / -math.expm1(-decay)
        return table


class Accelerator(Factors):
    """Works out the model's accelerations at its points."""

    def __init__(self, size: int, count: int, dtype: type = float) -> None:
        super().__init__(size, count, dtype)
        self._terms: Columns = np.empty((len(SUMS), len(SHAPES), count), dtype)
        self._flat_terms = self._terms.reshape(-1, count)
        self._sums: Columns = np.empty((len(SUMS), count), dtype)
        self._each_sum = tuple(self._sums)
        self._accelerations = self._sums[DIVISOR - size : DIVISOR]  # In place of their sums.

    def accelerate(self, table: Columns) -> Columns:
        """The result holds until the next call."""
        self.expand()
        table.reshape(-1, len(MOTIONS)).dot(self.motion, self._flat_terms)
        np.einsum("isk,sk->ik", self._terms, self.shape, out=self._sums)
        lever, carried, driven, divisor = self._each_sum
        driven /= divisor
        lever *= driven
        carried += lever
        return self._accelerations


def transition(slopes: Matrix, duration: float) -> Matrix:
    """From a state and an effort to the state this much later, for these slopes of the rates."""
    flow = slopes * duration
    half = flow[:, :-1] / 2
    step = flow + half.dot(flow + half.dot(flow) * (2 / 3))
    step.ravel()[:: len(step) + 2] += 1
    return np.asarray(step)
