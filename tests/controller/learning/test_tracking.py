"""Goals, through the real loop: on the paper's plant, a rig, and plants that need a steady push."""

import math

import numpy as np
import pytest

from controller.app.building import build
from controller.app.tasking import Tasking
from controller.config import parse_config
from controller.learning.tracking.events import TaskEvent
from controller.learning.tracking.goals import GoalSettings, schedule_of
from controller.runtime.loop import ControlLoop
from controller.runtime.records import Listener
from plant_adapters.errors import AdhdpError, InputError
from plant_adapters.events import kind_of, listening
from plant_adapters.protocol import Action, Channel, Phase, PlantSpec, Sample
from tests.in_process import run

PAPER = {"force": "continuous"}
RIG = {"preset": "stepper", "reset": "instant", "rig": {"angle_offset_rad": math.radians(1)}}


class Tanks:
    """Two lags in a row, with a steady leak that is unknown to the learner."""

    spec = PlantSpec(
        "tanks", 0.02, (Channel("upper", "m", 1.0), Channel("lower", "m", 1.0)), (Action("pump"),)
    )

    def __init__(self, gain=2.0):
        self._gain, self._state, self._pump, self._time_s = gain, np.zeros(2), np.zeros(1), 0.0

    async def open(self):
        pass

    async def close(self):
        pass

    async def next_sample(self):
        upper, lower = self._state
        rates = np.array([self._gain * (self._pump[0] - 0.1) - upper, 1.5 * upper - lower])
        self._state, self._time_s = self._state + 0.02 * rates, self._time_s + 0.02
        return Sample(self._time_s, 0, self._state, Phase.RUNNING, self._pump)

    def drive(self, action):
        self._pump = action


class Trace(Listener):
    def __init__(self):
        self.ticks, self.events = [], []

    def on_tick(self, tick):
        self.ticks.append(tick)

    def channel(self, at, from_s):
        return np.array([t.sample.state[at] for t in self.ticks if t.sample.time_s >= from_s])

    def kinds(self):
        return [event.kind for event in self.events]


def looped(own_plant=None, **table):
    config, rng = parse_config(table), np.random.default_rng(1)
    if own_plant:
        loop = ControlLoop(
            own_plant, config.learner_kind.build(config.learner, own_plant.spec, rng)
        )
    else:
        loop = ControlLoop(*build(config, rng, fast=True))
    Tasking(loop, config)
    return loop


def traced(loop, seconds):
    loop.listeners.append(trace := Trace())
    loop.arm()
    with listening(trace.events.append):
        run(loop, lambda: False, most_s=seconds)
    return trace


@pytest.mark.parametrize(
    ("kind", "force"), [("adhdp", "bang-bang"), ("hdp", "continuous"), ("lqr", "continuous")]
)
def test_a_step_across_most_of_the_track_is_no_upset_and_leaves_no_error(kind, force):
    loop = looped(plant={"force": force}, learner={"kind": kind}, goal={"x": {"steps": [[7, 2.1]]}})
    trace = traced(loop, 30 if force == "bang-bang" else 22)
    assert loop.progress.falls == 0
    assert not [event for event in trace.events if event.topic == "learner"]
    assert trace.channel(0, 7).max() < 2.1 * 1.05
    assert trace.channel(0, 18).mean() == pytest.approx(2.1, abs=0.006)


def test_a_rig_with_a_biased_sensor_settles_on_a_quarter_of_its_track():
    loop = looped(plant=RIG, goal={"x": {"steps": [[45, 0.1175]]}})
    trace = traced(loop, 51)
    assert loop.progress.trial.duration_s > 15
    assert trace.channel(0, 45).max() < 0.1175 * 1.05
    assert trace.channel(0, 47.5).min() > 0.1175 * 0.95
    assert trace.channel(0, 49).mean() == pytest.approx(0.1175, abs=0.001)


def test_a_goal_that_needs_a_steady_command_and_a_shift_of_another_channel_is_held():
    loop = looped(Tanks(), goal={"lower": 0.9})
    trace = traced(loop, 16)
    assert trace.channel(1, 13).mean() == pytest.approx(0.9, abs=0.002)
    assert loop.task.reference == pytest.approx([0.6, 0.9], abs=0.03)
    assert loop.progress.balanced_s > 5


def test_a_goal_that_the_action_cannot_hold_is_told_of_and_is_no_success():
    loop = looped(Tanks(gain=0.4), goal={"lower": 0.9})
    trace = traced(loop, 10)
    assert trace.kinds().count(TaskEvent.CANNOT_HOLD) == 1
    assert kind_of(loop.progress.criterion.shortfall) is TaskEvent.CANNOT_HOLD
    assert loop.progress.balanced_s == 0


def test_a_sine_is_followed_in_phase():
    goal = {"x": {"sine": 0.5, "period_s": 30}}
    trace = traced(looped(plant=PAPER, learner={"kind": "lqr"}, goal=goal), 40)
    errors = [tick.sample.state[0] - tick.goals[0] for tick in trace.ticks[500:]]
    assert max(map(abs, errors)) < 0.03


def test_a_script_pulses_within_the_limits_and_a_long_pulse_leaves_no_error():
    script = [
        {"at_s": 1, "pulse": {"force": 2.0}, "seconds": 0.04},
        {"at_s": 5, "kick": {"theta_dot": 0.3}},
        {"at_s": 8, "pulse": {"force": 0.05}, "seconds": 60, "set": {"goal": {"x": 0.2}}},
    ]
    trace = traced(looped(plant=PAPER, learner={"kind": "lqr"}, script=script), 25)
    pushed = [tick for tick in trace.ticks if tick.commanded[0] > 1.2]
    assert [(round(t.sample.time_s, 2), t.applied[0]) for t in pushed] == [(1.0, 1), (1.02, 1)]
    spin = trace.channel(3, 4.97)
    assert spin[1] - spin[0] == pytest.approx(0.3, abs=0.02)
    assert trace.channel(0, 24).mean() == pytest.approx(0.2, abs=0.002)
    assert [kind for kind in trace.kinds() if kind.topic == "task"] == [
        *(TaskEvent.PULSED, TaskEvent.KICKED, TaskEvent.CHANGED, TaskEvent.PULSED)
    ]


def test_a_pulse_ends_with_its_trial_and_is_refused_while_disarmed():
    script = [{"at_s": 1, "pulse": {"force": 2.0}, "seconds": 60}]
    loop = looped(plant=PAPER, learner={"kind": "lqr"}, script=script)
    traced(loop, 8)
    assert loop.progress.falls == 1
    with pytest.raises(AdhdpError, match="needs a trial, and the plant is disarmed"):
        loop.pulse({"force": 0.1}, 0.1)


def test_new_weights_give_their_own_gains_with_no_new_data():
    keys = {"learner.weights.x": 8.0, "learner.effort_weight": 0.3}
    changed = looped(plant=PAPER, script=[{"at_s": 8, "set": keys}])
    changed.listeners.append(freezer := Listener())
    freezer.on_tick = lambda tick: changed.supervisor.set_frozen(tick.sample.time_s > 7.9)
    own = looped(plant=PAPER, learner={"weights": {"x": 8.0}, "effort_weight": 0.3})
    for loop in (changed, own):
        traced(loop, 8.3)
    assert changed.learner.actor[0, :4] == pytest.approx(own.learner.actor[0, :4], rel=0.05)


def test_a_goal_beyond_the_guard_that_calibration_finds_is_a_fault_before_any_trial():
    loop = looped(plant={"preset": "sensorsini", "rig": {"pole_share": 0.4}}, goal={"x": 0.12})
    traced(loop, 100)
    assert (kind_of(loop.supervisor.fault), loop.progress.trials) == (TaskEvent.OUT_OF_REACH, 0)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"goal": {"x": 2.3}}, "as far as 2.3 m, and its limits allow ±2.16 m"),
        ({"goal": {"x": {"sine": 1, "period_s": 9, "offset": -1.5}}}, "as far as 2.5 m"),
        ({"plant": RIG, "goal": {"x": 0.21}}, "the braking guard allows"),
        ({"goal": {"theta": 0.01}}, "Put it on x"),
        ({"goal": {"x": "left"}}, "is no goal"),
        ({"goal": {"x": True}}, "goal.x"),
        ({"goal": {"x": math.nan}}, "finite"),
        ({"goal": {"x": {"square": 0.1}}}, "needs its period"),
        ({"goal": {"x": {"square": 0.1, "period": 3}}}, "takes period_s and offset"),
        ({"goal": {"x": {"steps": [[5, 0.1], [2, 0]]}}}, "and rise"),
        ({"goal": {"x": {"steps": [5, 0.1]}}}, "goal.x.steps"),
        ({"goal": {"x": 0.1}, "learner": {"kind": "adhdp-paper"}}, "holds every channel at zero"),
        ({"script": [{"at_s": 9, "kick": {"x": 1.0}}]}, "at 9 s: A kick needs .* x_dot, theta_dot"),
        ({"script": [{"at_s": 9, "set": {"goal.x": 3}}]}, "at 9 s: goal.x goes as far"),
        ({"script": [{"at_s": 9, "set": {"learner.weights.y": 3}}]}, "no such channel"),
        ({"script": [{"at_s": 9, "set": {"plant.delay_s": 0.1}}]}, "cannot change"),
    ],
)
def test_a_bad_goal_or_script_is_refused_before_the_run(table, words):
    with pytest.raises(InputError, match=words):
        looped(**table)


@pytest.mark.parametrize(
    ("goal", "values"),
    [
        (0.3, [0.3, 0.3, 0.3, 0.3]),
        ({"steps": [[4, 1], [12, -1]]}, [0, 1, 1, -1]),
        ({"square": 2, "period_s": 16, "offset": 1}, [3, 3, -1, -1]),
        ({"sine": 2, "period_s": 16}, [0, 2, 0, -2]),
    ],
)
def test_each_kind_of_goal_has_its_values(goal, values):
    schedule = schedule_of(GoalSettings.model_validate(goal))
    assert [schedule.at(time_s) for time_s in (0, 4, 8, 12)] == pytest.approx(values)
