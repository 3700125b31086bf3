"""Decides when a tick is due, and when its state was sampled. It is given the time."""

import math
from collections import deque
from typing import NamedTuple, Protocol

from plant_adapters.transport.exchange.contact import Heard

# Under two periods, and over the gaps that a bridge which batches for 16 ms leaves at 50 Hz.
LATE_PERIODS = 1.9
RATE_TOLERANCE = 0.1
# A step that is out by more than this share of a period is no training pair.
UNEVEN_PERIODS = 0.25
# A state that is later than this was not held up: some before it were lost.
LONGEST_DELAY_S = 0.04
DELAY_MEMORY_S, FEWEST_DELAYS = 0.25, 3


class Tick(NamedTuple):
    values: tuple[float, ...]
    """As measured."""
    time_s: float
    """On a clock that holds only within one connection."""
    arrived_ns: int
    skipped: int = 0
    """Periods lost since the tick before."""
    is_uneven: bool = False
    """The step that led to it may not have lasted a whole number of periods."""
    earlier_values: tuple[float, ...] = ()
    shift: float = 0.0
    """Where the board's period does not divide the loop's, the tick falls between two states: at
    `values` plus this share of their change from `earlier_values`."""

    def value(self, index: int, turn: float | None = None) -> float:
        """At `time_s`. For an angle, give the size of a turn."""
        value = self.values[index]
        change = value - self.earlier_values[index] if self.shift else 0.0
        return value + self.shift * (math.remainder(change, turn) if turn else change)


class Questioner(Protocol):
    asked_ns: int | None

    def ask(self, may_queue: bool) -> None: ...


class ArrivalClock:
    """Times a stream that has no clock, by counting. States are only ever late, so the promptest
    of the recent ones says where the count stands against the host's clock."""

    def __init__(self, step_s: float) -> None:
        self._step_s = step_s
        self._offsets_s: deque[float] = deque(
            maxlen=max(FEWEST_DELAYS, round(DELAY_MEMORY_S / step_s))
        )
        self._lost = self._spoiled = 0

    def time_s(self, heard: Heard) -> float:
        offset_s = heard.arrived_ns / 1e9 - (heard.number + self._lost) * self._step_s
        late_s = offset_s - min(self._offsets_s, default=offset_s)
        if heard.spoiled > self._spoiled or late_s > LONGEST_DELAY_S:
            lost = max(0, math.floor(late_s / self._step_s + RATE_TOLERANCE))
            self._lost, offset_s = self._lost + lost, offset_s - lost * self._step_s
        self._spoiled = heard.spoiled
        self._offsets_s.append(offset_s)
        return (heard.number + self._lost) * self._step_s + min(self._offsets_s)


class Streamed:
    """The board's stream paces the loop. Of a faster one, a state a period is taken."""

    def __init__(self, period_s: float, board_period_s: float, now_ns: int) -> None:
        self._period_s, self._board_period_s = period_s, board_period_s
        states = period_s / board_period_s
        self._divides = states < 1 or abs(states - round(states)) <= RATE_TOLERANCE
        self._step_s = max(1, round(states)) * board_period_s if self._divides else period_s
        self._clock = ArrivalClock(board_period_s)
        self._next_s: float | None = None
        self._last: tuple[float, tuple[float, ...]] | None = None
        self.waiting_since_ns = now_ns
        self.late_ns = now_ns + round(LATE_PERIODS * period_s * 1e9)

    @property
    def idle_until_ns(self) -> int:
        return self.late_ns

    def advance(self, board: Questioner, now_ns: int) -> int | None:
        return None

    def holds(self, now_ns: int) -> bool:
        return False

    def take(self, heard: Heard, now_ns: int) -> Tick | None:
        values, stamp_s = heard.reading.values, heard.reading.time_s
        time_s = self._clock.time_s(heard) if stamp_s is None else stamp_s
        (earlier_s, earlier), self._last = self._last or (time_s, values), (time_s, values)
        due_s = time_s if self._next_s is None else self._next_s
        skipped = math.floor((time_s - due_s + self._board_period_s / 2) / self._step_s)
        if skipped < 0:
            return None
        due_s += skipped * self._step_s
        self._next_s = (time_s if self._divides else due_s) + self._step_s
        self.waiting_since_ns = heard.arrived_ns
        self.late_ns = heard.arrived_ns + round(LATE_PERIODS * self._period_s * 1e9)

        allowed_s = UNEVEN_PERIODS * self._period_s
        # With no clock, a state that is nearly a period late may be the one after a lost one.
        is_uneven = stamp_s is None and heard.arrived_ns / 1e9 - time_s > self._period_s - allowed_s
        if self._divides or time_s <= earlier_s:
            is_uneven |= abs(time_s - due_s) > allowed_s
            return Tick(values, time_s, heard.arrived_ns, skipped, is_uneven)
        shift = max(-1.0, min(1.0, (due_s - time_s) / (time_s - earlier_s)))
        return Tick(values, due_s, heard.arrived_ns, skipped, is_uneven, earlier, shift)


class Asked:
    """The host's clock paces the loop, and only one question is open at a time."""

    def __init__(self, period_s: float, answer_s: float, replies: bool, now_ns: int) -> None:
        self._period_ns = round(period_s * 1e9)
        self._patience_ns = round(max((LATE_PERIODS - 1) * period_s, 2 * answer_s) * 1e9)
        self._may_queue = not has_time_to_ask_twice(period_s, answer_s)
        # The answer to the last command is a period old. With time to spare, a fresh one is drawn.
        self._takes_replies = replies and self._may_queue
        self._beat_ns = now_ns
        self._last_s: float | None = None
        self._is_waiting = False
        self.waiting_since_ns = now_ns
        self.late_ns = now_ns + self._patience_ns

    @property
    def idle_until_ns(self) -> int:
        return self._beat_ns

    def advance(self, board: Questioner, now_ns: int) -> int | None:
        """Asks, if it is time. Returns when to call it again."""
        if now_ns < self._beat_ns:
            return self._beat_ns
        if not self._is_waiting:  # From now, since a stalled host is not a silent board.
            self._is_waiting, self.waiting_since_ns = True, now_ns
            self.late_ns = max(self.late_ns, now_ns + round((LATE_PERIODS - 1) * self._period_ns))
        if board.asked_ns is None or now_ns - board.asked_ns >= self._patience_ns:
            board.ask(self._may_queue)
        return (board.asked_ns or now_ns) + self._patience_ns

    def holds(self, now_ns: int) -> bool:
        """Whether an answer is to be kept until the beat."""
        return self._takes_replies and now_ns < self._beat_ns

    def take(self, heard: Heard, now_ns: int) -> Tick | None:
        asked_ns, stamp_s = heard.asked_ns or now_ns, heard.reading.time_s
        if heard.arrived_ns < self._beat_ns and not self._takes_replies:
            return None
        time_s = asked_ns / 1e9 if stamp_s is None else stamp_s
        arrived_ns, period_ns = max(heard.arrived_ns, self._beat_ns), self._period_ns
        # After a late question the beat slips, and does not hurry to catch up.
        slipped_ns = asked_ns - round(UNEVEN_PERIODS * period_ns)
        self._beat_ns = max(self._beat_ns, slipped_ns) + period_ns
        periods = 1.0 if self._last_s is None else (time_s - self._last_s) * 1e9 / period_ns
        if periods <= 0:
            return None
        self._last_s, self._is_waiting = time_s, False
        self.waiting_since_ns = self._beat_ns
        self.late_ns = now_ns + round(LATE_PERIODS * period_ns)
        skipped = max(0, round(periods) - 1)
        is_uneven = abs(periods - 1 - skipped) > UNEVEN_PERIODS
        return Tick(heard.reading.values, time_s, arrived_ns, skipped, is_uneven)


def has_time_to_ask_twice(period_s: float, answer_s: float) -> bool:
    return answer_s < period_s / 3
