"""Gives a loop the task that a config asks for, and changes that task while the loop runs."""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from controller.app.recorded_goal import read_recording
from controller.config import Config, Table, with_values
from controller.learning.protocol import Learner
from controller.learning.tracking.events import TaskEvent
from controller.learning.tracking.goals import Schedule, schedule_of
from controller.learning.tracking.protocol import Retunable, Steerable
from controller.learning.tracking.servo import Servo
from controller.runtime.loop import ControlLoop
from controller.runtime.records import Listener, Tick
from plant_adapters.errors import AdhdpError, InputError
from plant_adapters.protocol import PlantSpec

LIVE_KEYS = (
    *("weights", "goal_weight", "effort_weight", "jerk_weight", "past_action_weight"),
    *("discount_per_second", "exploration"),
)


class Plan(NamedTuple):
    """A config that has been checked, and the schedules of the goals that it changes."""

    goals: dict[str, Schedule | None]
    config: Config


def plan_for(config: Config, spec: PlantSpec, learner: Learner, changed: Collection[str]) -> Plan:
    """`changed` names channels. This may read files, and it touches nothing that runs."""
    goals, channels = config.common.goal, {c.name: c for c in spec.goal_channels}
    for name in goals.keys() - channels.keys():
        choices = f"Put it on {' or '.join(channels)}." if channels else "It takes none."
        raise InputError(f"goal.{name}: {spec.name} cannot be held at such a goal. {choices}")
    if len(goals) > len(spec.actions):
        raise InputError(
            f"goal: each action can hold one channel, and {spec.name} has {len(spec.actions)}. "
            f"Remove one of {', '.join(goals)}; `adhdp set --reset` removes those that it set."
        )
    if goals and not isinstance(learner, Steerable):
        raise InputError(
            f"goal: the learner {config.learner_name} holds every channel at zero. Remove the "
            "goal, or choose adhdp, hdp, hdp-swing or lqr."
        )
    schedules: dict[str, Schedule | None] = dict.fromkeys(changed)
    for name in schedules.keys() & goals.keys():
        goal = goals[name]
        schedules[name] = read_recording(goal, channels[name]) if goal.csv else schedule_of(goal)
    return Plan(schedules, config)


def follow_config(servo: Servo, config: Config) -> None:
    """For a learner that was built from this config."""
    servo.retuner.settings = config.learner
    if goals := config.common.goal:
        servo.follow(plan_for(config, servo.task.spec, servo.learner, goals).goals, config.learner)


class Tasking(Listener):
    """It listens to the ticks so as to run the config's script."""

    def __init__(self, loop: ControlLoop, config: Config) -> None:
        self._loop, self.config = loop, config
        follow_config(loop.servo, config)
        self._script = sorted(config.common.script, key=lambda entry: entry.at_s)
        self._scripted_goals = list(self._rehearse_script())
        if self._script:
            loop.listeners.append(self)

    def plan(self, changes: Table, config: Config | None = None) -> Plan:
        """`changes` has dotted keys, and is laid over the config in force."""
        for key in changes:
            section, name, *_ = *key.split("."), ""
            if not name or (section != "goal" and (section != "learner" or name not in LIVE_KEYS)):
                raise InputError(
                    f"{key} cannot change while the controller runs. These can: goal.CHANNEL, "
                    f"and under learner, {', '.join(LIVE_KEYS)}."
                )
        if not isinstance(self._loop.learner, Retunable):
            raise InputError(
                f"The learner {self.config.learner_name} cannot be changed while it runs. "
                "Start it again with --set."
            )
        goals = {key.split(".")[1] for key in changes if key.startswith("goal.")}
        changed = with_values(config or self.config, changes)
        return plan_for(changed, self._loop.plant.spec, self._loop.learner, goals)

    def adopt(
        self, goals: Mapping[str, Schedule | None], config: Config, start_s: float | None
    ) -> None:
        """Between two ticks. It changes all or nothing."""
        self._loop.servo.follow(goals, config.learner, start_s)
        self.config = config

    def on_tick(self, tick: Tick) -> None:
        # This tick is published during the next, so the first that can change is the one after.
        next_s = tick.sample.time_s + 2.5 * self._loop.plant.spec.period_s
        while self._script and self._script[0].at_s < next_s:
            entry, goals = self._script.pop(0), self._scripted_goals.pop(0)
            try:
                if changes := dotted(entry.set):
                    self.adopt(goals, with_values(self.config, changes), entry.at_s)
                    TaskEvent.CHANGED.emit(changes=changes, text=as_text(changes))
                if entry.kick:
                    self._loop.kick(entry.kick)
                if entry.pulse:
                    self._loop.pulse(entry.pulse, entry.seconds)
            except AdhdpError as error:
                TaskEvent.SKIPPED.emit(at_s=entry.at_s, cause=str(error))

    def _rehearse_script(self) -> Iterator[dict[str, Schedule | None]]:
        """So that a mistake shows before the run, and no file is read during it."""
        loop, config = self._loop, self.config
        for entry in self._script:
            goals: dict[str, Schedule | None] = {}
            try:
                if entry.set:
                    goals, config = self.plan(dotted(entry.set), config)
                    loop.servo.check(goals, config.learner)
                if entry.kick:
                    loop.experiment.check_kick(entry.kick)
                if entry.pulse:
                    loop.experiment.check_pulse(entry.pulse, entry.seconds)
            except InputError as error:
                raise InputError(f"script, at {entry.at_s:g} s: {error}") from error
            yield goals


def dotted(table: Mapping[str, Any], prefix: str = "") -> Table:
    """Nested tables as dotted keys. A channel's goal stays whole, as it replaces the one before."""
    flat: Table = {}
    for name, value in table.items():
        key = prefix + name
        is_goal = key.startswith("goal.")
        flat |= (
            dotted(value, key + ".") if isinstance(value, dict) and not is_goal else {key: value}
        )
    return flat


def as_text(changes: Table) -> str:
    return ", ".join(f"{key} = {json.dumps(value)[:200]}" for key, value in changes.items())
