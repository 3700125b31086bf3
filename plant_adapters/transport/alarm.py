"""Waits for a deadline, unless something arrives first."""

import asyncio

from plant_adapters.transport.event_loop import PreciseLoop, Source


class Alarm:
    _rung: asyncio.Future[None] | None = None

    async def wait_until(self, due_ns: int, source: Source | None = None) -> None:
        """By `time.monotonic_ns`. The source has then received all that has come.

        Even for a time that has passed, the event loop first gets a turn, if it has a use for one.
        """
        loop, due_s = asyncio.get_running_loop(), due_ns / 1e9
        self._rung = rung = loop.create_future()
        if isinstance(loop, PreciseLoop) and await loop.sleep_in_place(due_s, source, rung):
            return
        timer = loop.call_at(due_s, self.ring)
        try:
            await rung
        finally:
            timer.cancel()
        if source:
            source.receive()

    def ring(self) -> None:
        if self._rung and not self._rung.done():
            self._rung.set_result(None)
