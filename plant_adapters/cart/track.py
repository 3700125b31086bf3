"""Creeps to the ends of the track, slowly enough that meeting an end stop does no harm."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from plant_adapters.cart.estimator import Estimator
from plant_adapters.cart.events import CalibrationEvent
from plant_adapters.cart.faults import RigFault, RigFaultError
from plant_adapters.cart.moves import (
    BRAKING_GAIN_PER_S,
    Cruise,
    Move,
    brake,
    centre,
    effort_for_speed,
    hold,
)
from plant_adapters.events import Event

# How far the cart may run on after an end switch closes.
SEEKING_OVERRUN_M = 0.008
TOUCHING_M_S = 0.07
# It has stalled if it covers less than this share of the way that it should in that time.
STALLED_SHARE, STALL_S = 0.2, 0.6
SCALE_TOLERANCE = 0.25
# With no end switches, the cart keeps this far from where the end stops should be.
SWITCHLESS_MARGIN_M = 0.015
# A belt may creep, so a switch is touched again after this much travel, and then as often as keeps
# the centre about this good.
FIRST_RECHECK_M, BEARABLE_CREEP_M = 3.0, 0.006
# A switch that closes further from its place than this share of the track is not believed.
LARGEST_CREEP_SHARE = 0.25
CALM_S, CALM_PUSH_M_S2, LONGEST_CALMING_S = 1.0, 0.4, 20.0


class Track:
    def __init__(self, estimator: Estimator, length_m: float) -> None:
        self._estimator, self.length_m = estimator, length_m
        self._seeking_m_s = self._checked_at_m = 0.0
        self._recheck_after_m = math.inf
        self.describe_stall: Callable[[], Event] | None = None

    @property
    def is_due_a_recheck(self) -> bool:
        return self._estimator.travel_m - self._checked_at_m > self._recheck_after_m

    def find_switches(self, fastest_m_s: float) -> Move[None]:
        """Sets the centre, and the length of a count."""
        estimator = self._estimator
        rough = estimator.known
        if any(estimator.reading.end_switches):
            raise RigFaultError(RigFault.ON_A_SWITCH())
        reaction_s = rough.model.delay_s + 1.5 * estimator.period_s + 1 / BRAKING_GAIN_PER_S
        speed = self._seeking_m_s = min(SEEKING_OVERRUN_M / reaction_s, fastest_m_s)
        first = yield from self._seek_switch(-speed)
        second = yield from self._seek_switch(speed)

        found_m = (second - first) * rough.metres_per_count
        if not math.isclose(found_m, self.length_m, rel_tol=SCALE_TOLERANCE + rough.misfit / 3):
            at_least = "at least " * (found_m > self.length_m)  # The search may have given up.
            raise RigFaultError(
                RigFault.WRONG_LENGTH(bound=at_least, found_m=found_m, stated_m=self.length_m)
            )
        estimator.adopt(rough.rescaled(self.length_m / found_m, (first + second) / 2))
        self._checked_at_m, self._recheck_after_m = estimator.travel_m, FIRST_RECHECK_M

    def await_calm_pole(self) -> Move[None]:
        """A heavy pole would shove the creeping cart. It calms itself by rocking the cart."""
        estimator, model = self._estimator, self._estimator.known.model
        calm_s = 0.0
        for _ in hold(estimator, 0.0, LONGEST_CALMING_S):
            push, _ = model.pole_load(estimator.tracked.theta, estimator.tracked.theta_dot)
            is_calm = abs(push) < model.friction_m_s2 + CALM_PUSH_M_S2
            if (calm_s := (calm_s + estimator.period_s) * is_calm) > CALM_S:
                return
            yield effort_for_speed(estimator, 0.0)

    def recheck_centre(self) -> Move[None]:
        estimator, known = self._estimator, self._estimator.known
        counts = yield from self._seek_switch(self._seeking_m_s)
        crept_counts = counts - known.counts_at(self.length_m / 2)
        crept_m = abs(crept_counts) * known.metres_per_count
        if crept_m > LARGEST_CREEP_SHARE * self.length_m:
            raise RigFaultError(RigFault.SWITCH_MISPLACED(distance_m=crept_m))
        estimator.adopt(replace(known, centre_counts=known.centre_counts + crept_counts))
        yield from centre(estimator)

        travel_m, self._checked_at_m = estimator.travel_m - self._checked_at_m, estimator.travel_m
        growth = BEARABLE_CREEP_M / max(crept_m, BEARABLE_CREEP_M / 3)
        self._recheck_after_m = max(FIRST_RECHECK_M, growth * travel_m)
        if crept_m > BEARABLE_CREEP_M + 3 * known.position_noise_m:
            CalibrationEvent.CART_ZERO_CREPT.emit(crept_mm=1000 * crept_m, travel_m=travel_m)

    def verify_length(self) -> Move[None]:
        """For a board that has centred itself: the cart must reach all that it will be allowed."""
        estimator, reach_m = self._estimator, self.length_m / 2 - SWITCHLESS_MARGIN_M

        def has_arrived() -> bool:
            return side * estimator.predicted().x >= reach_m

        for side in (-1, 1):
            yield from centre(estimator)
            yield from self._creep(side * TOUCHING_M_S, has_arrived, self._too_short)

    def _too_short(self) -> Event:
        half_m = abs(self._estimator.tracked.x)
        return RigFault.TRACK_TOO_SHORT(half_m=half_m, found_m=2 * half_m, stated_m=self.length_m)

    def _seek_switch(self, speed_m_s: float) -> Move[float]:
        """Returns the count at which it closed."""
        estimator = self._estimator
        start_m, left_behind = estimator.state.x, estimator.reading.end_switches
        counts = 0.0

        def has_arrived() -> bool:
            nonlocal counts
            counts = estimator.known.counts_at(estimator.tracked.x)
            # From too far on, the check of the scale says what is wrong.
            is_too_far = (
                abs(estimator.state.x - start_m) > (1 + 2 * SCALE_TOLERANCE) * self.length_m
            )
            return is_too_far or estimator.reading.end_switches not in ((False, False), left_behind)

        yield from self._creep(speed_m_s, has_arrived, RigFault.NO_SWITCH)
        return counts

    def _creep(
        self, speed_m_s: float, has_arrived: Callable[[], bool], describe_stall: Callable[[], Event]
    ) -> Move[None]:
        self.describe_stall = describe_stall
        estimator, cruise = self._estimator, Cruise(self._estimator)
        stall_s = STALL_S + 10 * estimator.known.position_noise_m / abs(speed_m_s)
        places: deque[float] = deque(maxlen=round(stall_s / estimator.period_s))
        while not has_arrived():
            places.append(estimator.tracked.x)
            share = (places[-1] - places[0]) / (speed_m_s * stall_s)
            if len(places) == places.maxlen and share < STALLED_SHARE:
                raise RigFaultError(describe_stall())
            yield cruise.effort(speed_m_s)
        self.describe_stall = None
        yield from brake(estimator)
