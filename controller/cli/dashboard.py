"""`adhdp dashboard`: serves a live page for a run, with a stop button."""

import argparse
import ipaddress
import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from controller.app.operating import the_only_controller
from controller.app.stopping import stop_watched
from controller.cli import options
from controller.lab.dashboard.watch import Watch
from plant_adapters.errors import InputError, import_with_extra

DEFAULT_PORT = 8750
_port = options.number(int, "a port from 0 to 65535", lambda port: 0 <= port < 2**16)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_state_options(parser, "the controller's config (default: find a running one)")
    add = parser.add_argument
    add("--port", type=_port, default=DEFAULT_PORT, help="0 takes any (default: %(default)s)")
    add(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="where to listen (default: %(default)s, this machine only)",
    )
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="another name that browsers use for this machine; repeatable",
    )


def execute(arguments: argparse.Namespace) -> int:
    server = import_with_extra("controller.lab.dashboard.server", "dashboard")
    # A slip of the keyboard would otherwise give a stop button that is wired to nothing.
    if arguments.config and not arguments.config.is_file():
        raise InputError(f"There is no config {arguments.config}. For a folder, use --state-dir.")
    if arguments.state_dir and arguments.state_dir.is_file():
        raise InputError(f"{arguments.state_dir} is a file. Give --state-dir the run's folder.")
    target = options.target(arguments)
    watch = Watch(partial(the_only_controller, target), partial(stop_watched, target))
    with _listen(arguments.host, arguments.port) as listener:
        host, port, *_ = listener.getsockname()
        token = secrets.token_hex(24)
        url = f"http://{_name_for(host)}:{port}/?token={token}"
        print(f"Watching {watch.state_dir}. Ctrl-C ends the dashboard only.", file=sys.stderr)
        if not ipaddress.ip_address(host).is_loopback:
            print("The token crosses the network unencrypted. Prefer ssh -L.", file=sys.stderr)
        with _private_link_to(url) as link:
            choices = f"Open {link}, or paste" if link else "Paste"
            print(f"{choices} this address into a browser:", file=sys.stderr)
            print(url, flush=True)
            server.serve(listener, watch, [arguments.host, *arguments.allow_host], token)
    return 0


def _name_for(host: str) -> str:
    """Never localhost: another user may hold this port at its other address, and get the token."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]" if ":" in host else host


@contextmanager
def _private_link_to(url: str) -> Iterator[str | None]:
    """A link that is clicked becomes a browser's argument, which every user can read in `ps`.

    So this one names a file that only its owner can open. With no room for a file it is None.
    """
    with ExitStack() as stack:
        link = None
        with suppress(OSError):
            folder = TemporaryDirectory(prefix="adhdp-", ignore_cleanup_errors=True)
            file = Path(stack.enter_context(folder), "dashboard.html")
            file.write_text(f'<meta http-equiv="refresh" content="0; url={url}">')
            link = file.as_uri()
        yield link


def _listen(host: str, port: int) -> socket.socket:
    if not host:  # To a socket, that means every network.
        raise InputError("--host is empty. Give an address of this machine, or leave it out.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --port (0 takes any "
            "that is free), and a --host that is an address of this machine."
        ) from error
