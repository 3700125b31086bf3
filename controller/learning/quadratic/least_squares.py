"""Ridge regressions over a stream of rows, each of inputs φ and then targets d."""

import math
from typing import ClassVar

import numpy as np

from controller.learning.protocol import Matrix
from controller.learning.quadratic.spare_arrays import SpareArrays
from controller.learning.stateful import Stateful
from plant_adapters.protocol import Vector

# With more inputs than this, updating the inverse is quicker than inverting.
MOST_INVERTED = 80
# A large update goes by blocks of about this size, which stay in the processor's cache.
CACHED_ENTRIES = 25_000
GROUPS = 8
# Leaving a group out keeps this share of it, in case no other says anything about some input.
KEPT_OF_GROUP = 0.01


def least_squares(ridge: Vector, targets: int, period_s: float) -> LeastSquares:
    kind = LeastSquares if len(ridge) <= MOST_INVERTED else RecursiveLeastSquares
    return kind(ridge, targets, period_s)


class LeastSquares(Stateful):
    """Keeps A = Σ φφᵀ Δt and D = Σ φdᵀ Δt in place of the rows. The weights are (A + λ)⁻¹ D."""

    STATE: ClassVar[tuple[str, ...]] = ("_sums",)

    weights: Matrix

    def __init__(self, ridge: Vector, targets: int, period_s: float) -> None:
        self.inputs, self._period_s = len(ridge), period_s
        self._ridge = np.diag(ridge)
        self._sums: Matrix = np.zeros((self.inputs, self.inputs + targets))

    def prepare(self) -> None:
        """Called on every step, for work that must be spread over many."""

    def include(self, rows: Matrix, steps: int = 1) -> None:
        """The rows stand for this many steps."""
        self._sums += steps * self._period_s * rows[:, : self.inputs].T.dot(rows)

    def reweigh(self, share: float) -> None:
        self._sums *= share

    def solve(self) -> None:
        self._inverse = np.linalg.inv(self._sums[:, : self.inputs] + self._ridge)
        self.weights = self._inverse.dot(self._sums[:, self.inputs :])

    def check(self) -> None:
        """Raises LinAlgError for sums that no rows could have given."""
        np.linalg.cholesky(self._sums[:, : self.inputs] + self._ridge)

    def leverage(self, row: Vector) -> float:
        """How unusual its inputs are: φᵀ(A + λ)⁻¹φ."""
        inputs = row[: self.inputs]
        return float(inputs.dot(self._inverse.dot(inputs)))

    def residual(self, row: Vector) -> Vector:
        residual: Vector = row[self.inputs :] - row[: self.inputs].dot(self.weights)
        return residual


class RecursiveLeastSquares(LeastSquares):
    """Keeps (A + λ)⁻¹ and the weights, and updates both by the matrix inversion lemma."""

    STATE = ("solution",)

    def __init__(self, ridge: Vector, targets: int, period_s: float) -> None:
        self.inputs, self._period_s, self._ridge = len(ridge), period_s, ridge
        self._solution: Matrix = np.eye(self.inputs + targets, self.inputs) / ridge
        self._spares = SpareArrays(self._solution.shape)

    @property
    def solution(self) -> Matrix:
        """The inverse, above the transposed weights. It is given out read-only, so that snapshots
        can share its megabytes, and the next change is made to a copy."""
        self._solution.flags.writeable = False
        return self._solution

    @solution.setter
    def solution(self, solution: Matrix) -> None:
        self._solution = solution

    def prepare(self) -> None:
        self._spares.replenish()

    def include(self, rows: Matrix, steps: int = 1) -> None:
        inputs = rows[:, : self.inputs]
        gains = inputs @ self._solution.T
        gains[:, self.inputs :] -= rows[:, self.inputs :]
        spread = gains[:, : self.inputs] @ inputs.T + np.eye(len(rows)) / (steps * self._period_s)
        # Through a Cholesky factor, so that the inverse stays symmetric.
        gains = np.linalg.inv(np.linalg.cholesky(spread)).dot(gains)
        solution, of_inputs = self._changeable(), gains[:, : self.inputs]
        for block in _blocks(len(solution), self.inputs):
            solution[block] -= gains.T[block] @ of_inputs

    def reweigh(self, share: float) -> None:
        inverse = self._changeable()[: self.inputs]
        # No input may become less certain than the ridge alone would leave it.
        growth = np.sqrt(np.minimum(1 / share, 1 / (self._ridge * inverse.diagonal())))
        for block in _blocks(*inverse.shape):
            inverse[block] *= np.outer(growth[block], growth)

    def solve(self) -> None:
        self._inverse, self.weights = self._solution[: self.inputs], self._solution[self.inputs :].T

    def check(self) -> None:
        if (self._solution.diagonal() <= 0).any():
            raise np.linalg.LinAlgError("a variance is not positive")

    def _changeable(self) -> Matrix:
        if not self._solution.flags.writeable:
            self._solution = self._spares.copy(self._solution)
        return self._solution


def _blocks(rows: int, columns: int) -> list[slice]:
    height = math.ceil(CACHED_ENTRIES / columns)
    return [slice(start, start + height) for start in range(0, rows, height)]


class PreciseLeastSquares(LeastSquares):
    """Holds the sums as their square root, the R of a QR factorisation, which keeps twice the
    digits. Runs of rows are also dealt out to a few groups, to show how well the weights are known.
    """

    STATE = (*LeastSquares.STATE, "_groups", "_dealt")

    def __init__(self, ridge: Vector, targets: int, period_s: float) -> None:
        super().__init__(ridge, targets, period_s)
        self._sums[:, : self.inputs] = np.sqrt(self._ridge)
        self._groups: Matrix = np.zeros((GROUPS, *self._sums.shape))
        self._dealt = 0

    @property
    def has_filled_groups(self) -> bool:
        return self._dealt >= GROUPS**2

    def include(self, rows: Matrix, steps: int = 1) -> None:
        rows = math.sqrt(steps * self._period_s) * rows
        self._sums = self._with(self._sums, rows)
        # Neighbouring rows share their noise, so runs grow as long as the data can afford.
        group = math.isqrt(self._dealt) % GROUPS
        self._groups[group] = self._with(self._groups[group], rows)
        self._dealt += 1

    def reweigh(self, share: float) -> None:
        self._sums *= math.sqrt(share)
        self._groups *= math.sqrt(share)

    def solve(self) -> None:
        self._inverse = np.linalg.inv(self._sums[:, : self.inputs])
        self.weights = self._inverse.dot(self._sums[:, self.inputs :])

    def check(self) -> None:
        """Any root that can be solved is one that some rows give."""

    def leverage(self, row: Vector) -> float:
        whitened = row[: self.inputs].dot(self._inverse)
        return float(whitened.dot(whitened))

    def without_each_group(self) -> Matrix:
        """The weights, were each group in turn left out."""
        inputs, targets = np.split(self._groups, [self.inputs], axis=2)
        whitened = (inputs @ self._inverse).transpose(0, 2, 1)
        rest = np.eye(self.inputs) - (1 - KEPT_OF_GROUP) * whitened @ whitened.transpose(0, 2, 1)
        pulls = np.linalg.solve(rest, whitened @ (targets - inputs @ self.weights))
        weights: Matrix = self.weights - self._inverse @ pulls
        return weights

    def _with(self, root: Matrix, rows: Matrix) -> Matrix:
        return np.asarray(np.linalg.qr(np.concatenate((root, rows)), mode="r"))[: self.inputs]
