"""`adhdp sim device`: a stand-in that speaks the messages which a config describes."""

import argparse
import asyncio
import logging
import signal
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from pathlib import Path

import tomlkit

from controller.app.stand_in import attaching_config, build_board
from controller.cli.options import add_seed_option, add_set_option
from controller.cli.pty_link import plugged
from controller.runtime.realtime import prepare_for_real_time
from controller.terminal.console import Console
from plant_adapters.transport.mqtt.access import Access
from sim.device.bodies import BODIES
from sim.device.serving import Server


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("physics", choices=BODIES, help="what the board is attached to")
    parser.add_argument(
        "config",
        nargs="?",
        type=Path,
        metavar="CONFIG",
        help="a config with [plant.wire], to rehearse (default: an example for the physics)",
    )
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--link", type=Path, metavar="PATH", help="where the port should appear")
    where.add_argument("--broker", metavar="HOST:PORT", help="the MQTT broker to join")
    add_set_option(parser, "noise_m=0.002, a parameter of the physics")
    parser.add_argument(
        "--hand", action="store_true", help="a simulated person sets it up for each trial"
    )
    add_seed_option(parser)


def execute(arguments: argparse.Namespace, priority: int) -> int:
    link = arguments.link and arguments.link.absolute()
    config = attaching_config(arguments.physics, arguments.config, link, arguments.broker)
    board = build_board(
        config, BODIES[arguments.physics], arguments.overrides, arguments.hand, arguments.seed
    )
    with ExitStack() as stack:
        server = Server(board, config.period_s)
        if link:
            serving = server.on_port(stack.enter_context(plugged(link)))
        else:
            assert isinstance(config.plant, Access)
            serving = server.on_broker(**config.plant.endpoint().client_options())
        console = Console()  # An unread stderr must not stall the physics.
        stack.callback(console.finish)
        logging.basicConfig(level=logging.INFO, handlers=[console])
        sources = ", ".join(f"{name} reads its {output}" for name, output in board.sources.items())
        greeting = (
            f"# Ready: a stand-in {arguments.physics}, seed {arguments.seed}. "
            f"This config attaches to it.\n# The channel {sources}.\n{tomlkit.dumps(config.given)}"
        )
        prepare_for_real_time(priority)
        asyncio.run(_serve_until_signalled(serving, greeting))
    return 0


async def _serve_until_signalled(serving: Coroutine[None, None, None], greeting: str) -> None:
    task = asyncio.create_task(serving)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    print(greeting, flush=True)
    with suppress(asyncio.CancelledError):
        await task
