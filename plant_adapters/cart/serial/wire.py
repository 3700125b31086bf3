"""One opening of a port: bytes in to the dialect, and frames out through an outlet."""

import asyncio
import copy
import os
import select
import termios
import time
from collections.abc import Callable
from contextlib import suppress

import serial

from plant_adapters.cart.serial.dialect import Dialect, Event
from plant_adapters.transport.serial.guardian import Guardian
from plant_adapters.transport.serial.outlet import Outlet

# A terminal hands over up to 4 kB at a time, so a read much shorter than that has emptied it.
CHUNK_BYTES = 2048
MOST_CHUNKS_AT_ONCE = 32
DRAIN_TIMEOUT_S = 0.2


class Wire:
    def __init__(
        self,
        handle: serial.Serial,
        dialect: Dialect,
        on_event: Callable[[Event, int], None],
        on_fault: Callable[[str], None],
        on_loss: Callable[[], None],
    ) -> None:
        self._handle, self._fd = handle, handle.fileno()
        self._on_event, self._on_loss = on_event, on_loss
        self.dialect = dialect
        self._understudy, self._last_read = copy.deepcopy(dialect), b""
        self.outlet = (
            Outlet(self._fd, dialect, handle.baudrate)
            if dialect.has_watchdog
            else Guardian(self._fd, dialect, handle.baudrate, on_fault)
        )
        self.bytes_heard = 0
        self.is_lost = False
        self._closing: asyncio.Task[None] | None = None
        asyncio.get_running_loop().add_reader(self._fd, self.receive)

    def look_out_until(self, end_ns: int) -> None:
        """Receive the moment that bytes come. It holds up the event loop, so keep it short."""
        wait_s = (end_ns - time.monotonic_ns()) / 1e9
        if wait_s > 0 and not self.is_lost and select.select([self._fd], [], [], wait_s)[0]:
            self.receive()

    def spin_until(self, end_ns: int) -> None:
        """As `look_out_until`, but the core stays awake and its caches warm."""
        watched = [self._fd]
        while not self.is_lost and time.monotonic_ns() < end_ns:
            if select.select(watched, (), (), 0)[0]:
                self.receive()
                return

    def warm_up(self) -> None:
        """Take a spare codec through the last bytes, so that the next find its code in cache."""
        self._understudy.receive(self._last_read)
        self._understudy.split(self._understudy.drive(0.0))
        self.receive()

    def receive(self) -> None:
        """Take in what has arrived. The amount is bounded, so a flood cannot hold up a tick."""
        for _ in range(0 if self.is_lost else MOST_CHUNKS_AT_ONCE):
            try:
                data = os.read(self._fd, CHUNK_BYTES)
            except BlockingIOError:
                return
            except OSError:
                data = b""
            if not data:
                self._stop_reading()
                self._on_loss()
                return
            now_ns = time.monotonic_ns()
            self.bytes_heard += len(data)
            self._last_read = data
            for event in self.dialect.receive(data):
                self._on_event(event, now_ns)
            if len(data) < CHUNK_BYTES:
                return

    async def close(self) -> None:
        """It happens once, and to the end, even if the caller is cancelled and calls again."""
        self._stop_reading()
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        await self.outlet.close()
        await asyncio.to_thread(self._close_handle)

    def _stop_reading(self) -> None:
        if not self.is_lost:
            self.is_lost = True
            asyncio.get_running_loop().remove_reader(self._fd)

    def _close_handle(self) -> None:
        """Closing waits up to 30 s for unsent bytes, so those that will not leave are dropped."""
        give_up_s = time.monotonic() + DRAIN_TIMEOUT_S
        with suppress(OSError, termios.error):
            while self._handle.out_waiting and time.monotonic() < give_up_s:
                time.sleep(0.005)
            if self._handle.out_waiting:
                self._handle.reset_output_buffer()
        with suppress(OSError):
            self._handle.close()
