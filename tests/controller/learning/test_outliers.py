"""Wild samples and knocks cost nothing that was learned, and little exploration."""

from dataclasses import replace

import numpy as np
import pytest

from controller.learning.events import LearnerEvent
from controller.learning.protocol import UnusableStateError
from controller.learning.quadratic.settings import AdhdpSettings
from plant_adapters.events import listening
from tests.controller.learning.test_adapting import NoiseLog
from tests.in_process import armed_loop, balances, run
from tests.wild_samples import Corruption, corrupt


@pytest.fixture
def events():
    kinds = []
    with listening(lambda event: event.topic == "learner" and kinds.append(event.kind)):
        yield kinds


@pytest.mark.parametrize("step", [3, 30, 150])
def test_one_spike_in_a_young_fit_is_left_out(step, events):
    loop = armed_loop()
    corrupt(loop.learner, loop.plant.spec, Corruption("spike", 0, burst_at=step, burst_s=0.02))
    assert balances(loop, 8)
    assert loop.progress.falls == 0
    assert events == [LearnerEvent.OUTLIERS]


@pytest.mark.parametrize("kind", ["spike", "in range", "huge", "stuck", "shifted"])
def test_a_burst_leaves_the_gains_as_they_were(kind):
    loop, seen = armed_loop("plant.force=continuous"), {}
    corrupt(loop.learner, loop.plant.spec, Corruption(kind, 0, burst_at=400))

    def is_over():
        seen[loop.progress.ticks] = loop.learner.actor
        return loop.progress.ticks == 550

    run(loop, is_over)
    assert loop.progress.falls <= 1
    np.testing.assert_allclose(seen[550], seen[400], atol=0.05 * abs(seen[400]).max())


def test_a_plant_that_really_jumps_by_several_scales_is_learned():
    loop = armed_loop()
    spec = loop.plant.spec
    channels = (*spec.channels[:3], replace(spec.channels[3], scale=0.1, weight=0.15 / 400))
    loop.learner.__init__(
        AdhdpSettings(), replace(spec, channels=channels), np.random.default_rng(0)
    )
    assert balances(loop, 8)
    assert loop.progress.falls <= 2


def test_a_kick_is_an_event_and_brings_back_little_exploration(events):
    loop = armed_loop("plant.force=continuous")
    noise = NoiseLog(loop)

    def is_over():
        if loop.progress.ticks == 1250:
            state = loop.plant._state
            loop.plant._state = state._replace(theta_dot=state.theta_dot + 0.5)
        return loop.progress.ticks == 1500

    run(loop, is_over)
    assert loop.progress.falls == 0
    assert events[-1] is LearnerEvent.UPSET
    assert noise.rms(25, 30) < 0.02


@pytest.mark.parametrize(
    ("name", "value"), [("fit.proven.regression.sums", -1), ("fit.proven.checked_steps", -1)]
)
def test_state_that_no_learning_could_give_is_refused(name, value):
    learner = armed_loop().learner
    good = learner.snapshot()
    with pytest.raises(UnusableStateError):
        learner.restore(good | {name: np.full_like(good[name], value)})
    np.testing.assert_equal(learner.snapshot(), good)
