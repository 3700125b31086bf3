"""Makes both ends of a wire from a config's text."""

import re
import tomllib

from plant_adapters.device.shipped import rig_configs
from plant_adapters.transport.wire.description import Topics, Wire
from plant_adapters.transport.wire.reader import Reading
from plant_adapters.transport.wire.settings import (
    ActionSettings,
    ChannelSettings,
    Conversion,
    WireSettings,
)

TEXT = {"state": "{x}\n", "command": "M{u:d}\n", "stop": "M0\n"}
MQTT = Topics("state", "command")


def wire(channels=("x",), actions=None, topics=None, **keys):
    """Channels are names, or tables by name."""
    tables = channels if isinstance(channels, dict) else {name: {} for name in channels}
    return Wire(
        WireSettings.model_validate(TEXT | keys),
        {
            name: (ChannelSettings if "scale" in table else Conversion).model_validate(table)
            for name, table in tables.items()
        },
        {
            name: ActionSettings.model_validate({k: v for k, v in table.items() if k != "means"})
            for name, table in (actions or {"u": {"range": [-255, 255]}}).items()
        },
        topics,
    )


def filled_in(name):
    """A shipped config, with the examples of what its user must set taken as they are."""
    return re.sub(r"(?m)^# (\w+ = .*# yours)", r"\1", rig_configs()[name])


def rig(name):
    plant = tomllib.loads(filled_in(name))["plant"]
    cart = {"position": {}, "angle": {}} if plant["kind"] == "serial" else {}
    topics = Topics(plant.get("state_topic"), plant["command_topic"]) if "broker" in plant else None
    return wire(cart | plant.get("channels", {}), plant["actions"], topics, **plant["wire"])


def values(events):
    return [event.values for event in events if isinstance(event, Reading)]


def answer(described, data):
    """The readings in the bytes that follow a question, or the start of a stream."""
    reader = described.reader()
    reader.restart()
    return values(reader.feed(data))


def sent(packets):
    return b"".join(packet.data for packet in packets)


def command(described, *action):
    return sent(described.writer().command(action))
