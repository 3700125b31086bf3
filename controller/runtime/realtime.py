"""Prepares the process to keep time."""

import ctypes
import gc
import os
import platform
import struct
import sys
import threading
import time

from controller.runtime.background import THREAD_PREFIX
from controller.runtime.events import TimingEvent

# How long a background thread may keep the interpreter once the loop wants it. Python's is 5 ms.
SWITCH_INTERVAL_S = 0.0003
BACKGROUND_PRIORITY = 1
MCL_CURRENT, MCL_ONFAULT = 1, 4
SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
# Size, policy, flags, niceness, priority, runtime, deadline and period.
SCHED_ATTR = struct.Struct("=IIQiIQQQ")
SLICE_NS = 100_000


def prepare_for_real_time(priority: int, fast: bool = False) -> None:
    """Call it on the loop's thread, once everything is imported and built."""
    gc.collect()
    gc.freeze()  # Later collections then skip every module's objects.
    if fast:
        return
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    _ask_for_short_slices()
    if priority == 0:
        return
    try:
        _set_priority(0, priority)
    except PermissionError:
        # A guardian asks for one more than the loop.
        TimingEvent.NORMAL_PRIORITY.emit(rtprio=min(99, priority + 1))
        return
    # Or rarely used code is paged out, and a tick waits for the disk. It may be refused.
    ctypes.CDLL(None).mlockall(MCL_CURRENT | MCL_ONFAULT)
    # At normal priority any busy program could push one aside while it holds the interpreter,
    # and the loop would wait for them both.
    for thread in threading.enumerate():
        if thread.name.startswith(THREAD_PREFIX) and thread.native_id:
            _set_priority(thread.native_id, BACKGROUND_PRIORITY)


class Usage:
    """What the process has had of the machine since this was made. Ask on the loop's thread."""

    def __init__(self) -> None:
        self._wall_s, self._cpu_s = time.monotonic(), time.process_time()

    def summary(self) -> dict[str, object]:
        cpu_s = time.process_time() - self._cpu_s
        return {
            "real_time": os.sched_getparam(0).sched_priority > 0,
            "cpu_s": round(cpu_s, 4),
            "cpu_share": round(cpu_s / (time.monotonic() - self._wall_s), 4),
        }


def _ask_for_short_slices() -> None:
    """At normal priority, a thread with shorter turns than others goes first when it wakes.

    It takes no privilege. Linux before 6.12 ignores it, and older C libraries have no wrapper.
    """
    call = SCHED_SETATTR.get(platform.machine())
    if call and os.sched_getscheduler(0) == os.SCHED_OTHER:
        fields = (SCHED_ATTR.size, os.SCHED_OTHER, 0, os.nice(0), 0, SLICE_NS, 0, 0)
        ctypes.CDLL(None).syscall(call, 0, SCHED_ATTR.pack(*fields), 0)


def _set_priority(thread_id: int, priority: int) -> None:
    # Without the flag, later threads and child processes would inherit the priority.
    policy = os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
    os.sched_setscheduler(thread_id, policy, os.sched_param(priority))
