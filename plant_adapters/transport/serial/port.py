"""Finds, opens and configures serial ports, and says why one will not open."""

import errno
import grp
import os
import pwd
import stat
import termios
from contextlib import suppress
from pathlib import Path

import serial
from serial.tools.list_ports import comports

from plant_adapters.transport.serial import brltty
from plant_adapters.transport.serial.errors import ContactError, Stage

BY_ID = Path("/dev/serial/by-id")


def describe_ports() -> list[str]:
    """One line for each serial port present, and for each USB bridge that should have one."""
    return _list_ports() + brltty.describe_portless_bridges()


def _list_ports() -> list[str]:
    """Each line starts with the best path to put in a config."""
    lines = []
    for port in sorted(comports(), key=lambda port: (port.vid is None, port.device)):
        stable = _by_id_path(port.device)
        details = [port.device] if stable else []
        if port.description != "n/a":
            details.append(port.description)
        lines.append(f"{stable or port.device} ({', '.join(details)})" if details else port.device)
    return lines


class Port:
    """Once opened, it is known by its USB identity, since it may come back under another name."""

    def __init__(self, path: str, baud: int) -> None:
        self.path = path
        self.baud = baud
        self._stable_path: str | None = None
        self._usb_identity: tuple[object, ...] | None = None

    def open(self) -> serial.Serial:
        """The handle's descriptor does not block, but this call may, for a USB transfer."""
        path = self._locate()
        try:
            # pyserial takes the lock before it touches the speed, DTR or the buffers, so a second
            # controller leaves the first alone. The timeout sets VMIN to 1: then an empty read
            # means that the port has gone, and never that it is idle.
            handle = serial.Serial(path, self.baud, exclusive=True, inter_byte_timeout=0)
        except (OSError, termios.error, ValueError) as error:
            raise self._explain(path, error) from error
        with suppress(ValueError):  # Only some USB bridges have the mode.
            handle.set_low_latency_mode(True)
        if not Path(self.path).is_symlink():
            self._stable_path = _by_id_path(path)
            self._usb_identity = _usb_identities().get(path)
        return handle

    def _locate(self) -> str:
        if self._stable_path or not self._usb_identity:
            return self._stable_path or self.path
        for device, identity in _usb_identities().items():
            if identity == self._usb_identity:
                return device
        raise _missing(self.path)  # Whatever has that name now is another device.

    def _explain(self, path: str, error: Exception) -> ContactError:
        number = error.errno if isinstance(error, OSError) else None
        if number in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
            return _missing(path)
        if number in (errno.EACCES, errno.EPERM):
            return ContactError(Stage.PERMISSIONS, f"{path}: permission denied. {_way_in(path)}")
        if number in (errno.EWOULDBLOCK, errno.EBUSY):
            return ContactError(
                Stage.ACCESS,
                f"{path} is in use by {_holder(path)}. A board takes one controller: end that one "
                "first, or give this one another plant.port.",
            )
        return ContactError(
            Stage.PORT,
            f"{path} does not work as a serial port at {self.baud} baud: {error}. "
            f"Check plant.port and plant.baud. {_ports_present()}",
        )


def _by_id_path(device: str) -> str | None:
    with suppress(OSError):
        for link in sorted(BY_ID.iterdir()):
            if link.resolve() == Path(device).resolve():
                return str(link)
    return None


def _usb_identities() -> dict[str, tuple[object, ...]]:
    return {
        port.device: (port.vid, port.pid, port.serial_number, port.interface)
        for port in comports()
        if port.serial_number
    }


def _missing(path: str) -> ContactError:
    if causes := brltty.describe_portless_bridges():
        advice = [*causes, _ports_present()]
    else:
        advice = ["Plug the board in, or correct plant.port.", _ports_present(), brltty.suspicion()]
    return ContactError(Stage.PORT, f"{path}: no such port. {' '.join(advice)}".rstrip())


def _ports_present() -> str:
    ports = _list_ports()
    return f"Ports present: {'; '.join(ports)}." if ports else "No serial ports are present."


def _way_in(path: str) -> str:
    try:
        status = Path(path).stat()
    except OSError:
        return "A folder on the way to it is closed to you: see `namei -l` for which."
    group, user = str(status.st_gid), str(os.geteuid())
    members: list[str] = []
    with suppress(KeyError):
        group, _, _, members = grp.getgrgid(status.st_gid)
    with suppress(KeyError):
        user = pwd.getpwuid(os.geteuid()).pw_name
    read_write = stat.S_IRGRP | stat.S_IWGRP
    if status.st_mode & read_write != read_write or status.st_gid == 0:
        return (
            f'Its mode is {stat.filemode(status.st_mode)} and its group is "{group}". '
            f"Run `sudo chown {user} {path} && sudo chmod u+rw {path}`, or add a udev rule that "
            "opens it to a group of yours."
        )
    belongs = f'The port belongs to the group "{group}"'
    if status.st_gid in (os.getegid(), *os.getgroups()):
        return f"{belongs}, as you do, so look for a sandbox, such as systemd's DeviceAllow."
    if user in members:
        return f"{belongs}, which you joined after this login. Log in again."
    return (
        f"{belongs}, and you are not in it.\n"
        f"Run `sudo usermod -aG {group} {user}`, then log in again."
    )


def _holder(path: str) -> str:
    with suppress(OSError):
        status = Path(path).stat()
        file = f"{os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x}:{status.st_ino}"
        for line in Path("/proc/locks").read_text().splitlines():
            match line.split():
                case [_, "FLOCK", _, _, pid, locked, *_] if locked == file and int(pid) > 0:
                    return f"another program (pid {pid})"
    return "another program"
