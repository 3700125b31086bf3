"""Runs one job on a cart through the real loop, with its supervisor, limits and telemetry."""

import argparse
from collections.abc import Callable

from controller.app.assembly import assemble
from controller.app.run_options import RunOptions
from controller.cli import options
from controller.config import load_config
from controller.runtime.event_loop import run_precisely
from plant_adapters.cart.moves import Move
from plant_adapters.cart.plant import Cart
from plant_adapters.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_options(parser, "the rig's config")
    parser.add_argument("--fast", action="store_true", help="simulated rigs only: do not wait")


def run_errand(arguments: argparse.Namespace, errand: Callable[[Cart], Move[None]]) -> int:
    """Typing the command is the arming."""
    config = load_config(arguments.config, arguments.overrides)
    chosen = RunOptions(options.state_dir_of(arguments), fast=arguments.fast, arm=True, errand=True)

    async def perform() -> bool:
        async with assemble(config, chosen) as run:
            cart, supervisor = run.loop.plant, run.loop.supervisor
            if not isinstance(cart, Cart):
                raise InputError(
                    f"The plant {cart.spec.name} is not a rig. Give a config for one, such as "
                    "`adhdp init serial` prints."
                )
            cart.run_errand(errand(cart))
            await run.go(until=lambda: cart.errand_is_done or not supervisor.is_armed)
        return cart.errand_is_done and not cart.resets.failed_to_store and run.kept_everything()

    return 0 if run_precisely(perform()) else 1
