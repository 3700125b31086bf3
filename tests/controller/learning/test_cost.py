"""Only the ratios of the cost's weights matter."""

import numpy as np
import pytest

from controller.learning.conformance import BALANCING
from controller.learning.quadratic.adhdp import Adhdp
from controller.learning.quadratic.settings import AdhdpSettings
from plant_adapters.protocol import Phase, Sample
from tests.benchmarks.robustness import OWN_WEIGHTS, scaled
from tests.in_process import armed_loop, balances


@pytest.mark.parametrize("kind", ["adhdp", "hdp"])
def test_scaling_every_weight_changes_no_gain(kind):
    gains = []
    for factor in (1, 0.001, 1000):
        loop = armed_loop(f"learner.kind={kind}", *scaled(OWN_WEIGHTS | {"x": 5}, factor))
        assert balances(loop, 4)
        gains.append(loop.learner.actor)
    np.testing.assert_allclose(gains[1:], [gains[0]] * 2, rtol=1e-6)


def test_a_heavy_weight_on_position_balances_with_the_right_sign():
    loop = armed_loop("learner.weights={x=50}", seed=1)
    assert balances(loop, 30)
    assert loop.progress.falls <= 1
    assert (loop.learner.actor[0, :4] > 0).all()


@pytest.mark.parametrize(
    ("settings", "jerk", "past"),
    [
        ({}, 0.1, 0.02),
        ({"weights": {"a": 5.0}}, 0.2, 0.04),
        ({"weights": {"a": 5.0}, "jerk_weight": 0.7, "past_action_weight": 0.0}, 0.7, 0.0),
    ],
)
def test_the_utility_is_the_manuals(settings, jerk, past):
    learner = Adhdp(AdhdpSettings(**settings), BALANCING, np.random.default_rng(0))
    for applied in (0.0, 0.2, 0.5):
        learner.observe(Sample(0, 0, np.array([0, 0, 0, 0.1]), Phase.RUNNING, np.array([applied])))
    rate = 0.1**2 + 0.03 * 0.5**2 + jerk * (0.5 - 0.2) ** 2 + past * (0.5**2 + 0.2**2)
    assert learner.appraise().utility == pytest.approx(rate * BALANCING.period_s)
