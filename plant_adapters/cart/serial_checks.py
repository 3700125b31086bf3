"""`adhdp check` for a serial cart. The only effort that it ever sends is zero."""

import itertools
import statistics
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress

from plant_adapters.cart.link import Reading
from plant_adapters.cart.serial.handshake import measure_rate_hz
from plant_adapters.cart.serial.link import BoardFault, SerialLink
from plant_adapters.cart.serial_cart import SerialSettings, cutoff_refusal, link_for
from plant_adapters.checks import Checks, Finding, Verdict
from plant_adapters.transport.serial.errors import ContactError, Stage

TIMING_S, FEWEST_TIMED = 1.0, 10
MOST_LOST = 0.1
PINGS, PING_TIMEOUT_S = 7, 0.5
ARMING_TRIES, ARMING_TICKS = 3, 5
# Three periods of silence, and up to three for the last command's journey.
LATEST_TRIP_PERIODS = 6
# A fault that passes sooner than this may be only a busy PC.
PATIENCE_S = 0.5
SLOW_LINK_ADVICE = (
    "Plug the board straight into the PC, close busy programs, or lower loop.rate_hz. On an FTDI "
    "bridge, write 1 to /sys/bus/usb-serial/devices/*/latency_timer."
)


class CheckFailedError(Exception):
    """Its text says what was seen, and how to mend it."""


async def findings(settings: SerialSettings, period_s: float) -> AsyncGenerator[Finding]:
    link = link_for(settings, period_s)
    try:
        await link.open()
    except ContactError as error:
        for finding in _contact(link, failure=error):
            yield finding
        return
    checks = {"rate": _rate, "round trip": _round_trip, "switches": _inputs, "watchdog": _watchdog}
    try:
        for finding in _contact(link):
            yield finding
        for name, check in checks.items():
            try:
                yield Finding(name, Verdict.PASSED, await check(link))
            except CheckFailedError as error:
                yield Finding(name, Verdict.FAILED, str(error))
        with suppress(CheckFailedError):  # A link that has failed is reported above.
            if missed_counts := (await _next_reading(link)).missed_counts:
                yield _encoders(*missed_counts)
    finally:
        await link.close()
    if refusal := cutoff_refusal(settings):
        yield Finding("power cutoff", Verdict.NOTE, f"Not set, so it will not arm. {refusal}")
    elif not link.dialect.has_watchdog:
        yield Finding("power cutoff", Verdict.PASSED, "power_cutoff is set, so it may be armed")


async def watch(settings: SerialSettings, period_s: float) -> AsyncGenerator[str]:
    link = link_for(settings, period_s)
    await link.open()
    try:
        while True:
            reading = await link.read()
            if isinstance(reading, Reading):
                yield _describe(reading, link.dialect.has_switches)
            elif reading.fault:
                yield reading.fault
    finally:
        await link.close()


def _describe(reading: Reading, has_switches: bool) -> str:
    turns = reading.angle_turns
    pole = "dead arc" if turns is None else f"{turns * 360:.1f} deg"
    line = f"cart {reading.position_counts:7d} counts  pole {pole:>11}"
    if has_switches:
        inputs = (*reading.end_switches, reading.e_stop)
        a, b, e_stop = ("PRESSED" if is_on else "clear" for is_on in inputs)
        line += f"  A {a:7}  B {b:7}  e-stop {e_stop:7}"
    if reading.missed_counts:
        line += "  missed: cart {}, pole {}".format(*reading.missed_counts)
    return line.rstrip()


def _encoders(cart_counts: int, pole_counts: int) -> Finding:
    seen = f"the cart's missed {cart_counts} counts and the pole's {pole_counts}"
    if cart_counts or pole_counts:
        advice = "Shield their cables from the motor's, and check their pull-up resistors."
        return Finding("encoders", Verdict.FAILED, f"{seen}. {advice}")
    return Finding("encoders", Verdict.PASSED, f"{seen}; `--watch` counts while you move them")


def _contact(link: SerialLink, failure: ContactError | None = None) -> Iterator[Finding]:
    passed = {
        Stage.PORT: f"{link.port.path} is there",
        Stage.PERMISSIONS: "you may read and write it",
        Stage.ACCESS: "no other controller has it",
        Stage.FIRMWARE: f"{link.board.name}: {link.answer.protocol}, at {link.port.baud} baud",
    }
    for stage, detail in passed.items():
        if failure and failure.stage is stage:
            break
        yield Finding(stage, Verdict.PASSED, detail)
    if failure:
        yield Finding(failure.stage, Verdict.FAILED, str(failure))
        yield Finding("the rest", Verdict.NOTE, "not tested until that is mended")


async def _next_reading(link: SerialLink) -> Reading:
    give_up_s = time.monotonic() + PATIENCE_S
    while not isinstance(reading := await link.read(), Reading):
        if reading.fault and time.monotonic() > give_up_s:
            raise CheckFailedError(reading.fault)
    return reading


async def _rate(link: SerialLink) -> str:
    period_s = link.dialect.period_s
    count = max(FEWEST_TIMED, round(TIMING_S / period_s))
    readings = [await _next_reading(link) for _ in range(count)]
    rate_hz = measure_rate_hz([(each.arrived_ns / 1e9, each.board_time_s) for each in readings])
    lost = sum(reading.skipped for reading in readings[1:])
    jitters_s = [
        abs((after.arrived_ns - before.arrived_ns) / 1e9 - (after.skipped + 1) * period_s)
        for before, after in itertools.pairwise(readings)
    ]
    jitter_s = statistics.quantiles(jitters_s, n=10, method="inclusive")[-1]
    seen = (
        f"{rate_hz:.1f} Hz, jitter {jitter_s * 1e3:.1f} ms (90th percentile), "
        f"{lost} of {count + lost} samples lost"
    )
    if lost > MOST_LOST * count or jitter_s > period_s / 2:
        raise CheckFailedError(f"{seen}. Keep the cable away from the motor. {SLOW_LINK_ADVICE}")
    return seen


async def _round_trip(link: SerialLink) -> str:
    trips_s = []
    for _ in range(PINGS):
        await _next_reading(link)
        if trip_s := await link.round_trip_s(PING_TIMEOUT_S):
            trips_s.append(trip_s)
    if len(trips_s) < PINGS - 1:
        raise CheckFailedError(
            f"Only {len(trips_s)} of {PINGS} pings were answered. Try another USB cable, and close "
            "any serial monitor that has the port open."
        )
    median_s = statistics.median(trips_s)
    seen = f"{median_s * 1e3:.2f} ms (median of {len(trips_s)})"
    if median_s > link.dialect.period_s:
        raise CheckFailedError(f"{seen}, which is more than a tick. {SLOW_LINK_ADVICE}")
    return seen


async def _inputs(link: SerialLink) -> str:
    if not link.can_find_ends:
        raise CheckFailedError(f"It will not be armed. {BoardFault.NO_ENDS()}")
    if not link.dialect.has_switches:
        return "this board reports no end switches and no e-stop, and homes itself"
    reading = await _next_reading(link)
    problems = []
    if reading.e_stop:
        problems.append("The e-stop is pressed, or its wire is open. Release it, or wire it up.")
    if all(reading.end_switches):
        problems.append("Both end switches read as pressed. Check them against the wiring table.")
    elif any(reading.end_switches):
        problems.append(
            f"End switch {'AB'[reading.end_switches.index(True)]} is pressed. Push the cart to the "
            "middle; if it is there, check that switch's wires."
        )
    if problems:
        raise CheckFailedError(" ".join(problems))
    return "the e-stop and both end switches are clear"


async def _watchdog(link: SerialLink) -> str:
    keeper = "the board" if link.dialect.has_watchdog else "the guardian"
    try:
        fed = await _arm(link)
        while (reading := await _next_reading(link)).armed:
            silent_s = reading.board_time_s - fed.board_time_s
            if silent_s > LATEST_TRIP_PERIODS * link.dialect.period_s:
                raise CheckFailedError(
                    f"After {silent_s * 1e3:.0f} ms without a command, {keeper} was still armed. "
                    f"Do not run this board. Check {link.dialect.firmware_advice}."
                )
    finally:
        link.halt()
    silent_ms = (reading.board_time_s - fed.board_time_s) * 1e3
    return f"armed at zero effort and left: {keeper} disarmed, as seen {silent_ms:.0f} ms later"


async def _arm(link: SerialLink) -> Reading:
    """The last reading that was answered with a command."""
    for _ in range(ARMING_TRIES):
        if (await _next_reading(link)).e_stop:
            raise CheckFailedError("It cannot be tested while the e-stop is pressed. Release it.")
        link.arm()
        for _ in range(ARMING_TICKS):
            reading = await _next_reading(link)
            link.drive(0.0)
            if reading.armed:
                return reading
    raise CheckFailedError(
        f"The board would not arm, so commands reach it late or not at all. {SLOW_LINK_ADVICE}"
    )


CHECKS = Checks(findings, watch)
