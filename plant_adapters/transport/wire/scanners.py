"""Find the messages of a state in a serial stream. However it is cut up, they find the same.

A state may come in several parts, which follow one another in order. Memory stays flat.
"""

import re
from collections.abc import Callable, Sequence
from typing import Protocol

from plant_adapters.transport.wire.binary import StructLayout
from plant_adapters.transport.wire.layout import Decoder, quote
from plant_adapters.transport.wire.settings import LONGEST_RECORD_BYTES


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
        self.unfinished = b""
        # The end of a number is a number too, so a line whose start was not heard is no use.
        self._is_cut_short = True

    def restart(self) -> None:
        self._expected = 0
        self._is_cut_short &= bool(self.unfinished)

    def scan(self, data: bytes) -> None:
        *lines, rest = self._ends.split(self.unfinished + data)
        for line in lines:
            self._take(line)
            self._is_cut_short = False
        self.unfinished = rest[: LONGEST_RECORD_BYTES + 1]

    def _take(self, line: bytes) -> None:
        if len(line) > LONGEST_RECORD_BYTES:
            start = quote(line)
            self._finder.skip(lambda: f"{start}: the line is over {LONGEST_RECORD_BYTES} bytes")
            return
        if self._banner and self._banner in line:
            self._expected = 0
            self._finder.found_banner()
            return
        if self._is_cut_short or not line.strip():
            return
        expected = self._expected
        for index in {expected: None, 0: None}:
            if (fields := self._parts[index].decode(line)) is not None:
                self._expected = (index + 1) % len(self._parts)
                self._finder.found_part(index, fields)
                return
        self._expected = 0  # The next line must not take the place of a damaged one.
        self._finder.skip(lambda: self._parts[expected].explain(line))


class FrameScanner:
    """After a bad frame it drops one byte and looks again."""

    def __init__(
        self, finder: Finder, parts: Sequence[StructLayout], banner: bytes, is_asked: bool
    ) -> None:
        self._finder, self._parts, self._banner = finder, parts, banner
        self._expected = 0
        self.unfinished = b""
        # One fixed byte can be data by chance, so it must recur before it is believed.
        self._is_faintly_marked = not is_asked and parts[0].marker_bits <= 8
        self._is_in_step = False
        # An answer with nothing fixed is known only by being the first bytes after the question.
        self._is_unmarked = not parts[0].marker_bits
        self._is_listening = not self._is_unmarked
        self._answer_bytes = self._last_answer_bytes = 0

    def restart(self) -> None:
        self._expected = 0
        if not self._is_unmarked:
            return
        count, size = self._answer_bytes + len(self.unfinished), sum(p.size for p in self._parts)
        # The rest of an unfinished answer may yet come, and would shift the next one.
        self._is_listening = count % size == 0 or size < count == self._last_answer_bytes
        self.unfinished, self._answer_bytes, self._last_answer_bytes = b"", 0, count
        if not self._is_listening:
            self._finder.skip(lambda: f"the answer had {count} bytes, and the struct has {size}")

    def scan(self, data: bytes) -> None:
        data, position = self.unfinished + data, 0
        while position < len(data):
            if self._banner and self._banner.startswith(
                head := data[position : position + len(self._banner)]
            ):
                if head != self._banner:
                    break
                self._finder.found_banner()
                used = len(head)
            elif used := self._take(data, position):
                self._answer_bytes += used
            else:
                break
            position += used
        self.unfinished = data[position:]

    def _take(self, data: bytes, position: int) -> int:
        """How many bytes are dealt with. None are, while more must be awaited."""
        if not self._is_listening:
            return 1 if self._banner else len(data) - position
        index, part = self._expected, self._parts[self._expected]
        frame = data[position : position + part.size]
        if part.start.startswith(frame[: len(part.start)]):
            is_on_trial = self._is_faintly_marked and not self._is_in_step
            if position + part.size * (1 + is_on_trial) > len(data):
                return 0
            fields = part.decode(frame)
            if fields is None:
                self._finder.skip(lambda: part.explain(frame))
            elif self._is_faintly_marked and not self._is_credible(data, position, is_on_trial):
                self._finder.skip(
                    lambda: (
                        f"{frame[:40].hex(' ').upper()}: frames of "
                        f"{part.size} bytes with sound values do not follow one another"
                    )
                )
            else:
                self._is_in_step = True
                self._expected = (index + 1) % len(self._parts)
                self._is_listening = bool(self._expected) or not self._is_unmarked
                self._finder.found_part(index, fields)
                return part.size
        self._expected, self._is_in_step = 0, False
        return 1

    def _is_credible(self, data: bytes, position: int, is_on_trial: bool) -> bool:
        part, following = self._parts[self._expected], self._parts[1 % len(self._parts)]
        end = position + part.size
        if part.looks_misaligned(data[position:end]):
            return False
        return not is_on_trial or following.decode(data[end : end + following.size]) is not None
