"""The cart over its in-memory link, judged by the physics' own truth."""

import copy
import json
import math
import random

import numpy as np
import pytest

from controller.runtime.records import Listener
from controller.runtime.supervisor import Mode
from plant_adapters.cart.estimator import Estimator
from plant_adapters.cart.fitting import Recording, fit_pole
from plant_adapters.cart.health import MotionWatch
from plant_adapters.cart.link import Reading
from plant_adapters.cart.model import Stop
from plant_adapters.errors import InputError
from sim.rig_parameters import PRESETS
from tests.command import adhdp
from tests.in_process import balances, run
from tests.plant_adapters.cart.rigs import (
    calibrated,
    change,
    comes_to_rest_clear_of_the_ends,
    every_preset,
    rig_loop,
)


@every_preset
@pytest.mark.parametrize("reset", ["swing-up", "manual", "instant"])
def test_it_learns_from_a_hanging_pole_without_touching_an_end(preset, reset):
    loop = rig_loop(preset, f"plant.reset={reset}")
    assert balances(loop, 20)
    assert abs(math.remainder(loop.plant.rig.theta, math.tau)) < math.radians(12)
    assert loop.plant.rig.end_stop_hits == 0


@every_preset
@pytest.mark.parametrize(
    "override",
    [
        "plant.rig.delay_s=0.04",
        "plant.rig.angle_offset_rad=0.02",
        "plant.rig.angle_noise_rad=0.002",
        "plant.rig.dead_zone=0.05",
        "loop.rate_hz=25",
        "loop.rate_hz=200",
    ],
)
def test_lqr_balances_an_imperfect_rig_with_no_fall(preset, override):
    loop = rig_loop(preset, "learner.kind=lqr", override)
    assert balances(loop, 10), loop.supervisor.fault
    assert (loop.progress.falls, loop.plant.rig.end_stop_hits) == (0, 0)


@every_preset
@pytest.mark.parametrize("seed", range(4))
def test_calibration_finds_the_rig_whatever_its_wiring_and_start(preset, seed):
    rng = random.Random(seed)
    motor, position, angle = (rng.choice([1, -1]) for _ in range(3))
    loop = rig_loop(
        preset, motor_sign=motor, position_sign=position, angle_sign=angle, delay_s=0.01 * seed
    )
    rig = loop.plant.rig
    truth = rig.parameters
    rig.x = rng.choice([1, -1]) * (truth.switch_distance_m / 2 - 0.002 - 0.04 * seed)
    rig.theta += seed * 0.9
    found = calibrated(loop)
    assert (found.motor_sign, found.angle_sign) == (motor * position, angle * position)
    assert found.metres_per_count == pytest.approx(truth.cart_count_m, rel=0.015)
    assert abs(found.centre_counts * truth.cart_count_m) < 0.002
    assert abs(math.remainder(found.hanging_turns, 1)) < 0.0005
    assert found.model.pole_omega_rad_s == pytest.approx(truth.pole_omega_rad_s, rel=0.005)
    assert found.model.drive_m_s2 == pytest.approx(truth.drive_m_s2, rel=0.12)
    assert found.model.drag_per_s == pytest.approx(truth.drag_per_s, rel=0.12)
    boost = (truth.boost_forward + truth.boost_backward) / 2
    dead_zone = truth.friction_m_s2 / truth.drive_m_s2 - boost
    assert found.model.dead_zone == pytest.approx(dead_zone, abs=0.015)
    assert found.model.pole_share == pytest.approx(truth.pole_share, abs=0.015)
    assert found.model.coasts == truth.coasts
    stop = Stop(truth.drag_per_s, truth.friction_m_s2 + truth.drive_m_s2 * truth.stepper)
    assert found.stop.distance_m(0.5) == pytest.approx(stop.distance_m(0.5), rel=0.12)
    assert found.model.delay_s == pytest.approx(truth.delay_s, abs=0.005)
    assert rig.end_stop_hits == 0


def test_a_stored_calibration_is_used_until_the_rig_changes(tmp_path, caplog):
    first = calibrated(rig_loop("sensorsini", state_dir=tmp_path))
    assert calibrated(rig_loop("sensorsini", state_dir=tmp_path)).model == first.model
    assert "changed" not in caplog.text
    assert calibrated(rig_loop("sensorsini", state_dir=tmp_path, motor_sign=-1)).motor_sign == -1
    assert "The rig has changed" in caplog.text
    assert json.loads((tmp_path / "calibration/sensorsini.json").read_text())["motor_sign"] == -1


def test_a_damaged_calibration_is_set_aside_and_a_newer_one_is_refused(tmp_path):
    path = tmp_path / "calibration/stepper.json"
    path.parent.mkdir()
    path.write_text('{"format": 1, "mod')
    calibrated(rig_loop("stepper", state_dir=tmp_path))
    assert path.with_suffix(".json.damaged").exists()
    path.write_text('{"format": 3}')
    with pytest.raises(InputError, match="Upgrade adhdp"):
        calibrated(rig_loop("stepper", state_dir=tmp_path))
    assert path.read_text() == '{"format": 3}'


@every_preset
@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ("cart_jammed", "cart's encoder"),
        ("position_frozen", "cart's encoder"),
        ("pole_stuck", "pole does not swing"),
        ("angle_frozen", "pole does not swing"),
    ],
)
def test_a_broken_rig_fails_calibration_and_stays_clear_of_the_ends(preset, fault, named):
    loop = rig_loop(preset, **{fault: True})
    loop.plant.rig.theta = 0.0 if fault == "pole_stuck" else math.pi
    run(loop, lambda: loop.progress.trials)
    assert named in loop.supervisor.fault
    assert comes_to_rest_clear_of_the_ends(loop.plant.rig)


@pytest.mark.parametrize("factor", [2.0, 0.5])
def test_a_wrong_track_length_is_found_out(factor):
    loop = rig_loop("sensorsini", half_track_m=0.3)
    change(loop, half_track_m=0.3 * factor)
    run(loop, lambda: loop.progress.trials)
    assert "track_length_m" in loop.supervisor.fault
    assert ("at least" in loop.supervisor.fault) == (factor > 1)
    assert comes_to_rest_clear_of_the_ends(loop.plant.rig)


@every_preset
@pytest.mark.parametrize(
    "fault",
    [{"cart_jammed": True}, {"position_frozen": True}, {"angle_frozen": True}, {"motor_sign": -1}],
    ids=str,
)
@pytest.mark.parametrize("after_s", [6.3, 8.0])
def test_a_rig_that_breaks_in_a_trial_faults_clear_of_the_ends(preset, fault, after_s):
    loop = rig_loop(preset)

    sound_updates = []

    def break_it_once_balanced():
        if loop.progress.has_balanced_for(after_s) and not sound_updates:
            sound_updates.append(loop.progress.total_updates)
            change(loop, **fault)

    run(loop, break_it_once_balanced, most_s=150)
    assert loop.supervisor.mode is Mode.FAULT
    assert 0 < loop.progress.total_updates <= sound_updates[0]
    assert comes_to_rest_clear_of_the_ends(loop.plant.rig)


@every_preset
@pytest.mark.parametrize("delay_s", [0.0, 0.04])
def test_whatever_the_learner_does_a_dead_host_leaves_the_cart_short_of_the_end(preset, delay_s):
    loop = rig_loop(preset, "plant.reset=instant", delay_s=delay_s, pole_share=0)
    rng, rig, rests_m = random.Random(0), loop.plant.rig, []

    def charge(explore):
        rig.theta = rig.theta_dot = 0.0  # Only the track may end these trials.
        return np.array([rng.choice([1.0, 1.0, 1.0, -1.0]) * (-1) ** loop.progress.trials])

    class HostDies(Listener):
        def on_tick(self, tick):
            if loop.plant.resets.is_calibrated:
                twin = copy.deepcopy(rig)
                twin.advance(0.06)
                twin.halt()
                twin.advance(0.6)
                rests_m.append(abs(twin.x))

    loop.learner.act = charge
    loop.plant._check_health = lambda *_: None  # It would see through the propped-up pole.
    loop.listeners.append(HostDies())
    run(loop, lambda: loop.progress.falls == 4)
    assert loop.progress.falls == 4
    assert 0.7 < max(rests_m) / (rig.parameters.switch_distance_m / 2) < 1


@every_preset
@pytest.mark.parametrize("seed", range(3))
def test_a_held_pole_never_trains_and_the_cart_waits_for_the_hand(preset, seed):
    loop = rig_loop(preset, "plant.reset=manual", seed=seed)
    rig, held, learned_while_held = loop.plant.rig, [], []

    class Watcher(Listener):
        def on_tick(self, tick):
            held.append(rig.held_at_rad is not None)
            learned_while_held.append(held[-1] and tick.appraisal is not None)
            assert not held[-1] or abs(rig.x_dot) < 0.04

    loop.listeners.append(Watcher())
    assert balances(loop, 5)
    assert any(held)
    assert not any(learned_while_held)


def test_a_hand_that_fakes_a_fall_and_holds_on_trains_nothing():
    loop = rig_loop("sensorsini", "plant.reset=manual")
    rig = loop.plant.rig

    def hold_on():
        if loop.progress.trials:
            rig.held_at_rad = rig.theta
        return loop.progress.elapsed_s > 60

    loop.plant._hand.lift = lambda lift=loop.plant._hand.lift: loop.progress.trials or lift()
    loop.plant._hand.move = lambda move=loop.plant._hand.move: loop.progress.trials or move()
    run(loop, hold_on)
    assert loop.progress.trials > 0
    assert (loop.progress.total_updates, loop.progress.falls) == (0, 0)


@pytest.mark.parametrize("stop_s", [2.1, 6.0, 13.15, 15.3, 20.5])
def test_arming_right_after_a_stop_does_not_release_a_moving_stepper(stop_s):
    loop, stops = rig_loop("stepper", seed=1), []

    def stop_and_arm_once():
        if loop.progress.elapsed_s >= stop_s and not stops:
            stops.append(loop.stop())
            loop.arm()
        return stops and loop.progress.running_trial

    run(loop, stop_and_arm_once)
    assert (loop.supervisor.fault, loop.plant.rig.end_stop_hits) == (None, 0)


async def test_the_state_stays_live_after_a_fault():
    loop = rig_loop("sensorsini", "plant.changes=[{ at_s = 50, rig = { cart_jammed = true } }]")
    await loop.run(lambda: loop.progress.elapsed_s > 53)
    assert loop.supervisor.fault
    theta = loop.plant.resets.estimator.state.theta
    assert abs(math.remainder(theta - loop.plant.rig.theta, math.tau)) < 0.01


def test_waiting_for_a_person_times_out():
    loop = rig_loop("sensorsini", "plant.reset=manual", "plant.lift_timeout_s=0.5")
    run(loop, lambda: loop.progress.trials)
    assert "Nobody stood the pole up" in loop.supervisor.fault


def test_a_swing_up_that_cannot_succeed_times_out():
    loop = rig_loop("pendule-pi", "plant.swing_up_timeout_s=10", pole_damping_per_s=1.0)
    run(loop, lambda: loop.progress.trials)
    assert "Swing-up did not catch" in loop.supervisor.fault


def test_when_swing_up_stops_working_the_rig_is_calibrated_again():
    loop = rig_loop("sensorsini", "learner.kind=lqr", "plant.swing_up_timeout_s=15", pole_share=0)

    def swap_the_pole_and_knock_it_over():
        if loop.progress.has_balanced_for(1) and loop.progress.trials == 1:
            change(loop, pole_omega_rad_s=4.0)
            loop.plant.rig.theta_dot = 5.0
        return loop.progress.trials == 2

    run(loop, swap_the_pole_and_knock_it_over)
    assert loop.supervisor.fault is None
    assert loop.plant.resets.estimator.known.model.pole_omega_rad_s == pytest.approx(4, rel=0.02)
    assert loop.plant.rig.end_stop_hits == 0


@every_preset
@pytest.mark.parametrize("kind", ["adhdp", "hdp"])
def test_it_calibrates_and_learns_with_noise_delay_and_an_offset_together(preset, kind):
    noise_m = 0.01 * PRESETS[preset].switch_distance_m / 2
    flaws = {"position_noise_m": noise_m, "angle_noise_rad": 0.002, "angle_offset_rad": 0.035}
    loop = rig_loop(preset, f"learner.kind={kind}", "plant.reset=instant", delay_s=0.02, **flaws)
    assert balances(loop, 10), loop.supervisor.fault
    assert loop.progress.falls == loop.progress.trials - 1, "noise passed for a held pole"
    assert loop.plant.rig.end_stop_hits == 0


def test_a_learner_that_gets_nowhere_faults():
    loop = rig_loop("sensorsini", "plant.stalled_trials=5", "plant.reset=instant")
    loop.learner.act = lambda explore: np.ones(1)
    run(loop, lambda: False)
    assert "No progress in 5 trials" in loop.supervisor.fault


def test_a_motor_that_sits_at_its_cap_faults():
    loop = rig_loop("pendule-pi", "learner.kind=lqr")
    gentle = loop.learner.act
    loop.learner.act = lambda explore: np.copysign(1.0, gentle(explore))
    run(loop, lambda: False)
    assert "sat at its cap" in loop.supervisor.fault


def test_no_command_exceeds_the_cap():
    loop, efforts = rig_loop("sensorsini", "plant.max_effort=0.6"), []
    drive = loop.plant.rig.drive
    loop.plant.rig.drive = lambda effort: (efforts.append(abs(effort)), drive(effort))
    assert balances(loop, 5)
    assert max(efforts) == 0.6


def test_a_scheduled_change_takes_effect_in_mid_run():
    loop = rig_loop(
        "stepper", "plant.changes=[{ at_s = 1, rig = { drive_m_s2 = 5 } }]", delay_s=0.01
    )
    run(loop, lambda: loop.progress.elapsed_s > 1.1)
    assert loop.plant.rig.parameters == PRESETS["stepper"].changed(drive_m_s2=5.0, delay_s=0.01)


def test_velocity_comes_from_board_time_and_the_angle_unwraps_through_a_dead_arc():
    estimator = Estimator(0.02)
    estimator.adopt(known := calibrated(rig_loop("sensorsini")))
    for time_s, turns in ((0.0, 0.9), (0.02, 0.96), (0.04, None), (0.07, 0.11), (0.1, 0.2)):
        estimator.update(Reading(time_s, 0, round(time_s * 1000), turns, 0.0, True))
    assert estimator.state.x_dot == pytest.approx(1000 * known.metres_per_count)
    assert estimator.state.theta_dot == pytest.approx(3 * math.tau)


def test_jog_and_calibrate_commands(tmp_path):
    options = ("--fast", "--state-dir", tmp_path, "--set=plant.preset=sensorsini")
    assert "An effort of -0.2 moved the cart by -" in adhdp("jog", *options).stderr
    jammed = adhdp("jog", *options, "--set=plant.rig.cart_jammed=true", status=1)
    assert "did not count both ways" in jammed.stderr
    assert "swings at 6.10 rad/s" in adhdp("calibrate", *options).stderr
    assert json.loads((tmp_path / "calibration/sensorsini.json").read_text())["format"] == 2
    assert not (tmp_path / "checkpoints").exists()
    (tmp_path / "calibration/.partial").mkdir()
    assert "Cannot store the calibration" in adhdp("calibrate", *options, status=1).stderr


def test_eval_blames_a_broken_rig_and_not_the_policy(tmp_path):
    adhdp("run", "--fast", "--seconds=60", "--state-dir", tmp_path, "--set=plant.preset=stepper")
    done = adhdp("eval", "--state-dir", tmp_path, "--set=plant.rig.cart_jammed=true", status=1)
    assert "no score. The cart's encoder" in done.stderr


def test_a_pole_that_stays_in_the_dead_arc_explains_nothing():
    time_s = 0.02 * np.arange(100)
    recording = Recording(time_s, np.sin(time_s), np.full(100, math.nan), np.cos(time_s))
    assert fit_pole(recording).explained == 0


def test_the_jump_of_an_instant_reset_is_not_taken_for_motion(monkeypatch):
    seen, check = [], MotionWatch._check_cart
    monkeypatch.setattr(
        MotionWatch, "_check_cart", lambda *given: seen.append(given[2]) or check(*given)
    )
    # With no effort the cart only coasts, once it has been put down.
    loop = rig_loop("stepper", "plant.reset=instant")
    loop.learner.act = lambda explore: np.zeros(1)
    run(loop, lambda: (loop.progress.trials == 0 and seen.clear()) or loop.progress.falls)
    assert len(seen) > 10
    assert max(map(abs, seen)) < 0.3
