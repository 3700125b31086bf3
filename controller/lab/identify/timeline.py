"""Mends a log's clock, cuts it at its gaps, and removes lone glitches."""

import math
from dataclasses import dataclass, replace

import numpy as np

from controller.lab.identify.glitches import glitches_in
from controller.lab.identify.log import Indices, Log, Mask
from controller.spreadsheet.units import unit_advice
from plant_adapters.errors import InputError
from plant_adapters.protocol import Vector

FEWEST_ROWS = 30
RATES_HZ = (8, 20_000)
LONGEST_TRAVEL_M = 25
# Across anything longer, the command is not known.
GAP_PERIODS, GAP_S = 3.5, 0.04
# The clock is averaged over this many rows either side.
CLOCK_ROWS = 25
PERIOD_ROWS, LONGEST_BATCH_S = 200, 0.25
# What the mended clock puts in place of a step backwards.
RESTART_S = 1.0
HELD_S = 0.11


@dataclass(frozen=True)
class Timeline:
    log: Log
    """Its time starts at 0 and always rises."""
    period_s: float
    after_gap: Mask
    wrong_angles_rad: Vector
    """How far off each angle was that is left out as a glitch."""


def mend(log: Log) -> Timeline:
    if len(log.time_s) < FEWEST_ROWS:
        raise InputError(f"It has under {FEWEST_ROWS} rows. Record at least a few seconds.")
    log = _in_order(log)
    angle_rad = _unwrapped(log.angle_rad)
    wrong_rad = glitches_in(angle_rad)
    log = replace(
        log,
        position_m=np.where(glitches_in(log.position_m), math.nan, log.position_m),
        angle_rad=np.where(wrong_rad, math.nan, angle_rad),
    )
    steps_s = np.diff(log.time_s)
    # A coarse clock, or a link that delivers rows in batches, steps by several periods as a rule.
    is_coarse = np.mean(steps_s == 0) > 0.5
    regular_s = steps_s if is_coarse else steps_s[abs(steps_s) < LONGEST_BATCH_S]
    period_s = _period_s(regular_s if len(regular_s) > len(steps_s) / 2 else steps_s)
    usual_s = np.median(steps_s[steps_s >= min(period_s / 2, steps_s.max())])
    is_gap = abs(steps_s) > max(GAP_S, GAP_PERIODS * period_s, 2.5 * usual_s)
    steps_s[is_gap & (steps_s < 0)] = RESTART_S
    stamps_s = np.cumsum(np.append(0.0, steps_s))

    # Either the stamps say when each sample was taken, or the samples were taken evenly and only
    # stamped unevenly. The right clock makes the motion smoother.
    evened_s = _rising(_evened(stamps_s, np.flatnonzero(is_gap) + 1), period_s)
    rising_s = _rising(stamps_s, period_s)
    if _roughness(log, evened_s) < 0.9 * _roughness(log, rising_s):
        rising_s = evened_s
    log = replace(log, time_s=rising_s, effort=_held(log.effort, rising_s))
    _check_travel(log.position_m)
    steps_s = np.diff(rising_s)
    is_gap |= steps_s > max(GAP_S, GAP_PERIODS * np.quantile(steps_s, 0.75))
    after_gap = np.append(True, is_gap)
    return Timeline(log, _period_s(steps_s[~is_gap]), after_gap, wrong_rad[wrong_rad != 0])


def _in_order(log: Log) -> Log:
    """Oldest first, and without rows that were written twice."""
    steps_s = np.diff(log.time_s)
    if np.sum(steps_s < 0) > 9 * np.sum(steps_s > 0):
        log = log.rows(slice(None, None, -1))
    elif np.sum(steps_s < 0) > 0.1 * len(steps_s):
        log = log.rows(np.argsort(log.time_s, kind="stable"))
        log.notes.append("The rows were not in order of time, and have been sorted.")
    columns = np.nan_to_num([log.time_s, log.effort, log.position_m, log.angle_rad])
    is_new = np.diff(columns).any(axis=0)
    # Under a coarse clock, a rig at rest gives equal rows too, and those are real samples.
    is_coarse = np.sum(is_new & (np.diff(columns[0]) == 0)) > 0.02 * np.sum(is_new)
    return log if is_coarse else log.rows(np.append(True, is_new))


def _period_s(steps_s: Vector) -> float:
    time_s = np.cumsum(steps_s)
    span = max(1, min(PERIOD_ROWS, len(time_s) // 4))
    spans_s = time_s[span:] - time_s[:-span]
    period_s = float(np.median(spans_s)) / span if len(spans_s) else 0.0
    if period_s <= 0:
        raise InputError(
            "Its time hardly advances from row to row. Check --time, and save the stamps with "
            "all their digits: a spreadsheet may have rounded them."
        )
    if not RATES_HZ[0] <= 1 / period_s <= RATES_HZ[1]:
        raise InputError(
            f"Its rows are {period_s:.3g} s apart, and a fit needs {RATES_HZ[0]} to "
            f"{RATES_HZ[1]:,} a second. Is the time's unit right? {unit_advice('time')}"
        )
    return period_s


def _evened(time_s: Vector, after_gaps: Indices) -> Vector:
    evened_s = time_s.copy()
    kernel = np.hanning(2 * CLOCK_ROWS + 3)[1:-1]
    for stretch_s in np.split(evened_s, after_gaps):
        # A repeated stamp says nothing new.
        ticks, rows = np.flatnonzero(np.diff(stretch_s)) + 1, np.arange(len(stretch_s))
        if len(rows) > CLOCK_ROWS and len(ticks) > 1:
            steady_s = rows * np.polyfit(ticks, stretch_s[ticks], 1)[0]
            ahead_s = np.interp(rows, ticks, (stretch_s - steady_s)[ticks])
            ahead_s = np.pad(ahead_s, CLOCK_ROWS, "reflect")
            stretch_s[:] = steady_s + np.convolve(ahead_s, kernel / kernel.sum(), "valid")
    return evened_s


def _rising(time_s: Vector, period_s: float) -> Vector:
    least_s = np.arange(len(time_s)) * period_s / 100
    rising_s: Vector = np.maximum.accumulate(time_s - least_s) + least_s
    return rising_s


def _roughness(log: Log, time_s: Vector) -> float:
    """The changes of speed from row to row, multiplied over the sensors so that units cancel."""
    product = 1.0
    for values in (log.position_m, log.angle_rad):
        product *= np.nansum(abs(np.diff(np.diff(values) / np.diff(time_s)))) or 1.0
    return product


def _held(effort: Vector, time_s: Vector) -> Vector:
    """A command stands through a few missing cells. Through more, as in a halt, it is unknown."""
    is_missing, rows = np.isnan(effort), np.arange(len(effort))
    latest = np.maximum.accumulate(np.where(is_missing, 0, rows))
    following = np.minimum.accumulate(np.where(is_missing, len(rows), rows)[::-1])[::-1]
    missing_s = time_s[np.maximum(following - 1, latest)] - time_s[latest]
    return np.where(missing_s <= HELD_S, effort[latest], math.nan)


def _unwrapped(angle_rad: Vector) -> Vector:
    angle_rad, known = angle_rad.copy(), np.isfinite(angle_rad)
    angle_rad[known] = np.unwrap(angle_rad[known])
    return angle_rad


def _check_travel(position_m: Vector) -> None:
    known_m = position_m[np.isfinite(position_m)]
    if len(known_m) and (travel_m := np.ptp(known_m)) > LONGEST_TRAVEL_M:
        raise InputError(
            f"The cart travels {travel_m:,.0f} m. Is the position's unit right? "
            + unit_advice("position")
        )
