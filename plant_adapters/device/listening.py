"""First contact with a board: finds its baud rate and its messages, and writes nothing."""

import os
import select
import time
from collections.abc import Sequence
from dataclasses import dataclass

import serial

from plant_adapters.errors import AdhdpError
from plant_adapters.transport.serial.port import Port
from plant_adapters.transport.wire.guessing import Frames, Lines, guess_frames, guess_lines

# The likeliest first.
BAUDS = (
    *(115200, 9600, 57600, 230400, 250000, 500000, 1000000, 2000000),
    *(921600, 460800, 38400, 19200, 256000, 74880, 31250, 4800),
)
ENOUGH_BYTES = 400
MOST_BYTES = 65536
# Long enough to measure a stream's rate, and to tell its clock from its sensors.
STUDY_S = 1.0
GLANCE_S = 0.1


@dataclass(frozen=True)
class Contact:
    baud: int
    shape: Lines | Frames | None
    heard: bytes
    """At the first rate that was tried."""
    is_streaming: bool
    boot_s: float
    """From opening the port to the first byte."""


def listen(path: str, bauds: Sequence[int], patience_s: float) -> Contact:
    """It waits up to `patience_s` at each rate. Even at a wrong one, a stream is heard as noise."""
    with Port(path, bauds[0]).open() as handle:
        opened_s = time.monotonic()
        opening = _record(handle, GLANCE_S, patience_s)
        heard = b"".join(data for _, data in opening)
        if not opening:
            return Contact(bauds[0], None, heard, False, 0.0)
        boot_s = opening[0][0] - opened_s
        best = Contact(bauds[0], None, heard, True, boot_s)
        for baud in bauds:
            try:
                handle.baudrate = baud
            except ValueError, OSError:  # This USB bridge cannot run at that rate.
                continue
            handle.reset_input_buffer()
            if not (recording := _record(handle, GLANCE_S, patience_s)):
                if baud == bauds[0]:
                    return Contact(baud, None, heard, False, boot_s)
                continue
            if guess_lines(recording) or _is_mostly_text(recording):
                recording += _record(handle, STUDY_S, patience_s)
            if lines := guess_lines(recording):
                return Contact(baud, lines, heard, True, boot_s)
            if (frames := guess_frames(recording)) and _is_better(frames, best.shape):
                best = Contact(baud, frames, heard, True, boot_s)
                if frames.checksum:
                    break
        return best


def _is_mostly_text(recording: list[tuple[float, bytes]]) -> bool:
    stream = b"".join(data for _, data in recording)
    return sum(32 <= byte < 127 or byte in b"\t\r\n" for byte in stream) > 0.9 * len(stream)


def _is_better(frames: Frames, best: Lines | Frames | None) -> bool:
    """A likelier rate gives way only to clearly more regular frames."""
    if not isinstance(best, Frames):
        return True
    return bool(frames.checksum) or frames.regularity > best.regularity + 0.1


def _record(handle: serial.Serial, least_s: float, most_s: float) -> list[tuple[float, bytes]]:
    recording, count, start_s = [], 0, time.monotonic()
    while count < MOST_BYTES:
        left_s = start_s + (least_s if count >= ENOUGH_BYTES else most_s) - time.monotonic()
        if left_s <= 0:
            break
        if select.select([handle], [], [], left_s)[0]:
            try:
                data = os.read(handle.fileno(), 4096)
            except OSError:
                data = b""
            if not data:
                raise AdhdpError(f"{handle.port} went away. Check its cable, and try again.")
            recording.append((time.monotonic(), data))
            count += len(data)
    return recording
