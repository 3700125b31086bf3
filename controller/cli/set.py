"""`adhdp set`: changes the running controller's goal, cost or exploration."""

import argparse
from pathlib import Path

from controller.app.operating import change, the_only_controller
from controller.cli import options
from controller.cli.operate import show
from controller.overrides import parse_override
from plant_adapters.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "changes",
        nargs="*",
        metavar="[CONFIG] KEY=VALUE",
        help="such as goal.x=0.1, learner.weights.x=4 or learner.exploration.floor=0.05",
    )
    add("--reset", action="store_true", help="drop all changes, and go back to the config")
    add("--state-dir", type=Path, metavar="DIR", help="the controller's (default: find it)")
    add("--json", action="store_true", help="print the status as one JSON object")


def execute(arguments: argparse.Namespace) -> int:
    words: list[str] = arguments.changes
    has_config = bool(words) and ("=" not in words[0]) and Path(words[0]).is_file()
    arguments.config = Path(words.pop(0)) if has_config else None
    changes = dict(map(parse_override, words))
    if bool(changes) == arguments.reset:
        raise InputError("Give KEY=VALUE, such as goal.x=0.1, or else --reset.")
    show(change(the_only_controller(options.target(arguments)), changes or None), arguments.json)
    return 0
