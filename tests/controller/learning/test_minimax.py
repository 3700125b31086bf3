import numpy as np
import pytest

from controller.learning.conformance import GAME, LearnerConformance
from controller.learning.protocol import UnusableStateError
from controller.learning.quadratic.kinds import HDP, KIND
from plant_adapters.errors import InputError
from plant_adapters.protocol import Phase, Sample
from plant_adapters.pursuit.spec import pursuit_spec
from sim.pursuit import Game, relative
from tests.wild_samples import Corruption, Pursuit

EVADER, PURSUER = slice(0, 2), slice(2, 4)


class TestAdhdpOnAGame(LearnerConformance):
    spec = GAME

    def make_learner(self, spec, rng):
        return KIND.build(KIND.settings(), spec, rng)


class TestHdpOnAGame(TestAdhdpOnAGame):
    def make_learner(self, spec, rng):
        return HDP.build(HDP.settings(), spec, rng)


@pytest.fixture(params=[KIND, HDP], ids=["adhdp", "hdp"])
def new_learner(request):
    def build(seed=0, **settings):
        kind, rng = request.param, np.random.default_rng(seed)
        return kind.build(kind.settings(**settings), pursuit_spec(0.02), rng)

    return build


def play(learner, game, steps, script=lambda action, state: None, glitch=(None, 0, 0)):
    """One episode. The script may overwrite parts of the action.

    A glitch is a step, and what is added to its reported cost and state.
    """
    x = np.random.default_rng(steps).uniform(-1, 1, 8)
    learner.start_trial()
    learner.observe(Sample(0, 0, relative(x), Phase.RUNNING, np.zeros(4)))
    for step in range(steps):
        action = learner.act(explore=True)
        script(action, relative(x))
        cost_error, state_error = glitch[1:] if step == glitch[0] else (0, 0)
        cost, x = game.cost(x, action) + cost_error, game.step(x, action)
        learner.observe(Sample(0, 0, relative(x) + state_error, Phase.RUNNING, action, cost))
        learner.learn()
    return learner.actor


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "game",
    [Game(), Game(drag_per_s=0.5), Game(evader_weight=1.1), Game(distance_weight=200.0)],
    ids=["paper", "drag", "nearly-even", "stiff"],
)
def test_it_has_both_players_gains_after_100_steps(new_learner, game, seed):
    np.testing.assert_allclose(play(new_learner(seed), game, 100), game.exact_gains(), atol=1e-6)


def test_the_discount_is_the_learners_to_set(new_learner):
    found = play(new_learner(discount_per_second=0.5), Game(), 100)
    np.testing.assert_allclose(found, Game().exact_gains(0.5), atol=1e-6)


@pytest.mark.parametrize("scripted", [EVADER, PURSUER])
def test_against_an_optimal_script_it_finds_the_other_players_gains(new_learner, scripted):
    exact = Game().exact_gains()

    def script(action, state):
        action[scripted] = (exact @ state)[scripted]

    np.testing.assert_allclose(play(new_learner(), Game(), 150, script), exact, atol=1e-6)


def test_against_a_straight_evader_it_finds_the_best_response(new_learner):
    found = play(new_learner(), Game(), 150, lambda action, state: action[EVADER].fill(0))
    # An evader who cannot afford to accelerate flies straight.
    np.testing.assert_allclose(found, Game(evader_weight=1e6).exact_gains(), atol=1e-5)


def test_it_starts_over_when_the_game_changes(new_learner):
    learner, changed = new_learner(), Game(evader_weight=3.0, drag_per_s=0.2)
    play(learner, Game(), 200)
    np.testing.assert_allclose(play(learner, changed, 150), changed.exact_gains(), atol=1e-6)


@pytest.mark.parametrize(
    ("steps", "glitch"), [(120, (110, 5, 0)), (600, (300, 0, 1)), (600, (300, 0, 1000))]
)
def test_one_wrong_message_does_not_spoil_the_gains(new_learner, steps, glitch):
    found = play(new_learner(), Game(), steps, glitch=glitch)
    np.testing.assert_allclose(found, Game().exact_gains(), atol=1e-6)


@pytest.mark.parametrize("step", [0, 20, 55])
def test_a_wrong_cost_in_a_young_fit_is_got_over(new_learner, step):
    found = play(new_learner(), Game(), 220, glitch=(step, 5, 0))
    np.testing.assert_allclose(found, Game().exact_gains(), atol=1e-6)


@pytest.mark.parametrize("kind", ["in range", "glitch", "stuck", "shifted"])
def test_converged_gains_are_back_as_a_burst_ends(kind):
    game = Pursuit(corruption=Corruption(kind, seed=0, burst_at=120))
    assert game.play(120 + 50 + 25) < 1e-6


@pytest.mark.parametrize("episode_s", [10, 1000])
def test_the_margin_covers_the_error_and_says_when_noisy_gains_have_converged(episode_s):
    game = Pursuit(noise=0.01, episode_s=episode_s)
    game.play(40)
    assert game.learner.convergence() == (False, None)
    assert game.play(160) > 0.2
    assert not game.learner.convergence().converged
    error = game.play(1300)
    converged, margin = game.learner.convergence()
    assert converged
    assert error < margin < 0.1


def test_utility_weights_are_refused_where_the_plant_reports_the_cost(new_learner):
    with pytest.raises(InputError, match="reports its own cost"):
        new_learner(effort_weight=1.0)


def test_a_singular_fit_is_refused_and_changes_nothing(new_learner):
    learner = new_learner()
    play(learner, Game(), 100)
    good = learner.snapshot()
    with pytest.raises(UnusableStateError):
        learner.restore({name: np.zeros_like(array) for name, array in good.items()})
    np.testing.assert_equal(learner.snapshot(), good)
