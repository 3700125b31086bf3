"""Exploration fades once the policy is good, and returns when the plant changes."""

import numpy as np
import pytest

from tests.in_process import armed_loop, balances, run

both_learners = pytest.mark.parametrize("kind", ["adhdp", "hdp"])
CHANGE_S = 30


class NoiseLog:
    """What was added to the policy's own command, tick by tick."""

    def __init__(self, loop):
        self._noises, act = [], loop.learner.act

        def logged(explore):
            command = act(explore)
            self._noises.append((loop.progress.elapsed_s, (command - act(False)).item()))
            return command

        loop.learner.act = logged

    def rms(self, start_s, end_s):
        return np.sqrt(np.mean([n * n for time_s, n in self._noises if start_s <= time_s < end_s]))


def changing_loop(kind, change, *overrides):
    changes = f"plant.changes=[{{ at_s = {CHANGE_S}, {change} }}]"
    return armed_loop(f"learner.kind={kind}", changes, *overrides)


@both_learners
def test_noise_fades_and_returns_when_the_pole_grows_without_a_fall(kind):
    loop = changing_loop(kind, "pole_half_length_m = 1.0")
    noise = NoiseLog(loop)
    assert balances(loop, CHANGE_S + 4)
    assert loop.progress.falls == 0
    assert noise.rms(0, 3) > 0.15
    assert noise.rms(CHANGE_S - 3, CHANGE_S) < 0.02
    assert noise.rms(CHANGE_S, CHANGE_S + 3) > 0.15


@both_learners
@pytest.mark.parametrize("force", ["bang-bang", "continuous"])
def test_balance_returns_after_the_motor_is_reversed(kind, force):
    loop = changing_loop(kind, "motor_sign = -1", f"plant.force={force}")
    gains = {}

    def is_balanced_again():
        is_after = loop.progress.elapsed_s > CHANGE_S
        gains[is_after] = loop.learner.actor[0, 2]
        return loop.progress.elapsed_s > CHANGE_S + 10 and loop.progress.has_balanced_for(10)

    run(loop, is_balanced_again, most_s=80)
    assert loop.progress.has_balanced_for(10)
    assert loop.progress.falls <= 3
    assert gains[False] > 0 > gains[True]


@both_learners
def test_resuming_while_a_new_fit_takes_over_is_bit_for_bit(kind):
    gains = []
    for resumes in (False, True):
        loop = armed_loop(f"learner.kind={kind}", "plant.changes=[{ at_s = 6, motor_sign = -1 }]")

        def is_over(loop=loop, resumes=resumes):
            if resumes and loop.progress.elapsed_s > 6 and loop.progress.ticks % 7 == 0:
                other = armed_loop(f"learner.kind={kind}", seed=1).learner
                other.restore(loop.learner.snapshot())
                vars(loop.learner).update(vars(other))
            return loop.progress.elapsed_s > 12

        run(loop, is_over)
        gains.append(loop.learner.actor)
    assert gains[0][0, 2] < 0
    assert gains[0].tobytes() == gains[1].tobytes()


@both_learners
def test_a_knock_costs_nothing_that_was_learned(kind):
    loop = armed_loop(f"learner.kind={kind}", "plant.preset=pendule-pi", "plant.reset=instant")
    before = []

    def knock_once():
        if not before and loop.progress.has_balanced_for(15):
            before.append(loop.learner.actor)
            loop.plant.rig.theta_dot = 5.0
        return before and not loop.progress.running_trial

    run(loop, knock_once)
    np.testing.assert_allclose(loop.learner.actor, before[0], atol=0.1)


@both_learners
def test_an_offset_angle_does_not_push_the_cart_towards_an_end(kind):
    rig = ("plant.preset=stepper", "plant.reset=instant", "plant.rig.angle_offset_rad=0.05")
    loop = armed_loop(f"learner.kind={kind}", *rig)
    assert balances(loop, 15)
    assert abs(loop.plant.rig.x) < 0.05


def test_a_change_keeps_what_it_does_not_name_and_delay_holds_the_force_back():
    changes = "plant.changes=[{ at_s = 0, motor_sign = -1 }, { at_s = 0, max_force_n = 20 }]"
    loop, speeds = armed_loop(changes, "plant.pole_mass_kg=0", "plant.delay_s=0.04"), []
    loop.learner.act = lambda explore: np.ones(1)

    def note_speed():
        if loop.latest_sample:
            speeds.append(loop.latest_sample.state[1])
        return len(speeds) == 4

    run(loop, note_speed)
    np.testing.assert_allclose(np.diff(speeds), [0, 0, -20 * 0.02], atol=1e-12)
