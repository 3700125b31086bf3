from dataclasses import replace

import numpy as np
import pytest

from controller.lab.evaluate import score_one_start
from controller.learning.conformance import BALANCING, GAME, LearnerConformance
from controller.learning.liu_zhang.learner import PaperAdhdp, PaperSettings
from controller.learning.liu_zhang.network import traingdx
from controller.learning.lqr import Lqr, LqrSettings
from controller.learning.observer import CONSTANT, StateObserver
from controller.learning.quadratic.adhdp import Adhdp, Hdp
from controller.learning.quadratic.settings import AdhdpSettings
from controller.runtime.records import Listener
from plant_adapters.errors import InputError
from plant_adapters.linear_model import LinearModel
from plant_adapters.protocol import Action, Phase, Sample
from tests.in_process import armed_loop, balances, run

TWO_ACTIONS = replace(BALANCING, actions=(Action("left"), Action("right")))


class TestAdhdp(LearnerConformance):
    def make_learner(self, spec, rng):
        return Adhdp(AdhdpSettings(), spec, rng)


class TestAdhdpWithTwoActions(TestAdhdp):
    spec = TWO_ACTIONS


class TestHdp(LearnerConformance):
    def make_learner(self, spec, rng):
        return Hdp(AdhdpSettings(), spec, rng)


class TestHdpWithTwoActions(TestHdp):
    spec = TWO_ACTIONS


class TestPaper(LearnerConformance):
    def make_learner(self, spec, rng):
        return PaperAdhdp(PaperSettings(), spec, rng)


class TestPaperWithTwoActions(TestPaper):
    spec = TWO_ACTIONS


class TestLqr(LearnerConformance):
    has_weights = False

    def make_learner(self, spec, rng):
        learner, model = Lqr(LqrSettings(), spec, rng), LinearModel(-np.eye(4), np.ones(4))
        learner.use_model(lambda: model)
        return learner


@pytest.mark.parametrize(
    "override",
    ["loop.rate_hz=50", "loop.rate_hz=25", "loop.rate_hz=200", "plant.force=continuous"],
)
def test_adhdp_balances_after_few_falls_and_its_frozen_policy_holds(override):
    loop = armed_loop(override)
    assert balances(loop, 40)
    assert loop.progress.falls <= 3
    assert score_one_start(armed_loop(override, seed=1).plant, loop.learner, 60).held


def test_adhdp_changes_both_networks_on_every_tick():
    loop, seen = armed_loop(), set()

    class Watcher(Listener):
        def on_tick(self, tick):
            seen.update((loop.learner.critic.tobytes(), loop.learner.actor.tobytes()))

    loop.listeners.append(Watcher())
    run(loop, lambda: loop.progress.ticks == 500)
    assert len(seen) >= 2 * loop.progress.total_updates > 900


def test_the_papers_learner_learns_to_balance():
    # Its falls vary widely with the seed and with rounding, so any of a few may show it.
    loops = (armed_loop("learner.kind=adhdp-paper", seed=seed) for seed in range(8))
    assert any(balances(loop, 30, most_s=150) and loop.progress.falls for loop in loops)


def test_lqr_balances_the_papers_plant_with_no_fall():
    loop = armed_loop("learner.kind=lqr")
    assert balances(loop, 30)
    assert loop.progress.falls == 0


@pytest.mark.parametrize("network", ["critic", "actor"])
def test_the_papers_gradients_match_finite_differences(network):
    rng = np.random.default_rng(0)
    learner = PaperAdhdp(PaperSettings(), TWO_ACTIONS, rng)
    steps, weights = rng.normal(size=(3, 6)), getattr(learner, network)

    def loss(weights):
        if network == "critic":
            return learner.critic_loss(weights, steps, 0.3)
        return learner.actor_loss(weights, steps[:, :4])

    nudges = 1e-6 * np.eye(len(weights))
    numeric = [(loss(weights + nudge)[0] - loss(weights - nudge)[0]) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(loss(weights)[1], numeric, atol=1e-8)


def test_traingdx_recovers_from_a_rate_that_is_far_too_high():
    found = traingdx(lambda w: (float(w @ w), 2 * w), np.ones(2), epochs=200, rate=50.0)
    assert abs(found).max() < 1e-2


def test_the_papers_learner_refuses_a_game():
    with pytest.raises(InputError, match="only from falls"):
        PaperAdhdp(PaperSettings(), GAME, np.random.default_rng(0))


def test_history_holds_the_last_actions_and_starts_each_trial_empty():
    observer = StateObserver(BALANCING, 0.04)
    for applied in (9.0, 0.1, 0.2, 0.3):
        observer.observe(Sample(0, 0, np.ones(4), Phase.RUNNING, np.array([applied])))
    assert observer.state.tolist() == [1, 1, 1, 1, 0.3, 0.2, CONSTANT]
    assert observer.step.tolist() == [0.3, 1, 1, 1, 1, 0.2, 0.1, CONSTANT]
    observer.start_trial()
    observer.observe(Sample(0, 0, np.ones(4), Phase.RUNNING, np.ones(1)))
    assert observer.state.tolist() == [1, 1, 1, 1, 0, 0, CONSTANT]


@pytest.mark.parametrize("rate_hz", [50, 100, 1000])
def test_history_does_not_grow_with_the_rate(rate_hz):
    assert StateObserver(replace(BALANCING, period_s=1 / rate_hz), 0.04).size == 7
