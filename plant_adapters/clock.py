"""Clocks that pace in-process plants."""

import asyncio
import time
from typing import NamedTuple, Protocol

from plant_adapters.protocol import PlantContext

TICKS_BETWEEN_YIELDS = 64


class Beat(NamedTuple):
    time_s: float
    due_ns: int
    missed: int


class Clock(Protocol):
    async def wait(self) -> Beat: ...


class RealTimeClock:
    """Beats on a fixed grid, so it cannot drift. Beats that have passed are skipped."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._period_ns = round(period_s * 1e9)
        self._origin_ns = 0
        self._next = 0

    async def wait(self) -> Beat:
        if self._next == 0:
            self._origin_ns = time.monotonic_ns()
        due_ns = self._origin_ns + self._next * self._period_ns
        await asyncio.sleep((due_ns - time.monotonic_ns()) / 1e9)
        missed = max(0, time.monotonic_ns() - due_ns) // self._period_ns
        count = self._next + missed
        self._next = count + 1
        # Lateness counts from the beat that was awaited, so a stall shows in full.
        return Beat(count * self._period_s, due_ns, missed)


class FastClock:
    """Never waits, but lets signals and other tasks in now and then."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._count = -1

    async def wait(self) -> Beat:
        self._count += 1
        if self._count % TICKS_BETWEEN_YIELDS == 0:
            await asyncio.sleep(0)
        return Beat(self._count * self._period_s, time.monotonic_ns(), 0)


def clock_for(context: PlantContext) -> Clock:
    return FastClock(context.period_s) if context.fast else RealTimeClock(context.period_s)
