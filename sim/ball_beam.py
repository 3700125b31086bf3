"""The physics of a ball that rolls on a beam, which a hobby servo tilts."""

import math
import random

from pydantic import Field

from sim.cartpole import GRAVITY_M_S2
from sim.parameters import Parameters

LONGEST_STEP_S = 0.002
# A solid ball puts the other two sevenths of gravity's pull into its spin.
ROLLING_SHARE = 5 / 7


class BallBeamParameters(Parameters):
    half_length_m: float = Field(default=0.2, ge=0.02, le=5)
    """From the middle of the beam to an end stop."""
    full_tilt_rad: float = Field(default=0.15, ge=-1, le=1)
    """At full effort. If negative, the servo is mounted the other way round."""
    servo_lag_s: float = Field(default=0.05, ge=0.005, le=5)
    """The servo's time constant."""
    drag_per_s: float = Field(default=0.1, ge=0, le=20)
    """Deceleration for each m/s of the ball's speed."""
    noise_m: float = Field(default=0.0005, ge=0, le=0.1)
    """The standard deviation of each reading."""


class BallBeam:
    """ẍ = 5/7·g·sin(tilt) − drag·ẋ."""

    def __init__(self, parameters: BallBeamParameters, seed: int = 0) -> None:
        self.parameters = parameters
        self.random = random.Random(seed)
        self.x, self.x_dot, self.tilt_rad = parameters.half_length_m / 5, 0.0, 0.0
        self.effort = 0.0

    def advance(self, duration_s: float) -> None:
        p, steps = self.parameters, math.ceil(duration_s / LONGEST_STEP_S)
        for _ in range(steps):
            step_s = duration_s / steps
            error_rad = self.effort * p.full_tilt_rad - self.tilt_rad
            self.tilt_rad -= error_rad * math.expm1(-step_s / p.servo_lag_s)
            pull = ROLLING_SHARE * GRAVITY_M_S2 * math.sin(self.tilt_rad)
            self.x_dot += (pull - p.drag_per_s * self.x_dot) * step_s
            self.x += self.x_dot * step_s
            if abs(self.x) > p.half_length_m:
                self.x, self.x_dot = math.copysign(p.half_length_m, self.x), 0.0

    def sensed_position_m(self) -> float:
        return self.x + self.random.gauss(0, self.parameters.noise_m)
