"""Tells systemd that the loop is up, what it is doing, and that it still ticks: sd_notify(3)."""

import asyncio
import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from controller.runtime.loop import ControlLoop
from controller.runtime.records import Listener, Tick

LONGEST_BEAT_S = 1.0
BEATS_A_TIMEOUT = 4
# A plant gives a sample, or says that none came, within this many periods.
LONGEST_WAIT_PERIODS = 3


@contextmanager
def notifying_systemd(loop: ControlLoop) -> Iterator[bool]:
    """Yields whether the run is a service."""
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        yield False
        return
    with closing(Notifier(loop, re.sub("^@", "\0", address))) as notifier:
        loop.listeners.append(notifier)
        yield True
        # Not after an error: the run may start over, at the rate that its plant has asked for.
        notifier.announce_stop()


class Notifier(Listener):
    """It has no thread of its own, so a loop that hangs falls silent."""

    def __init__(self, loop: ControlLoop, address: str) -> None:
        self._loop, self._address = loop, address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        timeout_s = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6
        self._beat_s = min(LONGEST_BEAT_S, timeout_s / BEATS_A_TIMEOUT or LONGEST_BEAT_S)
        self._due_s = 0.0
        self._is_ready = False
        self._status = ""
        self._waiting = asyncio.create_task(self._beat_while_waiting())

    def on_tick(self, tick: Tick) -> None:
        if time.monotonic() >= self._due_s:
            self._beat()

    def close(self) -> None:
        self._waiting.cancel()
        self._socket.close()

    def announce_stop(self) -> None:
        """The watchdog then stands down, so a slow disk has time for the last checkpoint."""
        self._send("STOPPING=1")

    async def _beat_while_waiting(self) -> None:
        """For a plant that is away, and between the ticks of a slow one."""
        loop = self._loop
        while True:
            if sample := loop.latest_sample:
                waited_s = (time.monotonic_ns() - sample.due_ns) / 1e9
                is_alive = waited_s < LONGEST_WAIT_PERIODS * loop.plant.spec.period_s
            else:
                is_alive = loop.supervisor.fault is not None
            if is_alive:
                self._beat()
            await asyncio.sleep(self._beat_s)

    def _beat(self) -> None:
        self._due_s = time.monotonic() + self._beat_s
        supervisor = self._loop.supervisor
        note = supervisor.fault or self._loop.progress.plant_problem or self._loop.activity
        status = f"{supervisor.mode}: {note}" if note else supervisor.mode
        line = "STATUS=" + " ".join(str(status).split())  # A new line would begin another field.
        self._is_ready = self._is_ready or self._send("READY=1")
        self._send("WATCHDOG=1")
        if line != self._status and self._send(line):
            self._status = line

    def _send(self, message: str) -> bool:
        with suppress(OSError):
            self._socket.sendto(message.encode(errors="replace"), self._address)
            return True
        return False
