"""Finds the channels that are only a smoothed difference of another, as a rig's velocities are.

They hold no news, and a fit that took them for sensors would find their noise singular.
"""

from typing import NamedTuple

import numpy as np

from controller.lab.analyze.regression import lagged
from controller.lab.analyze.systems import System
from controller.learning.protocol import Matrix

LONGEST_SPAN_S = 0.025
# Of the channel's change in a tick. A measured velocity misses by half. Jitter misses by less.
LARGEST_MISS, EXACT = 0.2, 1e-6


class Difference(NamedTuple):
    """rate(t) = kept·rate(t − 1) + gain·(source(t) − source(t − span))."""

    source: int
    span: int
    kept: float
    gain: float


def find_differences(channels: Matrix, period_s: float) -> dict[int, Difference]:
    longest = max(2, int(LONGEST_SPAN_S / period_s))
    rows = lagged(channels, longest)
    rows = rows[np.isfinite(rows).all(axis=(1, 2))]
    found: dict[int, Difference] = {}
    for rate in reversed(range(channels.shape[1])):
        now, before = rows[:, 0, rate], rows[:, 1, rate]
        least = LARGEST_MISS * (change := np.linalg.norm(now - before))
        for source in {*range(channels.shape[1])} - {rate, *found}:
            for span in range(1, longest + 1):
                terms = np.column_stack((before, rows[:, 0, source] - rows[:, span, source]))
                kept, gain = np.linalg.lstsq(terms, now)[0]
                miss = np.linalg.norm(now - terms @ (kept, gain))
                is_a_source = rate in (other.source for at, other in found.items() if at != rate)
                # Or one velocity would pass for the difference of another that moves with it.
                is_its_rate = abs(gain * span * period_s + kept - 1) < LARGEST_MISS * (1 - kept)
                is_sound = -LARGEST_MISS < kept < 1 and (is_its_rate or miss < EXACT * change)
                if miss < least and is_sound and not is_a_source:
                    least, found[rate] = miss, Difference(source, span, kept, gain)
    return found


def sensors_of(differences: dict[int, Difference], channels: int) -> System:
    """From the other channels to them all."""
    measured = [channel for channel in range(channels) if channel not in differences]
    size = sum(difference.span + 1 for difference in differences.values())
    a, b, c = np.zeros((size, size)), np.zeros((size, len(measured))), np.zeros((channels, size))
    d, first = np.eye(channels)[:, measured], 0
    for rate, (source, span, kept, gain) in differences.items():
        last = first + span  # The states are the last rate, and then the source's last samples.
        c[rate, first], c[rate, last], d[rate] = kept, -gain, gain * d[source]
        a[first], b[first], b[first + 1] = c[rate], d[rate], d[source]
        a[first + 2 : last + 1, first + 1 : last] = np.eye(span - 1)
        first = last + 1
    return System(a, b, c, d)
