"""The real exchange, on a made-up clock, with a board that answers its messages one by one."""

import math
import time
from collections import deque
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from plant_adapters.transport.exchange.link import Exchange, Gap
from plant_adapters.transport.exchange.timing import Timing
from tests.plant_adapters.device.boards import Board, device_for

PERIOD_S, LOST = 0.02, math.inf


class Bench:
    """It is the clock, the alarm and the carrier. `delays_s` are those of the first answers."""

    HAND_OVER_S, place, fault, is_armed = 0.0, "bench", None, True

    def __init__(self, replies, usual_s, delays_s):
        self.now_ns, self.answers_ns, self.queued = 10**9, deque(), []
        self._usual_s, self._delays_s, self._replies = usual_s, deque(delays_s), replies
        board = Board(rate_hz=0, replies=replies, has_clock=False)
        board.place = {"port": "unused"}
        wire = device_for(board).exchange.wire
        self.exchange = exchange = Exchange(wire, self, PERIOD_S, timeout_s=10, stop_moves=False)
        exchange.timing, exchange.is_armed, exchange._alarm = Timing(usual_s, None), True, self

    async def wait_until(self, due_ns, source):
        self.now_ns = max(self.now_ns, min([due_ns, *self.answers_ns]))
        while self.answers_ns and self.answers_ns[0] <= self.now_ns:
            self.answers_ns.popleft()
            self.exchange.contact._hear(None, b"X 0 1\n", self.now_ns)

    def send(self, packets):
        if not packets:
            return
        self.queued.append(len(self.answers_ns))
        if self._replies or packets[0].data == b"?\n":
            delay_s = self._delays_s.popleft() if self._delays_s else self._usual_s
            if delay_s != LOST:
                self.answers_ns.append(max([self.now_ns, *self.answers_ns]) + round(delay_s * 1e9))

    drive = send

    def play(self, ticks):
        """Drives on every tick and gap, as a device in a trial does."""
        outcomes = []
        with patch.object(time, "monotonic_ns", lambda: self.now_ns):
            self.exchange._pace = self.exchange._pace or self.exchange._new_pace()
            for _ in range(ticks):
                with pytest.raises(StopIteration) as done:
                    self.exchange.read().send(None)
                outcomes.append(done.value.value)
                self.exchange.drive([0.1])
        return outcomes


def count_unsound(ticks):
    return sum(isinstance(tick, Gap) or bool(tick.skipped or tick.is_uneven) for tick in ticks)


@settings(max_examples=30)
@given(
    replies=st.booleans(),
    usual_s=st.sampled_from([0.002, 0.008, 0.015, 0.0195, 0.0205]),
    delays_s=st.lists(st.sampled_from([0.02, 0.02, 0.042, 0.05, 0.062, 0.09, LOST]), max_size=12),
)
@example(replies=True, usual_s=0.0205, delays_s=[0.02, 0.05, 0.05, 0.05])
@example(replies=False, usual_s=0.0205, delays_s=[0.02, 0.05])
def test_after_late_and_lost_answers_no_message_waits_in_the_board(replies, usual_s, delays_s):
    bench = Bench(replies, usual_s, delays_s)
    bench.play(170)
    bench.queued.clear()
    assert count_unsound(bench.play(20)) == 0
    assert len(bench.queued) >= 20
    assert not any(bench.queued)


@pytest.mark.parametrize("replies", [False, True])
def test_one_late_answer_is_made_good_at_once(replies):
    bench = Bench(replies, 0.0205, [0.0205, 0.0205, 0.05])
    bench.play(6)
    bench.queued.clear()
    assert count_unsound(bench.play(120)) == 0
    assert not any(bench.queued)
