"""Builds a plant and a learner from a config, at the plant's own rate where it has one."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from controller.app.tasking import Tasking
from controller.config import Config, LoopSettings
from controller.learning.lqr import ModelBased
from controller.learning.protocol import Learner
from controller.learning.swing.reset import LearnedReset
from controller.runtime.loop import ControlLoop
from plant_adapters.errors import InputError
from plant_adapters.linear_model import Modelled
from plant_adapters.networked import OtherPeriodError, SelfPaced
from plant_adapters.protocol import Plant, PlantContext, PlantSpec


def build(
    config: Config, rng: np.random.Generator, fast: bool, state_dir: Path | None = None
) -> tuple[Plant, Learner]:
    if fast and not config.plant_kind.in_process:
        raise InputError(
            f"plant.kind = {config.plant_name!r} keeps its own time. Only a plant simulated in "
            "this process can run with --fast, or be scored by `adhdp eval`."
        )
    plant_rng, learner_rng = rng.spawn(2)
    learner_swings = config.learner_kind.swings_up
    reset_swings = getattr(config.plant, "reset", None) == "learned" and not learner_swings
    swings_up = learner_swings or reset_swings
    context = PlantContext(config.period_s, plant_rng, fast, state_dir, swings_up)
    plant = config.plant_kind.build(config.plant, context)
    if swings_up and not plant.spec.swings_up:
        raise InputError(
            f"{plant.spec.name} cannot start a trial with its pole hanging, which hdp-swing needs. "
            "Choose another learner.kind. A plant of your own says swings_up in its spec."
        )
    wrapped = LearnedReset(plant, rng.spawn(1)[0]) if reset_swings else plant
    learner = config.learner_kind.build(config.learner, wrapped.spec, learner_rng)
    if isinstance(learner, ModelBased):
        if not isinstance(plant, Modelled):
            raise InputError(
                f"The learner {config.learner_name} needs a model, and {plant.spec.name} has "
                "none. Choose another learner.kind."
            )
        learner.use_model(plant.linear_model)
    return wrapped, learner


def try_building(config: Config) -> None:
    """Raises what a run on this in-process plant would raise at its start."""
    plant, learner = build(config, np.random.default_rng(0), fast=True)
    _close(plant)
    Tasking(ControlLoop(plant, learner), config)


def build_offline(config: Config) -> tuple[PlantSpec, Learner]:
    """The plant is not opened, nor even built if its kind can tell its spec."""
    rng = np.random.default_rng(0)
    if config.plant_kind.spec is None:
        plant, learner = build(config, rng, fast=False)
        return plant.spec, learner
    spec = config.plant_kind.spec(config.plant, config.period_s)
    return spec, config.learner_kind.build(config.learner, spec, rng)


def plant_sets_rate(config: Config) -> bool:
    is_unset = "rate_hz" not in config.common.loop.model_fields_set
    return is_unset and isinstance(config.plant, SelfPaced) and config.plant.sets_own_period


def at_own_rate(config: Config) -> Config:
    """A plant in this process tells its rate as soon as it is built."""
    if not (config.plant_kind.in_process and plant_sets_rate(config)):
        return config
    context = PlantContext(config.period_s, np.random.default_rng(0), fast=True)
    try:
        _close(config.plant_kind.build(config.plant, context))
    except OtherPeriodError as error:
        return at_rate(config, 1 / error.period_s)
    return config


def at_rate(config: Config, rate_hz: float) -> Config:
    try:
        loop = LoopSettings(**config.common.loop.model_dump(exclude_unset=True), rate_hz=rate_hz)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].replace("Input", "its rate", 1)
        raise InputError(
            f"The plant steps every {1 / rate_hz:g} s, which is {rate_hz:g} Hz, and the loop "
            f"cannot follow: {reason}. Change the plant's time step."
        ) from error
    return replace(config, common=config.common.model_copy(update={"loop": loop}))


def _close(plant: Plant) -> None:
    """On a thread of its own, as this one may be running an event loop, such as a notebook's."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, plant.close()).result()
