"""Plays the cart plant's part on a link. Run as a script, it is a controller to kill or suspend."""

import asyncio
import contextlib
import sys
import time

from plant_adapters.cart.link import Reading
from plant_adapters.cart.serial_cart import SerialSettings, link_for

PERIOD_S = 0.02
# Too weak to overcome friction, so the cart never reaches an end however long a test takes.
WEAK = 0.05
DIALECTS = ("native", "sensorsini")


def link_to(port, dialect="native", period_s=PERIOD_S):
    keys = {"track_length_m": 0.4, "counts_per_turn": 4271.34}
    return link_for(SerialSettings(port=str(port), dialect=dialect, **keys), period_s)


@contextlib.contextmanager
def opened(port, dialect="native"):
    """The event loop runs only inside the Driver's calls, so between them the host is stalled."""
    with asyncio.Runner() as runner:
        link = link_to(port, dialect)
        runner.run(link.open())
        try:
            yield Driver(link, runner)
        finally:
            runner.run(link.close())


class Driver:
    def __init__(self, link, runner):
        self.link, self.run = link, runner.run

    def until(self, condition, effort=None, arming=False, timeout_s=30):
        """Tick until what `read` gives meets the condition, and return it."""

        async def ticking():
            deadline_s = time.monotonic() + timeout_s
            while True:
                got = await self.link.read()
                if arming and is_reading(got) and not got.armed:
                    self.link.arm()
                if effort is not None:
                    self.link.drive(effort)
                if condition(got):
                    return got
                assert time.monotonic() < deadline_s, f"still waiting, and the last was {got}"

        return self.run(ticking())

    def do(self, action):
        async def inside_the_loop():
            action()

        self.run(inside_the_loop())

    def reading(self, effort=None):
        return self.until(is_reading, effort)

    def readings(self, count, effort=None, arming=False):
        seen = []

        def enough(got):
            seen.extend([got] * is_reading(got))
            return len(seen) == count

        self.until(enough, effort, arming)
        return seen

    def fault(self, saying, effort=None):
        return self.until(lambda got: saying in (getattr(got, "fault", None) or ""), effort).fault

    def start_motor(self, effort=WEAK):
        """It arms again if a busy machine trips the watchdog."""

        def is_running(got):
            return is_reading(got) and got.armed and abs(got.effort - effort) < 1e-3

        return self.until(is_running, effort, arming=True)


def is_reading(got):
    return isinstance(got, Reading)


if __name__ == "__main__":
    with opened(*sys.argv[1:]) as driver:
        driver.start_motor()
        print("driving", flush=True)
        driver.until(lambda got: is_reading(got) and not got.armed, WEAK)
        later = driver.readings(10, WEAK)
        print(
            "tripped" if not any(each.armed or each.effort for each in later[3:]) else "restarted"
        )
