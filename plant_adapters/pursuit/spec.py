"""What a learner is told of the pursuit game."""

import math

from plant_adapters.protocol import Action, Channel, PlantSpec
from sim.pursuit import DISCOUNT_PER_SECOND, PLAYERS

NAME = "pursuit"


def pursuit_spec(period_s: float) -> PlantSpec:
    """The state is the pursuer's minus the evader's, as the absolute one drifts without bound."""
    return PlantSpec(
        name=NAME,
        period_s=period_s,
        channels=(
            Channel("e_x", "m", 1.0),
            Channel("e_y", "m", 1.0),
            Channel("e_dot_x", "m/s", 1.0),
            Channel("e_dot_y", "m/s", 1.0),
        ),
        actions=tuple(
            Action(f"{player}_{axis}", limit=math.inf, maximises=player == "evader")
            for player in PLAYERS
            for axis in "xy"
        ),
        reports_cost=True,
        discount_per_second=DISCOUNT_PER_SECOND,
    )
