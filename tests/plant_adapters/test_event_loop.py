"""Every async test runs on this loop. These check that a sleep in place keeps nothing waiting."""

import asyncio
import os
import signal
import threading
import time
from contextlib import closing

import pytest

from plant_adapters.transport.alarm import Alarm
from plant_adapters.transport.event_loop import PreciseSelector

NEVER_S = 60


class Pipe:
    """A source whose samples end with a full stop."""

    def __init__(self, on_sample):
        self.fd, self._far = os.pipe2(os.O_NONBLOCK)
        self.heard, self.readers, self._on_sample = b"", set(), on_sample
        asyncio.get_running_loop().add_reader(self.fd, self.receive)

    def send(self, data):
        os.write(self._far, data)

    def receive(self):
        try:
            self.heard += os.read(self.fd, 1)
        except BlockingIOError:
            return
        self.readers.add(asyncio.current_task())
        if self.heard.endswith(b"."):
            self._on_sample()

    def close(self):
        asyncio.get_running_loop().remove_reader(self.fd)
        os.close(self.fd)
        os.close(self._far)


@pytest.fixture
async def watched():
    alarm = Alarm()
    with closing(Pipe(alarm.ring)) as pipe:
        await alarm.wait_until(0, pipe)  # From here on, the loop is known to be idle.
        yield alarm, pipe


async def is_rung(alarm, pipe):
    due_ns = time.monotonic_ns() + NEVER_S * 10**9
    await alarm.wait_until(due_ns, pipe)
    return time.monotonic_ns() < due_ns


async def test_a_sample_reaches_its_task_with_no_turn_of_the_loop(watched):
    alarm, pipe = watched
    for _ in range(3):
        pipe.send(b"123.")
        assert await is_rung(alarm, pipe)
    assert (pipe.heard, pipe.readers) == (3 * b"123.", {asyncio.current_task()})


@pytest.mark.parametrize("work", ["callback", "timer", "task", "thread", "signal"])
@pytest.mark.parametrize("is_known_idle", [False, True])
async def test_other_work_is_done_during_a_wait(watched, work, is_known_idle):
    (alarm, pipe), loop = watched, asyncio.get_running_loop()
    if is_known_idle:
        await alarm.wait_until(0, pipe)

    async def ring():
        await asyncio.sleep(0)
        alarm.ring()

    if work == "callback":
        loop.call_soon(alarm.ring)
    elif work == "timer":
        loop.call_later(0.005, alarm.ring)
    elif work == "task":
        _task = loop.create_task(ring())
    elif work == "thread":
        threading.Timer(0.005, loop.call_soon_threadsafe, [alarm.ring]).start()
    else:
        loop.add_signal_handler(signal.SIGUSR1, alarm.ring)
        threading.Timer(0.005, signal.raise_signal, [signal.SIGUSR1]).start()
    assert await is_rung(alarm, pipe)


@pytest.mark.parametrize("wait_ns", [0, NEVER_S * 10**9])
async def test_another_file_is_read_before_a_sample_is_acted_on(watched, wait_ns):
    alarm, pipe = watched
    await alarm.wait_until(0, pipe)
    with closing(Pipe(lambda: None)) as guardian:
        pipe.send(b".")
        guardian.send(b"!")
        await alarm.wait_until(wait_ns and time.monotonic_ns() + wait_ns, pipe)
        assert (pipe.heard, guardian.heard) == (b".", b"!")


async def test_a_loop_that_is_always_behind_still_runs_its_timers(watched):
    (alarm, pipe), rang = watched, []
    asyncio.get_running_loop().call_later(0.005, rang.append, True)
    give_up_s = time.monotonic() + NEVER_S
    while not rang:
        await alarm.wait_until(0, pipe)
        assert time.monotonic() < give_up_s


async def test_a_wait_can_be_timed_out(watched):
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.005):
            await is_rung(*watched)


def test_a_timeout_reaches_the_kernel_unrounded(monkeypatch):
    asked, real = [], os.timerfd_settime
    monkeypatch.setattr(os, "timerfd_settime", lambda fd, **t: asked.append(t) or real(fd, **t))
    with PreciseSelector(lambda timeout_s: timeout_s) as selector:
        assert selector.select(0.00025) == []
    assert asked == [{"initial": 0.00025}]
