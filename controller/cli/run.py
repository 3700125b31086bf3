"""`adhdp run`: the controller."""

import argparse
import json

from controller.app.run_options import RunOptions
from controller.app.running import run
from controller.cli import options
from controller.config import load_config
from controller.terminal.host import terminal_host
from plant_adapters.transport.event_loop import run_precisely

FLAGS = ("seed", "fast", "arm", "frozen", "learn", "fresh", "source", "seconds", "until_balanced")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_options(parser, "a TOML file (default: the paper's simulated cart-pole)")
    options.add_seed_option(parser)
    add = parser.add_argument
    add("--fast", action="store_true", help="in-process plants only: do not wait for the clock")
    add("--seconds", type=options.seconds, metavar="S", help="stop after S seconds of plant time")
    add(
        "--until-balanced",
        type=options.seconds,
        metavar="S",
        help="stop once one trial has held the goal, or a game's gains have stayed converged, for "
        "S seconds of plant time",
    )
    add("--arm", action="store_true", help="let a physical plant move")
    learning = parser.add_mutually_exclusive_group().add_argument
    learning(
        "--frozen", action="store_true", help="run the stored policy: no learning or exploration"
    )
    learning("--learn", action="store_true", help="end an earlier `adhdp freeze`, and learn again")
    weights = parser.add_mutually_exclusive_group()
    weights.add_argument(
        "--fresh",
        action="store_true",
        help="start from new weights; earlier checkpoints and telemetry are kept",
    )
    weights.add_argument(
        "--from",
        dest="source",
        metavar="CHECKPOINT",
        help="start from a checkpoint file, or from a name that `adhdp checkpoints` lists",
    )
    add("--json", action="store_true", help="print the summary as one JSON object on stdout")
    add("--ends-with-stdin", action="store_true", help=argparse.SUPPRESS)  # For the Python API.


def execute(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.config, arguments.overrides)
    chosen = RunOptions(options.target(arguments).folder, **{f: vars(arguments)[f] for f in FLAGS})
    with terminal_host(arguments.ends_with_stdin) as host:
        summary, succeeded = run_precisely(run(config, chosen, host))
    if arguments.json:
        print(json.dumps(summary))
    return 0 if succeeded else 1
