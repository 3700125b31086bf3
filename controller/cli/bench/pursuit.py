"""`adhdp bench pursuit`: the game paper's experiments, as tables and plots."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np

from controller.cli.bench import options as bench_options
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
from controller.lab.papers.random_states import Draw
from controller.lab.tables import Row, as_text
from controller.learning.harmon.rules import RULES
from sim.pursuit import Game

EXPERIMENTS = ("1", "2", "3", "B")
FLOWN = Case(HEADLINE, "pessimistic", TIME_STEPS_S[0])


class Finding(NamedTuple):
    name: str
    """Its key in the JSON, and the name of its plot's file and function."""
    title: str
    rows: list[Row]
    plotted: Any


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--experiments",
        nargs="+",
        type=str.upper,
        choices=EXPERIMENTS,
        default=EXPERIMENTS,
        help="1 trajectories, 2 error against the time step, 3 error against time, "
        "B the divergence example (default: all)",
    )
    add(
        "--learners",
        nargs="+",
        choices=RULES,
        default=list(RULES),
        metavar="NAME",
        help=f"for experiments 2 and 3, from: {', '.join(RULES)} (default: all)",
    )
    bench_options.add_seed_options(parser, seeds=5)
    count = bench_options.add_count
    count(parser, "--steps", 700_000, "training steps in experiments 1 and 3")
    count(parser, "--short-steps", 40_000, "the same in experiment 2, which picks the rates for 3")
    add(
        "--draw",
        choices=get_args(Draw),
        default="centred",
        help="training states and actions: centred, in ±1; or paper, each player's in [0, 1] "
        "(default: %(default)s)",
    )
    bench_options.add_sweep_options(parser)
    bench_options.add_output_options(parser)


def execute(arguments: argparse.Namespace) -> int:
    plots = bench_options.prepare_plots("controller.lab.papers.pursuit_plots", arguments.output)
    seeds, sweep = bench_options.seeds_of(arguments), bench_options.sweep_of(arguments)
    plan = Plan(list(dict.fromkeys(arguments.learners)), seeds, arguments.draw, sweep)
    results = {key: vars(arguments)[key] for key in ("draw", "steps", "short_steps")}
    for finding in _findings(arguments, plan):
        results[finding.name] = finding.rows
        if not arguments.json:
            print(f"{finding.title}\n\n{as_text(finding.rows)}\n", flush=True)
        if plots:
            figure = getattr(plots, finding.name)(finding.plotted)
            bench_options.save_plot(figure, arguments.output / f"{finding.name}.png")
    if arguments.json:
        bench_options.print_json(seeds, **results)
    return 0


def _findings(arguments: argparse.Namespace, plan: Plan) -> Iterator[Finding]:
    wanted, steps = set(arguments.experiments), arguments.steps
    short = search_rates(plan, arguments.short_steps) if wanted & {"2", "3"} else []
    long = run_cases(plan, {r.case: [r.rate] for r in short}, steps) if "3" in wanted else []
    if "1" in wanted:
        flown = [result for result in long if result.case == FLOWN] or run_cases(
            replace(plan, seeds=plan.seeds[:1]), {FLOWN: [HEADLINE_RATE]}, steps
        )
        scenes = fly_scenes(Game(dt_s=FLOWN.dt_s), np.array(flown[0].gains[0]))
        title = f"Experiment 1: flights of {HEADLINE} after {steps:,} steps"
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
