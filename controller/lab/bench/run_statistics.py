"""Sums up the runs of one learner on one plant, with 95 % intervals. Failed runs count."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr, betaincinv

from controller.lab.bench.learning_run import RunResult
from controller.lab.tables import Row

TAIL = 0.025


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def share(hits: int, count: int) -> Estimate:
    """With Clopper and Pearson's exact interval."""
    low = betaincinv(hits, count - hits + 1, TAIL) if hits else 0.0
    high = betaincinv(hits + 1, count - hits, 1 - TAIL) if hits < count else 1.0
    return Estimate(hits / count, float(low), float(high))


def median(values: Sequence[float]) -> Estimate:
    """The interval is a pair of the values, whatever their law. Under 6 it is their whole range."""
    ordered, count = sorted(values), len(values)
    rank = max(0, int((bdtr(np.arange(count), count, 0.5) <= TAIL).sum()) - 1)
    return Estimate(quantile(values, 0.5), float(ordered[rank]), float(ordered[-1 - rank]))


def quantile(values: Sequence[float], level: float) -> float:
    """As numpy's, which gives NaN beside an infinite value."""
    ordered = sorted(values)
    index, part = divmod(round(level * (len(values) - 1), 9), 1)
    below = float(ordered[int(index)])
    return round((1 - part) * below + part * ordered[int(index) + 1], 9) if part else below


def falls_to_success(runs: Sequence[RunResult]) -> list[float]:
    """A run that failed ranks behind all that succeeded, however soon it gave up."""
    return [run.falls if run.succeeded else math.inf for run in runs]


def summarise(runs: Sequence[RunResult]) -> dict[str, Any]:
    falls, successes = falls_to_success(runs), sum(run.succeeded for run in runs)
    frozen = [all(run.frozen_held) for run in runs if run.frozen_held]
    return {
        "runs": len(runs),
        "successes": successes,
        "success_rate": share(successes, len(runs))._asdict(),
        "median_falls": median(falls)._asdict(),
        "p90_falls": quantile(falls, 0.9),
        "most_falls": max(falls),
        "total_falls": sum(run.falls for run in runs),
        "median_plant_s": median(
            [math.inf if run.plant_s is None else run.plant_s for run in runs]
        )._asdict(),
        "frozen_survival": share(sum(frozen), len(frozen))._asdict() if frozen else None,
        "later_falls": sum(run.later_falls for run in runs) if successes else None,
        "rms_angle_deg": _median_of_known([run.rms_angle_deg for run in runs]),
        "rms_effort": _median_of_known([run.rms_effort for run in runs]),
    }


def for_reading(summary: Row) -> Row:
    """The main figures of a summary, as a table's cells."""
    return {
        "success_%": _with_interval(summary["success_rate"], 100),
        "median_falls": _with_interval(summary["median_falls"]),
        "p90": figure(summary["p90_falls"]),
        "plant_s": _with_interval(summary["median_plant_s"]),
        "frozen_%": _with_interval(summary["frozen_survival"], 100),
        "later_falls": figure(summary["later_falls"]),
        "angle_°": figure(summary["rms_angle_deg"]),
        "effort": figure(summary["rms_effort"]),
    }


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return "∞" if math.isinf(value) else f"{value:.3g}" if value < 100 else f"{value:.0f}"


def _with_interval(estimate: Row | None, factor: float = 1) -> str:
    if estimate is None:
        return "-"
    value, low, high = (figure(round(factor * part, 1)) for part in estimate.values())
    return f"{value} [{low}, {high}]"


def _median_of_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return quantile(known, 0.5) if known else None
