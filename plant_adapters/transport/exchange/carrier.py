"""What an exchange needs of a serial port or a broker."""

from collections.abc import Callable, Sequence
from typing import Protocol

from plant_adapters.transport.event_loop import Source
from plant_adapters.transport.wire.writer import Packet

Packets = Sequence[Packet]
Hear = Callable[[str | None, bytes, int], None]
"""Takes a topic, if there are topics, the bytes, and when they came by `time.monotonic_ns`."""


class Carrier(Source, Protocol):
    """It may be opened again once it is closed. The methods that do not wait need it open."""

    HAND_OVER_S: float

    @property
    def place(self) -> str: ...

    @property
    def is_armed(self) -> bool:
        """It turns False by itself when a command has expired, and the guardian has stepped in."""

    @property
    def fault(self) -> str | None:
        """Why nothing can be sent. Only opening it again mends that."""

    async def open(self, hear: Hear, on_fault: Callable[[], None]) -> None:
        """It sends nothing. Call `close` even if this fails."""

    def send(self, packets: Packets) -> None:
        """For messages that move nothing."""

    def arm(self) -> None: ...

    def drive(self, packets: Packets) -> None:
        """Only while it is armed."""

    def stop(self) -> None:
        """Disarm, and send the stop once."""

    async def close(self) -> None:
        """Leave the board stopped."""
