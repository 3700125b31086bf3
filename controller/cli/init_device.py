"""`adhdp init device`: drafts a config, with --port from what a board is heard to send."""

import math
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from controller.toml_writing import key_line
from plant_adapters.device.listening import BAUDS, Contact, listen
from plant_adapters.transport.serial.port import describe_ports
from plant_adapters.transport.wire.guessing import Column, Frames, Lines
from plant_adapters.transport.wire.layout import quote

USUAL_RATE_HZ = 50
# An Arduino restarts when its port is opened, and its boot loader waits longer than this.
SHORTEST_BOOT_S = 0.4
UNKNOWN = [Column("position", "position", math.nan, math.nan)]


def execute(port: str | None, baud: int | None, patience_s: float) -> int:
    if port is None:
        contact = Contact(baud or BAUDS[0], None, b"", False, 0.0)
        ports = "; ".join(describe_ports()) or "none"
        finding = (
            "Describe your device's messages, or let `adhdp init device --port PORT` listen to "
            "them. For MQTT, put broker, state_topic and command_topic in place of port and baud. "
            f"Serial ports on this machine: {''.join(filter(str.isprintable, ports))}."
        )
    else:
        print(f"Listening on {port}. Nothing is sent to the board.", file=sys.stderr)
        contact = listen(port := str(Path(port).absolute()), [baud] if baud else BAUDS, patience_s)
        print(finding := _finding(contact, is_baud_given=baud is not None), file=sys.stderr)
    print(*textwrap.wrap(finding, 100, initial_indent="# ", subsequent_indent="# "), sep="\n")
    print(*_draft(port or "/dev/ttyACM0", contact), sep="\n")
    return 0


def _finding(contact: Contact, is_baud_given: bool) -> str:
    match contact.shape:
        case Lines(rate_hz=rate_hz, example=example):
            return (
                f"Heard {rate_hz:.3g} states a second at {contact.baud} baud, "
                f"such as {quote(example.encode())}."
            )
        case Frames(rate_hz=rate_hz, example=example, checksum=checksum):
            doubt = "Binary frames look regular at a wrong baud rate too, so check it. "
            return (
                f"Heard {rate_hz:.3g} frames a second at {contact.baud} baud, such as "
                f"{example.hex(' ').upper()}. {'' if checksum or is_baud_given else doubt}"
                "Take the struct and its fields from the firmware."
            )
    if contact.is_streaming:
        return (
            f"Heard {quote(contact.heard)}, but no repeated message. If the board sends seldom, "
            "give more --seconds. Otherwise take the rate from Serial.begin in its firmware, and "
            "give it as --baud."
        )
    return (
        f"Heard {f'only {quote(contact.heard)}' if contact.heard else 'nothing'}, so the board "
        "probably waits to be asked. From its firmware or its own host program, take the baud "
        "rate, the question (poll) and the answer (state). If it answers each command, set "
        "replies = true; if one message starts its stream, set start. If it only sends seldom, "
        "give more --seconds."
    )


def _draft(port: str, contact: Contact) -> Iterator[str]:
    shape = contact.shape
    yield '# Set what is marked "yours", then compare `adhdp check --watch` with the device.'
    yield '# For a cart-pole, use kind = "serial" and dialect = "described" with this [plant.wire].'
    yield '\n[plant]\nkind = "device"'
    yield key_line("port", port)
    yield key_line("baud", contact.baud, None if shape else "yours")
    yield "# power_cutoff = true  # yours: once a switch for the power is within reach"

    yield "\n[plant.wire]"
    yield from _state(contact)
    if contact.boot_s > SHORTEST_BOOT_S + (1 / shape.rate_hz if shape else 0):
        yield key_line("boot_s", min(math.ceil(contact.boot_s + 0.2), 60))
    yield '# command = "M{effort:.0f}\\n"  # yours: listening cannot show what the board takes'
    yield '# stop = "M0\\n"  # yours: what makes the device safe'

    for column in shape.columns if isinstance(shape, Lines) else UNKNOWN:
        yield f"\n[plant.channels.{column.name}]"
        if not math.isnan(column.lowest):
            yield f"# Heard from {column.lowest:g} to {column.highest:g}. Remove if not a sensor."
        if column.field != column.name:
            yield key_line("field", column.field)
        yield "zero = 0  # yours: the raw value at the goal"
        yield "factor = 1  # yours: SI units for each raw unit"
        yield "scale = 1  # yours: a typical largest value, in SI units"
        yield "# limit = 1  # yours: the size that ends a trial"

    yield "\n[plant.actions.effort]"
    yield "# range = [-255, 255]  # yours: what −1 and +1 send"
    if shape:
        rate_hz = shape.rate_hz / max(1, round(shape.rate_hz / USUAL_RATE_HZ))
        yield "\n[loop]"
        yield key_line("rate_hz", max(float(f"{rate_hz:.2g}"), 0.1))


def _state(contact: Contact) -> Iterator[str]:
    match contact.shape:
        case Lines(state=state, clock=clock):
            yield key_line("state", state)
            if clock:
                yield key_line("clock", {"field": clock[0], "factor": clock[1]})
        case Frames(start=start, checksum=checksum, checksum_skips=skips, example=example):
            name, size = checksum or (None, 0)
            table = {
                "start": start.hex(" ").upper(),
                "struct": f"<{len(example) - len(start) - size}x",
                "fields": [],
                **({"checksum": name} if name else {}),
                **({"checksum_skips": [skips, 0]} if skips else {}),
            }
            yield key_line("state", table, "yours: put items in place of the padding")
        case _:
            if not contact.is_streaming:
                yield '# poll = "?\\n"  # yours, if the board waits to be asked'
            yield '# state = "{position}\\n"  # yours'
