"""Text patterns, such as "{time_ms},{position},{angle}\\n".

A pattern is split by `string.Formatter`, but never evaluated by it. Each part becomes an atomic
regular expression, so a line is matched in one pass, and a failure has one place to point at.
"""

import math
import re
import string
from dataclasses import dataclass

from plant_adapters.transport.wire.layout import Checksum, Slot, Values, gather, parse_slot, quote
from plant_adapters.transport.wire.settings import Message

CHECKSUM = "checksum"

_FORMAT = re.compile(
    r"(?:[+ ]?0?(?P<width>[1-9][0-9]?)?(?:\.(?P<decimals>[0-9])(?=f))?(?P<type>[dfxX]))?"
)


@dataclass(frozen=True)
class _Part:
    """Literal text, and the field that follows it."""

    literal: str
    slot: Slot | None
    """None after the last field. Its name is empty for {}, which stands for any text."""
    format: str = ""
    width: int = 0

    @property
    def is_hex(self) -> bool:
        return self.format.lower().endswith("x")


def _split(pattern: str) -> list[_Part]:
    try:
        pieces = list(string.Formatter().parse(pattern))
    except ValueError as error:
        raise ValueError(
            f"{error}. Write a field as {{name}}, and a brace of the text itself twice."
        ) from None
    parts, literal = [], ""
    for text, name, spec, conversion in pieces:
        literal += text
        if name is not None:
            parts.append(_field(literal, name, spec or "", conversion))
            literal = ""
    return [*parts, _Part(literal, None)]


def _field(literal: str, name: str, spec: str, conversion: str | None) -> _Part:
    if name.lstrip().startswith('"'):
        raise ValueError('for JSON, write just "json", or double the braces that are not fields.')
    if conversion or not (match := _FORMAT.fullmatch(spec)):
        raise ValueError(
            f"{{{name}}} has a format that is not known here. "
            "Use one such as :d, :.2f, :+04d or :02X, at most 99 wide and with at most 9 decimals."
        )
    decimals = int(match["decimals"] or 6) if match["type"] == "f" else 0
    step = 10.0**-decimals if match["type"] else None
    bounds = (0 if match["type"] in ("x", "X") else -math.inf, math.inf)
    slot = parse_slot(name, step, bounds) if name else Slot("")
    return _Part(literal, slot, spec, int(match["width"] or 0))


class _Pattern:
    def __init__(self, message: Message, pattern: str) -> None:
        self._parts = _split(pattern)
        self._named = [part.slot for part in self._parts if part.slot and part.slot.name]
        self.slots = [slot for slot in self._named if slot.name != CHECKSUM]
        self._checksum = Checksum(message) if message.checksum else None
        if len(self._named) - len(self.slots) != bool(self._checksum):
            raise ValueError(
                "a checksum needs both its place in the text and its name: "
                '{ text = "${angle}*{checksum:02X}\\n", checksum = "xor8" }.'
            )


class TextEncoder(_Pattern):
    def __init__(self, message: Message, pattern: str) -> None:
        super().__init__(message, pattern)
        if len(self._named) < len(self._parts) - 1:
            raise ValueError("{} does not say what to send. Put an action's name in it.")
        *fields, last = self._parts
        self.is_open_ended = bool(fields) and not (last.literal or fields[-1].width)

    def encode(self, values: Values) -> bytes:
        text = ""
        for part in self._parts:
            text += part.literal
            if part.slot is None:
                break
            if self._checksum and part.slot.name == CHECKSUM:
                value: float | str = self._checksum.of(text.encode())
            else:
                value = values[part.slot.key]
            if isinstance(value, str):
                text += value
            elif part.slot.step:
                text += format(round(value) if part.slot.step == 1 else value, part.format)
            else:  # Plain decimals, since few boards read an exponent.
                text += f"{value:.9f}".rstrip("0").rstrip(".")
        return text.encode()


class TextDecoder(_Pattern):
    """Any run of white space is as good as another, and may stand about a number."""

    def __init__(self, message: Message, pattern: str) -> None:
        super().__init__(message, pattern.strip())
        self._steps: list[tuple[bytes, str]] = []
        """Each regular expression in turn, and what it stands for."""
        for part, following in zip(self._parts, [*self._parts[1:], None], strict=True):
            if part.literal:
                self._steps.append((_literal(part.literal), repr(part.literal)))
            if part.slot and following:
                self._steps.append(_number(part, following) if part.slot.name else _any(following))
        self._steps.append((rb"\s*+\Z", "the end of the line"))
        self.shape = b"".join(expression for expression, _ in self._steps)
        self._regex = re.compile(self.shape, re.DOTALL)
        self._is_hex = [part.is_hex for part in self._parts if part.slot and part.slot.name]

    def decode(self, record: bytes) -> dict[str, float] | None:
        if not (match := self._regex.match(record := record.strip())):
            return None
        try:
            numbers = [
                float(int(text, 16) if is_hex else text)
                for text, is_hex in zip(match.groups(), self._is_hex, strict=True)
            ]
        except ValueError, OverflowError:
            return None
        fields = gather(self._named, numbers)
        if self._checksum:
            group = 1 + [slot.name for slot in self._named].index(CHECKSUM)
            if fields.pop(CHECKSUM) != self._checksum.of(record[: match.start(group)]):
                return None
        return fields

    def explain(self, record: bytes) -> str:
        record, position = record.strip(), 0
        for expression, meaning in self._steps:
            if not (match := re.compile(expression, re.DOTALL).match(record, position)):
                where = f"after {quote(record[:position])}" if position else "at its start"
                found = quote(record[position:], 20) if record[position:] else "its end"
                return f"{quote(record)}: expected {meaning} {where}, but found {found}"
            position = match.end()
        return f"{quote(record)}: {'its checksum is wrong' if self._checksum else 'a bad number'}"


def _literal(text: str) -> bytes:
    words = [re.escape(word) for word in text.encode().split()]
    return rb"\s*+" + rb"\s*+".join(words) if words else rb"\s++"


def _any(following: _Part) -> tuple[bytes, str]:
    """Up to the next literal text, or else one word, or else all the rest."""
    if words := following.literal.encode().split():
        return rb"(?>.*?(?=%b))" % re.escape(words[0]), f"text up to {following.literal!r}"
    if following.slot and not following.literal:
        raise ValueError("nothing shows where {} ends. Put the text that follows it after it.")
    return rb"\s*+\S++" if following.slot else rb".*+", "a word"


def _number(part: _Part, following: _Part) -> tuple[bytes, str]:
    assert part.slot
    meaning = f"a number for {{{part.slot.key}}}"
    if following.slot and not following.literal:
        if not part.width:
            raise ValueError(
                f"nothing shows where {{{part.slot.key}}} ends. Put the separator after it, "
                f"or give its width, as in {{{part.slot.key}:4d}}."
            )
        return rb"(.{%d})" % part.width, meaning
    if part.is_hex:
        return rb"\s*+([0-9A-Fa-f]++)", f"hex digits for {{{part.slot.key}}}"
    digits = rb"\d++" if following.literal.startswith(".") else rb"(?:\d++\.?+\d*+|\.\d++)"
    exponent = b"" if following.literal.startswith(("e", "E")) else rb"(?:[eE][-+]?+\d++)?+"
    return rb"\s*+([-+]?+(?>%b%b|(?i:nan|inf)))" % (digits, exponent), meaning
