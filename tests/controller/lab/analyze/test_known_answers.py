"""The parts of the analysis, on systems whose figures follow from theory."""

import math

import numpy as np
import pytest
from scipy.linalg import block_diag

from controller.lab.analyze.cost import DITHER, steady_costs
from controller.lab.analyze.differences import find_differences
from controller.lab.analyze.gains import gains_of
from controller.lab.analyze.margins import margins_of
from controller.lab.analyze.steps import Step
from controller.lab.analyze.systems import System
from controller.learning.policy import Layer, Policy, StageCost
from controller.storage.telemetry_records import StoredPolicy
from plant_adapters.protocol import Channel


def first_order(pole, gain):
    return System(*(np.array([[value]]) for value in (pole, 1.0, gain, 0.0)))


def step_of(progress, has_failed=False):
    time_s = np.arange(len(progress)) * 0.01
    return Step(Channel("x", "m", 1), 5, 1, 3, time_s, progress, has_failed).figures()


def test_an_integrators_margins():
    crossover = 2 * math.asin(0.25)
    phase = math.pi / 2 - crossover / 2
    expected = (0, 4, math.degrees(phase), 0.1 * phase / crossover, crossover / 0.1)
    assert margins_of(first_order(1, 0.5), 0.1) == pytest.approx(expected, rel=1e-3)


def test_an_unstable_pole_has_a_lowest_gain_and_the_weaker_of_two_loops_decides():
    both = System(*map(block_diag, first_order(1.1, 0.4), first_order(1, 0.8), strict=False))
    margins = margins_of(both, 1)
    assert margins[:2] == pytest.approx((0.25, 2.5), rel=1e-3)
    assert margins.delay_s == pytest.approx(margins_of(first_order(1, 0.8), 1).delay_s, rel=1e-3)
    assert margins_of(first_order(1.1, 0.05), 1) is None
    assert margins_of(first_order(0.5, 0.1), 1).phase_deg == math.inf


def test_a_second_order_step():
    time_s, damped = np.arange(2000) * 0.01, math.sqrt(0.75)
    response = 1 - np.exp(-time_s) * np.sin(2 * damped * time_s + math.pi / 3) / damped
    figures = step_of(response * 1.01)
    assert figures["overshoot_percent"] == pytest.approx(101 * 1.16303 - 100, abs=0.01)
    assert figures["standing_error"] == pytest.approx(0.02, abs=1e-5)
    figures = step_of(response)
    assert figures["rise_time_s"] == pytest.approx(1.638 / 2, abs=0.02)
    assert figures["settling_time_s"] == pytest.approx(5.29 / 2, abs=0.02)


def test_a_step_that_is_cut_short_or_stands_off_does_not_settle():
    rising = 1 - np.exp(-np.arange(1000) * 0.01)
    unknown = ("rise_time_s", "overshoot_percent", "settling_time_s", "standing_error")
    assert [step_of(rising[:150])[key] for key in unknown] == [None] * 4
    assert step_of(rising, has_failed=True)["settling_time_s"] is None
    short = step_of(0.8 * rising)
    assert (short["settling_time_s"], round(short["standing_error"], 2)) == (None, -0.4)


def test_a_difference_in_the_policy_is_a_gain_on_the_rate():
    # The memory is y and the y before, and the command is 2 y + 3 (y - y before).
    carry = np.array([[0, 0, 0], [0, 1.0, 0]])
    policy = Policy(np.zeros(2), carry, np.eye(2, 1), (Layer(np.array([[5.0, -3.0]])),))
    gains = gains_of(StoredPolicy(0, 0, 0, policy, None), period_s=0.1)
    assert [part.item() for part in gains] == pytest.approx([2, 0.3, 0])


def test_the_costs_of_a_random_walk():
    # y′ = y + u + w, at the cost u² + y′², whose Riccati equation gives the golden ratio.
    walk = System(np.eye(1), np.ones((1, 2)), np.eye(1), np.array([[0.0, 1.0]]))
    deadbeat = Policy(np.zeros(1), np.zeros((1, 2)), np.eye(1), (Layer(-np.eye(1)),))
    own, best = steady_costs(walk, deadbeat, StageCost(np.diag([1.0, 0]), np.eye(1)))
    assert (own, best) == pytest.approx((2, (1 + math.sqrt(5)) / 2), abs=5 * DITHER**2)


def test_a_smoothed_difference_is_found_and_a_measured_rate_is_not():
    rate = np.random.default_rng(0).normal(size=500).cumsum()
    position = np.append(0, (rate[1:] + rate[:-1]).cumsum() * 0.01)
    smoothed = np.zeros(500)
    for tick in range(1, 500):
        smoothed[tick] = 0.6 * smoothed[tick - 1] + 20 * (position[tick] - position[tick - 1])
    found = find_differences(np.column_stack((position, rate, smoothed)), 0.02)
    assert found == {2: pytest.approx((0, 1, 0.6, 20))}
