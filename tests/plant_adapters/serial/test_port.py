import contextlib
import os
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from serial.tools.list_ports_common import ListPortInfo

from plant_adapters.transport.serial import brltty, port
from plant_adapters.transport.serial.errors import ContactError
from tests.plant_adapters.serial.driving import link_to, opened, virtual_rig

NOBODY, OTHER_GROUP = 65534, 20
OPEN_AS_A_PLAIN_USER = f"""
import os, sys
from plant_adapters.transport.serial.port import ContactError, Port
if os.geteuid() == 0:
    os.setgroups([]), os.setgid({NOBODY}), os.setuid({NOBODY})
try:
    Port(sys.argv[1], 500000).open()
except ContactError as error:
    print(error.stage, error)
"""


@pytest.fixture
def new_terminal():
    with contextlib.ExitStack() as stack:

        def new():
            for fd in (ends := os.openpty()):
                stack.callback(os.close, fd)
            return os.ttyname(ends[1])

        yield new


@pytest.fixture
def usb(monkeypatch, tmp_path):
    """The serial number of each device that is plugged in."""
    devices = {}

    def comports():
        for device, serial_number in devices.items():
            info = ListPortInfo(device)
            info.vid, info.serial_number, info.description = 0x2341, serial_number, "Uno"
            yield info

    monkeypatch.setattr(port, "comports", comports)
    monkeypatch.setattr(port, "BY_ID", tmp_path)
    monkeypatch.setattr(brltty, "ROOT", tmp_path)
    return devices


def name_opened(serial_port):
    with serial_port.open() as handle:
        return os.ttyname(handle.fileno())


async def test_a_missing_port_lists_those_present_by_stable_paths(usb, tmp_path, new_terminal):
    with pytest.raises(ContactError, match=r"no such port.*No serial ports are present"):
        await link_to(tmp_path / "none").open()
    first, second = sorted([new_terminal(), new_terminal()])
    usb.update({first: "A", second: "B"})
    (tmp_path / "usb-Uno-A").symlink_to(first)
    lines = [f"{tmp_path}/usb-Uno-A ({first}, Uno)", f"{second} (Uno)"]
    assert port.describe_ports() == lines
    with pytest.raises(ContactError) as raised:
        await link_to(tmp_path / "none").open()
    assert all(line in str(raised.value) for line in lines)


async def test_a_file_that_is_no_port_is_refused_untouched(tmp_path):
    (path := tmp_path / "notes").write_text("mine")
    for wrong in (path, tmp_path):
        with pytest.raises(ContactError, match="does not work as a serial port"):
            await link_to(wrong).open()
    assert path.read_text() == "mine"


def test_a_board_is_followed_by_its_serial_number_and_a_stranger_left_alone(usb, new_terminal):
    old, new = new_terminal(), new_terminal()
    usb[old] = "ours"
    serial_port = port.Port(old, 500_000)
    assert name_opened(serial_port) == old
    usb[old] = "a stranger's"
    with pytest.raises(ContactError, match="no such port"):
        serial_port.open()
    usb[new] = "ours"
    assert name_opened(serial_port) == new


def test_a_board_is_followed_by_its_stable_path(usb, tmp_path, new_terminal):
    old, new = new_terminal(), new_terminal()
    (stable := tmp_path / "usb-CH340").symlink_to(old)
    serial_port = port.Port(old, 500_000)
    assert name_opened(serial_port) == old
    stable.unlink()
    stable.symlink_to(new)
    assert name_opened(serial_port) == new


def test_no_permission_says_how_to_get_it(new_terminal):
    terminal = Path(new_terminal())
    if is_root := os.geteuid() == 0:
        os.chown(terminal, 0, OTHER_GROUP)
    terminal.chmod(0o660 if is_root else 0)
    command = [sys.executable, "-c", OPEN_AS_A_PLAIN_USER, terminal]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert said.startswith(f"permissions {terminal}: permission denied.")
    assert ("sudo usermod -aG" if is_root else "chmod u+rw") in said


async def test_a_second_controller_is_refused_and_disturbs_nothing(tmp_path):
    async with virtual_rig(tmp_path, faults=["deaf 0.1"]) as rig, opened(rig.link) as first:
        before = await first.reading()
        fd = first.link.line._fd
        speeds = termios.tcgetattr(fd)
        with pytest.raises(ContactError, match=rf"in use by another program \(pid {os.getpid()}\)"):
            await link_to(rig.link, "sensorsini").open()
        assert termios.tcgetattr(fd) == speeds
        assert (await first.start_motor()).connection == before.connection
