"""The client's end of the control socket. It imports little, so that `adhdp stop` is quick."""

import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from plant_adapters.errors import AdhdpError, InputError

SOCKET_NAME = "control.sock"
LONGEST_REQUEST_BYTES = 16384
TIMEOUT_S = 3.0
DISK_TIMEOUT_S = 10.0
DISK_COMMANDS = ("save", "rollback", "freeze", "learn", "set")


class NotRunningError(AdhdpError):
    pass


class NotAllowedError(AdhdpError):
    pass


@contextmanager
def socket_address(state_dir: Path) -> Iterator[str]:
    """A socket's address holds only 107 bytes, so go through a handle on the folder."""
    folder = os.open(state_dir, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET_NAME}"
    finally:
        os.close(folder)


def ask(state_dir: Path, command: str, name: str | None = None, **more: Any) -> dict[str, Any]:
    """Sends one line of JSON, and returns the controller's status after the command."""
    return Request(state_dir, command, name, **more).reply()


def _plain(value: Any) -> Any:
    """A script may hand over numpy's numbers and arrays, or a path."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


class Request:
    """Sent as it is made, so that several controllers can be told before any is waited for."""

    def __init__(self, state_dir: Path, command: str, name: str | None = None, **more: Any) -> None:
        self._state_dir = state_dir
        request = {"command": command, "name": name, "expires_s": time.monotonic() + TIMEOUT_S}
        line = json.dumps(request | more, default=_plain).encode() + b"\n"
        if len(line) > LONGEST_REQUEST_BYTES:
            raise InputError("That is too long to send. Put a long goal in a CSV file.")
        with self._explained(), ExitStack() as on_failure, socket_address(state_dir) as address:
            self._connection = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            self._connection.settimeout(TIMEOUT_S + DISK_TIMEOUT_S * (command in DISK_COMMANDS))
            self._connection.connect(address)
            self._connection.sendall(line)
            on_failure.pop_all()

    def reply(self) -> dict[str, Any]:
        with self._explained(), self._connection, self._connection.makefile() as replies:
            reply: dict[str, Any] = json.loads(replies.readline())
        if "error" in reply:
            is_bad_input = reply.get("exit_status") == InputError.exit_status
            raise (InputError if is_bad_input else AdhdpError)(reply["error"])
        return reply

    @contextmanager
    def _explained(self) -> Iterator[None]:
        state_dir = self._state_dir
        try:
            yield
        except PermissionError as error:
            raise NotAllowedError(
                f"{state_dir / SOCKET_NAME}: permission denied. Only the controller's user and "
                "group may use it. For a service, run `sudo usermod -aG adhdp $USER`, then log in "
                "again."
            ) from error
        except (TimeoutError, BlockingIOError) as error:
            raise AdhdpError(
                f"The controller in {state_dir} does not answer. If it is suspended, a physical "
                "plant's watchdog has cut the motor; resume or end the process."
            ) from error
        except (OSError, ValueError) as error:
            raise NotRunningError(
                f"No controller is running in {state_dir}. Start one with `adhdp run`, or give "
                "the config or --state-dir that it was started with."
            ) from error
