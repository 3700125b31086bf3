"""The physics of a lab rig: a motor-driven cart between end stops, and a pole that turns freely."""

import math
import random
from collections import deque

from sim.cartpole import GRAVITY_M_S2
from sim.rig_parameters import OVERTRAVEL_M, RIGID_BELT_HZ, RigParameters

LONGEST_STEP_S = 0.004
BELT_DAMPING_RATIO = 0.25
# What slows the cart while it floats within the backlash.
BEARING_FRICTION_M_S2 = 0.3


class Rig:
    """θ̈ = ω²(sin θ − (a / g) cos θ) − damping·θ̇, and a pole with a share r of the moving mass
    pushes back: a·(1 − r cos²θ) = the motor's push + r·g·sin θ·(θ̇²/ω² − cos θ).

    The angle is zero upright and does not wrap. `parameters` may be replaced at any time.
    """

    def __init__(self, parameters: RigParameters, seed: int = 0) -> None:
        self.parameters = parameters
        self.time_s = 0.0
        self.x, self.x_dot = 0.0, 0.0
        self.theta, self.theta_dot = math.pi, 0.0
        self.held_at_rad: float | None = None
        """The angle at which a hand holds the pole, if one does."""
        self.end_stop_hits = 0
        self.hardest_hit_m_s = 0.0
        self.random = random.Random(seed)
        self._effort: float | None = None
        self._on_the_way: deque[tuple[float, float | None]] = deque()
        self._sensed_x, self._sensed_theta = self.x, self.theta
        self._slipped_m = self._lost_rad = self._angle_read_s = 0.0
        self._stretch_m = self._stretch_m_s = self._theta_ddot = 0.0

    def drive(self, effort: float) -> None:
        self._on_the_way.append((self.time_s + self.parameters.delay_s, effort))

    def halt(self) -> None:
        """A DC motor is shorted, unless it coasts. A stepper's driver ramps it down."""
        self._on_the_way.append((self.time_s + self.parameters.delay_s, None))

    def advance(self, duration_s: float) -> None:
        end_s = self.time_s + duration_s
        while (left_s := end_s - self.time_s) > 1e-9:
            while self._on_the_way and self._on_the_way[0][0] <= self.time_s + 1e-9:
                self._effort = self._on_the_way.popleft()[1]
            if self._on_the_way:
                left_s = min(left_s, self._on_the_way[0][0] - self.time_s)
            self._step(min(left_s, LONGEST_STEP_S))
        self.time_s = end_s

    def sensed_position_m(self) -> float:
        """With wiring, noise and faults, but not yet rounded to counts."""
        p = self.parameters
        if not p.position_frozen:
            self._sensed_x = self.x - self._slipped_m + self.random.gauss(0, p.position_noise_m)
        return p.position_sign * self._sensed_x

    def sensed_angle_rad(self) -> float:
        """Likewise, and zero when hanging."""
        p = self.parameters
        if not p.angle_frozen:
            error = p.angle_offset_rad * (1 + math.cos(self.theta)) / 2
            error += p.magnet_error_rad * math.sin(self.theta) + p.tilt_rad - self._lost_rad
            spike_chance = p.spike_rate_per_s * (self.time_s - self._angle_read_s)
            if spike_chance and self.random.random() < spike_chance:
                error += self.random.choice((-p.spike_rad, p.spike_rad))
            self._sensed_theta = self.theta + error + self.random.gauss(0, p.angle_noise_rad)
        self._angle_read_s = self.time_s
        return p.angle_sign * (self._sensed_theta - math.pi)

    def position_counts(self) -> int:
        return round(self.sensed_position_m() / self.parameters.cart_count_m)

    def angle_counts(self) -> int:
        return round(self.sensed_angle_rad() / math.tau * self.parameters.angle_counts_per_turn)

    @property
    def lost_angle_counts(self) -> int:
        return int(abs(self._lost_rad) / math.tau * self.parameters.angle_counts_per_turn)

    def end_switches(self) -> tuple[bool, bool]:
        """Whether the cart presses the switch at negative x, and the one at positive x."""
        p = self.parameters
        reach_m = p.half_track_m - OVERTRAVEL_M if p.has_switches else math.inf
        return self.x <= -reach_m, self.x >= reach_m

    def _step(self, step_s: float) -> None:
        p, x, speed, theta = self.parameters, self.x, self.x_dot, self.theta
        self._move_cart(step_s)
        acceleration = (self.x_dot - speed) / step_s
        if p.backlash_m or p.belt_hz < RIGID_BELT_HZ:
            acceleration = self._through_belt(step_s, acceleration)
        self._move_pole(step_s, acceleration)
        if p.belt_creep:
            self._slipped_m += _one_way(p.belt_creep, self.x - x)
        if p.lost_angle_share:
            self._lost_rad += _one_way(p.lost_angle_share, self.theta - theta)
        self.time_s += step_s

    def _motor_push_m_s2(self, effort: float) -> float:
        p = self.parameters
        boost = p.boost_forward if effort > 0 else p.boost_backward
        size = max(0.0, min(1.0, abs(effort) + boost) - p.dead_zone)
        size *= (1 - p.supply_sag * size) * (1 - p.backward_weakness * (effort < 0))
        return math.copysign(size * p.drive_m_s2, effort) * p.motor_sign

    def _move_cart(self, step_s: float) -> None:
        p, effort = self.parameters, self._effort
        push = self._motor_push_m_s2(effort) if effort else 0.0
        lets_go = p.coasts_when_halted if effort is None else p.coasts and effort == 0
        drag = 0.0 if lets_go else p.drag_per_s
        grip, mass = p.friction_m_s2 * (1 if self.x_dot else p.stiction), 1.0
        if p.stepper:  # It goes where it is told, whatever pushes it.
            grip += p.drive_m_s2 * (effort is None)
        else:
            push += GRAVITY_M_S2 * p.tilt_rad
            if p.pole_share and self.held_at_rad is None and not p.pole_stuck:
                middle = self.theta + self.theta_dot * step_s / 2
                sin, cos = math.sin(middle), math.cos(middle)
                spin = ((self.theta_dot + self._theta_ddot * step_s / 2) / p.pole_omega_rad_s) ** 2
                push += p.pole_share * GRAVITY_M_S2 * sin * (spin - cos)
                mass -= p.pole_share * cos * cos

        # Drag by the trapezoid rule.
        half_drag = drag / mass * step_s / 2
        free = self.x_dot * (1 - half_drag) + push / mass * step_s
        speed = _slowed(free, grip / mass * step_s) / (1 + half_drag)
        if abs(change := speed - self.x_dot) > p.ramp_m_s2 * step_s:
            speed = self.x_dot + math.copysign(p.ramp_m_s2 * step_s, change)
        speed = 0.0 if p.cart_jammed else speed
        x = self.x + (self.x_dot + speed) / 2 * step_s
        if abs(x) > p.half_track_m:
            if abs(self.x) < p.half_track_m:
                self.end_stop_hits += 1
                self.hardest_hit_m_s = max(self.hardest_hit_m_s, abs(speed))
            x, speed = math.copysign(p.half_track_m, x), 0.0
        self.x, self.x_dot = x, speed

    def _through_belt(self, step_s: float, acceleration: float) -> float:
        """The pivot's acceleration, given the motor's."""
        p, omega = self.parameters, math.tau * self.parameters.belt_hz
        pivot_speed = self.x_dot - acceleration * step_s - self._stretch_m_s
        pull = 0.0
        if taut_m := _slowed(self._stretch_m, p.backlash_m / 2):
            pull = omega**2 * taut_m + 2 * BELT_DAMPING_RATIO * omega * self._stretch_m_s
        speed = _slowed(pivot_speed + pull * step_s, BEARING_FRICTION_M_S2 * step_s)
        self._stretch_m_s = self.x_dot - speed
        self._stretch_m += self._stretch_m_s * step_s
        return (speed - pivot_speed) / step_s

    def _move_pole(self, step_s: float, acceleration: float) -> None:
        p = self.parameters
        if self.held_at_rad is not None:
            self.theta_dot = (self.held_at_rad - self.theta) / step_s
            self.theta = self.held_at_rad
        elif p.pole_stuck:
            self.theta_dot = 0.0
        else:
            # Leapfrog, which neither adds energy nor drains it.
            middle = self.theta + self.theta_dot * step_s / 2
            pull = math.sin(middle) - acceleration / GRAVITY_M_S2 * math.cos(middle)
            stiffness, damping = p.pole_omega_rad_s**2, p.pole_damping_per_s * self.theta_dot
            self._theta_ddot = stiffness * pull - damping
            free = self.theta_dot + self._theta_ddot * step_s
            self.theta_dot = _slowed(free, stiffness * p.pivot_stiction_rad * step_s)
            self.theta = middle + self.theta_dot * step_s / 2


def _slowed(value: float, loss: float) -> float:
    """Nearer to zero by `loss`, and never past it, as dry friction leaves a speed."""
    return value - loss if value > loss else value + loss if value < -loss else 0.0


def _one_way(share: float, step: float) -> float:
    """That share of a step which goes the way of the share's sign."""
    return abs(share) * step if share * step > 0 else 0.0
