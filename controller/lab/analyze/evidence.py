"""Prepares ticks for a fit: which to trust, how far, and the nonlinear terms beside them."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from controller.lab.analyze.errors import MORE_EXCITATION, CannotShowError
from controller.lab.analyze.plant_data import PlantData
from controller.lab.analyze.prediction_error import Fit, Moments
from controller.lab.analyze.regression import covariance_of, lagged, residuals
from controller.learning.protocol import Matrix
from plant_adapters.protocol import Vector

Places = NDArray[np.intp]

LAGS, SCREENING_LAGS, UNATTRIBUTED_LAGS = 24, 10, 4
FEWEST_STEPS, MOST_STEPS = 200, 4000
SMOOTHING_TICKS = 50
OUTLIER_POWER = 12.0
# As a share of full effort. The learners' exploration fades to 0.01.
LEAST_EXCITATION = 0.002
# Of a signal's change in a tick. Without it, a noiseless plant's fit would chase its curvature.
LEAST_NOISE = 0.01
# With too short a memory, a noise model finds a slow disturbance in mere sensor noise, and leaves
# the fit biased. It remembers this long at high rates, and this many ticks to predict a cost.
MEMORY_S, NOISE_LAGS = 0.16, 60
# A term is one lag of one channel.
MOST_LAGS, MOST_TERMS, TICKS_A_TERM = 100, 200, 10
# With more channels and actions than this, only the actions' products stand for curvature.
MOST_CURVED_SIGNALS = 3


def require_steps(signals: Matrix) -> None:
    ticks = _with_past(signals, LAGS)
    if len(ticks) < FEWEST_STEPS:
        raise CannotShowError(
            f"A model needs {FEWEST_STEPS} steps near the goal, after the first {LAGS} of a trial, "
            f"and this run has {len(ticks)}. Record a longer run."
        )


def _with_past(signals: Matrix, lags: int) -> Places:
    is_break = np.append(True, np.isnan(signals).any(axis=1))
    places = np.arange(len(is_break))
    return np.flatnonzero((places - np.maximum.accumulate(places * is_break))[1:] > lags)


def _affordable_lags(signals: Matrix, channels: int, wanted: int) -> int:
    def has_data(lags: int) -> bool:
        return len(_with_past(signals, lags)) >= TICKS_A_TERM * lags * channels

    choices = range(min(wanted, MOST_LAGS, MOST_TERMS // channels), LAGS, -1)
    return next(filter(has_data, choices), LAGS)


class Evidence:
    """Its signals are the channels, the actions, and then the three kinds of nonlinear term."""

    def __init__(self, data: PlantData, period_s: float) -> None:
        channels, actions = data
        require_steps(np.hstack(data))
        linear, count = np.hstack((channels, actions)), channels.shape[1]
        rows = lagged(linear, SCREENING_LAGS)
        screened = _with_past(linear, SCREENING_LAGS)
        now, past = rows[screened, 0], rows[screened, 1:].reshape(len(screened), -1)
        surprises = residuals(past, now[:, :count])
        spread = covariance_of(surprises, np.ones(len(screened)))
        power = (surprises * np.linalg.solve(spread, surprises.T).T).mean(axis=1)
        noise = _smoothed(np.minimum(power, OUTLIER_POWER * _smoothed(power)))
        is_outlier = power > OUTLIER_POWER * noise
        noise += noise.mean() / 10 + 1e-12

        excitation = _excitation(np.hstack((past, now[:, :count])), now[:, count:])
        self._excitation, self._noise = np.zeros(len(linear)), np.ones(len(linear))
        self._excitation[screened], self._noise[screened] = excitation, noise
        predicted = np.full_like(channels, np.nan)
        predicted[screened] = now[:, :count] - surprises
        curved = linear if linear.shape[1] <= MOST_CURVED_SIGNALS else actions
        first, second = np.triu_indices(curved.shape[1])
        terms = (
            np.sign(actions),
            _directions(channels, predicted),
            curved[:, first] * curved[:, second],
        )
        self._signals = np.hstack((linear, *terms))
        self._signals[screened[is_outlier]] = np.nan

        ends = np.cumsum([part.shape[1] for part in (linear, *terms)])
        self.dead_zones, self.frictions, self.curvature = map(range, ends, ends[1:], strict=False)
        require_steps(self._signals)
        self._lags = _affordable_lags(self._signals, count, round(MEMORY_S / period_s))
        self._whole = _with_past(self._signals, self._lags)
        self.weigh(steeply=False)

    def weigh(self, steeply: bool) -> None:
        """A tick counts by its precision and excitation. Steep weights give the least bias."""
        power = 1.5 if steeply else 0.5
        self._weights = (self._excitation / self._noise) ** power / self._noise**0.5
        self.ticks = self._whole[np.argsort(self._weights[self._whole])[-MOST_STEPS:]]

    @property
    def excited_share(self) -> float:
        """Of the actions' variance: what comes from their own innovations, not the channels'."""
        channels, signals = len(self.frictions), self.dead_zones.start
        oldest_first = self.moments().covariance[::-1, :signals, ::-1, :signals]
        innovations = np.linalg.cholesky(oldest_first.reshape((self._lags + 1) * signals, -1))
        powers = (innovations[channels - signals :] ** 2).sum(axis=0).reshape(-1, signals)
        # The oldest samples stand for all that came before them, of either kind.
        return float(powers[UNATTRIBUTED_LAGS:, channels:].sum() / powers.sum())

    def moments(self, ticks: Places | None = None) -> Moments:
        ticks = self.ticks if ticks is None else ticks
        rows, weights = lagged(self._signals, self._lags)[ticks], self._weights[ticks]
        changes = np.average((rows[:, 0] - rows[:, 1]) ** 2, axis=0, weights=weights)
        return _moments(rows, weights, LEAST_NOISE**2 * changes)

    def latest_moments(self) -> Moments:
        """Of the channels and actions, unweighted."""
        linear, channels = self._signals[:, : self.dead_zones.start], len(self.frictions)
        lags = _affordable_lags(linear, channels, max(self._lags, NOISE_LAGS))
        rows = lagged(linear, lags)[_with_past(linear, lags)[-MOST_STEPS // 2 :]]
        return _moments(rows, np.ones(len(rows)), np.zeros(linear.shape[1]))

    def refine_friction(self, fit: Fit) -> None:
        """Takes its direction from the rates that a fit predicts, which follow the action."""
        structure, signals = fit.structure, self._signals
        predictor = structure.predictors(fit.parameters[None])[0, :, 1:]
        rows = lagged(signals[:, structure.signals], structure.lags - 1)
        states = np.einsum("tls,xls->tx", rows, predictor)
        for channel, at in enumerate(structure.sensed):
            if structure.orders[channel] > 1:
                mean = states[:, at] - signals[:, channel]
                better = _mean_sign(mean, 2 * (states[:, at + 1] - mean))
                np.copyto(signals[:, self.frictions[channel]], better, where=np.isfinite(better))


def _excitation(seen: Matrix, actions: Matrix) -> Vector:
    """The power of what no feedback explains in the action: exploration, pulses and goals."""
    unexplained = residuals(seen, actions)
    power = _smoothed((unexplained**2).sum(axis=1))
    if power.max() < LEAST_EXCITATION**2:
        raise CannotShowError(
            "Nothing but the feedback moved the plant, and such data shows only the controller. "
            + MORE_EXCITATION
        )
    return power + 1e-12


def _smoothed(powers: Vector) -> Vector:
    means: Vector = uniform_filter1d(powers, SMOOTHING_TICKS)
    return np.maximum(means, 0)


def _directions(channels: Matrix, predicted: Matrix) -> Matrix:
    """The mean sign of each channel's rate over the next tick, which dry friction follows.

    It is worked out from the predicted sample, as the real one would bring its noise along.
    """
    last = np.diff(channels, axis=0, prepend=np.nan)
    following = np.roll(predicted, -1, axis=0) - channels
    following = np.where(np.isnan(following), last, following)
    return _mean_sign(following, following - last)


def _mean_sign(mean: Matrix, change: Matrix) -> Matrix:
    """Of a rate that changes evenly."""
    signs: Matrix = np.clip(2 * mean / (abs(change) + 1e-12), -1, 1)
    return signs


def _moments(rows: Matrix, weights: Vector, added_noise: Vector) -> Moments:
    covariance = covariance_of(rows.reshape(len(rows), -1), weights)
    covariance += np.diag(np.tile(added_noise, rows.shape[1]))
    return Moments(covariance.reshape(rows.shape[1:] * 2), weights.sum() ** 2 / (weights @ weights))
