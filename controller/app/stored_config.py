"""How `eval` and `export policy` load stored weights, and under which config."""

import argparse
from pathlib import Path

import numpy as np

from controller.app.plant_rate import at_own_rate, at_rate
from controller.app.resuming import point_to_earlier_weights
from controller.app.sources import only_source
from controller.app.wiring import NoCheckpointError, build, restore_weights
from controller.cli import options
from controller.config import Config, load_config, parse_config
from controller.learning.protocol import Learner
from controller.storage.checkpoint_file import Checkpoint, Fit
from controller.storage.checkpoints import CheckpointStore, named_or_newest
from plant_adapters.protocol import Plant, PlantSpec
from plant_adapters.pursuit.settings import MqttSettings
from plant_adapters.pursuit.spec import pursuit_spec


def config_of(arguments: argparse.Namespace) -> Config:
    """The user's, or else the checkpoint's. Whatever stood for CONFIG moves to its own option."""
    if arguments.config and arguments.config.suffix == ".npz":
        arguments.source, arguments.config = str(arguments.config), None
    elif arguments.config and arguments.config.is_dir():
        arguments.state_dir, arguments.config = only_source(arguments), None
    checkpoint = named_or_newest(options.state_dir_of(arguments), arguments.source)
    if arguments.config:
        config = load_config(arguments.config, arguments.overrides)
    else:
        config = parse_config(checkpoint.about.config if checkpoint else {}, arguments.overrides)
    if config.plant_kind.in_process:
        return at_own_rate(config)
    # A plant outside this process may have set the rate, and then only the checkpoint knows it.
    if checkpoint and "rate_hz" not in config.common.loop.model_fields_set:
        return at_rate(config, checkpoint.about.fit.rate_hz)
    return config


def build_offline(
    config: Config, rng: np.random.Generator, fast: bool
) -> tuple[Plant | None, PlantSpec, Learner]:
    """The plant is not opened. The game's is not even built, which would ask for a password."""
    if isinstance(config.plant, MqttSettings):
        spec = pursuit_spec(1 / config.common.loop.rate_hz)
        return None, spec, config.learner_kind.build(config.learner, spec, rng)
    plant, learner = build(config, rng, fast)
    return plant, plant.spec, learner


def restore(
    learner: Learner, spec: PlantSpec, config: Config, arguments: argparse.Namespace
) -> tuple[Path, Checkpoint]:
    store = CheckpointStore(
        options.state_dir_of(arguments), spec.name, config.learner_name, owned=False
    )
    fit = Fit.of(config.learner_name, spec)
    try:
        return restore_weights(learner, fit, store, arguments.source)
    except NoCheckpointError as error:
        pointers = point_to_earlier_weights(store, config.path, fit, learner.snapshot())
        raise NoCheckpointError(" ".join([str(error), *pointers])) from None
