"""The parser and the sequencing, with no broker."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plant_adapters.pursuit.delivery import Delivery
from plant_adapters.pursuit.messages import Drop, State, action_message, parse_state
from plant_adapters.pursuit.sequence import Sequence
from sim.pursuit_match import Match, Scenario
from tests.mqtt_parts import state_message

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
GOLDEN_STATE = (
    b'{"episode": 3, "seq": 41, "dt": 0.02, "x": [1, 2, 3, 4, 5, 6, 7, 0.30000000000000004], '
    b'"u": [1, 2, 3, 4], "cost": 0.031, "done": false}'
)
GOLDEN_ACTION = b'{"episode": 3, "seq": 41, "u": [0.30000000000000004, -1e-300, 0.0, 4.0]}'
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=9),
    max_leaves=10,
)


def parsed(seq, episode=0, **changes):
    return parse_state(json.dumps(state_message(seq, episode, **changes)).encode())


def test_golden_messages_keep_full_precision():
    state = parse_state(GOLDEN_STATE)
    assert state.x[-1] == 0.1 + 0.2
    assert action_message(state, np.array([0.1 + 0.2, -1e-300, 0, 4])) == GOLDEN_ACTION


def test_the_simulator_and_the_adapter_understand_each_other():
    match, action = Match(Scenario(), 0.02, seed=0), np.random.default_rng(0).normal(size=4)
    match.offer(action_message(parse_state(match.state), action))
    match.advance()
    assert parse_state(match.state).u == action.tolist()


@pytest.mark.parametrize(
    ("changes", "drop"),
    [
        ({"cost": math.nan}, Drop.NOT_FINITE),
        ({"x": [math.inf] * 8}, Drop.NOT_FINITE),
        ({"x": [1e200] * 8}, Drop.MALFORMED),
        ({"x": [0] * 7}, Drop.MALFORMED),
        ({"x": ["1"] * 8}, Drop.MALFORMED),
        ({"u": None}, Drop.MALFORMED),
        ({"dt": 0}, Drop.MALFORMED),
        ({"done": 0}, Drop.MALFORMED),
        ({"note": "a" * 5000}, Drop.OVERSIZED),
    ],
)
def test_unsound_states_are_dropped_with_their_reason(changes, drop):
    assert parsed(1, **changes) is drop


@seeded
@given(st.sampled_from(list(state_message(1))), json_values)
def test_any_value_of_any_key_gives_a_sound_state_or_a_drop(key, value):
    state = parse_state(json.dumps(state_message(1) | {key: value}).encode())
    if not isinstance(state, Drop):
        assert (len(state.x), len(state.u)) == (8, 4)
        assert np.isfinite(np.array([*state.x, *state.u, state.cost, 1 / state.dt]) ** 4).all()


@seeded
@given(st.integers(0, len(GOLDEN_STATE)), st.integers(0, 9), st.binary(max_size=5))
def test_damaged_bytes_never_raise(at, cut, junk):
    damaged = GOLDEN_STATE[:at] + junk + GOLDEN_STATE[at + cut :]
    assert isinstance(parse_state(damaged), State | Drop)


@seeded
@given(st.lists(st.tuples(st.integers(0, 11), st.booleans()), max_size=40))
def test_shuffled_states_are_taken_in_order_with_their_true_distance(deliveries):
    sequence, taken = Sequence(0.02), []
    for number, is_taken in deliveries:
        sequence.offer(parsed(number % 6, episode=number // 6), now_s=0.0)
        if is_taken and (arrival := sequence.take()):
            state, last = arrival.state, taken[-1] if taken else None
            assert last is None or state.position > last.position
            same_episode = last is not None and last.episode == state.episode
            assert arrival.steps == (state.seq - last.seq if same_episode else None)
            taken.append(state)
    assert len(taken) + sequence.has_news + sum(sequence.dropped.values()) == len(deliveries)


@seeded
@given(st.integers(0, 6), st.integers(0, 6), st.sampled_from([0.0, 0.1, 1.0]))
def test_a_restart_is_followed_and_never_makes_a_pair(old_seq, first_heard, pause_s):
    sequence = Sequence(0.02)
    sequence.offer(parsed(old_seq, x=[9.0] * 8), now_s=0.0)
    sequence.take()
    arrivals = []
    for seq in range(min(first_heard, old_seq), 12):
        sequence.offer(parsed(seq), now_s=pause_s + 0.02 * seq)
        arrivals += filter(None, [sequence.take()])
    assert arrivals[0].steps is None or arrivals[0].is_doubtful
    assert arrivals[-1][1:] == (1, False)


def test_one_state_from_the_far_future_does_not_shut_out_the_rest():
    sequence = Sequence(0.02)
    sequence.offer(parsed(1, episode=10**15), now_s=0.0)
    for seq in range(1, 20):
        sequence.offer(parsed(seq), now_s=0.02 * seq)
    assert sequence.take().state.position == (0, 19)


@pytest.mark.parametrize(
    ("sent", "applied", "has_failed"),
    [
        ([0.1, 0.2, 0.3, 0.4], [0, 0, 0, 0], True),
        ([0, 0, 0.3, 0.4], [0, 0, 0, 0], True),
        ([0.1, 0.2, 0.3, 0.4], [0.7, 0.7, 0, 0], True),
        ([0.1, 0.2, 0.3, 0.4], [0, 0, *np.float32([0.3, 0.4]).tolist()], False),
        ([2, 3, 4, 5], [1, 1, 1, 1], False),
        ([0, 0, 0, 0], [0, 0, 0, 0], False),
    ],
)
def test_actions_count_as_lost_only_when_a_player_coasts(sent, applied, has_failed):
    delivery = Delivery(patience_steps=150)
    for _ in range(10):
        delivery.compare(sent, applied)
    assert delivery.has_failed == has_failed


def test_once_actions_have_arrived_only_a_long_loss_is_a_failure_and_it_passes():
    delivery, sent, failed = Delivery(patience_steps=150), [1.0] * 4, []
    for applied in [sent, *[[0] * 4] * 150, sent]:
        delivery.compare(sent, applied)
        failed.append(delivery.has_failed)
    assert failed == [False] * 150 + [True, False]
