"""`adhdp sim pursuit`: the pursuit game as its own process, on an MQTT broker."""

import argparse
import asyncio
import logging
import signal
from contextlib import suppress
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError

from controller.cli.options import add_seed_option
from controller.runtime.realtime import prepare_for_real_time
from controller.terminal.console import Console
from plant_adapters.errors import InputError
from plant_adapters.pursuit.settings import GameAccess
from plant_adapters.transport.mqtt.access import NO_INLINE_PASSWORD, Endpoint
from plant_adapters.transport.mqtt.client import Client, UnreachableError
from sim.pursuit import Game, NoSaddleError
from sim.pursuit_match import Match, Scenario
from sim.pursuit_server import PursuitServer

log = logging.getLogger("adhdp.sim")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The options are the keys of [plant] and [plant.simulator] in a config."""
    _add_fields(parser.add_argument_group("the broker"), GameAccess)
    game = parser.add_argument_group("the game")
    _add_fields(game, Scenario)
    game.add_argument(
        "--dt",
        "--dt-s",
        dest="dt_s",
        type=float,
        default=Game().dt_s,
        metavar="S",
        help="The time step, which also sets the pace. (default: %(default)s)",
    )
    game.add_argument(
        "--lockstep", action="store_true", help="Step when an action arrives, not by the clock."
    )
    add_seed_option(parser)
    # Known only so that argparse does not repeat it in an error.
    parser.add_argument("--password", help=argparse.SUPPRESS)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.password is not None:
        raise InputError(f"--password: {NO_INLINE_PASSWORD}")
    access = _read(GameAccess, arguments)
    try:
        match = Match(_read(Scenario, arguments), _read(Game, arguments).dt_s, arguments.seed)
    except NoSaddleError as error:
        raise InputError(str(error)) from error
    endpoint = access.endpoint()
    server = PursuitServer(match, access.prefix, arguments.lockstep, **endpoint.client_options())

    # An unread stderr must not stall the game.
    console = Console()
    logging.basicConfig(level=logging.INFO, handlers=[console])
    pace = "in lockstep" if arguments.lockstep else f"at {1 / match.game.dt_s:g} Hz"
    log.info("Playing on %s %s, with seed %d.", access.topic("state"), pace, arguments.seed)
    prepare_for_real_time(priority=0)
    try:
        asyncio.run(_serve_until_signalled(server, endpoint))
    finally:
        console.finish()
    return 0


async def _serve_until_signalled(server: PursuitServer, endpoint: Endpoint) -> None:
    with suppress(UnreachableError):  # A wrong login ends the command. No broker is waited for.
        async with Client(endpoint, lambda *_: None).connected():
            pass
    serving = asyncio.create_task(server.serve())
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    with suppress(asyncio.CancelledError):
        await serving


def _add_fields(group: argparse._ArgumentGroup, model: type[BaseModel]) -> None:
    for name, field in model.model_fields.items():
        how: dict[str, Any] = {"required": field.is_required(), "help": field.description}
        if field.default is not None and not field.is_required():
            how |= {"default": field.default, "help": f"{field.description} (default: %(default)s)"}
        kind: object = field.annotation
        if kind is bool:
            how["action"] = argparse.BooleanOptionalAction
        elif get_origin(kind) is Literal:
            how["choices"] = get_args(kind)
        elif kind in (int, float):
            how |= {"type": kind, "metavar": "N"}
        group.add_argument(_option(name), **how)


def _read[ModelT: BaseModel](model: type[ModelT], arguments: argparse.Namespace) -> ModelT:
    try:
        return model.model_validate({name: vars(arguments)[name] for name in model.model_fields})
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"{_option(str(name))}: " for name in problem["loc"])
        what = problem["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
        raise InputError(f"{where}{what.rstrip('.')}.") from None


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"
