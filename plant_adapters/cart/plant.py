"""The cart as a plant: turns a link's readings into samples, and commands into safe efforts."""

import math
from itertools import islice, repeat

import numpy as np

from plant_adapters.cart.channels import ANGLE_LIMIT_RAD, HISTORY_S, cartpole_channels
from plant_adapters.cart.connection import Connection
from plant_adapters.cart.events import Request, RigEvent
from plant_adapters.cart.faults import RigFault, RigFaultError
from plant_adapters.cart.health import LONGEST_BLIND_S, MotionWatch
from plant_adapters.cart.jog import jog
from plant_adapters.cart.limits import END_MARGIN_M, FALL_MARGIN_M
from plant_adapters.cart.link import EFFORT_RESOLUTION, Link, Reading
from plant_adapters.cart.model import State
from plant_adapters.cart.moves import Move
from plant_adapters.cart.progress import ProgressWatch
from plant_adapters.cart.resets import Activity, Resets
from plant_adapters.cart.settings import CartSettings
from plant_adapters.errors import InputError
from plant_adapters.events import kind_of
from plant_adapters.linear_model import LinearModel
from plant_adapters.protocol import Action, Phase, PlantContext, PlantSpec, Sample, Vector

# Cheaper commands ring the belt, and run into the slew limit and the guard.
EFFORT_WEIGHT = 15.0
SLOWEST_RATE_HZ = 20
# The board's echo may trail by this many commands.
ECHO_TICKS = 4
# Above this, a pole that the cart is not driving is most likely in a hand.
HELD_COSINE = 0.5
HIDDEN_FAULTS = RigFault.NO_CART_RESPONSE, RigFault.NO_POLE_RESPONSE
SENSOR_TROUBLES = RigEvent.OUTLIERS, RigEvent.CART_COUNTS_MISSED, RigEvent.POLE_COUNTS_MISSED
UNSTOPPABLE = "The board is homing, and hears no stop. To stop it now, cut the motor's power."


class Cart:
    """In a trial, an action is the effort beyond the dead zone. In a reset it is the effort."""

    def __init__(
        self,
        link: Link,
        settings: CartSettings,
        context: PlantContext,
        *,
        name: str,
        track_length_m: float,
        physical: bool,
        arm_refusal: str | None = None,
    ) -> None:
        if context.period_s > 1 / SLOWEST_RATE_HZ:
            raise InputError(
                f"loop.rate_hz = {1 / context.period_s:g} is too slow to keep a cart off its end "
                f"stops. Use at least {SLOWEST_RATE_HZ}."
            )
        self.spec = PlantSpec(
            name,
            context.period_s,
            cartpole_channels(track_length_m / 2),
            (Action("effort", limit=settings.max_effort, weight=EFFORT_WEIGHT),),
            history_s=HISTORY_S,
            physical=physical,
            arm_refusal=arm_refusal,
            swings_up=context.swings_up,
            swing_up_timeout_s=settings.swing_up_timeout_s,
        )
        path = context.state_dir and context.state_dir / "calibration" / f"{name}.json"
        self.link = link
        self.resets = Resets(link, settings, context.period_s, track_length_m, path)
        self.settings = settings
        self._connection = Connection(link)
        self._progress = ProgressWatch(context.period_s, settings.stalled_trials)
        self._next_told = dict.fromkeys(SENSOR_TROUBLES, 1)
        self._largest_step = settings.max_slew_per_s * context.period_s
        self._move: Move[None] | None = None
        self._routine: Move[None] | None = None
        self.routine_is_done = False
        self._phase = Phase.RESETTING
        self._ahead: State | None = None
        self._applied, self._proposed = np.zeros(1), 0.0
        self._is_ready = self._is_stale = self._wants_halt = self._board_is_homing = False
        self._fault: str | None = None

    def linear_model(self) -> LinearModel:
        return self.resets.linear_model

    def guarded_limits(self) -> dict[str, float]:
        if guard := self.resets.guard:
            return {"x": min(guard.reach_m, guard.end_m - FALL_MARGIN_M)}
        return {"x": self.spec.channels[0].scale - END_MARGIN_M - FALL_MARGIN_M}

    async def open(self) -> None:
        self.resets.open()
        await self.link.open()

    async def next_sample(self) -> Sample:
        connection, resets = self._connection, self.resets
        was_stale = self._is_stale
        self._review_last_reading()
        reading = await connection.read()
        self._is_stale = reading is None
        # A stop does not end it: only the next reading shows that the board is done.
        self._board_is_homing |= resets.activity is Activity.HOMING and self.link.board.homes_itself
        self._board_is_homing &= self._is_stale and not connection.fault
        if connection.has_restarted:
            resets.forget()
        if connection.fault:
            self.safe_stop()
        if self._phase is not Phase.RUNNING:
            self._phase = Phase.RESETTING
        disturbed = reading is None or not self._take(reading) or was_stale or reading.is_uneven

        fault = connection.fault or self._fault
        # Of the rig's own faults only this one can be seen at rest. Arming tests the others anew.
        if self._fault and kind_of(self._fault) is not kind_of(resets.estimator.switch_fault):
            self._fault = None
        request = resets.request
        return Sample(
            connection.time_s,
            connection.due_ns,
            np.array([*resets.estimator.smoothed]),
            self._phase,
            self._applied,
            missed=reading.skipped if reading else 0,
            disturbed=disturbed,
            fault=fault,
            fault_was_hidden=fault is not None and kind_of(fault) in HIDDEN_FAULTS,
            prompt=UNSTOPPABLE if self._board_is_homing else request and request.words,
            waiting_for_lift=request is Request.LIFT,
            activity=resets.activity,
            state_is_known=resets.estimator.calibration is not None,
        )

    def drive(self, action: Vector) -> None:
        if self._fault or self._must_wait():
            return
        if self._wants_halt:
            self._connection.pause()
            self._note_halt()
            return
        estimator, effort = self.resets.estimator, self._effort_for(action)
        in_trial, known = self._phase is Phase.RUNNING, estimator.calibration
        sent = effort * known.motor_sign if known else effort
        self._connection.drive(sent)
        estimator.sent.appendleft(sent)
        self._applied = np.array([estimator.known.model.action_of(effort) if in_trial else effort])
        if self.resets.motion and not self._is_stale:
            self._check_health(self.resets.motion, in_trial, action.item())

    def reset_action(self) -> Vector:
        if self._move is None:
            self._move = self._prepare_trial()
        if not self._must_wait():
            try:
                proposed = next(self._move)
                self._wants_halt = math.isnan(proposed)
                self._proposed = 0.0 if self._wants_halt else proposed
            except StopIteration:
                self._move, self._is_ready = None, True
            except RigFaultError as error:
                self._trip(error)
        return np.array([self._proposed])

    def safe_stop(self) -> None:
        self._connection.halt()
        self._note_halt()
        self.resets.abandon()
        self._move, self._proposed = None, 0.0
        self._phase, self._is_ready, self._wants_halt = Phase.RESETTING, False, False

    async def close(self) -> None:
        self.safe_stop()
        await self.link.close()
        await self.resets.close()

    def start_calibration(self) -> None:
        self._routine = self.resets.calibrate(use_stored=False)

    def start_jog(self, effort: float) -> None:
        self._routine = jog(self.resets.estimator, self.link, effort)

    @property
    def routine_succeeded(self) -> bool:
        return self.routine_is_done and not self.resets.failed_to_store

    def _note_halt(self) -> None:
        self.resets.estimator.sent.appendleft(0.0)
        self._applied = np.zeros(1)
        if self.resets.motion:
            self.resets.motion.restart()

    def _review_last_reading(self) -> None:
        """Done before waiting for the next, so that it adds nothing to the latency."""
        resets, estimator = self.resets, self.resets.estimator
        counts = estimator.outliers, *(estimator.reading.missed_counts or (0, 0))
        for trouble, count in zip(SENSOR_TROUBLES, counts, strict=True):
            if count >= self._next_told[trouble]:  # The first time, and again at ten times as many.
                self._next_told[trouble] = 10 * count
                trouble.emit(count=count)
        if not estimator.calibration:
            return
        is_driven = self._phase is Phase.RUNNING or resets.is_swinging
        is_free = math.cos(estimator.state.theta) < HELD_COSINE or (
            is_driven and resets.motion and not resets.motion.pole_is_held
        )
        is_seen = not (self._is_stale or estimator.reading.skipped)
        if is_free and is_seen and estimator.angle_unseen_s < LONGEST_BLIND_S:
            estimator.zero.observe(estimator.known, estimator.state)
        else:
            estimator.zero.mind_a_gap()

    def _effort_for(self, action: Vector) -> float:
        resets, effort, cap = self.resets, action.item(), self.settings.max_effort
        estimator = resets.estimator
        if self._phase is Phase.RUNNING:
            effort = estimator.known.model.past_dead_zone(effort)
        last = estimator.effort_before(0) if estimator.calibration else estimator.sent[0]
        lowest, highest = max(-cap, last - self._largest_step), min(cap, last + self._largest_step)
        effort = max(lowest, min(highest, effort))
        if resets.guard and self._ahead:
            return resets.guard.limit(self._ahead, effort, lowest, highest)
        return effort

    def _must_wait(self) -> bool:
        # With no news of the cart, let the watchdog run: the limits count on it.
        is_blind = self._is_stale and not self._board_is_homing
        return is_blind or self._connection.is_braking

    def _prepare_trial(self) -> Move[None]:
        if self._routine:
            yield from self._routine
            self.routine_is_done = True
            yield from repeat(0.0)
        self._progress.end_trial()
        yield from self.resets.prepare_trial(self.spec.swings_up)

    def _take(self, reading: Reading) -> bool:
        """Work out where the trial stands. Returns whether the step is the rig's own response."""
        resets, estimator = self.resets, self.resets.estimator
        estimator.update(reading)
        if estimator.soft_limits and estimator.has_lost_zero:  # No switch would stop the cart.
            self._trip(RigFaultError(RigFault.COUNTS_JUMPED()))
            resets.forget()
            return False
        self._ahead = estimator.predicted() if estimator.calibration else None
        if not (self._connection.is_armed and self._ahead and resets.guard and resets.motion):
            return True
        if (fault := estimator.switch_fault) and not resets.excuse_switch():
            self._trip(RigFaultError(fault))
            return False
        if self._is_ready:
            self._phase, self._is_ready = Phase.RUNNING, False
            resets.motion.judge_pole_afresh(is_free=True)
        elif self._phase is Phase.RUNNING and self.spec.swings_up:
            if fault:
                self._phase = Phase.FELL
            elif self._progress.has_held and resets.is_due_a_recheck and self._hangs():
                self._phase = Phase.ENDED
        elif self._phase is Phase.RUNNING:
            has_dropped = abs(estimator.state.theta) >= ANGLE_LIMIT_RAD
            if has_dropped or fault or resets.guard.must_brake(self._ahead):
                self._phase = Phase.FELL
            elif estimator.angle_unseen_s > LONGEST_BLIND_S:
                self._phase = Phase.ENDED
        return resets.motion.pole_is_free and estimator.is_measured and self._is_echoed(reading)

    def _hangs(self) -> bool:
        return math.cos(self.resets.estimator.state.theta) < 0

    def _is_echoed(self, reading: Reading) -> bool:
        recent = islice(self.resets.estimator.sent, ECHO_TICKS)
        return min([abs(effort - reading.effort) for effort in recent]) < EFFORT_RESOLUTION

    def _check_health(self, motion: MotionWatch, in_trial: bool, action: float) -> None:
        """Done once the command is out, so that it adds nothing to the latency."""
        estimator = self.resets.estimator
        try:
            motion.check(in_trial or self.resets.is_swinging, self.resets.is_creeping)
            # A swing-up may well need the full effort throughout.
            if in_trial and abs(estimator.state.theta) < ANGLE_LIMIT_RAD:
                asked = max(abs(action), abs(estimator.known.model.past_dead_zone(action)))
                self._progress.count_tick(asked >= self.settings.max_effort)
            elif in_trial and self._hangs():  # Such a trial goes on, but its balance is over.
                self._progress.end_trial()
        except RigFaultError as error:
            self._trip(self.resets.explain(error))

    def _trip(self, error: RigFaultError) -> None:
        # Unless a person merely failed to come, the next arming starts over from low power.
        if self.resets.request is None:
            self.resets.distrust()
        self.safe_stop()
        self._fault = error.fault
