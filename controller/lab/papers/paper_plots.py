"""The figures of `adhdp bench paper`, from its rows. Importing this needs the extra `plots`."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from controller.lab.tables import Row


def trials_needed(rows: Sequence[Row]) -> Figure:
    figure, axes = _figure("Table II: trials needed, with a batch action network")
    most = 2 + max(run["falls"] for row in rows for run in row["by_seed"])
    for row in rows:
        needed = np.array([run["falls"] + 1 for run in row["by_seed"] if run["succeeded"]], int)
        shares = np.bincount(needed, minlength=most + 1).cumsum() / row["runs"]
        axes.step(range(1, most + 1), shares[1:], where="post", label=row["critic"])
    axes.set(xscale="log", xlabel="trials", ylabel="share of runs that have succeeded")
    axes.set(xlim=(1, most), ylim=(0, 1))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(title="critic", loc="lower right")
    return figure


def angle(row: Row) -> Figure:
    shown = row["shown"]
    figure, axes = _figure(f"Figure 4: a failed trial, under {_about(row)}")
    axes.plot(range(1, len(shown["target"]) + 1), shown["angle_deg"], ".-")
    axes.set(xlabel="time step", ylabel="angle of the pole (°)")
    return figure


def critic_outputs(row: Row) -> Figure:
    shown, is_analytic = row["shown"], row["critic_target"] == "analytic"
    figure, axes = _figure(f"Figure {row['figure']}: {_about(row)}")
    lines = {
        "target": ("C0*", "analytic target" if is_analytic else "calculated target"),
        "after_critic": ("C1o", "after critic training"),
        "after_actor": ("C2^", "after action training"),
        "analytic": ("k:", "equation 19, times 1 − γ"),
    }
    for key, (style, label) in lines.items():
        axes.plot(
            range(1, len(shown["target"]) + 1), shown[key], style, fillstyle="none", label=label
        )
    axes.set(xlabel="time step", ylabel="critic network output")
    axes.legend(loc="upper left")
    return figure


def _figure(title: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.set_title(title)
    axes.grid(alpha=0.3)
    return figure, axes


def _about(row: Row) -> str:
    return "{training} learning (seed {shown[seed]}, trial {shown[trial]})".format_map(row)
