"""The wrapper that makes a learner follow the task's goals. With none, it passes all through."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from controller.learning.protocol import Learner
from controller.learning.task import Task
from controller.learning.tracking.design import Design, design_for
from controller.learning.tracking.events import TaskEvent
from controller.learning.tracking.goals import GoalSettings, Schedule, schedule_of
from controller.learning.tracking.protocol import Aim, Feedback, Steerable
from controller.learning.tracking.retuner import Retuner
from controller.learning.tracking.steering import Steering
from plant_adapters.errors import InputError
from plant_adapters.events import Event, EventKind
from plant_adapters.protocol import Sample, Vector

REDESIGN_TICKS = 10
# In scales: a move is over within the first, and a channel with less reach cannot be held.
ARRIVED, SMALLEST_REACH = 0.005, 0.05
ZERO = schedule_of(GoalSettings(value=0.0))


class Servo:
    """The learner sees the true state and regulates it to zero. This adds to its command."""

    def __init__(self, task: Task, learner: Learner) -> None:
        self.task, self.learner = task, learner
        self._steerable = learner if isinstance(learner, Steerable) else None
        self._names = [channel.name for channel in task.spec.channels]
        self._recorded_names = [channel.name for channel in task.spec.goal_channels]
        self._scales = task.spec.scales
        self.retuner = Retuner(task.spec, learner)
        self._schedules: dict[int, tuple[Schedule, float]] = {}
        """By channel, each with the plant time of its start."""
        self._steered: list[int] = []
        """The channels with a goal, and those on their way back to zero from one."""
        self._steering = Steering(len(self._names))
        self._feedback: Feedback | None = None
        self.design: Design | None = None
        self._design_age, self._designed_revision = 0, -1
        self.switched = [at for at, action in enumerate(task.spec.actions) if action.bang_bang]
        """Only their sign acts. The rest of what was asked of them counts as a load."""
        self._asked = np.zeros(len(task.spec.actions))
        self._told: set[EventKind] = set()
        self._time_s, self._is_disturbed = 0.0, False

    def allowed_reach(self) -> list[float]:
        """For each channel that has a goal."""
        return [self.task.reach(self.task.spec.channels[at]) for at in sorted(self._schedules)]

    def check(self, goals: Mapping[str, Schedule | None], settings: Any) -> None:
        self.task.weights(getattr(settings, "weights", {}))
        for name, schedule in goals.items():
            channel = self.task.spec.channels[self._names.index(name)]
            if schedule and (refusal := self.task.refusal(channel, schedule.farthest)):
                raise InputError(refusal)

    def refusal(self) -> Event | None:
        """A calibration may show that the guard does not allow a goal that has been accepted."""
        for at, (schedule, _) in self._schedules.items():
            if refusal := self.task.refusal(self.task.spec.channels[at], schedule.farthest):
                return refusal
        return None

    def recorded(self) -> tuple[float | None, ...] | None:
        """The goal and the reference of each channel that can have one, if any has."""
        if not (goal := self.task.goal):
            return None
        names, references = self._recorded_names, self.task.reference.tolist()
        return (
            *map(goal.get, names),
            *(references[self._names.index(name)] if name in goal else None for name in names),
        )

    def follow(
        self, goals: Mapping[str, Schedule | None], settings: Any, start_s: float | None = None
    ) -> None:
        """Changes these channels' goals, and takes on the learner's new settings.

        With no `start_s` they date from before the run, and the learner's gains already suit them.
        """
        self.check(goals, settings)
        schedules = dict(self._schedules)
        for name, schedule in goals.items():
            schedules.pop(at := self._names.index(name), None)
            schedules |= {at: (schedule, start_s or 0.0)} if schedule else {}
        self.retuner.take(settings, sweep=start_s is not None)
        self._schedules = schedules
        # A channel on its way back takes up an action too, if there is one to spare.
        both = {*schedules, *self._steered}
        self._steer(both if len(both) <= len(self.task.spec.actions) else set(schedules))
        self._told.clear()
        self._note_goals()

    def start_trial(self) -> None:
        self.learner.start_trial()
        if self._steered:
            self._steering = Steering(len(self._names))
            self._asked = 0 * self._asked
            self.task.reference.fill(0.0)
            self._steer(set(self._schedules))
            self.redesign()

    def observe(self, sample: Sample) -> None:
        self._time_s, self._is_disturbed = sample.time_s, sample.disturbed
        self.learner.observe(self.task.present(sample))

    def act(self, explore: bool, pulse: Vector | None = None) -> Vector:
        """`pulse` was added to the last command. It counts as a load, as one from outside would."""
        action = self.learner.act(explore)
        if self._steered and self._steerable:
            action = self._asked = self._steer_action(action, self._steerable, explore, pulse)
        return action

    def _steer_action(
        self, action: Vector, learner: Steerable, explore: bool, pulse: Vector | None
    ) -> Vector:
        step = learner.last_step()
        if step is None:
            return action
        if self._feedback is None:
            self.redesign()
        if (feedback := self._feedback) is None:
            return action
        if (design := self.usable_design(explore)) is None:
            self._design_age = REDESIGN_TICKS  # The gains are changing quickly.
            return action + self._steering.in_place(feedback.gains)
        if explore and not self._is_disturbed:
            self.retuner.listen(feedback, *step)
        both = np.concatenate(step)
        if pulse is not None:
            both[: len(pulse)] -= pulse
        both[self.switched] = self._asked[self.switched]
        target, used = self._target(design), None if self._is_disturbed else both
        return action + self._steering.toward(target, self._steered, design, used)

    def review(self, time_s: float, revision: int, in_trial: bool, explore: bool) -> bool:
        """Once a tick, after the command. Returns whether it has changed the learner's gains."""
        self._time_s = time_s
        if in_trial and explore:
            is_trusted = self._feedback is not None and self._feedback.is_trusted
            self.retuner.stiffen(self.task.goal if is_trusted else ())
        has_swept = self.retuner.sweep()
        if not self._steered:
            return has_swept
        self._note_goals()
        if in_trial:
            self._design_age += 1
            is_stale = revision != self._designed_revision and self._design_age >= REDESIGN_TICKS
            if has_swept or is_stale:
                self._designed_revision = revision
                self.redesign()
            self._aim(explore)
        return has_swept

    def redesign(self) -> None:
        self._design_age = 0
        self._feedback = self._steerable.feedback() if self._steered and self._steerable else None
        self.design = self._feedback and design_for(self.task, self._feedback, self._steered)
        if self._feedback is None:
            self._steering = Steering(len(self._names))

    def _steer(self, channels: set[int]) -> None:
        if sorted(channels) != self._steered:
            self._steered, self._feedback, self.design = sorted(channels), None, None
        if self._steerable and not channels:
            self._steerable.aim(None)
            self.task.reference.fill(0.0)
            self.task.shortfall = None

    def usable_design(self, explore: bool) -> Design | None:
        design, feedback = self.design, self._feedback
        if not (design and feedback) or (explore and not feedback.is_trusted):
            return None
        can_hold = (design.reach > SMALLEST_REACH * self._scales[self._steered]).all()
        return design if can_hold else None

    def _target(self, design: Design) -> Vector:
        ahead_s = design.lag_ticks * self.task.spec.period_s
        target = []
        for at, reach in zip(self._steered, design.reach.tolist(), strict=True):
            schedule, start_s = self._schedules.get(at, (ZERO, 0.0))
            value = schedule.at(self._time_s - start_s + ahead_s * schedule.is_smooth)
            target.append(max(-reach, min(reach, value)))
        return np.array(target)

    def _note_goals(self) -> None:
        self.task.goal = {
            self._names[at]: schedule.at(self._time_s - start_s)
            for at, (schedule, start_s) in sorted(self._schedules.items())
        }

    def _aim(self, explore: bool) -> None:
        assert self._steerable
        design = self.usable_design(explore)
        task, steered, expected = self.task, self._steered, self._steering.expected
        task.shortfall = shortfall = self._shortfall(explore)
        if shortfall and shortfall.kind not in self._told:
            self._told.add(shortfall.kind)
            shortfall.emit()
        if design:
            task.reference[:] = design.shift.dot(expected[steered])
        left = abs(self._target(design) - expected[steered]) if design else 0.0
        is_moving = bool((left > ARRIVED * self._scales[steered]).any())
        self._steerable.aim(Aim(expected, is_moving) if design or expected.any() else None)
        if not is_moving:
            self._steer(set(self._schedules))

    def _shortfall(self, explore: bool) -> Event | None:
        if self._feedback is None or (explore and not self._feedback.is_trusted):
            return TaskEvent.WAITING()
        if self.design is None:
            return TaskEvent.NO_DESIGN()
        for at, reach in zip(self._steered, self.design.reach.tolist(), strict=True):
            channel = self.task.spec.channels[at]
            goal = abs(self.task.goal.get(channel.name, 0.0))
            if reach < max(goal, SMALLEST_REACH * channel.scale):
                unit = f" {channel.unit}".rstrip()
                return TaskEvent.CANNOT_HOLD(name=channel.name, reach=reach, unit=unit)
        return None
