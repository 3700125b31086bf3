"""Fits the model to second differences of the positions, along with the motor's delay."""

import math

import numpy as np

from controller.learning.stateful import Stateful
from controller.learning.swing.coordinates import Coordinates
from controller.learning.swing.features import BASE, DRIVEN_POLE, POLE_ON_BASE, Factors
from controller.learning.swing.model import Model
from controller.learning.swing.regression import Regression
from controller.learning.swing.tracker import Tracker, effort_shares

# The delay and ρ do not enter linearly, so each pair of these is a rival with sums of its own.
DELAYS_S = np.array([0.0, 0.01, 0.02, 0.03, 0.045, 0.06, 0.08])
INERTIA_SWELLS = np.array([0.0, 0.25, 0.7, 1.4, 2.5])
USUAL_DELAY_S, USUAL_SWELL = 0.03, 0.5
NEAR_TOP_RAD = 0.25


class ModelFit(Stateful):
    STATE = ("steps", "_driven", "_carried")

    def __init__(self, coordinates: Coordinates, period_s: float) -> None:
        self._coordinates, self._has_base = coordinates, coordinates.size > 1
        self._features = features = BASE if self._has_base else DRIVEN_POLE
        self._delays_ticks = DELAYS_S / period_s
        self.past_ticks = math.ceil(self._delays_ticks[-1]) + 2
        """How many past efforts matter."""
        # A second difference feels the efforts of two ticks, by halves.
        self._effort_shares = effort_shares(self._delays_ticks + 0.5, self.past_ticks)
        self._swells = INERTIA_SWELLS if self._has_base else INERTIA_SWELLS[:1]
        oddness = np.add.outer(self._swells / USUAL_SWELL, DELAYS_S / USUAL_DELAY_S).ravel()
        # A motor with much drag looks like a reversed one with a long delay and drag that pushes.
        pushing_drag = features.coefficient("v", math.pi)
        self._driven = Regression(features.prior, oddness, pushing_drag, period_s)
        prior = POLE_ON_BASE.prior
        self._carried = Regression(prior, np.zeros(1), 0 * prior, period_s)
        self.steps = 0
        self._factors = Factors(coordinates.size, len(DELAYS_S))

    def motor_gain(self, angle: float) -> tuple[float, float]:
        """The size of the driven acceleration at full effort, and its standard deviation."""
        effort = self._features.coefficient("u", angle)
        variance = self._driven.covariance.dot(effort).dot(effort)
        return abs(float(self._driven.weights.dot(effort))), math.sqrt(max(variance, 0))

    def write_to(self, model: Model) -> None:
        swell, delay = divmod(self._driven.choice, len(DELAYS_S))
        weights, delay_ticks = self._driven.weights, self._delays_ticks.item(delay)
        model.adopt(weights, self._swells.item(swell), self._carried.weights, delay_ticks)

    def update(self, tracker: Tracker, model: Model) -> None:
        """Learns from the tracker's last three samples. `model` is the one in use."""
        tick, (later, earlier) = self._coordinates.tick, tracker.changes
        measured, expected = (later - earlier) / tick**2, tracker.expected_accelerations(model)
        error, factors, n = measured - expected, self._factors, model.size
        is_knock = tracker.gauge.is_knock(error)
        tracker.gauge.take(error)
        if is_knock:
            return
        middle = self._coordinates.shortest(tracker.positions - later)
        factors.points[:n] = middle[:, None]
        factors.points[n:-1] = (later + earlier)[:, None] / (2 * tick)
        factors.effort[:] = self._effort_shares.dot(tracker.efforts)
        # The measured acceleration is so noisy that it would shrink its own weight.
        factors.acceleration[:] = expected[-1]
        factors.expand()
        inertias = 1 + self._swells[:, None, None] * math.sin(middle[0]) ** 2
        rows = self._features.values(factors).T / inertias
        is_near_top = abs(middle[0]) < NEAR_TOP_RAD
        self._driven.add(rows.reshape(-1, rows.shape[-1]), measured[-1], is_near_top)

        # One other delay and one other ρ get their turn on each tick.
        self.steps += 1
        delays = len(DELAYS_S)
        swell, delay = divmod(self._driven.choice, delays)
        other_swell = self.steps % len(self._swells)
        self._driven.solve([swell * delays + self.steps % delays, other_swell * delays + delay])
        if self._has_base:
            self._carried.add(POLE_ON_BASE.values(factors).T[:1], measured[0], is_near_top)
            self._carried.solve([])
