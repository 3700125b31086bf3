"""The game paper's own training: each step starts from a new random state and action."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from controller.learning.harmon.rules import Rule, Steps
from controller.learning.harmon.weights import WEIGHT_LIMIT, Start, Weights
from controller.learning.protocol import Matrix
from plant_adapters.pursuit.spec import pursuit_spec
from sim.pursuit import DISCOUNT_PER_SECOND, Game, relative

Draw = Literal["centred", "paper"]

STEPS_BETWEEN_CHECKS = 500


@dataclass(frozen=True)
class Run:
    """One learner's training. Its result does not depend on the others in its batch."""

    game: Game
    seed: int
    start: Start
    rate: float
    discount_per_second: float = DISCOUNT_PER_SECOND


@dataclass(frozen=True)
class Course:
    """How a batch of runs went. A run's gains are NaN from the check that found it diverged."""

    steps: list[int]
    gains: Matrix
    """By check, then by run."""


def train(rule: Rule, runs: Sequence[Run], steps: int, draw: Draw = "centred") -> Course:
    """Trains all the runs at once, one weight change a step."""
    spec = pursuit_spec(runs[0].game.dt_s)
    rngs = [np.random.default_rng(run.seed) for run in runs]
    starts = [rule.new_weights(spec, run.start, rng) for run, rng in zip(runs, rngs, strict=True)]
    flat = np.concatenate([start.flat for start in starts])
    everyone = Weights(flat, spec)
    checks, gains = [0], [everyone.gains]
    rates = np.array([[run.rate] for run in runs])
    while checks[-1] < steps:
        count = min(STEPS_BETWEEN_CHECKS, steps - checks[-1])
        if alive := np.flatnonzero(np.isfinite(flat[:, 0])).tolist():
            weights, rate = Weights(flat[alive], spec), rates[alive]
            living, sources = [runs[i] for i in alive], [rngs[i] for i in alive]
            with np.errstate(over="ignore", invalid="ignore"):
                for step in random_steps(living, sources, count, draw):
                    rule.update(weights, step, rate)
            flat[alive] = weights.flat
            everyone.discard_diverged(WEIGHT_LIMIT)
        checks.append(checks[-1] + count)
        gains.append(everyone.gains)
    return Course(checks, np.array(gains))


def random_steps(
    runs: Sequence[Run], rngs: Sequence[np.random.Generator], count: int, draw: Draw
) -> Iterator[Steps]:
    """`count` times, one step of each run's game."""
    drawn = [_transitions(run.game, rng, count, draw) for run, rng in zip(runs, rngs, strict=True)]
    parts = (np.stack(part, axis=1)[:, :, None] for part in zip(*drawn, strict=True))
    dt_s = np.array([[run.game.dt_s] for run in runs])
    discount = np.array([[run.discount_per_second] for run in runs]) ** dt_s
    for states, actions, costs, next_states in zip(*parts, strict=True):
        yield Steps(states, actions, costs, next_states, dt_s, discount)


def _transitions(
    game: Game, rng: np.random.Generator, count: int, draw: Draw
) -> tuple[Matrix, Matrix, Matrix, Matrix]:
    if draw == "paper":
        numbers = rng.uniform(0, 1, (count, 12))
        states, actions = relative(numbers[:, :8].T).T, numbers[:, 8:]
    else:
        numbers = rng.uniform(-1, 1, (count, 8))
        states, actions = numbers[:, :4], numbers[:, 4:]
    drift, push, state_cost, action_cost = game.matrices()
    costs = ((states @ state_cost) * states + (actions @ action_cost) * actions).sum(axis=1)
    return states, actions, costs, states @ drift.T + actions @ push.T
