"""`adhdp bench paper`: Table II and Figures 4, 5, 7 and 8 of Liu and Zhang."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from types import ModuleType

from controller.cli import options
from controller.cli.bench import options as bench_options
from controller.lab.bench.learning_run import Goal
from controller.lab.papers.paper_experiments import run_figures, run_table
from controller.lab.papers.paper_table import for_reading
from controller.lab.papers.paper_traces import (
    SHOWN_STEPS,
)
from controller.lab.tables import Row, as_text
from plant_adapters.errors import InputError

FIXED_KEYS = ("plant.kind", "learner.kind", "learner.critic_training", "learner.actor_training")
TABLE_TITLE = """\
Table II: trials needed for one of {goal.trial_ticks:,} ticks, with a batch action network.
A run fails after {goal.most_trials:,} trials. The mean and deviation leave such runs out, as the \
paper does.
The median, with its 95 % interval, and p90 count them as ∞."""
FIGURES_TITLE = f"""\
Figures 5, 7 and 8: medians over each seed's first fall of {SHOWN_STEPS[0]} to {SHOWN_STEPS[-1]} \
steps.
Q is the critic's output after training, and the correlation is that of Q with equation 19."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", choices=("table", "figures"), help="leave the other part out")
    bench_options.add_seed_options(parser, seeds=100)
    bench_options.add_count(parser, "--trial-ticks", 6000, "a trial this long is a success")
    bench_options.add_count(parser, "--most-trials", 1000, "a run fails after this many")
    options.add_set_option(parser, "learner.critic_hidden_units=14")
    bench_options.add_sweep_options(parser)
    bench_options.add_output_options(parser)


def execute(arguments: argparse.Namespace) -> int:
    seeds, overrides = bench_options.seeds_of(arguments), arguments.overrides
    for key in {text.partition("=")[0].strip() for text in overrides}.intersection(FIXED_KEYS):
        raise InputError(
            f"--set {key}: the paper's experiments fix that key. To choose it, run "
            "`adhdp bench --learners adhdp-paper --plants paper` with your --set."
        )
    plots = bench_options.prepare_plots("controller.lab.papers.paper_plots", arguments.output)
    sweep = bench_options.sweep_of(arguments)
    goal = Goal(arguments.trial_ticks, arguments.most_trials)

    table = run_table(sweep, seeds, goal, overrides) if arguments.only != "figures" else []
    figures = run_figures(sweep, seeds, overrides) if arguments.only != "table" else []
    if arguments.json:
        bench_options.print_json(seeds, goal=asdict(goal), table_2=table, figures=figures)
    else:
        print(f"Seeds {seeds[0]} to {seeds[-1]}.")
        if table:
            print(TABLE_TITLE.format(goal=goal), as_text([*map(for_reading, table)]), sep="\n\n")
        if figures:
            rows = [{key: row[key] for key in row if key != "shown"} for row in figures]
            print("\n" * bool(table) + FIGURES_TITLE, as_text(rows), sep="\n\n")
    if plots:
        _plot(plots, table, figures, arguments.output)
    return 0


def _plot(plots: ModuleType, table: Sequence[Row], figures: Sequence[Row], folder: Path) -> None:
    if table:
        bench_options.save_plot(plots.trials_needed(table), folder / "table_2.png")
    for row in figures:
        number = row["figure"]
        if row["shown"] is None:
            print(f"No fall fits Figure {number}. Try more --seeds.", file=sys.stderr)
            continue
        if row["training"] == "non-batch":
            bench_options.save_plot(plots.angle(row), folder / "figure_4.png")
        bench_options.save_plot(plots.critic_outputs(row), folder / f"figure_{number}.png")
