"""First contact: greets a board until its states come, and times them."""

import statistics
import time
from typing import NamedTuple

from plant_adapters.transport.alarm import Alarm
from plant_adapters.transport.arrivals import host_seconds_per_unit
from plant_adapters.transport.exchange.contact import Contact, Heard
from plant_adapters.transport.exchange.pace import RATE_TOLERANCE
from plant_adapters.transport.serial.errors import ContactError, Stage

# An Arduino that the opening has reset is deaf for up to 3 s.
ANSWER_TIMEOUT_S, ANSWER_TIMEOUT_PERIODS = 6.0, 3
ASK_EVERY_S, SHORTEST_ANSWER_WAIT_S = 0.1, 0.5
# Figures that look right are accepted early. Those that look wrong may only show a busy host.
SHORTEST_TIMING_S, LONGEST_TIMING_S = 0.5, 2.5
TIMED_ANSWERS = 5


class Timing(NamedTuple):
    interval_s: float
    """From one state to the next in a stream, and else from a question to its answer."""
    clock_rate: float | None
    """Seconds on the board's clock for each of the host's. None if it sends no time."""


async def time_board(contact: Contact, alarm: Alarm, period_s: float) -> Timing:
    """The contact must ring the alarm. Raises ContactError if the board cannot serve the loop."""
    timeout_s = ANSWER_TIMEOUT_S + ANSWER_TIMEOUT_PERIODS * period_s
    stamps: list[Heard] = []
    heard_s, asking_s, judging_s = time.monotonic(), 0.0, 0.0
    while not (fault := contact.carrier.fault):
        now_s = time.monotonic()
        if heard := contact.newest:
            stamps.append(heard)
            contact.newest, heard_s = None, now_s
            # A board that sets the pace shows that only when it is asked again at once.
            asking_s = now_s + ASK_EVERY_S * (len(stamps) > TIMED_ANSWERS)
        elif now_s - heard_s > timeout_s:
            raise ContactError(Stage.FIRMWARE, _why_silent(contact, timeout_s))
        await contact.greet_again(period_s)
        # The first may have lain in a buffer.
        timed = stamps[1:]
        timed_s = (timed[-1].arrived_ns - timed[0].arrived_ns) / 1e9 if timed else 0.0
        if timed_s >= max(SHORTEST_TIMING_S, judging_s):
            timing, judging_s = _measure(timed), timed_s + ASK_EVERY_S
            if not (complaint := _complaint(timing, period_s, contact.wire.is_asked)):
                return timing
            if timed_s > LONGEST_TIMING_S:
                raise ContactError(Stage.RATE, complaint)
        if contact.wire.is_asked and now_s >= asking_s:
            contact.ask()
            asking_s = now_s + max(SHORTEST_ANSWER_WAIT_S, period_s)
        await alarm.wait_until(0 if contact.newest else round((now_s + ASK_EVERY_S) * 1e9))
    raise ContactError(Stage.PORT, f"{contact.carrier.place}: {fault}")


def _measure(stamps: list[Heard]) -> Timing:
    first, last = stamps[0], stamps[-1]
    if first.asked_ns is None:
        guess_s = (last.arrived_ns - first.arrived_ns) / 1e9 / (last.number - first.number)
        counts = [(heard.arrived_ns / 1e9, float(heard.number)) for heard in stamps]
        interval_s = host_seconds_per_unit(counts, guess_s)
    else:
        waits_ns = (heard.arrived_ns - (heard.asked_ns or 0) for heard in stamps[:TIMED_ANSWERS])
        interval_s = statistics.median(waits_ns) / 1e9
    times_s = [
        (heard.arrived_ns / 1e9, heard.reading.time_s)
        for heard in stamps
        if heard.reading.time_s is not None
    ]
    if len(times_s) < len(stamps):
        return Timing(interval_s, None)
    slowness = host_seconds_per_unit(times_s, guess=1.0)
    return Timing(interval_s, slowness and 1 / slowness)


def _complaint(timing: Timing, period_s: float, is_asked: bool) -> str | None:
    if timing.clock_rate is not None and abs(timing.clock_rate - 1) > RATE_TOLERANCE:
        return (
            f"The board's clock counts {timing.clock_rate:.3g} s in each real second. Name its "
            "field time_s, time_ms or time_us after its unit, or give it another name to ignore it."
        )
    if timing.interval_s <= period_s * (1 + RATE_TOLERANCE):
        return None
    seen = (
        f"takes {timing.interval_s * 1e3:.3g} ms to answer"
        if is_asked
        else f"sends {1 / timing.interval_s:.3g} states a second"
    )
    return (
        f"The board {seen}, and loop.rate_hz is {1 / period_s:g}. "
        f"Set rate_hz = {1 / timing.interval_s:.2g} or less, under [loop]."
    )


def _why_silent(contact: Contact, timeout_s: float) -> str:
    start = f"{contact.carrier.place}: no state came in {timeout_s:.0f} s."
    if mismatch := contact.reader.mismatch:
        return (
            f"{start} What came does not match: {mismatch}. Check plant.wire.state, and on a port "
            "plant.baud. `adhdp check --watch` shows what comes."
        )
    if contact.wire.is_asked:
        return f"{start} Check that the board has power, and plant.wire.poll with its line ending."
    return (
        f"{start} Check that the board has power, and its port or topic. If it waits to be asked, "
        "set plant.wire.poll or replies. If it is slower, lower loop.rate_hz."
    )
