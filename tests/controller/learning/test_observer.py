"""Learning from positions alone."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from controller.learning.conformance import BALANCING, LearnerConformance
from controller.learning.events import LearnerEvent
from controller.learning.observer import StateObserver
from controller.learning.quadratic.adhdp import Adhdp, Hdp
from controller.learning.quadratic.settings import AdhdpSettings
from controller.learning.quadratic.time_scale import TimeScale
from plant_adapters.events import listening
from plant_adapters.protocol import Phase, Sample
from tests.benchmarks.positions_only import Case, frozen_cost, learn, lqg_cost
from tests.in_process import armed_loop, run
from tests.position_plants import PositionPlant

POSITIONS = replace(BALANCING, channels=BALANCING.channels[:2], positions_only=True)


class TestAdhdpOnPositions(LearnerConformance):
    spec = POSITIONS

    def make_learner(self, spec, rng):
        return Adhdp(AdhdpSettings(), spec, rng)


class TestHdpOnPositions(TestAdhdpOnPositions):
    def make_learner(self, spec, rng):
        return Hdp(AdhdpSettings(), spec, rng)


def sample_of(sensed, applied=0.0):
    return Sample(0.0, 0, np.array(sensed, float), Phase.RUNNING, np.array([applied]))


def test_the_state_predicts_a_linear_plant_with_four_hidden_states():
    rng, observer = np.random.default_rng(0), StateObserver(POSITIONS, 0.0, (5.0, 7.0))
    a, b = 0.95 * np.linalg.qr(rng.normal(size=(6, 6)))[0], rng.normal(size=6)
    state, applied, steps, sensed = np.zeros(6), 0.0, [], []
    for _ in range(200):
        observer.observe(sample_of(state[:2], applied))
        steps.append(observer.step)
        sensed.append(state[:2])
        applied = rng.normal()
        state = a @ state + b * applied
    weights = np.linalg.lstsq(steps, sensed)[0]
    np.testing.assert_allclose(steps @ weights, sensed, atol=1e-8)


@pytest.mark.parametrize("wrong_ticks", [(2,), (0,), (0, 1)])
def test_a_sample_that_is_disregarded_leaves_no_trace(wrong_ticks):
    clean, misled = (StateObserver(POSITIONS, 0.04, (5.0, 7.0, 6.0)) for _ in range(2))
    for tick, sensed in enumerate([[0.1, 0.0], [0.2, 0.1], [0.2, 0.1], [0.3, 0.1]]):
        clean.observe(sample_of(sensed, 0.5))
        misled.observe(sample_of([9.0, -4.0] if tick in wrong_ticks else sensed, 0.5))
        if tick in wrong_ticks:
            misled.disregard(np.array(sensed))
    np.testing.assert_allclose(misled.state, clean.state, atol=1e-12)


@pytest.mark.parametrize(("kind", "name"), [("adhdp", "ReactionWheel"), ("hdp", "Crane")])
def test_the_frozen_cost_is_near_that_of_an_lqg_with_the_true_model(kind, name):
    loop = learn(Case(name), kind, seed=0, ticks=800)
    assert loop.progress.falls <= 1
    assert 1 < frozen_cost(Case(name), loop.learner, 3) / lqg_cost(Case(name), 3) < 1.5


def test_a_coarse_sensor_that_mostly_repeats_itself_is_learned_from(monkeypatch):
    def counted(plant):
        return np.round(plant.state[:1] / plant.scales * 50) / 50 * plant.scales

    monkeypatch.setattr(PositionPlant, "_reading", counted)
    case = Case("Hover", oversampling=3)
    learner = learn(case, "hdp", seed=2, ticks=300).learner
    assert frozen_cost(case, learner, 1) / lqg_cost(case, 1) < 5


def test_a_fine_sensor_that_sticks_teaches_nothing():
    loop, kinds = learn(Case("Oven"), "hdp", seed=0, ticks=400), []
    learner, stuck = loop.learner, loop.learner.last_step()[1][:1] * loop.plant.spec.scales
    gains = learner.actor
    with listening(lambda event: kinds.append(event.kind)):
        for _ in range(200):
            learner.observe(sample_of(stuck, 1.0))
            learner.learn()
    assert not kinds
    np.testing.assert_allclose(learner.actor, gains, atol=0.1 * abs(gains).max())


@pytest.mark.parametrize("overrides", [[], Case("ReactionWheel", oversampling=10).overrides])
def test_every_tick_updates_the_critic_and_the_actor_however_few_steps_are_admitted(overrides):
    loop, weights = armed_loop(*overrides), {}

    def has_ended():
        weights[loop.progress.total_updates] = loop.learner.critic, loop.learner.actor
        return loop.progress.total_updates >= 600

    run(loop, has_ended)
    assert loop.learner._fit.leader._stride() > 1
    for before, after in pairwise(weights.values()):
        assert not any(map(np.array_equal, before, after, strict=True))


def oversampling_after(time_scale, moved_per_tick):
    time_scale.start_trial(np.zeros(1))
    for tick in range(2000):
        if time_scale.is_timing:
            time_scale.count_step(np.array([moved_per_tick * tick]))
    return time_scale.oversampling


def test_the_time_scale_follows_the_plant_and_recovers_from_a_start_with_no_power():
    assert [oversampling_after(TimeScale(1), rate) for rate in (0.05, 0.0005)] == [1, 8]
    time_scale = TimeScale(1)
    assert oversampling_after(time_scale, 0.0) == 64
    assert [oversampling_after(time_scale, 0.1) for _ in range(7)][-1] == 1


def test_a_checkpoint_brings_its_time_scale_with_it():
    case = Case("Hover", oversampling=8)
    learned, resumed = (
        learn(case, "hdp", 0, ticks=40).learner,
        armed_loop("learner.kind=hdp", *case.overrides).learner,
    )
    assert not np.array_equal(resumed.policy().carry, learned.policy().carry)
    resumed.restore(learned.snapshot())
    assert np.array_equal(resumed.policy().carry, learned.policy().carry)


@pytest.mark.parametrize(
    ("overrides", "warnings"),
    [
        ([*Case("Hover").overrides, "plant.positions_only=false"], 1),
        (Case("Hover").overrides, 0),
        (["plant.kind=gymnasium", "plant.id=CartPole-v1", 'plant.channels=["a","b","c","d"]'], 0),
    ],
)
def test_a_run_says_when_its_channels_are_not_a_full_state(overrides, warnings):
    loop, kinds = armed_loop("learner.kind=hdp", *overrides), []
    with listening(lambda event: kinds.append(event.kind)):
        run(loop, lambda: loop.progress.total_updates > 450)
    assert kinds.count(LearnerEvent.NOT_A_FULL_STATE) == warnings
