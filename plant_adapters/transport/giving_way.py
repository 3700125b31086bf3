"""Lets a command get on its way before the loop goes on to learn."""

import os
import time

MOST_PERIODS = 0.05


def give_way(wait_s: float, period_s: float) -> None:
    """A real-time loop outranks the kernel's tty worker and a local broker, which Linux tends to
    wake on this very core. Yielding does not help, but sleeping does."""
    if os.sched_getparam(0).sched_priority:
        time.sleep(min(wait_s, MOST_PERIODS * period_s))
