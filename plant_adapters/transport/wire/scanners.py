"""Find the messages of a state in a serial stream. Memory stays flat.

A state may come in several parts, which follow one another in order.
"""

import io
import re
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Protocol

from plant_adapters.transport.wire.binary import StructLayout
from plant_adapters.transport.wire.layout import Decoder, quote
from plant_adapters.transport.wire.settings import LONGEST_RECORD_BYTES, WireSettings

TRIAL_FRAMES = 4


class Finder(Protocol):
    """What a scanner tells of its finds."""

    def found_part(self, index: int, fields: dict[str, float]) -> None: ...

    def found_banner(self) -> None: ...

    def skip(self, why: Callable[[], str]) -> None:
        """The words are put off until someone asks, so that a flood costs little."""


class LineScanner:
    def __init__(
        self, finder: Finder, parts: Sequence[Decoder], ending: bytes, banner: bytes
    ) -> None:
        """A line ends with CR, LF, or the `ending`, which is a part of it."""
        self._finder, self._parts, self._banner = finder, parts, banner.strip()
        self._ends = re.compile(rb"[\r\n]" + (b"|(?<=%b)" % re.escape(ending) if ending else b""))
        self._expected = 0
        self._unfinished = b""
        # The end of a number is a number too, so a line whose start was not heard is no use.
        self._is_cut_short = True

    def restart(self) -> None:
        self._expected = 0
        self._is_cut_short &= bool(self._unfinished)

    def scan(self, data: bytes) -> None:
        *lines, rest = self._ends.split(self._unfinished + data)
        for line in lines:
            self._take(line)
            self._is_cut_short = False
        self._unfinished = rest[: LONGEST_RECORD_BYTES + 1]

    def _take(self, line: bytes) -> None:
        if len(line) > LONGEST_RECORD_BYTES:
            start = quote(line)
            self._finder.skip(lambda: f"{start}: the line is over {LONGEST_RECORD_BYTES} bytes")
            return
        if not line.strip():
            return
        expected = self._expected
        for index in () if self._is_cut_short else dict.fromkeys([expected, 0]):
            if (fields := self._parts[index].decode(line)) is not None:
                self._expected = (index + 1) % len(self._parts)
                self._finder.found_part(index, fields)
                return
        self._expected = 0  # The next line must not take the place of a damaged one.
        if self._banner and self._banner in line:
            self._finder.found_banner()
        elif not self._is_cut_short:
            self._finder.skip(lambda: self._parts[expected].explain(line))


class FrameScanner:
    """After a bad frame it drops one byte and looks again."""

    def __init__(
        self, finder: Finder, parts: Sequence[StructLayout], settings: WireSettings
    ) -> None:
        self._finder, self._parts, self._banner = finder, parts, settings.ready.encode()
        self._state_bytes = sum(part.size for part in parts)
        self._expected = 0
        self._unfinished = b""
        # A lone fixed byte may be data by chance, such as the top byte of a steady float.
        self._is_faintly_marked = not settings.is_asked and parts[0].marker_bits <= 8
        self._is_in_step = False
        self._whole_pieces = 0
        # An answer with nothing fixed is known only by being the first bytes after the question.
        self._is_unmarked = not parts[0].marker_bits
        self._is_listening = not self._is_unmarked
        # What follows the answer to a poll may be anything, such as a command's echo.
        self._takes_one_answer = self._is_unmarked and not settings.replies
        self._answer_bytes = self._last_answer_bytes = 0

    def restart(self) -> None:
        self._expected = 0
        if not self._is_unmarked:
            return
        count, size = self._answer_bytes + len(self._unfinished), self._state_bytes
        # The rest of an unfinished answer may yet come, and would shift the next one.
        self._is_listening = count % size == 0 or size < count == self._last_answer_bytes
        self._unfinished, self._answer_bytes, self._last_answer_bytes = b"", 0, count
        if not self._is_listening:
            self._finder.skip(lambda: f"the answer had {count} bytes, and the struct has {size}")

    def scan(self, data: bytes) -> None:
        if data:
            self._whole_pieces = 0 if len(data) % self._state_bytes else self._whole_pieces + 1
        data, position = self._unfinished + data, 0
        while position < len(data):
            head = data[position : position + len(self._banner)]
            if self._banner and self._banner.startswith(head):
                if head != self._banner:
                    break
                self._finder.found_banner()
                position += len(head)
            elif used := self._take(data, position):
                self._answer_bytes += used
                position += used
            else:
                break
        self._unfinished = data[position:]

    def _take(self, data: bytes, position: int) -> int:
        """How many bytes are dealt with. None are, while more must be awaited."""
        if not self._is_listening:
            return 1 if self._banner else len(data) - position
        index, part = self._expected, self._parts[self._expected]
        frame = data[position : position + part.size]
        if part.start.startswith(frame[: len(part.start)]):
            is_on_trial = self._is_faintly_marked and not self._is_in_step
            needed = (TRIAL_FRAMES + 1) * self._state_bytes if is_on_trial else part.size
            if position + needed > len(data):
                return 0
            if (fields := part.decode(frame)) is None:
                self._finder.skip(lambda: part.explain(frame))
            elif not is_on_trial or self._passes_trial(data, position):
                self._is_in_step = True
                self._expected = (index + 1) % len(self._parts)
                self._is_listening = bool(self._expected) or not self._takes_one_answer
                self._finder.found_part(index, fields)
                return part.size
        self._expected, self._is_in_step = 0, False
        return 1

    def _passes_trial(self, data: bytes, position: int) -> bool:
        """The marker must recur here alone, or else the board must keep pausing here."""
        part, stride = self._parts[0], self._state_bytes

        def recurs(first: int) -> bool:
            starts = range(first, first + TRIAL_FRAMES * stride, stride)
            return all(part.decode(data[at : at + part.size]) is not None for at in starts)

        if not recurs(position):
            self._finder.skip(lambda: f"the frame's marker does not recur every {stride} bytes")
            return False
        pauses_here = self._whole_pieces >= TRIAL_FRAMES and (len(data) - position) % stride == 0
        if not pauses_here and any(map(recurs, range(position + 1, position + stride))):
            self._finder.skip(lambda: "the frame's one marker byte recurs in its data too")
            return False
        return True


class PauseScanner:
    """For a stream of frames with nothing fixed in them, whose starts only the pauses can show.

    The stream arrives in pieces that end where the board pauses. So frames are believed only when
    a piece ends with one, and a lost byte costs a few states but gives no wrong one.
    """

    def __init__(self, finder: Finder, parts: Sequence[StructLayout], banner: bytes) -> None:
        self._finder, self._parts, self._banner = finder, parts, banner
        self._state_bytes = sum(part.size for part in parts)
        self._unfinished: bytes | None = None
        """None while it is not known where a frame starts."""
        self._whole_pieces = 0

    def restart(self) -> None:
        """A stream is asked no questions."""

    def scan(self, data: bytes) -> None:
        if self._banner and self._banner in data:
            self._finder.found_banner()
            self._unfinished, self._whole_pieces = None, 0
            return
        size = self._state_bytes
        self._whole_pieces = 0 if len(data) % size else self._whole_pieces + bool(data)
        if self._whole_pieces >= TRIAL_FRAMES:
            self._unfinished = b""
        if self._unfinished is None or len(self._unfinished) > LONGEST_RECORD_BYTES:
            self._unfinished = None
            self._finder.skip(lambda: f"the stream does not pause after every {size} bytes")
            return
        self._unfinished += data
        if len(self._unfinished) % size == 0:
            frames, self._unfinished = io.BytesIO(self._unfinished), b""
            for index, part in cycle(enumerate(self._parts)):
                if (fields := part.decode(frames.read(part.size))) is None:
                    break
                self._finder.found_part(index, fields)
