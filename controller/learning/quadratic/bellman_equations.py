"""The rows of `adhdp`: one Bellman equation for each pair of steps."""

import abc
import math

import numpy as np
from numpy.typing import NDArray

from controller.learning.observer import StateObserver
from controller.learning.products import Products
from controller.learning.protocol import Matrix
from controller.learning.quadratic.equations import Equations
from controller.learning.quadratic.tuning import Tuning
from plant_adapters.protocol import Vector

GOLDEN_RATIO = (math.sqrt(5) - 1) / 2

Places = NDArray[np.intp]


class BellmanEquations(Equations):
    """φ is the unique entries of zzᵀ, and d those of s′s′ᵀ − (Ez)(Ez)ᵀ. With weights W from φ to
    d, and H and G read as their unique entries, H = EᵀGE + WG. No next state is ever predicted.

    The sum of two steps is a step too. Its Bellman equation, less the two steps' own, is the same
    with z₁z₂ᵀ for zzᵀ. So each pair of bands gives a row.
    """

    def __init__(self, observer: StateObserver, period_s: float, tuning: Tuning) -> None:
        super().__init__(observer, period_s, tuning)
        states, steps = observer.carry.shape
        shares, sensors = self._ridge_shares, observer.sensors
        self.ridge = tuning.bellman_ridge_s * np.outer(shares, shares)[np.triu_indices(steps)]
        first, second = np.triu_indices(self._bands.count)
        self._pairs = np.append(0, first + 1), np.append(0, second + 1)

        # With the new sample taken out of the filters, all of s′ but that sample is known from z.
        # So only products with the sample need be targets.
        leak = observer.sense @ np.eye(sensors, states) - np.diag(np.arange(states) < sensors)
        separate, self._recombine = np.eye(states) - leak, np.eye(states) + leak
        self._of_step, self._of_state = Products(steps), Products(states, leading=sensors)
        self.targets = self._of_state.size
        self._smoothed = np.zeros((len(self._pairs[0]), len(self.ridge) + self.targets))
        self._of_all = Products.side_by_side(self._of_step, self._of_state, self._of_state)
        step, state = np.split(np.eye(steps + states), [steps])
        self._with_prior = np.vstack((step, separate @ state, separate @ observer.coast @ step))
        self._has_leak, self._shrink_power = bool(leak.any()), tuning.pair_shrink_power

    def add(self, step: Vector, next_state: Vector) -> Vector:
        self._latest = self._bands.add(step, next_state)
        rows = self._smooth(self._rows(self._latest, *self._pairs))
        judged: Vector = rows[0] * float(self._shrink(self._latest[0])) ** (2 * self._shrink_power)
        return judged

    def admit(self) -> Matrix:
        return self._admitted(self._shrink(self._latest)[:, None] ** self._shrink_power)

    def back_up(self, weights: Matrix, value: Matrix) -> Matrix:
        separated = self._recombine.T @ value @ self._recombine if self._has_leak else value
        learned = self._of_step.matrix(self._of_state.weights(separated).dot(weights.T))
        learned += self._coast.T @ value @ self._coast
        return learned

    def _admitted(self, shrink: Matrix) -> Matrix:
        """`shrink` is a column, with the weight of each of the latest bands in a pair."""
        first, second = self._pairs
        return (self._smoothed * (shrink.take(first, 0) * shrink.take(second, 0)))[1:]

    def _rows(self, steps: Matrix, first: Places, second: Places) -> Matrix:
        """`steps` has a [z, s′] in each row, and the other two say which of them to pair."""
        columns = self._with_prior.dot(steps.T)
        products = self._of_all.of(columns.take(first, 1), columns.take(second, 1))
        own, coasting = products[: -self.targets], products[-self.targets :]
        own[-self.targets :] -= coasting
        return own.T


class RecallingEquations(BellmanEquations):
    """Also pairs each band with a few from earlier steps. One moment's bands are much alike, so
    without these a young fit has too few independent equations, and falls more often.
    """

    STATE = (*BellmanEquations.STATE, "_memory", "_remembered")

    def __init__(self, observer: StateObserver, period_s: float, tuning: Tuning) -> None:
        super().__init__(observer, period_s, tuning)
        self._memory: Matrix = np.zeros((tuning.remembered_bands, self._step_size + observer.size))
        self._remembered = 0
        work = len(self.ridge) * (len(self.ridge) + self.targets) * self._bands.count
        self._recalls = max(1, min(tuning.recalls_per_band, int(tuning.recall_work / work)))
        recalled = np.arange(self._bands.count * self._recalls)
        self._strides = GOLDEN_RATIO * recalled
        self._recalled_pairs = recalled // self._recalls, recalled + self._bands.count

    def _recalled_rows(self, shrink: Matrix) -> Matrix:
        bands = (self._latest * shrink)[self._bands.smooth]
        weight = self._remember(bands)
        # Evenly spread and never repeating, with no random generator to store.
        places = (self._strides + GOLDEN_RATIO * self._recalls * self._remembered) % 1
        picks = (places * min(self._remembered, len(self._memory))).astype(int)
        recalled = weight * self._memory.take(picks, 0)
        return self._rows(np.concatenate((bands, recalled)), *self._recalled_pairs)

    @abc.abstractmethod
    def _remember(self, bands: Matrix) -> float:
        """Stores them, and returns the weight of a recalled band."""


class RecentPairs(RecallingEquations):
    """For a full state: it recalls the last few seconds."""

    def _admitted(self, shrink: Matrix) -> Matrix:
        return np.concatenate((super()._admitted(shrink), self._recalled_rows(shrink)))

    def semidefinite(self, critic: Matrix, floor: float) -> Matrix:
        return _lifted(critic, floor)

    def _remember(self, bands: Matrix) -> float:
        slot = self._remembered % len(self._memory)
        self._memory[slot : slot + len(bands)] = bands
        self._remembered += len(bands)
        return self.tuning.recall_weight


class LifelongPairs(RecallingEquations):
    """For an observer's filters, whose outputs are nearly collinear.

    It recalls an even sample of all steps, weighted to stand for every pair. The ridge is among
    them, as one coasting step along each input. Otherwise the products of a well-known direction
    with a little-known one would be fitted to noise.
    """

    def __init__(self, observer: StateObserver, period_s: float, tuning: Tuning) -> None:
        super().__init__(observer, period_s, tuning)
        self._stride_s, self._remembered = period_s * self.shortest_stride, self._step_size
        self._prior = np.diag(tuning.model_ridge_s * self._ridge_shares / self._stride_s)
        steps = np.sqrt(self._prior)
        self._memory[: self._step_size] = np.hstack((steps, steps @ self._coast.T))

    def _admitted(self, shrink: Matrix) -> Matrix:
        return self._recalled_rows(shrink)

    def refresh(self) -> None:
        steps = self._memory[: self._remembered, : self._step_size]
        self._root = np.linalg.cholesky(steps.T @ steps + self._prior)
        self._whiten = np.linalg.inv(self._root)

    def semidefinite(self, critic: Matrix, floor: float) -> Matrix:
        """Lifted in the data's own metric, so that what they show well is left alone."""
        lifted = _lifted(self._root.T.dot(critic).dot(self._root), 0.0)
        return np.asarray(self._whiten.T.dot(lifted).dot(self._whiten))

    def _remember(self, bands: Matrix) -> float:
        for band in bands:  # Reservoir sampling.
            slot = self._remembered
            if slot >= len(self._memory):
                slot = int(slot * GOLDEN_RATIO % 1 * slot)
            if slot < len(self._memory):
                self._memory[slot] = band
            self._remembered += 1
        return math.sqrt(2 * self._stride_s * self._remembered / self._recalls)


def _lifted(matrix: Matrix, floor: float) -> Matrix:
    curvatures, axes = np.linalg.eigh(matrix)
    lifted: Matrix = (axes * np.maximum(curvatures, floor)).dot(axes.T)
    return lifted
