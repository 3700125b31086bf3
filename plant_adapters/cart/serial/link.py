"""The Link to a board on a serial port. Once open it reports faults, and mends what it can."""

import asyncio
import math
import time
from collections.abc import Callable

from plant_adapters.cart.link import Board, Reading, Silence
from plant_adapters.cart.serial.dialect import Answer, Dialect, Event, Homed, Rebooted, State
from plant_adapters.cart.serial.handshake import Handshake
from plant_adapters.cart.serial.stream import EchoWatch, Stream
from plant_adapters.errors import AdhdpError
from plant_adapters.events import ERROR, EventKind
from plant_adapters.transport.alarm import Alarm
from plant_adapters.transport.faults import LinkFault
from plant_adapters.transport.giving_way import give_way
from plant_adapters.transport.serial import guardian
from plant_adapters.transport.serial.errors import ContactError, Stage
from plant_adapters.transport.serial.line import Line
from plant_adapters.transport.serial.outlet import Manners
from plant_adapters.transport.serial.port import Port

# Under the two periods that the Link promises, and over the 32 ms gaps that a bridge which
# batches for 16 ms leaves in a 50 Hz stream.
LATE_PERIODS = 1.9
SILENT_PERIODS, SHORTEST_SILENCE_NS = 3, 50_000_000
PRESUMED_RESET_NS = 1_000_000_000
HOMING_TIMEOUT_NS, HOMING_START_NS = 20_000_000_000, 500_000_000
POLL_S, RETRY_S = 0.01, 0.25


class BoardFault(EventKind, topic="link"):
    HOMING_FAILED = (
        ERROR,
        "The board did not finish homing, and may still be driving.",
        "Reset it before the motor has power again, and check that the cart can run from end to "
        "end.",
    )
    STUCK = (
        ERROR,
        "The board has stopped reading its commands, and holds the motor on.",
        "Cut the motor's power.",
    )
    NO_ENDS = (
        ERROR,
        "This board reports no end switches and does not home itself, so nothing shows where the "
        "track ends.",
        "Fit switches, report them in State.end_switches and set the dialect's has_switches; or "
        "give the dialect a `home`, and its Board homes_itself.",
    )
    NO_WATCHDOG = (
        ERROR,
        "{cause} This board keeps its last command:",
        "cut the motor's power if the cart is pushing.",
    )


def manners_of(dialect: Dialect, baud: int) -> Manners:
    gap_s = dialect.frame_gap_s * max(1, dialect.baud / baud)
    return Manners(
        guardian.lifetime_s(dialect.period_s),
        dialect.halt(),
        dialect.brake(),
        has_watchdog=dialect.has_watchdog,
        gap_s=gap_s,
        split=dialect.split,
    )


class SerialLink:
    def __init__(self, port: Port, dialect_name: str, new_dialect: Callable[[], Dialect]) -> None:
        self.port = port
        self.dialect_name = dialect_name
        self._new_dialect = new_dialect
        self.dialect = new_dialect()
        self.answer = Answer(Board(dialect_name), "")
        self.line: Line | None = None
        self._period_ns = round(self.dialect.period_s * 1e9)
        self._silent_ns = max(SILENT_PERIODS * self._period_ns, SHORTEST_SILENCE_NS)
        self._echo = EchoWatch(self.dialect.period_s)
        self._handshake: Handshake | None = None
        self._stream: Stream | None = None
        """None while there is no contact, for the reason in `_outage`."""
        self._outage: str = LinkFault.CLOSED()
        self._unreported: str | None = None
        self._connections = 0
        self._homing_since_ns: int | None = None
        self._due_ns = 0
        self._alarm = Alarm()
        self._answered_ns = 0
        self._recovery: asyncio.Task[None] | None = None

    @property
    def board(self) -> Board:
        return self.answer.board

    @property
    def can_find_ends(self) -> bool:
        return self.dialect.has_switches or (self.dialect.can_home() and self.board.homes_itself)

    async def open(self) -> None:
        try:
            await self._connect()
        except BaseException:
            await self._drop_line()
            raise

    async def read(self) -> Reading | Silence:
        # Even with a sample at hand, the guardian's word and newer samples may be waiting.
        has_news = self._unreported or (self._stream and self._stream.has_news)
        await self._alarm.wait_until(0 if has_news else self._due_ns, self.line)
        return self._report()

    def arm(self) -> None:
        if self.line and self._stream:
            self.line.outlet.arm(self.dialect.arm())

    def drive(self, effort: float) -> None:
        if not math.isfinite(effort):
            self.halt()
        elif effort and not self.can_find_ends:
            self.halt()
            self._on_fault(BoardFault.NO_ENDS())
        elif self.line and self._homing_since_ns is not None:
            self.line.outlet.drive(b"")  # A real command could lie in wait until homing ends.
        elif self.line:
            effort = max(-1.0, min(1.0, effort))
            self.line.outlet.drive(self.dialect.drive(effort), moves=effort != 0)
            self._echo.commanded = effort if self.line.outlet.is_armed else 0.0
            give_way(self.line.outlet.HAND_OVER_S, self.dialect.period_s)

    def home(self) -> None:
        can_home = self.board.homes_itself and self._homing_since_ns is None
        if can_home and self.line and self.line.outlet.is_armed:
            self.line.outlet.drive(self.dialect.home())
            self._homing_since_ns, self._echo.commanded = time.monotonic_ns(), 0.0
            # No sample is coming, so do not wait for one: the guardian needs feeding on the beat.
            self._due_ns = self._homing_since_ns + self._period_ns

    def halt(self) -> None:
        self._echo.commanded = 0.0
        is_listening = self._stream and self._homing_since_ns is None
        if self.line and (is_listening or self.line.outlet.is_armed):
            self.line.outlet.halt()

    async def close(self) -> None:
        self.halt()
        self._stream, self._outage = None, LinkFault.CLOSED()
        if self._recovery:
            self._recovery.cancel()
            await asyncio.wait([self._recovery])
        await self._drop_line()

    async def round_trip_s(self, timeout_s: float) -> float | None:
        """Halts, and times a ping. None if it goes unanswered."""
        self.halt()
        await asyncio.sleep(2 * self.dialect.frame_gap_s)  # Or its wait behind the halt is timed.
        sent_ns = time.monotonic_ns()
        if self.line and self._stream:
            self.line.outlet.send(self.dialect.ping())
        while self._answered_ns < sent_ns:
            if time.monotonic_ns() - sent_ns > timeout_s * 1e9:
                return None
            await asyncio.sleep(POLL_S)
        return (self._answered_ns - sent_ns) / 1e9

    def _report(self) -> Reading | Silence:
        stream, line = self._stream, self.line
        fault, self._unreported = self._unreported, None
        if stream is None or line is None:
            return self._silence(fault or self._outage)
        fault = fault or line.outlet.fault
        if self._homing_since_ns is not None:
            if time.monotonic_ns() - self._homing_since_ns > HOMING_TIMEOUT_NS:
                self._lose_contact(fault := BoardFault.HOMING_FAILED())
        elif reading := stream.take(line.outlet.is_armed):
            if not self.dialect.has_watchdog and self._echo.is_stuck(reading.effort):
                fault = BoardFault.STUCK()
            if not fault:
                self._due_ns = reading.arrived_ns + round(LATE_PERIODS * self._period_ns)
                return reading
        elif (silent_ns := time.monotonic_ns() - stream.arrived_ns) > self._silent_ns:
            fault = fault or self._with_warning(LinkFault.SILENT())
            if silent_ns > PRESUMED_RESET_NS:
                self._lose_contact(fault)
        return self._silence(fault)

    def _silence(self, fault: str | None) -> Silence:
        now_ns = time.monotonic_ns()
        due_ns = min(self._due_ns or now_ns, now_ns)
        # The beat is kept, unless it has been missed.
        is_on_time = now_ns - due_ns < self._period_ns
        self._due_ns = (due_ns if is_on_time else now_ns) + self._period_ns
        if fault is None:
            return Silence(due_ns)
        self.halt()
        return Silence(due_ns, LinkFault.AT(place=self.port.path, cause=fault))

    def _with_warning(self, fault: str) -> str:
        return fault if self.dialect.has_watchdog else BoardFault.NO_WATCHDOG(cause=fault)

    def _on_bytes(self, data: bytes, now_ns: int) -> None:
        for event in self.dialect.receive(data):
            self._on_event(event, now_ns)

    def _on_event(self, event: Event, now_ns: int) -> None:
        stream, line = self._stream, self.line
        if stream and isinstance(event, State) and self._homing_since_ns is None:
            if stream.add(event, now_ns):
                self._alarm.ring()
            else:
                self._lose_contact(LinkFault.RESET())
        elif line and self._handshake:
            if reply := self._handshake.take(event, now_ns / 1e9):
                line.outlet.send(reply)
        elif isinstance(event, Answer):
            self._answered_ns = now_ns
        elif isinstance(event, Rebooted):
            self._lose_contact(LinkFault.RESET())
        elif stream and line and self._homing_since_ns is not None:
            # States that go on coming show that the order to home expired on its way.
            is_overdue = now_ns - self._homing_since_ns > HOMING_START_NS
            if event == Homed(succeeded=False):
                self._lose_contact(BoardFault.HOMING_FAILED())
            elif isinstance(event, Homed) or (is_overdue and not line.outlet.is_armed):
                self._homing_since_ns = None
                stream.resume(now_ns)
                line.outlet.send(self.dialect.start())

    def _on_fault(self, fault: str) -> None:
        """However briefly it lasts, one `read` reports it."""
        self._unreported = fault
        self._alarm.ring()

    def _on_loss(self) -> None:
        self._lose_contact(self._with_warning(LinkFault.UNPLUGGED()))

    def _lose_contact(self, cause: str) -> None:
        if self._stream:
            self.halt()
            self._stream, self._homing_since_ns, self._outage = None, None, cause
            self._on_fault(cause)
            self._recovery = asyncio.create_task(self._recover(cause))

    async def _recover(self, cause: str) -> None:
        """Greets the board on the port that it has, if that is still there, and else reopens."""
        if self.line and self.line.is_lost:
            await self._drop_line()
        while True:
            try:
                return await self._connect()
            except AdhdpError as error:
                is_absent = isinstance(error, ContactError) and error.stage is Stage.PORT
                refused = LinkFault.CANNOT_RECONNECT(cause=cause, error=str(error))
                self._outage = cause if is_absent else refused
            await self._drop_line()
            await asyncio.sleep(RETRY_S)

    async def _connect(self) -> None:
        if self.line is None:
            handle = await asyncio.to_thread(self.port.open)
            self.dialect = self._new_dialect()
            manners = manners_of(self.dialect, self.port.baud)
            self.line = Line(handle, manners, self._on_bytes, self._on_fault, self._on_loss)
            await self.line.outlet.open()
        await self._shake_hands(self.line)
        self._stream = Stream(self.dialect.period_s, self._connections, time.monotonic_ns())
        self._due_ns = self._stream.arrived_ns + round(LATE_PERIODS * self._period_ns)
        self._connections += 1

    async def _shake_hands(self, line: Line) -> None:
        spoken = f'{self.port.path} at {self.port.baud} baud, dialect "{self.dialect_name}"'
        self._handshake = handshake = Handshake(self.dialect, spoken, time.monotonic())
        line.bytes_heard = 0
        try:
            while not line.is_lost:
                self.answer = handshake.answer or self.answer
                if handshake.is_done(time.monotonic(), line.bytes_heard):
                    return
                if greeting := handshake.greeting(time.monotonic()):
                    line.outlet.send(greeting)
                await asyncio.sleep(POLL_S)
        finally:
            self._handshake = None
        raise ContactError(Stage.PORT, f"{self.port.path} went away. Check the USB cable.")

    async def _drop_line(self) -> None:
        if self.line:
            await self.line.close()
            self.line = None
