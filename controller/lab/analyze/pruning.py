"""Sets to zero the terms that the data cannot tell from zero.

Most terms of a physical plant are zero, and their noise would swamp the response at the frequencies
that the run hardly excited.
"""

import numpy as np

from controller.lab.analyze.prediction_error import Fit, Moments, spread_of
from controller.learning.protocol import Matrix

FEWEST_STANDARD_ERRORS = 3.0


def pruned(fit: Fit, replicas: list[Fit], moments: Moments) -> list[Fit]:
    """The fit and then its replicas. Each is pruned by itself, so a close call shows as spread."""
    shape = spread_of(fit, moments)
    variances = (len(replicas) - 1) * np.var([one.parameters for one in replicas], axis=0)
    covariance = shape * np.mean(variances / shape.diagonal())
    return [_pruned(one, covariance) for one in (fit, *replicas)]


def _pruned(fit: Fit, covariance: Matrix) -> Fit:
    """The weakest goes first, and the others make up for it."""
    values, left = fit.parameters.copy(), list(range(int(fit.structure.is_free.sum())))
    while left:
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = abs(values[left]) / np.sqrt(covariance.diagonal()[left])
        if not scores.min() < FEWEST_STANDARD_ERRORS:
            break
        weakest = left.pop(int(scores.argmin()))
        shares = covariance[weakest] / covariance[weakest, weakest]
        values -= shares * values[weakest]
        covariance = covariance - np.outer(shares, covariance[weakest])
    return fit._replace(parameters=fit.structure.bounded(values))
