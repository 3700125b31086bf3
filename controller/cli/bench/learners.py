"""`adhdp bench` with no subcommand: learners × plants × delays × seeds."""

import argparse
import itertools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from controller.cli import options
from controller.cli.bench import options as bench_options
from controller.lab.bench.cells import Cell, details_of, make_cell, run_cells, table_of
from controller.lab.bench.learning_run import Goal
from controller.lab.bench.run_statistics import for_reading, summarise
from controller.lab.tables import Row, as_text
from plant_adapters.errors import InputError

DEFAULT_PLANTS = ("paper", "sensorsini")
DEFAULT_LEARNERS = ("adhdp", "hdp")
LABELS = ("plant", "delay", "learner")
MOST_FAILURES_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--learners",
        nargs="+",
        metavar="NAME",
        help=f"default: the one that a config or --set names, else {' '.join(DEFAULT_LEARNERS)}",
    )
    add(
        "--plants",
        nargs="+",
        default=DEFAULT_PLANTS,
        metavar="PLANT",
        help=f"presets, Gymnasium ids or config files (default: {' '.join(DEFAULT_PLANTS)})",
    )
    add(
        "--delays",
        nargs="+",
        type=options.whole_number,
        default=[0],
        metavar="TICKS",
        help="run each plant with each of these extra delays (default: 0)",
    )
    options.add_set_option(parser, "learner.kind=hdp")
    bench_options.add_seed_options(parser, seeds=6)
    count = bench_options.add_count
    count(parser, "--trial-ticks", 3000, "a run succeeds once a trial lasts this long")
    count(parser, "--most-trials", Goal.most_trials, "it fails after this many shorter ones")
    count(parser, "--later-ticks", 3000, "learning then stays on for this long", least=0)
    count(parser, "--frozen-starts", 1, "new starts with the weights frozen", least=0)
    bench_options.add_sweep_options(parser)
    bench_options.add_output_options(parser)


def execute(arguments: argparse.Namespace) -> int:
    seeds = bench_options.seeds_of(arguments)
    goal = Goal(
        arguments.trial_ticks, arguments.most_trials, arguments.later_ticks, arguments.frozen_starts
    )
    labels, cells = zip(*_cells(arguments), strict=True)
    plots = bench_options.prepare_plots("controller.lab.bench.plots", arguments.output)
    results = run_cells(bench_options.sweep_of(arguments), cells, seeds, goal)

    rows = [
        {**label, **summarise(runs), **details_of(cell, seeds, runs)}
        for label, cell, runs in zip(labels, cells, results, strict=True)
    ]
    if arguments.json:
        bench_options.print_json(seeds, goal=asdict(goal), cells=rows)
    else:
        print(as_text([{key: row[key] for key in LABELS} | dict(for_reading(row)) for row in rows]))
        print(_legend(goal, seeds))
    _report_failures(rows)
    if plots:
        bench_options.save_plot(plots.comparison(rows), arguments.output / "comparison.png")
        bench_options.save_plot(plots.successes(rows), arguments.output / "successes.png")
    return 0


def _cells(arguments: argparse.Namespace) -> Iterator[tuple[dict[str, Any], Cell]]:
    overrides = arguments.overrides
    names_learner = any(text.partition("=")[0].strip() == "learner.kind" for text in overrides)
    if names_learner and arguments.learners:
        raise InputError("--learners and --set learner.kind both choose the learner. Give one.")
    for plant, delay in dict.fromkeys(itertools.product(arguments.plants, arguments.delays)):
        try:
            learners = arguments.learners
            if not learners:
                has_own = names_learner or "learner" in table_of(plant)
                learners = [None] if has_own else DEFAULT_LEARNERS
            for learner in dict.fromkeys(learners):
                cell = make_cell(plant, learner, overrides, delay)
                name = cell.table["learner"]["kind"]
                yield dict(zip(LABELS, (plant, delay, name), strict=True)), cell
        except InputError as error:
            raise InputError(f"--plants {plant}: {error}") from error


def _legend(goal: Goal, seeds: range) -> str:
    return (
        f"\nSeeds {seeds[0]} to {seeds[-1]}, with 95 % intervals. Success is a trial of "
        f"{goal.trial_ticks:,} ticks. Falls and plant time\nare those before it, and a failed run "
        f"counts as ∞. Later falls are the total in {goal.later_ticks:,} more ticks of\nlearning. "
        "Angle and effort are RMS, with the weights frozen."
    )


def _report_failures(rows: Sequence[Row]) -> None:
    failures = [
        f"{row['learner']} on {row['plant']}, delay {row['delay']}, seed {run['seed']}: {cause}"
        for row in rows
        for run in row["by_seed"]
        if (cause := run["failure"])
    ]
    for line in failures[:MOST_FAILURES_SHOWN]:
        print(line, file=sys.stderr)
    if len(failures) > MOST_FAILURES_SHOWN:
        print(f"{len(failures)} runs failed in all. --json gives each cause.", file=sys.stderr)
