"""From counts to state."""

import math
from collections import deque

from plant_adapters.cart.angle_zero import AngleZero
from plant_adapters.cart.calibration import Calibration
from plant_adapters.cart.faults import RigFault
from plant_adapters.cart.link import Reading
from plant_adapters.cart.model import GRAVITY_M_S2, State, velocity_span_ticks
from plant_adapters.cart.observer import Observer
from plant_adapters.cart.outliers import OutlierGate
from plant_adapters.events import Event

LONGEST_DELAY_S = 0.12
# A noisier velocity would keep the motor saturated, so it is smoothed until it is about this good.
SPEED_NOISE_M_S, SPIN_NOISE_RAD_S = 0.045, 0.15
# Until calibration knows better. The cart is moving gently then.
UNKNOWN_POLE_RAD_S2, UNKNOWN_NOISE_RAD = 100.0, 0.008
# Beyond what the motor can do, for a knock or a jam.
KNOCK_M_S2 = 10.0
# The model is no guide over a longer gap than this.
LONGEST_BRIDGE_S = 0.15
NEAR_LEVEL_COSINE = 0.7
# A jump that is no larger is not taken for a restart of the counts.
BEARABLE_JUMP_M, BEARABLE_JUMP_RAD, NOISE_IN_A_JUMP = 0.015, 1.0, 6
AT_REST = State(0.0, 0.0, 0.0, 0.0)


class _Trace:
    """A value and its rate of change, by a difference on the board's clock."""

    def __init__(self, span_ticks: int) -> None:
        self.value = self.rate = self.smooth_rate = 0.0
        self._points: deque[tuple[float, float]] = deque(maxlen=span_ticks)

    def add(self, time_s: float, value: float, smoothing: float, new_rate: float | None) -> None:
        if new_rate is not None:
            self.rate = self.smooth_rate = new_rate
            self._points.clear()
        elif self._points and time_s > self._points[0][0]:
            then_s, before = self._points[0]
            self.rate = (value - before) / (time_s - then_s)
            self.smooth_rate += smoothing * (self.rate - self.smooth_rate)
        self.value = value
        self._points.append((time_s, value))


class Estimator:
    """Follows one connection's readings. `state` is all zeros until there is a calibration.

    Where a reading is missing or impossible, the model bridges the gap.
    """

    def __init__(self, period_s: float) -> None:
        self.period_s = period_s
        self.reading = Reading(0.0, 0, 0, None, 0.0, armed=False)
        self.position_unseen_s = self.angle_unseen_s = 0.0
        """How long it is since each sensor gave a reading that was believed."""
        self.outliers = 0
        self.travel_m = 0.0
        self.soft_limits: tuple[float, float] | None = None
        """In counts. They stand in for end switches, so they need no model."""
        self.has_lost_zero = False
        """The readings have jumped for good, and by too much to go on from."""
        self._span_ticks = velocity_span_ticks(period_s)
        self._position_gate, self._angle_gate = OutlierGate(period_s), OutlierGate(period_s, 1.0)
        self._bridged_ticks = 0
        remembered = (
            math.ceil((LONGEST_DELAY_S + LONGEST_BRIDGE_S) / period_s) + self._span_ticks + 3
        )
        self.sent = deque([0.0] * remembered, maxlen=remembered)
        """The efforts sent, newest first, in the motor's own sign."""
        self.restart_rates()
        self.adopt(None)

    @property
    def known(self) -> Calibration:
        """For code that runs only once there is a calibration."""
        assert self.calibration is not None
        return self.calibration

    @property
    def turns(self) -> float:
        """The unwrapped angle reading, less its drift. NaN if there is none to believe."""
        per_turn = math.tau * self.calibration.angle_sign if self.calibration else math.tau
        return (
            math.nan if self.angle_unseen_s else self._turns.value - self.zero.drift_rad / per_turn
        )

    @property
    def counts(self) -> float:
        return self._counts.value

    @property
    def is_measured(self) -> bool:
        """Nothing in `state` rests on a bridged reading, whose place a difference remembers."""
        return not self._bridged_ticks

    @property
    def switch_fault(self) -> Event | None:
        if not any(self.reading.end_switches):
            return None
        return RigFault.PAST_SOFT_LIMIT() if self.soft_limits else RigFault.ON_A_SWITCH()

    @property
    def tracked(self) -> State:
        return self._observer.state if self._observer else self.state

    def restart_rates(self) -> None:
        self._counts, self._turns = _Trace(self._span_ticks), _Trace(self._span_ticks)
        self._observer: Observer | None = None
        self._position_gate.forget()
        self._angle_gate.forget()

    def update(self, reading: Reading) -> None:
        time_s, step_s = reading.board_time_s, reading.board_time_s - self.reading.board_time_s
        self.reading = reading
        if reading.skipped:  # The last command stood meanwhile.
            self.sent.extendleft([self.sent[0]] * min(reading.skipped, len(self.sent)))
        was_in_doubt = bool(self.position_unseen_s or self.angle_unseen_s)
        counts, turns = self._believed(reading, max(step_s, self.period_s))
        new_speed = self._position_gate.relocked_rate
        new_spin = None if turns is None else self._angle_gate.relocked_rate
        has_jumped = new_speed is not None or new_spin is not None
        self.has_lost_zero = was_in_doubt and self._is_far(counts, turns, step_s)
        if self._observer and 0 < step_s < LONGEST_BRIDGE_S and not has_jumped:
            counts, turns = self._observe(self._observer, step_s, counts, turns)
        else:
            self._observer = None
        if counts is not None:
            self._counts.add(time_s, counts, self._speed_smoothing, new_speed)
        if turns is not None:
            turned = math.remainder(turns - self._turns.value, 1)
            self._turns.add(time_s, self._turns.value + turned, self._spin_smoothing, new_spin)
        if self.soft_limits:
            lowest, highest = self.soft_limits
            reading.end_switches = self.counts <= lowest, self.counts >= highest
        self._convert()

    def adopt(self, calibration: Calibration | None) -> None:
        self.calibration, self._observer = calibration, None
        self.state = AT_REST
        self.smoothed = AT_REST
        """What the learner sees. It owes nothing to the model, so its velocities may lag."""
        if calibration is None:
            self.zero = AngleZero(self.period_s)
            self._speed_smoothing = self._spin_smoothing = 1.0
            self._position_gate.allow(math.inf, math.inf)
            self._angle_gate.allow(UNKNOWN_POLE_RAD_S2 / math.tau, UNKNOWN_NOISE_RAD / math.tau)
            return
        position_m, angle_rad = calibration.position_noise_m, calibration.angle_noise_rad
        self._speed_smoothing = self._smoothing(position_m / SPEED_NOISE_M_S)
        self._spin_smoothing = self._smoothing(angle_rad / SPIN_NOISE_RAD_S)
        model, per_count = calibration.model, calibration.metres_per_count
        cart_m_s2 = 2 * model.drive_m_s2 + KNOCK_M_S2
        self._position_gate.allow(cart_m_s2 / per_count, position_m / per_count)
        pole_rad_s2 = math.hypot(GRAVITY_M_S2, cart_m_s2) / model.pole_length_m
        self._angle_gate.allow(pole_rad_s2 / math.tau, angle_rad / math.tau)
        self._convert()

    def effort_before(self, age_s: float) -> float:
        """The effort towards positive x, averaged over the tick that ended this long ago."""
        known, (whole, part) = self.known, divmod(age_s / self.period_s, 1)
        newer, older = self.sent[int(whole)], self.sent[int(whole) + 1]
        return known.motor_sign * known.model.blend(newer, older, part)

    def predicted(self) -> State:
        """The state at the moment when a command sent now will begin to act."""
        model, state = self.known.model, self.tracked
        left_s = model.delay_s
        while left_s > 1e-6:
            step_s = min(left_s, self.period_s)
            left_s -= step_s
            state = model.after(state, self.effort_before(left_s), step_s)
        return State(state.x, state.x_dot, math.remainder(state.theta, math.tau), state.theta_dot)

    def _believed(self, reading: Reading, step_s: float) -> tuple[float | None, float | None]:
        counts: float | None = reading.position_counts
        turns = reading.angle_turns
        if not self._position_gate.admits(reading.board_time_s, reading.position_counts):
            counts, self.outliers = None, self.outliers + 1
        if turns is not None and not self._angle_gate.admits(reading.board_time_s, turns):
            # Beside a dead arc, which lies near level, a sound sensor gives wrong readings too.
            turns = None
            self.outliers += abs(math.cos(self.state.theta)) > NEAR_LEVEL_COSINE
        self.position_unseen_s = self.position_unseen_s + step_s if counts is None else 0.0
        self.angle_unseen_s = self.angle_unseen_s + step_s if turns is None else 0.0
        is_bridged = counts is None or turns is None
        self._bridged_ticks = (
            self._span_ticks + 1 if is_bridged else max(0, self._bridged_ticks - 1)
        )
        return counts, turns

    def _is_far(self, counts: float | None, turns: float | None, step_s: float) -> bool:
        """Further from the last state than a knock or a mistimed reading would put it."""
        if not self.calibration:
            return False
        x, x_dot, theta, _ = self.state
        moved_m = 0.0 if counts is None else self._metres(counts) - x
        turned_rad = (
            0.0 if turns is None else math.remainder(turns - self._turns.value, 1) * math.tau
        )
        slack_m = 2 * step_s * abs(x_dot) + NOISE_IN_A_JUMP * self.known.position_noise_m
        is_level = abs(math.cos(theta)) < NEAR_LEVEL_COSINE
        return abs(moved_m) > BEARABLE_JUMP_M + slack_m or (
            abs(turned_rad) > BEARABLE_JUMP_RAD and not is_level
        )

    def _observe(
        self, observer: Observer, step_s: float, counts: float | None, turns: float | None
    ) -> tuple[float, float]:
        """Returns the readings, with the observer's own in place of any that is None."""
        known = self.known
        x = None if counts is None else self._metres(counts)
        theta = None if turns is None else self._radians(turns)
        ticks, delay_s = max(1, round(step_s / self.period_s)), known.model.delay_s
        for left in range(ticks - 1, 0, -1):
            effort = self.effort_before(delay_s + left * self.period_s)
            observer.update(effort, step_s / ticks, None, None)
        observer.update(self.effort_before(delay_s), step_s / ticks, x, theta)
        self.travel_m += abs(observer.state.x_dot) * step_s
        self.zero.travel(observer.state.theta_dot * step_s)
        if counts is None:
            counts = known.counts_at(observer.state.x)
        if turns is None:
            turned = observer.state.theta - self.state.theta
            turns = self._turns.value + turned / math.tau * known.angle_sign
        return counts, turns

    def _smoothing(self, noise_over_bound_s: float) -> float:
        """The share of each new velocity to take in, for a sensor with this much noise."""
        span_s = self._span_ticks * self.period_s
        excess = math.sqrt(2) * noise_over_bound_s / span_s - 1
        return self.period_s / (self.period_s + max(0.0, excess) * span_s)

    def _metres(self, counts: float) -> float:
        return (counts - self.known.centre_counts) * self.known.metres_per_count

    def _radians(self, turns: float) -> float:
        theta = math.pi + math.tau * self.known.angle_sign * (turns - self.known.hanging_turns)
        return math.remainder(theta - self.zero.error_rad(theta - self.zero.drift_rad), math.tau)

    def _convert(self) -> None:
        if known := self.calibration:
            counts, turns = self._counts, self._turns
            per_count, per_turn = known.metres_per_count, math.tau * known.angle_sign
            x, theta = self._metres(counts.value), self._radians(turns.value)
            self.state = State(x, counts.rate * per_count, theta, turns.rate * per_turn)
            self.smoothed = State(
                x, counts.smooth_rate * per_count, theta, turns.smooth_rate * per_turn
            )
            self._observer = self._observer or Observer(known, self.smoothed)
