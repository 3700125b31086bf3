"""Filters steps into frequency bands."""

import numpy as np

from controller.learning.protocol import Matrix
from controller.learning.quadratic.tuning import TUNING
from controller.learning.stateful import Stateful
from plant_adapters.protocol import Vector

BANDS = len(TUNING.band_time_constants_s)
WHOLE, SHARP, SMOOTH = 0, slice(1, 1 + BANDS), slice(1 + BANDS, 1 + 2 * BANDS)
"""The rows that `Bands.add` gives: the sum of the bands, each band, and each band smoothed."""


class Bands(Stateful):
    """The plant is nearly linear, so by superposition a filtered step is a step too. A band has
    less of the sensors' noise, and separates slow motion from fast.
    """

    STATE = ("_filters",)

    def __init__(self, size: int, period_s: float) -> None:
        # Low-passes in a row. The bands are the last of them, and the differences between them.
        # Each row gives a filter's new value from the old values and, last, the step.
        *old, source = np.eye(2 * BANDS + 1)
        low = []
        for before, time_s in zip(old, TUNING.band_time_constants_s, strict=False):
            source = before + share_per_tick(time_s, period_s) * (source - before)
            low.append(source)
        bands = np.array(low) - np.array([*low[1:], 0 * source])
        smooth = old[BANDS:] + share_per_tick(TUNING.band_smoothing_s, period_s) * (
            bands - old[BANDS:]
        )
        self._update = np.vstack((low[0], bands, smooth, low, smooth))
        self._filters: Matrix = np.zeros((2 * BANDS + 1, size))

    def reset(self) -> None:
        self._filters.fill(0.0)

    def add(self, step: Vector) -> Matrix:
        self._filters[-1] = step
        rows: Matrix = self._update.dot(self._filters)
        self._filters[:-1] = rows[SMOOTH.stop :]
        return rows[: SMOOTH.stop]


def share_per_tick(time_constant_s: float, period_s: float) -> float:
    """How much of the gap to its input a first-order low-pass closes in one tick."""
    return float(-np.expm1(-period_s / time_constant_s))
