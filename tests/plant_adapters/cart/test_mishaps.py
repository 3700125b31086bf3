"""Mishaps at awkward moments, and settings at the edge of their range."""

import math

import numpy as np
import pytest

from plant_adapters.cart.faults import RigFault
from plant_adapters.cart.resets import Activity
from tests.in_process import run
from tests.plant_adapters.cart.rigs import (
    calibrated,
    change,
    comes_to_rest_clear_of_the_ends,
    every_preset,
    rig_loop,
)

LQR = "learner.kind=lqr"


def alter_readings(loop, alter):
    read = loop.plant.link.read

    async def read_altered():
        alter(reading := await read())
        return reading

    loop.plant.link.read = read_altered


@pytest.mark.parametrize(
    ("frozen", "at_s", "named"),
    [
        (["position"], 0, "cart's encoder"),
        (["position"], 2.4, "cart's encoder"),
        (["position", "angle"], 0, "cart's encoder"),
        (["angle"], 0, "pole does not swing"),
    ],
)
def test_a_dead_sensor_does_not_let_the_nudges_run_a_quick_cart_into_an_end(frozen, at_s, named):
    loop = rig_loop("sensorsini", drive_m_s2=25)

    def freeze():
        if loop.progress.elapsed_s >= at_s:
            change(loop, **{f"{sensor}_frozen": True for sensor in frozen})

    run(loop, freeze)
    assert named in loop.supervisor.fault
    assert loop.progress.elapsed_s < 8
    assert comes_to_rest_clear_of_the_ends(loop.plant.rig)


@pytest.mark.parametrize(
    ("preset", "override"),
    [
        ("sensorsini", "plant.max_slew_per_s=5"),
        ("stepper", "plant.max_slew_per_s=5"),
        ("stepper", "loop.rate_hz=200"),
    ],
)
def test_the_guard_allows_for_the_ticks_that_the_slew_limit_takes(preset, override):
    loop = rig_loop(preset, LQR, "plant.reset=instant", override, pole_share=0)
    rig = loop.plant.rig

    def charge(explore):
        rig.theta = rig.theta_dot = 0.0  # Only the track may end these trials.
        return loop.plant.spec.action_limits * (-1) ** loop.progress.trials

    loop.learner.act = charge
    loop.plant._check_health = lambda *_: None  # It would see through the propped-up pole.
    run(loop, lambda: loop.progress.falls == 3)
    assert (loop.supervisor.fault, rig.end_stop_hits) == (None, 0)


@pytest.mark.parametrize(
    ("field", "fault"),
    [("board_time_s", RigFault.TRIPPED()), ("connection", RigFault.BOARD_RESET())],
    ids=["gap", "reset"],
)
def test_calibration_does_not_go_on_after_a_suspension_or_a_reset_in_one_of_its_halts(field, fault):
    loop = rig_loop("sensorsini")

    def jump(reading):
        setattr(reading, field, getattr(reading, field) + (loop.progress.ticks > 20))

    alter_readings(loop, jump)
    run(loop, lambda: False, most_s=5)
    assert (loop.supervisor.fault, loop.plant.rig.x) == (fault, 0)


def test_every_step_trains_on_a_board_that_rounds_the_effort_to_a_byte():
    loop, disturbed = rig_loop("pendule-pi", LQR, "plant.reset=instant"), []
    drive = loop.plant.link.drive
    loop.plant.link.drive = lambda effort: drive(round(effort * 127) / 127)

    def note():
        if loop.progress.running_trial:
            disturbed.append(loop.latest_sample.disturbed)
        return len(disturbed) == 200

    run(loop, note)
    assert (len(disturbed), sum(disturbed[5:])) == (200, 0)


def test_a_glitch_of_a_switch_does_not_move_the_centre():
    loop, touching_ticks = rig_loop("sensorsini", "learner.kind=adhdp-paper"), []

    def glitch(reading):
        if loop.plant.resets.activity is Activity.HOMING:
            touching_ticks.append(loop.progress.ticks)
            reading.end_switches = (
                (True, False) if len(touching_ticks) == 5 else reading.end_switches
            )

    alter_readings(loop, glitch)
    run(loop, lambda: touching_ticks and loop.plant.resets.is_calibrated)
    assert "An end switch closed 0.1" in loop.supervisor.fault
    assert comes_to_rest_clear_of_the_ends(loop.plant.rig)


@pytest.mark.parametrize("preset", ["sensorsini", "stepper"])
def test_calibration_is_right_though_samples_are_lost(preset):
    loop = rig_loop(preset, "plant.lost_sample_share=0.05")
    truth, found = loop.plant.rig.parameters, calibrated(loop).model
    assert found.drive_m_s2 == pytest.approx(truth.drive_m_s2, rel=0.05)
    assert found.drag_per_s == pytest.approx(truth.drag_per_s, rel=0.05)
    assert found.delay_s < 0.004
    assert abs(loop.plant.resets.estimator.zero.drift_rad) < 0.01


def test_a_reading_half_a_turn_out_at_the_edge_of_a_dead_arc_is_dropped():
    loop, blind_ticks, wrong_after = rig_loop("sensorsini"), [0], []
    rig = loop.plant.rig

    def pass_through_a_dead_arc(reading):
        if abs(math.remainder(rig.theta - 1.6, math.tau)) < 0.35:
            reading.angle_turns = None
            blind_ticks[0] += 1
        elif blind_ticks[0]:
            reading.angle_turns += 0.5
            wrong_after.append(blind_ticks[0])
            blind_ticks[0] = 0

    alter_readings(loop, pass_through_a_dead_arc)
    found = calibrated(loop).model
    assert max(wrong_after) >= 10
    assert found.drag_per_s == pytest.approx(rig.parameters.drag_per_s, rel=0.05)
    assert rig.end_stop_hits == 0


@every_preset
def test_four_times_too_many_counts_a_turn_are_found_out_with_no_hit(preset):
    loop = rig_loop(preset)
    alter_readings(loop, lambda reading: setattr(reading, "angle_turns", reading.angle_turns / 4))
    run(loop, lambda: loop.progress.trials)
    assert loop.supervisor.fault.kind is RigFault.WRONG_LENGTH
    assert comes_to_rest_clear_of_the_ends(loop.plant.rig)


def test_a_start_beside_a_switch_is_no_fault():
    loop = rig_loop("pendule-pi")
    loop.plant.rig.x = 0.003 - loop.plant.rig.parameters.switch_distance_m / 2
    calibrated(loop)


def test_a_noisy_rig_calibrates_at_the_slowest_rate():
    noise = {"position_noise_m": 0.0022, "angle_noise_rad": 0.002}
    found = calibrated(rig_loop("pendule-pi", "loop.rate_hz=20", **noise))
    assert found.metres_per_count == pytest.approx(40e-6, rel=0.02)


def test_a_switch_that_a_crept_belt_lets_the_cart_touch_costs_a_fall_and_moves_the_zero():
    loop = rig_loop("stepper", LQR, "plant.reset=instant")
    rig = loop.plant.rig

    def creep_on(explore):
        rig._slipped_m = min(0.022, rig._slipped_m + 0.0005)
        loop.plant.resets._track._recheck_after_m = math.inf
        rig.theta = rig.theta_dot = 0.0
        return np.array([0.1 - rig.x_dot])

    loop.learner.act = creep_on
    loop.plant._check_health = lambda *_: None  # It would see through the propped-up pole.
    run(loop, lambda: loop.progress.trials == 2)
    assert (loop.supervisor.fault, loop.progress.falls, rig.end_stop_hits) == (None, 1, 0)
    assert loop.plant.resets.estimator.state.x == pytest.approx(rig.x, abs=0.004)


def test_a_switch_that_closes_in_the_middle_of_the_track_is_a_fault():
    loop = rig_loop("stepper", LQR, "plant.reset=instant")
    switches = loop.plant.rig.end_switches
    loop.plant.rig.end_switches = lambda: (False, True) if loop.progress.trials else switches()
    run(loop, lambda: loop.progress.has_balanced_for(0.1))
    assert loop.supervisor.fault.kind is RigFault.ON_A_SWITCH


def test_a_delay_past_the_learners_history_is_reported(caplog):
    calibrated(rig_loop("stepper", delay_s=0.07))
    assert "learner.history_s is at least 0.07" in caplog.text
