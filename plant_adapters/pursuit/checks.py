"""`adhdp check` for a broker. It never answers a state."""

import asyncio
import secrets
import statistics
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress

import numpy as np

from plant_adapters.checks import Checks, Finding, Verdict
from plant_adapters.errors import AdhdpError
from plant_adapters.networked import is_same_period
from plant_adapters.pursuit.embedded import Embedded
from plant_adapters.pursuit.messages import Drop, State, describe_unusable, parse_state
from plant_adapters.pursuit.settings import GameAccess, MqttSettings
from plant_adapters.pursuit.spec import pursuit_spec
from plant_adapters.transport.mqtt.access import Endpoint
from plant_adapters.transport.mqtt.client import Client, RefusedError, UnreachableError
from plant_adapters.transport.mqtt.permission import may_publish
from sim.pursuit import relative

PROBES, ECHO_TIMEOUT_S = 15, 2.0
# Linux delays an acknowledgement by 40 ms, and Nagle's algorithm holds a packet until it comes.
HELD_BACK_S = 0.02
QUEUED_MESSAGES = 1000
ANSWER_TO_NO_STATE = b'{"episode": -1, "seq": -1, "u": [0.0, 0.0, 0.0, 0.0]}'
NO_DELAY = "For mosquitto, add `set_tcp_nodelay true` to its config and restart it."


class Listener:
    """A client whose messages on one topic at a time can be awaited."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.client = Client(endpoint, self._receive)
        self.unusable: bytes | None = None
        """The last message that should have been a state."""
        self._topic = ""
        self._inbox: asyncio.Queue[tuple[bytes, bool]] = asyncio.Queue(QUEUED_MESSAGES)

    async def turn_to(self, topic: str) -> None:
        self._topic, self._inbox = topic, asyncio.Queue(QUEUED_MESSAGES)
        await self.client.listen(topic)

    async def next_payload(self) -> bytes:
        return (await self._inbox.get())[0]

    async def next_state(self) -> State | Drop:
        payload, retained = await self._inbox.get()
        state = Drop.RETAINED if retained else parse_state(payload)
        if isinstance(state, Drop) and not retained:
            self.unusable = payload
        return state

    def _receive(self, topic: str, payload: bytes, retained: bool) -> None:
        if topic == self._topic and not self._inbox.full():
            self._inbox.put_nowait((payload, retained))


async def findings(settings: MqttSettings, period_s: float) -> AsyncGenerator[Finding]:
    try:
        async with _listening(settings, period_s) as (listener, endpoint):
            yield Finding("broker", Verdict.PASSED, f"{endpoint} answers.")
            yield _login(settings)
            yield await _delay(listener, settings, endpoint, period_s)
            yield await _states(listener, settings, endpoint, period_s)
        if not settings.is_embedded:
            yield await _actions(settings, endpoint)
    except RefusedError as error:
        yield Finding("login", Verdict.FAILED, str(error))
    except UnreachableError as error:
        yield Finding("broker", Verdict.FAILED, _no_broker(settings, error))


async def watch(settings: MqttSettings, period_s: float) -> AsyncGenerator[str]:
    channels = pursuit_spec(period_s).channels
    try:
        async with _listening(settings, period_s) as (listener, _):
            await listener.turn_to(settings.topic("state"))
            while True:
                try:
                    async with asyncio.timeout(settings.patience_s):
                        state = await listener.next_state()
                except TimeoutError:
                    yield f"no states on {settings.topic('state')}"
                    continue
                if isinstance(state, State):
                    values = zip(channels, relative(np.array(state.x)), strict=True)
                    readings = "  ".join(f"{c.name} {value:+.3f}" for c, value in values)
                    yield f"episode {state.episode}  seq {state.seq}  {readings}"
    except UnreachableError as error:
        raise AdhdpError(_no_broker(settings, error)) from None


@asynccontextmanager
async def _listening(
    settings: MqttSettings, period_s: float
) -> AsyncIterator[tuple[Listener, Endpoint]]:
    embedded = Embedded(settings, period_s, seed=0) if settings.is_embedded else None
    try:
        endpoint = embedded.start() if embedded else settings.endpoint()
        listener = Listener(endpoint)
        async with listener.client.connected():
            yield listener, endpoint
    finally:
        if embedded:
            embedded.stop()


def _no_broker(access: GameAccess, error: UnreachableError) -> str:
    return (
        f"No broker at {access.broker}: {error}. Start one, such as mosquitto, or correct "
        'plant.broker. "embedded" needs none.'
    )


def _login(access: GameAccess) -> Finding:
    accepted = f"Accepted as {access.username}" if access.username else "Accepted with no user name"
    if access.uses_tls and not access.tls_verify:
        advice = "Anyone can pose as the broker: set ca_file, and remove tls_verify."
        return Finding("login", Verdict.NOTE, f"{accepted}, over unverified TLS. {advice}")
    if access.username and not access.uses_tls:
        advice = "The password travels unencrypted: across a network, set tls = true."
        return Finding("login", Verdict.NOTE, f"{accepted}. {advice}")
    return Finding("login", Verdict.PASSED, accepted + ", over TLS" * access.uses_tls + ".")


async def _delay(
    listener: Listener, access: GameAccess, endpoint: Endpoint, period_s: float
) -> Finding:
    """Times a message to itself, then at once another client's, which Nagle's would hold back."""
    topic, other = access.topic(f"check/{secrets.token_hex(4)}"), Listener(endpoint).client

    async def trip_s(sender: Client) -> float:
        sent_s = time.monotonic()
        sender.send(topic, b"probe")
        async with asyncio.timeout(ECHO_TIMEOUT_S):
            await listener.next_payload()
        return time.monotonic() - sent_s

    trips_s, gaps_s = [], []
    try:
        await listener.turn_to(topic)
        async with other.connected():
            for _ in range(PROBES):
                trips_s.append(await trip_s(listener.client))
                gaps_s.append(await trip_s(other) - trips_s[-1])
    except TimeoutError, RefusedError:
        advice = f"Let this user read and write {access.topic('check/#')}."
        return Finding("delay", Verdict.NOTE, f"Not tested: no message came back. {advice}")

    if (gap_s := statistics.median(gaps_s)) > HELD_BACK_S:
        seen = f"The broker holds small packets back for {1e3 * gap_s:.0f} ms."
        return Finding("delay", Verdict.FAILED, f"{seen} Actions will come late. {NO_DELAY}")
    # A state and its action each make one such trip.
    both_s = 2 * statistics.median(trips_s)
    seen = f"A state and its action take about {1e3 * both_s:.1f} ms, of {1e3 * period_s:g} ms."
    if both_s > period_s:
        advice = "Use a nearer broker, a longer time step, or `adhdp sim pursuit --lockstep`."
        return Finding("delay", Verdict.FAILED, f"{seen} {advice}")
    return Finding("delay", Verdict.PASSED, seen)


async def _states(
    listener: Listener, settings: MqttSettings, endpoint: Endpoint, period_s: float
) -> Finding:
    topic = settings.topic("state")
    await listener.turn_to(topic)
    dropped: Counter[Drop] = Counter()
    steps_s: list[float] = []
    with suppress(TimeoutError):
        async with asyncio.timeout(settings.patience_s):
            # One stray state says nothing of the game.
            while not (steps_s and steps_s.count(steps_s[-1]) > 1):
                if isinstance(state := await listener.next_state(), Drop):
                    dropped[state] += 1
                else:
                    steps_s.append(state.dt)
    unusable = ", ".join(f"{count} {why}" for why, count in dropped.items())
    example = f" One is {describe_unusable(sample)}." if (sample := listener.unusable) else ""
    if steps_s:
        dt_s = statistics.mode(steps_s)
        seen = f"They arrive on {topic}, with a time step of {dt_s:g} s."
        if example:
            return Finding("states", Verdict.NOTE, f"{seen} Dropped: {unusable}.{example}")
        if is_same_period(dt_s, period_s):
            return Finding("states", Verdict.PASSED, seen)
        advice = f"Leave loop.rate_hz unset, and the run adopts {1 / dt_s:g} Hz."
        return Finding("states", Verdict.NOTE, f"{seen} {advice}")

    advice = f" Run `adhdp sim pursuit --broker {endpoint} --prefix {settings.prefix}`."
    return Finding(
        "states",
        Verdict.FAILED,
        f"None on {topic} in {settings.patience_s:g} s{f' (dropped: {unusable})' * bool(dropped)}."
        + (example or advice),
    )


async def _actions(access: GameAccess, endpoint: Endpoint) -> Finding:
    topic = access.topic("action")
    match await asyncio.to_thread(may_publish, endpoint, topic, ANSWER_TO_NO_STATE):
        case True:
            return Finding("actions", Verdict.PASSED, f"This user may publish on {topic}.")
        case False:
            seen = f"The broker drops what this user publishes on {topic}, so no action arrives."
            return Finding("actions", Verdict.FAILED, f"{seen} Allow it in the access list.")
    seen = "Not tested: that takes a broker with MQTT 5 and QoS 2. A run says if none arrives."
    return Finding("actions", Verdict.NOTE, seen)


CHECKS = Checks(findings, watch, watch_hint="These are the states on the broker.")
