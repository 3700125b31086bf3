"""Least squares on signals and their past. NaN marks a tick that must not be used."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from controller.learning.protocol import Matrix
from plant_adapters.protocol import Vector

# Every signal is taken to have this share of noise, which keeps a noiseless plant's sums regular.
NOISE_FLOOR = 1e-5


def lagged(signals: Matrix, lags: int) -> Matrix:
    """A view: [tick, lag, signal]."""
    padded = np.pad(signals, ((lags, 0), (0, 0)), constant_values=np.nan)
    return sliding_window_view(padded, lags + 1, axis=0)[..., ::-1].transpose(0, 2, 1)


def covariance_of(rows: Matrix, weights: Vector) -> Matrix:
    shares = weights / weights.sum()
    centred = (rows - shares @ rows) * np.sqrt(shares)[:, None]
    covariance: Matrix = centred.T @ centred
    return covariance + np.diag(NOISE_FLOOR**2 * covariance.diagonal() + 1e-24)


def residuals(causes: Matrix, effects: Matrix) -> Matrix:
    """What a linear function of the causes leaves of the effects. All rows must be finite."""
    rows, count = np.hstack((causes, effects)), causes.shape[1]
    covariance = covariance_of(rows, np.ones(len(rows)))
    weights = np.linalg.solve(covariance[:count, :count], covariance[:count, count:])
    left: Matrix = effects - causes @ weights
    left -= left.mean(axis=0)
    return left
