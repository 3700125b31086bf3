"""Fits the cart's equation to a recording, by making a simulated cart follow the recorded one.

Regressing on measured speeds would be quicker, but noise in them biases it badly.
"""

import math
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from plant_adapters.cart.estimator import LONGEST_DELAY_S
from plant_adapters.cart.fitting import Recording, acceleration_noise, window
from plant_adapters.cart.model import GRAVITY_M_S2, CartModel, Stop
from plant_adapters.protocol import Vector

SMOOTHING_S = 0.1
NOISY_SMOOTHING_S, NOISY_SHARE = 0.18, 0.05
ROUNDS = 9
NUDGE = 0.01
NO_RAMP_M_S2 = 1000.0
# A ramp is tried if the plain model leaves this much unexplained, and must remove half the error.
RAMP_MISFIT, RAMP_ERROR_SHARE = 0.12, 0.5


class Unknowns(NamedTuple):
    drive_m_s2: float
    drag_per_s: float
    friction_m_s2: float
    delay_s: float
    pole_share: float
    boost: float
    bias_m_s2: float
    idle_drag_per_s: float
    """At an effort of exactly zero."""
    stop_drag_per_s: float
    forward_stop_m_s2: float
    backward_stop_m_s2: float
    """They differ on a tilted track."""
    ramp_m_s2: float = NO_RAMP_M_S2


# What the recording cannot show stays near the first guess, by about the largest step.
FIRST_GUESS = Unknowns(1.0, 12.0, 0.5, 0.02, 0.1, 0.0, 0.0, 8.0, 5.0, 0.3, 0.3)
LARGEST_STEP = Unknowns(8.0, 10.0, 0.6, 0.02, 0.1, 0.06, 0.5, 10.0, 10.0, 1.5, 1.5, 2.0)
PRIOR_WEIGHT = 0.3
# About a tenth of the time, on a slow PC.
SIMULATED_STEPS_A_SECOND = 150_000


class MotorFit(NamedTuple):
    model: CartModel
    motor_sign: int
    stop: Stop | None
    """None if the recording has no halt."""
    explained: float


class MotorFitter:
    """Positions are in metres, and `thetas` in radians from upright, with NaN where unknown."""

    def __init__(
        self, recording: Recording, thetas: Vector, omega_rad_s: float, stepper: bool
    ) -> None:
        self._period_s = period_s = recording.period_s
        self._omega_rad_s, self._stepper = omega_rad_s, stepper
        self._ticks = np.arange(len(thetas) - 1)
        efforts = recording.efforts[1:]
        self._inputs = np.nan_to_num(efforts), efforts == 0, np.isnan(efforts)
        self._sign = 1

        is_seen = np.isfinite(thetas)
        thetas = np.interp(recording.time_s, recording.time_s[is_seen], thetas[is_seen])
        steps_s = np.maximum(np.diff(recording.time_s), period_s / 2)
        middles, spins = (thetas[1:] + thetas[:-1]) / 2, np.diff(thetas) / steps_s / omega_rad_s
        self._pole_push = GRAVITY_M_S2 * np.sin(middles) * (spins**2 - np.cos(middles))
        self._pole_mass = np.cos(middles) ** 2
        self._steps_s = steps_s

        speeds = np.diff(recording.counts) / steps_s
        for smoothing_s in (SMOOTHING_S, NOISY_SMOOTHING_S):
            # Changes of smoothed speed are free of both noise and a stepper's drift.
            self._kernel = np.diff(window(smoothing_s, period_s), prepend=0, append=0)
            self._measured = measured = np.convolve(speeds, self._kernel, "valid")
            self._power = float(measured.dot(measured)) + 1e-12
            noise = acceleration_noise(recording, smoothing_s) * period_s**2 * len(measured)
            self._noise_share = min(0.5, noise / self._power)
            if self._noise_share < NOISY_SHARE:
                break

    def fits(self) -> Iterator[MotorFit]:
        """Ever better guesses by Gauss-Newton, with only as much work for each as fits a tick."""
        drag = 2 / self._period_s
        lowest = Unknowns(0, 0, 0, 0, 0, -0.4, -5, 0, 0, 0, 0, NO_RAMP_M_S2)
        highest = Unknowns(200, drag, 20, LONGEST_DELAY_S, 0.6, 0.4, 5, drag, drag, 200, 200)
        if self._stepper:
            lowest = lowest._replace(bias_m_s2=0)
            highest = Unknowns(200, 0, 0, LONGEST_DELAY_S, 0, 0, 0, 0, 0, 200, 200)
        start = self._first_guess(np.minimum(FIRST_GUESS, highest))
        plain, power = yield from self._descend(start, lowest, highest)
        if not self._stepper and self._fit(plain, power).explained < 1 - RAMP_MISFIT**2:
            # A limit that is never reached has no slope, so start it below the largest change seen.
            start = plain.copy()
            start[-1] = abs(self._measured).max() / abs(self._kernel).sum() * 2 / SMOOTHING_S
            start[:2] *= min(2, drag / max(start[1], 1))
            descent = self._descend(
                start, lowest._replace(ramp_m_s2=1), highest, self._fit(plain, power)
            )
            ramped, ramped_power = yield from descent
            if ramped_power < RAMP_ERROR_SHARE * power:
                yield self._fit(ramped, ramped_power)

    def _descend(
        self, start: Vector, lowest: Unknowns, highest: Unknowns, meanwhile: MotorFit | None = None
    ) -> Generator[MotorFit, None, tuple[Vector, float]]:
        """Returns the best guess, and the power of its error."""
        steps = np.array(LARGEST_STEP) * np.greater(highest, lowest)
        guess, best, best_power, reach = start, start, math.inf, 1.0
        per_tick = max(1, round(SIMULATED_STEPS_A_SECOND * self._period_s / len(self._ticks)))
        for _ in range(ROUNDS):
            error = self._error(guess)
            if (power := float(error.dot(error))) > best_power:
                guess, reach = (guess + best) / 2, reach / 2
                continue
            best, best_power = guess, power
            yield (fit := meanwhile or self._fit(guess, power))
            slopes = np.zeros((len(steps), len(error)))
            for index in np.flatnonzero(steps):
                nudged = guess.copy()
                nudged[index] += NUDGE * steps[index]
                slopes[index] = (error - self._error(nudged)) / NUDGE
                if index % per_tick == 0:
                    yield fit
            prior = PRIOR_WEIGHT * power / len(error) * len(self._kernel)
            pull = slopes @ error + prior * (start - guess) / LARGEST_STEP
            curvature = slopes @ slopes.T + (prior + 1e-12) * np.eye(len(steps))
            room = (np.array([lowest, highest]) - guess) / LARGEST_STEP
            guess = guess + _bounded_step(curvature, pull, *room.clip(-reach, reach)) * LARGEST_STEP
            guess = guess.clip(lowest, highest)
        return best, best_power

    def _first_guess(self, guess: Vector) -> Vector:
        """The drive and its sign are those that best scale a plain cart's response."""
        plain = Unknowns(*guess)._replace(friction_m_s2=0, pole_share=0)
        response = self._measured - self._error(np.array(plain))
        drive = float(response.dot(self._measured) / (response.dot(response) + 1e-12))
        self._sign, guess[0] = 1 if drive > 0 else -1, abs(drive)
        # A stepper's driver may brake at full effort, which is too far from no braking to be found.
        braked = Unknowns(*guess)._replace(forward_stop_m_s2=guess[0], backward_stop_m_s2=guess[0])
        guesses = [guess, np.array(braked)] if self._stepper else [guess]
        return min(guesses, key=lambda each: float(np.linalg.norm(self._error(each))))

    def _error(self, guess: Vector) -> Vector:
        cart, ticks = Unknowns(*guess.tolist()), self._ticks
        acting = ticks - cart.delay_s / self._period_s
        efforts, *modes = self._inputs
        sizes = np.sign(efforts) * (abs(efforts) + cart.boost).clip(0, 1)
        motor = self._sign * cart.drive_m_s2 * sizes + cart.bias_m_s2 * (efforts != 0)
        motor, idle, halted = (np.interp(acting, ticks, values) for values in (motor, *modes))
        per_mass_s = self._steps_s / (1 - cart.pole_share * self._pole_mass)
        drags = cart.drag_per_s * (1 - idle - halted)
        drags += cart.idle_drag_per_s * idle + cart.stop_drag_per_s * halted
        half_drags = drags * per_mass_s / 2
        per_push = per_mass_s / (1 + half_drags)
        pushes = motor + cart.pole_share * self._pole_push
        sliding = cart.friction_m_s2 * (1 - halted)
        columns = (
            np.maximum(0, 1 - half_drags) / (1 + half_drags),
            pushes * per_push,
            (sliding + cart.forward_stop_m_s2 * halted) * per_push,
            (sliding + cart.backward_stop_m_s2 * halted) * per_push,
            cart.ramp_m_s2 * self._steps_s,
        )
        speed, speeds = 0.0, [0.0]
        for kept, pushed, forward, backward, ramp in np.transpose(columns).tolist():
            free = speed * kept + pushed
            free = free - forward if free > forward else free + backward if free < -backward else 0
            speed = (
                free if -ramp < free - speed < ramp else speed + math.copysign(ramp, free - speed)
            )
            speeds.append(speed)
        means = np.convolve(speeds, [0.5, 0.5], "valid")
        error: Vector = self._measured - np.convolve(means, self._kernel, "valid")
        return error

    def _fit(self, guess: Vector, error_power: float) -> MotorFit:
        cart = Unknowns(*guess.tolist())
        ramp_m_s2 = cart.ramp_m_s2 if cart.ramp_m_s2 < NO_RAMP_M_S2 else None
        model = CartModel(
            max(cart.drive_m_s2, 1e-6),
            cart.drag_per_s,
            cart.friction_m_s2,
            cart.delay_s,
            self._omega_rad_s,
            cart.pole_share,
            coasts=cart.idle_drag_per_s < cart.drag_per_s / 2 and not ramp_m_s2,
            boost=cart.boost,
            bias_m_s2=cart.bias_m_s2,
            ramp_m_s2=ramp_m_s2,
        )
        stop = Stop(
            cart.stop_drag_per_s,
            min(cart.forward_stop_m_s2, cart.backward_stop_m_s2),
            ramp_m_s2,
        )
        explained = (1 - error_power / self._power) / (1 - self._noise_share)
        return MotorFit(model, self._sign, stop if self._inputs[2].any() else None, explained)


def _bounded_step(curvature: Vector, pull: Vector, lowest: Vector, highest: Vector) -> Vector:
    """A Newton step. Each value that would pass its bound stops there, and the rest make up."""
    step, is_free = np.zeros(len(pull)), lowest < highest
    while is_free.any():
        left = pull[is_free] - curvature[np.ix_(is_free, ~is_free)] @ step[~is_free]
        step[is_free] = np.linalg.solve(curvature[np.ix_(is_free, is_free)], left)
        excess = abs(step - step.clip(lowest, highest))
        if not excess[worst := excess.argmax()]:
            break
        step[worst], is_free[worst] = step.clip(lowest, highest)[worst], False
    return step
