"""Checks the description of what a board is sent, and makes the encoders and fixed messages."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from plant_adapters.transport.wire.actuator import Actuator
from plant_adapters.transport.wire.binary import StructLayout
from plant_adapters.transport.wire.json_objects import JsonEncoder
from plant_adapters.transport.wire.layout import Encoder
from plant_adapters.transport.wire.places import Topics, topic_of, under
from plant_adapters.transport.wire.settings import ActionSettings, Message, WireSettings
from plant_adapters.transport.wire.text import TextEncoder

COUNTER = "counter"
EMPTY = "it is empty. Write what the board must be sent."


@dataclass(frozen=True, slots=True)
class Packet:
    data: bytes
    topic: str | None = None


@dataclass(frozen=True)
class _Fixed:
    data: bytes
    slots = ()

    def encode(self, _values: object) -> bytes:
        return self.data


class CommandFormat:
    def __init__(
        self, settings: WireSettings, actions: Mapping[str, ActionSettings], topics: Topics | None
    ) -> None:
        self._topics = topics
        fields = {name: action.field or name for name, action in actions.items()}
        self._fields = list(fields.values())
        with under("actions"):
            if not actions or len({COUNTER, *self._fields}) <= len(actions):
                raise ValueError(
                    "give each action a table, such as [plant.actions.effort] with range = "
                    f"[-255, 255]. Each needs a field of its own, which is not {COUNTER!r}."
                )
        with under("wire.command"):
            self.encoders = [
                (topic_of(message, topics, "command"), self._encoder(message))
                for message in settings.command
            ]
        slots = [slot for _, encoder in self.encoders for slot in encoder.slots]
        with under("wire.command"):
            for slot in slots:
                if (slot.name not in self._fields and slot.key != COUNTER) or slot.factor != 1:
                    raise ValueError(
                        f"{slot.key!r} must be the plain name of an action, or {COUNTER}. The "
                        f"actions are: {', '.join(self._fields)}. Rename it, or add "
                        f"[plant.actions.{slot.name}]."
                    )
        self.counter_span = int(
            min([2**31, *(slot.bounds[1] + 1 for slot in slots if slot.name == COUNTER)])
        )
        self.actuators = []
        for name, action in actions.items():
            with under(f"actions.{name}"):
                self.actuators.append(Actuator(fields[name], action, slots))
                self._check_signs(fields[name], action)

        last = settings.command[-1]
        self._speaks_json = last.json_keys is not None
        ending = re.search(r"[\r\n]*\Z", "\n" if self._speaks_json else last.text or "")
        self._line_ending = ending[0] if ending and topics is None else ""
        self.stop, self.poll, self.start, self.arm, self.finish = (
            self._packets(key, getattr(settings, key))
            for key in ("stop", "poll", "start", "arm", "finish")
        )
        with under("wire.stop"):
            self._check_stop()

    def _encoder(self, message: Message) -> Encoder:
        if message.struct is not None:
            return StructLayout(message)
        if message.json_keys is not None:
            keys = message.json_keys or {field: field for field in self._fields}
            return JsonEncoder(keys, ending=b"\n" if self._topics is None else b"")
        if message.text is None:
            return self._bytes(message)
        encoder = TextEncoder(message, message.text)
        if encoder.is_open_ended and self._topics is None:
            raise ValueError(
                "it ends with a number, so the board cannot tell where it ends. Add what the "
                'board waits for, which is usually "\\n".'
            )
        return encoder

    def _bytes(self, message: Message) -> _Fixed:
        if not (data := list(bytes.fromhex(message.hex or ""))):
            raise ValueError(EMPTY)
        as_struct = message.model_copy(update={"struct": f"<{len(data)}B", "fields": data})
        return _Fixed(StructLayout(as_struct).encode({}))

    def _packets(self, key: str, messages: list[Message]) -> tuple[Packet, ...]:
        with under(f"wire.{key}"):
            return tuple(
                Packet(self._fixed(message), topic_of(message, self._topics, "command"))
                for message in messages
            )

    def _fixed(self, message: Message) -> bytes:
        if message.text is None or message.checksum:
            encoder = self._encoder(message)
            if not encoder.slots:
                return encoder.encode({})
        elif not re.search(
            rf"^\{{\{{|\{{({'|'.join(map(re.escape, [COUNTER, *self._fields]))})(:\S*[dfxX])?\}}",
            message.text,
        ):
            if not message.text:
                raise ValueError(EMPTY)
            if self._speaks_json and message.text.lstrip().startswith("{"):
                _check_json(message.text)
            # Left open, it would lie unread in the board, and then spoil the next message.
            is_open = not message.text.endswith(("\r", "\n"))
            return (message.text + self._line_ending * is_open).encode()
        raise ValueError(
            "it is sent as it stands, so it can have no fields and no doubled braces. "
            'Write the values themselves, such as "M0\\n", \'{"tilt": 0}\' or fields = [0].'
        )

    def _check_signs(self, field: str, action: ActionSettings) -> None:
        for _, encoder in self.encoders:
            for slot in encoder.slots:
                if slot.key == f"sign({field})" and not all(
                    isinstance(encoder, TextEncoder)
                    if isinstance(sign, str)
                    else slot.bounds[0] <= sign <= slot.bounds[1]
                    for sign in action.signs
                ):
                    raise ValueError(
                        f"signs = {action.signs} do not fit the place of sign({field}). "
                        "In a struct, give a letter by its code, such as 70 for F."
                    )

    def _check_stop(self) -> None:
        if self._topics:
            if len(self.stop) > 1:
                raise ValueError(
                    "over MQTT it is also the last will, and a client has only one. "
                    "Give a single message that stops everything."
                )
            return
        sent = sum(len(packet.data) for packet in self.stop)
        match self.encoders:
            case [(_, StructLayout(marker_bits=0, size=size))] if sent % size:
                raise ValueError(
                    f"it has {sent} bytes, but the board reads commands of {size} with no start "
                    "byte, and would lose its place. Write it as the command's struct, with "
                    "constants for fields."
                )


def _check_json(text: str) -> None:
    try:
        json.JSONDecoder().raw_decode(text.lstrip())
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"it is not JSON ({error}), so it would be ignored. Write it as '{{\"tilt\": 0}}'."
        ) from None
