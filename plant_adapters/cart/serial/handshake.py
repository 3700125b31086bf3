"""First contact, with no I/O: greet the board until it answers, then time its stream."""

import itertools
import statistics

from plant_adapters.cart.serial.dialect import (
    Answer,
    Dialect,
    Event,
    Question,
    Rebooted,
    State,
    Unsupported,
)
from plant_adapters.transport.arrivals import host_seconds_per_unit
from plant_adapters.transport.serial.errors import ContactError, Stage

# An Arduino that the opening has reset is deaf for up to 3 s.
ANSWER_TIMEOUT_S = 6.0
GREET_EVERY_S = 0.25
RATE_TOLERANCE = 0.1
# A rate that looks right is accepted early. One that looks wrong may only be a busy host.
SHORTEST_TIMING_S, LONGEST_TIMING_S = 0.2, 2.5
FEWEST_STATES = 4
STREAM_TIMEOUT_S = 1.5


class Handshake:
    def __init__(self, dialect: Dialect, wire: str, now_s: float) -> None:
        """`wire` names the baud rate and the dialect, for messages."""
        self._dialect, self._wire = dialect, wire
        self._give_up_s = now_s + ANSWER_TIMEOUT_S
        self._next_greeting_s = now_s
        self.answer: Answer | None = None
        self._was_answered = False
        self._complaint: Unsupported | None = None
        self._is_complaint_confirmed = False
        self._stamps_s: list[tuple[float, float]] = []
        """Each state's time on the host and on the board."""

    def take(self, event: Event, now_s: float) -> bytes:
        """Returns what to send in reply."""
        match event:
            case Answer() if self.answer is None:
                self.answer, self._was_answered, self._stamps_s = event, True, []
                self._next_greeting_s = now_s + STREAM_TIMEOUT_S
                return self._dialect.start()
            case Question():
                self._next_greeting_s = now_s + STREAM_TIMEOUT_S
                return event.data
            case State() if self.answer:
                self._stamps_s.append((now_s, event.board_time_s))
                self._next_greeting_s = now_s + STREAM_TIMEOUT_S
            case Rebooted():
                self.answer, self._next_greeting_s = None, now_s
            case Unsupported():
                # Junk can pass a checksum once, but will not say the same thing twice.
                self._is_complaint_confirmed |= event == self._complaint
                self._complaint = event
        return b""

    def greeting(self, now_s: float) -> bytes:
        """What to send now, which is nothing while the stream runs."""
        if now_s < self._next_greeting_s:
            return b""
        self.answer, self._next_greeting_s = None, now_s + GREET_EVERY_S
        return self._dialect.greet()

    def is_done(self, now_s: float, bytes_heard: int) -> bool:
        """True once the board streams at the right rate. Raises ContactError on giving up."""
        if self._complaint and self._is_complaint_confirmed:
            raise ContactError(Stage.FIRMWARE, self._complaint.message)
        if self.answer and len(self._stamps_s) >= FEWEST_STATES:
            return self._has_right_rate(now_s)
        if now_s > self._give_up_s + (LONGEST_TIMING_S if self.answer else 0):
            raise ContactError(Stage.FIRMWARE, self._why_silent(bytes_heard))
        return False

    def _has_right_rate(self, now_s: float) -> bool:
        timed_s = now_s - self._stamps_s[0][0]
        if timed_s < SHORTEST_TIMING_S:
            return False
        real_hz, wanted_hz = measure_rate_hz(self._stamps_s), 1 / self._dialect.period_s
        if abs(real_hz / wanted_hz - 1) <= RATE_TOLERANCE:
            return True
        if timed_s < LONGEST_TIMING_S:
            return False
        raise ContactError(
            Stage.RATE,
            f"The board sends {real_hz:.1f} samples a second, and loop.rate_hz is {wanted_hz:g}: "
            f"over {RATE_TOLERANCE:.0%} apart. Set loop.rate_hz to a rate that the board can "
            "keep, or check the clock speed that its firmware was built for.",
        )

    def _why_silent(self, bytes_heard: int) -> str:
        advice = self._dialect.firmware_advice
        if self._complaint:
            return self._complaint.message
        if self._was_answered:
            return f"The board answers ({self._wire}) but streams no samples. Check {advice}."
        if bytes_heard:
            return (
                f"The board sent {bytes_heard} bytes, but no answer that can be read "
                f"({self._wire}). Check plant.baud and plant.dialect, and {advice}."
            )
        return (
            f"The board did not answer within {ANSWER_TIMEOUT_S:g} s ({self._wire}). Check "
            f"plant.port, plant.baud and plant.dialect, that the board has power, and {advice}."
        )


def measure_rate_hz(stamps_s: list[tuple[float, float]]) -> float:
    """By the host's clock, from (host, board) times. Lost and bunched samples do not sway it."""
    step_s = statistics.median(b[1] - a[1] for a, b in itertools.pairwise(stamps_s))
    slowness = host_seconds_per_unit(stamps_s, guess=1.0)
    return 1 / (step_s * slowness) if step_s > 0 and slowness > 0 else 0.0
