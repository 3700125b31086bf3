import contextlib
import marshal
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plant_adapters.transport.serial.guardian import lifetime_s
from plant_adapters.transport.serial.guardian_process import ARM, DRIVE, HALT, Guard
from tests.host_stalls import no_excuse
from tests.plant_adapters.serial import driving
from tests.plant_adapters.serial.driving import DIALECTS, WEAK, opened, virtual_rig, wait_for_stop
from tests.virtual_rig import VirtualRig

LIFETIME_NS = 60


class Motor:
    """Stands in for the Writer."""

    is_on = is_blocked = False

    due_ns = None

    def command(self, frames, moves):
        self.is_on |= moves

    def stop(self, urgently):
        self.is_on = False

    def arm(self, frames):
        pass

    def catch_up(self):
        pass


def order(kind, sent_ns, arming=1):
    return marshal.dumps((kind, arming, sent_ns + LIFETIME_NS, kind == DRIVE, []))


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([ARM, DRIVE, DRIVE, DRIVE, HALT, None]),
            st.sampled_from([1, 20, 59, 60, 500]),
            st.sampled_from([0, 0, 10, 60]),
        )
    )
)
def test_the_motor_is_on_only_through_an_unbroken_chain_of_live_commands(steps):
    motor, now_ns, alive_until_ns, should_run = Motor(), 0, 0, False
    guard = Guard(motor)
    for kind, wait_ns, age_ns in steps:
        now_ns += wait_ns
        should_run &= now_ns < alive_until_ns
        if kind is None:
            guard.watch(now_ns)
        else:
            guard.obey(order(kind, now_ns - age_ns), now_ns)
        if kind == HALT:
            alive_until_ns = 0
        elif kind == ARM or (kind == DRIVE and now_ns < alive_until_ns):
            alive_until_ns = now_ns - age_ns + LIFETIME_NS
        should_run = (should_run or kind == DRIVE) and now_ns < alive_until_ns
        assert motor.is_on == should_run
        assert not motor.is_on or guard.wake_ns == alive_until_ns


def test_a_full_port_trips_it():
    guard = Guard(motor := Motor())
    guard.obey(order(ARM, 0, arming=7), 0)
    motor.is_blocked = True
    guard.obey(order(DRIVE, 1, arming=7), 1)
    assert (guard.tripped, motor.is_on) == (7, False)


@pytest.mark.parametrize("rate_hz", [20, 30, 50, 200])
def test_a_command_outlives_a_tick_but_not_three_or_a_tenth_of_a_second(rate_hz):
    assert 1.4 / rate_hz < lifetime_s(1 / rate_hz) < min(3 / rate_hz, 0.08)


def locked_kb(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmLck:")[2].split()[0])


@contextlib.contextmanager
def controller_of(rig, dialect):
    command = [sys.executable, "-m", driving.__name__, rig.link, dialect]
    root = Path(__file__).parents[3]
    with subprocess.Popen(
        command, cwd=root, stdout=subprocess.PIPE, text=True, process_group=0
    ) as process:
        try:
            assert process.stdout.readline() == "driving\n"
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_suspending_the_controller_stops_the_motor_and_resuming_does_not_start_it(
    tmp_path, dialect
):
    with VirtualRig(tmp_path, dialect) as rig, controller_of(rig, dialect) as controller:
        os.killpg(controller.pid, signal.SIGSTOP)
        stopped = wait_for_stop(rig)
        controller.send_signal(signal.SIGCONT)
        with no_excuse():
            assert controller.stdout.readline() == "tripped\n"
            assert rig.report()["stopped_s"] == stopped["stopped_s"]


def test_when_the_controller_is_killed_the_guardian_stops_the_motor_and_leaves(tmp_path):
    with VirtualRig(tmp_path, "sensorsini") as rig, controller_of(rig, "sensorsini") as controller:
        os.killpg(controller.pid, signal.SIGKILL)
        wait_for_stop(rig)
        rig.wait_for(lambda report: not report["port_open"])


async def test_a_guardian_that_dies_or_hangs_is_a_fault_and_is_replaced_disarmed(tmp_path):
    async with virtual_rig(tmp_path, "sensorsini") as rig, opened(rig.link, "sensorsini") as driver:
        for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP):
            before = await driver.start_motor()
            guardian = driver.link.line.outlet.process
            guardian.send_signal(number)
            await driver.fault("guardian", WEAK)
            wait_for_stop(rig)
            later = await driver.readings(5, WEAK)
            assert {(each.armed, each.connection) for each in later} == {(False, before.connection)}
            assert guardian.returncode is not None
        await driver.start_motor()


async def test_the_guardian_ignores_the_terminal_and_stops_on_sigterm(tmp_path, monkeypatch):
    # Commands outlast the test, so only the signal can stop the motor.
    monkeypatch.setattr("plant_adapters.transport.serial.guardian.lifetime_s", lambda _: 600)
    async with virtual_rig(tmp_path, "sensorsini") as rig, opened(rig.link, "sensorsini") as driver:
        guardian = driver.link.line.outlet.process
        assert os.getsid(guardian.pid) == guardian.pid
        assert locked_kb(guardian.pid) > 0
        for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTSTP):
            guardian.send_signal(number)
        await driver.start_motor()
        assert driver.link.line.outlet.process is guardian
        guardian.terminate()
        assert guardian.wait(30) == 0
        wait_for_stop(rig)
