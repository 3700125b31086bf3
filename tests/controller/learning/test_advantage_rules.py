import numpy as np
import pytest

from controller.lab.papers.random_states import Run, random_steps
from controller.learning.harmon.rules import RULES
from controller.learning.harmon.weights import Weights
from plant_adapters.pursuit.spec import pursuit_spec
from sim.pursuit import Game

GAME = Game(dt_s=0.05)
SPEC, DISCOUNT, RATE = pursuit_spec(GAME.dt_s), 0.9**GAME.dt_s, 0.001
(STEP,) = random_steps([Run(GAME, 0, "paper", 0.005)], [np.random.default_rng(0)], 1, "centred")
S, U, COST, NEXT = (part[0, 0] for part in STEP[:4])


def score(w, s, u):
    return s @ w.a[0] @ s + s @ w.b[0] @ w.c[0] @ u + u @ w.c[0] @ u


def minimax(w, s):
    return score(w, s, -w.b[0].T @ s / 2)


def value(w, s):
    return s @ w.d[0] @ s


def advantage_error(w):
    change = (COST + DISCOUNT * value(w, NEXT) - value(w, S)) / GAME.dt_s
    return change - score(w, S, U) + minimax(w, S)


def q_error(w):
    return COST + DISCOUNT * minimax(w, NEXT) - score(w, S, U)


def random_weights():
    return RULES["advantage"].new_weights(SPEC, "paper", np.random.default_rng(1))


def gradient(function, weights):
    """By central differences, with C kept symmetric."""

    def nudged(nudge):
        moved = Weights(weights.flat + nudge, SPEC)
        moved.c[:] = (moved.c + moved.c.mT) / 2
        return function(moved)

    return np.array([(nudged(n) - nudged(-n)) / 2e-6 for n in 1e-6 * np.eye(weights.flat.size)])


def updated(name, weights):
    moved = Weights(weights.flat.copy(), SPEC)
    RULES[name].update(moved, STEP, np.array([[RATE]]))
    return moved.flat


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("residual-advantage", lambda w: (advantage_error(w) ** 2 + minimax(w, S) ** 2) / 2),
        ("residual-q", lambda w: q_error(w) ** 2 / 2),
        ("q", lambda w: -q_error(random_weights()) * score(w, S, U)),
    ],
)
def test_the_update_descends_the_gradient_found_by_finite_differences(name, loss):
    weights = random_weights()
    change = updated(name, weights) - weights.flat
    assert change[0] / RATE == pytest.approx(-gradient(loss, weights), abs=1e-6)


def test_advantage_updating_learns_then_moves_the_value_then_normalises():
    w = random_weights()
    found, old_minimax = updated("advantage", w), minimax(w, S)
    w.flat += RATE * advantage_error(w) * gradient(lambda w: score(w, S, U), w)
    w.flat += (minimax(w, S) - old_minimax) * gradient(lambda w: value(w, S), w)
    w.flat -= RATE * minimax(w, S) * gradient(lambda w: score(w, S, U), w)
    assert found == pytest.approx(w.flat, abs=1e-9)


def solution(value, stores_q):
    """The weights that go with a root of the Riccati equation."""
    drift, push, _, action_cost = GAME.matrices()
    curvature = action_cost + DISCOUNT * push.T @ value @ push
    gains = -np.linalg.solve(curvature, DISCOUNT * push.T @ value @ drift)
    w = Weights.zeros(SPEC)
    w.d[:], w.b[:], w.c[:] = value, -2 * gains.T, curvature / (1 if stores_q else GAME.dt_s)
    w.a[:] = gains.T @ w.c[0] @ gains + stores_q * value
    return w


@pytest.mark.parametrize("name", RULES)
def test_the_exact_solution_is_a_fixed_point(name):
    rule = RULES[name]
    exact = solution(GAME.solve()[0], rule.stores_q)
    assert updated(name, exact) == pytest.approx(exact.flat, abs=1e-12)
    q, error = rule.appraise(exact, STEP)
    assert (q.item(), error.item()) == pytest.approx((COST + DISCOUNT * value(exact, NEXT), 0))


def test_so_is_a_false_root_whose_value_is_indefinite():
    drift, push, state_cost, action_cost = GAME.matrices()
    drift, push = DISCOUNT**0.5 * drift, DISCOUNT**0.5 * push
    reach, back = push @ np.linalg.solve(action_cost, push.T), np.linalg.inv(drift).T
    pencil = np.block(
        [[drift + reach @ back @ state_cost, -reach @ back], [-back @ state_cost, back]]
    )
    growths, modes = np.linalg.eig(pencil)
    unstable = modes[:, abs(growths) > 1]
    root = (unstable[4:] @ np.linalg.inv(unstable[:4])).real
    false = solution(root, stores_q=False)
    assert updated("residual-advantage", false) == pytest.approx(false.flat, abs=1e-9)
    curvatures = np.linalg.eigvalsh(root)
    assert curvatures[0] < -1
    false.lift_value()
    assert np.linalg.eigvalsh(false.d[0]) == pytest.approx(np.maximum(curvatures, 0))
