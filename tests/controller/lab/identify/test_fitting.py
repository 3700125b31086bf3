"""Simulated rigs with known parameters: what is reported is right, and the rest is null."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controller.lab.identify.findings import CART, POLE, identify
from controller.lab.identify.twin_rig import count_and_noise
from plant_adapters.errors import InputError
from tests.rig_logs import plain_rig, random_rig, record, steps, truth

HEADLINES = ("top_speed_m_s", "lag_s", "dead_zone", "pole_omega_rad_s")
RIG = plain_rig("pendule-pi").changed(delay_s=0.012, dead_zone=0.03, half_track_m=0.6)
LOG = record(RIG, seconds=10, rate_hz=100)
ROWS = np.arange(len(LOG.time_s))
NOISE = np.random.default_rng(0).uniform(-1, 1, len(ROWS))


def assert_right(findings, rig=RIG, names=HEADLINES, within=0.05):
    true = truth(rig)
    found = {name: (known := findings.known(name)) and known.value for name in names}
    assert found == pytest.approx({name: true[name] for name in names}, rel=within, abs=0.001)


@pytest.mark.parametrize(("seed", "rate_hz"), [(0, 25), (1, 500), (3, 50)])
def test_a_dc_cart_and_its_pole(seed, rate_hz):
    rig = random_rig(seed)
    findings = identify(record(rig, steps(seed), rate_hz=rate_hz))
    assert_right(findings, rig, (*HEADLINES, "delay_s", "drive_m_s2"), within=0.02)
    assert (findings.stepper, findings.motor_sign) == (False, rig.motor_sign * rig.position_sign)


def test_a_stepper_has_a_drive_but_no_top_speed():
    rig = plain_rig("stepper").changed(delay_s=0.03)
    findings = identify(record(rig))
    assert_right(findings, rig, ("drive_m_s2", "delay_s", "dead_zone", "pole_omega_rad_s"))
    assert findings.stepper
    assert {"top_speed_m_s", "lag_s"} <= {*findings.undetermined}


def test_the_sensors_counts_and_noise():
    rig = RIG.changed(angle_noise_rad=0.004)
    findings = identify(record(rig))
    position, angle = count_and_noise(findings.cart_fit), count_and_noise(findings.pole_fit)
    assert position == pytest.approx((rig.cart_count_m, 0))
    assert angle[0] == pytest.approx(math.tau / 4000)
    assert angle[1] == pytest.approx(0.004, rel=0.15)


def changed(**columns):
    return replace(LOG, notes=[], **columns)


def hand_on_the_pole():
    is_held = (LOG.time_s > 3) & (LOG.time_s < 6)
    return changed(angle_rad=np.where(is_held, 3 + 0.1 * np.sin(2 * LOG.time_s), LOG.angle_rad))


FLAWED = {
    "wraps at rest": changed(angle_rad=LOG.angle_rad % math.tau),
    "any zero and sign": changed(angle_rad=2 - LOG.angle_rad, effort=-LOG.effort),
    "jittery stamps": changed(time_s=LOG.time_s + 0.006 * NOISE),
    "batched stamps": changed(time_s=np.ceil(LOG.time_s / 0.016) * 0.016 + ROWS * 1e-8),
    "coarse stamps": changed(time_s=np.floor(LOG.time_s + 0.305)),
    "the clock wraps": changed(time_s=(LOG.time_s + 4290) % 4294.967296),
    "uneven sampling": record(RIG, seconds=10, rate_hz=100, unevenness=0.5),
    "doubled rows": changed().rows(np.repeat(ROWS, 1 + (NOISE > 0.5))),
    "lost rows": changed().rows(NOISE < 0.96),
    "stalls": changed().rows(LOG.time_s % 3 < 1.9),
    "short bursts": changed().rows(LOG.time_s % 0.6 < 0.4),
    "newest first": changed().rows(ROWS[::-1]),
    "shuffled": changed().rows(np.argsort(NOISE)),
    "missing cells": changed(
        effort=np.where(NOISE > 0.97, math.nan, LOG.effort),
        position_m=np.where(abs(NOISE) < 0.05, math.nan, LOG.position_m),
        angle_rad=np.where(NOISE < -0.9, math.nan, LOG.angle_rad),
    ),
    "glitches": changed(
        position_m=LOG.position_m + 999 * (NOISE > 0.98),
        angle_rad=LOG.angle_rad + 3.1 * (NOISE < -0.98),
    ),
    "a hand on the pole": hand_on_the_pole(),
    "the encoder is zeroed again": changed(position_m=LOG.position_m + 0.3 * (LOG.time_s > 4.4)),
}


@pytest.mark.parametrize("flaw", FLAWED)
def test_a_flawed_log_gives_the_same_rig(flaw):
    assert_right(identify(FLAWED[flaw]))


def test_readings_that_begin_late():
    rig = RIG.changed(drag_per_s=13)
    log = record(rig, seconds=10)
    log.position_m[(log.time_s + 1e-6) % 3 < 0.6] = math.nan
    findings = identify(replace(log, angle_rad=log.angle_rad * math.nan))
    assert_right(findings, rig, HEADLINES[:3], within=0.02)
    assert abs(findings.cart_fit.errors).max() < 0.001


def test_commands_logged_a_row_late():
    rig = RIG.changed(delay_s=0.004)
    log = record(rig)
    findings = identify(replace(log, effort=np.roll(log.effort, 1)))
    assert_right(findings, rig)
    assert "a row before" in findings.timeline.log.notes[0]


def test_steps_from_rest_with_nothing_recorded_between_them():
    def command(rig):
        step, within_s = divmod(rig.time_s + 1e-6, 1.5)
        return (0.2 + 0.1 * step) * (-1) ** step * (within_s < 0.8)

    log = record(RIG, command, rate_hz=100)
    assert_right(identify(log.rows(log.effort != 0)))


def test_a_free_swing_shows_only_the_pole():
    findings = identify(record(RIG, lambda rig: 0.0, swing_rad=2.5))
    assert_right(findings, names=("pole_omega_rad_s", "pole_damping_per_s"))
    assert {*CART} <= {*findings.undetermined}


def test_one_size_of_command_cannot_show_the_dead_zone():
    findings = identify(record(RIG, steps(sizes=(0.4,))))
    assert {"dead_zone", "top_speed_m_s"} <= {*findings.undetermined}
    assert_right(findings, names=("pole_omega_rad_s",))


NOTHING_TO_SEE = {
    "a rig at rest": (record(RIG.changed(angle_noise_rad=0.002), lambda rig: 0.0), CART | POLE),
    "a steady cruise": (record(RIG, lambda rig: 0.2, seconds=6).rows(slice(50, None)), CART),
    "an unrelated command": (changed(effort=np.sin(3 * LOG.time_s)), CART),
    "an unsigned command": (changed(effort=abs(LOG.effort)), CART),
    "a command with 0.5 for off": (changed(effort=(LOG.effort + 1) / 2), CART),
    "an angle of noise": (changed(angle_rad=np.cumsum(NOISE) / 100), POLE),
    "degrees read as radians": (changed(angle_rad=np.degrees(LOG.angle_rad)), POLE),
}


@pytest.mark.parametrize("case", NOTHING_TO_SEE)
def test_what_a_log_cannot_show_is_not_reported(case):
    log, names = NOTHING_TO_SEE[case]
    assert {*names} <= {*identify(log).undetermined}


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (changed(time_s=LOG.time_s * 1000), "time's unit"),
        (changed(time_s=LOG.time_s * 0), "hardly advances"),
        (changed(position_m=LOG.position_m * 1000), "position's unit"),
        (changed(position_m=LOG.position_m / 10), "a unit is wrong"),
        (changed(angle_rad=LOG.angle_rad / math.tau), "a unit is wrong"),
        (changed(effort=LOG.effort / 255), "--full-scale"),
        (LOG.rows(slice(10)), "under 30 rows"),
    ],
)
def test_a_wrong_unit_is_refused(log, cause):
    with pytest.raises(InputError, match=cause):
        identify(log)


def odd_log(seed):
    """A piece of the log, with any of its columns spoiled."""
    rng = np.random.default_rng(seed)
    log = changed().rows(slice(None, rng.choice([31, 40, 70, 200]), None))
    rows = len(log.time_s)

    def spoiled(values):
        some = rng.random(rows) < rng.choice([0.05, 0.5, 0.95, 1])
        other = rng.choice([0.0, 0.3, math.nan if values is not log.time_s else 1.0])
        choices = [values] * 3 + [
            np.where(some, other, values),
            np.where(some, NOISE[:rows], values),
        ]
        return choices[rng.integers(len(choices))]

    columns = ("time_s", "effort", "position_m", "angle_rad")
    return replace(log, **{name: spoiled(getattr(log, name)) for name in columns})


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_an_odd_log_gives_finite_values_or_a_message(seed):
    try:
        findings = identify(odd_log(seed))
    except InputError:
        return
    assert np.isfinite([found for name in CART | POLE if (found := findings.known(name))]).all()
