"""First contact and the stream of readings, on a made-up clock."""

import math

import pytest

from plant_adapters.cart.link import Board
from plant_adapters.cart.serial.dialect import Answer, Rebooted, State, Unsupported
from plant_adapters.cart.serial.handshake import Handshake
from plant_adapters.cart.serial.native import Native
from plant_adapters.cart.serial.stream import EchoWatch, Stream
from plant_adapters.transport.serial.errors import ContactError

ANSWER = Answer(Board("board"), "")


def new_handshake():
    return Handshake(Native(0.02, 4000), "the wire", 0.0)


def state(time_s, seq=None):
    return State(time_s, 0, 0.0, 0.0, seq)


def stream_until_done(step_s, arrival_s):
    handshake = new_handshake()
    handshake.take(ANSWER, 0.0)
    for tick in range(1000):
        if (now_s := arrival_s(tick)) is not None:
            handshake.take(state(tick * step_s), now_s)
            if handshake.is_done(now_s, 1):
                return True
    return False


@pytest.mark.parametrize(
    "arrival_s",
    [
        lambda tick: tick * 0.0215,
        lambda tick: math.ceil(tick * 0.02 / 0.016) * 0.016,
        lambda tick: max(0.5, tick * 0.02),
        lambda tick: tick * 0.02 if tick % 4 else None,
    ],
    ids=["drift", "batching", "backlog", "losses"],
)
def test_a_rate_within_a_tenth_is_accepted(arrival_s):
    assert stream_until_done(0.02, arrival_s)


@pytest.mark.parametrize("step_s", [0.025, 0.02], ids=["another period", "a wrong clock"])
def test_another_rate_is_an_error_that_gives_both(step_s):
    with pytest.raises(ContactError, match=r"40.0 samples a second, and loop.rate_hz is 50"):
        stream_until_done(step_s, lambda tick: tick * 0.025)


def test_the_greeting_is_repeated_until_answered_and_again_after_a_reset():
    handshake = new_handshake()
    assert [bool(handshake.greeting(now_s)) for now_s in (0, 0.1, 0.3)] == [True, False, True]
    handshake.take(ANSWER, 0.4)
    assert not handshake.greeting(1.0)
    handshake.take(Rebooted(), 1.0)
    assert handshake.greeting(1.0)


@pytest.mark.parametrize(
    ("events", "bytes_heard", "message"),
    [
        ([], 0, "did not answer"),
        ([], 900, "sent 900 bytes"),
        ([ANSWER], 20, "streams no samples"),
        ([Unsupported("too new")], 20, "too new"),
    ],
)
def test_giving_up_says_how_far_it_got(events, bytes_heard, message):
    handshake = new_handshake()
    for event in events:
        handshake.take(event, 0.0)
    assert not handshake.is_done(3.5, bytes_heard)
    with pytest.raises(ContactError, match=message):
        handshake.is_done(60, bytes_heard)


def test_firmware_that_is_twice_unsupported_is_refused_at_once():
    handshake = new_handshake()
    for _ in range(2):
        handshake.take(Unsupported("too new"), 0.0)
    with pytest.raises(ContactError, match="too new"):
        handshake.is_done(0.0, 40)


@pytest.mark.parametrize("has_seq", [True, False])
def test_skipped_counts_both_lost_and_passed_over_samples(has_seq):
    stream, skipped = Stream(0.02, 0, 0), []
    for ticks in ([0], [1], [2, 3, 4], [7], [9, 10]):
        for tick in ticks:
            stream.add(state(tick * 0.02, tick if has_seq else None), 0)
        skipped.append(stream.take(False).skipped)
    assert skipped == [0, 0, 2, 2, 2]
    assert stream.take(False) is None


def test_time_running_backwards_is_a_reset_except_across_homing():
    stream = Stream(0.02, 0, 0)
    assert stream.add(state(5.0), 0)
    assert not stream.add(state(0.02), 0)
    stream.resume(3_000_000_000)
    assert stream.add(state(4.95), 3_000_000_000)
    assert stream.take(False).board_time_s == pytest.approx(8.0)


@pytest.mark.parametrize(
    ("commanded", "echoed", "is_stuck"),
    [
        (0.3, 0.3, False),
        (1, 0.95, False),
        (0.3, 0, False),
        (0, 0.3, True),
        (-0.3, 0.3, True),
        (0.21, 27 / 127, False),
        (0.21, 0.25, True),
    ],
)
def test_an_echo_is_stuck_only_if_no_command_explains_it(commanded, echoed, is_stuck):
    watch = EchoWatch(0.02)
    watch.commanded = commanded
    verdicts = [watch.is_stuck(echoed) for _ in range(20)]
    assert not any(verdicts[:4])
    assert verdicts[-1] == is_stuck
