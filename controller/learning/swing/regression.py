"""Bayesian least squares for one acceleration, which chooses among rival sets of feature values."""

import math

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
        self._rows = np.empty((len(oddness), width))
        self._filter = TwoLags(self._rows.shape, period_s)
        self._sums, self._samples = np.zeros((2, len(oddness), width, width)), np.zeros(2)
        self._variances = prior**2
        self.weights, self.covariance, self.choice = np.zeros(len(prior)), np.diag(prior**2), 0

    def add(self, features: Matrix, target: float, is_near_top: bool) -> None:
        """`features` has a row for each rival."""
        self._rows[:, :-1], self._rows[:, -1] = features, target
        rows = self._filter.take(self._rows)
        region = int(is_near_top)
        sums, samples = self._sums[region], self._samples.item(region)
        memory_s = min(MEMORY_S, FIRST_MEMORY_S + 2 * samples * self._period_s)
        # A step pushes out no more than it brings, so a quiet balance forgets next to nothing.
        usual = sums.item(0, -1, -1) / (samples + 1) + 1e-12
        kept = 1 - self._period_s / memory_s * min(1.0, 2 * rows.item(0, -1) ** 2 / usual)
        sums *= kept
        sums += np.einsum("ci,cj->cij", rows, rows)
        self._samples[region] = kept * samples + 1

    def solve(self, rivals: list[int]) -> None:
        """One round of improving the weights, their expected sizes and the choice of rival."""
        choices, samples = [self.choice, *rivals], sum(self._samples.tolist())
        sums = np.add(*self._sums.take(choices, 1))
        gram, cross, squares = sums[:, :-1, :-1], sums[:, -1, :-1], sums.item(0, -1, -1)

        # The error of the weights in use says how far to trust the data.
        misfit = squares + (self.weights.dot(gram[0]) - 2 * cross[0]).dot(self.weights)
        variance = (max(misfit, 0) / (samples + 1) + LEAST_ERROR**2) / self._worth
        inverses = np.linalg.inv(gram + np.diag(variance / self._variances))
        weights = np.matvec(inverses, cross)
        explained, excesses = np.vecdot(weights, cross), weights.dot(self._never_positive)
        surprises = []
        for choice, part, excess in zip(
            choices, explained.tolist(), excesses.tolist(), strict=True
        ):
            error = max(squares - part, 0) + samples * LEAST_ERROR**2
            each = math.log(error) + DISFAVOUR * max(excess, 0) ** 2
            surprises.append(self._worth * samples * each + self._oddness.item(choice))
        best = surprises.index(min(surprises))

        self.choice, self.weights = choices[best], weights[best]
        self.covariance = inverses[best] * variance
        learned = self.weights**2 + self.covariance.diagonal()
        self._variances = PRIOR_SHARE * self._prior**2 + (1 - PRIOR_SHARE) * learned
