"""Boards that a lab already has: no end switches, no clock, or a command that means a speed."""

import math

import pytest

from plant_adapters.cart.events import CalibrationEvent
from plant_adapters.cart.faults import RigFault
from plant_adapters.events import kind_of, listening
from tests.in_process import run
from tests.plant_adapters.cart.rigs import (
    calibrated,
    change,
    comes_to_rest_clear_of_the_ends,
    rig_loop,
)

SPEED_SOURCE = {
    "drive_m_s2": 100,
    "drag_per_s": 100,
    "friction_m_s2": 0,
    "pole_share": 0,
    "coasts": False,
}
COMMANDS = {
    "effort": ("sensorsini", "swing-up", {}),
    "acceleration": ("stepper", "manual", {}),
    "speed": ("sensorsini", "swing-up", SPEED_SOURCE | {"ramp_m_s2": 3}),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_with_no_switches_and_no_clock_it_learns_within_its_travel_about_the_start(command):
    preset, reset, traits = COMMANDS[command]
    options = f"plant.reset={reset}", "plant.clock_jitter_s=0.002"
    loop, places_m = rig_loop(preset, *options, has_switches=False, **traits), []
    rig = loop.plant.rig
    travel_m = 2 * rig.parameters.half_track_m
    change(loop, half_track_m=5)
    rig.x = 1.0
    run(loop, lambda: places_m.append(rig.x) or loop.progress.has_balanced_for(5))
    assert loop.progress.has_balanced_for(5), loop.supervisor.fault
    assert max(abs(place_m - 1.0) for place_m in places_m) < travel_m / 2
    assert loop.plant.resets.estimator.state.x == pytest.approx(rig.x - 1.0, abs=0.001)


def test_a_ramp_is_measured_and_the_stop_allows_for_it():
    found = calibrated(rig_loop("sensorsini", ramp_m_s2=4, **SPEED_SOURCE))
    assert found.model.ramp_m_s2 == pytest.approx(4, rel=0.05)
    assert found.stop.distance_m(1.0) == pytest.approx(1 / 8, rel=0.1)


def test_calibrating_again_keeps_the_soft_limits_and_a_cart_outside_them_is_not_driven():
    loop = rig_loop("sensorsini", "learner.kind=lqr", has_switches=False)
    rig = loop.plant.rig
    calibrated(loop)
    change(loop, half_track_m=5)
    loop.plant.resets.distrust()

    def push_by_hand():
        rig.x, rig.x_dot = rig.x + 0.002, 0.0
        return rig.x > 0.25

    run(loop, push_by_hand)
    loop.arm()
    run(loop, lambda: False, most_s=60)
    assert kind_of(loop.supervisor.fault) is RigFault.PAST_SOFT_LIMIT
    assert rig.x == pytest.approx(0.25, abs=0.01)


def test_a_cart_that_runs_off_under_the_first_nudges_is_stopped_short_of_its_end():
    loop = rig_loop("sensorsini", has_switches=False)
    rig, drive = loop.plant.rig, loop.plant.rig.drive
    rig.drive = lambda effort: drive((effort + 1) / 4)
    run(loop, lambda: False, most_s=20)
    assert kind_of(loop.supervisor.fault) is RigFault.RAN_AWAY
    assert comes_to_rest_clear_of_the_ends(rig)


@pytest.mark.parametrize(("sensor", "jump"), [("position_m", 0.04), ("angle_rad", math.pi)])
def test_counts_that_restart_with_no_pause_stop_the_cart_and_void_its_travel(sensor, jump):
    loop = rig_loop("sensorsini", "learner.kind=lqr", has_switches=False)
    rig, sensed = loop.plant.rig, getattr(loop.plant.rig, f"sensed_{sensor}")

    def restart_once_balanced():
        if loop.progress.has_balanced_for(1):
            setattr(rig, f"sensed_{sensor}", lambda: sensed() + jump)

    run(loop, restart_once_balanced, most_s=60)
    assert kind_of(loop.supervisor.fault) is RigFault.COUNTS_JUMPED
    assert loop.plant.resets.estimator.soft_limits is None


def test_a_board_that_restarts_its_counts_asks_for_the_cart_to_be_centred():
    loop, events = rig_loop("sensorsini", has_switches=False), []
    run(loop, lambda: loop.progress.ticks == 5)
    with listening(events.append):
        loop.plant.resets.forget()
    assert [event.kind for event in events] == [CalibrationEvent.SOFT_LIMITS_LOST]
