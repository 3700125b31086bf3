import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from plant_adapters.errors import InputError
from plant_adapters.transport.wire.writer import Packet
from tests.wires import MQTT, command, sent, wire

BYTE = {"struct": "<B", "fields": ["u"]}


def action(*ends, **keys):
    return {"u": {"range": list(ends), **keys}}


@pytest.mark.parametrize(
    ("pattern", "actions", "effort", "expected"),
    [
        ("M{u:.0f}\n", action(-255, 255), -0.001, b"M0\n"),
        ("M{u:+04d}\r\n", action(255, -255), 0.1, b"M-026\r\n"),
        ("{u}\n", action(-1e-4, 1e-4), 0.5, b"0.00005\n"),
        ("{u}\n", action(0, 100, step=10), 0.13, b"60\n"),
        ("{u:.1f}\n", action(-0.3, 0.3), 1, b"0.3\n"),
        ("{u:d}\n", action(-9.6, 9.6), 1, b"9\n"),
        ("{sign(u)}{u:02X}", action(-255, 255, signs=["B", "F"]), -1, b"BFF"),
        ("json", action(1000, 2000, field="servo.us", step=1), 0.5, b'{"servo":{"us":1750}}\n'),
        ({"json": {"u": "a", "counter": "n"}}, action(0, 1), 0, b'{"a":0.5,"n":0}\n'),
        ({"text": "M{u:d}*{checksum:d}\n", "checksum": "sum8"}, action(0, 2), 0, b"M1*168\n"),
        ({"struct": ">H", "fields": ["5:3 sign(u):1 u:12"]}, action(-9, 9), -1, b"\xb0\x09"),
        ({"struct": ">H", "fields": ["5:4 u:s12"]}, action(-9, 9), -1, b"\x5f\xf7"),
        ([{"hex": "0xFF, 0x01"}, BYTE], action(0, 255, reserved=[255]), 1, b"\xff\x01\xfe"),
    ],
)
def test_commands(pattern, actions, effort, expected):
    assert command(wire(actions=actions, command=pattern), effort) == expected


@settings(max_examples=50)
@given(st.floats(-1, 1), st.integers(-500, 500), st.integers(5, 500), st.sets(st.integers(0, 3)))
def test_what_is_sent_is_in_range_never_reserved_and_reported(effort, low, span, offsets):
    actions = action(low, low + span, reserved=[low + offset for offset in offsets])
    writer = wire(actions=actions, command={"struct": "<h", "fields": ["u"]}, stop="00").writer()
    (raw,) = struct.unpack("<h", sent(writer.command([effort])))
    assert raw - low in set(range(span + 1)) - offsets
    assert abs(raw - low - span * (effort + 1) / 2) <= 0.5 + len(offsets) + 1e-9
    assert writer.applied == pytest.approx((2 * (raw - low) / span - 1,))


def test_a_counter_wraps_with_its_place():
    frame = {"start": "AA", "struct": "<Bh", "fields": ["_:6 counter:2", "u"]}
    writer = wire(command=frame).writer()
    assert [sent(writer.command([0]))[1] for _ in range(6)] == [0, 1, 2, 3, 0, 1]


def test_arm_precedes_the_first_command_after_each_stop():
    writer = wire(arm="E\n").writer()
    said = [writer.command([0]), writer.command([1]), writer.stop(), writer.command([1])]
    assert list(map(sent, said)) == [b"E\nM0\n", b"M255\n", b"M0\n", b"E\nM255\n"]


def test_a_stop_gets_the_line_ending_that_it_lacks_on_a_serial_port_only():
    assert sent(wire(command="M{u}\r\n", stop="M0").stop) == b"M0\r\n"
    assert sent(wire(command="json", stop='{"u": 0}').stop) == b'{"u": 0}\n'
    assert wire(topics=MQTT, command="json", stop='{"u": 0}').stop == (
        Packet(b'{"u": 0}', "command"),
    )


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"state": r"{x}\n"}, "only between double quotes"),
        ({"stop": r"\xAA\x00"}, "hex ="),
        ({"stop": [170, 0]}, "hex ="),
        ({"stop": {"hex": "A"}}, "two digits"),
        ({"stop": {"hex": "AA", "text": "a"}}, "exactly one"),
        ({"state": "{x\n"}, "plant.wire.state: .* twice"),
        ({"state": '{"x": {x}}'}, 'just "json"'),
        ({"state": "{y}\n"}, "plant.channels.x: .* It has: y"),
        ({"state": "{x}{y}\n"}, "nothing shows where {x} ends"),
        ({"state": "{x}\n{y}\n"}, "cannot be told apart"),
        ({"channels": {"x": {"factor": 1e300}}}, "less than or equal"),
        ({"state": {"struct": "h", "fields": ["x"]}}, "byte order"),
        ({"state": {"struct": "<hh", "fields": ["x"]}}, "2 items, but fields has 1"),
        ({"state": {"struct": "<999999999h", "fields": ["x"]}}, "cannot have"),
        ({"state": {"struct": "<H", "fields": ["x:12"]}}, "must fill"),
        ({"state": {"struct": "<h", "fields": ["x"], "checksum": "modbus16"}}, "crc-16/modbus"),
        ({"state": {"text": "{x}", "topic": "a"}}, "no topics"),
        ({"state": {"text": "{x}", "topic": "a/#"}, "topics": MQTT}, "wildcard"),
        ({"command": "{u.__class__}\n"}, "not a field"),
        ({"command": "{u[0]}\n"}, "not a field"),
        ({"command": "{u!r}\n"}, "format"),
        ({"command": "{u:999999999d}\n"}, "format"),
        ({"command": "{u:{u}}\n"}, "format"),
        ({"command": "M{u}"}, "cannot tell where it ends"),
        ({"command": "M{v}\n"}, r"add \[plant.actions.v\]"),
        ({"command": "M\n"}, "plant.actions.u: .* never be sent"),
        ({"command": BYTE}, "reaches -255, .* 0 to 255"),
        ({"command": {"struct": "<h", "fields": ["u"]}}, "plant.wire.stop: it has 3 bytes"),
        ({"actions": action(-0.4, 0.4)}, "fewer than two values"),
        ({"actions": action(-9, 9, step=0.5)}, "only multiples of 1"),
        ({"stop": "M{u:d}\n"}, "plant.wire.stop: it is sent as it stands"),
        ({"stop": '{{"u": 0}}'}, "doubled braces"),
        ({"command": "json", "stop": '{"u": 0'}, "plant.wire.stop: it is not JSON"),
        ({"command": "json", "stop": "{'u': 0}"}, "plant.wire.stop: it is not JSON"),
        ({"state": "{x},{x}\n"}, "plant.wire.state: it has the field 'x' 2 times"),
        ({"stop": ""}, "plant.wire.stop: it is empty"),
        ({"stop": {"hex": ""}}, "plant.wire.stop"),
        ({"stop": ["a", "b"], "topics": MQTT}, "last will"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(keys, words):
    with pytest.raises((InputError, ValidationError), match=words):
        wire(**keys)
