"""A cell is one learner on one plant. This makes cells from names, and runs them over seeds."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from controller.app.plant_rate import at_own_rate
from controller.app.wiring import build, try_building
from controller.cli.init import SIMULATED
from controller.config import DEFAULT_KINDS, Config, Table, load_config, parse_config
from controller.lab.bench import versions
from controller.lab.bench.learning_run import Goal, RunResult, measure
from controller.lab.bench.sweep import Sweep
from controller.lab.tables import Row
from controller.learning.protocol import LearnerKind
from controller.runtime.records import Listener
from plant_adapters.errors import InputError
from plant_adapters.gymnasium.plant import GymnasiumSettings
from plant_adapters.simulated.kind import PaperPreset, RigPreset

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

    table = config.as_table(defaults=False)
    table = parse_config(table, [*_shortcuts(config), *_delayed(config, delay_ticks)]).given
    parts: list[object] = [config.plant_kind.build, config.learner_kind.build]
    if isinstance(config.plant, GymnasiumSettings) and ":" in config.plant.id:
        parts.append(config.plant.id.partition(":")[0])
    return Cell(table, versions.code_of(*parts), peer)


def run_cells(
    sweep: Sweep, cells: Sequence[Cell], seeds: Sequence[int], goal: Goal
) -> list[list[RunResult]]:
    """By cell, then by seed. They run seed by seed, so the time left is estimated well."""
    results = sweep.run(run_job, [Job(cell, seed, goal) for seed in seeds for cell in cells])
    return [results[index :: len(cells)] for index in range(len(cells))]


def run_job(job: Job, observers: Sequence[Listener] = ()) -> RunResult:
    config = _with_peer(parse_config(job.cell.table), job.cell.peer)
    rng = np.random.default_rng(job.seed)
    return measure(lambda: build(config, rng, fast=True), job.goal, observers)


def details_of(cell: Cell, seeds: Sequence[int], runs: Sequence[RunResult]) -> Row:
    by_seed = [{"seed": seed, **asdict(run)} for seed, run in zip(seeds, runs, strict=True)]
    return {"config": cell.table, "by_seed": by_seed}


def table_of(plant: str) -> Table:
    if plant in SIMULATED:
        return {"plant": {"kind": "simulated", "preset": plant}}
    if plant.lower().endswith(".toml") or Path(plant).is_file():
        return load_config(Path(plant)).given
    if ":" in plant or "-v" in plant:
        return {"plant": {"kind": "gymnasium", "id": plant}}
    raise InputError(
        f"There is no such plant. Name a preset ({', '.join(SIMULATED)}), a config file, or a "
        "Gymnasium id with its version, such as CartPole-v1."
    )


def _with_peer(config: Config, peer: LearnerKind[Any] | None) -> Config:
    return replace(config, learner_kind=peer, learner=peer.settings()) if peer else config


def _shortcuts(config: Config) -> list[str]:
    """Unless the config says otherwise, no swing-up costs time and no time limit cuts a trial."""
    plant = config.plant
    if isinstance(plant, RigPreset) and "reset" not in config.given["plant"]:
        return ["plant.reset=instant"]
    if isinstance(plant, GymnasiumSettings) and "max_episode_steps" not in plant.kwargs:
        return ["plant.kwargs.max_episode_steps=-1"]
    return []


def _delayed(config: Config, ticks: int) -> list[str]:
    plant, extra_s = config.plant, ticks / config.common.loop.rate_hz
    if not ticks:
        return []
    if isinstance(plant, RigPreset):
        return [f"plant.rig.delay_s={plant.rig.delay_s + extra_s}"]
    if isinstance(plant, PaperPreset):
        return [f"plant.delay_s={plant.delay_s + extra_s}"]
    if isinstance(plant, GymnasiumSettings):
        return [f"plant.delay_ticks={plant.delay_ticks + ticks}"]
    raise InputError(f"A {config.plant_name} plant has no delay that --delays knows. Use --set.")
