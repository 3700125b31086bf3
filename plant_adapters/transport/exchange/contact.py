"""One opening of a carrier: what has been heard on it, and what is still to be answered."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from plant_adapters.transport.exchange.backlog import Backlog
from plant_adapters.transport.exchange.carrier import Carrier
from plant_adapters.transport.wire.description import Wire
from plant_adapters.transport.wire.reader import Reading

# A board may lose a message that comes hard on the heels of another.
GREETING_GAP_S, GREET_EVERY_S = 0.05, 1.0
# Noise can spoil a stop, so it is sent on a few ticks running, and then now and again.
PROMPT_STOPS, REPEAT_STOP_NS = 3, 1_000_000_000


class Heard(NamedTuple):
    reading: Reading
    arrived_ns: int
    asked_ns: int | None
    """None in a stream."""
    number: int
    """How many states have been read, this one included."""
    spoiled: int
    """How many lines or frames could not be read before it."""


class Contact:
    def __init__(
        self, wire: Wire, carrier: Carrier, stop_moves: bool, on_news: Callable[[], None]
    ) -> None:
        self.wire, self.carrier = wire, carrier
        self.reader, self.writer = wire.reader(), wire.writer()
        self._stop_moves, self._on_news = stop_moves, on_news
        self.newest: Heard | None = None
        """Until it is taken."""
        self.last_reading: Reading | None = None
        self._spoiled = 0
        self.asked_ns: int | None = None
        """When the last question went, or a pause began, for as long as no answer has come."""
        self._answers_owed = 0
        self._backlog = Backlog()
        self.has_rebooted = False
        """The banner came while it was being driven."""
        self._busy_until_ns = 0
        self._action: Sequence[float] | None = None
        """None while it is stopped."""
        self._stops, self._stopped_ns = 0, 0

    @property
    def is_busy(self) -> bool:
        """It is booting, or carrying out a stop, and must be left alone."""
        return time.monotonic_ns() < self._busy_until_ns

    @property
    def mismatch(self) -> str | None:
        """What has come since the last state, if anything, and why it was not one."""
        return self.reader.mismatch if self.reader.skipped > self._spoiled else None

    async def open(self) -> None:
        self._wait_for_banner()
        await self.carrier.open(self._hear, self._on_news)
        if self.is_busy:  # The opening has reset the board, so its time starts now.
            self._wait_for_banner()
        while self.is_busy and not self.carrier.fault:  # noqa: ASYNC110
            await asyncio.sleep(GREETING_GAP_S)
        await self._greet()

    async def greet_again(self, period_s: float) -> None:
        """Now and then, until a state comes: the board may have been deaf."""
        waited_s = (time.monotonic_ns() - self._stopped_ns) / 1e9
        if not self.last_reading and waited_s > max(GREET_EVERY_S, 2 * period_s):
            await self._greet()

    async def _greet(self) -> None:
        """Ends a command that the board was found with, and starts its stream."""
        for packets in (() if self._stop_moves else self.wire.stop, self.wire.start):
            if packets:
                self.carrier.send(packets)
                await asyncio.sleep(GREETING_GAP_S)
        self._stops, self._stopped_ns = PROMPT_STOPS, time.monotonic_ns()

    def ask(self, may_queue: bool = False) -> None:
        """Gives up any answer that is still owed.

        The question `may_queue` behind it in a board that has no spare time to catch up in.
        """
        if may_queue and self._answers_owed:
            self._backlog.give_up(self._answers_owed)
        self._answers_owed = 0
        if self.wire.replies and self._action is not None:
            self.drive(self._action)
        else:
            self._expect_answer()
            self.carrier.send(self.wire.poll)

    def drive(self, action: Sequence[float]) -> None:
        self._action = action
        if self.wire.replies:
            if self._answers_owed:  # It would queue in the board. The guardian is still fed.
                self.carrier.drive(())
                return
            self._expect_answer()
        self.carrier.drive(self.writer.command(action))

    def stop(self, period_ns: int) -> None:
        """It may be called on every tick."""
        now_ns, was_driven = time.monotonic_ns(), self._action is not None
        if was_driven or self.carrier.is_armed:
            self._action, self._stops = None, 0
            self.writer.stop()
        elif (
            self._stop_moves
            or (self.wire.replies and self.wire.poll == self.wire.stop)
            or now_ns - self._stopped_ns
            < (period_ns // 2 if self._stops < PROMPT_STOPS else REPEAT_STOP_NS)
        ):
            return
        self._stops, self._stopped_ns = self._stops + 1, now_ns
        if self._stop_moves and self.wire.has_banner:
            self._wait_for_banner()
        elif self.wire.replies:
            self._expect_answer()
        self.carrier.stop()

    def _wait_for_banner(self) -> None:
        self._busy_until_ns = time.monotonic_ns() + round(self.wire.boot_s * 1e9)

    def _expect_answer(self) -> None:
        if not self._answers_owed:
            self.reader.restart()
        self._answers_owed += 1
        self.asked_ns = time.monotonic_ns()

    def _hear(self, topic: str | None, data: bytes, now_ns: int) -> None:
        reader = self.reader
        for event in reader.feed(data) if topic is None else reader.message(topic, data):
            if not isinstance(event, Reading):
                self.has_rebooted |= self._action is not None
                self._busy_until_ns = 0
            elif not self.wire.is_asked or self._answers_owed == 1:
                self.last_reading = event
                self.newest = Heard(event, now_ns, self.asked_ns, reader.readings, reader.skipped)
                self.asked_ns, self._answers_owed, self._spoiled = None, 0, reader.skipped
                if self._backlog.take_answer():
                    self.asked_ns, self._answers_owed = now_ns, 1
            elif self._answers_owed:
                self._answers_owed -= 1
            self._on_news()
