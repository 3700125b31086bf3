import time
from dataclasses import replace

import numpy as np
import pytest

from controller.learning.conformance import BALANCING, GAME
from controller.learning.protocol import Appraisal
from controller.runtime.loop import ControlLoop
from controller.runtime.records import Listener
from controller.runtime.supervisor import Mode
from plant_adapters.errors import InputError
from plant_adapters.protocol import Phase, Sample
from tests.in_process import armed_loop, run

RUN, FELL, ENDED, RESET = ({"phase": phase} for phase in Phase)


class Script(Listener):
    """Plays the plant and the learner. A sample's state is its number in the script."""

    def __init__(self, lines, spec=BALANCING, action=0.5):
        self.spec, self.lines = spec, list(lines)
        self.action = np.full(len(spec.actions), action)
        self.calls, self.pairs, self.ticks, self.trials, self.seen = [], [], [], [], []
        self.number = -1

    async def play(self, arm=True, frozen=False):
        self.loop = loop = ControlLoop(self, self, frozen=frozen)
        loop.listeners.append(self)
        if arm:
            loop.arm()
        await loop.run(lambda: self.number == len(self.lines) - 1)
        return self

    async def open(self):
        pass

    async def next_sample(self):
        self.number += 1
        line = dict(self.lines[self.number])
        for command in line.pop("commands", ()):
            getattr(self.loop, command)()
        if "adopt" in line:
            self.loop.adopt(*line.pop("adopt"))
        state, applied = np.full(4, float(self.number)), np.full_like(self.action, self.number)
        return Sample(self.number * 0.02, time.monotonic_ns(), state, applied=applied, **line)

    def drive(self, action):
        self.calls.append(action.tolist())

    def reset_action(self):
        return np.full_like(self.action, -0.1)

    def safe_stop(self):
        self.calls.append("stop")

    async def close(self):
        self.calls.append("close")

    def start_trial(self):
        self.seen = []

    def observe(self, sample):
        self.seen.append(int(sample.state[0]))

    def act(self, explore):
        return self.action

    def appraise(self):
        return Appraisal(self.seen[-2], 0.0, 0.0)

    def learn(self):
        self.calls.append("learn")
        self.pairs.append(tuple(self.seen[-2:]))

    def snapshot(self):
        return {"pairs": list(self.pairs)}

    def restore(self, arrays):
        self.pairs = list(arrays["pairs"])

    def on_tick(self, tick):
        self.ticks.append(tick)

    def on_trial(self, trial):
        self.trials.append((trial.steps, trial.outcome))


async def test_it_acts_before_it_learns_and_resets_slowly_through_the_same_path():
    script = await Script([RESET, RUN, RUN, FELL, RESET, RUN]).play()
    assert script.calls == [[-0.1], [0.5], [0.5], "learn", [-0.1], "learn", [-0.1], [0.5], "close"]
    assert script.pairs == [(1, 2), (2, 3)]
    assert script.trials == [(2, "fell"), (0, "stopped")]


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        (RUN | {"missed": 1}, "stopped"),
        (RUN | {"disturbed": True}, "stopped"),
        (FELL | {"missed": 3}, "fell"),
        (FELL | {"disturbed": True}, "fell"),
        (FELL | {"fault": "unplugged"}, "fault"),
        (ENDED, "ended"),
        (RESET, "ended"),
    ],
)
async def test_an_unsound_step_never_trains_and_is_a_fall_only_at_a_limit(line, outcome):
    script = await Script([RUN, RUN, line]).play()
    assert (script.pairs, script.trials) == ([(0, 1)], [(2, outcome)])
    assert script.loop.progress.falls == (outcome == "fell")


async def test_a_disarmed_plant_is_only_ever_told_to_stop():
    assert (await Script([RUN, RESET, RUN]).play(arm=False)).calls == ["stop"] * 3 + ["close"]


async def test_a_fault_holds_after_its_cause_is_gone():
    script = await Script([RUN, RUN | {"fault": "e-stop"}, RUN]).play()
    assert script.calls == [[0.5], "stop", "stop", "close"]
    assert script.loop.supervisor.fault == "e-stop"


@pytest.mark.parametrize(("hidden", "kept"), [(False, 399), (True, 150)])
async def test_learning_is_taken_back_to_before_a_hidden_fault_can_have_begun(hidden, kept):
    script = await Script([RUN] * 400 + [RUN | {"fault": "jam", "fault_was_hidden": hidden}]).play()
    assert len(script.pairs) == script.loop.progress.total_updates == pytest.approx(kept, abs=3)


async def test_stop_and_arm_between_two_samples_still_end_the_trial():
    script = await Script([RUN, RUN | {"commands": ["stop", "arm"]}, RUN]).play()
    assert script.calls[:2] == [[0.5], "stop"]
    assert script.pairs == [(1, 2)]


@pytest.mark.parametrize("action", [np.nan, np.inf])
async def test_a_command_that_is_no_number_never_reaches_the_plant(action):
    script = await Script([RUN, RUN], action=action).play()
    assert script.calls == ["stop", "stop", "close"]
    assert script.loop.supervisor.mode is Mode.FAULT


async def test_a_learner_that_crashes_leaves_the_plant_closed():
    script = Script([RUN])
    script.act = lambda explore: 1 / 0
    with pytest.raises(ZeroDivisionError):
        await script.play()
    assert script.calls == ["close"]


async def test_commands_are_clipped_only_where_the_spec_has_limits():
    assert (await Script([RUN], action=7.0).play()).calls[0] == [1.0]
    assert (await Script([RUN], GAME, action=7.0).play()).calls[0] == [7.0] * 4


async def test_frozen_it_appraises_and_does_not_learn():
    script = await Script([RUN, RUN]).play(frozen=True)
    assert script.ticks[0].appraisal is not None
    assert script.pairs == []


async def test_a_tick_carries_the_step_that_began_with_its_sample():
    first, second, last = (await Script([RUN, RUN, RUN]).play()).ticks
    assert (first.applied, first.appraisal.utility) == ([1], 0)
    assert (second.applied, second.appraisal.utility) == ([2], 1)
    assert (last.applied, last.appraisal) == (None, None)


async def test_a_plant_can_refuse_to_be_armed():
    with pytest.raises(InputError, match="no cutoff"):
        await Script([RUN], replace(BALANCING, arm_refusal="no cutoff")).play()


async def test_freeze_and_learn_take_effect_within_the_trial():
    script = Script([RUN, RUN, RUN | {"commands": ["freeze"]}, RUN | {"commands": ["learn"]}])
    modes = [str(tick.mode) for tick in (await script.play()).ticks]
    assert modes == ["learning", "learning", "frozen", "learning"]
    assert (script.pairs, script.trials) == ([(0, 1), (2, 3)], [(3, "stopped")])


async def test_other_weights_begin_a_trial_of_their_own_with_no_break_in_the_commands():
    script = await Script([RUN, RUN, RUN | {"adopt": ({"pairs": [(7, 7)]}, 70)}, RUN]).play()
    assert "stop" not in script.calls
    assert (script.pairs, script.loop.progress.total_updates) == ([(7, 7), (2, 3)], 71)
    assert script.trials == [(1, "ended"), (1, "stopped")]


class Student(Script):
    """Each fall leaves it three slices of study."""

    slices_left = 0

    def observe(self, sample):
        super().observe(sample)
        self.slices_left += 3 * (sample.phase is Phase.FELL)

    def study(self):
        if self.slices_left:
            self.calls.append("study")
            self.slices_left -= 1
        return self.slices_left > 0


async def test_study_follows_the_command_and_the_plant_is_held_until_it_is_done():
    script = await Student([RUN, FELL, RUN, RUN, RESET, RUN]).play()
    assert script.calls == [
        *([0.5], [-0.1], "learn", "study"),
        *("stop", "study", "stop", "study"),
        *([-0.1], [0.5], "close"),
    ]
    assert [tick.trial for tick in script.ticks] == [1, 1, 1, 1, 1, 2]


async def test_study_left_by_an_earlier_run_comes_before_the_first_trial():
    script = Student([RUN, RUN])
    script.slices_left = 2
    assert (await script.play()).calls == ["study", "stop", "study", [0.5], "close"]


async def test_frozen_it_neither_studies_nor_waits():
    script = await Student([RUN, FELL, RUN | {"commands": ["freeze"]}, RUN]).play()
    assert script.calls == [[0.5], [-0.1], "learn", "study", [0.5], [0.5], "close"]


class Diverging(Script):
    """The updates on the given samples spoil its weights, which then shows in one place."""

    def __init__(self, lines, at, shows_in):
        super().__init__(lines)
        self.at, self.shows_in = at, shows_in

    def spoilt(self, place):
        return np.nan if self.shows_in == place and np.isnan(self.pairs).any() else 0.0

    def act(self, explore):
        return self.action + self.spoilt("command")

    def appraise(self):
        return Appraisal(0.0, self.spoilt("critic"), 0.0)

    def learn(self):
        self.pairs.append((np.nan, np.nan) if self.number in self.at else tuple(self.seen[-2:]))
        if self.spoilt("update"):
            raise OverflowError


@pytest.mark.parametrize("shows_in", ["command", "critic", "weights", "update"])
async def test_non_finite_weights_give_way_to_the_last_good_ones_and_control_goes_on(
    shows_in, caplog
):
    script = await Diverging([RUN] * 300, [120], shows_in).play()
    assert script.calls == [[0.5]] * 300 + ["close"]
    assert np.isfinite(script.pairs).all()
    assert script.pairs[:100] == [(n, n + 1) for n in range(100)]
    assert all(after == before + 1 for before, after in script.pairs)
    assert len(script.pairs) == script.loop.progress.total_updates > 240
    assert script.loop.progress.recoveries == caplog.text.count("went non-finite") == 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_default_learner_outlives_a_sample_that_overflows_its_fit():
    loop = armed_loop(seed=1)
    next_sample = loop.plant.next_sample

    async def with_a_glitch():
        sample = await next_sample()
        if loop.progress.ticks == 130:
            sample.state[1] = 1e200
        return sample

    loop.plant.next_sample = with_a_glitch
    run(loop, lambda: loop.progress.ticks == 200)
    assert (loop.supervisor.fault, loop.progress.recoveries) == (None, 1)


@pytest.mark.parametrize("shows_in", ["command", "critic", "weights", "update"])
async def test_weights_that_keep_diverging_are_a_fault_with_the_settled_ones_restored(shows_in):
    script = await Diverging([RUN] * 400, range(120, 400), shows_in).play()
    assert "keep going non-finite" in script.loop.supervisor.fault
    assert script.pairs == []
    stopped_at = script.calls.index("stop")
    assert script.calls[:stopped_at] == [[0.5]] * stopped_at
    assert set(script.calls[stopped_at:]) == {"stop", "close"}


async def test_divergences_minutes_apart_are_each_recovered_from():
    script = await Diverging([RUN] * 10_000, [100, 3300, 6500, 9700], "weights").play()
    assert (script.loop.supervisor.fault, script.loop.progress.recoveries) == (None, 4)
    assert len(script.pairs) > 9700


async def test_a_snapshot_is_finite_even_if_the_very_last_update_was_not():
    script = await Diverging([RUN] * 80, [79], "weights").play()
    assert script.loop.snapshot()["pairs"] == [(n, n + 1) for n in range(50)]
