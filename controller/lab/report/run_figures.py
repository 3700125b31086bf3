"""The figures that lay several runs over each other."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from controller.lab.report.digest import Digest, Durations, plottable
from controller.lab.report.facts import head_start
from controller.lab.report.style import ALARM, COLOURS, MUTED, new_figure, plain_log_ticks
from controller.lab.trial_history import FULL_LENGTH
from controller.runtime.records import Outcome
from controller.storage.telemetry_records import UNFINISHED
from plant_adapters.protocol import Vector

# Past this a picture is smaller than its dots would be as shapes.
MOST_SHAPES = 1000
BINS_A_DECADE = 12


def learning(digests: Sequence[Digest], labels: Sequence[str]) -> Figure:
    figure = new_figure(3.1 + 0.25 * (len(digests) > 1))
    trials, utility, error = figure.subplots(1, 3, width_ratios=(1.35, 1, 1))
    by_cost = all(digest.history.is_judged_by_cost for digest in digests)
    for digest, colour in zip(digests, COLOURS, strict=False):
        _trials(trials, digest, colour, by_cost)
        course = digest.course
        utility.plot(course.time_s, course.utility_per_s, ".-", color=colour, markersize=2)
        error.plot(course.time_s, course.rms_bellman_error, ".-", color=colour, markersize=2)
        if len(digests) == 1:  # The shades of several runs could not be told apart.
            numbers = np.array([trial.number for trial in digest.trials], float)
            _shade_frozen(trials, numbers, digest.frozen_shares, colour)
            for axes in (utility, error):
                _shade_frozen(axes, course.time_s, course.frozen_share, colour)

    title = "Cost of each trial" if by_cost else "Length of each trial"
    trials.set(title=title + head_start(digests[0]) * (len(digests) == 1), xlabel="trial")
    trials.set_ylabel("cost per second" if by_cost else "seconds")
    trials.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    utility.set(title="Utility per second", xlabel="plant time (s)")
    error.set(title="Bellman error, RMS", xlabel="plant time (s)")
    for axes in (trials, utility, error):
        _logarithmic_where_it_can_be(axes, across=axes is not trials)
    if not by_cost and trials.get_yscale() == "linear":
        trials.set_ylim(0, 1.05 * trials.get_ylim()[1])
    _legend(figure, labels)
    return figure


def timing(digests: Sequence[Digest], labels: Sequence[str]) -> Figure:
    figure = new_figure(2.7 + 0.25 * (len(digests) > 1))
    late, busy = figure.subplots(1, 2)
    for digest, colour in zip(digests, COLOURS, strict=False):
        _histogram(late, digest.scan.lateness_us, colour, filled=len(digests) == 1)
        _histogram(busy, digest.scan.compute_us, colour, filled=len(digests) == 1)
    for axes, title in (
        (late, "Lateness: sample due to loop awake"),
        (busy, "Compute: act and learn"),
    ):
        for period_s in {digest.run.spec.period_s for digest in digests}:
            axes.axvline(period_s * 1e6, color=ALARM, linestyle="--", linewidth=0.9)
        axes.set(title=title, xlabel="microseconds", ylabel="ticks", xscale="log", yscale="log")
        axes.set_ylim(bottom=0.5)
        plain_log_ticks(axes.xaxis)
        plain_log_ticks(axes.yaxis)
    _legend(figure, labels)
    return figure


def _trials(axes: Axes, digest: Digest, colour: str, by_cost: bool) -> None:
    numbers = np.array([trial.number for trial in digest.trials])
    # A trial that ends on its first sample still needs a place on a logarithmic axis.
    lengths_s = np.array([max(t.duration_s, digest.run.spec.period_s) for t in digest.trials])
    costs = np.array([digest.history.cost_per_s(trial) for trial in digest.trials])
    values = plottable(costs) if by_cost else lengths_s
    outcomes = np.array([trial.outcome for trial in digest.trials], str)
    fell, faulted = outcomes == Outcome.FELL, outcomes == Outcome.FAULT
    stopped = np.isin(outcomes, [Outcome.STOPPED, UNFINISHED])
    if not (is_crowded := len(numbers) > MOST_SHAPES):
        # Only a fall is a setback, so the line passes by any other trial that was cut short.
        joined = fell | (lengths_s >= FULL_LENGTH * np.maximum.accumulate(lengths_s))
        axes.plot(numbers[joined], values[joined], color=colour, linewidth=1, alpha=0.45)
    size = 1.5 if is_crowded else 5 if len(numbers) < 80 else 3
    for chosen, marker, face in (
        (fell, "o", "white"),
        (outcomes == Outcome.ENDED, "o", colour),
        (stopped, ">", colour),
        (faulted, "X", ALARM),
    ):
        axes.plot(
            *(numbers[chosen], values[chosen], marker),
            color=colour,
            markerfacecolor=face,
            markersize=size * (1 if marker == "o" else 1.6),
            markeredgewidth=1 if marker == "o" else 0,
            rasterized=is_crowded,
        )


def _shade_frozen(axes: Axes, places: Vector, frozen_shares: Vector, colour: str) -> None:
    """Behind the points that were mostly frozen, and halfway to their neighbours."""
    known = np.isfinite(places) & np.isfinite(frozen_shares)
    places, is_frozen = places[known], frozen_shares[known] > 0.5
    borders = [*places[:1], *(places[:-1] + places[1:]) / 2, *places[-1:]]
    changes = np.flatnonzero(np.diff(is_frozen, prepend=False, append=False))
    for start, end in changes.reshape(-1, 2):
        axes.axvspan(borders[start], borders[end], color=colour, alpha=0.1, linewidth=0)


def _histogram(axes: Axes, durations: Durations, colour: str, filled: bool) -> None:
    values_us = np.maximum(list(durations), 1)
    bins = np.log10([values_us.min(), values_us.max()]) * BINS_A_DECADE
    powers = np.arange(np.floor(bins[0]), np.ceil(bins[1]) + 2) / BINS_A_DECADE
    # Whole numbers, or some of the narrow bins could hold nothing.
    edges = np.unique([*np.floor(10**powers), values_us.max() + 1])
    counts, _ = np.histogram(values_us, edges, weights=list(durations.values()))
    axes.stairs(counts, edges, color=colour, linewidth=1.2)
    if filled:
        axes.stairs(counts, edges, color=colour, fill=True, alpha=0.18)


def _logarithmic_where_it_can_be(axes: Axes, across: bool) -> None:
    points = np.concatenate(
        [np.zeros((0, 2)), *(np.asarray(line.get_xydata()) for line in axes.lines)]
    )
    x, y = points[np.isfinite(points).all(axis=1)].T
    if not len(x):
        axes.text(0.5, 0.5, "none recorded", color=MUTED, ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
    if across and _spans_decades(x):
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis)
    if _spans_decades(y):
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis)
    elif not y.min(initial=0) and _spans_decades(y[y > 0]):
        # Zeros, such as the utility of a learner that counts only falls, go at the foot.
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(y[y > 0].min())), linscale=0.5)
        axes.yaxis.set_major_formatter("{x:,g}")


def _spans_decades(values: Vector) -> bool:
    return len(values) > 0 and bool(0 < 10 * values.min() < values.max())


def _legend(figure: Figure, labels: Sequence[str]) -> None:
    if len(labels) > 1:
        keys = [Line2D([], [], color=colour, linewidth=2.5) for colour in COLOURS[: len(labels)]]
        figure.legend(keys, labels, loc="outside lower center", ncols=min(len(labels), 4))
