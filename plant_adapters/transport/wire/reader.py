"""From what a board sends to readings in SI units."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from plant_adapters.transport.wire.layout import quote
from plant_adapters.transport.wire.state_format import Sensor, StateFormat

LONGEST_PAYLOAD_BYTES = 65536
LARGEST_RAW = 1e20


@dataclass(slots=True)
class Reading:
    values: tuple[float, ...]
    """Converted and finite, in the order of the channels."""
    time_s: float | None
    """On the board's clock, if it sends one. It jumps when the board restarts."""
    raw: Mapping[str, float]


@dataclass(frozen=True)
class Ready:
    """The board has printed its banner."""


class _Converter:
    """A count that wraps is taken to have moved the shorter way round."""

    def __init__(self, sensor: Sensor) -> None:
        self.sensor = sensor
        self._last = sensor.conversion.zero

    def fault(self, fields: Mapping[str, float]) -> str | None:
        if (raw := fields.get(self.sensor.field)) is None:
            return f"no message of the state had a number at {self.sensor.field!r}"
        if not abs(raw) < LARGEST_RAW or raw in self.sensor.conversion.reserved:
            return f"{self.sensor.field} was {raw:g}, which is no reading"
        return None

    def value(self, fields: Mapping[str, float]) -> float:
        raw, conversion = fields[self.sensor.field], self.sensor.conversion
        if conversion.wrap:
            raw = self._last = raw + conversion.wrap * round((self._last - raw) / conversion.wrap)
        value = (raw - conversion.zero) * conversion.factor
        return math.remainder(value, math.tau) if self.sensor.is_angle else value


class Reader:
    """One is made for each opening of the port or connection."""

    def __init__(self, form: StateFormat) -> None:
        self._form = form
        self._scanner = form.scanner(self)
        self._channels = [_Converter(sensor) for sensor in form.channels.values()]
        self._clocks = [_Converter(sensor) for sensor in form.clocks]
        self._parts: dict[int, dict[str, float]] = {}
        self._events: list[Reading | Ready] = []
        self._why_skipped: Callable[[], str] | None = None
        self._last_bytes = b""
        self.skipped = 0
        """Lines, frames and messages that were not read."""
        self.skipped_at_start = 0
        """Those before the first reading, which are mostly the board's greetings."""
        self.readings = 0
        self.received_bytes = 0

    def feed(self, data: bytes) -> list[Reading | Ready]:
        """Takes any piece of a serial stream."""
        self._events = []
        self.received_bytes += len(data)
        if data and not self.readings:
            self._last_bytes = (self._last_bytes + data)[-40:]
        self._scanner.scan(data)
        return self._events

    def message(self, topic: str, payload: bytes) -> list[Reading | Ready]:
        """Takes one MQTT message."""
        self._events = []
        self.received_bytes += len(payload)
        parts = [(i, part) for i, (own, part) in enumerate(self._form.by_topic) if own == topic]
        if len(payload) > LONGEST_PAYLOAD_BYTES:
            self.skip(lambda: f"a message is over {LONGEST_PAYLOAD_BYTES} bytes")
        elif found := {i: read for i, part in parts if (read := part.decode(payload)) is not None}:
            for index, fields in found.items():
                self.found_part(index, fields)
        elif (banner := self._form.banner.strip()) and banner in payload:
            self.found_banner()
        elif parts:
            self.skip(lambda: f"on {topic}, {parts[0][1].explain(payload)}")
        return self._events

    def restart(self) -> None:
        """A question is about to be sent, so what comes next is the start of its answer."""
        self._scanner.restart()

    @property
    def mismatch(self) -> str | None:
        """Why the last thing that was passed over did not make a reading."""
        if self._why_skipped:
            return self._why_skipped()
        if self.readings or not self.received_bytes:
            return None
        if self._parts:
            return self._form.describe_missing(self._parts)
        return f"{quote(self._last_bytes)}: no whole message is in these, the last bytes heard"

    def found_part(self, index: int, fields: dict[str, float]) -> None:
        """The last part completes a state, if each of the others has come since the one before."""
        self._parts[index] = fields
        if index == len(self._parts) - 1 == self._form.part_count - 1:
            raw = {name: value for part in self._parts.values() for name, value in part.items()}
            self._parts = {}
            self._convert(raw)

    def found_banner(self) -> None:
        self._events.append(Ready())

    def skip(self, why: Callable[[], str]) -> None:
        self.skipped += 1
        self.skipped_at_start += not self.readings
        self._why_skipped = why

    def _convert(self, raw: dict[str, float]) -> None:
        clocks = [clock for clock in self._clocks if clock.sensor.field in raw][:1]
        for converter in (*self._channels, *clocks):
            if fault := converter.fault(raw):
                self.skip(partial(str, fault))
                return
        values = tuple([channel.value(raw) for channel in self._channels])
        time_s = clocks[0].value(raw) if clocks else None
        self.readings += 1
        self._events.append(Reading(values, time_s, raw))
