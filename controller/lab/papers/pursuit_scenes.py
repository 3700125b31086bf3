"""Experiment 1 of Harmon, Baird and Klopf: how the players fly with learned gains."""

import math
from dataclasses import dataclass

import numpy as np

from controller.learning.protocol import Matrix
from sim.pursuit import PLAYERS, Game, relative

FLIGHT_S = 8.0
# The paper prints no starting states. These set up what its Figures 1 to 3 describe.
STARTS = {
    "chase": (0, 0, -4, -3, 1, 0, 0, 1),
    "head-on": (0, 0, 1, 4, 1, 1, 1, -4),
    "crossing": (0, 0, 0, -4, 2, 0, 0, 1),
}


@dataclass(frozen=True)
class Flight:
    times_s: Matrix
    states: Matrix
    actions: Matrix
    cost: float
    """Discounted."""

    @property
    def gaps(self) -> Matrix:
        """From the evader to the pursuer."""
        return relative(self.states.T)[:2].T


@dataclass(frozen=True)
class Scene:
    name: str
    learned: Flight
    exact: Flight
    straight: Flight
    """The learned pursuer, after an evader who never accelerates."""

    @property
    def path_error_m(self) -> float:
        return float(np.abs(self.learned.states - self.exact.states)[:, :4].max())

    @property
    def evader_approach_s(self) -> float:
        """For how long, from the start, the evader accelerates towards the pursuer."""
        flight = self.learned
        towards = np.vecdot(flight.actions[:, PLAYERS["evader"]], flight.gaps) > 0
        return float(flight.times_s[np.argmin(towards)])

    @property
    def pursuer_lead_deg(self) -> float:
        """How far ahead of the line of sight the pursuer first accelerates."""
        flight = self.learned
        sight = complex(*-flight.gaps[0])
        aim = complex(*flight.actions[0, PLAYERS["pursuer"]]) / sight
        drift = complex(*flight.states[0, 4:6]) / sight
        return math.degrees(np.angle(aim)) * math.copysign(1, drift.imag)


def fly_scenes(game: Game, gains: Matrix, discount_per_second: float) -> list[Scene]:
    pursuer_only = gains.copy()
    pursuer_only[PLAYERS["evader"]] = 0
    policies = (gains, game.exact_gains(discount_per_second), pursuer_only)
    return [
        Scene(name, *(_fly(game, k, np.array(start, float), discount_per_second) for k in policies))
        for name, start in STARTS.items()
    ]


def _fly(game: Game, gains: Matrix, x: Matrix, discount_per_second: float) -> Flight:
    times_s = np.arange(0, FLIGHT_S, game.dt_s, dtype=np.float64)
    states, actions, cost = [], [], 0.0
    for time_s in times_s:
        u = gains @ relative(x)
        states.append(x)
        actions.append(u)
        cost += discount_per_second**time_s * game.cost(x, u)
        x = game.step(x, u)
    return Flight(times_s, np.array(states), np.array(actions), float(cost))
