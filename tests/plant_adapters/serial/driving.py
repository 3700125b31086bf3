"""Plays the cart plant's part on a link. Run as a script, it is a controller to kill or suspend."""

import asyncio
import contextlib
import sys
import time

from plant_adapters.cart.link import Reading
from plant_adapters.cart.serial_cart import SerialSettings, link_for
from tests.host_stalls import no_excuse
from tests.virtual_rig import VirtualRig

PERIOD_S = 0.02
# Too weak to overcome friction, so the cart never reaches an end however long a test takes.
WEAK = 0.05
DIALECTS = ("native", "sensorsini")


def link_to(port, dialect="native", period_s=PERIOD_S):
    keys = {"track_length_m": 0.4, "counts_per_turn": 4271.34}
    return link_for(SerialSettings(port=str(port), dialect=dialect, **keys), period_s)


@contextlib.asynccontextmanager
async def opened(port, dialect="native"):
    link = link_to(port, dialect)
    await link.open()
    try:
        yield Driver(link)
    finally:
        await link.close()


@contextlib.asynccontextmanager
async def virtual_rig(*arguments, **keys):
    with VirtualRig(*arguments, **keys) as rig:
        yield rig


class Driver:
    def __init__(self, link):
        self.link = link

    async def until(self, condition, effort=None, arming=False):
        """Tick until what `read` gives meets the condition, and return it."""
        deadline_s = time.monotonic() + 30
        while True:
            got = await self.link.read()
            if arming and is_reading(got) and not got.armed:
                self.link.arm()
            if effort is not None:
                self.link.drive(effort)
            if condition(got):
                return got
            assert time.monotonic() < deadline_s, f"still waiting, and the last was {got}"

    async def reading(self, effort=None):
        return await self.until(is_reading, effort)

    async def readings(self, count, effort=None, arming=False):
        seen = []

        def enough(got):
            seen.extend([got] * is_reading(got))
            return len(seen) == count

        await self.until(enough, effort, arming)
        return seen

    async def fault(self, saying, effort=None):
        return (
            await self.until(lambda got: saying in (getattr(got, "fault", None) or ""), effort)
        ).fault

    async def start_motor(self, effort=WEAK):
        """It arms again if a busy machine trips the watchdog."""

        def is_running(got):
            return is_reading(got) and got.armed and abs(got.effort - effort) < 1e-3

        return await self.until(is_running, effort, arming=True)


@no_excuse()
def wait_for_stop(rig):
    return rig.wait_for(lambda report: not report["driven"])


def is_reading(got):
    return isinstance(got, Reading)


async def drive_until_tripped():
    async with opened(*sys.argv[1:]) as driver:
        await driver.start_motor()
        print("driving", flush=True)
        await driver.until(lambda got: is_reading(got) and not got.armed, WEAK)
        later = await driver.readings(10, WEAK)
        print(
            "tripped" if not any(each.armed or each.effort for each in later[3:]) else "restarted"
        )


if __name__ == "__main__":
    asyncio.run(drive_until_tripped())
