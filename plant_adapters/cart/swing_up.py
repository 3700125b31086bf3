"""Swings the pole up until it can be caught, or to any other energy.

The calibrated model does this, between trials. None of it reaches the learner.
"""

import math
from collections.abc import Callable
from itertools import count, islice

from plant_adapters.cart.estimator import Estimator
from plant_adapters.cart.limits import BrakingGuard
from plant_adapters.cart.model import GRAVITY_M_S2, State
from plant_adapters.cart.moves import Move

# In units of the pole's own frequency and the track's reach, so they suit any rig.
PUMP_SHARE = 0.5
ENERGY_GAIN = 1.5
CENTRING_GAIN = 0.3
SPEED_GAIN = 0.6
# Giving way to the pole may take up to twice this share of the top speed.
YIELD_SHARE = 0.2
# The speed is at its largest wherever the pole pulls at more than 1 / this.
PULL_GAIN = 2.5
HANGING_ENERGY, CALM_ENERGY, STILL_ENERGY = -1.97, -1.99, -2.0
LONGEST_CALMING_S = 15.0
FIRST_ALLOWANCE, LARGEST_ALLOWANCE = 0.015, 0.3
ALLOWANCE_S = 2.0
NEAR_TOP_RAD = 0.8
# Asking for more than the top speed keeps a slow motor at its cap for longer.
OVERDRIVE = 1.5
# A pole that is slow to rise is pumped ever harder. The guard keeps that safe.
BOLDER_AFTER_S, LARGEST_BOLDNESS = 4.0, 3.0


class SwingUp:
    def __init__(self, estimator: Estimator, guard: BrakingGuard, cap: float) -> None:
        self._estimator = estimator
        self._model = model = estimator.known.model
        omega = model.pole_omega_rad_s
        top_speed = (cap - model.dead_zone) * model.drive_m_s2 / math.hypot(model.drag_per_s, omega)
        self._fastest_m_s = min(
            PUMP_SHARE * guard.reach_m * omega,
            cap * model.drive_m_s2 / omega,
            OVERDRIVE * top_speed,
        )
        self._arm_m = min(guard.following**2 * model.pole_arm_m, YIELD_SHARE * top_speed / omega)
        self._allowance = FIRST_ALLOWANCE

    def pump(self, until: Callable[[State], bool], energy: float = 0.0) -> Move[None]:
        estimator, model, arm_m = self._estimator, self._model, self._arm_m
        omega, period_s = model.pole_omega_rad_s, estimator.period_s
        for tick in count():
            ahead = estimator.predicted()
            if tick and until(ahead):
                return
            speed, push = self._swing(ahead, tick * period_s, energy)
            sin, cos = math.sin(ahead.theta), math.cos(ahead.theta)
            speed -= CENTRING_GAIN * omega * (ahead.x + arm_m * sin)
            # The cart gives way to the pole as it would if halted, so that a halt is no jolt.
            speed -= arm_m * ahead.theta_dot * cos
            push += arm_m * sin * (ahead.theta_dot**2 - omega**2 * cos)
            push /= 1 - arm_m / model.pole_length_m * cos**2
            middle = ahead.theta + ahead.theta_dot * period_s / 2
            wanted = State(ahead.x, speed + push * period_s / 2, middle, ahead.theta_dot)
            yield model.effort_for(push + SPEED_GAIN * omega * (speed - ahead.x_dot), wanted)

    def calm(self) -> Move[None]:
        """Drains the pole until it hangs nearly still, or gives up."""
        pump = self.pump(until=lambda ahead: self._energy(ahead) < CALM_ENERGY, energy=STILL_ENERGY)
        yield from islice(pump, round(LONGEST_CALMING_S / self._estimator.period_s))

    def _energy(self, state: State) -> float:
        model, cos = self._model, math.cos(state.theta)
        inertia = 1 - self._arm_m / model.pole_length_m * cos**2
        return inertia * (state.theta_dot / model.pole_omega_rad_s) ** 2 / 2 + cos - 1

    def _swing(self, ahead: State, time_s: float, wanted_energy: float) -> tuple[float, float]:
        """The cart's speed and acceleration that bring E = θ̇²/2ω² + cos θ − 1 to a wanted value.

        The pole pulls on the cart as sin θ·(θ̇²/ω² − cos θ). Moving against that pull only ever adds
        energy, and moving with it only drains it.
        """
        omega, cos = self._model.pole_omega_rad_s, math.cos(ahead.theta)
        energy = self._energy(ahead)
        if energy < HANGING_ENERGY < wanted_energy:  # Too still to tell which way it is swinging.
            speed = self._fastest_m_s / 2
            return speed * math.sin(omega * time_s), speed * omega * math.cos(omega * time_s)

        # Friction drains the pole as it rises, so aim high, by as much as past swings fell short.
        if abs(ahead.theta) < NEAR_TOP_RAD:
            self._allowance -= energy * self._estimator.period_s / ALLOWANCE_S
            self._allowance = max(0.0, min(LARGEST_ALLOWANCE, self._allowance))
        allowance = 0.0 if wanted_energy == STILL_ENERGY else self._allowance
        excess = energy - wanted_energy - allowance * (1 - cos)
        wanted = ENERGY_GAIN * GRAVITY_M_S2 / omega * excess
        widest_sine = math.sqrt(1 - min(0.0, energy + 1) ** 2)
        boldness = min(LARGEST_BOLDNESS, max(1.0, time_s / BOLDER_AFTER_S)) if wanted < 0 else 1.0
        fastest = boldness * self._fastest_m_s
        speed = max(-fastest, min(fastest, boldness * wanted)) / widest_sine

        def shaped(theta: float, theta_dot: float) -> float:
            pull = (theta_dot / omega) ** 2 - math.cos(theta)
            return speed * math.sin(theta) * max(-1.0, min(1.0, PULL_GAIN * pull))

        step_s, (_, _, theta, spin) = self._estimator.period_s, ahead
        later_spin = spin + self._model.pole_acceleration(theta, 0.0) * step_s
        now, later = (
            shaped(theta, spin),
            shaped(theta + (spin + later_spin) / 2 * step_s, later_spin),
        )
        return now, (later - now) / step_s
