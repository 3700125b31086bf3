"""Stays connected to a broker: paho's client, driven from the event loop."""

import asyncio
import secrets
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, NoReturn

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from plant_adapters.errors import AdhdpError
from plant_adapters.events import INFO, WARNING, EventKind
from plant_adapters.transport.mqtt.access import Endpoint

ANSWER_TIMEOUT_S, UPKEEP_S = 5.0, 0.25
FIRST_RETRY_S, LONGEST_RETRY_S = 0.1, 2.0
# Bounds the time that a flood can take from one tick.
MOST_DRAINED = 100
BAD_LOGIN, NOT_AUTHORISED, KEEP_ALIVE_TIMEOUT = 0x86, 0x87, 0x8D

Receiver = Callable[[str, bytes, bool], None]
"""Takes a message's topic, its payload and whether it was retained."""


class Will(NamedTuple):
    """What the broker publishes if the connection ends without a goodbye."""

    topic: str
    payload: bytes
    retain: bool = False


class BrokerEvent(EventKind, topic="mqtt"):
    CONNECTED = INFO, "Connected to the broker at {broker}."
    NO_BROKER = WARNING, "No broker at {broker}: {problem}. Trying again."


class UnreachableError(Exception):
    """The broker cannot be reached now. It is worth trying again."""


class RefusedError(AdhdpError):
    """Trying again will not help: the login, a certificate or a permission is wrong."""


def new_paho(endpoint: Endpoint, **options: Any) -> mqtt.Client:
    paho = mqtt.Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False, **options)
    paho.username_pw_set(endpoint.username, endpoint.password)
    if endpoint.tls:
        paho.tls_set_context(endpoint.tls)
    return paho


class Client:
    """Nothing is queued. What cannot be written at once is dropped: later it would be stale."""

    HAND_OVER_S = 200e-6
    """How long a local broker takes to pass a message on."""

    def __init__(self, endpoint: Endpoint, hear: Receiver, will: Will | None = None) -> None:
        self.endpoint, self._hear, self._will = endpoint, hear, will
        self.problem: str | None = "connecting"
        """Why `keep_up` has no connection, if it has none."""
        # With the same name each time, a new session displaces one that the broker still holds.
        self._name = f"adhdp{secrets.token_hex(8)}"
        self._paho = new_paho(endpoint)
        self._received = 0
        self._answers: asyncio.Queue[ReasonCode] = asyncio.Queue()
        """To connecting and to subscribing, and then the reason for the connection's end."""

    @property
    def fd(self) -> int | None:
        connection = self._paho.socket()
        return connection.fileno() if connection else None

    async def keep_up(self, topics: Sequence[str], on_connect: Callable[[], None]) -> NoReturn:
        """Run it as a task. It ends only by being cancelled, or with a RefusedError."""
        retry_s = FIRST_RETRY_S
        while True:
            began_s = time.monotonic()
            try:
                async with self.connected():
                    on_connect()
                    await self.listen(*topics)
                    self.problem = None
                    BrokerEvent.CONNECTED.emit(broker=str(self.endpoint))
                    problem = await self.until_lost()
                if time.monotonic() - began_s > LONGEST_RETRY_S:
                    retry_s = FIRST_RETRY_S
            except UnreachableError as error:
                problem = str(error)
            if problem != self.problem:
                BrokerEvent.NO_BROKER.emit(broker=str(self.endpoint), problem=problem)
            self.problem = problem
            await asyncio.sleep(retry_s)
            retry_s = min(2 * retry_s, LONGEST_RETRY_S)

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[int]:
        """One connection, and its descriptor. Leaving never waits, not even for a frozen broker."""
        endpoint, loop = self.endpoint, asyncio.get_running_loop()
        paho = new_paho(endpoint, client_id=self._name)
        if self._will:
            paho.will_set(self._will.topic, self._will.payload, retain=self._will.retain)
        try:
            await asyncio.to_thread(
                paho.connect, endpoint.host, endpoint.port, endpoint.keepalive_s
            )
            if not isinstance(connection := paho.socket(), socket.socket):
                raise ConnectionResetError
        except OSError as error:
            raise _explain(error, endpoint) from None
        # Only now, since the thread that connects cannot be cancelled and must find none to call.
        self._paho, self._answers = paho, asyncio.Queue()
        paho.on_connect = paho.on_disconnect = paho.on_subscribe = self._on_answer
        paho.on_message, paho.on_socket_close = self._on_message, self._stop_reading
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        loop.add_reader(connection, self.receive)
        upkeep = asyncio.create_task(self._keep_alive())
        try:
            await self._expect_success()
            yield connection.fileno()
        finally:
            upkeep.cancel()
            paho.disconnect()
            paho.on_socket_close = None
            if paho.socket():
                loop.remove_reader(connection)
                connection.close()

    async def listen(self, *topics: str) -> None:
        for topic in topics:
            self._paho.subscribe(topic)
            await self._expect_success(topic)

    async def until_lost(self) -> str:
        """Returns what became of the connection."""
        is_frozen = await self._answers.get() == KEEP_ALIVE_TIMEOUT
        return "it has stopped answering" if is_frozen else "it closed the connection"

    def send(self, topic: str, payload: bytes, retain: bool = False) -> bool:
        """False if it was dropped."""
        return self._flush() and not self._paho.publish(topic, payload, retain=retain).rc

    def cut(self) -> None:
        """End the connection with no goodbye, so that the broker publishes the will."""
        if isinstance(connection := self._paho.socket(), socket.socket):
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)  # Beneath any TLS.

    def receive(self) -> None:
        """Take in what has already arrived."""
        for _ in range(MOST_DRAINED):
            before = self._received
            self._paho.loop_read()
            if self._received == before:
                break
        self._flush()  # paho holds back what is sent from within `hear`.

    def _flush(self) -> bool:
        if self._paho.want_write():
            self._paho.loop_write()
        return not self._paho.want_write()

    async def _keep_alive(self) -> None:
        while self._paho.loop_misc() == mqtt.MQTT_ERR_SUCCESS:
            await asyncio.sleep(UPKEEP_S)
            self.receive()

    async def _expect_success(self, topic: str = "") -> None:
        try:
            async with asyncio.timeout(ANSWER_TIMEOUT_S):
                code = await self._answers.get()
        except TimeoutError as error:
            raise _explain(error, self.endpoint) from None
        if code.packetType == PacketTypes.DISCONNECT:
            raise _explain(TimeoutError(), self.endpoint)
        if code.is_failure and topic:
            raise RefusedError(
                f"The broker at {self.endpoint} does not let this user subscribe to {topic}. "
                "Allow it in the broker's access list."
            )
        if code.is_failure:
            raise _explain(code, self.endpoint)

    def _on_answer(self, *arguments: Any) -> None:
        codes = arguments[3]
        self._answers.put_nowait(codes[0] if isinstance(codes, list) else codes)

    def _on_message(self, paho: object, userdata: object, message: mqtt.MQTTMessage) -> None:
        self._received += 1
        with suppress(UnicodeDecodeError):
            self._hear(message.topic, bytes(message.payload), message.retain)

    def _stop_reading(self, paho: object, userdata: object, connection: Any) -> None:
        asyncio.get_running_loop().remove_reader(connection)


def _explain(cause: OSError | ReasonCode, endpoint: Endpoint) -> Exception:
    if cause in (BAD_LOGIN, NOT_AUTHORISED):
        what = "the user name or password" if endpoint.username else "to let anonymous users in"
        return RefusedError(
            f"The broker at {endpoint} refused {what}. "
            "Check username, and password_file or password_env."
        )
    if isinstance(cause, ssl.SSLCertVerificationError):
        return RefusedError(
            f"The certificate of the broker at {endpoint} is not trusted: "
            f"{cause.verify_message.rstrip('.')}. Name the authority that signed it in ca_file, "
            "and call the broker by a name that is on the certificate."
        )
    if isinstance(cause, ssl.SSLError | ConnectionResetError) and endpoint.tls:
        return UnreachableError("the TLS handshake failed. Check that this is its TLS port")
    if isinstance(cause, TimeoutError | ConnectionResetError):
        need = "a client certificate" if endpoint.tls else "TLS"
        return UnreachableError(f"it does not answer. It may be down or frozen, or need {need}")
    return UnreachableError(str(getattr(cause, "strerror", None) or cause).lower())
