"""`adhdp sim`: stand-in devices that speak the real wires."""

import argparse
import signal
from functools import partial
from pathlib import Path
from typing import NoReturn

from controller.cli import sim_device, sim_pursuit
from controller.cli.options import add_seed_option, add_set_option
from controller.cli.pty_link import plugged
from controller.runtime.realtime import prepare_for_real_time
from controller.toml_writing import section
from plant_adapters.errors import InputError
from sim.boards import BOARDS
from sim.cable import Cable
from sim.line_console import LineConsole
from sim.pty_port import PtyPort
from sim.rig import Rig
from sim.rig_commands import USAGE, BadCommandError, obey, with_changes
from sim.rig_parameters import PRESETS
from sim.virtual_rig import VirtualRig

# Above the controller's default, because hardware does not wait for its host.
PRIORITY = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    devices = parser.add_subparsers(title="devices", metavar="DEVICE", required=True)
    summary = "a virtual rig on a pseudo-terminal"
    rig = devices.add_parser(
        "rig",
        help=summary,
        description=summary,
        epilog=f"While it runs, it takes these lines on stdin: {USAGE}.",
        allow_abbrev=False,
    )
    rig.add_argument(
        "--preset", choices=PRESETS, default="sensorsini", help="the physics (default: %(default)s)"
    )
    rig.add_argument(
        "--dialect", choices=BOARDS, default="native", help="the board (default: %(default)s)"
    )
    rig.add_argument(
        "--link", type=Path, required=True, metavar="PATH", help="where the port should appear"
    )
    add_set_option(rig, "motor_sign=-1")
    rig.add_argument(
        "--fault",
        action="append",
        default=[],
        dest="faults",
        metavar="LINE",
        help="carry out a line at the start, such as 'deaf 3'; repeatable",
    )
    rig.add_argument(
        "--hand", action="store_true", help="a simulated person stands the pole up between trials"
    )
    add_seed_option(rig)

    summary = "a device that a config describes, on a pseudo-terminal or an MQTT broker"
    device = devices.add_parser("device", help=summary, description=summary, allow_abbrev=False)
    device.set_defaults(execute=partial(sim_device.execute, priority=PRIORITY))
    sim_device.add_arguments(device)

    summary = "the pursuit game on an MQTT broker"
    pursuit = devices.add_parser("pursuit", help=summary, description=summary, allow_abbrev=False)
    pursuit.set_defaults(execute=sim_pursuit.execute)
    sim_pursuit.add_arguments(pursuit)


def execute(arguments: argparse.Namespace) -> int:
    console = LineConsole()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        with plugged(arguments.link.absolute()) as port:
            virtual = _build_rig(arguments, port)
            prepare_for_real_time(PRIORITY)
            console.say(_greeting(arguments, virtual))
            _serve(virtual, console)
    except KeyboardInterrupt:
        return 0


def _build_rig(arguments: argparse.Namespace, port: PtyPort) -> VirtualRig:
    board_type, seed = BOARDS[arguments.dialect], arguments.seed
    try:
        parameters = with_changes(PRESETS[arguments.preset], arguments.overrides, board_type)
        virtual = VirtualRig(board_type(Rig(parameters, seed)), port, Cable(seed), arguments.hand)
        for line in arguments.faults:
            obey(virtual, line)
    except BadCommandError as error:
        raise InputError(str(error)) from error
    return virtual


def _greeting(arguments: argparse.Namespace, virtual: VirtualRig) -> str:
    """Valid TOML, which ends with an empty line."""
    plant = {"kind": "serial", "port": str(virtual.port.link), **virtual.board.plant_config()}
    return (
        f"# Ready: the {arguments.preset} rig with a {arguments.dialect} board, "
        f"seed {arguments.seed}. This config attaches to it.\n"
    ) + section("plant", plant)


def _serve(virtual: VirtualRig, console: LineConsole) -> NoReturn:
    while True:
        for line in console.read(virtual.serve(console.watched())):
            try:
                console.say(obey(virtual, line))
            except BadCommandError as error:
                console.say(f"error: {error}")
