"""Follows the angle sensor's error, which lost counts, a slipping hub or a magnet can cause.

A free pole obeys θ̈ = ω²(sin θ − (a / g) cos θ), whoever drives the cart. An error in θ leaves a
residual in that equation, which shows best while the pole hangs or balances.
"""

import math

import numpy as np

from plant_adapters.cart.calibration import Calibration
from plant_adapters.cart.events import CalibrationEvent
from plant_adapters.cart.model import GRAVITY_M_S2, State, sign, velocity_span_ticks

SMOOTHING_S, UPDATE_EVERY_S = 0.15, 0.1
SETTLING_S = 3 * SMOOTHING_S
# Standard deviations: of the drift, the loss and the upright offset at the start; of the drift's
# wandering over a second and over a radian of travel; and of the residual with a quiet pole.
FIRST_DOUBTS = (0.01, 0.005, 0.03)
WANDER_RAD, WANDER_WITH_TRAVEL_RAD = 0.001, 0.002
RESIDUAL_RAD = 0.015
# A fast pole magnifies any flaw in the model or the sensor.
RESIDUAL_PER_SPIN_RAD = 0.08
UNLIKELY_DEVIATIONS = 3.5
# An unlikely residual is a hand or a knock, unless it stays the same for this long.
SLIP_S = 1.5
VERTICAL_COSINE = 0.8
WORTH_TELLING_RAD = math.radians(3)


class AngleZero:
    """A Kalman filter on [drift, loss, offset], where the error is drift + offset·(1 + cos θ)/2.

    The drift grows by the loss for each radian that the pole travels, so it is kept up with even in
    a swing-up, where it cannot be seen.
    """

    def __init__(self, period_s: float) -> None:
        self.drift_rad = self._loss = self._offset_rad = 0.0
        self._period_s = period_s
        # How far the middle of a change in the rates lies behind the earlier state.
        self._lag_s = (velocity_span_ticks(period_s) - 1) * period_s / 2
        self._smoothing = -math.expm1(-period_s / SMOOTHING_S)
        self._covariance = np.diag(np.square(FIRST_DOUBTS))
        self._travel_rad = self._losing_rad = self._since_update_s = self._told_rad = 0.0
        self.mind_a_gap()

    def error_rad(self, theta: float) -> float:
        return self.drift_rad + self._offset_rad * (1 + math.cos(theta)) / 2

    def mind_a_gap(self) -> None:
        """The pole has not been free, or has not been seen."""
        self._before: State | None = None
        self._rough = self._smooth = [0.0] * 4
        self._unsettled_s = SETTLING_S
        self._unlikely_s = self._unlikely_rad = 0.0

    def travel(self, turned_rad: float) -> None:
        self._travel_rad += abs(turned_rad)
        # Lost counts only ever shorten a move, so all the drift comes from moves against it.
        losing_rad = abs(turned_rad) - sign(self._loss) * turned_rad
        self._losing_rad += losing_rad
        self.drift_rad += self._loss * losing_rad

    def observe(self, known: Calibration, now: State) -> None:
        """Takes the measured state on each tick, with this filter's correction."""
        model, period_s = known.model, self._period_s
        before, self._before = self._before, now
        if before is None:
            return
        theta = before.theta - before.theta_dot * self._lag_s
        acceleration = (now.x_dot - before.x_dot) / period_s
        swing = (now.theta_dot - before.theta_dot) / period_s
        residual = (
            model.pole_acceleration(theta, acceleration) - swing
        ) / model.pole_omega_rad_s**2
        slope = math.cos(theta) + acceleration / GRAVITY_M_S2 * math.sin(theta)
        row = (
            residual + slope * self.error_rad(theta),
            slope,
            slope * (1 + math.cos(theta)) / 2,
            (before.theta_dot / model.pole_omega_rad_s) ** 2,
        )
        share = self._smoothing
        self._rough = [old + share * (new - old) for old, new in zip(self._rough, row, strict=True)]
        pairs = zip(self._smooth, self._rough, strict=True)
        self._smooth = [old + share * (new - old) for old, new in pairs]
        self._unsettled_s -= period_s
        self._since_update_s += period_s
        if self._unsettled_s <= 0 and self._since_update_s >= UPDATE_EVERY_S:
            self._update(known)

    def _update(self, known: Calibration) -> None:
        step = np.eye(3)
        step[0, 1] = self._losing_rad
        covariance = self._covariance = step @ self._covariance @ step.T
        elapsed_s = self._since_update_s
        covariance[0, 0] += WANDER_RAD**2 * elapsed_s + WANDER_WITH_TRAVEL_RAD**2 * self._travel_rad
        self._travel_rad = self._losing_rad = self._since_update_s = 0.0

        measured, by_drift, by_offset, spin = self._smooth
        slopes = np.array([by_drift, 0.0, by_offset])
        miss = measured - by_drift * self.drift_rad - by_offset * self._offset_rad
        noise_rad = known.swing_noise_m / SMOOTHING_S**2 / GRAVITY_M_S2
        variance = RESIDUAL_RAD**2 + noise_rad**2 + (RESIDUAL_PER_SPIN_RAD * spin) ** 2
        if miss**2 > UNLIKELY_DEVIATIONS**2 * (variance + slopes @ covariance @ slopes):
            is_same = (
                abs(by_drift) > VERTICAL_COSINE and abs(miss - self._unlikely_rad) < abs(miss) / 4
            )
            self._unlikely_s = self._unlikely_s + elapsed_s if is_same else 0.0
            self._unlikely_rad = self._unlikely_rad if is_same else miss
            if self._unlikely_s < SLIP_S:
                return
            covariance[0, 0] += miss**2
        self._unlikely_s = 0.0

        spread = covariance @ slopes
        gains = spread / (variance + slopes @ spread)
        covariance -= np.outer(gains, spread)
        estimate = np.array([self.drift_rad, self._loss, self._offset_rad]) + gains * miss
        self.drift_rad, self._loss, self._offset_rad = estimate.tolist()
        self._tell()

    def _tell(self) -> None:
        """Once it is sure, and again each time that the drift has doubled."""
        sure_rad = abs(self.drift_rad) - 2 * math.sqrt(self._covariance[0, 0])
        if sure_rad > max(WORTH_TELLING_RAD, 2 * self._told_rad):
            self._told_rad = sure_rad
            CalibrationEvent.POLE_ZERO_DRIFTED.emit(drift_deg=abs(math.degrees(self.drift_rad)))
