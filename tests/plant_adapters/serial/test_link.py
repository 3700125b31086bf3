"""The link against the virtual rig, over a pty."""

import asyncio
import contextlib
import itertools
import math
import os
import tracemalloc
from pathlib import Path

import pytest

from plant_adapters.cart.serial import handshake, link
from plant_adapters.errors import AdhdpError
from tests.host_stalls import no_excuse
from tests.plant_adapters.serial.driving import (
    DIALECTS,
    WEAK,
    is_reading,
    link_to,
    opened,
    virtual_rig,
    wait_for_stop,
)
from tests.virtual_rig import VirtualRig

both = pytest.mark.parametrize("dialect", DIALECTS)


def open_terminals():
    names = []
    for fd in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            names.append(str(fd.readlink()))
    return [name for name in names if name.startswith("/dev/pts/")]


async def assert_back_and_disarmed(driver, rig, before):
    await driver.until(lambda got: is_reading(got) and got.connection > before.connection, WEAK)
    assert not any(each.armed or each.effort for each in await driver.readings(5, WEAK))
    with no_excuse():
        assert not rig.report()["driven"]
    await driver.start_motor()


@both
async def test_the_motor_runs_only_between_arm_and_halt(tmp_path, dialect):
    with VirtualRig(tmp_path, dialect) as rig:
        async with opened(rig.link, dialect) as driver:
            driver.link.home()
            assert not any(each.armed for each in await driver.readings(5, effort=0.5))
            with no_excuse():
                assert not rig.report()["ever_driven"]
            for stop in (driver.link.halt, lambda: driver.link.drive(math.nan)):
                await driver.start_motor(-WEAK)
                stop()
                assert not any(each.armed for each in await driver.readings(5, WEAK))
                wait_for_stop(rig)
            await driver.start_motor()
        rig.wait_for(lambda report: not (report["driven"] or report["port_open"]))


async def test_a_board_that_is_deaf_for_three_seconds_is_waited_for(tmp_path):
    async with (
        virtual_rig(tmp_path, faults=["deaf 3", "junk on"]) as rig,
        opened(rig.link) as driver,
    ):
        assert (await driver.start_motor()).connection == 0


@both
@pytest.mark.parametrize("trouble", ["junk on", "batch 16"])
async def test_junk_and_batching_spoil_no_reading(tmp_path, dialect, trouble):
    async with (
        virtual_rig(tmp_path, dialect, faults=[trouble]) as rig,
        opened(rig.link, dialect) as driver,
    ):
        await driver.start_motor()
        readings = await driver.readings(12, WEAK)
    for before, after in itertools.pairwise(readings):
        step_s = after.board_time_s - before.board_time_s
        assert step_s == pytest.approx(0.02 * (after.skipped + 1), abs=1e-4)
        assert (after.position_counts, after.connection) == (0, 0)


@both
async def test_the_wrong_baud_rate_is_named_and_memory_stays_flat(tmp_path, dialect, monkeypatch):
    monkeypatch.setattr(handshake, "ANSWER_TIMEOUT_S", 0.7)
    with VirtualRig(tmp_path, dialect, faults=["garbage on"]) as rig:
        serial_link = link_to(rig.link, dialect)
        message = f'sent \\d+ bytes.*{serial_link.port.baud} baud, dialect "{dialect}"'
        with pytest.raises(AdhdpError, match=message):
            await serial_link.open()
        with no_excuse():
            assert not rig.report()["ever_driven"]
    tracemalloc.start()
    for _ in range(500):
        serial_link.dialect.receive(os.urandom(2000))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 100_000


async def test_a_board_at_another_rate_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(handshake, "LONGEST_TIMING_S", 0.5)
    refused = pytest.raises(AdhdpError, match=r"loop\.rate_hz is 50")
    with VirtualRig(tmp_path, faults=["drift -40"]) as rig, refused:
        await link_to(rig.link).open()


@both
async def test_after_a_backlog_the_newest_sample_wins(tmp_path, dialect, monkeypatch):
    monkeypatch.setattr(link, "PRESUMED_RESET_NS", 30e9)
    async with virtual_rig(tmp_path, dialect) as rig, opened(rig.link, dialect) as driver:
        before = await driver.start_motor()
        rig.send("backlog 500")
        await driver.fault("stopped sending", WEAK)
        after = await driver.reading(WEAK)
        assert after.skipped >= 10
        assert after.board_time_s - before.board_time_s > 0.2
        assert (after.armed, after.connection) == (False, before.connection)
        wait_for_stop(rig)


@both
async def test_unplugging_is_a_fault_until_the_port_returns_under_a_new_name(tmp_path, dialect):
    held_before = open_terminals()
    async with virtual_rig(tmp_path, dialect) as rig, opened(rig.link, dialect) as driver:
        before = await driver.start_motor()
        with os.fdopen(os.open(rig.link, os.O_NOCTTY), "rb"):
            old_name = rig.link.resolve()  # Held open, so that the name cannot be used again.
            rig.send("unplug")
            driver.link.drive(WEAK)
            assert str(rig.link) in await driver.fault("port has gone", WEAK)
            await driver.until(lambda _: len(open_terminals()) == len(held_before) + 1, WEAK)
            driver.link.arm()
            assert "port has gone" in (await driver.until(lambda _: True)).fault
            rig.send("replug")
            assert rig.link.resolve() != old_name
        await assert_back_and_disarmed(driver, rig, before)
    assert open_terminals() == held_before


async def test_closing_while_reconnecting_leaves_nothing_behind(tmp_path):
    held_before = open_terminals()
    async with virtual_rig(tmp_path, "sensorsini") as rig, opened(rig.link, "sensorsini") as driver:
        rig.send("unplug")
        await driver.fault("port has gone")
        await driver.link.close()
        assert asyncio.all_tasks() == {asyncio.current_task()}
        assert open_terminals() == held_before


@pytest.mark.parametrize(
    ("dialect", "fault"), [("native", "has reset"), ("sensorsini", "stopped sending")]
)
async def test_a_board_reset_is_a_fault_and_a_new_connection(tmp_path, dialect, fault):
    async with virtual_rig(tmp_path, dialect) as rig, opened(rig.link, dialect) as driver:
        before = await driver.start_motor()
        rig.send("reset")
        await driver.fault(fault, WEAK)
        await assert_back_and_disarmed(driver, rig, before)


@both
async def test_counters_and_clocks_wrap_unnoticed(tmp_path, dialect):
    with VirtualRig(tmp_path, dialect) as rig:
        rig.send("wrap 0.8")
        async with opened(rig.link, dialect) as driver:
            first = await driver.start_motor()
            rig.send("place 0.05")
            last = (await driver.readings(40, WEAK, arming=True))[-1]
    assert 0.75 < last.board_time_s - first.board_time_s < 60
    assert last.position_counts - first.position_counts == pytest.approx(526, abs=2)
    assert last.connection == 0


async def test_a_native_board_that_stops_reading_disarms_and_never_blocks_a_write(tmp_path):
    async with virtual_rig(tmp_path) as rig, opened(rig.link) as driver:
        await driver.start_motor()
        rig.send("reading off")
        await driver.until(lambda got: is_reading(got) and not got.armed, WEAK)

        def is_full(got):
            for _ in range(2000):
                driver.link.halt()
            return "stopped reading" in (getattr(got, "fault", None) or "")

        await driver.until(is_full)
        rig.send("reading on")
        assert not (await driver.reading()).armed
        await driver.start_motor()


async def test_a_sensorsini_board_that_stops_reading_is_a_fault_while_its_motor_runs(tmp_path):
    async with virtual_rig(tmp_path, "sensorsini") as rig, opened(rig.link, "sensorsini") as driver:
        for _ in range(20):
            await driver.start_motor()
            rig.send("reading off")
            if rig.report()["driven"]:
                break
            rig.send("reading on")
        assert "Cut the motor's power" in await driver.fault("stopped reading", -WEAK)
        rig.send("reading on")
        assert not (
            await driver.until(lambda got: is_reading(got) and got.effort == 0, -WEAK)
        ).armed


async def start_homing(driver, rig):
    def is_homing(got):
        driver.link.home()
        return not is_reading(got) and rig.report()["homing"]

    await driver.until(is_homing, effort=0, arming=True)


async def test_homing_is_silence_without_a_fault_and_then_counts_from_the_centre(tmp_path):
    def is_over(got):
        assert is_reading(got) or got.fault is None
        return is_reading(got)

    async with (
        virtual_rig(tmp_path, "sensorsini", motor_sign=-1, half_track_m=0.1) as rig,
        opened(rig.link, "sensorsini") as driver,
    ):
        rig.send("place 0.05")
        before = await driver.reading()
        await start_homing(driver, rig)
        after = await driver.until(is_over, effort=0)
        assert abs(after.position_counts) < 60
        assert abs(rig.report()["x"]) < 0.01
        assert after.board_time_s > before.board_time_s
        assert after.connection == before.connection


async def test_homing_that_takes_too_long_is_a_fault(tmp_path, monkeypatch):
    async with virtual_rig(tmp_path, "sensorsini") as rig, opened(rig.link, "sensorsini") as driver:
        await start_homing(driver, rig)
        monkeypatch.setattr(link, "HOMING_TIMEOUT_NS", 0)
        assert "end to end" in await driver.fault("did not finish homing", effort=0)
