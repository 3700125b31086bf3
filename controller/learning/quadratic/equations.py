"""Turns steps into rows of a regression, and its weights into a backup of the critic."""

import abc
from typing import ClassVar

import numpy as np

from controller.learning.observer import StateObserver
from controller.learning.protocol import Matrix
from controller.learning.quadratic.bands import Bands, share_per_tick
from controller.learning.quadratic.tuning import Tuning
from controller.learning.stateful import Stateful
from plant_adapters.protocol import Vector


class Equations(Stateful, abc.ABC):
    """A row is inputs φ and then targets d. The targets are relative to s′ = Ez, where the plant
    coasts, so that is the prior towards which the ridge draws the fit.
    """

    STATE: ClassVar[tuple[str, ...]] = ("_bands", "_smoothed")

    ridge: Vector
    """For each input."""
    targets: int
    _smoothed: Matrix

    def __init__(self, observer: StateObserver, period_s: float, tuning: Tuning) -> None:
        self._coast = observer.coast
        self._step_size = len(observer.step)
        self._bands = Bands(self._step_size + observer.size, period_s, tuning)
        self._smoothing = share_per_tick(tuning.row_smoothing_s, period_s)
        self.tuning = tuning
        self.shortest_stride = max(1, int(tuning.shortest_stride_s / period_s))
        """Each step that is admitted stands for at least this many."""
        self._per_large_square = np.zeros(self._step_size + observer.size)
        self._per_large_square[: self._step_size] = tuning.large_step**-2
        self._ridge_shares = _ridge_shares(observer, tuning)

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
    def back_up(self, weights: Matrix, value: Matrix) -> Matrix:
        """The H for which zᵀHz is s′ᵀGs′, where G is `value`: a symmetric matrix, or a stack."""

    def semidefinite(self, critic: Matrix, floor: float) -> Matrix:
        """A result of `back_up`, with its eigenvalues lifted to `floor` if they can be below."""
        return critic

    def refresh(self) -> None:
        """After `admit` or a restore."""

    def _shrink(self, bands: Matrix) -> Vector:
        """The weight of each [z, s′], or of just one. Large steps are the least linear."""
        weights: Vector = 1 / (1 + (bands * bands).dot(self._per_large_square))
        return weights

    def _smooth(self, rows: Matrix) -> Matrix:
        self._smoothed += self._smoothing * (rows - self._smoothed)
        return self._smoothed


class ModelEquations(Equations):
    """φ is z, and d is the channels' part of s′ − Ez. With weights W from φ to d, the model is
    s′ = Mz with M = E + sense·Wᵀ, and H = MᵀGM.
    """

    def __init__(self, observer: StateObserver, period_s: float, tuning: Tuning) -> None:
        super().__init__(observer, period_s, tuning)
        self.ridge, self.targets = tuning.model_ridge_s * self._ridge_shares, observer.sensors
        self._sense, columns = observer.sense, self._step_size + self.targets
        self._smoothed = np.zeros((self._bands.sharp.stop, columns))
        self._to_row = np.eye(self._step_size + observer.size, columns)
        self._to_row[: self._step_size, self._step_size :] = -self._coast[: self.targets].T

    def add(self, step: Vector, next_state: Vector) -> Vector:
        bands = self._bands.add(step, next_state)[: len(self._smoothed)]
        self._newest: Matrix = self._smooth(bands.dot(self._to_row)) * self._shrink(bands)[:, None]
        judged: Vector = self._newest[0]
        return judged

    def admit(self) -> Matrix:
        return self._newest[1:]

    def back_up(self, weights: Matrix, value: Matrix) -> Matrix:
        model: Matrix = self._coast + self._sense.dot(weights.T)
        backed_up: Matrix = model.T @ value @ model
        return backed_up


def _ridge_shares(observer: StateObserver, tuning: Tuning) -> Vector:
    """How firmly the weights on each entry of z are held to zero."""
    shares = np.full(observer.size, tuning.state_ridge)
    shares[observer.past_actions] = tuning.past_action_ridge
    return np.concatenate(([tuning.action_ridge] * observer.actions, shares))
