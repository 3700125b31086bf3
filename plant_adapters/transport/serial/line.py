"""One opening of a port: bytes in as they come, and frames out through an outlet."""

import asyncio
import os
import termios
import time
from collections.abc import Callable
from contextlib import suppress

import serial

from plant_adapters.transport.serial.guardian import Guardian
from plant_adapters.transport.serial.outlet import Manners, Outlet

# A terminal hands over up to 4 kB at a time, so a read much shorter than that has emptied it.
CHUNK_BYTES = 2048
MOST_CHUNKS_AT_ONCE = 32
DRAIN_TIMEOUT_S = 0.2


class Line:
    def __init__(
        self,
        handle: serial.Serial,
        manners: Manners,
        on_bytes: Callable[[bytes, int], None],
        on_fault: Callable[[str], None],
        on_loss: Callable[[], None],
    ) -> None:
        self._handle, self._fd = handle, handle.fileno()
        self._on_bytes, self._on_loss = on_bytes, on_loss
        self.outlet = (
            Outlet(self._fd, manners)
            if manners.has_watchdog
            else Guardian(self._fd, manners, on_fault)
        )
        self.bytes_heard = 0
        self.is_lost = False
        self._closing: asyncio.Task[None] | None = None
        asyncio.get_running_loop().add_reader(self._fd, self.receive)

    @property
    def fd(self) -> int | None:
        return None if self.is_lost else self._fd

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
            self.bytes_heard += len(data)
            self._on_bytes(data, time.monotonic_ns())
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
