"""Builds the real loop around a simulated plant, with no storage and no clock."""

import asyncio

import numpy as np

from controller.app.building import build
from controller.config import parse_config
from controller.runtime.loop import ControlLoop

SIMULATED = ("paper", "sensorsini", "pendule-pi", "stepper")


def armed_loop(*overrides, seed=0, state_dir=None):
    config = parse_config({}, overrides)
    loop = ControlLoop(*build(config, np.random.default_rng(seed), True, state_dir))
    loop.arm()
    return loop


def run(loop, until, most_s=400):
    """Stops early at a fault."""
    progress, supervisor = loop.progress, loop.supervisor
    asyncio.run(loop.run(lambda: until() or supervisor.fault or progress.elapsed_s > most_s))


def balances(loop, seconds, most_s=400):
    run(loop, lambda: loop.progress.has_balanced_for(seconds), most_s)
    return loop.progress.has_balanced_for(seconds)
