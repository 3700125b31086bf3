import struct
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plant_adapters.cart.link import Board
from plant_adapters.cart.serial import dialects, native, sensorsini
from plant_adapters.cart.serial.dialect import Answer, Homed, Rebooted, State, Unsupported
from plant_adapters.cart.serial.framing import Scanner, Unwrapper
from tests import golden_frames as golden

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def new_native():
    return native.Native(0.02, 4000)


def new_sensorsini():
    return sensorsini.SensorsIni(0.02, 4271.34)


def native_state(seq=0, time_us=0, cart=0, pole=0, flags=0):
    return native.encode(0x82, struct.pack("<HIiihHB", seq, time_us, cart, pole, 0, 0, flags))


def sensorsini_state(angle=1000, position=0, jumps=0, time_us=0):
    fields = (angle, 0, position, 0, 0, jumps, 20000, time_us, 0, 0)
    return sensorsini.encode(0xCC, struct.pack("<hfhfhBIIHH", *fields))


def test_native_commands_are_the_golden_frames():
    dialect = new_native()
    assert (dialect.greet(), dialect.halt()) == (golden.HELLO.wire, golden.HALT.wire)
    dialect.receive(native_state(seq=1))
    assert dialect.arm() == golden.ARM.wire
    for frame in (golden.DRIVE, golden.DRIVE_REVERSE):
        dialect.receive(native_state(seq=frame.fields["seq"]))
        assert dialect.drive(frame.fields["effort"] / 10000) == frame.wire


@pytest.mark.parametrize(
    ("frame", "event"),
    [
        (golden.INFO_AT_BOOT, Rebooted()),
        (golden.INFO, Answer(Board("adhdp-uno"), "native protocol, version 1")),
        (golden.INFO_STEPPER, Answer(Board("stepper", True), "native protocol, version 1")),
        (golden.STATE, State(5.16, -1234, 0.5, 0.25, 258)),
        (
            golden.STATE_TRIPPED,
            State(4294.967295, 2**31 - 1, -(2**31) / 4000, 0, 65535, False, (False, True)),
        ),
    ],
)
def test_native_reads_the_golden_frames(frame, event):
    assert new_native().receive(frame.wire) == [event]


def test_native_names_a_version_that_it_does_not_speak():
    (event,) = new_native().receive(golden.INFO_VERSION_2.wire)
    assert "version 2" in event.message


def test_a_boards_name_cannot_steer_the_terminal():
    (event,) = new_native().receive(native.encode(0x81, b"\0\1\0\0\0a\x1b[2J\xff"))
    assert event.board.name == "a[2J"


def test_native_unwraps_every_counter():
    wire = native_state(65535, 2**32 - 1, 2**31 - 1, -(2**31))
    wire += native_state(0, 19_999, -(2**31), 2**31 - 1)
    before, after = new_native().receive(wire)
    assert (after.seq - before.seq, after.position_counts - before.position_counts) == (1, 1)
    assert after.board_time_s - before.board_time_s == pytest.approx(0.02)
    assert after.angle_turns - before.angle_turns == pytest.approx(-1 / 4000)


def test_sensorsini_agrees_with_the_golden_frames():
    dialect = new_sensorsini()
    assert dialect.ping() == golden.SENSORSINI_PING.wire
    assert dialect.drive(1000 / 7200) == golden.SENSORSINI_MOTOR.wire
    state = State(123.456789, -420, 3148 / 4271.34, 1000 / 7200)
    assert dialect.receive(golden.SENSORSINI_STATE.wire) == [state]


@pytest.mark.parametrize("sign", [1, -1])
def test_sensorsini_never_sends_over_95_percent(sign):
    assert struct.unpack("<i", new_sensorsini().drive(sign)[3:-1]) == (sign * 6840,)


@pytest.mark.parametrize(
    ("angle", "jumps", "is_dead"),
    [
        *[(angle, 0, True) for angle in (0, 4095, -176, -90)],
        *[(angle, 0, False) for angle in (20, -200, 2135, -2135)],
        (300, 5, True),
        (-1080, 2, False),
    ],
)
def test_sensorsini_gives_no_angle_in_the_dead_arc(angle, jumps, is_dead):
    (state,) = new_sensorsini().receive(sensorsini_state(angle, jumps=jumps))
    assert (state.angle_turns is None) == is_dead


@pytest.mark.parametrize("length", [17, 35, 40])
def test_sensorsini_names_an_unknown_state_length(length):
    (event,) = new_sensorsini().receive(sensorsini.encode(0xCC, bytes(length - 4)))
    assert isinstance(event, Unsupported)
    assert f"are {length} bytes long" in event.message


def test_sensorsini_unwraps_until_homing_makes_a_new_zero():
    wire = sensorsini_state(position=32767, time_us=2**32 - 1)
    wire += sensorsini_state(position=-32768, time_us=19_999)
    wire += sensorsini.encode(0xC2, b"\xff") + sensorsini_state(position=-3)
    before, after, homed, centred = new_sensorsini().receive(wire)
    assert after.board_time_s - before.board_time_s == pytest.approx(0.02)
    assert (after.position_counts, homed, centred.position_counts) == (32768, Homed(True), -3)


CODECS = {
    "native": (new_native, native.encode, [0x81, 0x82], golden.STATE.wire),
    "sensorsini": (
        new_sensorsini,
        sensorsini.encode,
        [0xC0, 0xC2, 0xC7, 0xCC],
        golden.SENSORSINI_STATE.wire,
    ),
}


def hostile_streams(encode, kinds, state):
    payloads = st.binary(max_size=32) | st.sampled_from([19, 27, 32]).flatmap(
        lambda size: st.binary(min_size=size, max_size=size)
    )
    frames = st.builds(encode, st.sampled_from(kinds), payloads)
    torn = st.integers(1, len(state) - 1).map(lambda size: state[:size])
    return st.lists(frames | torn | st.binary(max_size=40), max_size=8).map(b"".join)


@pytest.mark.parametrize("codec", CODECS)
@quick
@given(data=st.data())
def test_any_bytes_read_the_same_whole_and_singly_and_the_stream_recovers(codec, data):
    new, encode, kinds, state = CODECS[codec]
    wire = data.draw(hostile_streams(encode, kinds, state)) + state * 4
    whole, singly = new().receive(wire), new()
    assert [event for byte in wire for event in singly.receive(bytes([byte]))] == whole
    assert whole[-1].effort == new().receive(state)[0].effort


@pytest.mark.parametrize("codec", CODECS)
def test_no_flipped_bit_gets_through_or_costs_the_next_frame(codec):
    new, _, _, state = CODECS[codec]
    for bit in range(8 * len(state)):
        spoilt = (int.from_bytes(state) ^ 1 << bit).to_bytes(len(state))
        assert new().receive(spoilt + state * 2) == new().receive(state * 2)


@pytest.mark.parametrize("codec", CODECS)
@quick
@given(data=st.data())
def test_the_scanner_keeps_less_than_one_frame(codec, data):
    new, *parts = CODECS[codec]
    scanner = Scanner(new().framing)
    for _ in range(2):
        scanner.scan(data.draw(hostile_streams(*parts)))
        assert len(scanner.unfinished) < 64


@quick
@given(st.integers(0, 65535), st.lists(st.integers(-32768, 32767)))
def test_unwrapping_recovers_any_walk(total, steps):
    unwrap = Unwrapper(16)
    for step in [0, *steps]:
        total += step
        assert unwrap(total % 65536) == total


def test_a_further_dialect_is_found_through_its_entry_point(tmp_path, monkeypatch):
    (package := tmp_path / "lab-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[adhdp.dialects]\nlab = types:SimpleNamespace\nbroken = no_such_module:Dialect\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert dialects.find_dialect("lab") is SimpleNamespace
    with pytest.raises(ValueError, match="'broken' cannot be loaded"):
        dialects.find_dialect("broken")
    with pytest.raises(ValueError, match="broken, described, lab, native, sensorsini"):
        dialects.find_dialect("other")


def test_the_manuals_example_is_a_working_dialect():
    manual = (Path(__file__).parents[3] / "docs" / "dialects.md").read_text()
    exec(manual.split("```python")[1].split("```")[0], names := {})
    dialect = names["Lab"](0.02, 4000)
    body = b"US" + struct.pack("<IihbB", 20_000, -7, 1000, 127, 2)
    answer, state = dialect.receive(dialect.greet() + body + bytes([sum(body) % 256]))
    assert answer.board.name == "lab cart"
    assert state == State(0.02, -7, 0.25, 1.0, end_switches=(False, True))
