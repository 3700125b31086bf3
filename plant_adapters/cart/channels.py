"""The channels that every cart-pole shares."""

import math

from plant_adapters.protocol import Channel

ANGLE_LIMIT_RAD = math.radians(12)
# How long a past command matters, through delay and lag.
HISTORY_S = 0.04
# A simulated trial starts within this of zero in every channel.
START_SPREAD = 0.05


def cartpole_channels(half_track_m: float, top_speed_m_s: float = 1.0) -> tuple[Channel, ...]:
    return (
        Channel("x", "m", scale=half_track_m, limit=half_track_m, weight=0.5),
        Channel("x_dot", "m/s", scale=top_speed_m_s, weight=0.0, takes_goal=False),
        Channel(
            "theta",
            "rad",
            scale=ANGLE_LIMIT_RAD,
            limit=ANGLE_LIMIT_RAD,
            wraps=True,
            takes_goal=False,
        ),
        # While the angle keeps its limit, no noise on its rate says that the pole is not held.
        Channel("theta_dot", "rad/s", scale=2.0, weight=0.15, tolerance=math.inf, takes_goal=False),
    )
