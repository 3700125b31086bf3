"""A fit with many inputs, which updates its inverse."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from controller.learning.conformance import BALANCING
from controller.learning.quadratic.adhdp import Adhdp
from controller.learning.quadratic.least_squares import LeastSquares, RecursiveLeastSquares
from controller.learning.quadratic.settings import AdhdpSettings
from controller.storage.checkpoint_file import read_checkpoint
from plant_adapters.errors import InputError
from plant_adapters.protocol import Channel

# Format 2's adhdp after 150 steps of a random linear plant with 9 channels.
WIDE_FORMAT_2 = Path(__file__).with_name("wide_format_2.npz")


def learner_for(channels, **spec):
    channels = tuple(Channel(f"y{index}", "", 1.0) for index in range(channels))
    spec = replace(BALANCING, channels=channels, **spec)
    return Adhdp(AdhdpSettings(), spec, np.random.default_rng(0))


def test_updating_gives_what_inverting_does():
    rng = np.random.default_rng(0)
    ridge = rng.uniform(1e-8, 1e-6, 30)
    direct, recursive = LeastSquares(ridge, 4, 0.02), RecursiveLeastSquares(ridge, 4, 0.02)
    for batch, rows in enumerate(rng.normal(size=(200, 6, 34)) * np.logspace(0, -2, 34)):
        for fit in (direct, recursive):
            fit.include(rows)
            fit.reweigh(0.4 if batch == 100 else 1.0)
            fit.solve()
    np.testing.assert_allclose(recursive.weights, direct.weights, atol=1e-4)
    assert recursive.leverage(rows[0]) == pytest.approx(direct.leverage(rows[0]), rel=1e-3)


def test_snapshots_share_the_solution_and_no_later_update_reaches_them():
    rng, fit = np.random.default_rng(0), RecursiveLeastSquares(np.full(200, 0.5), 3, 0.02)
    taken = []
    for tick in range(60):
        fit.prepare()
        if tick < 5 or tick % 18 == 0:  # At first more quickly than spares are made.
            shared = fit.snapshot()["solution"]
            assert shared is fit.snapshot()["solution"]
            taken.append((shared, shared.copy()))
        fit.include(rng.normal(size=(2, 203)))
        fit.reweigh(0.9)
        assert not np.array_equal(fit._solution, taken[-1][1])
    assert all(np.array_equal(*pair) for pair in taken)


def test_forgetting_leaves_no_input_less_certain_than_the_ridge():
    fit = RecursiveLeastSquares(np.full(2, 0.5), 1, 0.02)
    for _ in range(50):
        fit.reweigh(0.4)
    fit.solve()
    assert fit.leverage(np.array([1.0, 0.0, 0.0])) == pytest.approx(2.0)


@pytest.mark.parametrize(
    ("channels", "positions_only", "inputs"),
    [(36, False, 40), (4, True, 23), (8, True, 30), (17, True, 39)],
)
def test_up_to_40_inputs_are_taken_with_the_filters_that_fit(channels, positions_only, inputs):
    assert len(learner_for(channels, positions_only=positions_only).critic) == inputs


def test_more_inputs_are_refused():
    with pytest.raises(InputError, match=r"at most 40 inputs.* come to 41"):
        learner_for(37)


def test_a_wide_fit_of_format_2_keeps_its_answer():
    learner, arrays = learner_for(9), read_checkpoint(WIDE_FORMAT_2).arrays
    assert {k: a.shape for k, a in arrays.items()} == {
        k: a.shape for k, a in learner.snapshot().items()
    }
    learner.restore(arrays)
    learner.actor = np.zeros_like(learner.actor)
    list(learner.retune(AdhdpSettings(), ()))
    np.testing.assert_allclose(learner.actor, arrays["actor"], atol=0.02)
