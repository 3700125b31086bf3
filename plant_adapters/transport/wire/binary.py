"""Binary frames: start bytes, a struct whose items may be bit fields, a checksum and end bytes."""

import math
import re
import struct
from dataclasses import dataclass
from typing import Literal

from plant_adapters.transport.wire.layout import Checksum, Slot, Values, gather, parse_slot
from plant_adapters.transport.wire.settings import LONGEST_RECORD_BYTES, Message

IGNORED = "_"
_LARGEST_FLOAT = {"e": 65504.0, "f": 3.4e38, "d": math.inf}


@dataclass(frozen=True)
class _Part:
    """An item of the struct, or some of its bits."""

    item: int
    content: Slot | float | None
    """A field, a constant, or nothing that matters."""
    bits: int | None = None
    shift: int = 0
    is_signed: bool = False

    def read(self, items: tuple[float, ...]) -> float:
        if self.bits is None:
            return items[self.item]
        value = int(items[self.item]) >> self.shift & (1 << self.bits) - 1
        return value - (1 << self.bits) if self.is_signed and value >> self.bits - 1 else value


class StructLayout:
    def __init__(self, message: Message) -> None:
        self._codes, self._struct = _parse_format(message.struct or "")
        if len(message.fields) != len(self._codes):
            raise ValueError(
                f"the struct has {len(self._codes)} items, but fields has {len(message.fields)}. "
                'Give each item a name, a constant, or "_" to ignore it. Padding (x) takes none.'
            )
        self._parts = [
            part
            for item, (code, entry) in enumerate(zip(self._codes, message.fields, strict=True))
            for part in _parts(item, code, entry)
        ]
        self._fields = [part for part in self._parts if isinstance(part.content, Slot)]
        self._constants = [part for part in self._parts if isinstance(part.content, int | float)]
        self.slots = [part.content for part in self._parts if isinstance(part.content, Slot)]
        self.start, self._end = bytes.fromhex(message.start), bytes.fromhex(message.end)
        self._checksum = Checksum(message) if message.checksum else None
        is_little = self._struct.format[0] in "<="
        self._checksum_order: Literal["little", "big"] = message.checksum_order or (
            "little" if is_little else "big"
        )
        self._body_end = len(self.start) + self._struct.size
        self.size = self._body_end + len(self._trailer(b""))
        self.marker_bits = 8 * (self.size - self._struct.size) + sum(
            part.bits or 8 * _size(self._codes[part.item]) for part in self._constants
        )
        """How much of a frame is fixed, and so shows where it lies in a stream."""

    def encode(self, values: Values) -> bytes:
        items: list[float] = [0] * len(self._codes)
        for part in self._parts:
            given = values[part.content.key] if isinstance(part.content, Slot) else part.content
            value = float(given or 0)
            if part.bits is not None:
                items[part.item] += (round(value) & (1 << part.bits) - 1) << part.shift
            else:
                is_float = self._codes[part.item] in _LARGEST_FLOAT
                items[part.item] = value if is_float else round(value)
        body = self.start + self._struct.pack(*items)
        return body + self._trailer(body)

    def decode(self, frame: bytes) -> dict[str, float] | None:
        if self._fault(frame):
            return None
        items = self._struct.unpack_from(frame, len(self.start))
        return gather(self.slots, [part.read(items) for part in self._fields])

    def explain(self, frame: bytes) -> str:
        return f"{frame[:40].hex(' ').upper()}{' ...' * (len(frame) > 40)}: {self._fault(frame)}"

    def _trailer(self, body: bytes) -> bytes:
        if not self._checksum:
            return self._end
        checksum = self._checksum.of(body).to_bytes(self._checksum.size, self._checksum_order)
        return checksum + self._end

    def _fault(self, frame: bytes) -> str | None:
        if len(frame) != self.size:
            return f"it has {len(frame)} bytes, and the struct's frame has {self.size}"
        if not frame.startswith(self.start):
            return f"it does not start with {self.start.hex(' ').upper()}"
        if not frame.endswith(self._end):
            return f"it does not end with {self._end.hex(' ').upper()}"
        if self._constants:
            items = self._struct.unpack_from(frame, len(self.start))
            for part in self._constants:
                if (found := part.read(items)) != part.content:
                    return f"item {part.item + 1} is {found}, not the constant {part.content}"
        if (trailer := self._trailer(frame[: self._body_end])) != frame[self._body_end :]:
            return f"its checksum is wrong: the frame should end with {trailer.hex(' ').upper()}"
        return None


def _parse_format(text: str) -> tuple[str, struct.Struct]:
    """The code of each item, and the struct."""
    text = "".join(text.split())
    if not text.startswith(tuple("<>=!")):
        raise ValueError(
            f"the struct {text!r} has no byte order. Start it with < for little-endian, as on "
            "Arduino, ESP32 and STM32 boards, or with > for big-endian."
        )
    if unknown := re.search(r"[^0-9bBhHiIlLqQefd?x]|[0-9]{5}|[0-9]$", text[1:]):
        raise ValueError(
            f"the struct cannot have {unknown[0]!r}. Use b, h, i and q for integers of 1, 2, 4 "
            "and 8 bytes (in capitals if unsigned), f and d for floats, and x for padding."
        )
    if (layout := struct.Struct(text)).size > LONGEST_RECORD_BYTES or not layout.size:
        raise ValueError(f"the struct must have from 1 to {LONGEST_RECORD_BYTES} bytes.")
    items = re.findall(r"([0-9]*)([^0-9])", text[1:])
    return "".join(code * int(count or 1) for count, code in items if code != "x"), layout


def _size(code: str) -> int:
    return struct.calcsize(f"<{code}")


def _bounds(bits: int, is_signed: bool) -> tuple[int, int]:
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if is_signed else (0, (1 << bits) - 1)


def _content(entry: str | float, code: str, bounds: tuple[float, float]) -> Slot | float | None:
    is_float = code in _LARGEST_FLOAT
    if isinstance(entry, str):
        return None if entry == IGNORED else parse_slot(entry, None if is_float else 1, bounds)
    if not bounds[0] <= entry <= bounds[1] or not (is_float or entry == round(entry)):
        raise ValueError(f"the constant {entry} does not fit its place. Check the struct.")
    return entry


def _parts(item: int, code: str, entry: str | float) -> list[_Part]:
    bits_left = 8 * _size(code)
    if not (isinstance(entry, str) and ":" in entry):
        if largest := _LARGEST_FLOAT.get(code):
            return [_Part(item, _content(entry, code, (-largest, largest)))]
        bounds = _bounds(1 if code == "?" else bits_left, code.islower())
        return [_Part(item, _content(entry, code, bounds))]

    matches = [re.fullmatch(r"(.+):(s?)([1-9][0-9]?)", text) for text in entry.split()]
    if not (all(matches) and code.isupper() and sum(int(m[3]) for m in matches if m) == bits_left):
        raise ValueError(
            f"the bit fields {entry!r} must fill an unsigned item (B, H, I or Q), and this one is "
            f'{code}, of {bits_left} bits. List them from the top bit down, as in "_:4 angle:s12".'
        )
    parts = []
    for name, signed, width in (match.groups() for match in matches if match):
        bits_left -= int(width)
        bounds = _bounds(int(width), bool(signed))
        content = _content(int(name) if name.isdecimal() else name, code, bounds)
        parts.append(_Part(item, content, int(width), bits_left, bool(signed)))
    return parts
