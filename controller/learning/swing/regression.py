"""Bayesian least squares for one acceleration, which chooses among rival sets of feature values."""

import numpy as np

from controller.learning.protocol import Matrix
from controller.learning.stateful import Stateful
from plant_adapters.protocol import Vector

# Both sides of the regression pass through two lags of this time constant, against sensor noise.
FILTER_S = 0.06
# Filtered errors stay alike for about this long, so a step is worth less than one measurement.
ERROR_SPAN_S = 0.06
# No model is taken to be better than this, in acceleration.
LEAST_ERROR = 0.02
# Steps near the top are summed apart, so that a long balance cannot wash out the swing.
MEMORY_S = 10.0
# Early steps were seen through a poor model, so the memory starts this short, and grows.
FIRST_MEMORY_S = 1.0
# A weight's expected size moves from the prior's to its own, but the prior keeps this share.
PRIOR_SHARE = 0.1
# For each step, and each square unit by which a rival breaks its rule.
DISFAVOUR = 5.0


class TwoLags(Stateful):
    STATE = ("_first", "output")

    def __init__(self, shape: tuple[int, ...], period_s: float) -> None:
        self.share = period_s / (period_s + FILTER_S)
        self._first, self.output = np.zeros(shape), np.zeros(shape)

    def take(self, values: Vector) -> Vector:
        self._first += self.share * (values - self._first)
        self.output += self.share * (self._first - self.output)
        return self.output


class Regression(Stateful):
    STATE = ("weights", "covariance", "choice", "_filter", "_sums", "_samples", "_variances")

    def __init__(
        self, prior: Vector, oddness: Vector, never_positive: Vector, period_s: float
    ) -> None:
        """`oddness` is −2 log of each rival's prior chance. A rival is also disfavoured if its
        weights times `never_positive` come to more than zero."""
        self._prior, self._oddness, self._never_positive = prior, oddness, never_positive
        self._period_s, self._worth = period_s, min(1.0, period_s / ERROR_SPAN_S)
        width = len(prior) + 1
        self._filter = TwoLags((len(oddness), width), period_s)
        self._sums, self._samples = np.zeros((2, len(oddness), width, width)), np.zeros(2)
        self._variances = prior**2
        self.weights, self.covariance, self.choice = np.zeros(len(prior)), np.diag(prior**2), 0

    def add(self, features: Matrix, target: float, is_near_top: bool) -> None:
        """`features` has a row for each rival."""
        rows = self._filter.take(np.column_stack((features, np.full(len(features), target))))
        region = int(is_near_top)
        memory_s = min(MEMORY_S, FIRST_MEMORY_S + 2 * self._samples[region] * self._period_s)
        # A step pushes out no more than it brings, so a quiet balance forgets next to nothing.
        usual = self._sums[region, 0, -1, -1] / (self._samples[region] + 1) + 1e-12
        kept = 1 - self._period_s / memory_s * min(1.0, 2 * rows[0, -1] ** 2 / usual)
        self._sums[region] *= kept
        self._sums[region] += np.einsum("ci,cj->cij", rows, rows)
        self._samples[region] = kept * self._samples[region] + 1

    def solve(self, rivals: list[int]) -> None:
        """One round of improving the weights, their expected sizes and the choice of rival."""
        choices, samples = [self.choice, *rivals], self._samples.sum()
        sums = self._sums[0, choices] + self._sums[1, choices]
        gram, cross, squares = sums[:, :-1, :-1], sums[:, -1, :-1], sums[0, -1, -1]

        # The error of the weights in use says how far to trust the data.
        misfit = squares + (self.weights.dot(gram[0]) - 2 * cross[0]).dot(self.weights)
        variance = (max(misfit, 0) / (samples + 1) + LEAST_ERROR**2) / self._worth
        ridged = gram + np.diag(variance / self._variances)
        weights = np.linalg.solve(ridged, cross[..., None])[..., 0]
        errors = np.maximum(squares - (weights * cross).sum(1), 0) + samples * LEAST_ERROR**2
        excess = np.maximum(0, weights.dot(self._never_positive))
        surprise = self._worth * samples * (np.log(errors) + DISFAVOUR * excess**2)
        best = int((surprise + self._oddness[choices]).argmin())

        self.choice, self.weights = choices[best], weights[best]
        self.covariance = np.linalg.inv(ridged[best]) * variance
        learned = self.weights**2 + self.covariance.diagonal()
        self._variances = PRIOR_SHARE * self._prior**2 + (1 - PRIOR_SHARE) * learned
