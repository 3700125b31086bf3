"""`adhdp eval` on the pursuit game: gains against the exact ones. It needs no broker."""

from dataclasses import asdict
from typing import Any

import numpy as np

from controller.lab.papers.pursuit_score import probe_gains, score_players
from controller.learning.protocol import Converging, Learner
from plant_adapters.errors import InputError
from plant_adapters.protocol import PlantSpec
from plant_adapters.pursuit.settings import MqttSettings
from plant_adapters.settings import Settings
from sim.pursuit import DISCOUNT_PER_SECOND

ASSUMED = (
    "These rules are only the defaults, as a simulator on a broker does not tell its own. If it "
    "had others, the errors below are wrong: give them as in --set plant.broker=embedded --set "
    "plant.simulator.evader_weight=3."
)


def score(
    learner: Learner, settings: Settings, spec: PlantSpec, plant: MqttSettings
) -> dict[str, Any]:
    scenario = plant.simulator
    discount = getattr(settings, "discount_per_second", None) or DISCOUNT_PER_SECOND
    convergence = learner.convergence() if isinstance(learner, Converging) else None
    players = score_players(probe_gains(learner, spec), scenario, spec.period_s, discount)
    if not players:
        raise InputError(
            "Both players are scripted, so there is nothing to score. "
            'Set plant.simulator.pursuer or plant.simulator.evader to "learning".'
        )
    return {
        "game": scenario.game(spec.period_s).model_dump() | {"discount_per_second": discount},
        "game_is_assumed": not plant.is_embedded,
        "channels": [channel.name for channel in spec.channels],
        "converged": convergence and convergence.converged,
        "gain_error_bound": convergence and convergence.margin,
        "players": {player: asdict(scored) for player, scored in players.items()},
    }


def describe(result: dict[str, Any]) -> str:
    rules = ", ".join(f"{key} {value:g}" for key, value in result["game"].items())
    lines = [f"Game: {rules}.", *[ASSUMED] * result["game_is_assumed"]]
    if (bound := result["gain_error_bound"]) is not None:
        verdict = "have converged" if result["converged"] else "have not converged"
        lines.append(f"By the learner's own data its gains {verdict}, and are within {bound:.2g}.")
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
