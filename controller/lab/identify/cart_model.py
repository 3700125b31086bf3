"""The cart's equation, simulated over every window at once. With θ from upright and a share r,

a·(1 − r cos²θ) = drive·effect(u(t − delay)) − drag·v − friction·sign(v) + g·tilt
                  + r·g·sin θ·(θ̇²/ω² − cos θ)
"""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from controller.lab.identify.shooting import Parameter
from controller.lab.identify.timeline import Timeline
from controller.lab.identify.windows import Windows
from plant_adapters.cart.model import GRAVITY_M_S2
from plant_adapters.protocol import Vector

LONGEST_DELAY_S = 0.3

LOG_DRIVE, DRAG, DEAD_ZONE, FRICTION, DELAY = range(5)
COASTING, BIAS, IMBALANCE, SAG, TILT, POLE_SHARE = range(5, 11)
MOTOR = [DEAD_ZONE, FRICTION, BIAS, IMBALANCE, SAG]
"""The parameters of `effect`."""
PARAMETERS = (
    Parameter(math.log(1e-3), math.log(1e5), 1.0),
    Parameter(0.0, 200.0, 20.0),
    # Friction, plus what the driver swallows, less what the firmware adds. Both are of full scale.
    Parameter(-0.3, 0.7, 0.2),
    Parameter(0.0, 0.7, 0.2),
    Parameter(0.0, LONGEST_DELAY_S, 0.1),
    # The share of the drag that goes at a command of zero. It is 1 where the bridge lets go.
    Parameter(0.0, 1.0, 1.0, is_optional=True),
    # What is added to every command but zero.
    Parameter(-0.2, 0.2, 0.1, is_optional=True),
    # The drive is (1 + this) times its mean for a positive command, and (1 − this) for a negative.
    Parameter(-0.5, 0.5, 0.1, is_optional=True),
    Parameter(0.0, 0.5, 0.2, is_optional=True),
    Parameter(-0.1, 0.1, 0.02, is_optional=True),
    Parameter(0.0, 0.7, 0.3, is_optional=True),
)


class Swing(NamedTuple):
    """The pole as it was measured, which is all that its push depends on."""

    theta_rad: Vector
    """For each row of the log: 0 upright, and rising towards rising positions."""
    omega_rad_s: float


def effect(
    effort: Vector, dead_zone: float, friction: float, bias: float, imbalance: float, sag: float
) -> Vector:
    """The share of the drive with which the motor answers each command."""
    ways = np.sign(effort)
    sizes = np.maximum(0, abs(effort) + bias * ways - (dead_zone - friction))
    return np.array(ways * sizes * (1 - sag * sizes) * (1 + imbalance * ways))


def driver_zone(parameters: Vector) -> float:
    """The part of the dead zone that is not friction. It is negative where firmware adds effort."""
    return float(parameters[DEAD_ZONE] - parameters[FRICTION])


class CartModel:
    def __init__(self, timeline: Timeline, windows: Windows, swing: Swing | None) -> None:
        self.windows, self.motor_sign = windows, 1
        self.at_rest = np.zeros(len(windows), dtype=bool)
        # Only the commands that can reach a window, so that a long log costs no more.
        needed = np.zeros(len(timeline.log.time_s), dtype=bool)
        reach = math.ceil(LONGEST_DELAY_S / timeline.period_s) + 2
        for first, last in windows.rows[:, [0, -1]]:
            needed[max(0, first - reach) : last + 4] = True
        self._log = timeline.log.rows(needed)
        self._lightening, self._pole_push = _pole_terms(timeline, windows, swing)[:, :, None]

    def shift_commands(self, rows: int) -> None:
        self._log = replace(self._log, effort=np.roll(self._log.effort, rows))

    def simulate(self, parameters: Vector, starts: Vector) -> Vector:
        log_drive, drag, _, friction, delay_s, coasting, *_, tilt, share = parameters
        windows, drive = self.windows, np.exp(log_drive)
        # Most cases differ in none of the arguments of these.
        timing, impulse = cache(self._timing), cache(self._impulse)
        acting_s, idle_s = np.stack([timing(each) for each in delay_s.ravel()], axis=2)
        cases = np.hstack([delay_s, *parameters[MOTOR]])
        pushes = np.stack([impulse(*case) for case in cases], axis=1)

        # In place, since fresh arrays of this size cost more than the arithmetic.
        pushes *= drive * self.motor_sign
        pushes += (share * self._pole_push + GRAVITY_M_S2 * tilt) * acting_s
        half_drags = np.multiply(idle_s, -coasting, out=idle_s)
        half_drags += acting_s
        half_drags *= drag / 2
        grips = np.multiply(acting_s, drive * friction, out=acting_s)
        masses = 1 - share * self._lightening
        keeps, divisors = masses - half_drags, np.add(masses, half_drags, out=masses)

        # Drag by the trapezoid rule, then dry friction.
        positions = np.empty((len(pushes) + 1, *starts[0].shape))
        positions[0], speed = starts[0], starts[1] * ~self.at_rest
        for step, half_step_s in enumerate(np.diff(windows.steps_s, axis=0) / 2):
            free, grip, before = speed * keeps[step] + pushes[step], grips[step], speed
            speed = (free - np.minimum(np.maximum(free, -grip), grip)) / divisors[step]
            positions[step + 1] = positions[step] + (before + speed) * half_step_s
        return np.moveaxis(positions[:: windows.substeps], 0, -1)

    def _timing(self, delay_s: float) -> Vector:
        """For each step, how long a known command acts, and how long that command is zero."""
        acting_s = np.diff(self._sent_s(delay_s), axis=0)
        is_zero = (self._log.effort == 0) & ~self._log.beyond_dead_zone
        return np.stack([acting_s, self._integral(is_zero.astype(float), delay_s)])

    def _impulse(self, delay_s: float, dead_zone: float, *motor: float) -> Vector:
        """For each step, the integral of the command's effect."""
        effort = np.nan_to_num(self._log.effort)
        effort += np.sign(effort) * dead_zone * self._log.beyond_dead_zone
        return self._integral(effect(effort, dead_zone, *motor), delay_s)

    def _integral(self, of_each_row: Vector, delay_s: float) -> Vector:
        time_s = self._log.time_s
        integral = np.append(0.0, np.cumsum(of_each_row[:-1] * np.diff(time_s)))
        by_then: Vector = np.interp(self._sent_s(delay_s).T, time_s, integral).T
        return by_then[1:] - by_then[:-1]

    def _sent_s(self, delay_s: float) -> Vector:
        """Nothing says what was commanded before a gap, so the speed holds until a command acts."""
        sent_s: Vector = np.maximum(self.windows.steps_s - delay_s, self.windows.stretch_start_s)
        return sent_s


def _pole_terms(timeline: Timeline, windows: Windows, swing: Swing | None) -> Vector:
    """cos²θ and g·sin θ·(θ̇²/ω² − cos θ), for each step of each window that has angles."""
    steps_s = windows.steps_s
    terms = np.zeros((2, len(steps_s) - 1, len(windows)))
    if swing is None:
        return terms
    middles_s = (steps_s[1:] + steps_s[:-1]) / 2
    for window, rows in enumerate(map(np.unique, windows.rows)):
        known = rows[np.isfinite(swing.theta_rad[rows])]
        if len(known) > 1:
            path = CubicSpline(timeline.log.time_s[known], swing.theta_rad[known])
            at_s = middles_s[:, window].clip(path.x[0], path.x[-1])
            theta, spin = path(at_s), (path(at_s, 1) / swing.omega_rad_s) ** 2
            push = GRAVITY_M_S2 * np.sin(theta) * (spin - np.cos(theta))
            terms[:, :, window] = np.cos(theta) ** 2, push
    return terms
