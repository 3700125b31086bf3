"""How far a loop is from instability. With several actions, all change together."""

import math
from typing import NamedTuple

import numpy as np

from controller.lab.analyze.systems import Response, System
from plant_adapters.protocol import Vector

# In radians a tick, up to the Nyquist frequency.
ANGLES = np.geomspace(1e-4, math.pi, 600)
WIDEST_GAIN_FACTOR = 1000.0
GAIN_STEP = 1.1
BISECTIONS = 12


class Margins(NamedTuple):
    lowest_gain: float
    """Zero if any smaller gain will do."""
    highest_gain: float
    phase_deg: float
    """Infinite, like the delay, if the loop's gain never reaches 1."""
    delay_s: float
    crossover_rad_s: float


def poles_of(loop: System, gain: float = 1.0) -> Response:
    """Of the closed loop."""
    return np.linalg.eigvals(loop.a - gain * loop.b @ loop.c).astype(complex)


def is_stable(loop: System, gain: float = 1.0) -> bool:
    return bool(abs(poles_of(loop, gain)).max() < 1)


def loci_of(loop: System, angles: Vector = ANGLES) -> Response:
    """The loop gain or, with several actions, its eigenvalues: a column each, smallest first."""
    loci = np.linalg.eigvals(loop.response(angles)).astype(complex)
    return np.take_along_axis(loci, np.argsort(abs(loci)), axis=1)


def margins_of(loop: System, period_s: float) -> Margins | None:
    """None for a loop that is unstable."""
    if not is_stable(loop):
        return None
    loci = loci_of(loop)
    sizes = np.log(np.maximum(abs(loci), 1e-300))
    rows, columns = np.nonzero(np.diff(sizes > 0, axis=0))
    shares = sizes[rows, columns] / (sizes[rows, columns] - sizes[rows + 1, columns])
    crossovers = ANGLES[rows] + shares * (ANGLES[rows + 1] - ANGLES[rows])
    phases = np.angle(-loci_of(loop, crossovers)[np.arange(len(rows)), columns])
    return Margins(
        _last_stable_gain(loop, 1 / GAIN_STEP),
        _last_stable_gain(loop, GAIN_STEP),
        math.degrees(abs(phases).min(initial=math.inf)),
        float((phases % math.tau / crossovers).min(initial=math.inf)) * period_s,
        float(crossovers[abs(phases).argmin()]) / period_s if len(rows) else math.nan,
    )


def _last_stable_gain(loop: System, step: float) -> float:
    gain = 1.0
    while is_stable(loop, gain * step):
        gain *= step
        if not 1 / WIDEST_GAIN_FACTOR < gain < WIDEST_GAIN_FACTOR:
            return 0.0 if step < 1 else math.inf
    for _ in range(BISECTIONS):
        step = math.sqrt(step)
        gain *= step if is_stable(loop, gain * step) else 1
    return gain
