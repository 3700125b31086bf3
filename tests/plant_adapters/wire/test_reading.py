import math
import struct
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plant_adapters.transport.wire.reader import Ready
from plant_adapters.transport.wire.watch import watch_line
from tests.wires import MQTT, answer, values, wire

WORD = {"struct": "<h", "fields": ["x"]}
# Each wire, and a sound message for it.
STREAMS = {
    "lines": ({"state": "x={x}, {}\n", "ready": "Go"}, b"x=1.5, ok\r\n"),
    "two lines": ({"state": "a {x}\nb {y}\n"}, b"a 1\nb 2\n"),
    "brackets": ({"state": "<{x}>"}, b"<1>"),
    "json": ({"state": "json"}, b'{"x": 1}\n'),
    "checked": ({"state": WORD | {"start": "AA", "checksum": "sum8"}}, b"\xaa\x01\x00\xab"),
    "one marker": ({"state": WORD | {"start": "AA"}, "ready": "Go"}, b"\xaa\x01\x00"),
    "end only": ({"state": WORD | {"end": "0D 0A"}}, b"\x01\x00\r\n"),
    "bare": ({"state": WORD, "poll": "?", "ready": "Go"}, b"\x01\x00"),
}


@pytest.mark.parametrize(("keys", "sound"), STREAMS.values(), ids=STREAMS)
@settings(max_examples=25)
@given(data=st.data())
def test_any_stream_reads_the_same_whole_and_a_byte_at_a_time(keys, sound, data):
    scraps = [sound, sound, sound[:-1], sound[1:], b"Go", b"G", b"\n"]
    stream = b"".join(data.draw(st.lists(st.sampled_from(scraps) | st.binary(max_size=5))))
    stream += sound * 8
    whole, slow = wire(**keys).reader(), wire(**keys).reader()
    whole.restart()
    slow.restart()
    events = whole.feed(stream)
    assert events == [event for byte in stream for event in slow.feed(bytes([byte]))]
    assert (whole.skipped, whole.mismatch) == (slow.skipped, slow.mismatch)
    assert values(events)


@pytest.mark.parametrize(("keys", "sound"), STREAMS.values(), ids=STREAMS)
@pytest.mark.parametrize("flood", [b"1" * 4096, b"x=\n[\xaa" * 20], ids=["endless", "nonsense"])
def test_a_flood_is_dropped_with_flat_memory(keys, sound, flood):
    reader = wire(**keys).reader()
    tracemalloc.start()
    for _ in range(12):
        reader.feed(flood)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000
    reader.restart()
    reader.restart()
    assert values(reader.feed(sound * 8))


def test_the_tail_of_a_line_is_not_taken_for_a_number():
    assert values(wire().reader().feed(b"34\n1234\n")) == [(1234,)]
    assert answer(wire(), b"x" * 5000 + b"12\n7\n") == [(7,)]


@pytest.mark.parametrize(
    ("pattern", "line", "x"),
    [
        ("{x}\r\n", b"5\n", 5),
        ("{x}\n", b"5\r", 5),
        ("{x}", b" +5.\r\n", 5),
        ("{y} {x}\n", b"1\t  -.5e1\n", -5),
        ("{y},{x:.2f}\n", b"nan, 7\n", 7),
        ("P{y}E{x}\n", b"P12E34\n", 34),
        ("{y}.{x}\n", b"12.34\n", 34),
        ("{y:3d}{x:3d}\n", b"001-20\n", -20),
        ("x {x:X}\n", b"x 1f\n", 31),
        ("{} x={x} {}\n", b"mode=run y=2 x=3 and so on\n", 3),
        ("{{{x}}}\n", b"{4}\n", 4),
        ("{sign(x)}:{x}\n", b"1:4\n", -4),
        ("{x} °C\n", "21.5 °C\n".encode(), 21.5),
    ],
)
def test_lines_as_boards_print_them(pattern, line, x):
    assert answer(wire(state=pattern), line) == [(x,)]


@pytest.mark.parametrize(
    "line", [b"nan", b"inf", b"1e999", b"9" * 400, b"1_0", b"0x1", b"1 2", b"-"]
)
def test_what_is_no_finite_number_is_no_reading(line):
    assert answer(wire(), line + b"\n") == []


def test_a_pattern_that_would_make_a_lazy_matcher_backtrack_for_ever():
    assert answer(wire(state="{}," * 40 + "{x}!\n"), b"," * 4000 + b"\n") == []


def test_an_nmea_checksum():
    state = {"text": "$X,{x}*{checksum:02X}\n", "checksum": "xor8", "checksum_skips": [1, 1]}
    assert answer(wire(state=state), b"$X,12*77\r\n$X,13*77\r\n") == [(12,)]


def test_a_modbus_answer():
    state = {"start": "01 03 02", "struct": ">h", "fields": ["x"], "checksum": "CRC-16/MODBUS"}
    described = wire(state=state | {"checksum_order": "little"})
    assert answer(described, bytes.fromhex("01 03 02 00 01 79 84")) == [(1,)]


def test_a_damaged_line_does_not_shift_the_next_into_its_place():
    described = wire(["x", "y"], state="ok\n{x}\n{y}\n", poll="?")
    assert answer(described, b"ok\n1?\n2\n3\nok\n4\n5\n") == [(4, 5)]


def test_an_answer_with_no_marker_is_not_read_out_of_step():
    reader = wire(state=WORD, poll="?").reader()
    readings = []
    for heard in (b"\x01\x00", b"\x02", b"\x00\x03\x00", b"\x04\x00", b"\x05\x00"):
        reader.restart()
        readings += values(reader.feed(heard))
    assert readings == [(1,), (5,)]


def test_answers_with_no_marker_may_queue_only_where_each_command_has_one():
    assert answer(wire(state=WORD, replies=True), b"\x01\x00\x02\x00") == [(1,), (2,)]
    assert answer(wire(state=WORD, poll="?"), b"\x01\x00OK") == [(1,)]


def test_a_stream_with_no_marker_is_read_by_its_pauses_and_never_out_of_step():
    reader = wire(state=WORD).reader()
    frames = [struct.pack("<h", x) for x in range(15)]
    split, damaged = [frames[6][:1], frames[6][1:] + frames[7]], frames[8][1:]
    pieces = [frames[0][1:], *frames[1:6], *split, damaged, *frames[9:]]
    readings = [x for piece in pieces for (x,) in values(reader.feed(piece))]
    assert readings == [4, 5, 6, 7, 12, 13, 14]


def test_a_state_that_holds_the_banners_word_is_no_restart():
    state = b'{"x": 1, "ready": true}\n'
    assert answer(wire(state="json", ready="ready"), state) == [(1,)]
    reader = wire(state="json", ready="ready", topics=MQTT).reader()
    assert values(reader.message("state", state)) == [(1,)]


def test_nested_json():
    channels = {"x": {"field": "imu.angles.1"}, "y": {"field": "a.b"}}
    reader = wire(channels, topics=MQTT, state="json").reader()
    (reading,) = reader.message("state", b'{"imu": {"angles": [0, 2]}, "a.b": 3, "time_ms": 40}')
    assert (reading.values, reading.time_s) == ((2, 3), 0.04)


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"5",
        b'"x"',
        b"[" * 60000,
        b'{"x": null}',
        b'{"x": NaN}',
        b'{"x": 1' + b"0" * 400 + b"}",
    ],
    ids=range(7),
)
def test_bad_json_is_skipped_and_explained(payload):
    reader = wire(topics=MQTT, state="json").reader()
    assert reader.message("state", payload) == []
    assert reader.skipped == 1
    assert len(reader.mismatch) < 300


def test_a_state_over_topics_needs_each_part_anew():
    state = [{"topic": name, "json": {name: "value"}} for name in "xy"]
    reader = wire(["x", "y"], topics=MQTT, state=state).reader()
    reader.message("x", b'{"value": 1}')
    assert "y did not come" in reader.mismatch
    assert values(reader.message("y", b'{"value": 2}')) == [(1, 2)]
    assert reader.message("y", b'{"value": 3}') == []


@settings(max_examples=30)
@given(st.lists(st.integers(-30000, 30000), min_size=1))
def test_counts_and_clocks_that_wrap_are_followed(steps):
    state = {"start": "AA 55", "struct": "<HH", "fields": ["time_ms", "x"]}
    reader, total = wire({"x": {"wrap": 65536}}, state=state).reader(), 0
    for tick, step in enumerate(steps):
        total += step
        (reading,) = reader.feed(
            b"\xaa\x55" + struct.pack("<HH", tick * 20000 % 65536, total % 65536)
        )
        assert (reading.values, reading.time_s) == ((total,), pytest.approx(tick * 20))


def test_zero_factor_and_angle():
    channel = {"zero": 180, "factor": -math.pi / 180, "angle": True, "scale": 1}
    assert answer(wire({"x": channel}), b"-190\n") == [pytest.approx((math.radians(10),))]


def test_a_banner_is_heard_in_the_first_line_and_over_mqtt():
    assert wire(ready="Ready\r\n").reader().feed(b"\xff\x00Ready v2\r\n") == [Ready()]
    assert wire(ready="Ready", topics=MQTT).reader().message("state", b"Ready") == [Ready()]


@pytest.mark.parametrize(
    ("keys", "heard", "words"),
    [
        ({"state": "{t},{x}\n"}, b"\n10;20\n", "expected ',' after '10', but found ';20'"),
        ({"state": "{t},{x}\n"}, b"\n10,ovf\n", "expected a number for {x} after '10,'"),
        ({"state": "{x}\n"}, b"\n1,2\n", "expected the end of the line after '1'"),
        ({"state": "{x}\n"}, b"\n\x1b[2J\n", r"'\x1b[2J'"),
        ({"state": "{x}\n"}, b"\xf8\x80\x00", "no whole message"),
        ({"state": "json"}, b'\n{"a": {"b": 1}}\n', "no number at ['x']. Its keys are ['a.b']"),
        (STREAMS["checked"][0], b"\xaa\x01\x00\x00", "should end with AB"),
        ({}, b"", "nothing heard yet"),
    ],
)
def test_watch_says_which_part_did_not_match(keys, heard, words):
    reader = (described := wire(**keys)).reader()
    assert reader.feed(heard) == []
    assert words in watch_line(described, reader, None)


def test_watch_shows_raw_beside_converted():
    channel = {"zero": 200, "factor": 0.001, "unit": "m", "scale": 0.2, "limit": 0.1}
    reader = (described := wire({"x": channel})).reader()
    (reading,) = reader.feed(b"\nhello\n350\n")
    assert watch_line(described, reader, reading) == "x     350 -> +0.1500 m (past its limit)"
    reader.feed(b"ovf\n")
    assert "1 skipped, the last: 'ovf'" in watch_line(described, reader, reading)
