"""Checks the description of what a board sends, and makes the decoders for it."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from plant_adapters.transport.wire.binary import StructLayout
from plant_adapters.transport.wire.json_objects import JsonDecoder
from plant_adapters.transport.wire.layout import Slot
from plant_adapters.transport.wire.places import Topics, topic_of, under
from plant_adapters.transport.wire.scanners import Finder, FrameScanner, LineScanner, PauseScanner
from plant_adapters.transport.wire.settings import (
    ChannelSettings,
    Conversion,
    Message,
    WireSettings,
)
from plant_adapters.transport.wire.text import TextDecoder

SECONDS_PER_TICK = {"time_us": 1e-6, "time_ms": 1e-3, "time_s": 1.0}

Part = TextDecoder | JsonDecoder | StructLayout


@dataclass(frozen=True)
class Sensor:
    field: str
    conversion: Conversion
    is_angle: bool = False


class StateFormat:
    def __init__(
        self, settings: WireSettings, channels: Mapping[str, Conversion], topics: Topics | None
    ) -> None:
        self.channels = {
            name: Sensor(one.field or name, one, isinstance(one, ChannelSettings) and one.angle)
            for name, one in channels.items()
        }
        self.banner = settings.ready.encode()
        self._settings = settings
        self._ending = b""
        needed = {f"channels.{name}": sensor.field for name, sensor in self.channels.items()}
        if settings.clock:
            needed["wire.clock"] = settings.clock.field or "time"
        with under("wire.state"):
            self.by_topic = [
                (topic_of(message, topics, "state"), part)
                for message in settings.state
                for part in self._decoders(message, needed.values(), topics is None)
            ]
            self._parts = [part for _, part in self.by_topic]
            self.part_count = len(self._parts)
            if topics is None:
                self._check_stream()
        slots = [s for part in self._parts if not isinstance(part, JsonDecoder) for s in part.slots]
        if all(message.json_keys != {} for message in settings.state):
            named = [name for message in settings.state for name in message.json_keys or {}]
            _check_fields(needed, [*named, *(slot.name for slot in slots if not slot.is_sign)])
        with under("wire.state"):
            _refuse_repeats(slots, [*needed.values(), *SECONDS_PER_TICK])
        self.clocks = (
            [Sensor(needed["wire.clock"], settings.clock)]
            if settings.clock
            else [_usual_clock(field, slots) for field in SECONDS_PER_TICK]
        )
        """The first that a state holds is used."""

    def scanner(self, finder: Finder) -> LineScanner | FrameScanner | PauseScanner:
        frames = [part for part in self._parts if isinstance(part, StructLayout)]
        if not frames:
            return LineScanner(finder, self._parts, self._ending, self.banner)
        if frames[0].marker_bits or self._settings.is_asked:
            return FrameScanner(finder, frames, self._settings)
        return PauseScanner(finder, frames, self.banner)

    def describe_missing(self, heard: Collection[int]) -> str:
        missing = [
            topic or f"part {index + 1}"
            for index, (topic, _) in enumerate(self.by_topic)
            if index not in heard
        ]
        return f"the state has {self.part_count} parts, and {', '.join(missing)} did not come"

    def _decoders(self, message: Message, needed: Collection[str], is_serial: bool) -> list[Part]:
        is_alone = len(self._settings.state) == 1
        if message.struct is not None:
            return [StructLayout(message)]
        if message.json_keys:
            return [JsonDecoder(message.json_keys, required=message.json_keys)]
        if message.json_keys is not None:
            keys = {field: field for field in (*needed, *SECONDS_PER_TICK)}
            return [JsonDecoder(keys, required=needed if is_alone else ())]
        if not (message.text and message.text.strip()):
            raise ValueError('it holds no value. Write a pattern, "json" or a struct.')
        if not is_serial:
            return [TextDecoder(message, message.text)]
        lines = [line for line in re.split(r"[\r\n]", message.text) if line.strip()]
        # A board may end its messages with a mark such as ">", and send no line ending at all.
        last = message.text[-1]
        if is_alone and last != "}" and not last.isspace() and message.text.count(last) == 1:
            self._ending = last.encode()
        return [TextDecoder(message, line) for line in lines]

    def _check_stream(self) -> None:
        if len({isinstance(part, StructLayout) for part in self._parts}) > 1:
            raise ValueError("on a serial port, the parts must be all structs or all lines.")
        shapes = [part.shape for part in self._parts if isinstance(part, TextDecoder)]
        if shapes and shapes.count(shapes[0]) > 1 and not self._settings.is_asked:
            raise ValueError(
                "its first line looks like a later one, so they cannot be told apart in the "
                "stream. Include the text that marks each. If the board waits to be asked, set "
                "plant.wire.poll or plant.wire.replies."
            )


def _check_fields(needed: Mapping[str, str], present: Collection[str]) -> None:
    for key, field in needed.items():
        if field not in present:
            with under(key):
                raise ValueError(
                    f"plant.wire.state has no field {field!r}. It has: "
                    f"{', '.join(dict.fromkeys(present)) or 'none'}. Rename one of them, or set "
                    f"plant.{key}.field."
                )


def _refuse_repeats(slots: Collection[Slot], fields: Collection[str]) -> None:
    """They would be added up, as the parts of a sum are."""
    for (key, _), count in Counter((slot.key, slot.factor) for slot in slots).items():
        if count > 1 and key in fields:
            raise ValueError(f"it has the field {key!r} {count} times. Give each its own name.")


def _usual_clock(field: str, slots: Collection[Slot]) -> Sensor:
    """It wraps as its place in the struct does, or else as Arduino's millis() and micros()."""
    spans = [high - low + 1 for slot in slots if slot.name == field for low, high in [slot.bounds]]
    wrap = spans[0] if len(spans) == 1 and spans[0] < 2**32 else 2**32
    return Sensor(field, Conversion(factor=SECONDS_PER_TICK[field], wrap=wrap))
