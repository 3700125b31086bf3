"""Filters steps into frequency bands."""

import numpy as np

from controller.learning.protocol import Matrix
from controller.learning.quadratic.tuning import Tuning
from controller.learning.stateful import Stateful
from plant_adapters.protocol import Vector


class Bands(Stateful):
    """The plant is nearly linear, so by superposition a filtered step is a step too. A band has
    less of the sensors' noise, and separates slow motion from fast.

    `add` gives rows: the sum of the bands, then each band (`sharp`), then each smoothed (`smooth`).
    """

    STATE = ("_filters",)

    def __init__(self, size: int, period_s: float, tuning: Tuning) -> None:
        self.count = count = len(tuning.band_time_constants_s)
        self.sharp, self.smooth = slice(1, 1 + count), slice(1 + count, 1 + 2 * count)
        # Low-passes in a row. The bands are the last of them, and the differences between them.
        # Each row gives a filter's new value from the old values and, last, the step.
        *old, source = np.eye(2 * count + 1)
        low = []
        for before, time_s in zip(old, tuning.band_time_constants_s, strict=False):
            source = before + share_per_tick(time_s, period_s) * (source - before)
            low.append(source)
        bands = np.array(low) - np.array([*low[1:], 0 * source])
        smoothing = share_per_tick(tuning.band_smoothing_s, period_s)
        smooth = old[count:] + smoothing * (bands - old[count:])
        self._update = np.vstack((low[0], bands, smooth, low, smooth))
        self._filters: Matrix = np.zeros((2 * count + 1, size))

    def reset(self) -> None:
        self._filters.fill(0.0)

    def add(self, step: Vector, next_state: Vector) -> Matrix:
        np.concatenate((step, next_state), out=self._filters[-1])
        rows: Matrix = self._update.dot(self._filters)
        self._filters[:-1] = rows[self.smooth.stop :]
        return rows[: self.smooth.stop]


def share_per_tick(time_constant_s: float, period_s: float) -> float:
    """How much of the gap to its input a first-order low-pass closes in one tick."""
    return float(-np.expm1(-period_s / time_constant_s)) if time_constant_s else 1.0
