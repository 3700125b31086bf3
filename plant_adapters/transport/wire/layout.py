"""What text patterns, JSON and structs have in common: named fields, and checksums.

Their constructors raise ValueError, with the cause and the remedy.
"""

import difflib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from crccheck import checksum, crc

from plant_adapters.transport.wire.settings import Message

Values = Mapping[str, float | str]
"""By field, with the key "sign(NAME)" for a sign that is sent apart."""

USUAL_CHECKSUMS = (
    *("sum8", "xor8", "crc-8/smbus", "crc-8/maxim"),
    *("crc-16/modbus", "crc-16/xmodem", "crc-16/ccitt-false", "crc-32"),
)

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_SLOT = re.compile(rf"sign\((?P<signed>{_NAME})\)|(?P<name>{_NAME})(?:\*(?P<factor>-?\d*\.?\d+))?")
_CHECKSUMS = {
    "sum8": checksum.Checksum8,
    "xor8": checksum.ChecksumXor8,
    **{
        name.lower(): algorithm
        for name, algorithm in vars(crc).items()
        if algorithm in crc.ALLCRCCLASSES and algorithm.bytewidth() <= 4
    },
}


@dataclass(frozen=True)
class Slot:
    """A place in a message that holds a field, a part of one, or its sign."""

    name: str
    is_sign: bool = False
    factor: float = 1.0
    step: float | None = None
    """The finest change that it can carry, if it has one."""
    bounds: tuple[float, float] = (-math.inf, math.inf)

    @property
    def key(self) -> str:
        return f"sign({self.name})" if self.is_sign else self.name


def parse_slot(
    text: str, step: float | None = None, bounds: tuple[float, float] = (-math.inf, math.inf)
) -> Slot:
    if not (match := _SLOT.fullmatch(text)):
        raise ValueError(
            f"{text!r} is not a field. Write a name of letters, digits and '_', such as angle, "
            "or sign(angle), or angle*360 for one part of a sum."
        )
    name = match["signed"] or match["name"]
    return Slot(name, bool(match["signed"]), float(match["factor"] or 1), step, bounds)


def gather(slots: Sequence[Slot], numbers: Iterable[float]) -> dict[str, float]:
    """Adds the parts of each field, and negates it if its sign is set."""
    fields: dict[str, float] = {}
    negative = []
    for slot, number in zip(slots, numbers, strict=True):
        if not slot.is_sign:
            fields[slot.name] = fields.get(slot.name, 0.0) + number * slot.factor
        elif number:
            negative.append(slot.name)
    for name in negative:
        fields[name] = -fields.get(name, 0.0)
    return fields


class Decoder(Protocol):
    def decode(self, record: bytes, /) -> dict[str, float] | None:
        """None if the record is not of this kind."""

    def explain(self, record: bytes, /) -> str:
        """Which part of a record that `decode` refused is at fault."""


class Encoder(Protocol):
    @property
    def slots(self) -> Sequence[Slot]: ...

    def encode(self, values: Values, /) -> bytes: ...


class Checksum:
    def __init__(self, message: Message) -> None:
        name = re.sub(r"[^a-z0-9]", "", (message.checksum or "").lower())
        if name not in _CHECKSUMS:
            close = difflib.get_close_matches(name, _CHECKSUMS, n=1)
            raise ValueError(
                f"no checksum is called {message.checksum!r}. "
                + (f"Did you mean {close[0]}? " if close else "")
                + f"The usual ones are: {', '.join(USUAL_CHECKSUMS)}."
            )
        self._algorithm = _CHECKSUMS[name]
        self._skips = message.checksum_skips
        self.size: int = self._algorithm.bytewidth()

    def of(self, preceding: bytes) -> int:
        front, back = self._skips
        return int(self._algorithm.calc(preceding[front : max(len(preceding) - back, 0)]))


def quote(record: bytes, longest: int = 60) -> str:
    """Safe to print: a device's bytes cannot steer the terminal."""
    return repr(record[:longest])[1:] + "..." * (len(record) > longest)
