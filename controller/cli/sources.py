"""How the lab's commands find runs and weights, and keep out of a running controller's way."""

import argparse
import logging
import os
import re
import signal
from contextlib import suppress
from pathlib import Path

from controller.app.operating import Target, is_config, source_of
from controller.cli import options
from plant_adapters.errors import InputError

SOURCE_HELP = "a config (.toml), a state directory, a folder of segments, or one segment"
RUN_HELP = (
    "its name or the start of it, its number in `adhdp export runs`, or -2 for the last but one"
)


def add_weights_options(parser: argparse.ArgumentParser) -> None:
    options.add_config_options(
        parser,
        "a config, a state directory or a checkpoint (.npz). Default: the checkpoint's config",
    )
    parser.add_argument(
        "--from",
        dest="source",
        metavar="CHECKPOINT",
        help="a checkpoint, as for `adhdp run` (default: the newest)",
    )


def weights_of(arguments: argparse.Namespace) -> tuple[Target, str | None]:
    """CONFIG may also stand for a checkpoint, or for a state directory."""
    if arguments.config and arguments.config.suffix == ".npz":
        return Target(None, arguments.state_dir), str(arguments.config)
    if arguments.config and arguments.config.is_dir():
        return Target(None, only_source(arguments)), arguments.source
    return options.target(arguments), arguments.source


def only_source(arguments: argparse.Namespace) -> Path:
    given, state_dir = arguments.config, arguments.state_dir
    if state_dir and given and not is_config(given):
        raise InputError(f"{given} and --state-dir both say where the runs are. Give only one.")
    return Path(state_dir or source_of(given))


def run_choice(text: str) -> str | int:
    # A name begins with its date, so no fewer than four digits can be the start of one.
    if not re.fullmatch(r"-\d{1,9}|\d{1,3}", text):
        return text
    if int(text) == 0:
        raise argparse.ArgumentTypeError("runs are numbered from 1")
    return int(text) - (int(text) > 0)


def work_in_the_background() -> None:
    """Never take the processor from a controller on waking. On SIGTERM, clear up as on Ctrl-C."""
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.basicConfig(format="%(message)s")
