"""`adhdp check` for a described board. It sends no command: only start, poll, stop and finish."""

import asyncio
import itertools
import statistics
import time
from collections.abc import AsyncGenerator
from typing import Any

from plant_adapters.checks import Checks, Finding, Verdict
from plant_adapters.errors import AdhdpError
from plant_adapters.events import kind_of
from plant_adapters.transport.exchange.link import Exchange
from plant_adapters.transport.exchange.pace import Tick, has_time_to_ask_twice
from plant_adapters.transport.exchange.settings import Attachment
from plant_adapters.transport.faults import LinkFault
from plant_adapters.transport.mqtt.permission import may_publish
from plant_adapters.transport.serial.errors import ContactError, Stage
from plant_adapters.transport.wire.watch import watch_line

TIMING_S, FEWEST_TIMED = 1.0, 3
MOST_UNUSABLE = 0.1
WATCH_EVERY_S, ANSWER_WAIT_S = 0.1, 1.0
SLOW_LINK_ADVICE = (
    "Close busy programs, or lower loop.rate_hz. On an FTDI bridge, write 1 to "
    "/sys/bus/usb-serial/devices/*/latency_timer. For mosquitto, add `set_tcp_nodelay true` to its "
    "config, and set TCP_NODELAY on the board."
)


async def findings(settings: Attachment, period_s: float) -> AsyncGenerator[Finding]:
    exchange = settings.exchange(period_s)
    try:
        await exchange.open()
    except AdhdpError as error:
        stage = (
            error.stage
            if isinstance(error, ContactError)
            else "port"
            if settings.port
            else "broker"
        )
        yield Finding("state" if stage is Stage.FIRMWARE else stage, Verdict.FAILED, str(error))
        yield Finding("the rest", Verdict.NOTE, "not tested until that is mended")
        return
    try:
        yield Finding("port" if settings.port else "broker", Verdict.PASSED, exchange.carrier.place)
        yield await _rate(exchange)
        newest = exchange.contact.last_reading
        yield Finding(
            "state", Verdict.PASSED, watch_line(exchange.wire, exchange.contact.reader, newest)
        )
        if settings.stop_moves:
            yield Finding("guardian", Verdict.NOTE, "not tested, since this board's stop moves it")
        else:
            yield await _guardian(exchange, settings.patience(period_s).command_s)
    finally:
        await exchange.close()
    if settings.broker and not settings.stop_moves:
        yield await _commands(settings)
    if refusal := settings.arm_refusal:
        yield Finding("power cutoff", Verdict.NOTE, f"Not set, so it will not arm. {refusal}")
    else:
        yield Finding("power cutoff", Verdict.PASSED, "power_cutoff is set, so it may be armed")


async def watch(settings: Attachment, period_s: float) -> AsyncGenerator[str]:
    """It goes on whatever the board's rate, and even if nothing matches."""
    contact = settings.exchange(period_s).contact
    try:
        await contact.open()
        while not (fault := contact.carrier.fault):
            await contact.greet_again(period_s)
            waited_s = (time.monotonic_ns() - (contact.asked_ns or 0)) / 1e9
            if contact.wire.is_asked and waited_s > ANSWER_WAIT_S:
                contact.ask()
            await asyncio.sleep(WATCH_EVERY_S)
            yield watch_line(contact.wire, contact.reader, contact.last_reading)
        raise AdhdpError(LinkFault.AT(place=contact.carrier.place, cause=fault))
    finally:
        await contact.carrier.close()


async def _rate(exchange: Exchange) -> Finding:
    period_s, (interval_s, clock_rate) = exchange.period_s, exchange.timing
    ticks: list[Tick] = []
    while len(ticks) < max(FEWEST_TIMED, TIMING_S / period_s):
        if isinstance(tick := await exchange.read(), Tick):
            ticks.append(tick)
        elif tick.fault:
            return Finding("rate", Verdict.FAILED, tick.fault)
    if not exchange.wire.is_asked:
        pace = f"streams at {1 / interval_s:.3g} Hz"
    else:
        pace = f"answers in {interval_s * 1e3:.1f} ms"
        if exchange.wire.replies and not has_time_to_ask_twice(period_s, interval_s):
            pace += ", so each state is a tick old"
    jitter_s = statistics.median(
        abs((after.arrived_ns - before.arrived_ns) / 1e9 - (after.skipped + 1) * period_s)
        for before, after in itertools.pairwise(ticks)
    )
    unusable = sum(bool(tick.skipped or tick.is_uneven) for tick in ticks)
    seen = (
        f"The board {pace}, timed by {'its own clock' if clock_rate else 'the host'}. "
        f"Median jitter {jitter_s * 1e3:.1f} ms; {unusable} of {len(ticks)} steps lost or uneven."
    )
    if unusable > MOST_UNUSABLE * len(ticks):
        return Finding("rate", Verdict.FAILED, f"{seen} {SLOW_LINK_ADVICE}")
    return Finding("rate", Verdict.PASSED, seen)


async def _guardian(exchange: Exchange, lifetime_s: float) -> Finding:
    exchange.arm()
    give_up_s = time.monotonic() + lifetime_s + ANSWER_WAIT_S
    while exchange.is_armed and time.monotonic() < give_up_s:
        if not isinstance(gap := await exchange.read(), Tick) and gap.fault:
            if kind_of(gap.fault.values["cause"]) is not LinkFault.EXPIRED:
                return Finding("guardian", Verdict.FAILED, gap.fault)
            seen = f"left with no command, it stopped the board. It waits {lifetime_s * 1e3:.0f} ms"
            return Finding("guardian", Verdict.PASSED, seen)
    return Finding("guardian", Verdict.FAILED, "It was not seen to act. Mend what failed above.")


async def _commands(settings: Attachment) -> Finding:
    (stop,) = settings.described().stop
    topic = str(stop.topic)
    match await asyncio.to_thread(may_publish, settings.endpoint(), topic, stop.data):
        case True:
            return Finding("commands", Verdict.PASSED, f"This user may publish on {topic}.")
        case False:
            seen = f"The broker drops what this user publishes on {topic}, the stop included."
            return Finding("commands", Verdict.FAILED, f"{seen} Allow it in the access list.")
    return Finding(
        "commands", Verdict.NOTE, "Not tested: that takes a broker with MQTT 5 and QoS 2."
    )


CHECKS: Checks[Any] = Checks(
    findings, watch, watch_hint="Move each part by hand, and see that its value follows."
)
