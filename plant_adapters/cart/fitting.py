"""A short recording, and the fit of the pole to it. Distances are in counts."""

import math
import statistics
from typing import NamedTuple

import numpy as np

from plant_adapters.cart.model import GRAVITY_M_S2
from plant_adapters.protocol import Vector

# Second differences of counts are noisy. Both sides of each equation are smoothed alike.
POLE_SMOOTHING_S, USUAL_PERIOD_S = 0.16, 0.02
LEAST_SIGNAL = 0.25
STICKING_RAD_S = 0.2


class Recording(NamedTuple):
    """One entry a tick. Each effort is the one sent on the tick before, or NaN for a halt."""

    time_s: Vector
    counts: Vector
    turns: Vector
    efforts: Vector

    @property
    def period_s(self) -> float:
        return float(statistics.median(np.diff(self.time_s).tolist()))

    @property
    def swing_rad(self) -> float:
        """From one extreme of the angle to the other. NaN if there is no angle."""
        return math.tau * float(np.fmax.reduce(self.turns) - np.fmin.reduce(self.turns))

    def second_difference(self, values: Vector) -> Vector:
        """NaN around any tick that was skipped."""
        period_s, steps_s = self.period_s, np.diff(self.time_s)
        steps_s = np.where(abs(steps_s / period_s - 1) < 0.4, steps_s, np.nan)
        return np.diff(np.diff(values) / steps_s) / period_s


class PoleFit(NamedTuple):
    hanging_turns: float
    omega_rad_s: float
    metres_per_count: float
    """From how hard the cart swings the pole. Negative if the angle is reversed."""
    explained: float


def fit_pole(recording: Recording) -> PoleFit:
    """With φ from hanging, φ̈ = −ω² sin φ + (ω² / g)·a·cos φ − damping·φ̇ − friction.

    The zero comes out of the fit too, so nobody has to wait for the pole to stop swinging.
    """
    period_s, angles = recording.period_s, math.tau * _bridged(recording.turns)
    if np.isnan(_around(angles)).all():  # The pole hardly left the sensor's dead arc.
        return PoleFit(0.0, 0.0, 0.0, 0.0)
    swing = recording.second_difference(angles)
    cart = recording.second_difference(recording.counts)
    cart_noise = acceleration_noise(recording, _pole_smoothing_s(period_s))
    rates = _between(np.diff(angles)) / period_s

    def fit_about(zero: float, with_unknown_zero: bool) -> tuple[list[float], float]:
        sin, cos = _around(np.sin(angles - zero)), _around(np.cos(angles - zero))
        columns = [cart * cos, -sin, cos, -rates, -np.tanh(rates / STICKING_RAD_S)]
        columns += [cart * sin] * with_unknown_zero
        return _regress(swing, columns, period_s, cart_noise * np.nanmean(cos**2))

    zero = math.atan2(np.nansum(np.sin(angles)), np.nansum(np.cos(angles)))
    for with_unknown_zero in (True, False):
        (by_cart, by_sin, by_cos, *_), explained = fit_about(zero, with_unknown_zero)
        zero += math.atan2(by_cos, by_sin)
    stiffness = max(1e-9, math.hypot(by_sin, by_cos))
    metres_per_count = by_cart * GRAVITY_M_S2 / stiffness
    return PoleFit(zero / math.tau, math.sqrt(stiffness), metres_per_count, explained)


def noise_of(values: Vector) -> float:
    """The standard deviation of white noise, from differences that smooth motion hardly shows."""
    roughness = abs(np.diff(values, 4))
    return float(statistics.median(roughness[np.isfinite(roughness)].tolist())) / 5.64


def acceleration_noise(recording: Recording, smoothing_s: float) -> float:
    """The variance that the sensor's noise adds to the cart's smoothed acceleration."""
    period_s = recording.period_s
    kernel = np.convolve(window(smoothing_s, period_s), [1, -2, 1]) / period_s**2
    return float(noise_of(recording.counts) ** 2 * kernel.dot(kernel))


def _pole_smoothing_s(period_s: float) -> float:
    """The noise that is left grows with the period, and falls with the fifth power of this."""
    return POLE_SMOOTHING_S * math.pow(max(1.0, period_s / USUAL_PERIOD_S), 0.2)


def _bridged(values: Vector) -> Vector:
    """A lone gap, where a spike was dropped, would otherwise cost a whole window of the fit."""
    between = np.pad((values[:-2] + values[2:]) / 2, 1, constant_values=math.nan)
    return np.where(np.isnan(values), between, values)


def _between(per_step: Vector) -> Vector:
    return (per_step[:-1] + per_step[1:]) / 2


def _around(per_tick: Vector) -> Vector:
    """The average that a second difference takes, to fourth order."""
    return (per_tick[:-2] + 10 * per_tick[1:-1] + per_tick[2:]) / 12


def _regress(
    target: Vector, columns: list[Vector], period_s: float, first_noise: float
) -> tuple[list[float], float]:
    """The columns' weights, and the share of the target that they explain.

    Noise in the first column would hand its weight to the others, so that variance is taken out.
    """
    kernel = window(_pole_smoothing_s(period_s), period_s)
    rows = np.array([np.convolve(values, kernel, "valid") for values in (target, *columns)])
    target, first, *others = rows[:, np.isfinite(rows).all(axis=0)]
    own_part = _project(first, *others)[1]
    power = own_part.dot(own_part) + 1e-9
    weight = own_part.dot(target) / max(power - first_noise * len(first), LEAST_SIGNAL * power)
    error = _project(target, first, *others)[1]
    total = float(target @ target)
    explained = 1 - float(error @ error) / total if total > 1e-9 else 0.0
    return [float(weight), *_project(target - weight * first, *others)[0]], explained


def _project(target: Vector, *columns: Vector) -> tuple[list[float], Vector]:
    inputs = np.column_stack(columns)
    weights = np.linalg.lstsq(inputs, target)[0]
    return weights.tolist(), target - inputs @ weights


def window(half_width_s: float, period_s: float) -> Vector:
    return np.hanning(2 * max(1, round(half_width_s / period_s)) + 1)[1:-1]
