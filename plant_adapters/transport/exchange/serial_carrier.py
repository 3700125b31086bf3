"""Carries an exchange over a serial port, through its guardian."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from plant_adapters.errors import InputError
from plant_adapters.transport.exchange.carrier import Hear, Packets
from plant_adapters.transport.faults import LinkFault
from plant_adapters.transport.serial.guardian import Guardian
from plant_adapters.transport.serial.line import Line
from plant_adapters.transport.serial.outlet import Manners
from plant_adapters.transport.serial.port import Port
from plant_adapters.transport.wire.description import Wire

BITS_PER_BYTE = 10
PSEUDO_TERMINALS = Path("/dev/pts")


class SerialCarrier:
    HAND_OVER_S = Guardian.HAND_OVER_S
    _line: Line

    def __init__(
        self, port: Port, wire: Wire, period_s: float, lifetime_s: float, stop_moves: bool
    ) -> None:
        self._port, self._wire, self._period_s = port, wire, period_s
        stop = _joined(wire.stop)
        self._manners = Manners(
            lifetime_s,
            stop=b"" if stop_moves else stop,
            brake=stop,
            farewell=_joined(wire.finish),
        )
        self.place = port.path
        self.fault: str | None = None
        self._is_open = False

    @property
    def is_armed(self) -> bool:
        return self._line.outlet.is_armed

    @property
    def fd(self) -> int | None:
        return self._line.fd

    async def open(self, hear: Hear, on_fault: Callable[[], None]) -> None:
        def fail(fault: str) -> None:
            self.fault = fault
            on_fault()

        if self._has_a_baud_rate():
            refuse_too_slow_a_baud(self._wire, self._port.baud, self._period_s)
        handle = await asyncio.to_thread(self._port.open)
        self._line = Line(
            handle,
            self._manners,
            on_bytes=lambda data, now_ns: hear(None, data, now_ns),
            on_fault=fail,
            on_loss=lambda: fail(LinkFault.UNPLUGGED()),
        )
        self._is_open, self.fault = True, None
        await self._line.outlet.open()

    def receive(self) -> None:
        self._line.receive()

    def send(self, packets: Packets) -> None:
        self._line.outlet.send(_joined(packets))

    def arm(self) -> None:
        self._line.outlet.arm(b"")

    def drive(self, packets: Packets) -> None:
        self._line.outlet.drive(_joined(packets), moves=True)

    def stop(self) -> None:
        self._line.outlet.halt(once=True)

    async def close(self) -> None:
        if self._is_open:
            await self._line.close()
            self._is_open = False

    def _has_a_baud_rate(self) -> bool:
        device = Path(self._port.path).resolve()
        return device.exists() and device.parent != PSEUDO_TERMINALS


def refuse_too_slow_a_baud(wire: Wire, baud: int, period_s: float) -> None:
    """Commands would queue in the kernel, and reach the board seconds late."""
    tick_bytes = _longest_command_bytes(wire) + len(_joined(wire.poll)) * (not wire.replies)
    if (needed_s := tick_bytes * BITS_PER_BYTE / baud) > period_s:
        raise InputError(
            f"A tick sends up to {tick_bytes} bytes, which take {needed_s * 1e3:.1f} ms at {baud} "
            f"baud, and a tick lasts {period_s * 1e3:g} ms. Lower loop.rate_hz, or raise "
            "plant.baud and the board's own. A board with native USB takes any baud rate."
        )


def _longest_command_bytes(wire: Wire) -> int:
    writer = wire.writer()
    commands = [writer.command([effort] * len(writer.applied)) for effort in (0, -1, -1 / 3, 1)]
    return max(len(_joined(command)) for command in commands[1:])  # The first also arms.


def _joined(packets: Packets) -> bytes:
    return b"".join([packet.data for packet in packets])
