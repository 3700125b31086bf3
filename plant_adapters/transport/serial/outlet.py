"""The way out to the port, and the gate that keeps a disarmed motor off."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from plant_adapters.transport.faults import LinkFault
from plant_adapters.transport.serial.writer import LAST_STOP_TIMEOUT_S, Stop, Writer


@dataclass(frozen=True)
class Manners:
    """How a board must be written to."""

    lifetime_s: float
    """How long a command lasts before the guardian stops the board."""
    stop: bytes
    brake: bytes
    """It replaces `stop` once the motor has run."""
    farewell: bytes = b""
    """It follows the last stop."""
    has_watchdog: bool = False
    gap_s: float = 0.0
    """The least time from one write to the next."""
    split: Callable[[bytes], list[bytes]] = lambda data: [data] if data else []


class Outlet:
    """Writes straight to a board that has a watchdog of its own."""

    HAND_OVER_S = 50e-6
    """How long a write takes to be passed on."""

    def __init__(self, fd: int, manners: Manners) -> None:
        self._split, self._gap_ns = manners.split, round(manners.gap_s * 1e9)
        self._stop, self._farewell = Stop(manners.stop, manners.brake), manners.farewell
        self._writer = Writer(fd, self._stop, self._gap_ns)
        self._timer: asyncio.TimerHandle | None = None
        self.is_armed = False

    @property
    def fault(self) -> str | None:
        return LinkFault.BLOCKED() if self._writer.is_blocked else None

    async def open(self) -> None:
        """Wait until it can write."""

    def send(self, data: bytes) -> None:
        """For frames that cannot move the motor."""
        self._writer.send(self._split(data))
        self._set_timer()

    def arm(self, data: bytes) -> None:
        self.is_armed = True
        self._writer.arm(self._split(data))
        self._set_timer()

    def drive(self, data: bytes, moves: bool = False) -> None:
        """`moves` says that the next halt must brake."""
        if self.is_armed:
            self._writer.command(self._split(data), moves)
            self._set_timer()

    def halt(self, once: bool = False) -> None:
        """With `once`, repeating the stop is left to the caller."""
        self._write_stop(urgently=self.is_armed and not once)

    async def close(self) -> None:
        self.halt()
        await self._finish_writing()
        self._stand_down()

    def _write_stop(self, urgently: bool) -> None:
        self.is_armed = False
        self._writer.stop(urgently=urgently)
        self._set_timer()

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if (due_ns := self._writer.due_ns) is not None:
            self._timer = asyncio.get_running_loop().call_at(due_ns / 1e9, self._catch_up)

    def _catch_up(self) -> None:
        self._writer.catch_up()
        self._set_timer()

    async def _finish_writing(self) -> None:
        self._writer.send(self._split(self._farewell))
        give_up_s = time.monotonic() + LAST_STOP_TIMEOUT_S
        while (due_ns := self._writer.due_ns) is not None and time.monotonic() < give_up_s:
            await asyncio.sleep(due_ns / 1e9 - time.monotonic())
            self._catch_up()

    def _stand_down(self) -> None:
        self._writer.stand_down()
        self._set_timer()
