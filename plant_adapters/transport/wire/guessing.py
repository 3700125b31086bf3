"""Guesses the shape of a board's messages from a recording of them."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from plant_adapters.transport.wire.json_objects import leaves
from plant_adapters.transport.wire.layout import USUAL_CHECKSUMS, Checksum
from plant_adapters.transport.wire.settings import Message
from plant_adapters.transport.wire.state_format import SECONDS_PER_TICK

Recording = Sequence[tuple[float, bytes]]
"""Each piece of the stream, with the time in seconds at which it arrived."""

FEWEST_MESSAGES = 3
LONGEST_FRAME_BYTES = 128

_TOKEN = re.compile(
    r"(?P<label>[A-Za-z_]\w*\s*[=:])|(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]\d+)?)", re.ASCII
)


@dataclass(frozen=True)
class Column:
    name: str
    field: str
    lowest: float
    highest: float


@dataclass(frozen=True)
class Lines:
    state: str
    """For plant.wire.state."""
    columns: list[Column]
    clock: tuple[str, float] | None
    """A time stamp that needs plant.wire.clock: its field, and the seconds in each of its ticks."""
    rate_hz: float
    example: str


@dataclass(frozen=True)
class Frames:
    start: bytes
    checksum: tuple[str, int] | None
    """Its name and its size in bytes."""
    checksum_skips: int
    regularity: float
    """The share of the bytes that are the same as in the frame before."""
    rate_hz: float
    example: bytes


class _Row(NamedTuple):
    time_s: float
    line: str
    shape: str
    """The line with a null for each number, or else "json"."""
    fields: dict[str, float]


def guess_lines(recording: Recording) -> Lines | None:
    stream = b"".join(data for _, data in recording)
    ending = next((mark for mark in (b"\n", b"\r", b">", b";") if stream.count(mark) > 2), b"\n")
    kinds = _commonest_kinds(_lines(recording, ending))
    # At a wrong baud rate, a few bytes in the noise look like lines.
    if 3 * sum(len(row.line) + 2 for rows in kinds for row in rows) <= len(stream):
        return None

    columns: list[Column] = []
    is_json = kinds[0][0].shape == "json"
    state, clock, has_clock = "", None, False
    for rows in kinds[:1] if is_json else kinds:
        times_s, pattern = [row.time_s for row in rows], rows[-1].shape
        for key in rows[-1].fields:
            values = [row.fields.get(key, math.nan) for row in rows]
            if not has_clock and (name := _time_field(times_s, values)):
                has_clock = True
                clock = (key, SECONDS_PER_TICK[name]) if is_json and key != name else None
            else:
                name = _new_name(key, [column.name for column in columns])
                columns.append(Column(name, key if is_json else name, min(values), max(values)))
            pattern = pattern.replace("\0", f"{{{name}}}", 1)
        state += pattern + "\n" * (ending in b"\r\n" and not is_json)
    rate_hz = (len(rows) - 1) / max(rows[-1].time_s - rows[0].time_s, 1e-3)
    return Lines(state, columns, clock, rate_hz, kinds[0][-1].line)


def _commonest_kinds(lines: Iterable[tuple[float, str]]) -> list[list[_Row]]:
    """Rarer ones are remarks. A recording ends with a state, so its end shows their order."""
    kinds: dict[str, list[_Row]] = {}
    for time_s, line in lines:
        shape, fields = _json_shape(line) or _text_shape(line)
        if fields:
            unpadded = re.sub(r"(?<!\0) | (?!\0)", "", shape)
            kinds[unpadded] = kinds.pop(unpadded, [])
            kinds[unpadded].append(_Row(time_s, line, shape, fields))
    fewest = max(FEWEST_MESSAGES, 0.8 * max(map(len, kinds.values()), default=0))
    return [rows for rows in kinds.values() if len(rows) >= fewest]


def _lines(recording: Recording, ending: bytes) -> Iterator[tuple[float, str]]:
    """Those that are whole and printable, which the first may not be."""
    unfinished, is_first = b"", True
    for time_s, data in recording:
        *lines, unfinished = (unfinished + data).split(ending)
        for line in lines[is_first:]:
            text = " ".join((line + ending).decode(errors="replace").split())
            if text.isprintable() and not {"\ufffd", "\\"} & set(text) and len(text) < 1000:
                yield time_s, text
        is_first &= not lines


def _json_shape(line: str) -> tuple[str, dict[str, float]] | None:
    try:
        document = json.loads(line)
        numbers = {key: float(v) for key, v in leaves(document) if isinstance(v, int | float)}
    except ValueError, RecursionError, OverflowError:
        return None
    return ("json", numbers) if isinstance(document, dict | list) else None


def _text_shape(line: str) -> tuple[str, dict[str, float]]:
    """The numbers go by their labels and places."""
    shape, fields, position = "", dict[str, float](), 0
    for match in _TOKEN.finditer(line):
        if match["number"]:
            before = line[position : match.start()]
            label = re.search(r"([A-Za-z]\w*)\s*[=:]\s*$|([A-Za-z]+)$", before, re.ASCII)
            fields[f"{label[1] or label[2] if label else ''} {len(fields)}"] = float(match[0])
            shape, position = f"{shape}{before}\0", match.end()
    shape += line[position:]
    return shape.replace("{", "{{").replace("}", "}}"), fields


def _new_name(key: str, taken: Sequence[str]) -> str:
    name = re.sub(r"\W", "_", re.sub(r" \d+$", "", key), flags=re.ASCII).lower()
    is_usable = name.isidentifier() and name not in (*taken, *SECONDS_PER_TICK, "checksum")
    return name if is_usable else f"value_{len(taken) + 1}"


def _time_field(times_s: Sequence[float], values: Sequence[float]) -> str | None:
    """The field's name, if the values keep pace with the host's clock."""
    if times_s[-1] > times_s[0] and all(early < late for early, late in pairwise(values)):
        ticks_per_s = (values[-1] - values[0]) / (times_s[-1] - times_s[0])
        for name, tick_s in SECONDS_PER_TICK.items():
            if math.isclose(ticks_per_s * tick_s, 1, rel_tol=0.2):
                return name
    return None


def guess_frames(recording: Recording) -> Frames | None:
    """Frames repeat a byte at their own length, and a piece of the stream mostly starts one."""
    stream = b"".join(data for _, data in recording)
    starts = [0, *accumulate(len(data) for _, data in recording[:-1])]
    tail = stream[-2048:]
    regularity = {
        size: sum(a == b for a, b in zip(tail, tail[size:], strict=False)) / (len(tail) - size)
        for size in range(2, min(LONGEST_FRAME_BYTES, len(tail) // (FEWEST_MESSAGES + 1)) + 1)
    }
    best = max(regularity.values(), default=0)
    for size in (size for size, share in regularity.items() if share > 0.9 * best):
        offset = Counter((len(stream) - start) % size for start in starts).most_common(1)[0][0]
        ends = range(len(stream) - offset, max(size - 1, len(stream) - len(tail)), -size)
        frames = [stream[end - size : end] for end in ends]
        if start := next((frames[0][:n] for n in (2, 1) if len({f[:n] for f in frames}) == 1), b""):
            checksum, skips = _find_checksum(frames[:20])
            duration_s = max(recording[-1][0] - recording[0][0], 1e-3)
            rate_hz = (len(stream) - len(recording[0][1])) / size / duration_s
            return Frames(start, checksum, skips, regularity[size], rate_hz, frames[0])
    return None


def _find_checksum(frames: Sequence[bytes]) -> tuple[tuple[str, int] | None, int]:
    """One frame would fit one of the candidates by chance too often, so it needs several."""
    for name in USUAL_CHECKSUMS if len(set(frames)) >= FEWEST_MESSAGES else ():
        for skips in range(4):
            checksum = Checksum(Message(hex="", checksum=name, checksum_skips=[skips, 0]))
            size = checksum.size
            if all(checksum.of(f[:-size]) == int.from_bytes(f[-size:], "little") for f in frames):
                return (name, size), skips
    return None, 0
