"""The cart on rigs with the traits of real ones, judged by the physics' own truth."""

import copy
import logging
import math
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.runtime.records import Listener
from plant_adapters.cart.outliers import OutlierGate
from plant_adapters.cart.resets import Activity
from sim.rig_parameters import PRESETS
from tests.benchmarks.random_rigs import random_rig
from tests.in_process import armed_loop, balances, run
from tests.plant_adapters.cart.rigs import calibrated, change, rig_loop

LQR = "learner.kind=lqr"


def angle_error_rad(loop):
    error = loop.plant.resets.estimator.state.theta - loop.plant.rig.theta
    return abs(math.remainder(error, math.tau))


@pytest.mark.parametrize("seed", range(6))
def test_a_rig_with_every_trait_is_calibrated_and_balanced(seed):
    preset, traits = random_rig(seed, tuple(PRESETS))
    reset = ("swing-up", "manual")[seed % 2]
    loop = armed_loop(f"plant.preset={preset}", f"plant.reset={reset}", LQR, *traits, seed=seed)
    assert balances(loop, 5), loop.supervisor.fault
    assert loop.plant.rig.end_stop_hits == 0


def test_the_first_nudges_do_not_walk_a_coasting_cart_down_a_short_tilted_track():
    preset, traits = random_rig(939, tuple(PRESETS))
    loop = armed_loop(f"plant.preset={preset}", LQR, *traits, seed=939)
    run(loop, lambda: loop.plant.resets.estimator.calibration is not None)
    assert (loop.supervisor.fault, loop.plant.rig.end_stop_hits) == (None, 0)


@pytest.mark.parametrize("share", [0.0, 0.1, 0.3])
@pytest.mark.parametrize(("at_zero", "halted"), [(True, False), (True, True), (False, True)])
def test_calibration_tells_the_drag_from_how_the_cart_stops(share, at_zero, halted):
    traits = {"pole_share": share, "coasts": at_zero, "coasts_when_halted": halted}
    found = calibrated(rig_loop("sensorsini", **traits))
    assert found.model.drag_per_s == pytest.approx(13.05, rel=0.05)
    assert found.model.pole_share == pytest.approx(share, abs=0.01)
    assert found.model.coasts == at_zero
    assert found.stop.distance_m(0.5) == pytest.approx(0.139 if halted else 0.027, rel=0.1)


def test_a_stop_that_does_not_stop_is_refused_before_the_cart_goes_fast():
    loop = rig_loop("stepper")
    rig = loop.plant.rig
    rig.halt = lambda: rig.drive(0.0)
    run(loop, lambda: loop.progress.trials)
    assert "A stop hardly slows the cart" in loop.supervisor.fault
    assert (rig.end_stop_hits, abs(rig.x_dot) < 0.05) == (0, True)


@pytest.mark.parametrize(
    "traits",
    [{"pole_share": 0.3, "delay_s": 0.04}, {"pole_share": 0.1, "coasts_when_halted": True}],
    ids=str,
)
def test_a_host_that_dies_in_a_swing_or_a_fall_leaves_the_cart_short_of_the_end(traits):
    loop, hits = rig_loop("sensorsini", "learner.kind=adhdp-paper", **traits), []

    def die_in_a_copy():
        if loop.plant.resets.is_calibrated and loop.progress.ticks % 5 == 0:
            twin = copy.deepcopy(loop.plant.rig)
            twin.advance(0.06 * (loop.progress.ticks % 2))
            twin.halt()
            twin.advance(2.5)
            hits.append(twin.end_stop_hits)
        return loop.progress.falls == 2

    run(loop, die_in_a_copy)
    assert (loop.progress.falls, len(hits) > 50, sum(hits)) == (2, True, 0)


def self_homing(stated_m):
    """The rig is 0.396 m long, and its board reports no switches."""
    loop = rig_loop("sensorsini", half_track_m=stated_m / 2 + 0.015)
    change(loop, half_track_m=0.198)
    link = loop.plant.link
    link.board = replace(link.board, homes_itself=True, metres_per_count=95e-6)
    link.home, loop.plant.rig.end_switches = lambda: None, lambda: (False, False)
    return loop


def test_a_stated_length_that_is_too_long_is_found_out_at_a_crawl():
    run(loop := self_homing(0.8), lambda: False)
    assert "seems to be 0.39" in loop.supervisor.fault
    assert "track_length_m is 0.8" in loop.supervisor.fault
    assert 0 < loop.plant.rig.hardest_hit_m_s < 0.09


def test_a_right_length_is_verified_with_no_touch():
    calibrated(loop := self_homing(0.396))
    assert loop.plant.rig.end_stop_hits == 0


def test_a_switch_that_never_closes_ends_in_one_gentle_touch():
    loop = rig_loop("sensorsini")
    loop.plant.rig.end_switches = lambda: (False, False)
    run(loop, lambda: False)
    assert "stalled before it found an end switch" in loop.supervisor.fault
    assert loop.plant.rig.hardest_hit_m_s < 0.11


@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_pole_that_a_person_lets_go_of_is_learned_from(seed):
    loop = rig_loop("sensorsini", "plant.reset=manual", seed=seed, angle_noise_rad=0.005)
    run(loop, lambda: loop.progress.total_updates == 100, most_s=120)
    assert loop.progress.total_updates == 100


@pytest.mark.parametrize("reset", ["swing-up", "manual"])
def test_lost_counts_are_followed_and_named(reset, caplog):
    loop = rig_loop("sensorsini", LQR, f"plant.reset={reset}", lost_angle_share=0.01)
    assert balances(loop, 10)
    assert loop.plant.rig.lost_angle_counts > 50
    assert angle_error_rad(loop) < 0.004
    assert "re-zeroed. Its encoder is losing counts" in caplog.text


@pytest.mark.parametrize("reset", ["swing-up", "manual"])
def test_a_hub_that_slips_costs_one_fall(reset):
    loop = rig_loop("sensorsini", LQR, f"plant.reset={reset}")
    rig = loop.plant.rig

    def slip_once_balanced():
        if loop.progress.has_balanced_for(2):
            rig._lost_rad = 0.3
        return loop.progress.trials == 2

    run(loop, slip_once_balanced)
    assert (loop.supervisor.fault, loop.progress.falls) == (None, 1)
    assert angle_error_rad(loop) < 0.02


def test_a_sound_sensor_is_never_blamed(caplog):
    assert balances(rig_loop("sensorsini", angle_offset_rad=0.035), 20)
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_creeping_belt_is_zeroed_again_between_trials(caplog):
    loop = rig_loop("sensorsini", "learner.kind=adhdp-paper", belt_creep=0.01)
    run(loop, lambda: loop.progress.falls == 12 and loop.plant.resets.is_swinging)
    rig = loop.plant.rig
    assert rig.x - rig.sensed_position_m() > 0.025
    assert abs(loop.plant.resets.estimator.state.x - rig.x) < 0.016
    assert (loop.supervisor.fault, "The cart's zero had crept" in caplog.text) == (None, True)


def test_no_spike_reaches_the_learner_or_ends_a_trial():
    loop, errors_rad = rig_loop("sensorsini", LQR, spike_rate_per_s=1.0), []
    observe = loop.learner.observe
    loop.learner.observe = lambda sample: (
        errors_rad.append(angle_error_rad(loop)),
        observe(sample),
    )
    assert balances(loop, 20)
    assert loop.plant.resets.estimator.outliers > 30
    assert (loop.progress.trials, max(errors_rad) < 0.02) == (1, True)


@pytest.mark.parametrize("sensor", ["position", "angle"])
def test_a_sensor_that_stays_wild_is_a_fault_that_names_it(sensor):
    loop = rig_loop("sensorsini", LQR)
    rig = loop.plant.rig

    def go_wild():
        if loop.progress.has_balanced_for(1):
            setattr(rig, f"{sensor}_counts", lambda: rig.random.randrange(-30_000, 30_000))

    run(loop, go_wild)
    assert f"{'cart' if sensor == 'position' else 'pole'}'s sensor keeps" in loop.supervisor.fault
    assert rig.end_stop_hits == 0


@given(st.floats(-5, 5), st.floats(-90, 90), st.sets(st.integers(1, 9)), st.floats(0.3, 3))
def test_the_gate_drops_just_the_spikes_from_any_possible_motion(speed, acceleration, at, size):
    gate, spiked = OutlierGate(0.02, math.tau), {3 * tick for tick in at}
    gate.allow(100, noise=0.0)
    for tick in range(30):
        time_s = 0.02 * tick
        angle = speed * time_s + acceleration * time_s**2 / 2 + size * (tick in spiked)
        assert gate.admits(time_s, angle % math.tau) == (tick not in spiked)


def test_the_gate_believes_a_jump_that_lasts():
    gate = OutlierGate(0.02)
    gate.allow(100, noise=0.0)
    admitted = [gate.admits(0.02 * tick, float(tick >= 3)) for tick in range(7)]
    assert admitted == [True] * 3 + [False] * 2 + [True] * 2


@pytest.mark.parametrize(("override", "step"), [(LQR, 0.5), ("plant.max_slew_per_s=10", 0.2)])
def test_commands_are_slew_limited_and_the_learner_is_told(override, step):
    loop, sent, applied = rig_loop("stepper", override), [], []
    rig, drive, halt = loop.plant.rig, loop.plant.rig.drive, loop.plant.rig.halt
    rig.drive = lambda effort: (sent.append(effort), drive(effort))
    rig.halt = lambda: (sent.extend([math.nan, 0.0]), halt())
    loop.learner.act = lambda explore: loop.plant.spec.action_limits * (-1) ** loop.progress.ticks

    class Recorder(Listener):
        def on_tick(self, tick):
            if tick.appraisal:
                applied.append(tick.applied.item())

    loop.listeners.append(Recorder())
    run(loop, lambda: loop.progress.falls)
    steps = [abs(after - before) for before, after in pairwise(sent)]
    assert max(size for size in steps if not math.isnan(size)) == pytest.approx(step)
    assert 0 < max(map(abs, applied)) < 0.9


def test_each_sample_names_the_present_step():
    loop, steps = rig_loop("sensorsini", LQR), {}
    run(loop, lambda: steps.setdefault(loop.plant.resets.activity) or loop.progress.trials)
    assert list(steps) == [None, Activity.CALIBRATING, Activity.SWINGING_UP, Activity.CATCHING]


def test_lost_counts_are_followed_through_whole_turns():
    loop = rig_loop("sensorsini", LQR, lost_angle_share=0.01)
    assert balances(loop, 5)
    loop.stop()
    rig = loop.plant.rig
    change(loop, pole_share=0)
    start_rad, rig.theta_dot = rig.theta, 6.0
    run(loop, lambda: rig.theta > start_rad + 4 * math.tau, most_s=loop.progress.elapsed_s + 5)
    assert rig.theta > start_rad + 4 * math.tau
    assert angle_error_rad(loop) < 0.03


@pytest.mark.parametrize("seed", [1087, 3018], ids=["slow motor", "short track"])
def test_a_heavy_pole_that_is_slow_to_rise_is_pumped_harder(seed):
    preset, traits = random_rig(seed, tuple(PRESETS))
    loop = armed_loop(f"plant.preset={preset}", LQR, *traits, seed=seed)
    assert balances(loop, 1), loop.supervisor.fault
    assert loop.plant.rig.end_stop_hits == 0
