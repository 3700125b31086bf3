"""Mishaps at awkward moments, and settings at the edge of their range."""

import pytest

from plant_adapters.cart.faults import RigFault
from plant_adapters.cart.resets import Activity
from tests.in_process import run
from tests.plant_adapters.cart.rigs import change, comes_to_rest_clear_of_the_ends, rig_loop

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
