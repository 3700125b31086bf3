"""Each kind of physics, as the stand-in's board drives and reads it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from sim.ball_beam import BallBeam, BallBeamParameters
from sim.hand import Hand
from sim.heater import HeaterParameters, Heaters
from sim.parameters import Parameters
from sim.rig import Rig
from sim.rig_parameters import PRESETS, RigParameters
from sim.rotary import RotaryParameters, RotaryPendulum


class Body(ABC):
    defaults: ClassVar[Parameters]
    outputs: ClassVar[tuple[str, ...]]
    action_count: ClassVar[int] = 1

    @abstractmethod
    def __init__(self, parameters: Any, seed: int) -> None: ...

    @abstractmethod
    def drive(self, efforts: Sequence[float]) -> None: ...

    @abstractmethod
    def halt(self) -> None:
        """For a stop message that is not also a command."""

    @abstractmethod
    def advance(self, duration_s: float) -> None: ...

    @abstractmethod
    def sense(self) -> Sequence[float]:
        """The outputs in SI units, each zero at the goal."""

    @abstractmethod
    def attend(self, stopped_for_s: float) -> None:
        """A person readies it for a trial. The time is zero while it is driven."""


class CartBody(Body):
    defaults = PRESETS["pendule-pi"].changed(boost_forward=0.0, boost_backward=0.0)
    outputs = ("position", "angle", "position_dot", "angle_dot", "switch_a", "switch_b", "e_stop")
    # The first is longer than any pause in calibration.
    PATIENCE_S, HOLD_S, STILL_M = 3.5, 2.5, 0.003

    def __init__(self, parameters: RigParameters, seed: int) -> None:
        self.rig = Rig(parameters, seed)
        self._hand = Hand(self.rig)
        self._still_at_m, self._still_since_s = 0.0, math.inf

    def drive(self, efforts: Sequence[float]) -> None:
        self.rig.drive(efforts[0])

    def halt(self) -> None:
        self.rig.halt()

    def advance(self, duration_s: float) -> None:
        self.rig.advance(duration_s)

    def sense(self) -> Sequence[float]:
        rig = self.rig
        positions = rig.sensed_position_m(), rig.sensed_angle_rad() + math.pi
        return *positions, rig.x_dot, rig.theta_dot, *rig.end_switches(), False

    def attend(self, stopped_for_s: float) -> None:
        """A cart centres itself, so the person goes by its standing still after it has moved."""
        rig, hand = self.rig, self._hand
        hand.move()
        if hand.is_holding or abs(rig.x - self._still_at_m) > self.STILL_M:
            self._still_at_m, self._still_since_s = rig.x, rig.time_s
        elif rig.time_s > self._still_since_s + self.PATIENCE_S and math.cos(rig.theta) < 0:
            hand.lift()
            hand.let_go(after_s=self.HOLD_S + rig.random.uniform(0.3, 1))


class RotaryBody(Body):
    defaults = RotaryParameters()
    outputs = ("arm", "theta", "arm_dot", "theta_dot")
    LEAN_RAD = 0.03

    def __init__(self, parameters: RotaryParameters, seed: int) -> None:
        self.rig = RotaryPendulum(parameters, seed)
        self._hand = _Carrying(speed_per_s=4.0)
        self._lean_rad = self.LEAN_RAD

    def drive(self, efforts: Sequence[float]) -> None:
        self.rig.drive(efforts[0])

    def halt(self) -> None:
        self.rig.halt()

    def advance(self, duration_s: float) -> None:
        self.rig.advance(duration_s)

    def sense(self) -> Sequence[float]:
        rig, p = self.rig, self.rig.parameters
        arm = rig.arm_counts() * math.tau / p.arm_counts_per_turn
        theta = rig.angle_counts() * math.tau / p.angle_counts_per_turn - math.pi
        return arm, theta, rig.arm_dot, rig.theta_dot

    def attend(self, stopped_for_s: float) -> None:
        rig = self.rig
        if (reach := self._hand.reach(stopped_for_s)) is None:
            rig.held_at_rad = None
            self._lean_rad = rig.random.uniform(-self.LEAN_RAD, self.LEAN_RAD)
            return
        aim_rad = rig.theta - math.remainder(rig.theta, math.tau) + self._lean_rad
        rig.held_at_rad = _towards(rig.theta, aim_rad, reach)
        rig.arm = _towards(rig.arm, 0.0, reach)


class BallBeamBody(Body):
    defaults = BallBeamParameters()
    outputs = ("ball", "ball_dot")

    def __init__(self, parameters: BallBeamParameters, seed: int) -> None:
        self.beam = BallBeam(parameters, seed)
        self._hand = _Carrying(speed_per_s=0.4)

    def drive(self, efforts: Sequence[float]) -> None:
        self.beam.effort = efforts[0]

    def halt(self) -> None:
        self.beam.effort = 0.0

    def advance(self, duration_s: float) -> None:
        self.beam.advance(duration_s)

    def sense(self) -> Sequence[float]:
        return self.beam.sensed_position_m(), self.beam.x_dot

    def attend(self, stopped_for_s: float) -> None:
        beam = self.beam
        if (reach := self._hand.reach(stopped_for_s)) is not None:
            aim_m = math.copysign(beam.parameters.half_length_m / 5, beam.x)
            beam.x, beam.x_dot = _towards(beam.x, aim_m, reach), 0.0


class HeaterBody(Body):
    """Zero is where both heaters settle at half power."""

    defaults = HeaterParameters()
    outputs = ("t1", "t2")
    action_count = 2

    def __init__(self, parameters: HeaterParameters, seed: int) -> None:
        self.heaters = Heaters(parameters, seed)

    def drive(self, efforts: Sequence[float]) -> None:
        self.heaters.powers[: len(efforts)] = [(effort + 1) / 2 for effort in efforts]

    def halt(self) -> None:
        self.heaters.powers = [0.0, 0.0]

    def advance(self, duration_s: float) -> None:
        self.heaters.advance(duration_s)

    def sense(self) -> Sequence[float]:
        return [k - self.heaters.parameters.full_rise_k / 2 for k in self.heaters.sensed_k()]

    def attend(self, stopped_for_s: float) -> None:
        """It cools by itself."""


class _Carrying:
    """A hand that takes hold once the device has been stopped a while, until it is driven."""

    PATIENCE_S = 0.5

    def __init__(self, speed_per_s: float) -> None:
        self._speed_per_s = speed_per_s
        self._last_s = 0.0

    def reach(self, stopped_for_s: float) -> float | None:
        """How far it may have moved since the last call. None while it holds nothing."""
        elapsed_s, self._last_s = stopped_for_s - self._last_s, stopped_for_s
        return self._speed_per_s * elapsed_s if stopped_for_s > self.PATIENCE_S else None


def _towards(value: float, aim: float, reach: float) -> float:
    return value + max(-reach, min(reach, aim - value))


BODIES: dict[str, type[Body]] = {
    "cart": CartBody,
    "ball-beam": BallBeamBody,
    "rotary": RotaryBody,
    "heater": HeaterBody,
}
