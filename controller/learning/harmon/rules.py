"""The four update rules of Harmon, Baird and Klopf, for online and random-state training alike.

With γ the discount of one step, R its cost and s′ the next state, the Bellman residuals are

    E₁ = (R + γV(s′) − V(s)) / Δt − A(s, u) + minimax A(s)     (35)
    E₂ = −minimax A(s)                                          (36)
    E  = R + γ minimax Q(s′) − Q(s, u)                          (11)
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from controller.learning.harmon.weights import (
    PESSIMISTIC_VALUE,
    Points,
    Start,
    Weights,
)
from controller.learning.protocol import Matrix
from plant_adapters.protocol import PlantSpec


class Steps(NamedTuple):
    """Transitions, by learner and then by step. The last two have one column."""

    states: Matrix
    actions: Matrix
    costs: Matrix
    next_states: Matrix
    dt_s: Matrix
    discount: Matrix


def residual_advantage(weights: Weights, steps: Steps, rate: Matrix) -> None:
    """Equation 37: descend the gradient of (E₁² + E₂²) / 2."""
    error, minimax, points, ends = _advantage_errors(weights, steps)
    push = rate * error
    per_second = push / steps.dt_s
    weights.raise_value(ends, _join(per_second, -steps.discount * per_second))
    weights.raise_score(points, _join(push, -push - rate * minimax))


def advantage(weights: Weights, steps: Steps, rate: Matrix) -> None:
    """Updates 16 to 18, with α = β = ω, normalising at the state and action just learned from."""
    error, old_minimax, points, _ = _advantage_errors(weights, steps)
    weights.raise_score(points, _join(rate * error, np.zeros_like(error)))
    new_minimax, points = _taken_and_best(weights, steps, steps.states)[1:]
    weights.raise_value(steps.states, new_minimax - old_minimax)
    weights.raise_score(points, _join(-rate * new_minimax, np.zeros_like(error)))


def residual_q(weights: Weights, steps: Steps, rate: Matrix) -> None:
    """Equation 12: descend the gradient of E² / 2."""
    error, points = _q_error(weights, steps)
    push = rate * error
    weights.raise_score(points, _join(push, -steps.discount * push))


def q_learning(weights: Weights, steps: Steps, rate: Matrix) -> None:
    """Update 9: move Q(s, u) towards its target, as if the target stood still."""
    error, points = _q_error(weights, steps)
    weights.raise_score(points, _join(rate * error, np.zeros_like(error)))


def fitted_q(weights: Weights, steps: Steps, rate: Matrix) -> None:
    """Update 9 by least squares. On enough steps it is value iteration, whatever their spread.

    A gradient step is not: where the states drift outwards, Q chases a target that it raises.
    """
    weights.fit_score(steps.states, steps.actions, rate * _q_error(weights, steps)[0])


@dataclass(frozen=True)
class Rule:
    name: str
    update: Callable[[Weights, Steps, Matrix], None]
    stores_q: bool
    """The score is Q, and V is unused."""
    paper_start_range: float = 1.0
    diverges: bool = False

    def new_weights(self, spec: PlantSpec, start: Start, rng: np.random.Generator) -> Weights:
        """A batch of one. The pessimistic start knows only which player maximises."""
        weights = Weights.zeros(spec)
        if start == "paper":
            weights.flat[:] = rng.uniform(0, self.paper_start_range, weights.flat.shape)
            for square in (weights.d, weights.a, weights.c):
                square[:] = np.triu(square) + np.triu(square, 1).mT
        else:
            value = weights.a if self.stores_q else weights.d
            value[:] = PESSIMISTIC_VALUE * np.eye(len(spec.channels))
            weights.c[:] = np.diag([-1.0 if action.maximises else 1.0 for action in spec.actions])
        return weights

    def appraise(self, weights: Weights, steps: Steps) -> tuple[Matrix, Matrix]:
        """Q(s, u) and its Bellman error. By equation 14, Q = V + (A − minimax A) Δt."""
        if self.stores_q:
            return weights.at(steps.states, steps.actions).score, -_q_error(weights, steps)[0]
        error = -steps.dt_s * _advantage_errors(weights, steps)[0]
        return error + steps.costs + steps.discount * weights.value(steps.next_states), error


RULES = {
    rule.name: rule
    for rule in (
        Rule("residual-advantage", residual_advantage, stores_q=False),
        Rule("advantage", advantage, stores_q=False, diverges=True),
        Rule("residual-q", residual_q, stores_q=True),
        Rule("q", q_learning, stores_q=True, paper_start_range=1e-8, diverges=True),
    )
}
FITTED_Q = replace(RULES["q"], update=fitted_q, diverges=False)


def _advantage_errors(weights: Weights, steps: Steps) -> tuple[Matrix, Matrix, Points, Matrix]:
    """E₁ and −E₂, then the points at which A was read, and those at which V was."""
    taken, minimax, points = _taken_and_best(weights, steps, steps.states)
    ends = _join(steps.states, steps.next_states)
    value, next_value = _halves(weights.value(ends))
    error = (steps.costs + steps.discount * next_value - value) / steps.dt_s - taken + minimax
    return error, minimax, points, ends


def _q_error(weights: Weights, steps: Steps) -> tuple[Matrix, Points]:
    taken, next_minimax, points = _taken_and_best(weights, steps, steps.next_states)
    return steps.costs + steps.discount * next_minimax - taken, points


def _taken_and_best(
    weights: Weights, steps: Steps, states: Matrix
) -> tuple[Matrix, Matrix, Points]:
    """The score of the steps taken and the minimax in these states, read in one pass for speed."""
    points = weights.at(_join(steps.states, states), _join(steps.actions, weights.policy(states)))
    return *_halves(points.score), points


def _join(first: Matrix, second: Matrix) -> Matrix:
    return np.concatenate((first, second), axis=1)


def _halves(joined: Matrix) -> tuple[Matrix, Matrix]:
    middle = joined.shape[1] // 2
    return joined[:, :middle], joined[:, middle:]
