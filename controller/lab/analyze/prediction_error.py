"""Fits a plant's equations to closed-loop data by the prediction-error method.

Feedback makes the action depend on past noise, which biases a plain fit. So the equation's error
is itself predicted from its own past, and only what is left, the innovation, is minimised. This
needs no model of the controller, and holds for an unstable plant.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError
from scipy.linalg import solve_triangular

from controller.lab.analyze.plant_equation import Structure
from controller.learning.protocol import Matrix
from plant_adapters.protocol import Vector

NUDGE = 1e-7
MOST_STEPS, MOST_HALVINGS = 15, 6
SETTLED = 3e-4


class Moments(NamedTuple):
    covariance: Matrix
    """Of the signals: [lag, signal, lag, signal]."""
    samples: float
    """How many they are worth."""

    def root(self, signals: list[int]) -> Matrix:
        """[lag, signal] vectors with the inner products of these signals, to stand for them."""
        lags = len(self.covariance)
        chosen = self.covariance[:, signals][..., signals].reshape(lags * len(signals), -1)
        return np.asarray(np.linalg.cholesky(chosen), float).reshape(lags, len(signals), -1)


class Whitened(NamedTuple):
    """An equation's error, less what its own past predicts."""

    filter: Matrix
    """[lag, channel, channel], from the error to the innovation."""
    innovations: Matrix
    past: Matrix
    """An orthonormal basis of the earlier errors."""

    @property
    def loss(self) -> float:
        return float(np.linalg.slogdet(self.innovations @ self.innovations.T)[1])


class Fit(NamedTuple):
    structure: Structure
    parameters: Vector
    loss: float

    @property
    def equation(self) -> Matrix:
        equation: Matrix = self.structure.equations(self.parameters[None])[0]
        return equation


def whitened(equation: Matrix, root: Matrix) -> Whitened:
    channels, span = equation.shape[:2]
    flat, size = equation.reshape(channels, -1), root.shape[-1]
    shifts = range(len(root) - span + 1)
    error, *earlier = (flat @ root[lag : lag + span].reshape(-1, size) for lag in shifts)
    basis, triangle = np.linalg.qr(np.concatenate(earlier).T)
    predicted = error @ basis
    weights = solve_triangular(triangle, predicted.T, check_finite=False)
    taps = -weights.reshape(-1, channels, channels).transpose(0, 2, 1)
    return Whitened(np.concatenate(([np.eye(channels)], taps)), error - predicted @ basis.T, basis)


def fitted(moments: Moments, structure: Structure, like: Fit | None = None) -> Fit:
    """From a similar fit. With none, from the better of a start for no noise and one for much."""
    root = moments.root(structure.signals)
    if like and like.structure.orders == structure.orders:
        starts = [structure.taken_from(like.structure, like.parameters)]
    else:
        starts = [_rough_fit(structure, root, ticks) for ticks in (1, len(root) - structure.lags)]

    def loss(equation: Matrix) -> float:
        return whitened(equation, root).loss

    fits = (_minimised(structure, start, loss, partial(_linearised, root)) for start in starts)
    return min(fits, key=lambda fit: fit.loss)


def spread_of(fit: Fit, moments: Moments) -> Matrix:
    """The covariance of its parameters, but for a factor."""
    _, jacobian = _linearised(moments.root(fit.structure.signals), *_with_slopes(fit))
    return _inverse_curvature(jacobian)


def _rough_fit(structure: Structure, root: Matrix, ticks: int) -> Vector:
    """It needs no noise model, and so has no false minimum.

    The equation's error is averaged over so many ticks, under a window that leaves little noise.
    """
    span, window = structure.lags + 1, np.hanning(ticks + 2)[1:-1]
    smoothed = np.sum([share * root[lag : lag + span] for lag, share in enumerate(window)], axis=0)

    def errors(equations: Matrix) -> Matrix:
        return np.tensordot(equations, smoothed, 2)

    return _minimised(
        structure,
        structure.start(),
        lambda equation: float(np.log((errors(equation) ** 2).sum())),
        lambda equation, slopes: (errors(equation), errors(slopes)),
    ).parameters


def _minimised(
    structure: Structure,
    start: Vector,
    loss_of: Callable[[Matrix], float],
    linearised: Callable[[Matrix, Matrix], tuple[Matrix, Matrix]],
) -> Fit:
    """By Gauss-Newton steps. `linearised` takes an equation and its slopes to the errors' own."""

    def tried(parameters: Vector) -> Fit:
        fit = Fit(structure, structure.bounded(parameters), np.inf)
        with suppress(LinAlgError, ValueError), np.errstate(all="ignore"):
            if np.isfinite(loss := loss_of(fit.equation)):
                return fit._replace(loss=loss)
        return fit

    fit = tried(start)
    for _ in range(MOST_STEPS if np.isfinite(fit.loss) else 0):
        try:
            before, (errors, jacobian) = fit, linearised(*_with_slopes(fit))
            jacobian = jacobian.reshape(len(start), -1)
            step = -_inverse_curvature(jacobian) @ (jacobian @ errors.ravel())
        except LinAlgError:  # A state too many has run off to an infinitely fast pole.
            break
        trials = (tried(before.parameters + step / 2**times) for times in range(MOST_HALVINGS))
        fit = next((trial for trial in trials if trial.loss < fit.loss), fit)
        if before.loss - fit.loss < SETTLED:
            break
    return fit


def _with_slopes(fit: Fit) -> tuple[Matrix, Matrix]:
    count = len(fit.parameters)
    equations = fit.structure.equations(fit.parameters + NUDGE * np.eye(count + 1, count, k=-1))
    return equations[0], (equations[1:] - equations[0]) / NUDGE


def _inverse_curvature(jacobian: Matrix) -> Matrix:
    sizes = np.linalg.norm(jacobian, axis=1, keepdims=True) + 1e-100
    rows = jacobian / sizes
    inverse: Matrix = np.linalg.inv(rows @ rows.T + 1e-10 * np.eye(len(rows))) / (sizes * sizes.T)
    return inverse


def _linearised(root: Matrix, equation: Matrix, slopes: Matrix) -> tuple[Matrix, Matrix]:
    """The innovations, scaled to unit variance, and their slopes."""
    (count, channels, span, signals), white = slopes.shape, whitened(equation, root)
    scaling = np.linalg.inv(np.linalg.cholesky(white.innovations @ white.innovations.T))
    filtered = np.zeros((count, channels, len(root) * signals))
    for lag, tap in enumerate(scaling @ white.filter):
        place = slice(lag * signals, (lag + span) * signals)
        filtered[..., place] += tap @ slopes.reshape(count, channels, -1)
    jacobian = filtered.reshape(count * channels, -1) @ root.reshape(-1, root.shape[-1])
    # The filter will adapt to the step, and take up whatever the earlier errors can explain.
    jacobian -= jacobian @ white.past @ white.past.T
    return scaling @ white.innovations, jacobian.reshape(count, -1)
