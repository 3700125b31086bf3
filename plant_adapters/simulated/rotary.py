"""A rotary pendulum as a plant, simulated in this process. Only its two encoders are read."""

import math
from collections.abc import Mapping
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from plant_adapters.clock import clock_for
from plant_adapters.protocol import Action, Channel, Phase, PlantContext, PlantSpec, Sample, Vector
from plant_adapters.settings import Settings
from sim.rotary import RotaryParameters, RotaryPendulum

ANGLE_LIMIT_RAD = math.radians(20)
# A trial starts with the arm and the pole within this of zero.
START_SPREAD_RAD = 0.05
HAND_SPEED_RAD_S = 3.0


class RotarySettings(Settings):
    reset: Literal["instant", "manual", "learned"] = "instant"
    """Who stands the pole up between trials: nobody, for free; a simulated hand; or hdp-swing."""
    arm_limit_rad: float = Field(2.0, ge=0.3, le=1000)
    """From the centre to where a trial fails."""
    rig: RotaryParameters = RotaryParameters()


class RotaryPlant:
    kickable_rates: ClassVar[tuple[str, ...]] = ("arm_dot", "theta_dot")

    def __init__(self, settings: RotarySettings, context: PlantContext) -> None:
        arm_rad = settings.arm_limit_rad
        self.spec = PlantSpec(
            name="rotary",
            period_s=context.period_s,
            channels=(
                Channel("arm", "rad", scale=min(arm_rad, math.pi), limit=arm_rad, weight=0.5),
                Channel(
                    "theta",
                    "rad",
                    scale=ANGLE_LIMIT_RAD,
                    limit=ANGLE_LIMIT_RAD,
                    wraps=True,
                    takes_goal=False,
                ),
            ),
            actions=(Action("voltage"),),
            history_s=0.04,
            positions_only=True,
            swings_up=context.swings_up,
        )
        self.rig = RotaryPendulum(settings.rig, seed=int(context.rng.integers(2**63)))
        self._limits = np.array(self.spec.trial_limits)
        is_instant = settings.reset == "instant"
        self._reach_rad = math.inf if is_instant else HAND_SPEED_RAD_S * context.period_s
        self._clock = clock_for(context)
        self._effort = 0.0
        self._running = self._is_ready = False

    def kick(self, by: Mapping[str, float]) -> None:
        self.rig.arm_dot += by.get("arm_dot", 0.0)
        self.rig.theta_dot += by.get("theta_dot", 0.0)

    async def open(self) -> None:
        pass

    async def next_sample(self) -> Sample:
        time_s, due_ns, missed = await self._clock.approach()
        rig, p = self.rig, self.rig.parameters
        rig.advance((1 + missed) * self.spec.period_s)
        arm = rig.arm_counts() * math.tau / p.arm_counts_per_turn
        theta = math.pi + rig.angle_counts() * math.tau / p.angle_counts_per_turn
        state = np.array([arm, math.remainder(theta, math.tau)])

        phase = Phase.RESETTING
        if self._running or self._is_ready:
            phase = Phase.RUNNING if (abs(state) < self._limits).all() else Phase.FELL
            rig.held_at_rad = None
        self._running, self._is_ready = phase is Phase.RUNNING, False
        sample = Sample(time_s, due_ns, state, phase, np.array([self._effort]), missed=missed)
        self._clock.hold_until(due_ns)
        return sample

    def drive(self, action: Vector) -> None:
        self._effort = action.item()
        self.rig.drive(self._effort)

    def reset_action(self) -> Vector:
        self._is_ready = self._free_arm() if self.spec.swings_up else self._stand_up()
        return np.zeros(1)

    def safe_stop(self) -> None:
        self._running = self._is_ready = False
        self.rig.held_at_rad = None
        self.drive(np.zeros(1))

    async def close(self) -> None:
        self.safe_stop()

    def _free_arm(self) -> bool:
        """The pole is left alone. A hand brings back an arm that is near its limit, or past it."""
        rig = self.rig
        if is_far := abs(rig.arm) > 0.9 * self._limits[0]:
            rig.arm -= math.copysign(HAND_SPEED_RAD_S * self.spec.period_s, rig.arm)
            rig.arm_dot = 0.0
        return not is_far

    def _stand_up(self) -> bool:
        """Moves the arm and the pole towards a start, by a tick's reach. Says if they are there."""
        rig = self.rig
        way = np.array([rig.arm, math.remainder(rig.theta, math.tau)])
        if has_arrived := bool(abs(way).max() <= self._reach_rad):
            start = [rig.random.uniform(-START_SPREAD_RAD, START_SPREAD_RAD) for _ in way]
            rig.arm, rig.held_at_rad = start
        else:
            rig.arm, rig.held_at_rad = (way - way.clip(-self._reach_rad, self._reach_rad)).tolist()
        return has_arrived
