"""A thread for work that may block, so that the loop never does."""

import asyncio
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context

from plant_adapters.errors import AdhdpError

THREAD_PREFIX = "adhdp-"


class Background:
    """Runs jobs in order. Its queue is bounded, so a stalled disk or pipe cannot eat memory."""

    def __init__(self, name: str, capacity: int) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(capacity)
        self._submitted_s: deque[float] = deque()
        self._thread = threading.Thread(  # In this context, so that its events are this run's.
            target=copy_context().run, args=[self._work], name=THREAD_PREFIX + name, daemon=True
        )
        self._thread.start()

    @property
    def behind_s(self) -> float:
        """How long the oldest unfinished job has waited."""
        try:
            return time.monotonic() - self._submitted_s[0] if self._submitted_s else 0.0
        except IndexError:  # It has just finished.
            return 0.0

    def submit(self, job: Callable[[], None], wait_s: float | None = 0) -> bool:
        """Returns False, and drops the job, if the queue stays full. None waits without limit."""
        has_room = self._room.acquire(timeout=wait_s)
        if has_room:
            self._submitted_s.append(time.monotonic())
            self._jobs.put(job)
        return has_room

    async def call[T](self, function: Callable[[], T]) -> T:
        """Await a job's result, while the event loop goes on."""
        result: Future[T] = Future()
        result.set_running_or_notify_cancel()

        def job() -> None:
            try:
                result.set_result(function())
            except Exception as error:  # noqa: BLE001
                result.set_exception(error)

        if not self.submit(job):
            raise AdhdpError("The disk is still busy with earlier work. Check it, and try again.")
        return await asyncio.wrap_future(result)

    def finish(self, timeout_s: float, last_job: Callable[[], None]) -> bool:
        """The last job needs no room in the queue. Returns whether all were done in time."""
        self._submitted_s.append(time.monotonic())
        self._jobs.put(last_job)
        self._jobs.put(None)
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                job()
            except Exception as error:  # noqa: BLE001
                # Reported like any thread's crash, but later jobs still run and nobody hangs.
                details = (type(error), error, error.__traceback__, self._thread)
                threading.excepthook(threading.ExceptHookArgs(details))
            finally:
                self._submitted_s.popleft()
                self._room.release()
