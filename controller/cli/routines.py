"""`adhdp calibrate` and `adhdp jog`. Typing the command is the arming."""

import argparse

from controller.app.run_options import RunOptions
from controller.app.running import run_routine
from controller.cli import options
from controller.config import load_config
from controller.terminal.host import terminal_host
from plant_adapters.protocol import Commissionable
from plant_adapters.transport.event_loop import run_precisely

STRONGEST = 0.4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_options(parser, "the rig's config")
    add = parser.add_argument
    add("--fast", action="store_true", help="simulated rigs only: do not wait")
    if parser.get_default("verb") == "jog":
        meaning = f"a share of full power, up to {STRONGEST} (default: 0.2)"
        effort = options.number(
            float, f"above 0 and at most {STRONGEST}", lambda v: 0 < v <= STRONGEST
        )
        add("--effort", type=effort, default=0.2, help=meaning)


def execute(arguments: argparse.Namespace) -> int:
    def start(rig: Commissionable) -> None:
        rig.start_jog(arguments.effort) if "effort" in arguments else rig.start_calibration()

    config = load_config(arguments.config, arguments.overrides)
    state_dir = options.target(arguments).folder
    chosen = RunOptions(state_dir, fast=arguments.fast, arm=True, routine=True)
    with terminal_host() as host:
        return 0 if run_precisely(run_routine(config, chosen, host, start)) else 1
