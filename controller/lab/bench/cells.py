"""A cell is one learner on one plant. This makes cells from names, and runs them over seeds."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from controller.app.building import at_own_rate, build, try_building
from controller.app.tasking import Tasking
from controller.config import (
    DEFAULT_KINDS,
    Config,
    Table,
    find_preset,
    load_config,
    load_kind,
    parse_config,
    presets,
)
from controller.lab.bench import versions
from controller.lab.bench.learning_run import Goal, RunResult, measure
from controller.lab.bench.sweep import Sweep
from controller.lab.tables import Row
from controller.learning.protocol import LearnerKind
from controller.runtime.records import Listener
from plant_adapters.errors import InputError
from plant_adapters.kind import BenchSetup

# What a run would log is in its result, and would only break up the progress bar.
logging.getLogger("adhdp").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Cell:
    table: Table
    """A config. With it, `adhdp run --fast --fresh --seed N` repeats a run."""
    outside_code: str
    """A digest of the plant's and learner's own files, which may belong to another package."""
    peer: LearnerKind[Any] | None = None
    """A learner that is not installed, to run with its defaults in place of the config's."""


@dataclass(frozen=True)
class Job:
    cell: Cell
    seed: int
    goal: Goal


def make_cell(
    plant: str,
    learner: str | LearnerKind[Any] | None = None,
    overrides: Sequence[str] = (),
    delay_ticks: int = 0,
) -> Cell:
    """`plant` is a preset, a config file or a Gymnasium id. With no learner, it is the config's.

    Whatever cannot be built is refused here, before any run.
    """
    table = table_of(plant)
    peer = learner if isinstance(learner, LearnerKind) else None
    if isinstance(learner, str):
        own = table.get("learner", {})
        is_same = own.get("kind", DEFAULT_KINDS["learner"]) == learner
        table = table | {"learner": (own if is_same else {}) | {"kind": learner}}
    config = parse_config(table, overrides)
    if not config.plant_kind.in_process:
        raise InputError(
            f"plant.kind = {config.plant_name!r} keeps its own time, and a benchmark needs a "
            "plant that is simulated in this process. Use a simulated twin."
        )
    config = _with_peer(at_own_rate(config), peer)
    try_building(config)

    bench = config.plant_kind.bench
    if delay_ticks and not bench:
        raise InputError(
            f"A {config.plant_name} plant has no delay that --delays knows. Use --set."
        )
    setup = bench(config.plant, delay_ticks, config.period_s) if bench else BenchSetup()
    table = parse_config(config.as_table(defaults=False), setup.overrides).given
    code = versions.code_of(config.plant_kind.build, config.learner_kind.build, *setup.modules)
    return Cell(table, code, peer)


def run_cells(
    sweep: Sweep, cells: Sequence[Cell], seeds: Sequence[int], goal: Goal
) -> list[list[RunResult]]:
    """By cell, then by seed. They run seed by seed, so the time left is estimated well."""
    results = sweep.run(run_job, [Job(cell, seed, goal) for seed in seeds for cell in cells])
    return [results[index :: len(cells)] for index in range(len(cells))]


def run_job(job: Job, observers: Sequence[Listener] = ()) -> RunResult:
    config = _with_peer(parse_config(job.cell.table), job.cell.peer)
    rng = np.random.default_rng(job.seed)
    return measure(
        lambda: build(config, rng, fast=True),
        job.goal,
        observers,
        lambda loop: Tasking(loop, config),
    )


def details_of(cell: Cell, seeds: Sequence[int], runs: Sequence[RunResult]) -> Row:
    by_seed = [{"seed": seed, **asdict(run)} for seed, run in zip(seeds, runs, strict=True)]
    return {"config": cell.table, "by_seed": by_seed}


def table_of(plant: str) -> Table:
    if preset := find_preset(plant):
        return {"plant": preset}
    if plant.lower().endswith(".toml") or Path(plant).is_file():
        return load_config(Path(plant)).given
    if ":" in plant or "-v" in plant:
        return {"plant": {"kind": "gymnasium", "id": plant}}
    simulated = (name for name, keys in presets() if load_kind("plant", keys["kind"]).in_process)
    raise InputError(
        f"There is no such plant. Name a preset ({', '.join(simulated)}), a config file, or a "
        "Gymnasium id with its version, such as CartPole-v1."
    )


def _with_peer(config: Config, peer: LearnerKind[Any] | None) -> Config:
    return replace(config, learner_kind=peer, learner=peer.settings()) if peer else config
