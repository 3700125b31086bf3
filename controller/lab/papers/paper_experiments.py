"""Runs the experiments of Liu and Zhang: Table II, and the traces of their figures."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, cast

import numpy as np

from controller.app.building import build
from controller.config import parse_config
from controller.lab.bench.cells import Cell, details_of, make_cell, run_cells
from controller.lab.bench.learning_run import Goal
from controller.lab.bench.sweep import Sweep
from controller.lab.papers.paper_table import CRITICS, summarise_trials
from controller.lab.papers.paper_traces import (
    FIGURES,
    Trace,
    summarise_traces,
    trace_a_fall,
)
from controller.lab.tables import Row
from controller.learning.liu_zhang.learner import PaperAdhdp
from controller.learning.liu_zhang.settings import PaperSettings


def trace_job(job: tuple[Cell, int]) -> Trace | None:
    config = parse_config(job[0].table)
    plant, learner = build(config, np.random.default_rng(job[1]), fast=True)
    return trace_a_fall(plant, cast(PaperAdhdp, learner), cast(PaperSettings, config.learner))


def _cell(*overrides: str) -> Cell:
    return make_cell("paper", "adhdp-paper", overrides)


def run_table(sweep: Sweep, seeds: range, goal: Goal, overrides: Sequence[str]) -> list[Row]:
    cells = [_cell(*overrides, "learner.actor_training=batch", *own) for own in CRITICS.values()]
    results = run_cells(sweep, cells, seeds, goal)
    return [
        {"critic": critic, **summarise_trials(runs), **details_of(cell, seeds, runs)}
        for critic, cell, runs in zip(CRITICS, cells, results, strict=True)
    ]


def run_figures(sweep: Sweep, seeds: range, overrides: Sequence[str]) -> list[Row]:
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
