"""The guardian's own process: the watchdog of a board that has none. It needs no packages.

Each message from the controller is an order, the number of the arming that it belongs to, the time
at which it expires, whether it moves the motor, and the frames for the port. The motor is stopped
when the newest has expired.
"""

import marshal
import select
import signal
import socket
import struct
import sys
import time
from contextlib import suppress

from plant_adapters.transport.guardian.footing import stand_firm
from plant_adapters.transport.serial.writer import LAST_STOP_TIMEOUT_S, Stop, Writer

SEND, ARM, DRIVE, HALT, HALT_ONCE = range(5)
REPORT = struct.Struct("<I")
"""The number of an arming that has tripped. The first report, 0, says that the guardian is up."""
LONGEST_MESSAGE_BYTES = 65536


class Guard:
    """Decides what reaches the port. It is given the time, and never waits."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._arming = 0
        self._expiry_ns: int | None = None
        """None while disarmed."""
        self.tripped: int | None = 0
        """The report that the controller has yet to be sent."""

    @property
    def wake_ns(self) -> int | None:
        """When `watch` is next due."""
        times_ns = (self._expiry_ns, self._writer.due_ns)
        return min((time_ns for time_ns in times_ns if time_ns is not None), default=None)

    def obey(self, message: bytes, now_ns: int) -> None:
        self._check(now_ns)  # A command that comes after its forerunner has expired is too late.
        order, arming, expiry_ns, moves, frames = marshal.loads(message)
        if order == SEND:
            self._writer.send(frames)
        elif order in (HALT, HALT_ONCE):
            self.halt(once=order == HALT_ONCE)
        elif order == ARM or self._expiry_ns is not None:
            self._arming, self._expiry_ns = arming, expiry_ns
            if now_ns < expiry_ns and order == ARM:
                self._writer.arm(frames)
            elif now_ns < expiry_ns:
                self._writer.command(frames, moves)
            self._check(now_ns)

    def watch(self, now_ns: int) -> None:
        self._check(now_ns)
        self._writer.catch_up()

    def halt(self, once: bool = False) -> None:
        is_urgent = self._expiry_ns is not None and not once
        self._writer.stop(urgently=is_urgent or self._writer.is_blocked)
        self._expiry_ns = None

    def _check(self, now_ns: int) -> None:
        if self._expiry_ns is not None and (now_ns >= self._expiry_ns or self._writer.is_blocked):
            self.halt()
            self.tripped = self._arming


def main() -> None:
    port_fd, socket_fd, priority, gap_ns = map(int, sys.argv[1:5])
    stand_firm(priority)
    guard = Guard(Writer(port_fd, Stop(*map(bytes.fromhex, sys.argv[5:])), gap_ns))
    with socket.socket(fileno=socket_fd) as controller:
        try:
            with suppress(ConnectionError):
                _serve(controller, guard)
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            _leave_stopped(guard)


def _serve(controller: socket.socket, guard: Guard) -> None:
    """Returns once the controller has gone, without obeying what it left unread."""
    poller = select.poll()
    poller.register(controller, select.POLLIN)
    while True:
        if guard.tripped is not None:
            with suppress(BlockingIOError):
                controller.send(REPORT.pack(guard.tripped), socket.MSG_DONTWAIT)
                guard.tripped = None
        wake_ns = guard.wake_ns
        wait_ms = None if wake_ns is None else max(0, wake_ns - time.monotonic_ns()) / 1e6
        events = poller.poll(wait_ms)
        if not events:
            guard.watch(time.monotonic_ns())
        elif events[0][1] == select.POLLIN:
            guard.obey(controller.recv(LONGEST_MESSAGE_BYTES), time.monotonic_ns())
        else:
            return


def _leave_stopped(guard: Guard) -> None:
    give_up_s = time.monotonic() + LAST_STOP_TIMEOUT_S
    guard.halt()
    while (wake_ns := guard.wake_ns) is not None and time.monotonic() < give_up_s:
        time.sleep(max(0, wake_ns - time.monotonic_ns()) / 1e9)
        guard.watch(time.monotonic_ns())
