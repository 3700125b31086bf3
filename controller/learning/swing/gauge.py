"""Splits the error in the measured accelerations into the sensors' part and the model's."""

import numpy as np

from controller.learning.stateful import Stateful
from controller.learning.swing.regression import LEAST_ERROR, TwoLags
from plant_adapters.protocol import Vector

NOISE_MEMORY_S = 1.0
# However noisy a sensor is, this share of the misfit is laid to the model.
LEAST_MODEL_SHARE = 0.1
# An error of this many standard deviations is a knock, and nothing for the model to explain.
KNOCK_DEVIATIONS = 8.0


class ErrorGauge(Stateful):
    STATE = ("_filter", "_last_error", "_roughness", "_misfit", "_steps")

    def __init__(self, size: int, period_s: float) -> None:
        self._filter, self._least_share = TwoLags((size,), period_s), period_s / NOISE_MEMORY_S
        self._last_error, self._roughness, self._misfit = np.zeros((3, size))
        self._steps = 0
        ages, share = np.arange(round(1 / period_s)), self._filter.share
        response = np.convolve(share**2 * (ages + 1) * (1 - share) ** ages, [1, -2, 1])
        self._noise_passed = float(response.dot(response))

    @property
    def sensor_variance(self) -> Vector:
        """Over a tick to the fourth. A third difference has 20 times white noise's variance."""
        return np.asarray(self._roughness / 20 + 1e-8)

    @property
    def model_variance(self) -> Vector:
        unexplained = self._misfit - self._noise_passed * self.sensor_variance
        return np.asarray(
            np.maximum(unexplained, LEAST_MODEL_SHARE * self._misfit) + LEAST_ERROR**2
        )

    def is_knock(self, error: Vector) -> bool:
        usual = 6 * self.sensor_variance + self.model_variance
        is_gauged = self._steps * self._least_share > 1
        return is_gauged and bool((error**2 > KNOCK_DEVIATIONS**2 * usual).any())

    def take(self, error: Vector) -> None:
        self._steps += 1
        share = max(1 / self._steps, self._least_share)
        self._roughness += share * ((error - self._last_error) ** 2 - self._roughness)
        self._misfit += share * (self._filter.take(error) ** 2 - self._misfit)
        self._last_error = error
