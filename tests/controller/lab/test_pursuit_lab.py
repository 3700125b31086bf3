import numpy as np
import pytest

from controller.lab.papers.pursuit_experiments import (
    PAPER_DISCOUNT_PER_SECOND,
    TIME_STEPS_S,
    two_figures,
    two_state_chain,
)
from controller.lab.papers.pursuit_scenes import fly_scenes
from controller.lab.papers.random_states import Run, random_steps, train
from controller.learning.harmon.rules import RULES
from plant_adapters.pursuit.score import gain_error, score_players
from sim.pursuit import Game, relative
from sim.pursuit_match import Scenario

RULE = RULES["residual-advantage"]


def test_residual_advantage_learns_as_fast_at_every_time_step_and_in_other_games():
    games = [Game(dt_s=dt_s) for dt_s in TIME_STEPS_S]
    games += [Game(evader_weight=4, distance_weight=2), Game(drag_per_s=1)]
    course = train(RULE, [Run(game, 1, "pessimistic", 0.005) for game in games], 150_000)
    errors = gain_error(course.gains[-1], np.array([game.exact_gains() for game in games]))
    assert errors.max() < 0.15
    assert errors[:4].max() < 1.3 * errors[:4].min()


def test_the_papers_start_heads_for_the_games_value_only_under_a_strong_discount():
    game, discounts = Game(dt_s=0.05), (PAPER_DISCOUNT_PER_SECOND, 0.9)
    course = train(RULE, [Run(game, 1, "paper", 0.02, each) for each in discounts], 30_000)
    strong, weak = gain_error(course.gains[-1], np.array([*map(game.exact_gains, discounts)]))
    assert strong < 0.01
    assert weak > 1


@pytest.mark.parametrize(("discount", "tolerance"), [(0.9, 0.005), (0.1, 0.0005)])
def test_two_figures_follow_the_smallest_gain(discount, tolerance):
    assert two_figures(Game(dt_s=0.05).exact_gains(discount)) == pytest.approx(tolerance)


def test_a_run_is_the_same_alone_as_beside_one_that_diverges():
    run, wild = Run(Game(), 3, "paper", 0.005), Run(Game(), 4, "paper", 1.0)
    alone, both = train(RULE, [run], 1200), train(RULE, [wild, run], 1200)
    assert both.steps == [0, 500, 1000, 1200]
    assert both.gains[:, 1] == pytest.approx(alone.gains[:, 0])
    assert np.isnan(both.gains[1:, 0]).all()


@pytest.mark.parametrize("draw", ["centred", "paper"])
def test_training_steps_follow_the_rules(draw):
    game = Game(drag_per_s=0.5, evader_weight=3)
    for step in random_steps(
        [Run(game, 0, "paper", 0.1, 0.25)], [np.random.default_rng(0)], 5, draw
    ):
        state, u, cost, after = (part[0, 0] for part in step[:4])
        x = np.concatenate(([0, 0], state[:2], [0, 0], state[2:]))
        assert cost == pytest.approx(game.cost(x, u))
        assert step.discount == pytest.approx(0.25**game.dt_s)
        assert after == pytest.approx(relative(game.step(x, u)))


def test_the_two_state_chain_follows_equation_b2():
    courses = two_state_chain(epochs=100, rate=0.01)
    assert courses["direct"][-1] == pytest.approx(1.01**100)
    assert 0 < courses["residual"][-1] < 1e-5


def test_exact_gains_fly_as_the_paper_describes():
    scenes = {scene.name: scene for scene in fly_scenes(Game(), Game().exact_gains(), 0.9)}
    assert scenes["head-on"].evader_approach_s > 0 == scenes["chase"].evader_approach_s
    assert scenes["crossing"].pursuer_lead_deg > 30
    assert all(scene.learned.cost > scene.straight.cost for scene in scenes.values())


@pytest.mark.parametrize("evader", ["learning", "optimal", "random"])
def test_the_saddle_point_is_the_reference_unless_the_opponent_flies_straight(evader):
    gains = Game().exact_gains()
    gains[3, 0] += 0.25
    scores = score_players(gains, Scenario(evader=evader), 0.02, 0.9)
    assert scores["pursuer"].error == pytest.approx(0.25)
    assert ("evader" in scores) == (evader == "learning")


def test_against_a_straight_opponent_the_reference_is_the_best_response_if_there_is_one():
    gains = Game().solve(0.9, "pursuer")[1]
    assert score_players(gains, Scenario(evader="straight"), 0.02, 0.9)["pursuer"].error == 0
    score = score_players(gains, Scenario(pursuer="straight"), 0.02, 0.9)["evader"]
    assert score.error is None
    assert "no best response" in score.reference
