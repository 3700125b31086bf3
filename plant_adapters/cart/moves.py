"""The basic moves of a reset. A move is a generator that yields one effort a tick, or HALT."""

import math
from collections.abc import Generator, Iterator
from itertools import repeat

from plant_adapters.cart.estimator import Estimator
from plant_adapters.cart.faults import RigFault, RigFaultError
from plant_adapters.cart.model import SLIGHT_EFFORT, State
from plant_adapters.events import Event

type Move[ResultT] = Generator[float, None, ResultT]
HALT = math.nan
"""In place of an effort: stop the motor as a fault or the watchdog would."""

SPEED_GAIN_PER_S = 8.0
BRAKING_GAIN_PER_S = 20.0
TRIM_S, LARGEST_TRIM = 0.5, 0.15
CENTRING_GAIN_PER_S = 3.0
CENTRING_SPEED_M_S = 0.25
CENTRED_M = 0.012
STILL_M_S = 0.03
SHOVE_S = 0.12
EVENING_EFFORT, LONGEST_EVENING_S = 0.1, 0.5


def within[ResultT](
    estimator: Estimator, seconds: float, move: Move[ResultT], fault: Event
) -> Move[ResultT]:
    for _ in range(math.ceil(seconds / estimator.period_s)):
        try:
            effort = next(move)
        except StopIteration as done:
            result: ResultT = done.value
            return result
        yield effort
    raise RigFaultError(fault)


def hold(estimator: Estimator, effort: float, seconds: float) -> Iterator[float]:
    return repeat(effort, max(1, round(seconds / estimator.period_s)))


def shove(
    estimator: Estimator, effort: float, stepper: bool, seconds: float = SHOVE_S
) -> Move[bool]:
    """Move a little and stop, with no model. Returns whether an end switch cut it short."""
    was_pressed, pushes = any(estimator.reading.end_switches), []
    sent_sign = estimator.calibration.motor_sign if estimator.calibration else 1
    impulse = 0.0

    def has_met_switch() -> bool:
        return any(estimator.reading.end_switches) and not was_pressed

    def push(wanted: float) -> Move[float]:
        """Returns what the limits let through."""
        nonlocal impulse
        yield wanted
        sent = sent_sign * estimator.sent[0]
        impulse += sent * (1 + estimator.reading.skipped)
        return sent

    for _ in hold(estimator, effort, seconds):
        if has_met_switch():
            break
        pushes.append((yield from push(effort)))
    if stepper:
        # Only the very same pushes bring it to rest, and the slew limit has shaped them.
        while estimator.sent[0]:
            pushes.append((yield from push(0.0)))
        for before in pushes:
            yield from push(-before)
        for _ in hold(estimator, 0.0, LONGEST_EVENING_S):  # A push lasts through a missed sample.
            if abs(impulse) < SLIGHT_EFFORT:
                break
            yield from push(max(-EVENING_EFFORT, min(EVENING_EFFORT, -impulse)))
    else:
        for _ in pushes:
            if has_met_switch():  # It may be coasting, so there is no time to wait.
                break
            yield 0.0
    return has_met_switch()


def effort_for_speed(
    estimator: Estimator, speed_m_s: float, gain_per_s: float = SPEED_GAIN_PER_S
) -> float:
    """It lets a swinging pole rock the cart, which calms the pole."""
    error = speed_m_s - estimator.predicted().x_dot
    return estimator.known.model.effort_for(gain_per_s * error, State(0, speed_m_s, math.pi, 0))


class Cruise:
    """Holds a speed even where the track's friction is not quite the model's."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self._trim = 0.0

    def effort(self, speed_m_s: float) -> float:
        estimator, model = self._estimator, self._estimator.known.model
        shortfall = (speed_m_s - estimator.tracked.x_dot) * model.drag_per_s / model.drive_m_s2
        self._trim += shortfall * estimator.period_s / TRIM_S
        largest = LARGEST_TRIM + model.friction_m_s2 / model.drive_m_s2
        self._trim = max(-largest, min(largest, self._trim))
        return effort_for_speed(estimator, speed_m_s) + self._trim


def brake(estimator: Estimator) -> Move[None]:
    def slow_down() -> Move[None]:
        gain_per_s = min(BRAKING_GAIN_PER_S, 0.5 / estimator.period_s)
        while abs(estimator.predicted().x_dot) > STILL_M_S:
            yield effort_for_speed(estimator, 0.0, gain_per_s)

    return within(estimator, 5, slow_down(), RigFault.BRAKING_TIMED_OUT())


def centre(estimator: Estimator) -> Move[None]:
    def travel() -> Move[None]:
        cruise = Cruise(estimator)
        while abs(x := estimator.predicted().x) > CENTRED_M:
            speed = min(CENTRING_SPEED_M_S, CENTRING_GAIN_PER_S * abs(x) + STILL_M_S)
            yield cruise.effort(-math.copysign(speed, x))
        yield from brake(estimator)

    seconds = 10 + estimator.known.track_length_m / CENTRING_SPEED_M_S
    return within(estimator, seconds, travel(), RigFault.CENTRING_TIMED_OUT())
