"""`adhdp init device --port`, against boards on a pty that garble all but their own baud rate."""

import json
import os
import re
import struct
import termios
import threading
import time
import tomllib
import tty
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controller.cli import init_device
from controller.config import parse_config
from plant_adapters.device import listening
from plant_adapters.transport.wire.guessing import guess_frames, guess_lines
from tests.wires import answer, wire


def recording(message, count=40, period_s=0.01):
    return [(tick * period_s, message(tick)) for tick in range(count)]


def cart_line(tick):
    return b"%d,%d,%d\r\n" % (5000 + 10 * tick, 3 - tick, 1200)


def checked_frame(tick):
    body = b"\xaa\x55" + struct.pack("<hhh", 37 * tick, -tick, 0)
    return body + bytes([sum(body[2:]) % 256])


@pytest.mark.parametrize(
    ("message", "state"),
    [
        (cart_line, "{time_ms},{value_1},{value_2}\n"),
        (
            lambda t: b"S %d %5.2f\t%d\n" % (t * 10000, t / 7 - 2, t),
            "S {time_us} {value_1} {value_2}\n",
        ),
        (lambda t: b"T1=%d.5, Pos: %d\r" % (t, -t), "T1={t1}, Pos: {pos}\n"),
        (lambda t: b"X%dY-%d;" % (t, t), "X{x}Y{y};"),
        (lambda t: b"<%d,1e-05>" % t, "<{value_1},{value_2}>"),
        (lambda t: b"x:%d\na:%d\n" % (t, t) + b"debug 1\n" * (t % 9 == 0), "x:{x}\na:{a}\n"),
        (lambda t: b"{x:%d}\n" % t, "{{x:{x}}}\n"),
    ],
)
def test_the_shape_of_lines_is_found_and_reads_them(message, state):
    guess = guess_lines(heard := recording(message))
    assert guess.state == state
    assert guess.rate_hz == pytest.approx(100)
    described = wire([column.name for column in guess.columns], state=guess.state)
    assert len(answer(described, b"".join(data for _, data in heard))) >= 39


def test_json_and_its_clock_are_found():
    guess = guess_lines(
        recording(lambda t: json.dumps({"t": t / 100, "a": {"b": 1}}).encode() + b"\n")
    )
    assert (guess.state, guess.clock) == ("json", ("t", 1))
    assert [(column.name, column.field) for column in guess.columns] == [("a_b", "a.b")]


def test_frames_and_their_checksum_are_found():
    first, *rest = recording(checked_frame)
    heard = [(0, first[1][4:]), *rest]
    assert guess_lines(heard) is None
    guess = guess_frames(heard)
    assert (guess.start, len(guess.example)) == (b"\xaa\x55", 9)
    assert (guess.checksum, guess.checksum_skips) == (("sum8", 1), 2)


@settings(max_examples=60)
@given(st.text('ab19 .,:=-e{}"\\;>\t°', max_size=14))
def test_whatever_is_guessed_of_a_line_reads_that_line(text):
    heard = recording(lambda _: text.encode() + b"\n", count=6)
    if guess := guess_lines(heard):
        channels = {column.name: {"field": column.field} for column in guess.columns}
        assert answer(wire(channels, state=guess.state), heard[0][1])


@contextmanager
def board(message, speed):
    """Gives the port's path, and afterwards fails if anything was written to it."""
    near, far = os.openpty()
    tty.setraw(far)
    os.set_blocking(near, False)
    done = threading.Event()

    def stream():
        start_s = time.monotonic()
        for tick in range(10_000):
            if done.wait(start_s + tick / 100 - time.monotonic()):
                return
            data = message(tick)
            is_right = termios.tcgetattr(far)[4] == speed
            os.write(near, data if is_right else bytes(byte | 0x80 for byte in os.urandom(20)))

    thread = threading.Thread(target=stream)
    thread.start()
    try:
        yield os.ttyname(far)
        with pytest.raises(BlockingIOError):
            os.read(near, 1)
    finally:
        done.set()
        thread.join()
        os.close(near)
        os.close(far)


def draft(capsys, message, speed, patience_s=1.0):
    with board(message, speed) as port:
        assert init_device.execute(port, None, patience_s) == 0
    return capsys.readouterr().out


@pytest.mark.real_time
def test_the_baud_rate_is_found_without_writing_and_the_draft_loads(capsys):
    text = draft(capsys, cart_line, termios.B57600)
    assert "command" not in tomllib.loads(text)["plant"]["wire"]
    config = parse_config(tomllib.loads(re.sub(r"(?m)^# (\w+ = .*# yours)", r"\1", text)))
    assert config.plant.baud == 57600
    assert config.given["plant"]["wire"]["state"] == "{time_ms},{value_1},{value_2}\n"


@pytest.mark.real_time
def test_a_checksum_settles_the_baud_rate_of_frames(capsys):
    plant = tomllib.loads(draft(capsys, checked_frame, termios.B9600))["plant"]
    assert (plant["baud"], plant["wire"]["state"]["struct"]) == (9600, "<6x")


def test_a_silent_board_gets_advice(capsys):
    text = draft(capsys, lambda _: b"", termios.B115200, patience_s=0.1)
    assert "waits to be asked" in " ".join(text.replace("#", "").split())
    assert "# poll =" in text
    assert tomllib.loads(text)["plant"]["baud"] == listening.BAUDS[0]
