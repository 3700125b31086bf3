"""Finds the samples that no motion explains."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plant_adapters.protocol import Vector

FEWEST_STEPS = 30
# A glitch is this many times what nine samples in ten stay within.
OUTLYING = 6
# What one wrong sample leaves in the fourth differences, and how much of them it must explain.
SPIKE, SPIKE_EXPLAINED = np.array([1, -4, 6, -4, 1]), 0.97


def glitches_in(values: Vector) -> Vector:
    """How far off each glitch is, and 0 for every other sample."""
    errors = np.zeros_like(values)
    for find in (_leaps, _spikes):
        known = np.flatnonzero(np.isfinite(values) & (errors == 0))
        if np.count_nonzero(np.diff(values[known])) > FEWEST_STEPS:
            errors[known] = find(values[known])
    return errors


def _leaps(values: Vector) -> Vector:
    """One or two samples, further from their neighbours than the fastest motion goes."""
    errors = values - np.median(sliding_window_view(np.pad(values, 2, "edge"), 5), axis=1)
    return np.where(abs(errors) > _tolerated(np.diff(values)), errors, 0.0)


def _spikes(values: Vector) -> Vector:
    """One sample off a smooth curve, even by less than a swinging pole turns in a tick."""
    roughness = np.diff(values, 4)
    around = sliding_window_view(np.pad(roughness, 4), 5)
    errors = around @ SPIKE / (SPIKE @ SPIKE)
    is_lone = errors**2 * (SPIKE @ SPIKE) > SPIKE_EXPLAINED * np.sum(around**2, axis=1)
    spikes: Vector = np.where(is_lone & (abs(errors) > _tolerated(errors)), errors, 0.0)
    return spikes


def _tolerated(changes: Vector) -> float:
    sizes = abs(changes[changes != 0])
    return OUTLYING * float(np.quantile(sizes, 0.9)) if len(sizes) else 0.0
