"""The physics of two small heaters side by side, each with a thermometer, as on a TCLab."""

import math
import random

from pydantic import Field

from sim.parameters import Parameters

LONGEST_STEP_S = 0.05


class HeaterParameters(Parameters):
    full_rise_k: float = Field(default=40.0, gt=0, le=1000)
    """How far above the room both heaters settle at full power."""
    time_constant_s: float = Field(default=120.0, ge=1, le=1e5)
    """Of a heater as it cools into the room."""
    sensor_lag_s: float = Field(default=15.0, ge=0.1, le=1e4)
    """The time constant of a thermometer."""
    coupling: float = Field(default=0.2, ge=0, le=1)
    """How readily heat passes to the other heater, as a share of how readily to the room."""
    noise_k: float = Field(default=0.05, ge=0, le=10)
    """The standard deviation of each reading."""


class Heaters:
    """τ·Ṫ = rise·power − T + coupling·(T_other − T), for temperatures above the room's."""

    def __init__(self, parameters: HeaterParameters, seed: int = 0) -> None:
        self.parameters = parameters
        self.random = random.Random(seed)
        self.powers = [0.0, 0.0]
        """From 0 to 1."""
        self.heaters_k, self.sensors_k = [0.0, 0.0], [0.0, 0.0]

    def advance(self, duration_s: float) -> None:
        p, steps = self.parameters, math.ceil(duration_s / LONGEST_STEP_S)
        for _ in range(steps):
            step_s, before_k = duration_s / steps, self.heaters_k.copy()
            for index, own_k in enumerate(before_k):
                gain_k = p.full_rise_k * self.powers[index] - own_k
                gain_k += p.coupling * (before_k[1 - index] - own_k)
                self.heaters_k[index] += gain_k * step_s / p.time_constant_s
                self.sensors_k[index] += (own_k - self.sensors_k[index]) * step_s / p.sensor_lag_s

    def sensed_k(self) -> list[float]:
        return [k + self.random.gauss(0, self.parameters.noise_k) for k in self.sensors_k]
