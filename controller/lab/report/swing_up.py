"""The figure of a run's first swing-up. Importing this needs the extra `plots`."""

import math

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from controller.lab.report.digest import Digest
from controller.lab.report.style import MUTED, new_figure
from controller.learning.swing.events import SwingEvent

# Without a swing-up that succeeded, this much of the first trial is shown.
UNSUCCESSFUL_S = 10.0
POSES = 110


def swing_up(digest: Digest, colour: str) -> Figure | None:
    """The pole at even steps of time, and its path in the phase plane. None if it never hung."""
    run, spec = digest.run, digest.run.spec
    if not (spec.swings_up and spec.pole is not None and digest.trials):
        return None
    first_tick = max(digest.trials[0].first_tick, digest.span.start)
    ups = [event.tick for event in digest.events if event.is_a(SwingEvent.UP)]
    usual = first_tick + round(UNSUCCESSFUL_S / spec.period_s)
    last_tick = min([*ups[:1], first_tick + round(spec.swing_up_timeout_s / spec.period_s)])
    name = f"state_{spec.channels[spec.pole].name}"
    read = run.ticks(["time_s", name], first_tick=first_tick, last_tick=last_tick if ups else usual)
    known = np.isfinite(read[name]) & (np.diff(read["time_s"], prepend=-math.inf) > 0)
    if known.sum() < 3:
        return None
    time_s, angle = read["time_s"][known] - read["time_s"][0], np.unwrap(read[name][known])

    figure = new_figure(3.0)
    poses, phase = figure.subplots(1, 2, width_ratios=(2.3, 1))
    times_s = np.linspace(0, time_s[-1], POSES)
    angles, length = np.interp(times_s, time_s, angle), time_s[-1] / 7
    pivots = np.column_stack((times_s, 0 * times_s))
    tips = pivots + length * np.column_stack((np.sin(angles), np.cos(angles)))
    sticks = list(np.stack((pivots, tips), axis=1))
    poses.add_collection(LineCollection(sticks, colors=colour, linewidths=0.8, alpha=0.55))
    poses.plot(*tips.T, ".", color=colour, markersize=4)
    poses.set(title="The pole, at even steps of time", xlabel="seconds into the first trial")
    poses.set(yticks=[-length, length], yticklabels=["hanging", "upright"], aspect="equal")

    from_bottom = np.mod(angle, math.tau)
    # No line across the plane where the angle wraps.
    from_bottom[abs(np.diff(from_bottom, prepend=from_bottom[0])) > math.pi] = np.nan
    phase.plot(from_bottom, np.gradient(angle, time_s), color=colour, linewidth=1)
    phase.plot([0, math.tau], [0, 0], "o", color=MUTED, markerfacecolor="white")
    phase.set(title="Phase plane", xlabel="angle", ylabel="rad/s")
    phase.set_xticks([0, math.pi, math.tau], ["upright", "hanging", "upright"])
    return figure
