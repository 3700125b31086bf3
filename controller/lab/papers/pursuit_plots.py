"""The figures of `adhdp bench pursuit`. Importing this needs the extra `plots`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from controller.lab.papers.pursuit_experiments import TIME_STEPS_S, Result
from controller.lab.papers.pursuit_scenes import Scene
from controller.learning.harmon.rules import RULES
from sim.pursuit import PLAYERS

ERROR_LABEL = "squared error in B, mean of seeds"
START_LINES = {"pessimistic": "-", "paper": "--"}


def trajectories(scenes: Sequence[Scene]) -> Figure:
    figure = _figure("Experiment 1: flights with learned gains", 12, 7.5)
    grid = figure.subplots(2, len(scenes), squeeze=False)
    for scene, paths, distances in zip(scenes, *grid, strict=True):
        for player, part in PLAYERS.items():
            path = scene.learned.states[:, part].T
            paths.plot(*path, marker="o", markevery=[0], linewidth=2.5, label=player)
        for part, label in zip(PLAYERS.values(), ("exact gains", None), strict=True):
            paths.plot(*scene.exact.states[:, part].T, "k:", linewidth=1, label=label)
        paths.set(title=scene.name, xlabel="x (m)", ylabel="y (m)")
        paths.set_aspect("equal", adjustable="datalim")
        for flight, line, label in (
            (scene.learned, "C0-", "learned evader"),
            (scene.straight, "C7--", "evader flies straight"),
        ):
            distances.plot(flight.times_s, np.hypot(*flight.gaps.T), line, label=label)
        distances.set(xlabel="time (s)", ylabel="distance (m)")
    for axes in grid[:, 0]:
        axes.legend()
    return figure


def error_against_time_step(results: Sequence[Result]) -> Figure:
    figure = _figure(f"Experiment 2: error after {results[0].steps[-1]:,} steps", 10, 5)
    axes = figure.subplots()
    for line, style in _lines(results):
        errors = [result.squared_errors[-1] for result in line]
        axes.plot([result.case.dt_s for result in line], errors, marker="o", **style)
    _finish_errors(axes, "time step (s)")
    figure.legend(loc="outside right center", title="A line is absent where a run diverged")
    return figure


def error_against_time(results: Sequence[Result]) -> Figure:
    figure = _figure("Experiment 3: error during training", 12, 7.5)
    grid = figure.subplots(2, 2, sharex=True, sharey=True)
    for axes, dt_s in zip(grid.flat, TIME_STEPS_S, strict=True):
        for (result,), style in _lines([r for r in results if r.case.dt_s == dt_s]):
            steps, errors = np.array([result.steps, result.squared_errors])[:, 1:]
            axes.plot(steps, errors, **style)
            if result.diverged:
                last = max(np.isfinite(errors).sum() - 1, 0)
                axes.plot(steps[last], errors[last], "x", color=style["color"])
        axes.set_title(f"Δt = {dt_s:g} s")
        _finish_errors(axes, "steps")
        axes.label_outer()
    entries = grid[0, 0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside right center", title="× marks the first divergence")
    return figure


def two_states(courses: Mapping[str, list[float]]) -> Figure:
    figure = _figure("Appendix B: one weight, whose right value is 0", 7, 4.5)
    axes = figure.subplots()
    for method, weights in courses.items():
        axes.semilogy(weights, label=method)
    axes.set(xlabel="epochs", ylabel="weight", ylim=(1e-6, None))
    axes.legend()
    return figure


def _figure(title: str, width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(title)
    return figure


def _lines(results: Sequence[Result]) -> Iterator[tuple[list[Result], dict[str, Any]]]:
    """The results of each learner and start, with a colour for one and a dash for the other."""
    for (learner, start), line in groupby(results, lambda r: (r.case.learner, r.case.start)):
        style = {"color": f"C{list(RULES).index(learner)}", "linestyle": START_LINES[start]}
        yield list(line), {"label": f"{learner} ({start})", **style}


def _finish_errors(axes: Axes, xlabel: str) -> None:
    # A logarithmic axis needs a number to show, even if every run diverged.
    axes.update_datalim([(1, 1)], updatex=not np.isfinite(axes.dataLim.x0))
    axes.set(xscale="log", yscale="log", xlabel=xlabel, ylabel=ERROR_LABEL)
    axes.grid(alpha=0.3)
