"""Log lines and the live view on stderr, written by a thread so that no reader can stall a tick."""

import logging
import os
import select
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from controller.runtime.background import Background
from controller.terminal.repeats import Repeats
from plant_adapters.events import Event, EventKind

STDERR = 2
QUEUED_WRITES = 1000
LAST_WRITES_TIMEOUT_S = 1.0
ERASE_BELOW, ERASE_LINE, NO_WRAP, WRAP = "\x1b[J", "\x1b[K", "\x1b[?7l", "\x1b[?7h"


class Console(logging.Handler):
    """On a terminal, log lines scroll above a frame that is redrawn in place."""

    def __init__(self) -> None:
        super().__init__()
        self._fd = STDERR
        self.is_terminal = os.isatty(self._fd) and os.environ.get("TERM") != "dumb"
        self._background = Background("console", QUEUED_WRITES)
        self._dropped = 0
        self._frame: Sequence[str] = ()
        self._is_drawing = False
        self._is_journal = _is_journal(self._fd)
        self._repeats = Repeats()

    def size(self) -> os.terminal_size:
        with suppress(OSError):
            if all(size := os.get_terminal_size(self._fd)):
                return size
        return os.terminal_size((80, 24))

    def emit(self, record: logging.LogRecord) -> None:
        message: str | None = self.format(record)
        # Someone at a terminal wants every trial. A month's journal does not.
        if message and (self._is_journal or record.levelno >= logging.WARNING):
            key = (record.name, _kinds_in(record.msg) or str(record.msg))
            message = self._repeats.admit(key, record.levelno, message, time.monotonic())
        if message:
            self._show(record.levelno, message)

    def draw(self, frame: Sequence[str]) -> None:
        """Skipped while the terminal is still busy with the last frame."""
        if not self._is_drawing:
            self._is_drawing = True
            if not self._background.submit(partial(self._write_frame, frame)):
                self._is_drawing = False

    def finish(self) -> None:
        for level, message in self._repeats.unreported():
            self._show(level, message)
        self._background.finish(LAST_WRITES_TIMEOUT_S, last_job=self._leave_frame)

    def _show(self, level: int, message: str) -> None:
        text = self._lines(level, message)
        if self._dropped:
            note = f"({self._dropped} lines went unread and were dropped.)"
            text = self._lines(logging.INFO, note) + text
        was_queued = self._background.submit(partial(self._write_line, text))
        self._dropped = 0 if was_queued else self._dropped + 1

    def _lines(self, level: int, message: str) -> str:
        if self._is_journal:  # It keeps the time itself, and takes each line's level from <N>.
            priority = 3 if level >= logging.ERROR else 4 if level >= logging.WARNING else 6
            return "".join(f"<{priority}>{line}\n" for line in message.splitlines())
        label = f"{logging.getLevelName(level)}: " if level >= logging.WARNING else ""
        return f"{time.strftime('%H:%M:%S')} {label}{message}\n"

    def _write_line(self, text: str) -> None:
        self._write(ERASE_BELOW + text + self._frame_text() if self._frame else text)

    def _write_frame(self, frame: Sequence[str]) -> None:
        self._frame = frame
        self._write(self._frame_text())
        self._is_drawing = False

    def _leave_frame(self) -> None:
        self._write("\n" * len(self._frame))

    def _frame_text(self) -> str:
        """Ends with the cursor back at the frame's top, and the terminal's modes as they were."""
        lines = "".join(f"\r{line}{ERASE_LINE}\n" for line in self._frame)
        return f"{NO_WRAP}{lines}{ERASE_BELOW}{WRAP}\x1b[{len(self._frame)}A\r"

    def _write(self, text: str) -> None:
        # Not through sys.stderr: a thread stuck holding its lock would hang the exit.
        unsent = text.encode(sys.stderr.encoding, "replace")
        with suppress(OSError):
            while unsent:
                select.select([], [self._fd], [])  # The parent may have made it non-blocking.
                unsent = unsent[os.write(self._fd, unsent) :]


def _kinds_in(event: object) -> tuple[EventKind, ...]:
    """An event's kind, and those of its causes."""
    return (
        sum(map(_kinds_in, event.values.values()), (event.kind,))
        if isinstance(event, Event)
        else ()
    )


def _is_journal(fd: int) -> bool:
    """A terminal started by systemd inherits the variable, so the stream itself must match."""
    stream = os.fstat(fd)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
