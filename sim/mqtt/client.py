"""A simulator's end of MQTT. It shares no code with the controller's."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import aiomqtt

log = logging.getLogger("adhdp.mqtt")

RETRY_S = 0.25
OPTIONS: dict[str, Any] = {
    "socket_options": [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
    "logger": logging.Logger("silent", logging.CRITICAL),
}


class Client:
    """It reconnects for ever, and drops what is sent meanwhile."""

    def __init__(self, topic: str, receive: Callable[[bytes], None], **broker: Any) -> None:
        """`broker` holds the options of `aiomqtt.Client`. Retained messages are passed over."""
        self._topic, self._receive, self._broker = topic, receive, broker
        self._client: aiomqtt.Client | None = None
        self.has_connected = asyncio.Event()

    async def keep_up(self) -> NoReturn:
        problem, place = None, "{hostname}:{port}".format_map(self._broker)
        while True:
            try:
                async with aiomqtt.Client(**self._broker, **OPTIONS) as client:
                    await client.subscribe(self._topic)
                    log.info("Connected to the broker at %s.", place)
                    self._client, problem = client, None
                    self.has_connected.set()
                    async for message in client.messages:
                        if not message.retain:
                            self._receive(bytes(message.payload))
            except aiomqtt.MqttError as error:
                if str(error) != problem:
                    log.warning("No broker at %s: %s. Trying again.", place, problem := str(error))
            self._client = None
            await asyncio.sleep(RETRY_S)

    async def send(self, topic: str, payload: bytes) -> None:
        if self._client:
            with suppress(aiomqtt.MqttError):
                await self._client.publish(topic, payload, timeout=RETRY_S)
