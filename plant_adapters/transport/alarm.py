"""Waits for a deadline, unless something arrives first."""

import asyncio


class Alarm:
    _waiter: asyncio.Future[None] | None = None

    async def wait_until(self, due_ns: int) -> None:
        """By `time.monotonic_ns`. Even for a time that has passed, the event loop gets a turn."""
        loop = asyncio.get_running_loop()
        self._waiter = loop.create_future()
        timer = loop.call_at(due_ns / 1e9, self.ring)
        try:
            await self._waiter
        finally:
            timer.cancel()

    def ring(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
