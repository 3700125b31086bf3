from dataclasses import replace

import numpy as np
import pytest

from controller.lab.evaluate import probe_gains
from controller.learning.conformance import BALANCING, GAME, LearnerConformance
from controller.learning.events import LearnerEvent
from controller.learning.harmon import learner as advantage
from controller.storage.checkpoint_file import About, Fit
from controller.storage.checkpointer import Checkpointer
from controller.storage.checkpoints import CheckpointSettings, CheckpointStore
from plant_adapters.errors import InputError
from plant_adapters.events import listening
from plant_adapters.protocol import Action, Phase, Sample
from plant_adapters.pursuit.score import score_players
from sim.pursuit_match import Scenario
from tests.in_process import run
from tests.pursuit_in_process import DT_S, game_loop


class TestResidualAdvantage(LearnerConformance):
    spec, kind = GAME, advantage.RESIDUAL_ADVANTAGE

    def make_learner(self, spec, rng):
        return self.kind.build(self.kind.settings(learning_rate=1e-4, updates=2), spec, rng)

    @pytest.mark.parametrize(
        "spec",
        [
            BALANCING,
            replace(GAME, history_s=0.04),
            replace(GAME, actions=(Action("push", bang_bang=True),)),
        ],
    )
    def test_a_plant_that_it_cannot_control_is_refused(self, spec):
        with pytest.raises(InputError, match="cannot control"):
            self.make_learner(spec, np.random.default_rng(0))


class TestAdvantage(TestResidualAdvantage):
    kind = advantage.ADVANTAGE


class TestResidualQ(TestResidualAdvantage):
    kind = advantage.RESIDUAL_Q


class TestQ(TestResidualAdvantage):
    kind = advantage.Q

    @pytest.fixture(autouse=True)
    def _fits_from_the_start(self, monkeypatch):
        monkeypatch.setattr(advantage, "FITTED_WARM_UP_STEPS", advantage.WARM_UP_STEPS)


@pytest.mark.parametrize("scenario", [Scenario(), Scenario(pursuer="optimal", drag_per_s=0.5)])
def test_q_learns_at_its_defaults(scenario):
    loop = game_loop(advantage.Q, 1, scenario)
    run(loop, lambda: False, most_s=42)
    gains = probe_gains(loop.learner, loop.plant.spec)
    assert max(score.error for score in score_players(gains, scenario, DT_S, 0.9).values()) < 0.05
    assert loop.progress.recoveries == 0


def test_gradient_steps_of_q_have_the_defaults_of_the_other_gradient_rules():
    settings = advantage.Q.settings(step="gradient", updates=3).model_dump(exclude={"step"})
    assert settings == advantage.RESIDUAL_Q.settings(updates=3).model_dump()


@pytest.mark.parametrize(
    ("kind", "keys", "warnings"),
    [
        (advantage.ADVANTAGE, {}, 1),
        (advantage.Q, {"step": "gradient"}, 1),
        (advantage.Q, {}, 0),
        (advantage.RESIDUAL_ADVANTAGE, {}, 0),
        (advantage.RESIDUAL_Q, {}, 0),
    ],
)
def test_a_method_that_diverges_says_so_once_as_it_starts(kind, keys, warnings):
    events = []
    with listening(events.append):
        run(game_loop(kind, **keys), lambda: False, most_s=0.2)
    assert [event.kind for event in events].count(LearnerEvent.KNOWN_TO_DIVERGE) == warnings


@pytest.mark.parametrize("scenario", [Scenario(), Scenario(pursuer="optimal")])
def test_residual_advantage_learns_through_the_loop(scenario):
    loop = game_loop(advantage.RESIDUAL_ADVANTAGE, 1, scenario)
    run(loop, lambda: False, most_s=160)
    gains = probe_gains(loop.learner, loop.plant.spec)
    assert max(score.error for score in score_players(gains, scenario, DT_S, 0.9).values()) < 0.1


@pytest.mark.parametrize(("size", "cost"), [(1e6, 2e12 * DT_S), (1e200, np.inf)])
def test_a_step_far_from_the_origin_does_no_harm(size, cost):
    loop = game_loop(advantage.RESIDUAL_ADVANTAGE)
    run(loop, lambda: False, most_s=3)
    learner = loop.learner
    learner.start_trial()
    for _ in range(2):
        learner.observe(
            Sample(0, 0, np.array([size, size, 0, 0]), Phase.RUNNING, np.zeros(4), cost)
        )
    for _ in range(50):
        learner.appraise()
        learner.learn()
    assert np.isfinite(learner.weights).all()


def run_with_checkpoints(loop, series, seconds):
    about = {"adhdp_version": "0", "saved_at": "", "config": {}}
    fit = Fit.of("any", loop.plant.spec)

    def describe(total_updates, balanced_s):
        return About(fit=fit, total_updates=total_updates, balanced_s=balanced_s, **about)

    settings, reserve = CheckpointSettings(interval_s=1000), series.folder / "reserve"
    checkpointer = Checkpointer(loop, series, settings, describe, None, reserve)
    loop.listeners.append(checkpointer)
    run(loop, lambda: False, seconds)
    checkpointer.close()
    return checkpointer.problem


@pytest.mark.parametrize(
    ("kind", "rate"),
    [
        (advantage.RESIDUAL_ADVANTAGE, 1.0),
        (advantage.ADVANTAGE, 0.005),
        (advantage.RESIDUAL_Q, 1.0),
        (advantage.Q, 0.1),
    ],
)
def test_divergence_faults_the_loop_and_leaves_the_good_checkpoint(tmp_path, caplog, kind, rate):
    store = CheckpointStore(tmp_path, "pursuit", "any", owned=True)
    keys = {"step": "gradient"} if kind is advantage.Q else {}
    series, good = store.new_series(), game_loop(kind, learning_rate=1e-5, **keys)
    assert run_with_checkpoints(good, series, 3) is None

    wild = game_loop(kind, learning_rate=rate, **keys)
    wild.learner.restore(good.learner.snapshot())
    assert run_with_checkpoints(wild, series, 100) is None
    assert "keep going non-finite" in wild.supervisor.fault
    assert caplog.text.count("has diverged: a weight passed 200") == wild.progress.recoveries

    _, resumed = store.find(Fit.of("any", good.plant.spec), wild.learner)
    assert np.array_equal(resumed.arrays["weights"], good.learner.weights)


def test_a_large_weight_counts_as_diverged_long_before_it_overflows():
    loop = game_loop(advantage.RESIDUAL_Q, learning_rate=1e-9)
    loop.learner.weights[0, 20] = 201
    run(loop, lambda: False, most_s=10)
    assert "keep going non-finite" in loop.supervisor.fault
    assert loop.learner.weights[0, 20] == 201
