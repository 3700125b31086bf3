"""Cuts a log into the short stretches that are each simulated from their own start."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from controller.lab.identify.log import Indices, Mask
from controller.lab.identify.timeline import FEWEST_ROWS, Timeline
from plant_adapters.cart.fitting import noise_of
from plant_adapters.protocol import Vector

MOST_WINDOWS = 160
FEWEST_SAMPLES = 8
# Faster logs are thinned to about this, and slower ones are simulated in steps of about this.
STEP_S = 0.005


@dataclass(frozen=True)
class Windows:
    """Arrays have a line for each window. A short one repeats its last row, which is not valid."""

    rows: Indices
    time_s: Vector
    measured: Vector
    valid: Mask
    stretch_start_s: Vector
    """When the unbroken stretch of the log that holds the window began."""
    substeps: int
    forgetting: float
    """The share of a lasting error that is forgiven with each sample."""

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def steps_s(self) -> Vector:
        """The times of a simulation's steps, with a line for each step and a column a window."""
        starts_s, lengths_s = self.time_s.T[:-1, None], np.diff(self.time_s).T[:, None]
        within = (np.arange(self.substeps) / self.substeps)[:, None]
        steps_s = (starts_s + lengths_s * within).reshape(-1, len(self))
        return np.vstack([steps_s, self.time_s[:, -1]])

    def fresh(self, errors: Vector) -> Vector:
        """Each error, less a running mean of those before it."""
        errors = errors * self.valid
        if self.forgetting:
            mean = np.zeros_like(errors[..., 0])
            for sample in np.moveaxis(errors, -1, 0):
                sample -= mean
                mean += self.forgetting * sample
        return errors * self.valid

    @cached_property
    def bend(self) -> Vector:
        """What is left of each window after a straight line: the part that a model must explain."""
        line = np.stack([np.ones_like(self.time_s), self.time_s - self.time_s[:, :1]])
        line, values = np.moveaxis(self.fresh(line), 0, -1), self.fresh(self.measured)[..., None]
        left: Vector = (values - line @ (np.linalg.pinv(line) @ values))[..., 0]
        return left

    def rms(self, values: Vector) -> Vector:
        size: Vector = np.sqrt(np.sum(values**2, axis=-1) / self.valid.sum(axis=-1))
        return size

    def noise(self, values: Vector) -> float:
        apart = np.pad(
            np.where(self.valid, values, math.nan), ((0, 0), (0, 1)), constant_values=math.nan
        )
        return noise_of(apart.ravel()) if np.isfinite(np.diff(apart, 4)).any() else 0.0

    def starts(self) -> Vector:
        """A first guess at each window's value and rate."""
        ahead = min(self.rows.shape[1] - 1, 3)
        rise, run_s = (v[:, ahead] - v[:, 0] for v in (self.measured, self.time_s))
        return np.stack([self.measured[:, 0], rise / run_s])

    def only(self, chosen: Indices) -> Windows:
        arrays = ("rows", "time_s", "measured", "valid", "stretch_start_s")
        return replace(self, **{name: getattr(self, name)[chosen] for name in arrays})


def cut(
    timeline: Timeline, values: Vector, usable: Mask, span_s: float, memory_s: float = math.inf
) -> Windows | None:
    """The windows in which the values move, or None if they hold too little."""
    time_s, known = timeline.log.time_s, np.isfinite(values)
    stride = max(1, round(STEP_S / timeline.period_s))
    samples = max(FEWEST_SAMPLES + 4, round(span_s / timeline.period_s / stride))

    begins = np.flatnonzero(timeline.after_gap | np.diff(usable, prepend=False))
    stretch = np.searchsorted(begins, np.arange(len(time_s)), "right") - 1
    firsts = np.flatnonzero(
        usable & ((np.arange(len(time_s)) - begins[stretch]) % (samples * stride) == 0)
    )
    lasts = np.append(begins[1:], len(time_s))[stretch[firsts], None] - 1
    # A window begins with a reading. Before the first, its start could be anything.
    lasts = np.minimum(lasts, firsts[:, None] + (samples - 1) * stride)
    readings = np.append(np.flatnonzero(known), len(time_s))
    firsts = readings[np.searchsorted(readings, firsts)]
    is_long = lasts[:, 0] - firsts >= FEWEST_SAMPLES * stride
    firsts, lasts = firsts[is_long], lasts[is_long]
    wanted = firsts[:, None] + stride * np.arange(samples)
    rows = np.minimum(wanted, lasts)
    valid = (wanted <= lasts) & known[rows]
    if not (enough := np.flatnonzero(valid.sum(axis=1) >= FEWEST_SAMPLES)).size:
        return None

    measured = np.interp(time_s[rows], time_s[known], values[known])
    substeps = max(1, round(timeline.period_s / STEP_S))
    start_s = time_s[begins[stretch[firsts]]]
    forgetting = -math.expm1(-stride * timeline.period_s / memory_s)
    windows = Windows(rows, time_s[rows], measured, valid, start_s, substeps, forgetting)
    return _liveliest(windows.only(enough))


def _liveliest(windows: Windows) -> Windows | None:
    """At most MOST_WINDOWS: a third for how much happens in them, and the rest evenly spread."""
    travel = np.ptp(windows.measured, axis=1)
    # Noise alone has no order, so that it strays about as far in a step as in the whole window.
    largest_step = abs(np.diff(windows.measured)).max(axis=1)
    moving = np.flatnonzero(
        (travel > 2 * largest_step) & (travel > 0.01 * np.quantile(travel, 0.9))
    )
    if windows.valid[moving].sum() < FEWEST_ROWS:
        return None
    windows = windows.only(moving)
    by_bend = np.argsort(-windows.rms(windows.bend), kind="stable")
    liveliest, rest = by_bend[: MOST_WINDOWS // 3], np.sort(by_bend[MOST_WINDOWS // 3 :])
    spread = np.linspace(0, len(rest) - 1, min(len(rest), MOST_WINDOWS - len(liveliest)))
    return windows.only(np.union1d(liveliest, rest[spread.astype(int)]))
