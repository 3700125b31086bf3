"""`adhdp service`: installs the systemd units, and does for them what a crashed run could not."""

import argparse
import asyncio
import os
import re
import sys
import time
from pathlib import Path

import controller
from plant_adapters.errors import AdhdpError, InputError
from plant_adapters.files import write_new

SYSTEM_FILES = {
    "adhdp@.service": "systemd/system/adhdp@.service",
    "70-adhdp.rules": "udev/rules.d/70-adhdp.rules",
    "sysusers.conf": "sysusers.d/adhdp.conf",
}
USER_FILES = {"user/adhdp@.service": "systemd/user/adhdp@.service"}
COMMAND_IN_UNITS = "/usr/bin/env adhdp"
HIDDEN_FROM_SERVICES = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")
# A guardian that outlives its controller keeps the port for up to two seconds.
HALT_PATIENCE_S, HALT_RETRY_S = 3.0, 0.1

SYSTEM_STEPS = """
    sudo systemd-sysusers && sudo systemctl daemon-reload
    sudo udevadm control --reload && sudo udevadm trigger --subsystem-match=tty
    sudo usermod -aG adhdp $USER    # to operate it, from your next login
    sudo install -D -m 640 -g adhdp rig.toml /etc/adhdp/rig.toml
    sudo systemctl enable --now adhdp@rig"""
USER_STEPS = """
    systemctl --user daemon-reload
    loginctl enable-linger    # to keep it running after you log out
    install -D -m 600 rig.toml ~/.config/adhdp/rig.toml
    systemctl --user enable --now adhdp@rig"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    summary = "write the unit, the udev rule and the service's user, and print the next steps"
    install = actions.add_parser("install", help=summary, description=summary)
    install.add_argument("--user", action="store_true", help="write a unit that runs as you")
    install.add_argument(
        "--into",
        type=Path,
        metavar="DIR",
        help="the folder that stands for /etc or, with --user, ~/.config",
    )
    summary = "tell a physical plant that has no controller to stop; the units run this"
    halt = actions.add_parser("halt", help=summary, description=summary)
    halt.add_argument("config", type=Path, metavar="CONFIG", help="the rig's config")


def execute(arguments: argparse.Namespace) -> int:
    if "config" not in arguments:
        _install(arguments)
    # systemd sets this to "killed" or "dumped" unless the run ended itself, leaving the plant safe.
    elif os.environ.get("EXIT_CODE") != "exited":
        asyncio.run(_bring_to_rest(arguments.config))
    return 0


def _install(arguments: argparse.Namespace) -> None:
    user_config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    usual_root = user_config if arguments.user else Path("/etc")
    root = arguments.into or usual_root
    command = Path(sys.argv[0]).absolute()
    contents = {
        root / target: _template(source).replace(COMMAND_IN_UNITS, _as_unit_word(command)).encode()
        for source, target in (USER_FILES if arguments.user else SYSTEM_FILES).items()
    }
    try:
        changed = write_new(contents)
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename or root}: {error.strerror}. Run this with sudo, or "
            "with --user for a unit of your own."
        ) from error
    if changed:
        raise InputError(
            f"These differ from this version's, so nothing was written: "
            f"{', '.join(map(str, changed))}. Move them away first. Changes of your own to a "
            "unit are best kept apart, with `systemctl edit`."
        )
    print(*(f"Wrote {path}" for path in contents), sep="\n")
    lead = f"Once these are in {usual_root}" if root != usual_root else "Next"
    steps = USER_STEPS if arguments.user else SYSTEM_STEPS
    print(f"\n{lead}, for a config rig.toml:", steps, sep="\n")
    if not arguments.user and (hidden := _hidden_part(command)):
        print(
            f"\nWarning: the service cannot see {hidden}, so it will not start. Install adhdp "
            "elsewhere, such as in /opt/adhdp with the system's Python, or use --user.",
            file=sys.stderr,
        )


def _template(name: str) -> str:
    """The folder is inside an installed package, and beside it in a checkout."""
    package = Path(controller.__file__).parent
    folder = package if (package / "systemd").is_dir() else package.parent
    return (folder / "systemd" / name).read_text()


def _as_unit_word(command: Path) -> str:
    if re.search(r"""["'\\$]""", text := str(command)) or not text.isprintable():
        raise InputError(
            f"systemd cannot run {text!r}: its path has a quote, a backslash, a dollar or a "
            "control character. Install adhdp in another folder."
        )
    text = text.replace("%", "%%")
    return f'"{text}"' if " " in text else text


def _hidden_part(command: Path) -> Path | None:
    parts = (command, Path(sys.executable).resolve(), Path(controller.__file__).resolve().parent)
    return next((p for p in parts if any(map(p.is_relative_to, HIDDEN_FROM_SERVICES))), None)


async def _bring_to_rest(config_path: Path) -> None:
    # Imported here, so that a clean stop and an install need not wait for numpy.
    import numpy as np

    from controller.app.building import build
    from controller.config import load_config

    plant, _ = build(load_config(config_path), np.random.default_rng(0), fast=False)
    if not plant.spec.physical:
        return
    give_up_s = time.monotonic() + HALT_PATIENCE_S
    while True:
        try:
            await plant.open()
            break
        except AdhdpError:
            if time.monotonic() > give_up_s:
                raise
            await asyncio.sleep(HALT_RETRY_S)
    await plant.close()
    print("The controller did not end by itself. Its plant has been told to stop.")
