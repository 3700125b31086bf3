"""Watches that the rig does as its model says."""

import math
from dataclasses import replace

from plant_adapters.cart.estimator import AT_REST, Estimator
from plant_adapters.cart.faults import RigFault, RigFaultError
from plant_adapters.cart.link import EFFORT_RESOLUTION, Reading
from plant_adapters.cart.model import CartModel, State, sign, velocity_span_ticks
from plant_adapters.cart.response import Response

SLOW_S, STEADY_S = 1.0, 0.4
# Below these, noise and friction hide the response, so there is no verdict.
TELLING_EFFORT, TELLING_DEAD_ZONES = 0.08, 1.5
# About the effort at which calibration found its misfit.
MISFIT_EFFORT = 0.3
TELLING_M, TELLING_IN_BALANCE_M, STILL_ANGLE_S = 0.005, 0.0003, 1.5
# In standard deviations: two readings of a cart that stands still differ by less.
NOISE_BAND = 6.0
STICKIEST_SHARE, LEAST_EFFORT, STILL_COUNTS_S = 2.0, EFFORT_RESOLUTION / 2, 0.2
TELLING_ACCELERATION_M_S2 = 0.6
STICKIEST_PIVOT_M_S2 = 0.35
DEAD_GAIN, FREE_GAIN = 0.2, 0.4
# The pole's share may be out by the first, plus the second of itself, plus twice the misfit.
SHARE_DOUBT, PUSH_DOUBT = 0.05, 0.2
LONGEST_BLIND_S = 0.2
# Of the last second's angle readings.
WILDEST_SHARE = 0.7


class MotionWatch:
    """Finds a jammed cart, a frozen encoder, a reversed motor, and a pole that is held or stuck."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        known = estimator.known
        model, noise_m, period_s = known.model, known.swing_noise_m, estimator.period_s
        self._friction_share = model.friction_m_s2 / model.drive_m_s2
        # A cart that turns round within a tick hides which way its friction acts.
        telling_effort = max(TELLING_EFFORT, TELLING_DEAD_ZONES * self._friction_share)
        telling_effort += known.misfit * MISFIT_EFFORT + abs(model.bias_m_s2) / model.drive_m_s2
        self._cart = Response(
            period_s, telling_effort, known.position_noise_m, 1 / model.drive_m_s2
        )
        self._pole_now = Response(period_s, TELLING_ACCELERATION_M_S2, noise_m, 1.0)
        self._pole_lately = Response(period_s, TELLING_ACCELERATION_M_S2, noise_m, 1.0, SLOW_S)
        doubt = (
            SHARE_DOUBT * bool(model.drag_per_s)
            + (PUSH_DOUBT + 2 * known.misfit) * model.pole_share
        )
        self._doubted_pole = replace(model, pole_share=doubt)
        sticky_m_s2 = STICKIEST_SHARE * model.friction_m_s2 + LEAST_EFFORT * model.drive_m_s2
        self._sticky_model = CartModel(model.drive_m_s2, model.drag_per_s, sticky_m_s2, 0.0, 1.0)
        self._noise_band_m = NOISE_BAND * known.position_noise_counts * known.metres_per_count
        self.restart()

    @property
    def pole_is_held(self) -> bool:
        """Not the opposite of `pole_is_free`: a quiet rig shows neither."""
        return self._pole_now.is_below(FREE_GAIN)

    def restart(self) -> None:
        """The motor has been off, so what went before says nothing."""
        for response in (self._cart, self._pole_now, self._pole_lately):
            response.forget()
        self.pole_is_free, self._steady = True, (0.0, 0.0)
        self._before: State | None = None
        self._is_overlooking = False
        self._pole_dead_s = self._unseen_s = self._stalled_at_m = self._wild_share = 0.0
        self._unseen = AT_REST
        self._last_turn: tuple[Reading, State] | None = None

    def overlook_next_reading(self) -> None:
        """Neither the step to it nor the step from it is judged."""
        self._is_overlooking = True

    def judge_pole_afresh(self, is_free: bool) -> None:
        """A pole that may be held does not count as free until it is seen to swing."""
        self.pole_is_free, self._steady = is_free, (0.0, 0.0)
        self._pole_now.forget()

    def check(self, should_swing: bool, is_creeping: bool) -> None:
        estimator = self._estimator
        self._check_outliers()
        before, self._before = self._before, estimator.state
        if self._is_overlooking:
            before, self._before, self._is_overlooking = None, None, False
        if before is None or estimator.reading.skipped:
            for response in (self._cart, self._pole_now, self._pole_lately):
                response.mind_a_gap()
            return
        acceleration = (estimator.state.x_dot - before.x_dot) / estimator.period_s
        # At an end switch the board may be blocking the motor.
        if not any(estimator.reading.end_switches):
            pole_swings = should_swing and self.pole_is_free
            force = self._check_cart(before, acceleration, pole_swings)
            # Only a steady move is sure to stand out from the noise.
            band_m = self._noise_band_m * is_creeping
            self._check_stall(force, band_m, TELLING_IN_BALANCE_M if should_swing else TELLING_M)
        if not estimator.angle_unseen_s:
            self._check_pole_counts(should_swing)
        if should_swing:
            self._check_pole(before, acceleration)

    def _check_outliers(self) -> None:
        estimator = self._estimator
        if estimator.position_unseen_s > LONGEST_BLIND_S:
            raise RigFaultError(RigFault.WILD_SENSOR(part="cart"))
        # A pole may rest in a dead arc, where there is no reading to doubt.
        is_wild = estimator.angle_unseen_s > 0 and estimator.reading.angle_turns is not None
        self._wild_share += estimator.period_s / SLOW_S * (is_wild - self._wild_share)
        if self._wild_share > WILDEST_SHARE:
            raise RigFaultError(RigFault.WILD_SENSOR(part="pole"))

    def _check_cart(self, before: State, acceleration: float, pole_swings: bool) -> float:
        """Both sides are in terms of effort. A cart that stands still observes none.

        Returns the force that surely acts.
        """
        estimator, model = self._estimator, self._estimator.known.model
        period_s = estimator.period_s
        # This tick's command has just been sent, so it is the newest.
        age_s = period_s + model.delay_s + velocity_span_ticks(period_s) * period_s / 2
        speed = (estimator.state.x_dot + before.x_dot) / 2
        effort = estimator.effort_before(age_s)
        spin = (estimator.state.theta_dot + before.theta_dot) / 2
        push, mass = model.pole_load(before.theta, spin)
        push /= model.drive_m_s2
        force = model.motor_m_s2(effort) / model.drive_m_s2 + push
        held_back = self._friction_share
        expected = force - (
            held_back * sign(speed) if speed else max(-held_back, min(held_back, force))
        )
        drag = 0.0 if model.coasts and not effort else model.drag_per_s
        observed = (mass * acceleration + drag * speed) / model.drive_m_s2
        # A hand on the pole takes its push away, and may add its own.
        doubt = abs(self._doubted_pole.pole_load(before.theta, spin)[0]) / model.drive_m_s2
        doubt += 0.0 if pole_swings else abs(push)
        if ramp_m_s2 := model.ramp_m_s2:
            steady, reach = drag * speed / model.drive_m_s2, ramp_m_s2 / model.drive_m_s2
            expected = max(steady - reach, min(steady + reach, expected))
        self._cart.add(expected, observed, doubt)
        if self._cart.is_below(DEAD_GAIN):
            raise RigFaultError(RigFault.NO_CART_RESPONSE())
        return math.copysign(max(0.0, abs(force) - doubt), force)

    def _check_stall(self, effort: float, band_m: float, telling_m: float) -> None:
        """Efforts that are too faint to tell one by one add up to a distance."""
        estimator, period_s = self._estimator, self._estimator.period_s
        if abs(estimator.state.x - self._stalled_at_m) > band_m:
            self._stalled_at_m, self._unseen_s, self._unseen = estimator.state.x, 0.0, AT_REST
            return
        self._unseen_s += period_s
        if self._unseen_s < STILL_COUNTS_S / 4:  # This effort may be what brought it to rest.
            return
        moved = self._sticky_model.after(self._unseen._replace(x=0.0), effort, period_s)
        self._unseen = moved._replace(x=self._unseen.x + abs(moved.x))
        is_far = self._unseen.x > telling_m + 2 * estimator.known.metres_per_count + 3 * band_m
        if is_far and self._unseen_s > STILL_COUNTS_S:
            raise RigFaultError(RigFault.NO_CART_RESPONSE())

    def _check_pole(self, before: State, acceleration: float) -> None:
        """Both sides are in terms of the cart's acceleration that would swing the pole so."""
        estimator, model = self._estimator, self._estimator.known.model
        expected = model.pole_acceleration(before.theta, acceleration) * model.pole_length_m
        swing = (estimator.state.theta_dot - before.theta_dot) / estimator.period_s
        swing *= model.pole_length_m
        # A steady pull may be only an error in the angle's zero, so changes alone are compared.
        fading, (pulled, swung) = estimator.period_s / STEADY_S, self._steady
        self._steady = pulled + fading * (expected - pulled), swung + fading * (swing - swung)
        for response in (self._pole_now, self._pole_lately):
            response.add(expected - pulled, swing - swung)
        may_be_free = self.pole_is_free or self._pole_now.is_above(FREE_GAIN)
        self.pole_is_free = may_be_free and not self.pole_is_held
        is_dead = self._pole_lately.is_below(DEAD_GAIN)
        self._pole_dead_s = self._pole_dead_s + estimator.period_s if is_dead else 0.0
        if self._pole_dead_s > 2 * SLOW_S:
            raise RigFaultError(RigFault.NO_POLE_RESPONSE())

    def _check_pole_counts(self, should_swing: bool) -> None:
        """On a quiet rig, a frozen encoder would otherwise pass for perfect balance."""
        estimator = self._estimator
        reading, state = estimator.reading, estimator.tracked
        if self._last_turn is None or reading.angle_turns != self._last_turn[0].angle_turns:
            self._last_turn = reading, state
        then, state_then = self._last_turn
        still_s, moved_m = reading.board_time_s - then.board_time_s, state.x - state_then.x
        # No pole stays put through a change of the cart's course, unless it is level or in a hand.
        swerve_m = (moved_m - state_then.x_dot * still_s) * math.cos(state.theta)
        noise_m = 4 * estimator.known.position_noise_m * (1 + still_s / estimator.period_s)
        sticking_m = STICKIEST_PIVOT_M_S2 * still_s**2 / 2
        has_swerved = should_swing and abs(swerve_m) > TELLING_M + noise_m + sticking_m
        has_travelled = still_s > STILL_ANGLE_S and abs(moved_m) > TELLING_M and should_swing
        if (has_swerved and still_s > STILL_COUNTS_S) or has_travelled:
            raise RigFaultError(RigFault.NO_POLE_RESPONSE())
