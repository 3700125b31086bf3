"""The figures of `adhdp bench`, from its rows. Importing this needs the extra `plots`."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from controller.lab.tables import Row

PANELS = {
    "success_rate": "share of runs that succeed",
    "median_falls": "median falls",
    "median_plant_s": "median plant time (s)",
    "frozen_survival": "share that hold when frozen",
    "later_falls": "later falls, in all",
    "rms_angle_deg": "RMS angle (°)",
    "rms_effort": "RMS effort",
}


def comparison(rows: Sequence[Row]) -> Figure:
    """One panel for each figure of the table, with its interval."""
    plants, learners = _plants(rows), _learners(rows)
    figure = Figure(figsize=(18, 1.5 + 0.25 * (len(rows) + len(plants))), layout="constrained")
    panels = figure.subplots(1, len(PANELS), sharey=True)
    for axes, (key, title) in zip(panels, PANELS.items(), strict=True):
        for row in rows:
            order = learners.index(row["learner"])
            place = plants.index(_plant(row)) + (order + 1) / (len(learners) + 1) - 0.5
            _mark(axes, row[key], place, f"C{order}")
        axes.update_datalim([(0, 0), (0 if key.startswith("rms") else 1, 0)])
        axes.set_xlabel(title)
        axes.grid(axis="x", alpha=0.3)
    panels[0].set_yticks(range(len(plants)), plants, parse_math=False)
    panels[0].set_ylim(len(plants) - 0.5, -0.5)
    _name_learners(figure, learners, "Lines are 95 % intervals. ▶ stands for ∞: runs failed.")
    return figure


def successes(rows: Sequence[Row]) -> Figure:
    """The share of runs that have succeeded within each number of falls."""
    plants, learners = _plants(rows), _learners(rows)
    columns = min(4, len(plants))
    lines = math.ceil(len(plants) / columns)
    figure = Figure(figsize=(2 + 4 * columns, 0.5 + 3 * lines), layout="constrained")
    most = 1 + max(run["falls"] for row in rows for run in row["by_seed"])
    for number, plant in enumerate(plants, 1):
        axes = figure.add_subplot(lines, columns, number)
        for row in (row for row in rows if _plant(row) == plant):
            falls = [run["falls"] for run in row["by_seed"] if run["succeeded"]]
            shares = np.bincount(np.array(falls, int), minlength=most + 1).cumsum() / row["runs"]
            axes.step(range(most + 1), shares, f"C{learners.index(row['learner'])}", where="post")
        axes.set_title(plant, parse_math=False)
        axes.set_xscale("symlog", linthresh=2)
        axes.set_xticks([n for n in (0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000) if n <= most])
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(xlabel="falls", ylabel="share of runs", xlim=(0, most), ylim=(-0.03, 1.03))
        axes.grid(alpha=0.3)
    _name_learners(figure, learners, "Runs that succeed within so many falls")
    return figure


def _mark(axes: Axes, cell: Row | float | None, place: float, colour: str) -> None:
    if cell is None:
        return
    value, low, high = (cell,) * 3 if isinstance(cell, float | int) else cell.values()
    finite = [end for end in (low, value, high) if math.isfinite(end)]
    axes.plot(finite, [place] * len(finite), color=colour)
    axes.plot(value, place, "o", color=colour)
    if math.isinf(high):
        axes.plot(1, place, ">", color=colour, transform=axes.get_yaxis_transform(), clip_on=False)


def _name_learners(figure: Figure, learners: Sequence[str], title: str) -> None:
    keys = [figure.axes[0].plot([], [], f"C{order}")[0] for order in range(len(learners))]
    figure.legend(keys, learners, loc="outside right center")
    figure.suptitle(title)


def _plant(row: Row) -> str:
    return f"{row['plant']}, delay {row['delay']}" if row["delay"] else str(row["plant"])


def _plants(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(map(_plant, rows)))


def _learners(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(row["learner"] for row in rows))
