"""The firmware of a described device: it obeys the config's commands, and sends its states."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sim.device import messages
from sim.device.bodies import Body
from sim.device.messages import Message

LONGEST_BACKLOG_BYTES = 4096
# A raw unit this fine is taken to be a count, and so a whole number.
LARGEST_COUNT = 0.005
TICKS_PER_S = {"time_s": 1, "time_ms": 1000, "time_us": 1_000_000}

Table = Mapping[str, Any]
Packet = tuple[str | None, bytes]
"""A topic, unless it is for a serial port, and the bytes."""


@dataclass(frozen=True)
class Description:
    """Tables of the config, with all their keys."""

    wire: Table
    channels: Mapping[str, Table]
    actions: Mapping[str, Table]
    state_topic: str | None = None
    command_topic: str | None = None
    is_serial: bool = True


class DescribedBoard:
    """It has no watchdog: the last command stands until another comes."""

    def __init__(self, description: Description, body: Body, has_attendant: bool) -> None:
        self._description, self._wire = description, description.wire
        self.body, self._has_attendant = body, has_attendant
        self.time_s = 0.0
        self.is_streaming = not (self._wire["poll"] or self._wire["replies"])
        self._stopped_since_s: float | None = 0.0
        self._backlog = b""
        self._values: dict[str, Any] = {}
        self._actions = {a["field"] or name: a for name, a in description.actions.items()}
        # A channel reads the output of its own name, or else the next that is left over.
        spare = (name for name in body.outputs if name not in description.channels)
        self.sources = {n: n if n in body.outputs else next(spare) for n in description.channels}
        self._fixed = {
            key: [self._fixed_packet(message) for message in self._wire[key]]
            for key in ("stop", "poll", "start", "arm", "finish")
        }
        fixed = [packet for packets in self._fixed.values() for packet in packets]
        commands = self._wire["command"]
        self.command_topics = {t for t, _ in fixed if t} | {self._topic(m) or "" for m in commands}
        known = [re.escape(data) for _, data in fixed] + [messages.expression(m) for m in commands]
        self._any_message = re.compile(b"|".join(known))

    def advance_to(self, time_s: float) -> None:
        self.body.advance(time_s - self.time_s)
        self.time_s = time_s
        if self._has_attendant:
            since_s = self._stopped_since_s
            self.body.attend(0.0 if since_s is None else time_s - since_s)

    def banner(self) -> bytes:
        text: str = self._wire["ready"]
        is_line = self._wire["state"][0]["struct"] is None and not text.endswith("\n")
        return (text + "\r\n" * is_line).encode() if text else b""

    def state(self) -> list[Packet]:
        fields = self._fields()
        packets = []
        for message in self._wire["state"]:
            data = messages.write(message, fields)
            if not self._description.is_serial:
                packets.append((message["topic"] or self._description.state_topic, data))
            else:
                is_open = message["struct"] is None and not data.endswith((b"\r", b"\n"))
                packets.append((None, data + b"\r\n" * is_open))
        return packets

    def feed(self, data: bytes) -> list[Packet]:
        """Takes a piece of the serial stream, and returns the answers."""
        self._backlog = (self._backlog + data)[-LONGEST_BACKLOG_BYTES:]
        answers = []
        while match := self._any_message.search(self._backlog):
            self._backlog = self._backlog[match.end() :]
            answers += self.obey(None, match[0])
        return answers

    def obey(self, topic: str | None, data: bytes) -> list[Packet]:
        """Takes one message, and returns the answers."""
        is_poll = [(topic, data)] == self._fixed["poll"][-1:]
        is_stop = (topic, data) in self._fixed["stop"]
        is_command = not is_poll and self._drive(topic, data)
        if is_stop:
            # A stop that is also a command acts as one, so that a wrong one shows in rehearsal.
            if not is_command:
                self.body.halt()
            if self._stopped_since_s is None:
                self._stopped_since_s = self.time_s
        elif is_command:
            self._stopped_since_s = None
        is_answered = is_command or (is_stop and not self._fixed["poll"])
        return self.state() if is_poll or (self._wire["replies"] and is_answered) else []

    def _drive(self, topic: str | None, data: bytes) -> bool:
        """Whether that was the end of a command, with a sound value for every action."""
        keys = {field: field for field in self._actions}
        is_last = False
        for message in self._wire["command"]:
            if topic == self._topic(message):
                values = messages.read(message, data, keys)
                self._values |= values or {}
                is_last |= values is not None and message is self._wire["command"][-1]
        if not (is_last and self._values.keys() >= keys.keys()):
            return False
        efforts = []
        for field, action in self._actions.items():
            sign, negative = self._values.get(f"sign({field})"), action["signs"][0]
            raw = -self._values[field] if sign in (negative, str(negative)) else self._values[field]
            if raw in action["reserved"]:
                return False
            low, high = action["range"]
            efforts.append(max(-1, min(1, 2 * (raw - low) / (high - low) - 1)))
        self.body.drive(efforts)
        return True

    def _fields(self) -> dict[str, float]:
        outputs = dict(zip(self.body.outputs, self.body.sense(), strict=True))
        fields: dict[str, float] = {}
        if clock := self._wire["clock"]:
            fields[clock["field"] or "time"] = _raw(self.time_s, clock)
        elif all(message["json_keys"] != {} for message in self._wire["state"]):
            for name, ticks in TICKS_PER_S.items():
                fields[name] = _raw(self.time_s, {"factor": 1 / ticks, "zero": 0, "wrap": 2**32})
        for name, channel in self._description.channels.items():
            fields[channel["field"] or name] = _raw(outputs[self.sources[name]], channel)
        return fields

    def _topic(self, message: Message) -> str | None:
        topic: str | None = message["topic"] or self._description.command_topic
        return topic

    def _fixed_packet(self, message: Message) -> Packet:
        if message["text"] is None or message["checksum"]:
            return self._topic(message), messages.write(message, {})
        return self._topic(message), message["text"].encode()


def _raw(value: float, conversion: Table) -> float:
    raw: float = value / conversion["factor"] + conversion["zero"]
    if conversion["wrap"]:
        raw %= conversion["wrap"]
    return round(raw) if abs(conversion["factor"]) <= LARGEST_COUNT else round(raw, 4)
