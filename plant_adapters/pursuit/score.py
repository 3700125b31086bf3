"""Compares a learner's gains in the pursuit game with the exact ones. It needs no broker."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from plant_adapters.errors import InputError
from plant_adapters.kind import Scorecard
from plant_adapters.protocol import PlantSpec, Vector
from plant_adapters.pursuit.settings import MqttSettings
from sim.pursuit import DISCOUNT_PER_SECOND, PLAYERS, NoSaddleError, Player
from sim.pursuit_match import Scenario

ASSUMED = (
    "These rules are only the defaults, as a simulator on a broker does not tell its own. If it "
    "had others, the errors below are wrong: give them as in --set plant.broker=embedded --set "
    "plant.simulator.evader_weight=3."
)


@dataclass(frozen=True)
class PlayerScore:
    gains: list[list[float]]
    """The player's rows of K, in u = K @ relative state."""
    reference: str
    """What the gains are compared with, or why there is nothing to compare them with."""
    exact_gains: list[list[float]] | None = None
    error: float | None = None
    """The largest difference in any one gain."""


def gain_error(gains: Vector, exact: Vector) -> Vector:
    """The largest difference in any one gain, over the last two axes."""
    largest: Vector = np.abs(gains - exact).max(axis=(-2, -1))
    return largest


def score_players(
    gains: Vector, scenario: Scenario, dt_s: float, discount_per_second: float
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


def score(plant: MqttSettings, spec: PlantSpec, gains: Vector, discount: float | None) -> Scorecard:
    scenario, discount = plant.simulator, discount or DISCOUNT_PER_SECOND
    players = score_players(gains, scenario, spec.period_s, discount)
    if not players:
        raise InputError(
            "Both players are scripted, so there is nothing to score. "
            'Set plant.simulator.pursuer or plant.simulator.evader to "learning".'
        )
    facts = {
        "game": scenario.game(spec.period_s).model_dump() | {"discount_per_second": discount},
        "game_is_assumed": not plant.is_embedded,
        "channels": [channel.name for channel in spec.channels],
        "players": {player: asdict(scored) for player, scored in players.items()},
    }
    return Scorecard(facts, _describe(facts))


def _describe(result: dict[str, Any]) -> str:
    rules = ", ".join(f"{key} {value:g}" for key, value in result["game"].items())
    lines = [f"Game: {rules}.", *[ASSUMED] * result["game_is_assumed"]]
    for player, scored in result["players"].items():
        if scored["error"] is None:
            lines.append(f"\nNo score for the {player}. {scored['reference']}")
        else:
            lines.append(
                f"\nThe {player}'s largest gain error is {scored['error']:.3g}, "
                f"against the {scored['reference']}."
            )
        lines.append(" " * 10 + "".join(f"{name:>12}" for name in result["channels"]))
        for label, key in (("learned", "gains"), ("exact", "exact_gains")):
            for axis, row in zip("xy", scored[key] or [], strict=False):
                cells = "".join(f"{gain:12.6f}" for gain in np.round(row, 6) + 0.0)
                lines.append(f"{label + ' ' + axis:10}{cells}")
    return "\n".join(lines)
