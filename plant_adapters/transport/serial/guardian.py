"""The controller's end of the guardian: starts it, gives it orders, and stands in if it dies."""

import asyncio
import fcntl
import marshal
import socket
import termios
import time
from collections.abc import Callable
from contextlib import suppress

from plant_adapters.errors import AdhdpError
from plant_adapters.transport.faults import LinkFault
from plant_adapters.transport.guardian.launch import Child
from plant_adapters.transport.serial import guardian_process
from plant_adapters.transport.serial.guardian_process import (
    ARM,
    DRIVE,
    HALT,
    HALT_ONCE,
    REPORT,
    SEND,
)
from plant_adapters.transport.serial.outlet import Manners, Outlet

RESTART_PAUSE_S = 0.1
SHORTEST_PATIENCE_NS = 100_000_000
NO_BYTES = bytes(4)


def lifetime_s(period_s: float) -> float:
    """How long a command lasts: under three periods, and under 100 ms where the rate allows."""
    return min(2.9 * period_s, max(0.075, 1.5 * period_s))


class Guardian(Outlet, Child):
    """While the process lives it is the port's only writer. Otherwise only stops are written."""

    HAND_OVER_S = 200e-6

    def __init__(self, fd: int, manners: Manners, on_death: Callable[[str], None]) -> None:
        super().__init__(fd, manners)
        self._fd, self._on_death = fd, on_death
        self._lifetime_ns = round(manners.lifetime_s * 1e9)
        self._patience_ns = max(self._lifetime_ns, SHORTEST_PATIENCE_NS)
        self._arming = 0
        self._caught_up_ns = 0
        self._socket: socket.socket | None = None
        self._restart: asyncio.Task[None] | None = None

    @property
    def fault(self) -> str | None:
        return None if self._socket else LinkFault.GUARDIAN_DIED()

    async def open(self) -> None:
        stops = self._stop.frame.hex(), self._stop.brake_frame.hex()
        self._socket = await self.start(guardian_process, self._fd, self._gap_ns, *stops)
        self._stand_down()
        asyncio.get_running_loop().add_reader(self._socket, self._take_report)

    def send(self, data: bytes) -> None:
        self._order(SEND, data)

    def arm(self, data: bytes) -> None:
        self._arming += 1
        self.is_armed = self._order(ARM, data)

    def drive(self, data: bytes, moves: bool = False) -> None:
        if self.is_armed:
            if moves:
                self._stop.note_motion()  # In case the guardian dies.
            self._order(DRIVE, data, moves)

    def halt(self, once: bool = False) -> None:
        self.is_armed = False
        if not self._order(HALT_ONCE if once else HALT, b""):
            self._write_stop(urgently=False)

    async def close(self) -> None:
        self.halt()
        was_guarded = self._socket is not None
        self._hang_up()
        if self._restart:
            self._restart.cancel()
            await asyncio.wait([self._restart])
        await self.reap()
        if was_guarded and self.process and self.process.returncode:
            self._write_stop(urgently=True)
        await self._finish_writing()
        self._stand_down()

    def _order(self, order: int, data: bytes, moves: bool = False) -> bool:
        if self._socket is None:
            return False
        now_ns = time.monotonic_ns()
        with suppress(OSError):
            # Orders left unread show a guardian that is alive but not running.
            if fcntl.ioctl(self._socket, termios.TIOCOUTQ, NO_BYTES) == NO_BYTES:
                self._caught_up_ns = now_ns
            if now_ns - self._caught_up_ns < self._patience_ns:
                expiry_ns, frames = now_ns + self._lifetime_ns, self._split(data)
                self._socket.send(marshal.dumps((order, self._arming, expiry_ns, moves, frames)))
                return True
        self._take_over()
        return False

    def _take_report(self) -> None:
        report = b""
        with suppress(OSError):
            report = self._socket.recv(REPORT.size) if self._socket else b""
        if not report:
            self._take_over()
        elif report == REPORT.pack(self._arming):
            self.is_armed = False

    def _take_over(self) -> None:
        if self.process:
            self.process.kill()  # One that has hung must not wake up and write.
        self._write_stop(urgently=True)
        # It waits out the guardian's last frame here, since the event loop may not run again soon.
        time.sleep(self._gap_ns / 1e9)
        self._catch_up()
        self._hang_up()
        self._restart = asyncio.create_task(self._start_again())
        self._on_death(LinkFault.GUARDIAN_DIED())

    async def _start_again(self) -> None:
        while self._socket is None:
            await self.reap()
            await asyncio.sleep(RESTART_PAUSE_S)
            with suppress(AdhdpError):
                await self.open()

    def _hang_up(self) -> None:
        if self._socket:
            asyncio.get_running_loop().remove_reader(self._socket)
            self._socket.close()
            self._socket = None
