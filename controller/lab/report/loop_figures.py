"""The figures of a run's analysis. Importing this needs the extra `plots`."""

from typing import IO

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator

from controller.lab.analyze.analysis import Analysis
from controller.lab.analyze.gains import gains_of
from controller.lab.analyze.margins import ANGLES, loci_of
from controller.lab.analyze.steps import SETTLING_BAND
from controller.lab.analyze.systems import Response
from controller.lab.report.stretches import MOST_ACTIONS, MOST_CHANNELS
from controller.lab.report.style import ALARM, COLOURS, MUTED, RC, new_figure, plain_log_ticks
from controller.learning.protocol import Matrix

PANELS_A_ROW = 4
MOST_STEPS, MOST_POINTS = 40, 1000
CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 200))


def save_loop(analysis: Analysis, file: IO[bytes], file_format: str) -> None:
    with matplotlib.rc_context(RC):
        loop(analysis, COLOURS[0]).savefig(file, format=file_format)


def loop(analysis: Analysis, colour: str) -> Figure:
    """Bode and Nyquist plots of the loop gain, and the closed loop's poles."""
    assert analysis.closed_loop is not None
    figure, summary = new_figure(3.9), analysis.summary
    panels = figure.subplot_mosaic("gnp;fnp", width_ratios=(1.4, 1, 1))
    gain, phase, nyquist, poles = (panels[key] for key in "gfnp")
    period_s = analysis.run.spec.period_s
    slowest_rad_s = min((pole["frequency_rad_s"] for pole in summary["poles"]), default=np.inf)
    angles = ANGLES[min(0.05, slowest_rad_s * period_s / 5) <= ANGLES]
    loci, rad_s = loci_of(analysis.closed_loop.gain, angles), angles / period_s
    gain.semilogx(rad_s, 20 * np.log10(abs(loci) + 1e-12), color=colour)
    phase.semilogx(rad_s, _phases_deg(loci), color=colour)
    phase.sharex(gain)
    gain.axhline(0, color=ALARM, linestyle="--", linewidth=0.8)
    phase.axhline(-180, color=ALARM, linestyle="--", linewidth=0.8)
    if crossover := summary["crossover_rad_s"]:
        for axes in (gain, phase):
            axes.axvline(crossover, color=MUTED, linestyle=":", linewidth=0.9)
    gain.set(title="Bode: the loop gain", ylabel="gain (dB)", xlim=rad_s[[0, -1]])
    gain.tick_params(labelbottom=False)
    phase.set(xlabel="frequency (rad/s)", ylabel="phase (deg)")
    phase.yaxis.set_major_locator(MultipleLocator(90 if np.ptp(phase.get_ylim()) > 200 else 45))
    plain_log_ticks(phase.xaxis)

    nyquist.plot(loci.real, loci.imag, color=colour)
    nyquist.plot(loci.real, -loci.imag, color=colour, linewidth=0.8, alpha=0.4)
    nyquist.plot(-1, 0, "+", color=ALARM, markersize=10)
    lowest = (summary["gain_margin"] or [0])[0]
    left = -max(3.0, 1.3 / lowest if lowest else 0)
    _complex_plane(nyquist, "Nyquist", (left, 1.2))
    places = np.array([pole["z"] for pole in summary["poles"]]).reshape(-1, 2)
    poles.plot(*places.T, "x", color=colour, markersize=6)
    reach = 1.1 * max(1, abs(places).max(initial=0))
    _complex_plane(poles, "Closed-loop poles, in z", (-reach, reach))
    return figure


def gains_over_time(analysis: Analysis, colour: str) -> Figure:
    spec, time_s = analysis.run.spec, [stored.time_s for stored in analysis.policies]
    history = [gains_of(stored, spec.period_s) for stored in analysis.policies]
    panels = [
        (channel.name, channel.unit or "unit", [gains.channels[:, at] for gains in history])
        for at, channel in enumerate(spec.channels)
    ]
    if history[-1].rates.any():
        panels += [
            (f"rate of {name}", f"{unit}/s", [gains.rates[:, at] for gains in history])
            for at, (name, unit, _) in enumerate(panels)
        ]
    panels, actions = panels[:MOST_CHANNELS], spec.actions[:MOST_ACTIONS]
    rows = -(-len(panels) // PANELS_A_ROW)
    figure = new_figure(0.3 * bool(actions[1:]) + 2.2 * rows)
    for place, (name, unit, values) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, min(len(panels), PANELS_A_ROW), place)
        axes.set_prop_cycle(color=COLOURS if actions[1:] else [colour])
        lines = axes.plot(time_s, np.array(values)[:, : len(actions)])
        # The first guesses are wild, and would flatten the rest.
        later = np.array(values[len(values) // 5 :])[:, : len(actions)]
        low, high = min(0, later.min()), max(0, later.max())
        if high > low:
            axes.set_ylim(low - 0.3 * (high - low), high + 0.3 * (high - low))
        axes.set(title=f"Gain on {name}", xlabel="plant time (s)", ylabel=f"command per {unit}")
    if actions[1:]:
        figure.legend(
            lines, [a.name for a in actions], loc="outside lower center", ncols=len(lines)
        )
    return figure


def step_responses(analysis: Analysis, colour: str) -> Figure:
    figure, steps = new_figure(3.0), analysis.steps[-MOST_STEPS:]
    names = list(dict.fromkeys(step.channel.name for step in steps))
    for name, axes in zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True):
        own = [step for step in steps if step.channel.name == name]
        axes.axhspan(1 - SETTLING_BAND, 1 + SETTLING_BAND, color=MUTED, alpha=0.15, linewidth=0)
        settling_s = max(step.figures()["settling_time_s"] or step.time_s[-1] for step in own)
        for number, step in enumerate(own, 1):
            shown = int(np.searchsorted(step.time_s, 3 * settling_s, "right"))
            points = slice(0, shown, -(-shown // MOST_POINTS))
            strength = 0.2 + 0.8 * (number / len(own)) ** 3
            axes.plot(step.time_s[points], step.progress[points], color=colour, alpha=strength)
        axes.set(
            title=f"Steps of {name}", xlabel="seconds from the step", ylabel="share of the step"
        )
    return figure


def _phases_deg(loci: Response) -> Matrix:
    """Without jumps, and within a turn below zero where the gain is nearest to 1."""
    phases: Matrix = np.unwrap(np.angle(loci, deg=True), period=360, axis=0)
    nearest = abs(abs(loci) - 1).argmin(axis=0, keepdims=True)
    phases -= 360 * np.ceil(np.take_along_axis(phases, nearest, axis=0) / 360)
    return phases


def _complex_plane(axes: Axes, title: str, across: tuple[float, float]) -> None:
    half = (across[1] - across[0]) / 2
    axes.plot(CIRCLE.real, CIRCLE.imag, color=MUTED, linestyle=":", linewidth=0.9)
    axes.set(title=title, xlabel="real", ylabel="imaginary", aspect="equal")
    axes.set(xlim=across, ylim=(-half, half))
