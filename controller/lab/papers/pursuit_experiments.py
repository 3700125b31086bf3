"""Experiments 2 and 3 of Harmon, Baird and Klopf, and the example of their Appendix B."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from controller.lab.bench.sweep import Sweep
from controller.lab.papers.random_states import Draw, Run, train
from controller.learning.harmon.rules import RULES
from controller.learning.harmon.weights import Start
from controller.learning.protocol import Matrix
from plant_adapters.pursuit.score import gain_error
from sim.pursuit import Game

TIME_STEPS_S = (0.05, 0.005, 0.0005, 0.00005)
HEADLINE = "residual-advantage"
HEADLINE_RATE = 0.005
SEARCHED_RATES = (0.001, 0.005, 0.02, 0.05, 0.1, 0.2, 0.5)
# The paper states none. Near this one, its starting weights give the results that it reports.
PAPER_DISCOUNT_PER_SECOND = 0.4
CURVE_POINTS = 100


class Case(NamedTuple):
    learner: str
    start: Start
    dt_s: float


@dataclass(frozen=True)
class Plan:
    learners: Sequence[str]
    seeds: Sequence[int]
    draw: Draw
    discount_per_second: float
    sweep: Sweep

    def cases(self) -> list[Case]:
        choices = itertools.product(self.learners, get_args(Start), TIME_STEPS_S)
        return [Case(*choice) for choice in choices]


@dataclass(frozen=True)
class Result:
    """One case at one rate, over all seeds. If any run has diverged, the errors are NaN."""

    case: Case
    rate: float
    diverged: int
    stable: int
    """Runs whose gains bring the players together."""
    reached: int
    """Runs with every gain right to two figures."""
    worst_gain_error: float
    steps: list[int]
    squared_errors: list[float]
    """At those steps, the paper's measure: the sum of squared errors in B, averaged over seeds."""
    gains: list[list[list[float]]]
    """At the end, by seed."""


class _Batch(NamedTuple):
    """One learner's cases, rates and seeds, which train fastest side by side."""

    groups: list[tuple[Case, float]]
    seeds: Sequence[int]
    steps: int
    draw: Draw
    discount_per_second: float


def search_rates(plan: Plan, steps: int) -> list[Result]:
    """Experiment 2: each case at its best rate, but residual advantage at the paper's own."""
    rates = {c: [HEADLINE_RATE] if c.learner == HEADLINE else SEARCHED_RATES for c in plan.cases()}
    return [
        min(results, key=lambda r: (r.diverged, r.squared_errors[-1]))
        for _, results in itertools.groupby(run_cases(plan, rates, steps), lambda r: r.case)
    ]


def run_cases(plan: Plan, rates: Mapping[Case, Sequence[float]], steps: int) -> list[Result]:
    groups = [(case, rate) for case in rates for rate in rates[case]]
    batches = [
        _Batch(list(own), plan.seeds, steps, plan.draw, plan.discount_per_second)
        for _, own in itertools.groupby(groups, lambda group: group[0].learner)
    ]
    trained = plan.sweep.run(_train_batch, batches, f"Learners at {steps:,} steps")
    return list(itertools.chain(*trained))


def _train_batch(batch: _Batch) -> list[Result]:
    runs = [
        Run(Game(dt_s=case.dt_s), seed, case.start, rate, batch.discount_per_second)
        for (case, rate), seed in itertools.product(batch.groups, batch.seeds)
    ]
    course = train(RULES[batch.groups[0][0].learner], runs, batch.steps, batch.draw)
    by_group = zip(batch.groups, np.split(course.gains, len(batch.groups), axis=1), strict=True)
    discount = batch.discount_per_second
    return [_result(*group, discount, course.steps, gains) for group, gains in by_group]


def two_figures(exact_gains: Matrix) -> float:
    """Half a unit in the second figure of the smallest gain that is not zero."""
    sizes = np.abs(exact_gains)
    smallest = sizes[sizes > 1e-9 * sizes.max()].min()
    return 0.05 * 10.0 ** math.floor(math.log10(smallest))


def _result(
    case: Case, rate: float, discount_per_second: float, steps: list[int], gains: Matrix
) -> Result:
    game = Game(dt_s=case.dt_s)
    exact, (drift, push, *_) = game.exact_gains(discount_per_second), game.matrices()
    sound = gains[-1][np.isfinite(gains[-1]).all(axis=(1, 2))]
    errors = gain_error(gains[-1], exact)
    # Early points lie close together, for a logarithmic axis.
    shown = [0, *np.unique(np.geomspace(1, len(steps) - 1, CURVE_POINTS).round().astype(int))]
    return Result(
        case,
        rate,
        diverged=len(errors) - len(sound),
        stable=int((np.abs(np.linalg.eigvals(drift + push @ sound)).max(axis=1) < 1).sum()),
        reached=int((errors < two_figures(exact)).sum()),
        worst_gain_error=float(errors.max()),
        steps=[steps[index] for index in shown],
        squared_errors=((2 * (gains[shown] - exact)) ** 2).sum(axis=(2, 3)).mean(axis=1).tolist(),
        gains=gains[-1].tolist(),
    )


def two_state_chain(epochs: int = 500, rate: float = 0.01) -> dict[str, list[float]]:
    """Appendix B: the weight after each epoch, from 1, by each method. The right weight is 0.

    V(x) = (1 + 4x)W. States 0 and 1 both lead to 1, at no cost, with a discount of 0.9.
    """
    features = 1 + 4 * np.array([0.0, 1.0])
    error_slopes = 0.9 * features[1] - features
    courses = {}
    for method, direction in (("direct", features), ("residual", -error_slopes)):
        weights = [1.0]
        for _ in range(epochs):
            errors = error_slopes * weights[-1]
            weights.append(weights[-1] + rate * float(errors @ direction))
        courses[method] = weights
    return courses
