"""Options that several commands share."""

import argparse
import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from controller.app.operating import Target


def add_state_options(parser: argparse.ArgumentParser, config_help: str) -> None:
    parser.add_argument("config", nargs="?", type=Path, metavar="CONFIG", help=config_help)
    parser.add_argument(
        "--state-dir",
        type=Path,
        metavar="DIR",
        help="checkpoints, telemetry, calibration and the control socket (default: systemd's "
        "state directory, else one for each config file under ~/.local/state/adhdp)",
    )


def add_config_options(parser: argparse.ArgumentParser, config_help: str) -> None:
    add_state_options(parser, config_help)
    add_set_option(parser, "learner.kind=hdp")


def add_set_option(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        dest="overrides",
        metavar="KEY=VALUE",
        help=f"override a key, such as {example}; repeatable",
    )


def add_seed_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed",
        type=_seed,
        default=int.from_bytes(os.urandom(4)),
        metavar="N",
        help="seed for all that is random (default: random, and reported)",
    )


def target(arguments: argparse.Namespace) -> Target:
    return Target(arguments.config, arguments.state_dir)


def number(
    kind: Callable[[str], float], expected: str, is_allowed: Callable[[float], bool]
) -> Callable[[str], float]:
    """An option's `type`."""

    def parse(text: str) -> float:
        with suppress(ValueError):
            if is_allowed(value := kind(text)):
                return value
        raise argparse.ArgumentTypeError(f"expected {expected}, not {text}")

    return parse


seconds = number(float, "a number of seconds above 0", lambda value: 0 < value < math.inf)
count = number(int, "a whole number above 0", lambda value: value > 0)
whole_number = number(int, "a whole number, 0 or more", lambda value: value >= 0)
_seed = number(int, "a whole number from 0 to 2^63 - 1", lambda value: 0 <= value < 2**63)
