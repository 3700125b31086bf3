"""The keys of [plant] that say where a described board is, and how it is spoken to."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from plant_adapters.transport.exchange.carrier import Carrier
from plant_adapters.transport.exchange.link import Exchange
from plant_adapters.transport.exchange.mqtt_carrier import MqttCarrier
from plant_adapters.transport.exchange.serial_carrier import SerialCarrier
from plant_adapters.transport.mqtt.access import Access
from plant_adapters.transport.serial.port import Port
from plant_adapters.transport.wire.description import Topics, Wire
from plant_adapters.transport.wire.settings import ActionSettings, Conversion, WireSettings

NO_CUTOFF = (
    "This board may keep its last command: with its cable out or its network down, nothing can "
    "stop it. Put a switch for its power within reach, then set power_cutoff = true under [plant]."
)


class Patience(NamedTuple):
    command_s: float
    """How long a command lasts before the guardian stops the board."""
    state_s: float
    """How long the board may be silent before that is a fault."""


class Attachment(Access):
    """A plant's settings add its channels, its actions and its patience."""

    broker: str | None = Field(None, examples=["127.0.0.1:1883"])  # type: ignore[assignment]
    """The MQTT broker, as HOST:PORT. Give this, or port."""
    state_topic: str | None = Field(None, max_length=1000, examples=["rig/state"])
    """Where the board publishes its state."""
    command_topic: str | None = Field(None, max_length=1000, examples=["rig/command"])
    """Where the board listens for commands."""
    port: str | None = Field(None, pattern=r"^[^\x00]+$", examples=["/dev/ttyACM0"])
    """The board's serial port. A path under /dev/serial/by-id survives replugging and reboots."""
    baud: int = Field(115_200, ge=300, le=12_000_000)
    """The speed of the serial port."""
    power_cutoff: bool = False
    """I can cut the power by hand. It will not arm without this."""
    stop_moves: bool = False
    """The stop is itself a move, such as to a parking place. It then only follows a command."""
    wire: WireSettings

    def sensors(self) -> Mapping[str, Conversion]:
        raise NotImplementedError

    def actuators(self) -> Mapping[str, ActionSettings]:
        raise NotImplementedError

    @model_validator(mode="after")
    def _describes_one_board(self) -> Self:
        if (self.port is None) == (self.broker is None):
            raise ValueError("give either port, for a serial port, or broker, for MQTT.")
        if self.port and (self.state_topic or self.command_topic):
            raise ValueError("a serial port has no topics. Remove them, or give broker for port.")
        wire = self.described()
        if self.stop_moves and wire.poll == wire.stop:
            raise ValueError(
                "while disarmed, this board would be asked for its state with a stop that moves "
                "it. Set plant.wire.poll to a message that moves nothing."
            )
        if self.broker and (shared := {wire.stop[0].topic} & set(wire.state_topics)):
            raise ValueError(f"states and commands share the topic {shared.pop()}. Give them two.")
        return self

    @property
    def arm_refusal(self) -> str | None:
        return None if self.power_cutoff else NO_CUTOFF

    def described(self) -> Wire:
        topics = Topics(self.state_topic, self.command_topic) if self.broker else None
        return Wire(self.wire, self.sensors(), self.actuators(), topics)

    def patience(self, period_s: float) -> Patience:
        raise NotImplementedError

    def exchange(self, period_s: float) -> Exchange:
        wire, patience = self.described(), self.patience(period_s)
        carrier: Carrier
        if self.port is None:
            carrier = MqttCarrier(self.endpoint(), wire, patience.command_s)
        else:
            port = Port(str(Path(self.port).absolute()), self.baud)
            carrier = SerialCarrier(port, wire, period_s, patience.command_s, self.stop_moves)
        return Exchange(wire, carrier, period_s, patience.state_s, self.stop_moves)
