"""Makes a guardian's process hard to disturb. It needs no packages."""

import ctypes
import os
import signal
import sys
from contextlib import suppress


def stand_firm(priority: int) -> None:
    """From here on, SIGTERM raises SystemExit, and the terminal's signals do nothing."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    _lock_pages()
    _outrank(priority)


def _lock_pages() -> None:
    """Or, once memory has been short, a stop would wait for the disk.

    The usual allowance of 8 MB is too small for `mlockall`. So code goes first and then constants,
    since Linux drops those even with no swap.
    """
    mlock = ctypes.CDLL(None).mlock
    with open("/proc/self/maps", "rb") as maps:  # noqa: PTH123, as pathlib would take 1 MB.
        regions = [line.split()[:2] for line in maps]
    for span, _ in sorted(regions, key=lambda region: (b"x" not in region[1], b"w" in region[1])):
        start, end = (int(address, 16) for address in span.split(b"-"))
        mlock(ctypes.c_void_p(start), ctypes.c_size_t(end - start))


def _outrank(priority: int) -> None:
    """Above the controller, so that one stuck in a loop cannot starve it. Else level with it."""
    for wanted in (priority + 1, priority):
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(wanted))
            return
