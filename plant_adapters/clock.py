"""Clocks that pace in-process plants."""

import asyncio
import time
from typing import NamedTuple, Protocol

from plant_adapters.protocol import PlantContext
from plant_adapters.transport.alarm import Alarm

TICKS_BETWEEN_YIELDS = 64
# The head start grows by a step after a late wake, and shrinks so that this share of them is late.
HEAD_START_STEP_NS, LATE_SHARE = 10_000, 0.3
LONGEST_HEAD_START_NS, LONGEST_HEAD_START_PERIODS = 400_000, 0.1


class Beat(NamedTuple):
    time_s: float
    due_ns: int
    missed: int


class Clock(Protocol):
    async def wait(self) -> Beat:
        beat = await self.approach()
        self.hold_until(beat.due_ns)
        return beat

    async def approach(self) -> Beat:
        """Returns a little early, so that a simulation can have its sample ready on the beat."""

    def hold_until(self, due_ns: int) -> None:
        """Waits out what is left after `approach`."""


class RealTimeClock(Clock):
    """Beats on a fixed grid, so it cannot drift. Beats that have passed are skipped.

    Waking takes time, so it starts that much early, and waits out what little is left awake.
    """

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._period_ns = round(period_s * 1e9)
        self._longest_head_start_ns = min(
            LONGEST_HEAD_START_NS, LONGEST_HEAD_START_PERIODS * self._period_ns
        )
        self._head_start_ns = self._longest_head_start_ns / 2
        self._alarm = Alarm()
        self._origin_ns = 0
        self._next = 0

    async def approach(self) -> Beat:
        if self._next == 0:
            self._origin_ns = time.monotonic_ns()
        due_ns = self._origin_ns + self._next * self._period_ns
        await self._alarm.wait_until(due_ns - round(self._head_start_ns))
        missed = max(0, time.monotonic_ns() - due_ns) // self._period_ns
        count = self._next + missed
        self._next = count + 1
        # Lateness counts from the beat that was awaited, so a stall shows in full.
        return Beat(count * self._period_s, due_ns, missed)

    def hold_until(self, due_ns: int) -> None:
        change_ns = HEAD_START_STEP_NS * ((time.monotonic_ns() > due_ns) - LATE_SHARE)
        self._head_start_ns = min(self._head_start_ns + change_ns, self._longest_head_start_ns)
        while time.monotonic_ns() < due_ns:
            pass


class FastClock(Clock):
    """Never waits, but lets signals and other tasks in now and then."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._count = -1

    async def approach(self) -> Beat:
        self._count += 1
        if self._count % TICKS_BETWEEN_YIELDS == 0:
            await asyncio.sleep(0)
        return Beat(self._count * self._period_s, time.monotonic_ns(), 0)

    def hold_until(self, due_ns: int) -> None:
        pass


def clock_for(context: PlantContext) -> Clock:
    return FastClock(context.period_s) if context.fast else RealTimeClock(context.period_s)
