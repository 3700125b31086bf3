"""Writes frames to a port without ever waiting. The guardian uses it, so it needs no packages."""

import os
import termios
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

REPEAT_STOP_NS, REPEATED_STOPS = 20_000_000, 2
LAST_STOP_TIMEOUT_S = 2.0


class Stop:
    """The frame that stops the motor: the halt, and from the first motion on, the brake."""

    def __init__(self, halt_frame: bytes, brake_frame: bytes) -> None:
        self.frame, self.brake_frame = halt_frame, brake_frame

    def note_motion(self) -> None:
        self.frame = self.brake_frame


class Writer:
    """Keeps frames `gap_ns` apart. Call `catch_up` when `due_ns` comes.

    A frame that finds the port full is dropped: by the time it fitted it would be stale.
    """

    def __init__(
        self, fd: int, stop: Stop, gap_ns: int, clock_ns: Callable[[], int] = time.monotonic_ns
    ) -> None:
        self._fd, self._stop, self._gap_ns, self._clock_ns = fd, stop, gap_ns, clock_ns
        self._waiting: deque[bytes] = deque()
        self._command: deque[bytes] = deque()
        self._free_ns: int | None = None
        """None while the port's last frame was another writer's, which may have only just gone."""
        self._repeat_ns: int | None = None
        self._stops_owed = 0
        self._rest_of_frame = b""
        self.is_blocked = False
        """The last frame did not go out whole."""

    @property
    def due_ns(self) -> int | None:
        """None if there is nothing left to write."""
        return self._free_ns if self._waiting or self._command else self._repeat_ns

    def send(self, frames: Sequence[bytes]) -> None:
        self._waiting += frames
        self._write_due()

    def arm(self, frames: Sequence[bytes]) -> None:
        """The last stop is no longer repeated."""
        self._repeat_ns, self._stops_owed = None, 0
        self.send(frames)

    def command(self, frames: Sequence[bytes], moves: bool) -> None:
        """It replaces a command that is still waiting for its turn."""
        if moves:
            self._stop.note_motion()
        if frames:
            self._command = deque(frames)
        self._write_due()

    def stop(self, *, urgently: bool) -> None:
        """An urgent stop overtakes all that waits, here and in the kernel, and is repeated."""
        self._command.clear()
        frame = self._stop.frame
        if urgently:
            with suppress(termios.error):
                termios.tcflush(self._fd, termios.TCOFLUSH)
            # Twice, since a frame that the flush has torn may swallow the first.
            self._waiting, self._rest_of_frame = deque((frame, frame)), b""
        elif not self._waiting or self._waiting[-1] != frame:
            self._waiting.append(frame)
        self._write_due()
        # Noise can spoil a stop, and a full port can refuse it.
        if urgently or self.is_blocked:
            self._stops_owed = REPEATED_STOPS
        elif self._stops_owed:
            self._stops_owed -= 1
        self._repeat_ns = self._clock_ns() + REPEAT_STOP_NS if self._stops_owed else None

    def catch_up(self) -> None:
        if self._repeat_ns is not None and self._clock_ns() >= self._repeat_ns:
            self.stop(urgently=self.is_blocked)
        else:
            self._write_due()

    def stand_down(self) -> None:
        """Another writer has the port from now on."""
        self._waiting.clear()
        self._free_ns = self._repeat_ns = None

    def _write_due(self) -> None:
        while queue := self._waiting or self._command:
            if self._free_ns is None:
                self._free_ns = self._clock_ns() + self._gap_ns
            if self._clock_ns() < self._free_ns:
                return
            self._write(queue.popleft())
            self._free_ns = self._clock_ns() + self._gap_ns

    def _write(self, frame: bytes) -> None:
        # A torn frame is finished first, or it and the next could pass for another command.
        data = self._rest_of_frame + frame
        try:
            written = os.write(self._fd, data)
        except BlockingIOError:
            written = 0
        except OSError:  # Unplugged, which the reader finds out and reports.
            written = len(data)
        began_frame = written > len(self._rest_of_frame)
        self._rest_of_frame = (data if began_frame else self._rest_of_frame)[written:]
        self.is_blocked = written < len(data)
