"""How a calibrated rig moves. Of the learners, only `lqr` sees it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plant_adapters.linear_model import LinearModel

GRAVITY_M_S2 = 9.8
# Velocities are differences over this long, or over one tick if that is longer.
VELOCITY_SPAN_S = 0.02
# Not quite zero, at which some bridges let go.
SLIGHT_EFFORT = 1e-3


def velocity_span_ticks(period_s: float) -> int:
    return max(1, round(VELOCITY_SPAN_S / period_s))


def sign(value: float) -> int:
    return (value > 0) - (value < 0)


class State(NamedTuple):
    """Metres from the centre, and radians from upright in ±π."""

    x: float
    x_dot: float
    theta: float
    theta_dot: float


@dataclass(frozen=True)
class Stop:
    """A halted cart slows at drag·v + friction, or at its driver's ramp if that is less."""

    drag_per_s: float
    friction_m_s2: float
    ramp_m_s2: float | None = None

    def distance_m(self, speed_m_s: float) -> float:
        drag, friction = max(self.drag_per_s, 1e-3), max(self.friction_m_s2, 1e-3)
        size = abs(speed_m_s)
        distance_m = (size - friction / drag * math.log1p(drag * size / friction)) / drag
        ramped_m = size**2 / 2 / (self.ramp_m_s2 or math.inf)
        return math.copysign(max(distance_m, ramped_m), speed_m_s)


@dataclass(frozen=True)
class CartModel:
    """With r for the pole's share of the moving mass:

    a·(1 − r cos²θ) = motor(t − delay) − drag·v − friction·sign(v) + r·g·sin θ·(θ̇²/ω² − cos θ)
    θ̈ = ω²(sin θ − (a / g) cos θ)

    For an effort u other than zero, motor = drive·(u + boost·sign(u)) + bias.
    """

    drive_m_s2: float
    drag_per_s: float
    friction_m_s2: float
    delay_s: float
    pole_omega_rad_s: float
    pole_share: float = 0.0
    coasts: bool = False
    """The bridge lets go at an effort of exactly zero, so that there is no drag."""
    boost: float = 0.0
    """What firmware adds to an effort against friction. If negative, what the driver swallows."""
    bias_m_s2: float = 0.0
    """From a tilted track, or a driver that favours one direction."""
    ramp_m_s2: float | None = None
    """The most acceleration that the driver allows, as where a command means a speed."""

    @cached_property
    def dead_zone(self) -> float:
        """Negative where the firmware makes up for more friction than there is."""
        return self.friction_m_s2 / self.drive_m_s2 - self.boost

    @cached_property
    def pole_length_m(self) -> float:
        """Of the simple pendulum that swings as the pole does."""
        return GRAVITY_M_S2 / self.pole_omega_rad_s**2

    @cached_property
    def pole_arm_m(self) -> float:
        """How far a level pole puts the whole rig's centre of mass from the cart."""
        return self.pole_share * self.pole_length_m

    def pole_load(self, theta: float, theta_dot: float) -> tuple[float, float]:
        """The pole's push on the cart in m/s², and the share of the mass that the cart feels."""
        cos, spin = math.cos(theta), (theta_dot / self.pole_omega_rad_s) ** 2
        push = self.pole_share * GRAVITY_M_S2 * math.sin(theta) * (spin - cos)
        return push, 1 - self.pole_share * cos * cos

    def motor_m_s2(self, effort: float) -> float:
        return self._boosted(effort) * self.drive_m_s2 + self.bias_m_s2 if effort else 0.0

    def blend(self, first: float, second: float, share: float) -> float:
        """The one effort that does as much as these, with the second for a share of the time."""
        if not share or first == second:
            return first
        return self._unboosted((1 - share) * self._boosted(first) + share * self._boosted(second))

    def effort_for(self, acceleration: float, wanted: State) -> float:
        push, mass = self.pole_load(wanted.theta, wanted.theta_dot)
        speed = wanted.x_dot
        resistance = self.drag_per_s * speed + self.friction_m_s2 * sign(speed)
        return self._unboosted(
            (mass * acceleration + resistance - push - self.bias_m_s2) / self.drive_m_s2
        )

    def past_dead_zone(self, action: float) -> float:
        """The effort that makes the cart respond in proportion to this action."""
        return sign(action) * max(SLIGHT_EFFORT, abs(action) + self.dead_zone)

    def action_of(self, effort: float) -> float:
        return sign(effort) * max(0.0, abs(effort) - self.dead_zone)

    def after(self, state: State, effort: float, step_s: float) -> State:
        """Good for steps of a tick or so. The angle is not wrapped."""
        x, speed, theta, spin = state
        middle = theta + spin * step_s / 2
        push, mass = self.pole_load(middle, spin + self.pole_acceleration(middle, 0) * step_s / 2)
        per_mass_s = step_s / mass
        half_drag = 0.0 if self.coasts and not effort else self.drag_per_s * per_mass_s / 2
        free = speed * max(0.0, 1 - half_drag) + (self.motor_m_s2(effort) + push) * per_mass_s
        slowed = max(0.0, abs(free) - self.friction_m_s2 * per_mass_s)
        new_speed = math.copysign(slowed, free) / (1 + half_drag)
        if self.ramp_m_s2 and abs(change := new_speed - speed) > self.ramp_m_s2 * step_s:
            new_speed = speed + math.copysign(self.ramp_m_s2 * step_s, change)
        spin += self.pole_acceleration(middle, (new_speed - speed) / step_s) * step_s
        x += (speed + new_speed) / 2 * step_s
        return State(x, new_speed, middle + spin * step_s / 2, spin)

    def pole_acceleration(self, theta: float, acceleration: float) -> float:
        pull = math.sin(theta) - acceleration / GRAVITY_M_S2 * math.cos(theta)
        return self.pole_omega_rad_s**2 * pull

    def linearised(self, period_s: float) -> LinearModel:
        """About upright, for actions that go through `past_dead_zone`."""
        stiffness, mass = self.pole_omega_rad_s**2, 1 - self.pole_share
        coupling, drive = -stiffness / GRAVITY_M_S2, self.drive_m_s2 / mass
        cart = np.array([0, -self.drag_per_s, -self.pole_share * GRAVITY_M_S2, 0]) / mass
        pole = coupling * cart + [0, 0, stiffness, 0]
        a, b = [[0, 1, 0, 0], cart, [0, 0, 0, 1], pole], [0, drive, 0, coupling * drive]
        lag_s = velocity_span_ticks(period_s) * period_s / 2
        return LinearModel(np.array(a), np.array(b), self.delay_s, (0, lag_s, 0, lag_s))

    def _boosted(self, effort: float) -> float:
        return sign(effort) * max(0.0, min(1.0, abs(effort) + self.boost))

    def _unboosted(self, share: float) -> float:
        if abs(share) <= self.boost / 2:  # The least effort would overshoot by more than none.
            return 0.0
        return math.copysign(max(SLIGHT_EFFORT, abs(share) - self.boost), share)
