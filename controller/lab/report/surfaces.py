"""A learner's critic and policy over planes of the state, found by showing it samples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from controller.lab.report.digest import plottable
from controller.learning.protocol import Learner, Matrix
from plant_adapters.protocol import Channel, Phase, PlantSpec, Sample, Vector

POINTS_A_SIDE = 31
MOST_PLANES = 2


class Surface(NamedTuple):
    """Every other channel is zero. With only one channel, the vertical changes nothing."""

    across: Channel
    up: Channel | None
    grid: Vector
    """From -1 to 1, in units of each channel's scale."""
    q: Matrix
    commands: Matrix
    """One grid for each action, before its limit."""


def surfaces_of(learner: Learner, spec: PlantSpec) -> list[Surface]:
    grid, surfaces = np.linspace(-1, 1, POINTS_A_SIDE), []
    for across, up in list(_planes(spec))[:MOST_PLANES]:
        right, top = (
            np.array([c.scale * (c is side) for c in spec.channels]) for side in (across, up)
        )
        with np.errstate(all="ignore"):
            answers = [[ask(learner, spec, x * right + y * top) for x in grid] for y in grid]
        values = plottable(np.array(answers).transpose(2, 0, 1))
        surfaces.append(Surface(across, up, grid, values[0], values[1:]))
    return surfaces


def ask(learner: Learner, spec: PlantSpec, state: Vector) -> list[float]:
    """Q and the command, were a trial to start in this state."""
    limits = spec.action_limits
    learner.start_trial()
    learner.observe(Sample(0.0, 0, state, Phase.RUNNING, np.zeros_like(limits)))
    command = learner.act(explore=False)
    applied = command.clip(-limits, limits)
    # A step's Q depends on its first state and its action alone, so any next state will do.
    learner.observe(Sample(spec.period_s, 0, state, Phase.RUNNING, applied, cost=0.0))
    return [learner.appraise().q, *command.tolist()]


def _planes(spec: PlantSpec) -> Iterator[tuple[Channel, Channel | None]]:
    """Each channel with its rate where the names tell, an angle first. Then the rest in pairs."""
    left = {channel.name: channel for channel in spec.channels}
    rates = [name for name in left if "_dot" in name]
    if spec.swings_up:  # Its learner reads no rates, but works them out from the positions.
        left, rates = {name: left[name] for name in left if name not in rates}, []
    for rate in sorted(rates, key=lambda name: not left[name].unit.startswith("rad")):
        if rate in left and (name := rate.replace("_dot", "", 1)) in left:
            yield left.pop(name), left.pop(rate)
    rest = iter(left.values())
    for channel in rest:
        yield channel, next(rest, None)
