"""`adhdp bench pursuit`: the game paper's experiments, as tables and plots."""

import argparse
from typing import get_args

from controller.cli import options
from controller.cli.bench import options as bench_options
from controller.lab.papers.pursuit_experiments import PAPER_DISCOUNT_PER_SECOND, Plan
from controller.lab.papers.pursuit_findings import findings
from controller.lab.papers.random_states import Draw
from controller.lab.tables import as_text
from controller.learning.harmon.rules import RULES

EXPERIMENTS = ("1", "2", "3", "B")
DISCOUNT = options.number(float, "a discount above 0 and up to 1", lambda value: 0 < value <= 1)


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
        default="paper",
        help="training states and actions: centred, in ±1; or paper, each player's in [0, 1] "
        "(default: %(default)s)",
    )
    add(
        "--discount",
        type=DISCOUNT,
        default=PAPER_DISCOUNT_PER_SECOND,
        metavar="GAMMA",
        help="what a cost one second from now counts for (default: %(default)s)",
    )
    bench_options.add_sweep_options(parser)
    bench_options.add_output_options(parser)


def execute(arguments: argparse.Namespace) -> int:
    plots = bench_options.prepare_plots("controller.lab.papers.pursuit_plots", arguments.output)
    seeds, sweep = bench_options.seeds_of(arguments), bench_options.sweep_of(arguments)
    learners = list(dict.fromkeys(arguments.learners))
    plan = Plan(learners, seeds, arguments.draw, arguments.discount, sweep)
    results = {key: vars(arguments)[key] for key in ("draw", "discount", "steps", "short_steps")}
    for finding in findings(
        plan, set(arguments.experiments), arguments.steps, arguments.short_steps
    ):
        results[finding.name] = finding.rows
        if not arguments.json:
            print(f"{finding.title}\n\n{as_text(finding.rows)}\n", flush=True)
        if plots:
            figure = getattr(plots, finding.name)(finding.plotted)
            bench_options.save_plot(figure, arguments.output / f"{finding.name}.png")
    if arguments.json:
        bench_options.print_json(seeds, **results)
    return 0
