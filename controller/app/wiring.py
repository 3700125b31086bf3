"""Builds a plant and a learner from a config, and gives the learner its stored weights."""

import asyncio
from pathlib import Path

import numpy as np

from controller.config import Config
from controller.learning.lqr import ModelBased
from controller.learning.protocol import Learner
from controller.storage.checkpoint_file import Checkpoint, Fit
from controller.storage.checkpoints import NO_BEST, CheckpointStore, load_fitting, source_path
from controller.storage.names import BEST
from plant_adapters.errors import InputError
from plant_adapters.linear_model import Modelled
from plant_adapters.protocol import Plant, PlantContext


class NoCheckpointError(InputError):
    """The state directory holds no weights for this plant, rate and learner."""


def build(
    config: Config, rng: np.random.Generator, fast: bool, state_dir: Path | None = None
) -> tuple[Plant, Learner]:
    if fast and not config.plant_kind.in_process:
        raise InputError(
            f"plant.kind = {config.plant_name!r} keeps its own time. Only a plant simulated in "
            "this process can run with --fast, or be scored by `adhdp eval`."
        )
    plant_rng, learner_rng = rng.spawn(2)
    context = PlantContext(1 / config.common.loop.rate_hz, plant_rng, fast, state_dir)
    plant = config.plant_kind.build(config.plant, context)
    learner = config.learner_kind.build(config.learner, plant.spec, learner_rng)
    if isinstance(learner, ModelBased):
        if not isinstance(plant, Modelled):
            raise InputError(
                f"The learner {config.learner_name} needs a model, and {plant.spec.name} has "
                "none. Choose another learner.kind."
            )
        learner.use_model(plant.linear_model)
    return plant, learner


def try_building(config: Config) -> None:
    """Raises what a run on this in-process plant would raise at its start."""
    asyncio.run(build(config, np.random.default_rng(0), fast=True)[0].close())


def restore_weights(
    learner: Learner, fit: Fit, store: CheckpointStore, source: str | None
) -> tuple[Path, Checkpoint]:
    """Load a file, a name in the store, or with no source its newest. Says which it was."""
    if source is not None and source != BEST:
        path = source_path(source, [store])
        return path, load_fitting(path, fit, learner)
    if found := store.find(fit, learner, best=source == BEST):
        return found
    if source == BEST and store.all_series():
        raise InputError(NO_BEST.format(store.folder))
    raise NoCheckpointError(
        f"There is no checkpoint that fits in {store.folder}. Learn first with `adhdp run`, "
        "using the same config, --set and --state-dir, or name a file with --from."
    )
