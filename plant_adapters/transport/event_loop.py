"""An asyncio event loop whose timers keep to the microsecond, and which a tick can go round.

The usual one rounds a wait up to 1 ms, and takes two turns to wake a task. On the cold caches that
follow a sleep, those turns cost as much as a learner's action.
"""

import asyncio
import math
import os
import selectors
import time
from collections.abc import Callable, Coroutine
from typing import Any, Protocol

Ready = list[tuple[selectors.SelectorKey, int]]

# A timer that is set to zero never goes off.
SHORTEST_WAIT_S = 1e-6


class Source(Protocol):
    """Where samples come from."""

    @property
    def fd(self) -> int | None:
        """The file whose reader, in the event loop, is `receive`, if there is one."""

    def receive(self) -> None:
        """Take in what has arrived."""


class PreciseSelector(selectors.EpollSelector):
    """Its timeout is one more file to watch, so a single system call both sleeps and reports."""

    def __init__(self, before_turn: Callable[[float], float]) -> None:
        """`before_turn` is given the event loop's timeout, and returns the one to use."""
        super().__init__()
        self._before_turn = before_turn
        timer = os.timerfd_create(time.CLOCK_MONOTONIC, flags=os.TFD_CLOEXEC)
        self._timer = self.register(timer, selectors.EVENT_READ)

    def select(self, timeout: float | None = None) -> Ready:
        return self.wait(self._before_turn(math.inf if timeout is None else timeout))

    def wait(self, wait_s: float) -> Ready:
        if wait_s > 0:
            delay_s = 0 if wait_s == math.inf else max(wait_s, SHORTEST_WAIT_S)
            os.timerfd_settime(self._timer.fd, initial=delay_s)
        found = super().select(None if wait_s > 0 else 0)
        return [ready for ready in found if ready[0] is not self._timer]

    def close(self) -> None:
        if self.get_map():
            os.close(self._timer.fd)
        super().close()


class PreciseLoop(asyncio.SelectorEventLoop):
    """It knows how long it will have nothing to do, and lets a task sleep that long in place."""

    def __init__(self) -> None:
        self._idle_until_s = 0.0
        self._askers: list[asyncio.Future[None]] = []
        self._files = PreciseSelector(self._before_turn)
        super().__init__(self._files)

    def call_soon(self, *given: Any, **named: Any) -> asyncio.Handle:  # type: ignore[override]
        self._idle_until_s = 0.0
        return super().call_soon(*given, **named)

    def call_at(self, *given: Any, **named: Any) -> asyncio.TimerHandle:  # type: ignore[override]
        timer = super().call_at(*given, **named)
        self._idle_until_s = min(self._idle_until_s, timer.when())
        return timer

    async def sleep_in_place(
        self, due_s: float, source: Source | None, alarm: asyncio.Future[None]
    ) -> bool:
        """Until then, or until what the source receives rings the alarm.

        Returns False as soon as the loop has anything else to do. That includes a signal and a call
        from another thread, which both make a file ready.
        """
        if source and source.fd is None:
            return False
        if not self._idle_until_s:
            self._askers.append(asker := self.create_future())
            await asker
        while (now_s := time.monotonic()) < self._idle_until_s:
            ready = self._files.wait(min(due_s, self._idle_until_s) - now_s)
            if ready and not (source and len(ready) == 1 and ready[0][0].fd == source.fd):
                break
            if time.monotonic() >= self._idle_until_s:
                break
            if source:
                self._read(source)
            if alarm.done() or time.monotonic() >= due_s:
                return True
        self._idle_until_s = 0.0
        return False

    def _read(self, source: Source) -> None:
        try:
            source.receive()
        except Exception as error:  # noqa: BLE001
            self.call_exception_handler({"message": "A reader failed.", "exception": error})

    def _before_turn(self, timeout_s: float) -> float:
        """A timeout above zero shows that no callback waits, and when the next timer is due."""
        if not self._askers:
            return timeout_s
        idle_until_s = time.monotonic() + timeout_s if len(self._askers) == 1 else 0.0
        while self._askers:
            if not (asker := self._askers.pop()).cancelled():
                asker.set_result(None)
        self._idle_until_s = idle_until_s
        return 0.0


def run_precisely[T](main: Coroutine[Any, Any, T]) -> T:
    with asyncio.Runner(loop_factory=PreciseLoop) as runner:
        return runner.run(main)
