"""Lets a plant that keeps its own time set the loop's rate, where the config does not."""

import asyncio
from dataclasses import replace

import numpy as np
from pydantic import ValidationError

from controller.app.run_options import RunOptions
from controller.config import Config, LoopSettings
from controller.storage.checkpoints import named_or_newest
from plant_adapters.errors import InputError
from plant_adapters.networked import OtherPeriodError, SelfPaced
from plant_adapters.protocol import PlantContext


def plant_sets_rate(config: Config) -> bool:
    is_unset = "rate_hz" not in config.common.loop.model_fields_set
    return is_unset and isinstance(config.plant, SelfPaced) and config.plant.sets_own_period


def at_own_rate(config: Config) -> Config:
    """A plant in this process tells its rate as soon as it is built."""
    if not (config.plant_kind.in_process and plant_sets_rate(config)):
        return config
    context = PlantContext(1 / config.common.loop.rate_hz, np.random.default_rng(0), fast=True)
    try:
        asyncio.run(config.plant_kind.build(config.plant, context).close())
    except OtherPeriodError as error:
        return at_rate(config, 1 / error.period_s)
    return config


def at_stored_rate(config: Config, options: RunOptions) -> Config:
    """Until the plant is heard from, assume the rate at which the stored weights load."""
    checkpoint = named_or_newest(options.state_dir, options.source)
    return at_rate(config, checkpoint.about.fit.rate_hz) if checkpoint else config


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
