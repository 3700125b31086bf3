"""Turns steps into rows of a regression: Bellman equations for `adhdp`, a model's for `hdp`."""

import abc
import math
from typing import ClassVar

import numpy as np

from controller.learning.observer import StateObserver
from controller.learning.products import Products
from controller.learning.protocol import Matrix
from controller.learning.quadratic.bands import BANDS, SHARP, SMOOTH, WHOLE, Bands, share_per_tick
from controller.learning.quadratic.bellman import kron_square
from controller.learning.quadratic.tuning import TUNING
from controller.learning.stateful import Stateful
from plant_adapters.protocol import Vector

GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class Equations(Stateful, abc.ABC):
    """A row is inputs φ and then targets d. The targets are relative to s′ = Ez, where the
    sensors stand still, so that is the prior towards which the ridge draws the fit.
    """

    STATE: ClassVar[tuple[str, ...]] = ("_bands", "_smoothed")
    ROWS: ClassVar[int]

    ridge: Vector
    """For each input."""
    targets: int

    def __init__(self, observer: StateObserver, period_s: float) -> None:
        self._carry = observer.carry
        self._step_size = len(observer.step)
        self._bands = Bands(self._step_size + observer.size, period_s)
        self._smoothing = share_per_tick(TUNING.row_smoothing_s, period_s)
        self._smoothed: Matrix = np.zeros((self.ROWS, len(self.ridge) + self.targets))

    def reset(self) -> None:
        """The next step does not follow from the last."""
        self._bands.reset()
        self._smoothed.fill(0.0)

    @abc.abstractmethod
    def add(self, step: Vector, next_state: Vector) -> Vector:
        """Takes in a step, and returns the row on which its error is measured."""

    @abc.abstractmethod
    def admit(self) -> Matrix:
        """The rows that the last step adds to the fit."""

    @abc.abstractmethod
    def backup(self, weights: Matrix) -> Matrix:
        """The matrix that maps a flattened G to the flattened H for which zᵀHz is s′ᵀGs′."""

    def _filter(self, step: Vector, next_state: Vector) -> tuple[Matrix, Matrix]:
        """The bands of [z, s′], and a column of weights. Large steps are the least linear."""
        bands = self._bands.add(np.concatenate((step, next_state)))
        steps = bands[:, : self._step_size]
        return bands, 1 / (1 + (steps * steps).sum(axis=1, keepdims=True))

    def _smooth(self, rows: Matrix) -> Matrix:
        self._smoothed += self._smoothing * (rows - self._smoothed)
        return self._smoothed


class BellmanEquations(Equations):
    """φ is the unique entries of zzᵀ, and d those of s′s′ᵀ − (Ez)(Ez)ᵀ. With weights W from φ to
    d, and H and G read as their unique entries, H = EᵀGE + WG. No next state is ever predicted.

    The sum of two steps is a step too. Its Bellman equation, less the two steps' own, is the same
    with z₁z₂ᵀ for zzᵀ. So each pair of bands gives a row.
    """

    ROWS = 1 + math.comb(BANDS + 1, 2)

    def __init__(self, observer: StateObserver, period_s: float) -> None:
        states, steps = observer.carry.shape
        shares = ridge_shares(observer)
        self.ridge = TUNING.bellman_ridge_s * np.outer(shares, shares)[np.triu_indices(steps)]
        self._of_step, self._of_state = Products(steps), Products(states)
        self.targets = self._of_state.size
        self._pairs = np.column_stack(([WHOLE] * 2, np.add(np.triu_indices(BANDS), SHARP.start)))
        super().__init__(observer, period_s)

        self._of_all = Products(steps, states, states)
        self._with_guess = np.eye(steps + states, steps + 2 * states)
        self._with_guess[:steps, -states:] = observer.carry.T
        self._unmoved = kron_square(observer.carry.T)

    def add(self, step: Vector, next_state: Vector) -> Vector:
        bands, shrink = self._filter(step, next_state)
        self._latest, self._shrink = bands, np.sqrt(shrink)
        rows = self._smooth(self._rows(*bands.take(self._pairs, 0)))
        first, second = self._shrink.take(self._pairs, 0)
        self._newest: Matrix = rows * (first * second)
        judged: Vector = self._newest[0]
        return judged

    def admit(self) -> Matrix:
        return self._newest[1:]

    def backup(self, weights: Matrix) -> Matrix:
        backup: Matrix = self._unmoved + self._of_state.spread(self._of_step.spread(weights, 0), 1)
        return backup

    def _rows(self, first: Matrix, second: Matrix) -> Matrix:
        products = self._of_all.of(first.dot(self._with_guess), second.dot(self._with_guess))
        inputs = len(self.ridge)
        products[:, inputs : -self.targets] -= products[:, -self.targets :]
        return products[:, : -self.targets]


class RecallingBellmanEquations(BellmanEquations):
    """Also pairs each band with a few from earlier steps. One moment's bands are much alike, so
    without these a young fit has too few independent equations, and falls more often.
    """

    STATE = (*BellmanEquations.STATE, "_memory", "_remembered")

    def __init__(self, observer: StateObserver, period_s: float) -> None:
        super().__init__(observer, period_s)
        self._memory: Matrix = np.zeros((TUNING.remembered_bands, self._step_size + observer.size))
        self._remembered = 0
        self._strides = GOLDEN_RATIO * np.arange(BANDS * TUNING.recalls_per_band)

    def admit(self) -> Matrix:
        bands = self._latest[SMOOTH] * self._shrink[SMOOTH]
        slot = self._remembered % TUNING.remembered_bands
        self._memory[slot : slot + BANDS] = bands
        self._remembered += BANDS
        # Evenly spread and never repeating, with no random generator to store.
        places = (self._strides + GOLDEN_RATIO * TUNING.recalls_per_band * self._remembered) % 1
        picks = (places * min(self._remembered, TUNING.remembered_bands)).astype(int)
        recalled = TUNING.recall_weight * self._memory.take(picks, 0)
        return np.concatenate(
            (super().admit(), self._rows(bands.repeat(TUNING.recalls_per_band, 0), recalled))
        )


class ModelEquations(Equations):
    """φ is z, and d is s′ − Ez. With weights W from φ to d, the model is s′ = Mz with M = E + Wᵀ,
    and H = MᵀGM.
    """

    ROWS = SHARP.stop

    def __init__(self, observer: StateObserver, period_s: float) -> None:
        self.ridge, self.targets = TUNING.model_ridge_s * ridge_shares(observer), observer.size
        super().__init__(observer, period_s)
        self._to_row = np.eye(self._step_size + observer.size)
        self._to_row[: self._step_size, self._step_size :] = -observer.carry.T

    def add(self, step: Vector, next_state: Vector) -> Vector:
        bands, shrink = self._filter(step, next_state)
        rows = self._smooth(bands[: SHARP.stop].dot(self._to_row))
        self._newest: Matrix = rows * shrink[: SHARP.stop]
        judged: Vector = self._newest[WHOLE]
        return judged

    def admit(self) -> Matrix:
        return self._newest[SHARP]

    def backup(self, weights: Matrix) -> Matrix:
        return kron_square(self._carry.T + weights)


def ridge_shares(observer: StateObserver) -> Vector:
    """How firmly the weights on each entry of z are held to zero."""
    shares = np.where(observer.start, TUNING.state_ridge, TUNING.past_action_ridge)
    shares[: observer.sensors] = TUNING.state_ridge
    return np.concatenate(([TUNING.action_ridge] * (len(observer.step) - observer.size), shares))
