"""When ticks fall due and what times they get, on a made-up clock."""

import itertools

import numpy as np
import pytest

from plant_adapters.transport.exchange.contact import Heard
from plant_adapters.transport.exchange.pace import Asked, Streamed
from plant_adapters.transport.wire.reader import Reading

PERIOD_S = 0.02


def heard(sampled_s, arrived_s, number, has_clock=False, spoiled=0, asked_ns=None):
    """Its one value is the true time of its sampling."""
    reading = Reading((sampled_s,), sampled_s if has_clock else None, {})
    return Heard(reading, round(arrived_s * 1e9), asked_ns, number, spoiled)


def ticks_of(states, board_period_s):
    pace = Streamed(PERIOD_S, board_period_s, 0)
    # Of those that arrive together, only the newest is offered.
    newest = {state.arrived_ns: state for state in states}.values()
    return [tick for state in newest if (tick := pace.take(state, state.arrived_ns))]


@pytest.mark.parametrize("has_clock", [True, False])
@pytest.mark.parametrize("board_hz", [50, 60, 75, 100, 120, 333, 1000])
def test_any_faster_stream_gives_values_a_period_apart(board_hz, has_clock):
    states = [heard(n / board_hz, n / board_hz + 0.001, n, has_clock) for n in range(2 * board_hz)]
    ticks = ticks_of(states, 1 / board_hz)
    assert np.diff([tick.value(0) for tick in ticks]) == pytest.approx(PERIOD_S, abs=1e-6)
    assert np.diff([tick.time_s for tick in ticks]) == pytest.approx(PERIOD_S, abs=1e-6)
    assert not any(tick.skipped or tick.is_uneven for tick in ticks)


@pytest.mark.parametrize("drift", [-0.014, 0, 0.014])
def test_batching_and_drift_hardly_show_in_the_times_of_a_stream_with_no_clock(drift):
    sampled_s = np.arange(1000) * PERIOD_S * (1 + drift)
    arrived_s = np.ceil(sampled_s / 0.016 + 0.1) * 0.016
    ticks = ticks_of(map(heard, sampled_s, arrived_s, itertools.count()), PERIOD_S)[20:]
    assert len(ticks) == 980
    assert not any(tick.skipped for tick in ticks)
    assert np.ptp(arrived_s - sampled_s) > 0.011
    assert np.ptp([tick.time_s - tick.values[0] for tick in ticks]) < 0.008


@pytest.mark.parametrize(
    ("lost", "leaves_a_trace"), [(1, True), (1, False), (2, False), (3, False), (40, False)]
)
def test_a_step_across_lost_states_is_never_a_training_pair(lost, leaves_a_trace):
    kept = [n for n in range(100) if not 30 <= n < 30 + lost]
    states = [
        heard(n * PERIOD_S, n * PERIOD_S + 0.002, count, spoiled=leaves_a_trace and n > 30)
        for count, n in enumerate(kept)
    ]
    ticks = ticks_of(states, PERIOD_S)
    assert ticks[30].skipped or ticks[30].is_uneven
    assert sum(tick.skipped for tick in ticks) == lost
    assert ticks[-1].time_s - ticks[0].time_s == pytest.approx(99 * PERIOD_S)
    assert not ticks[-1].is_uneven


class Answerer:
    asked_ns = None

    def __init__(self):
        self.now_ns, self.questions_ns = 0, []

    def ask(self, may_queue):
        self.asked_ns = self.now_ns
        self.questions_ns.append(self.now_ns)


def test_polls_keep_the_beat_and_a_stall_is_skipped_not_caught_up_or_blamed_on_the_board():
    pace, board, ticks = Asked(PERIOD_S, 0.001, False, 0), Answerer(), []
    for number in range(10):
        board.now_ns = pace.waiting_since_ns + 300_000 + 500_000_000 * (number == 5)
        pace.advance(board, board.now_ns)
        assert pace.waiting_since_ns == board.now_ns
        answer = heard(0, board.now_ns / 1e9 + 0.001, number, asked_ns=board.asked_ns)
        board.asked_ns = None
        ticks.append(pace.take(answer, answer.arrived_ns))
    gaps_ms = np.diff(board.questions_ns) / 1e6
    assert gaps_ms[:4].tolist() + gaps_ms[6:].tolist() == [20] * 7
    assert gaps_ms[5] >= 15
    assert [tick.skipped for tick in ticks] == [0] * 5 + [25] + [0] * 4
