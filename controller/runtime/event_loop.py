"""An asyncio event loop whose timers keep to the microsecond. The usual one rounds up to 1 ms."""

import asyncio
import select
import selectors
from collections.abc import Coroutine
from typing import Any


class PreciseSelector(selectors.EpollSelector):
    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        # An epoll is itself a file, which is readable once any of its own is ready.
        if timeout and not select.select([self], (), (), timeout)[0]:
            return []
        return super().select(timeout and 0)


def run_precisely[T](main: Coroutine[Any, Any, T]) -> T:
    with asyncio.Runner(
        loop_factory=lambda: asyncio.SelectorEventLoop(PreciseSelector())
    ) as runner:
        return runner.run(main)
