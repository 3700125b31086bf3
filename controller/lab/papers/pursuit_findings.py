"""The game paper's experiments, each as a table's rows and the data of its plot."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from controller.lab.papers.pursuit_experiments import (
    HEADLINE,
    HEADLINE_RATE,
    TIME_STEPS_S,
    Case,
    Plan,
    Result,
    run_cases,
    search_rates,
    two_state_chain,
)
from controller.lab.papers.pursuit_scenes import Scene, fly_scenes
from controller.lab.tables import Row
from controller.learning.harmon.weights import Start
from plant_adapters.pursuit.score import gain_error
from sim.pursuit import Game

# Not every start and seed finds the game's value, so the best of these runs is flown.
FLOWN = [Case(HEADLINE, start, TIME_STEPS_S[0]) for start in get_args(Start)]


class Finding(NamedTuple):
    name: str
    """Its key in the JSON, and the name of its plot's file and function."""
    title: str
    rows: list[Row]
    plotted: Any


def findings(plan: Plan, wanted: set[str], steps: int, short_steps: int) -> Iterator[Finding]:
    short = search_rates(plan, short_steps) if wanted & {"2", "3"} else []
    long = run_cases(plan, {r.case: [r.rate] for r in short}, steps) if "3" in wanted else []
    if "1" in wanted:
        trained = [result for result in long if result.case in FLOWN] or run_cases(
            plan, {case: [HEADLINE_RATE] for case in FLOWN}, steps
        )
        game, discount = Game(dt_s=TIME_STEPS_S[0]), plan.discount_per_second
        gains = np.concatenate([result.gains for result in trained])
        errors = gain_error(gains, game.exact_gains(discount))
        scenes = fly_scenes(game, gains[np.argsort(errors)[0]], discount)
        title = f"Experiment 1: flights of the best run of {HEADLINE} after {steps:,} steps"
        yield Finding("trajectories", title, [_scene_row(scene) for scene in scenes], scenes)
    if "2" in wanted:
        yield _comparison("error_against_time_step", "Experiment 2", short)
    if "3" in wanted:
        yield _comparison("error_against_time", "Experiment 3", long)
    if "B" in wanted:
        courses = two_state_chain()
        rows: list[Row] = [
            {"method": method, "epochs": len(w) - 1, "first_weight": w[0], "last_weight": w[-1]}
            for method, w in courses.items()
        ]
        yield Finding("two_states", "Appendix B: one weight, whose right value is 0", rows, courses)


def _comparison(name: str, title: str, results: Sequence[Result]) -> Finding:
    rows: list[Row] = [
        {
            "learner": result.case.learner,
            "start": result.case.start,
            "dt_s": result.case.dt_s,
            "rate": result.rate,
            "first_squared_error": result.squared_errors[0],
            "squared_error": result.squared_errors[-1],
            "worst_gain_error": result.worst_gain_error,
            "runs": len(result.gains),
            "diverged": result.diverged,
            "stable": result.stable,
            "two_figures": result.reached,
            "curve_steps": result.steps,
            "curve_squared_errors": result.squared_errors,
        }
        for result in results
    ]
    return Finding(name, f"{title}: errors after {results[0].steps[-1]:,} steps", rows, results)


def _scene_row(scene: Scene) -> Row:
    return {
        "scene": scene.name,
        "cost": scene.learned.cost,
        "exact_cost": scene.exact.cost,
        "straight_evader_cost": scene.straight.cost,
        "path_error_m": scene.path_error_m,
        "evader_approach_s": scene.evader_approach_s,
        "pursuer_lead_deg": scene.pursuer_lead_deg,
    }
