"""The board's end of a described wire: it writes states and reads commands.

It shares no code with the controller's end, so that each checks the other. A message is a table
of [plant.wire] with all its keys, which the controller's end has already found sound.
"""

import json
import math
import re
import string
import struct
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from crccheck import checksum, crc

Message = Mapping[str, Any]
Fields = Mapping[str, float]

_ALGORITHMS = {name.lower(): value for name, value in vars(crc).items()} | {
    "sum8": checksum.Checksum8,
    "xor8": checksum.ChecksumXor8,
}


class _Place(NamedTuple):
    """An item of a struct, or some of its bits."""

    item: int
    label: str | float
    bits: int = 0
    shift: int = 0
    is_signed: bool = False


def write(message: Message, fields: Fields) -> bytes:
    """Fields that are not given are sent as zero."""
    if message["json_keys"] is not None:
        keys = message["json_keys"] or {name: name for name in fields}
        document: dict[str, Any] = {}
        for name, key in keys.items():
            *parents, last = key.split(".")
            node = document
            for parent in parents:
                node = node.setdefault(parent, {})
            node[last] = fields.get(name, 0)
        return json.dumps(document).encode()
    if message["text"] is not None:
        return _write_text(message, fields)
    if message["hex"] is not None:
        body = bytes.fromhex(message["hex"])
    else:
        body = bytes.fromhex(message["start"]) + _pack(message, fields)
    return body + _trailer(message, body)


def expression(message: Message) -> bytes:
    """A regular expression for what may be such a command."""
    if message["json_keys"] is not None:
        return rb"\{[^\n]*\}\n?"
    if message["text"] is not None:
        return b"".join(
            re.escape(literal.encode()) + (b"" if label is None else _group(label, spec or ""))
            for literal, label, spec, _ in string.Formatter().parse(message["text"])
        )
    start = bytes.fromhex(message["start"])
    return re.escape(start) + b"(?s:.{%d})" % (len(write(message, {})) - len(start))


def read(message: Message, data: bytes, keys: Mapping[str, str]) -> dict[str, Any] | None:
    """The values of a command by label, or None if it is not one. `keys` are JSON's by default."""
    if not (match := re.fullmatch(expression(message), data)):
        return None
    try:
        if message["json_keys"] is not None:
            document = json.loads(data)
            keys = message["json_keys"] or keys
            return {name: float(_find(document, key)) for name, key in keys.items()}
        if message["text"] is not None:
            return _read_text(message, match)
    except ValueError, LookupError, TypeError:
        return None
    if message["hex"] is not None:
        return {} if data == write(message, {}) else None
    return _unpack(message, data)


def _find(node: Any, key: str) -> Any:
    for step in key.split("."):
        node = node[step]
    return node


def _group(label: str, spec: str) -> bytes:
    if label.startswith("sign("):
        return rb"([^\r\n]{0,16}?)"
    return rb" *([0-9A-Fa-f]+)" if spec.endswith(("x", "X")) else rb" *([-+]?[0-9.]+)"


def _read_text(message: Message, match: re.Match[bytes]) -> dict[str, Any] | None:
    pieces = [piece for piece in string.Formatter().parse(message["text"]) if piece[1]]
    values: dict[str, Any] = {}
    for group, (_, label, spec, _) in enumerate(pieces, start=1):
        text, label = match[group].decode(), str(label)
        if label.startswith("sign("):
            values[label] = text
        else:
            values[label] = int(text, 16) if str(spec).endswith(("x", "X")) else float(text)
        preceding = match.string[: match.start(group)]
        if label == "checksum" and values[label] != _checksum(message, preceding)[0]:
            return None
    return values


def _write_text(message: Message, fields: Fields) -> bytes:
    pieces = list(string.Formatter().parse(message["text"]))
    shares = _shares([label for _, label, _, _ in pieces if label], fields)
    text = ""
    for literal, label, spec, _ in pieces:
        text += literal
        if label == "":
            text += "0"
        elif label:
            value = shares[label]
            if label == "checksum":
                line_start = text.rfind("\n") + 1
                value = _checksum(message, text[line_start:].lstrip().encode())[0]
            text += format(value if not spec or spec.endswith("f") else round(value), spec or "")
    return text.encode()


def _shares(labels: list[str], fields: Fields) -> dict[str, float]:
    """Splits each field into its sign, and its parts from the largest down."""
    left, shares = dict(fields), dict[str, float]()
    for label in labels:
        if label.startswith("sign("):
            value = left.get(label[5:-1], 0)
            shares[label], left[label[5:-1]] = int(value < 0), abs(value)
    parts = [(label, *label.partition("*")[::2]) for label in labels if label not in shares]
    parts.sort(key=lambda part: -abs(float(part[2] or 1)))
    for index, (label, name, factor) in enumerate(parts):
        share = left.get(name, 0) / float(factor) if factor else left.get(name, 0)
        if any(name == later for _, later, _ in parts[index + 1 :]):
            share = math.floor(share)
            left[name] = left.get(name, 0) - share * float(factor or 1)
        shares[label] = share
    return shares


def _codes(message: Message) -> str:
    items = re.findall(r"(\d*)\s*([A-Za-z?])", message["struct"])
    return "".join(code * int(count or 1) for count, code in items if code != "x")


def _places(message: Message) -> Iterator[_Place]:
    for item, (code, entry) in enumerate(zip(_codes(message), message["fields"], strict=True)):
        shift = 8 * struct.calcsize("=" + code)
        if code in "efd":
            yield _Place(item, entry)
        elif ":" not in str(entry):
            yield _Place(item, entry, shift, 0, code.islower())
        else:
            for label, _, width in (part.partition(":") for part in entry.split()):
                shift -= (bits := int(width.lstrip("s")))
                yield _Place(
                    item, int(label) if label.isdigit() else label, bits, shift, "s" in width
                )


def _unsigned(message: Message) -> struct.Struct:
    """Integers are handled as their bits, so that a count wraps as it does on a board."""
    return struct.Struct(
        re.sub(r"[bhilq]", lambda code: code[0].upper(), message["struct"].strip())
    )


def _pack(message: Message, fields: Fields) -> bytes:
    places = list(_places(message))
    shares = _shares([place.label for place in places if isinstance(place.label, str)], fields)
    items: list[float] = [0] * len(message["fields"])
    for place in places:
        value = shares[place.label] if isinstance(place.label, str) else place.label
        items[place.item] += round(value) % 2**place.bits << place.shift if place.bits else value
    return _unsigned(message).pack(*items)


def _unpack(message: Message, data: bytes) -> dict[str, Any] | None:
    layout, start = _unsigned(message), len(bytes.fromhex(message["start"]))
    body = data[: start + layout.size]
    if data != body + _trailer(message, body):
        return None
    items, values = layout.unpack(body[start:]), {}
    for place in _places(message):
        value = items[place.item]
        if place.bits:
            value = (value >> place.shift) % 2**place.bits
            value -= 2**place.bits * (place.is_signed and value >= 2 ** (place.bits - 1))
        if isinstance(place.label, str):
            values[place.label] = value
        elif not math.isclose(value, place.label, rel_tol=1e-3 * (not place.bits)):
            return None
    return values


def _checksum(message: Message, preceding: bytes) -> tuple[int, int]:
    """Its value, and its size in bytes."""
    algorithm = _ALGORITHMS["".join(filter(str.isalnum, message["checksum"].lower()))]
    front, back = message["checksum_skips"]
    return algorithm.calc(preceding[front : -back or None]), algorithm.bytewidth()


def _trailer(message: Message, body: bytes) -> bytes:
    end = bytes.fromhex(message["end"])
    if not message["checksum"]:
        return end
    is_big = (message["struct"] or "<").strip()[0] in ">!"
    order: Literal["little", "big"] = message["checksum_order"] or ("big" if is_big else "little")
    value, size = _checksum(message, body)
    return value.to_bytes(size, order) + end
