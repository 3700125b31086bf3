"""`adhdp bench paper`: Table II and Figures 4, 5, 7 and 8 of Liu and Zhang."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numpy as np

from controller.app.building import build
from controller.cli import options
from controller.cli.bench import options as bench_options
from controller.config import parse_config
from controller.lab.bench.cells import Cell, details_of, make_cell, run_cells
from controller.lab.bench.learning_run import Goal
from controller.lab.bench.sweep import Sweep
from controller.lab.papers.paper_table import CRITICS, for_reading, summarise_trials
from controller.lab.papers.paper_traces import (
    FIGURES,
    SHOWN_STEPS,
    Trace,
    summarise_traces,
    trace_a_fall,
)
from controller.lab.tables import Row, as_text
from controller.learning.liu_zhang.learner import PaperAdhdp
from controller.learning.liu_zhang.settings import PaperSettings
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

    table = _table(sweep, seeds, goal, overrides) if arguments.only != "figures" else []
    figures = _figures(sweep, seeds, overrides) if arguments.only != "table" else []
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


def trace_job(job: tuple[Cell, int]) -> Trace | None:
    config = parse_config(job[0].table)
    plant, learner = build(config, np.random.default_rng(job[1]), fast=True)
    return trace_a_fall(plant, cast(PaperAdhdp, learner), cast(PaperSettings, config.learner))


def _cell(*overrides: str) -> Cell:
    return make_cell("paper", "adhdp-paper", overrides)


def _table(sweep: Sweep, seeds: range, goal: Goal, overrides: Sequence[str]) -> list[Row]:
    cells = [_cell(*overrides, "learner.actor_training=batch", *own) for own in CRITICS.values()]
    results = run_cells(sweep, cells, seeds, goal)
    return [
        {"critic": critic, **summarise_trials(runs), **details_of(cell, seeds, runs)}
        for critic, cell, runs in zip(CRITICS, cells, results, strict=True)
    ]


def _figures(sweep: Sweep, seeds: range, overrides: Sequence[str]) -> list[Row]:
    rows: list[Row] = []
    for number, (training, target) in FIGURES.items():
        trainings = (f"learner.{net}_training={training}" for net in ("critic", "actor"))
        cell = _cell(*overrides, *trainings, f"learner.critic_target={target}")
        traces = sweep.run(trace_job, [(cell, seed) for seed in seeds], f"Figure {number}")
        found = {seed: trace for seed, trace in zip(seeds, traces, strict=True) if trace}
        row: dict[str, Any] = {"figure": number, "training": training, "critic_target": target}
        shown = next(({"seed": seed, **asdict(trace)} for seed, trace in found.items()), None)
        rows.append({**row, **summarise_traces([*found.values()]), "shown": shown})
    return rows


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
