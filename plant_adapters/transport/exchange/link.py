"""A described board as ticks and commands. Once open it reports faults, and mends what it can."""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

from plant_adapters.errors import AdhdpError
from plant_adapters.events import Event, kind_of
from plant_adapters.transport.alarm import Alarm
from plant_adapters.transport.exchange.carrier import Carrier
from plant_adapters.transport.exchange.contact import Contact, Heard
from plant_adapters.transport.exchange.pace import Asked, Streamed, Tick
from plant_adapters.transport.exchange.timing import Timing, time_board
from plant_adapters.transport.faults import LinkFault
from plant_adapters.transport.giving_way import give_way
from plant_adapters.transport.wire.description import Wire

RETRY_S = 0.25
# A board with a clock can show that it has not reset, so it is given this long to come back.
PRESUMED_RESET_NS = 1_000_000_000
# How far a clock may run ahead of the host's between two states, as after a backlog.
CLOCK_SLACK_S = 1.0


class Gap(NamedTuple):
    """No state came in time."""

    due_ns: int
    fault: Event | None = None
    """The cause and the remedy, for as long as it lasts. None if the state is only late."""


class Exchange:
    """It starts disarmed, and any fault stops the board and disarms it."""

    timing: Timing

    def __init__(
        self, wire: Wire, carrier: Carrier, period_s: float, timeout_s: float, stop_moves: bool
    ) -> None:
        self.wire, self.carrier, self.period_s = wire, carrier, period_s
        self._period_ns, self._timeout_ns = round(period_s * 1e9), round(timeout_s * 1e9)
        self._stop_moves = stop_moves
        self._alarm = Alarm()
        self.contact = self._new_contact()
        self.connection = 0
        """Goes up when counts may have lost their meaning: the board has reset, or reconnected."""
        self.is_armed = False
        self._pace: Streamed | Asked | None = None
        """None while there is no contact, for the reason in `_outage`."""
        self._outage: str = LinkFault.CLOSED()
        self._gap_ns = 0
        self._last_timed: Heard | None = None
        self._doubts_clock = False
        self._recovery: asyncio.Task[None] | None = None

    async def open(self) -> None:
        self.contact = contact = self._new_contact()
        try:
            await contact.open()
            self.timing = await time_board(contact, self._alarm, self.period_s)
        except BaseException:
            await self.carrier.close()
            raise
        self.connection += 1
        self._last_timed, self._doubts_clock = None, False
        self._pace = self._new_pace()

    async def read(self) -> Tick | Gap:
        """The next tick, or a Gap within two periods."""
        # Even with a state at hand, the guardian's word and newer states may be waiting.
        has_news = self.contact.newest or self.carrier.fault or self.contact.has_rebooted
        wake_ns = self._pace.idle_until_ns if self._pace and not has_news else 0
        while pace := self._pace:
            await self._alarm.wait_until(wake_ns, self.carrier)
            if fault := self.carrier.fault or (self.contact.has_rebooted and LinkFault.RESET()):
                return self._lose_contact(fault)
            if self.is_armed and not self.carrier.is_armed:
                return self._gap(LinkFault.EXPIRED())
            if isinstance(outcome := self._advance(pace, time.monotonic_ns()), int):
                wake_ns = outcome
            else:
                return outcome
        # Reconnecting has the alarm.
        await asyncio.sleep((self._gap_ns + self._period_ns - time.monotonic_ns()) / 1e9)
        return self._gap(self._outage)

    def arm(self) -> None:
        """Let commands through, until `halt`, a fault, or one of them expires."""
        if self._pace and not self.is_armed:
            self.carrier.arm()
            self.is_armed = True

    def drive(self, action: Sequence[float]) -> None:
        """Each within ±1."""
        if self.is_armed:
            self.contact.drive(action)
            give_way(self.carrier.HAND_OVER_S, self.period_s)

    def halt(self) -> None:
        """Stop and disarm. It is cheap to call on every tick."""
        self.is_armed = False
        if self._pace:
            self.contact.stop(self._period_ns)

    async def close(self) -> None:
        self.halt()
        self._pace, self._outage = None, LinkFault.CLOSED()
        if self._recovery:
            self._recovery.cancel()
            await asyncio.wait([self._recovery])
        await self.carrier.close()

    def _new_contact(self) -> Contact:
        return Contact(self.wire, self.carrier, self._stop_moves, self._alarm.ring)

    def _new_pace(self) -> Streamed | Asked:
        interval_s, now_ns = self.timing.interval_s, time.monotonic_ns()
        if self.wire.is_asked:
            return Asked(self.period_s, interval_s, self.wire.replies, now_ns)
        return Streamed(self.period_s, interval_s, now_ns)

    def _advance(self, pace: Streamed | Asked, now_ns: int) -> Tick | Gap | int:
        """What `read` returns, or when to look again."""
        contact, next_gap_ns = self.contact, self._gap_ns + self._period_ns
        if contact.is_busy:
            self._pace, contact.newest = self._new_pace(), None
            return self._gap(None) if now_ns >= next_gap_ns else next_gap_ns
        if (heard := contact.newest) and not pace.holds(now_ns):
            contact.newest, doubted = None, self._doubts_clock
            self._doubts_clock = not self._follows_on(heard)
            if self._doubts_clock and doubted:  # One alone may be a line that noise has spoilt.
                return self._lose_contact(LinkFault.RESET())
            if not self._doubts_clock and (tick := pace.take(heard, now_ns)):
                self._gap_ns = 0
                return tick
        asking_ns = pace.advance(contact, now_ns)
        late_ns = max(pace.late_ns, next_gap_ns)
        if now_ns < late_ns:
            return min(late_ns, asking_ns or late_ns)
        silent_ns = now_ns - pace.waiting_since_ns
        if silent_ns <= self._timeout_ns:
            return self._gap(None)
        if self.timing.clock_rate and silent_ns < PRESUMED_RESET_NS:
            return self._gap(self._silence())
        return self._lose_contact(self._silence())

    def _follows_on(self, heard: Heard) -> bool:
        """Whether the board's clock has run on, as it would not after a reset."""
        before, time_s = self._last_timed, heard.reading.time_s
        if time_s is None:
            return self.timing.clock_rate is None
        if before and before.reading.time_s is not None:
            host_s = (heard.arrived_ns - before.arrived_ns) / 1e9
            if not 0 <= time_s - before.reading.time_s <= 2 * host_s + CLOCK_SLACK_S:
                return False
        self._last_timed = heard
        return True

    def _silence(self) -> str:
        if mismatch := self.contact.mismatch:
            return LinkFault.UNREADABLE(mismatch=mismatch)
        return LinkFault.NO_STATES(timeout_s=self._timeout_ns / 1e9)

    def _gap(self, fault: str | None) -> Gap:
        self._gap_ns = time.monotonic_ns()
        if fault is None:
            return Gap(self._gap_ns)
        self.halt()
        return Gap(self._gap_ns, LinkFault.AT(place=self.carrier.place, cause=fault))

    def _lose_contact(self, cause: str) -> Gap:
        gap = self._gap(cause)
        self._pace, self._outage = None, cause
        self._recovery = asyncio.create_task(self._recover(cause))
        return gap

    async def _recover(self, cause: str) -> None:
        await self.carrier.close()
        while True:
            try:
                return await self.open()
            except AdhdpError as error:
                if kind_of(cause) is not LinkFault.UNPLUGGED:
                    self._outage = LinkFault.CANNOT_RECONNECT(cause=cause, error=str(error))
            await asyncio.sleep(RETRY_S)
