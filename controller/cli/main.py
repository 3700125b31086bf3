"""Picks the subcommand, and imports only that one, so that the command starts quickly."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from plant_adapters.errors import AdhdpError

COMMANDS = {
    "init": "print a commented config",
    "run": "run the controller; with no config, on the paper's simulated cart-pole",
    "status": "show what the running controller is doing",
    "arm": "let the running controller move its plant, and clear a fault whose cause is gone",
    "stop": "halt the plant and disarm; the controller stays up",
    "freeze": "keep balancing with the present weights: no learning and no exploration",
    "learn": "go back to learning",
    "set": "change the goal, the cost's weights or exploration, without a restart",
    "save": "store the present weights under a name, for good",
    "checkpoints": "list the stored weights",
    "rollback": "go back to stored weights, without a restart",
    "service": "write out the systemd units and the udev rule",
    "check": "test a rig's port, firmware and timing, or a broker, without moving anything",
    "jog": "nudge the cart each way at low power",
    "calibrate": "move the cart to measure the rig, and store the result",
    "firmware": "write out the reference firmware for an Arduino Uno",
    "sim": "run a stand-in device, such as a virtual rig on a pseudo-terminal",
    "bench": "compare learners over plants and seeds, redo a paper's experiments, or time this PC",
    "eval": "score a checkpoint: frozen over many starts, or by a game's gains",
    "dashboard": "serve a live page for a run, with a stop button",
    "analyze": "give a run's gains, margins, poles, step responses and cost",
    "report": "write one HTML file about a run, or a comparison of runs",
    "export": "write out telemetry as CSV, MATLAB or MCAP, the policy as JSON or C, or a GIF",
    "identify": "fit cart and pole parameters to a log, and write a config for a simulated twin",
}
# Any other command has a module of its own name.
MODULES = {
    **dict.fromkeys(("status", "arm", "stop", "freeze", "learn", "save", "rollback"), "operate"),
    **dict.fromkeys(("jog", "calibrate"), "routines"),
}


def main(argv: Sequence[str] | None = None) -> int:
    # Before numpy loads: on matrices this small, BLAS threads only add jitter.
    for library in ("OPENBLAS", "MKL", "OMP"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        status: int = arguments.execute(arguments)
        print(end="", flush=True)
    except AdhdpError as error:
        print(f"adhdp: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 1
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            where = error.filename or "input or output"
            print(f"adhdp: {where}: {error.strerror or error}. Check the disk.", file=sys.stderr)
        # Without this, Python complains again as it flushes what stdout still holds.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 1
    return status


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="adhdp", description="Learns to control a plant while running it."
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in argv[:1]:
            module = importlib.import_module(f"controller.cli.{MODULES.get(name, name)}")
            command.set_defaults(verb=name, execute=module.execute)
            module.add_arguments(command)

    arguments = parser.parse_args(argv)
    if arguments.version:
        print("adhdp", importlib.import_module("importlib.metadata").version("adhdp"))
        parser.exit()
    if "execute" not in arguments:
        parser.exit(2, parser.format_help())
    return arguments


if __name__ == "__main__":
    sys.exit(main())
