"""The physics of a rotary (Furuta) pendulum: a motor turns an arm, whose tip carries the pole."""

import math
import random
from collections import deque
from typing import Literal

from pydantic import Field

from sim.cartpole import GRAVITY_M_S2
from sim.parameters import Parameters

LONGEST_STEP_S = 0.002


class RotaryParameters(Parameters):
    """The defaults are a Quanser QUBE-Servo 2, as public simulators of it give them."""

    full_voltage_v: float = Field(default=6.0, gt=0, le=48)
    """The motor's voltage at full effort."""
    resistance_ohm: float = Field(default=8.4, ge=1, le=100)
    """Of the motor's winding."""
    motor_constant_v_s: float = Field(default=0.042, gt=0, le=0.2)
    """Back-EMF for each rad/s of the arm, which is also the torque for each ampere."""
    dead_zone: float = Field(default=0.0, ge=0, le=0.5)
    """The share of full effort that does not move the arm."""
    motor_sign: Literal[1, -1] = 1
    """Which way the motor is wired."""
    delay_s: float = Field(default=0.0, ge=0, le=0.5)
    """From a command to the motor's response."""
    arm_length_m: float = Field(default=0.085, ge=0.02, le=1)
    """From the motor's shaft to the pole's pivot."""
    arm_inertia_kg_m2: float = Field(default=6.18e-5, ge=2e-5, le=1)
    """Of the arm, the hub and the rotor, without the pole."""
    arm_damping_n_m_s: float = Field(default=2.7e-4, ge=0, le=0.015)
    """Published figures run from 5e-6 to 1.5e-3."""
    cable_spring_n_m: float = Field(default=0.0, ge=0, le=0.1)
    """The torque with which the encoder's cable pulls the arm back, for each radian."""
    end_stop_rad: float = Field(default=2.6, ge=0.5, le=1e6)
    """From the centre to the arm's end stop. Make it huge for a rig with a slip ring."""
    pole_mass_kg: float = Field(default=0.024, ge=0.005, le=1)
    """The pole is a uniform rod."""
    pole_length_m: float = Field(default=0.129, ge=0.05, le=2)
    """From its pivot to its tip."""
    pole_damping_n_m_s: float = Field(default=5e-5, ge=0, le=1e-3)
    """Published figures run from 1e-6 to 5e-4."""
    arm_counts_per_turn: float = Field(default=2048, ge=100, le=1e7)
    """Counts of the arm's encoder."""
    angle_counts_per_turn: float = Field(default=2048, ge=100, le=1e7)
    """Counts of the pole's encoder."""
    angle_noise_rad: float = Field(default=0.0, ge=0, le=0.1)
    """The standard deviation of each reading of the pole."""


class RotaryPendulum:
    """`theta` is zero upright, grows the way that `arm` does, and does not wrap.

    With r for the arm's length, and m, l and J for the pole's mass, half length and inertia:

    (J_arm + m r² + J sin²θ)·φ̈ + m l r cos θ·θ̈ = torque − J sin 2θ·φ̇·θ̇ + m l r sin θ·θ̇²
    m l r cos θ·φ̈ + J·θ̈ = m g l sin θ + J sin θ cos θ·φ̇² − damping·θ̇
    """

    def __init__(self, parameters: RotaryParameters, seed: int = 0) -> None:
        self.parameters = parameters
        self.time_s = 0.0
        self.arm, self.arm_dot = 0.0, 0.0
        self.theta, self.theta_dot = math.pi, 0.0
        self.held_at_rad: float | None = None
        """The angle at which a hand holds the pole, if one does. It steadies the arm too."""
        self.end_stop_hits = 0
        self.random = random.Random(seed)
        self._efforts = deque([(0.0, 0.0)])

    def drive(self, effort: float) -> None:
        self._efforts.append((self.time_s + self.parameters.delay_s, effort))

    def halt(self) -> None:
        """At zero volts the motor's back-EMF brakes the arm."""
        self.drive(0.0)

    def advance(self, duration_s: float) -> None:
        steps = math.ceil(duration_s / LONGEST_STEP_S - 1e-9)
        for _ in range(steps):
            step_s = duration_s / steps
            while len(self._efforts) > 1 and self._efforts[1][0] < self.time_s + step_s / 2:
                self._efforts.popleft()
            self._step(self._efforts[0][1], step_s)
            self.time_s += step_s

    def arm_counts(self) -> int:
        return round(self.arm / math.tau * self.parameters.arm_counts_per_turn)

    def angle_counts(self) -> int:
        """Zero when hanging."""
        p = self.parameters
        sensed_rad = self.theta - math.pi + self.random.gauss(0, p.angle_noise_rad)
        return round(sensed_rad / math.tau * p.angle_counts_per_turn)

    def accelerations(
        self, arm: float, arm_dot: float, theta: float, theta_dot: float, effort: float
    ) -> tuple[float, float]:
        """Of the arm and of the pole, for an effort that is past the dead zone."""
        p, sin, cos = self.parameters, math.sin(theta), math.cos(theta)
        moment = p.pole_mass_kg * p.pole_length_m / 2
        pole_inertia = p.pole_mass_kg * p.pole_length_m**2 / 3
        inertia = p.arm_inertia_kg_m2 + p.pole_mass_kg * p.arm_length_m**2 + pole_inertia * sin**2
        coupling = moment * p.arm_length_m * cos

        volts = p.motor_sign * effort * p.full_voltage_v - p.motor_constant_v_s * arm_dot
        on_arm = p.motor_constant_v_s * volts / p.resistance_ohm
        on_arm -= p.arm_damping_n_m_s * arm_dot + p.cable_spring_n_m * arm
        on_arm += (moment * p.arm_length_m * theta_dot - 2 * pole_inertia * cos * arm_dot) * (
            sin * theta_dot
        )
        on_pole = (moment * GRAVITY_M_S2 + pole_inertia * cos * arm_dot**2) * sin
        on_pole -= p.pole_damping_n_m_s * theta_dot
        determinant = inertia * pole_inertia - coupling**2
        return (
            (pole_inertia * on_arm - coupling * on_pole) / determinant,
            (inertia * on_pole - coupling * on_arm) / determinant,
        )

    def _step(self, effort: float, step_s: float) -> None:
        """By the midpoint rule."""
        if self.held_at_rad is not None:
            self.theta, self.arm_dot, self.theta_dot = self.held_at_rad, 0.0, 0.0
            return
        p, half_s = self.parameters, step_s / 2
        effort = math.copysign(max(0.0, min(1.0, abs(effort)) - p.dead_zone), effort)
        arm, arm_dot, theta, theta_dot = self.arm, self.arm_dot, self.theta, self.theta_dot
        arm_ddot, theta_ddot = self.accelerations(arm, arm_dot, theta, theta_dot, effort)
        middle = (
            *(arm + arm_dot * half_s, arm_dot + arm_ddot * half_s),
            *(theta + theta_dot * half_s, theta_dot + theta_ddot * half_s),
        )
        arm_ddot, theta_ddot = self.accelerations(*middle, effort)
        self.arm, self.arm_dot = arm + middle[1] * step_s, arm_dot + arm_ddot * step_s
        self.theta, self.theta_dot = theta + middle[3] * step_s, theta_dot + theta_ddot * step_s
        if abs(self.arm) > p.end_stop_rad:
            self.end_stop_hits += abs(arm) < p.end_stop_rad
            # The blow that stops the arm is passed on to the pole.
            lever = 1.5 * p.arm_length_m / p.pole_length_m * math.cos(self.theta)
            self.theta_dot += lever * self.arm_dot
            self.arm, self.arm_dot = math.copysign(p.end_stop_rad, self.arm), 0.0
