"""All that happens between trials: calibrate as far as needed, brake, centre, stand the pole up."""

import asyncio
import enum
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from plant_adapters.cart.calibration import Calibration, load_calibration, save_calibration
from plant_adapters.cart.catch import Catch
from plant_adapters.cart.channels import HISTORY_S
from plant_adapters.cart.estimator import Estimator
from plant_adapters.cart.events import CalibrationEvent, Request
from plant_adapters.cart.faults import RigFault, RigFaultError
from plant_adapters.cart.health import MotionWatch
from plant_adapters.cart.limits import BrakingGuard
from plant_adapters.cart.link import Link
from plant_adapters.cart.manual import ManualLift
from plant_adapters.cart.model import Stop
from plant_adapters.cart.moves import Move, brake, centre, hold, within
from plant_adapters.cart.settings import CartSettings
from plant_adapters.cart.survey import Survey
from plant_adapters.cart.swing_up import SwingUp
from plant_adapters.cart.track import SWITCHLESS_MARGIN_M, Track

HOMING_TIMEOUT_S = 30.0
SETTLING_S = 0.3
# A stop is of no use if the cart rolls out of reach from this speed.
SLOWEST_USEFUL_M_S = 0.15
MOST_DROPS = 5
DELAY_DOUBT_S = 0.01


class Activity(enum.StrEnum):
    HOMING = "homing"
    CALIBRATING = "calibrating"
    CENTRING = "centring"
    WAITING = "waiting for a lift"
    SWINGING_UP = "swinging up"
    CATCHING = "catching the pole"


class Resets:
    def __init__(
        self,
        link: Link,
        settings: CartSettings,
        period_s: float,
        track_length_m: float,
        calibration_path: Path | None,
    ) -> None:
        self.calibration_path = calibration_path
        self._link, self._settings = link, settings
        self._period_s, self._track_length_m = period_s, track_length_m
        self.stand_by_magic: Callable[[], Move[None]] | None = None
        """Only a simulated rig can have this."""
        self._stored: Calibration | None = None
        self._saving: asyncio.Future[bool] | None = None
        self.failed_to_store = False
        self.estimator = Estimator(period_s)
        self._track = Track(self.estimator, track_length_m)
        self.forget()

    @property
    def request(self) -> Request | None:
        """What a person is being asked to do."""
        return self._manual.request if self._manual else None

    @property
    def is_swinging(self) -> bool:
        """The pole should be answering the cart."""
        return self.activity in (Activity.SWINGING_UP, Activity.CATCHING)

    @property
    def is_creeping(self) -> bool:
        return self._track.describe_stall is not None

    @property
    def _usable_m(self) -> float:
        is_switchless = self._link.board.homes_itself or self._link.board.soft_limits
        return self._track_length_m - 2 * SWITCHLESS_MARGIN_M * is_switchless

    @property
    def is_due_a_recheck(self) -> bool:
        return self.is_calibrated and self._track.is_due_a_recheck

    def open(self) -> None:
        if self.calibration_path:
            self._stored = load_calibration(self.calibration_path)

    async def close(self) -> None:
        self.failed_to_store = self._saving is not None and not await self._saving

    def forget(self) -> None:
        """The board's counts have lost their meaning."""
        if self.estimator.soft_limits:
            CalibrationEvent.SOFT_LIMITS_LOST.emit()
        self.estimator = Estimator(self._period_s)
        self.distrust()
        self.abandon()

    def distrust(self) -> None:
        """Calibrate again before the next trial."""
        self.guard: BrakingGuard | None = None
        """Set once the cart knows where it is."""
        self.motion: MotionWatch | None = None
        """Set once there is a rough model."""
        self.is_calibrated = False

    def explain(self, error: RigFaultError) -> RigFaultError:
        """A cart that stops while it creeps towards an end has most likely met something."""
        describe = error.fault.kind is RigFault.NO_CART_RESPONSE and self._track.describe_stall
        return RigFaultError(describe()) if describe else error

    def excuse_switch(self) -> bool:
        """Whether the cart may go on, though an end switch is pressed."""
        estimator, model = self.estimator, self.estimator.known.model
        braking = Stop(
            model.drag_per_s, self._settings.max_effort * model.drive_m_s2, model.ramp_m_s2
        )
        return self._track.excuse_switch(rolls_m=braking.distance_m(estimator.tracked.x_dot))

    def abandon(self) -> None:
        """The move under way will not be resumed."""
        self.activity: Activity | None = None
        self._manual: ManualLift | None = None
        self._track.describe_stall = None

    def prepare_trial(self, swings_up: bool = False) -> Move[None]:
        if self.is_due_a_recheck:
            yield from self._recheck_centre()
        if swings_up and not self.stand_by_magic:
            return (yield from self._leave_pole_to_learner())
        if self.is_calibrated and self._settings.reset == "swing-up":
            try:
                return (yield from self._stand_pole_up())
            except RigFaultError:
                if not self.is_swinging:
                    raise
            CalibrationEvent.SWING_UP_FAILED.emit()
            yield from self._calm_pole()
            self.is_calibrated = False
        if not self.is_calibrated:
            yield from self.calibrate(use_stored=True)
        yield from (self.stand_by_magic or self._stand_pole_up)()

    def calibrate(self, use_stored: bool) -> Move[None]:
        estimator, board, cap = self.estimator, self._link.board, self._settings.max_effort
        self.distrust()
        self.activity = Activity.CALIBRATING
        estimator.adopt(None)
        self._track = Track(estimator, self._track_length_m)
        survey = Survey(estimator, board, self._track, cap)
        if board.soft_limits and board.metres_per_count and not estimator.soft_limits:
            reach = self._usable_m / 2 / board.metres_per_count
            estimator.soft_limits = estimator.counts - reach, estimator.counts + reach
            CalibrationEvent.SOFT_LIMITS_SET.emit(reach_m=self._usable_m / 2)
        if board.homes_itself:
            yield from survey.await_calm()
            yield from hold(estimator, 0.0, SETTLING_S)
            fault = RigFault.HOMING_TIMED_OUT()
            yield from within(estimator, HOMING_TIMEOUT_S, self._home(), fault)
        yield from survey.probe()
        self.motion = MotionWatch(estimator)
        yield from survey.find_track(self._stored)
        yield from survey.test_stop(self._raise_guard().end_m)
        guard = self._raise_guard()

        stored = self._stored if use_stored else None
        if stored and stored.agrees_with(estimator.known):
            estimator.adopt(replace(estimator.known, model=stored.model))
        else:
            if stored:
                CalibrationEvent.RIG_CHANGED.emit()
            yield from survey.measure(SwingUp(estimator, guard, cap))
            self._store(estimator.known)
        guard = self._raise_guard()
        self.linear_model = estimator.known.model.linearised(self._period_s)
        self._swing_up = SwingUp(estimator, guard, cap)
        self._catch = Catch(estimator, guard.reach_m, cap)
        self.is_calibrated, self.activity = True, None
        known = estimator.known
        CalibrationEvent.CALIBRATED.emit(summary=known.describe(), dead_zone=known.model.dead_zone)
        if not guard.covers_pole:
            CalibrationEvent.HALT_NOT_COVERED.emit()
        if (delay_s := known.model.delay_s) > HISTORY_S + DELAY_DOUBT_S:
            CalibrationEvent.LONG_DELAY.emit(delay_ms=1000 * delay_s, history_s=round(delay_s, 2))

    def _calm_pole(self) -> Move[None]:
        """It ends near the centre, with the pole hanging nearly still."""
        self.activity = Activity.CENTRING
        yield from brake(self.estimator)
        yield from self._swing_up.calm()
        yield from centre(self.estimator)

    def _recheck_centre(self) -> Move[None]:
        yield from self._calm_pole()  # A heavy pole would shove the creeping cart.
        self.guard, self.is_calibrated = None, False  # The guard would keep it off the switch.
        self.activity = Activity.HOMING
        yield from self._track.recheck_centre()
        self._raise_guard()
        self.is_calibrated = True

    def _leave_pole_to_learner(self) -> Move[None]:
        if not self.is_calibrated:
            yield from self.calibrate(use_stored=True)
            yield from self._calm_pole()  # The swing that calibration leaves would be a head start.
        self.activity = Activity.CENTRING
        yield from brake(self.estimator)
        yield from centre(self.estimator)
        self.abandon()

    def _stand_pole_up(self) -> Move[None]:
        estimator, settings = self.estimator, self._settings
        if settings.reset == "manual":
            yield from self._have_pole_lifted()
        else:
            fault = RigFault.SWING_UP_TIMED_OUT(timeout_s=settings.swing_up_timeout_s)
            yield from within(estimator, settings.swing_up_timeout_s, self._swing_pole_up(), fault)
        self.abandon()

    def _swing_pole_up(self) -> Move[None]:
        # After a fall at the guard, a catch would ride on to the guard's very limit.
        self.activity = Activity.CENTRING
        yield from brake(self.estimator)
        while True:
            self.activity = Activity.SWINGING_UP
            yield from self._swing_up.pump(until=self._catch.can_take)
            if (yield from self._catch_pole(may_be_held=False)):
                return

    def _have_pole_lifted(self) -> Move[None]:
        estimator, seconds = self.estimator, self._settings.lift_timeout_s
        fault = RigFault.NOBODY_LIFTED(timeout_s=seconds)
        for _ in range(MOST_DROPS):
            self.activity = Activity.CENTRING
            yield from brake(estimator)
            yield from centre(estimator)
            self.activity, self._manual = Activity.WAITING, ManualLift(estimator)
            yield from within(estimator, seconds, self._manual.run(), fault)
            if (yield from self._catch_pole(may_be_held=True)):
                return
        raise RigFaultError(RigFault.CATCHES_FAILED(count=MOST_DROPS))

    def _catch_pole(self, may_be_held: bool) -> Move[bool]:
        assert self.motion
        self.activity = Activity.CATCHING
        return self._catch.run(self.motion, may_be_held)

    def _home(self) -> Move[None]:
        CalibrationEvent.HOMING_BY_BOARD.emit()
        self.activity, before = Activity.HOMING, self.estimator.reading
        self._link.home()
        while self.estimator.reading is before:  # None comes until the board is done.
            yield 0.0
        self.activity = Activity.CALIBRATING

    def _raise_guard(self) -> BrakingGuard:
        estimator, known, cap = self.estimator, self.estimator.known, self._settings.max_effort
        model = known.model
        # Until the stop has been tried, only gentle moves are made, which the motor itself brakes.
        stop = known.stop or Stop(model.drag_per_s, math.inf)
        # While the host lives it must be able to brake as hard as the guard counts on.
        stop = replace(stop, friction_m_s2=min(stop.friction_m_s2, cap * model.drive_m_s2))
        slewing_s = cap / self._settings.max_slew_per_s
        guard = BrakingGuard(model, stop, self._usable_m, self._period_s, slewing_s)
        if (rolls_m := stop.distance_m(SLOWEST_USEFUL_M_S)) > guard.end_m / 2:
            raise RigFaultError(
                RigFault.WEAK_STOP(speed_m_s=SLOWEST_USEFUL_M_S, distance_m=rolls_m)
            )
        self.guard, self.motion = guard, MotionWatch(estimator)
        return guard

    def _store(self, calibration: Calibration) -> None:
        self._stored = calibration
        if path := self.calibration_path:
            self._saving = asyncio.get_running_loop().run_in_executor(
                None, save_calibration, path, calibration
            )
