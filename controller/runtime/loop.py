"""The control loop. It knows no plant and no learner by name, and has no timer of its own."""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine, Mapping

from numpy.linalg import LinAlgError

from controller.learning.between_trials import BatchLearner
from controller.learning.protocol import Appraisal, Arrays, Learner
from controller.learning.task import Task
from controller.learning.tracking.servo import Servo
from controller.runtime.events import ModeEvent, WeightsEvent
from controller.runtime.experiment import Experiment
from controller.runtime.progress import Progress
from controller.runtime.records import Listener, Outcome, Tick
from controller.runtime.rewind import Mark, Rewind, are_finite
from controller.runtime.success import criterion_for
from controller.runtime.supervisor import TRIAL_MODES, Mode, Supervisor
from controller.runtime.swing_ups import SwingUpWatch
from plant_adapters.errors import AdhdpError, InputError
from plant_adapters.events import Event
from plant_adapters.protocol import Guarded, Phase, Plant, Sample, Vector

REOPEN_EVERY_S = 2.0
# Start-up and `open` may block. A signal or a stop that came meanwhile goes before the first tick.
CATCH_UP_S = 0.002
# A slow plant's next sample may be many seconds away.
LAST_WAIT_S = 0.5


class ControlLoop:
    def __init__(self, plant: Plant, learner: Learner, *, frozen: bool = False) -> None:
        self.plant = plant
        self.learner = learner
        self.supervisor = Supervisor(frozen)
        self.task = Task(plant.spec, plant.guarded_limits if isinstance(plant, Guarded) else dict)
        self.servo = Servo(self.task, learner)
        self.experiment = Experiment(plant)
        self.progress = Progress(criterion_for(self.task, learner))
        self._swing_ups = SwingUpWatch(plant.spec)
        self.listeners: list[Listener] = []
        self.weights_revision = 0
        """Goes up whenever the weights change."""
        self._limits = plant.spec.action_limits
        self._tightest_limit = float(self._limits.min())
        self._rewind = Rewind(learner)
        self._batch_learner = learner if isinstance(learner, BatchLearner) else None
        self._has_batch_left = False
        self._open_tick: Tick | None = None
        self._is_open = False
        self.has_been_stopped = False
        self._deadline: asyncio.Timeout | None = None

    @property
    def latest_sample(self) -> Sample | None:
        return self._open_tick.sample if self._open_tick else None

    @property
    def activity(self) -> str | None:
        """The present step of a reset."""
        sample = self.latest_sample
        return sample.activity if sample and self.supervisor.mode is Mode.RESETTING else None

    async def run(self, until: Callable[[], bool], wait_for_plant: bool = False) -> None:
        """Tick until told to stop. However that comes about, the plant is left at rest."""
        self._train_batch(time_s=0.0)  # Resumed weights may come with work left.
        await self._unless_cut_short(self._open_at_last(until, wait_for_plant))
        if not self._is_open:
            return
        try:
            await self._unless_cut_short(self._tick_until(until))
        finally:
            self.supervisor.stop()
            self._is_open = False
            await self.plant.close()
            self._end_trial(Outcome.STOPPED)
            self._publish_tick(None, None)
        self.progress.criterion.reassess()

    def cut_short(self) -> None:
        """`until` has come true, so do not wait long for the plant."""
        if self._deadline and self._deadline.when() is None:
            self._deadline.reschedule(asyncio.get_running_loop().time() + LAST_WAIT_S)

    def arm(self) -> None:
        if refusal := self.plant.spec.arm_refusal:
            raise InputError(refusal)
        was_armed = self.supervisor.is_armed
        self.supervisor.arm()
        if self.plant.spec.physical and not was_armed:
            ModeEvent.ARMED.emit()

    def stop(self) -> None:
        self.halt()
        ModeEvent.STOPPED.emit()

    def halt(self) -> None:
        """Halt the plant now, without waiting for the next sample, and disarm."""
        self.supervisor.stop()
        self.has_been_stopped = True
        if self._is_open:
            self.plant.safe_stop()
        self._end_trial(Outcome.STOPPED)

    def freeze(self) -> None:
        self.supervisor.set_frozen(True)
        ModeEvent.FROZEN.emit()

    def learn(self) -> None:
        self.supervisor.set_frozen(False)
        ModeEvent.LEARNING.emit()

    def kick(self, by: Mapping[str, float]) -> str:
        return self._in_trial("kick").kick(by)

    def pulse(self, by: Mapping[str, float], seconds: float) -> str:
        return self._in_trial("pulse").pulse(by, seconds)

    def snapshot(self) -> Arrays:
        """The learner's state, after going back to good weights if these are not finite."""
        arrays = self.learner.snapshot()
        return arrays if are_finite(arrays) or not self._recover() else self.learner.snapshot()

    def adopt(self, arrays: Arrays, total_updates: int) -> None:
        """Go on under other weights. The plant is not interrupted, and no mode changes."""
        self.learner.restore(arrays)
        self._rewind.forget()
        self._on_other_weights(total_updates)

    def _in_trial(self, what: str) -> Experiment:
        if not self.progress.running_trial:
            raise AdhdpError(f"A {what} needs a trial, and the plant is {self.supervisor.mode}.")
        return self.experiment

    async def _unless_cut_short(self, work: Coroutine[None, None, None]) -> None:
        deadline = self._deadline = asyncio.timeout(None)
        try:
            async with deadline:
                await work
        except TimeoutError:
            if not deadline.expired():
                raise
        finally:
            self._deadline = None

    async def _open_at_last(self, until: Callable[[], bool], may_fail: bool) -> None:
        while not await self._open(may_fail):
            await asyncio.sleep(REOPEN_EVERY_S)
            if until():
                return
        self._is_open = True

    async def _tick_until(self, until: Callable[[], bool]) -> None:
        await asyncio.sleep(CATCH_UP_S)
        while not until():
            self._tick(await self.plant.next_sample())

    async def _open(self, may_fail: bool) -> bool:
        try:
            await self.plant.open()
        except AdhdpError as error:
            if isinstance(error, InputError) or not may_fail:
                raise
            cause = next((part for part in error.args if isinstance(part, Event)), str(error))
            if self.supervisor.fault is None:
                ModeEvent.PLANT_ABSENT.emit(cause=cause)
            self.supervisor.observe_fault(cause)
            return False
        return True

    def _tick(self, sample: Sample) -> None:
        woke_ns = time.monotonic_ns()
        supervisor, progress = self.supervisor, self.progress
        fault_is_new = sample.fault is not None and supervisor.fault is None
        must_wait = self._has_batch_left and not (supervisor.is_frozen or progress.running_trial)
        supervisor.observe(sample, may_start=not must_wait)
        if must_wait or not supervisor.is_armed:
            self.plant.safe_stop()
            commanded = None
        else:
            commanded = self._command(sample)

        # The command is out, so nothing below adds to its latency.
        progress.count_sample(sample)
        mode, appraisal = supervisor.mode, None
        if progress.running_trial:
            appraisal = self._conclude_step(sample)
            if self.plant.spec.swings_up:
                self._watch_pole(sample)
        elif mode in TRIAL_MODES:
            progress.start_trial(sample)
        elif mode is Mode.RESETTING:
            progress.criterion.start_over()
        if fault_is_new:
            self._on_fault()
            if sample.fault_was_hidden and (
                mark := self._rewind.before_hidden_fault(sample.time_s)
            ):
                self._on_other_weights(mark.total_updates)
        if supervisor.mode is Mode.RESETTING:
            self._train_batch(sample.time_s)
            if refusal := self.servo.refusal():
                self._trip(refusal)
        in_trial, explore = progress.running_trial is not None, not supervisor.is_frozen
        self.weights_revision += self.servo.review(
            sample.time_s, self.weights_revision, in_trial, explore
        )
        goals = self.servo.recorded()
        self._publish_tick(sample.applied, appraisal)

        lateness_us = (woke_ns - sample.due_ns) // 1000
        compute_us = (time.monotonic_ns() - woke_ns) // 1000
        progress.lateness_us.add(lateness_us)
        progress.compute_us.add(compute_us)
        self._open_tick = Tick(
            progress.ticks, progress.trials, mode, sample, commanded, lateness_us, compute_us
        )
        self._open_tick.goals = goals

    def _command(self, sample: Sample) -> Vector:
        """The only way to the motor. Returns what was asked for, before the limits."""
        in_trial = self.supervisor.mode in TRIAL_MODES
        commanded = self._act(sample) if in_trial else self.plant.reset_action()
        size = math.hypot(*commanded.tolist())
        if not math.isfinite(size) and in_trial and self._recover() and self.supervisor.is_armed:
            commanded = self._act(sample)
            size = math.hypot(*commanded.tolist())

        if math.isfinite(size):
            # Right after a sleep each numpy call costs tens of microseconds, so skip what can be.
            is_small = size <= self._tightest_limit
            limits = self._limits
            self.plant.drive(commanded if is_small else commanded.clip(-limits, limits))
        else:
            self._trip(WeightsEvent.COMMAND_NOT_FINITE(command=commanded))
        return commanded

    def _act(self, sample: Sample) -> Vector:
        if not self.progress.running_trial:
            self.servo.start_trial()
            self.experiment.end_pulse()
        self.servo.observe(sample)
        action = self.servo.act(not self.supervisor.is_frozen, self.experiment.added)
        return self.experiment.add_pulse(action, sample.time_s)

    def _conclude_step(self, sample: Sample) -> Appraisal | None:
        """Learn from the step that this sample ends, if it is a training pair."""
        if self.supervisor.mode is Mode.FAULT:
            return None
        is_sound = not (sample.missed or sample.disturbed)
        if sample.phase is Phase.FELL:
            self._end_trial(Outcome.FELL)
            if is_sound:
                self.servo.observe(sample)
        elif sample.phase is not Phase.RUNNING:
            self._end_trial(Outcome.ENDED)
            return None
        if not is_sound:
            return None

        appraisal = self.learner.appraise()
        if self.supervisor.is_frozen:
            return appraisal
        if math.isfinite(appraisal.q) and self._may_update(sample.time_s) and self._update():
            self.progress.total_updates += 1
            self.weights_revision += 1
        elif not self._recover():
            self._trip(WeightsEvent.NOT_FINITE())
        return appraisal

    def _watch_pole(self, sample: Sample) -> None:
        """A fall starts a new trial at once, and the plant and the learner simply go on."""
        if not (trial := self.progress.running_trial):
            return
        has_fallen = self._swing_ups.has_fallen(trial, sample)
        self.progress.swing_up_s = self._swing_ups.swing_up_s
        if has_fallen:
            self._end_trial(Outcome.FELL)
            self.progress.start_trial(sample)
        elif fault := self._swing_ups.fault(trial):
            self._trip(fault)

    def _update(self) -> bool:
        """Returns False if the learner's numbers have run away, which LAPACK and floats raise."""
        try:
            self.learner.learn()
        except LinAlgError, OverflowError:
            return False
        return True

    def _train_batch(self, time_s: float) -> None:
        if self._batch_learner is None or self.supervisor.is_frozen:
            return
        if self._has_batch_left:
            if not self._may_update(time_s) and self._recover():
                return
            self.weights_revision += 1
        self._has_batch_left = self._batch_learner.study()

    def _may_update(self, time_s: float) -> bool:
        return self._rewind.before_update(time_s, self.progress.total_updates)

    def _recover(self) -> Mark | None:
        """The weights have gone non-finite. Returns the good ones that replace them, if any."""
        diverged_at = self.progress.total_updates
        if mark := self._rewind.before_divergence():
            self.progress.recoveries += 1
            WeightsEvent.RECOVERED.emit(update=diverged_at, good=mark.total_updates)
            if self._rewind.is_exhausted:
                self._trip(WeightsEvent.KEEP_DIVERGING())
            self._on_other_weights(mark.total_updates)
        return mark

    def _on_other_weights(self, total_updates: int) -> None:
        """A trial measures one line of weights, and the learner's memory of it has gone."""
        self.progress.total_updates = total_updates
        self.weights_revision += 1
        self._end_trial(Outcome.ENDED)
        self.progress.criterion.held_s = 0.0
        self.progress.criterion.reassess()

    def _trip(self, cause: str) -> None:
        if self.supervisor.is_armed:
            self.plant.safe_stop()
        if self.supervisor.fault is None:
            self.supervisor.trip(cause)
            self._on_fault()

    def _on_fault(self) -> None:
        self._end_trial(Outcome.FAULT)
        ModeEvent.FAULT.emit(cause=self.supervisor.fault)

    def _end_trial(self, outcome: Outcome) -> None:
        if trial := self.progress.running_trial:
            self.progress.end_trial(trial, outcome)
            for listener in self.listeners:
                listener.on_trial(trial)

    def _publish_tick(self, applied: Vector | None, appraisal: Appraisal | None) -> None:
        tick, self._open_tick = self._open_tick, None
        if tick is not None:
            tick.applied, tick.appraisal = applied, appraisal
            for listener in self.listeners:
                listener.on_tick(tick)
