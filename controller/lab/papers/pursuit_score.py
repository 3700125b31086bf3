"""Reads a learner's gains in the pursuit game, and compares them with the exact ones."""

from dataclasses import dataclass

import numpy as np

from controller.learning.protocol import Learner, Matrix
from plant_adapters.protocol import Phase, PlantSpec, Sample
from sim.pursuit import PLAYERS, NoSaddleError, Player
from sim.pursuit_match import Scenario


@dataclass(frozen=True)
class PlayerScore:
    gains: list[list[float]]
    """The player's rows of K, in u = K @ relative state."""
    reference: str
    """What the gains are compared with, or why there is nothing to compare them with."""
    exact_gains: list[list[float]] | None = None
    error: float | None = None
    """The largest difference in any one gain."""


def probe_gains(learner: Learner, spec: PlantSpec) -> Matrix:
    """K of u = Ks, from the frozen action in each unit state. This ends the learner's trial."""
    columns = []
    for state in np.eye(len(spec.channels)):
        learner.start_trial()
        learner.observe(Sample(0.0, 0, state, Phase.RUNNING, np.zeros(len(spec.actions))))
        columns.append(learner.act(explore=False).copy())
    return np.column_stack(columns)


def gain_error(gains: Matrix, exact: Matrix) -> Matrix:
    """The largest difference in any one gain, over the last two axes."""
    largest: Matrix = np.abs(gains - exact).max(axis=(-2, -1))
    return largest


def score_players(
    gains: Matrix, scenario: Scenario, dt_s: float, discount_per_second: float
) -> dict[Player, PlayerScore]:
    """Scores each learning player.

    A random opponent shows what each of its moves would do, so the learner still plays minimax.
    """
    game, roles = scenario.game(dt_s), {scenario.evader, scenario.pursuer}
    script = next(iter(roles & {"optimal", "straight"}), None)
    reference = f"best response to the {script} opponent" if script else "saddle point"
    scores = {}
    for player, rows in PLAYERS.items():
        if getattr(scenario, player) != "learning":
            continue
        try:
            against = game.exact_gains() if script == "optimal" else None
            exact = game.solve(discount_per_second, player if script else None, against)[1][rows]
        except NoSaddleError as reason:
            scores[player] = PlayerScore(gains[rows].tolist(), str(reason))
        else:
            error = float(gain_error(gains[rows], exact))
            scores[player] = PlayerScore(gains[rows].tolist(), reference, exact.tolist(), error)
    return scores
