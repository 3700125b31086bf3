"""Creeps to the ends of the track, slowly enough that meeting an end stop does no harm."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from plant_adapters.cart.estimator import Estimator
from plant_adapters.cart.events import CalibrationEvent
from plant_adapters.cart.faults import RigFault, RigFaultError
from plant_adapters.cart.moves import (
    BRAKING_GAIN_PER_S,
    Cruise,
    Move,
    brake,
    centre,
    hold,
)
from plant_adapters.events import Event

# How far the cart may run on after an end switch closes: as a rule, and if its scale is wrong.
OVERRUN_M, LONGEST_OVERRUN_M = 0.008, 0.015
TOUCHING_M_S, SLOWEST_CREEP_M_S = 0.07, 0.015
SCALE_TOLERANCE = 0.25
# With no end switches, the cart keeps this far from where the end stops should be.
SWITCHLESS_MARGIN_M = 0.015
# A belt may creep, so a switch is touched again after this much travel, and then as often as keeps
# the centre about this good.
FIRST_RECHECK_M, BEARABLE_CREEP_M = 3.0, 0.006
# A switch that closes further from its place than this share of the track is not believed.
LARGEST_CREEP_SHARE = 0.25
LARGEST_TOUCH_CREEP_M, LONGEST_PRESS_S = 0.025, 0.5


class Track:
    def __init__(self, estimator: Estimator, length_m: float) -> None:
        self._estimator, self.length_m = estimator, length_m
        self._checked_at_m = 0.0
        self._closed_s = self._last_pressed_s = -math.inf
        self._recheck_after_m = math.inf
        self.describe_stall: Callable[[], Event] | None = None
        """What a stall would mean now, if the cart is creeping towards an end."""

    @property
    def is_due_a_recheck(self) -> bool:
        return self._estimator.travel_m - self._checked_at_m > self._recheck_after_m

    def find_switches(self, scale_doubt: float) -> Move[None]:
        """Sets the centre, and the length of a count, which may be this many times too short."""
        estimator = self._estimator
        rough = estimator.known
        if fault := estimator.switch_fault:
            raise RigFaultError(fault)
        first = yield from self._seek_switch(-1, scale_doubt)
        second = yield from self._seek_switch(1, scale_doubt)

        found_m = (second - first) * rough.metres_per_count
        if not math.isclose(found_m, self.length_m, rel_tol=SCALE_TOLERANCE + rough.misfit / 3):
            at_least = "at least " * (found_m > self.length_m)  # The search may have given up.
            raise RigFaultError(
                RigFault.WRONG_LENGTH(bound=at_least, found_m=found_m, stated_m=self.length_m)
            )
        estimator.adopt(rough.rescaled(self.length_m / found_m, (first + second) / 2))
        self._checked_at_m, self._recheck_after_m = estimator.travel_m, FIRST_RECHECK_M

    def recheck_centre(self) -> Move[None]:
        estimator, known = self._estimator, self._estimator.known
        counts = yield from self._seek_switch(1)
        crept_counts = counts - known.counts_at(self.length_m / 2)
        crept_m = abs(crept_counts) * known.metres_per_count
        if crept_m > LARGEST_CREEP_SHARE * self.length_m:
            raise RigFaultError(RigFault.SWITCH_MISPLACED(distance_m=crept_m))
        estimator.adopt(replace(known, centre_counts=known.centre_counts + crept_counts))
        yield from centre(estimator)

        travel_m, self._checked_at_m = estimator.travel_m - self._checked_at_m, estimator.travel_m
        growth = BEARABLE_CREEP_M / max(crept_m, BEARABLE_CREEP_M / 3)
        self._recheck_after_m = max(FIRST_RECHECK_M, growth * travel_m)
        self._tell_of_creep(crept_m, travel_m)

    def excuse_switch(self, rolls_m: float) -> bool:
        """Whether a pressed switch may be only a crept zero, which is then put right.

        The cart must be about where the switch is, able to stop, and soon off it again.
        """
        estimator, known = self._estimator, self._estimator.known
        x, now_s = estimator.tracked.x, estimator.reading.board_time_s
        short_m = 0.0 if estimator.soft_limits else self.length_m / 2 - abs(x)
        has_just_closed = now_s - self._last_pressed_s > LONGEST_PRESS_S
        self._last_pressed_s = now_s
        if has_just_closed:
            self._closed_s = now_s
        if abs(short_m) > LARGEST_TOUCH_CREEP_M or math.copysign(1, x) * rolls_m > OVERRUN_M:
            return False
        if has_just_closed and short_m > 0:
            crept_counts = math.copysign(short_m, x) / known.metres_per_count
            estimator.adopt(replace(known, centre_counts=known.centre_counts - crept_counts))
            self._tell_of_creep(short_m, estimator.travel_m - self._checked_at_m)
        return now_s - self._closed_s < LONGEST_PRESS_S

    def verify_length(self) -> Move[None]:
        """For a board that has centred itself: the cart must reach all that it will be allowed."""
        estimator, reach_m = self._estimator, self.length_m / 2 - SWITCHLESS_MARGIN_M

        def speed_m_s(side: int) -> float:
            return side * TOUCHING_M_S * (side * estimator.predicted().x < reach_m)

        for side in (-1, 1):
            yield from centre(estimator)
            yield from self._creep(partial(speed_m_s, side), self._too_short)

    def _tell_of_creep(self, crept_m: float, travel_m: float) -> None:
        if crept_m > BEARABLE_CREEP_M + 3 * self._estimator.known.position_noise_m:
            CalibrationEvent.CART_ZERO_CREPT.emit(crept_mm=1000 * crept_m, travel_m=travel_m)

    def _too_short(self) -> Event:
        half_m = abs(self._estimator.tracked.x)
        return RigFault.TRACK_TOO_SHORT(half_m=half_m, found_m=2 * half_m, stated_m=self.length_m)

    def _seek_switch(self, side: int, scale_doubt: float = 1.0) -> Move[float]:
        """Returns the count at which it closed."""
        estimator = self._estimator
        start_m, left_behind = estimator.state.x, estimator.reading.end_switches
        delay_s = estimator.known.model.delay_s
        reaction_s = delay_s + 1.5 * estimator.period_s + 1 / BRAKING_GAIN_PER_S
        counts = 0.0

        def speed_m_s() -> float:
            nonlocal counts
            counts = estimator.known.counts_at(estimator.tracked.x)
            share = abs(estimator.tracked.x - start_m) / self.length_m
            # From too far on, the check of the scale says what is wrong.
            is_too_far = share > 1 + 2 * SCALE_TOLERANCE
            if is_too_far or estimator.reading.end_switches not in ((False, False), left_behind):
                return 0.0
            # The further it has seemed to go, the less the scale can be short by.
            overrun_m = min(OVERRUN_M, LONGEST_OVERRUN_M * max(share, 1 / scale_doubt))
            return side * overrun_m / reaction_s

        yield from self._creep(speed_m_s, RigFault.NO_SWITCH)
        return counts

    def _creep(self, speed_m_s: Callable[[], float], stall: Callable[[], Event]) -> Move[None]:
        """Until the speed asked for is zero. The health checks find a stall."""
        estimator, cruise = self._estimator, Cruise(self._estimator)
        self.describe_stall = stall
        for _ in hold(estimator, 0.0, 10 + self.length_m / SLOWEST_CREEP_M_S):
            if not (speed := speed_m_s()):
                break
            yield cruise.effort(speed)
        else:
            raise RigFaultError(stall())
        self.describe_stall = None
        yield from brake(estimator)
