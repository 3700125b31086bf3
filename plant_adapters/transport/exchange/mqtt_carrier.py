"""Carries an exchange through a broker. The stop is the last will, which a guardian sets off."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import AsyncExitStack

from plant_adapters.errors import AdhdpError
from plant_adapters.transport.exchange.carrier import Hear, Packets
from plant_adapters.transport.faults import LinkFault
from plant_adapters.transport.guardian.launch import Child
from plant_adapters.transport.mqtt import guardian_process
from plant_adapters.transport.mqtt.access import Endpoint
from plant_adapters.transport.mqtt.client import Client, UnreachableError, Will
from plant_adapters.transport.mqtt.guardian_process import EXPIRY, NEVER
from plant_adapters.transport.wire.description import Wire


class MqttCarrier:
    """Commands go at QoS 0, unretained, in a clean session: none outlives its connection."""

    HAND_OVER_S = Client.HAND_OVER_S
    _hear: Hear
    _on_fault: Callable[[], None]
    _to_guardian: socket.socket

    def __init__(self, endpoint: Endpoint, wire: Wire, lifetime_s: float) -> None:
        self._wire, self._lifetime_ns = wire, round(lifetime_s * 1e9)
        (stop,) = wire.stop
        self._client = Client(endpoint, self._receive, Will(str(stop.topic), stop.data))
        self.guardian = Child()
        self.place = str(endpoint)
        self.fault: str | None = None
        self._expiry_ns = NEVER
        self._opened = AsyncExitStack()

    @property
    def is_armed(self) -> bool:
        return time.monotonic_ns() < self._expiry_ns

    @property
    def fd(self) -> int | None:
        return self._client.fd

    async def open(self, hear: Hear, on_fault: Callable[[], None]) -> None:
        self._hear, self._on_fault, self.fault, self._expiry_ns = hear, on_fault, None, NEVER
        loop, opened = asyncio.get_running_loop(), self._opened
        # The guardian is let go after the goodbye, or a clean end would set off the will.
        guardianship = await opened.enter_async_context(AsyncExitStack())
        try:
            fd = await opened.enter_async_context(self._client.connected())
            self._to_guardian = await self.guardian.start(guardian_process, fd)
            guardianship.enter_context(self._to_guardian)
            await self._client.listen(*self._wire.state_topics)
        except UnreachableError as error:
            raise AdhdpError(LinkFault.NO_BROKER(broker=self.place, problem=str(error))) from None
        loop.add_reader(self._to_guardian, self._on_guardians_end)
        opened.callback(loop.remove_reader, self._to_guardian)
        opened.callback(asyncio.create_task(self._report_loss()).cancel)
        opened.callback(self._take_leave)

    def receive(self) -> None:
        self._client.receive()

    def send(self, packets: Packets) -> None:
        if not all(self._client.send(str(packet.topic), packet.data) for packet in packets):
            self._fail(LinkFault.BROKER_LOST(problem="it takes no more messages"))

    def arm(self) -> None:
        self._expire_at(time.monotonic_ns() + self._lifetime_ns)

    def drive(self, packets: Packets) -> None:
        if self.is_armed:
            self.arm()
        if self.is_armed:
            self.send(packets)

    def stop(self) -> None:
        self.send(self._wire.stop)
        if not self.fault:
            self._expire_at(NEVER)

    async def close(self) -> None:
        await self._opened.aclose()
        await self.guardian.reap()

    def _take_leave(self) -> None:
        if self._expiry_ns != NEVER:
            self.stop()
        self.send(self._wire.finish)

    def _expire_at(self, expiry_ns: int) -> None:
        try:
            self._to_guardian.send(EXPIRY.pack(expiry_ns))
            self._expiry_ns = expiry_ns
        except OSError:
            self._on_guardians_end()

    def _receive(self, topic: str, payload: bytes, retained: bool) -> None:
        if not retained:
            self._hear(topic, payload, time.monotonic_ns())

    async def _report_loss(self) -> None:
        self._fail(LinkFault.BROKER_LOST(problem=await self._client.until_lost()))

    def _on_guardians_end(self) -> None:
        asyncio.get_running_loop().remove_reader(self._to_guardian)
        self._fail(LinkFault.GUARDIAN_DIED())

    def _fail(self, fault: str) -> None:
        if self.fault:
            return
        if self._expiry_ns != NEVER:
            self._client.cut()  # Whatever the trouble, the will is the surest stop.
            fault = fault if self.is_armed else LinkFault.EXPIRED()
        self.fault, self._expiry_ns = fault, NEVER
        self._on_fault()
