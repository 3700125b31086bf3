"""Multiple shooting: one set of parameters, and each window simulated from a start of its own.

The error is between simulated and measured positions or angles, so nothing is differenced, and
noise cannot bias the fit as it does a one-step regression. The starts are projected out.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from controller.lab.identify.windows import Windows
from plant_adapters.protocol import Vector

ROUNDS, EVALUATIONS_A_ROUND = 5, 8
NUDGE, SETTLED = 1e-4, 3e-3
# A window's weight halves at this many times the usual error, plus this share of its own bend.
OUTLYING, BEND_ALLOWANCE = 4.0, 0.05
# A model's error repeats from window to window, so more windows than this do not average it out.
MOST_INDEPENDENT = 50
# No model is trusted to better than these shares of the noise and of the motion.
LEAST_ERROR_OF_NOISE, LEAST_ERROR_OF_BEND = 0.2, 0.003
# An optional parameter stays in the model if it is this many margins from zero.
SHOWN_MARGINS = 1.5

Simulate = Callable[[Vector, Vector], Vector]
"""From parameters [parameter, case, 1] and starts [2, case, window], to [case, window, sample]."""


class Parameter(NamedTuple):
    lowest: float
    highest: float
    scale: float
    """A large change. With no evidence at all, this is how uncertain it is."""
    is_optional: bool = False
    """It is held at zero unless the log shows it."""


class Estimate(NamedTuple):
    value: float
    margin: float
    """Two standard errors."""


@dataclass(frozen=True)
class Fit:
    windows: Windows
    values: Vector
    covariance: Vector
    errors: Vector
    weights: Vector
    explained: float
    """The share of the windows' bends, noise aside, that the model reproduces."""
    fuller: Fit | None = None
    """The fit before any optional parameter was dropped."""

    @cached_property
    def noise(self) -> float:
        return self.windows.noise(self.errors)

    @property
    def rms_error(self) -> float:
        return math.sqrt(np.average(self.windows.rms(self.errors) ** 2, weights=self.weights**2))

    def parameter(self, index: int) -> Estimate:
        return self.estimate(itemgetter(index))

    def optional(self, index: int) -> Estimate:
        """Its margin allows for those that were dropped, since it may be standing in for one."""
        value, fuller = float(self.values[index]), (self.fuller or self).parameter(index)
        return Estimate(value, abs(value - fuller.value) + fuller.margin)

    def estimate(self, quantity: Callable[[Vector], float]) -> Estimate:
        value, nudges = quantity(self.values), 1e-7 * np.eye(len(self.values))
        slopes = np.array([quantity(self.values + nudge) - value for nudge in nudges]) / 1e-7
        return Estimate(float(value), 2 * math.sqrt(max(0, slopes @ self.covariance @ slopes)))


class Shooting:
    def __init__(
        self,
        simulate: Simulate,
        windows: Windows,
        parameters: Sequence[Parameter],
        held: Collection[int] = (),
    ) -> None:
        self._simulate, self.windows, self._parameters = simulate, windows, parameters
        self._lowest, self._highest, self._scales, _ = np.array(parameters, dtype=float).T
        self._free = [index for index in range(len(parameters)) if index not in held]

    def errors(self, values: Vector, rounds: int = 1) -> Vector:
        """For a guess, with starts refined this many times."""
        return self._settle(values, self.windows.starts(), rounds)[0]

    def fit(self, guess: Vector) -> Fit:
        values = np.clip(guess, self._lowest, self._highest)
        errors, starts = self._settle(values, self.windows.starts(), 2)
        for _ in range(ROUNDS):
            before, values = values, self._improve(values, starts, self._weights(errors))
            errors, starts = self._settle(values, starts, 2)
            if np.all(abs(values - before) < SETTLED * self._scales):
                break
        return self._judge(values, starts, errors)

    def simplified(self, fit: Fit) -> Fit:
        """Drops the optional parameters that the log does not show, the faintest first.

        Two that can stand in for each other are both faint until one has gone.
        """
        values, covariance, absent = fit.values, fit.covariance, []
        optional = [index for index, each in enumerate(self._parameters) if each.is_optional]
        # Where the log is indifferent, prefer small values.
        values = values - (values / self._scales**2)[optional] @ covariance[optional]
        while optional:
            margins = 2 * np.sqrt(np.diag(covariance).clip(1e-30))
            faintest = optional.pop(np.argmin((abs(values) / margins)[optional]))
            if abs(values[faintest]) > SHOWN_MARGINS * margins[faintest]:
                break
            absent.append(faintest)
            # To first order, this is the fit with that parameter at zero.
            follows = covariance[faintest] / (margins[faintest] / 2) ** 2
            values = values - follows * values[faintest]
            covariance = covariance - np.outer(follows, covariance[faintest])
        if not absent:
            return fit
        values[absent] = 0.0
        simpler = Shooting(self._simulate, self.windows, self._parameters, held=absent)
        return replace(simpler.fit(values), fuller=fit)

    def _improve(self, values: Vector, starts: Vector, weights: Vector) -> Vector:
        weights = weights[:, None] / (self.windows.bend.std() + 1e-12)
        # This slight pull keeps what the log cannot show where it began.
        free = self._free
        pull = 0.01 * np.diag(1 / self._scales[free])

        def completed(at: Vector) -> Vector:
            whole = values.copy()
            whole[free] = at
            return whole

        def errors(at: Vector) -> Vector:
            weighted = weights * self._project(completed(at), starts)[0][0]
            return np.append(weighted, pull @ (at - values[free]))

        def slopes(at: Vector) -> Vector:
            return np.vstack([self._slopes(completed(at), starts, weights), pull])

        found = least_squares(
            errors,
            values[free],
            slopes,
            (self._lowest[free], self._highest[free]),
            x_scale=self._scales[free],
            ftol=1e-4,
            max_nfev=EVALUATIONS_A_ROUND,
        )
        return completed(found.x)

    def _project(
        self, values: Vector, starts: Vector, nudged: bool = False
    ) -> tuple[Vector, Vector]:
        """The errors that better starts could not remove, and those starts.

        If `nudged`, the errors for a small change in each free parameter follow the first.
        """
        windows, nudges = self.windows, np.diag(NUDGE * self._scales)[self._free * nudged]
        cases = np.vstack([values, values, values, values + nudges])
        case_starts = np.repeat(starts[:, None], len(cases), axis=1)
        case_starts[[0, 1], [0, 1]] += NUDGE
        errors = windows.fresh(windows.measured - self._simulate(cases.T[..., None], case_starts))
        by_start = np.moveaxis((errors[2] - errors[:2]) / NUDGE, 0, -1)
        errors = np.moveaxis(errors[2:], 0, -1)
        moves = np.linalg.pinv(by_start) @ errors
        return np.moveaxis(errors - by_start @ moves, -1, 0), starts + moves[..., 0].T

    def _settle(self, values: Vector, starts: Vector, rounds: int) -> tuple[Vector, Vector]:
        for _ in range(rounds):
            errors, starts = self._project(values, starts)
        return errors[0], starts

    def _slopes(self, values: Vector, starts: Vector, weights: Vector) -> Vector:
        errors = weights * self._project(values, starts, nudged=True)[0]
        changes = (errors[1:] - errors[0]).reshape(len(self._free), -1).T
        return np.array(changes / (NUDGE * self._scales[self._free]))

    def _weights(self, errors: Vector) -> Vector:
        """Near zero where something else acted, such as a hand or an end stop."""
        sizes, bends = self.windows.rms(errors), self.windows.rms(self.windows.bend)
        tolerated = OUTLYING * np.quantile(sizes, 0.4) + BEND_ALLOWANCE * bends + 1e-12
        weights: Vector = 1 / (1 + (sizes / tolerated) ** 2)
        return weights

    def _judge(self, values: Vector, starts: Vector, errors: Vector) -> Fit:
        """White noise averages out over the samples, and other error only over the windows."""
        windows, weights = self.windows, self._weights(errors)
        counted = weights[:, None] ** 2 * windows.valid
        noise = windows.noise(errors)
        error, bend = (np.average(part**2, weights=counted) for part in (errors, windows.bend))
        floor = (LEAST_ERROR_OF_NOISE * noise) ** 2 + LEAST_ERROR_OF_BEND**2 * bend + 1e-24
        systematic = max(error - noise**2, floor)
        independent = min(np.sum(weights**2), MOST_INDEPENDENT)
        variance = noise**2 + systematic * counted.sum() / independent

        slopes = self._slopes(values, starts, weights[:, None]) * self._scales[self._free]
        strengths, directions = np.linalg.eigh(slopes.T @ slopes / variance)
        directions = np.diag(self._scales)[:, self._free] @ directions
        covariance = directions / (1 + strengths.clip(0)) @ directions.T
        explained = 1 - systematic / max(bend - noise**2, systematic)
        simulated = self._simulate(values[:, None, None], starts[:, None])[0]
        misses = (windows.measured - simulated) * windows.valid
        return Fit(windows, values, covariance, misses, weights, float(explained))
