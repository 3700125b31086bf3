"""Runs a described board in real time, on a pseudo-terminal or on a broker."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterable
from functools import partial
from typing import Any

from sim.device.board import DescribedBoard, Packet
from sim.mqtt.client import Client
from sim.pty_port import PtyPort

LONGEST_BEAT_S = 0.02
BOOT_S = 0.1


class Server:
    def __init__(self, board: DescribedBoard, period_s: float) -> None:
        self._board, self._period_s = board, period_s
        self._origin_s = time.monotonic()

    async def on_port(self, port: PtyPort) -> None:
        assert port.fd is not None
        loop, board, fd = asyncio.get_running_loop(), self._board, port.fd
        opened_s: float | None = None

        def send(packets: Iterable[Packet]) -> None:
            port.write(b"".join(data for _, data in packets))

        def receive() -> None:
            nonlocal opened_s
            if data := port.read():
                self._catch_up()
                send(board.feed(data))
            elif not port.has_host():  # A port that nobody has open is always readable.
                loop.remove_reader(fd)
                opened_s = None

        async for is_due in self._beats():
            if opened_s is None and port.has_host():
                opened_s = board.time_s
                loop.add_reader(fd, receive)
                loop.call_later(BOOT_S, port.write, board.banner())
            elif opened_s is None:
                receive()  # A host may have opened the port, written and closed it since.
            if is_due:
                send(board.state())

    async def on_broker(self, **broker: Any) -> None:
        """`broker` holds the options of `aiomqtt.Client`."""
        outbox: asyncio.Queue[list[Packet]] = asyncio.Queue()

        def receive(topic: str, payload: bytes) -> None:
            self._catch_up()
            outbox.put_nowait(self._board.obey(topic, payload))

        async def send() -> None:
            while True:
                for topic, data in await outbox.get():
                    await clients[0].send(str(topic), data)

        clients = [Client(t, partial(receive, t), **broker) for t in self._board.command_topics]
        async with asyncio.TaskGroup() as tasks:
            for work in (send(), *(client.keep_up() for client in clients)):
                tasks.create_task(work)
            async for is_due in self._beats():
                if is_due and outbox.empty():
                    outbox.put_nowait(self._board.state())

    async def _beats(self) -> AsyncIterator[bool]:
        """Keeps the physics moving, and says when a streaming board should send its state."""
        beats_per_state = math.ceil(self._period_s / LONGEST_BEAT_S - 1e-9)
        beat_s, beat = self._period_s / beats_per_state, 0
        while True:
            last, beat = beat, max(beat + 1, int((time.monotonic() - self._origin_s) / beat_s))
            await asyncio.sleep(self._origin_s + beat * beat_s - time.monotonic())
            self._board.advance_to(max(beat * beat_s, self._board.time_s))
            yield self._board.is_streaming and beat // beats_per_state > last // beats_per_state

    def _catch_up(self) -> None:
        self._board.advance_to(max(time.monotonic() - self._origin_s, self._board.time_s))
