"""Finds the processes that may move a plant, from the instant that they are launched."""

import argparse
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from controller.runtime.control_client import SOCKET_NAME
from controller.storage.registry import service_state_root
from controller.storage.state_dir import LOCK, default_state_dir, user_state_root

MOVING_COMMANDS = ("run", "calibrate", "jog")
PROGRAM = re.compile(r"(.*/)?adhdp|(.*/)?controller[./]cli[./]main(\.py)?")
EXEC_TRIES, EXEC_WAIT_S = 20, 0.005


class Launch(NamedTuple):
    pid: int
    state_dir: Path
    config: Path | None
    state_root: Path | None
    """Where it lists itself as running. None if it is another user's."""
    is_controller: bool
    """Otherwise it only has such a command among its words, as `nice`, `uv run` or `ssh` may."""

    def is_alive(self) -> bool:
        with suppress(OSError):
            return bool(_words(str(self.pid), "cmdline"))
        return False

    def is_listening(self) -> bool:
        """It has its control socket open, though the socket's file may have been deleted."""
        with suppress(OSError):
            table = os.fsdecode(Path(f"/proc/{self.pid}/net/unix").read_bytes())
            inodes = re.findall(rf"(\d+) \S+/{re.escape(SOCKET_NAME)}$", table, re.MULTILINE)
            sockets = {f"socket:[{inode}]" for inode in inodes}
            return any(file.name in sockets for file in _open_files(str(self.pid)))
        return False


def find_launches() -> Iterator[Launch]:
    for pid in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError, argparse.ArgumentError):
            words = _words(pid, "cmdline")
            for at, (program, command) in enumerate(pairwise(words)):
                if command in MOVING_COMMANDS and PROGRAM.fullmatch(program):
                    is_python = Path(words[0]).name.startswith("python")
                    is_its_script = at == 1 or words[1].startswith("-")
                    yield _launch(pid, words[at + 2 :], is_python and is_its_script)
                    break


def _launch(pid: str, words: list[str], is_controller: bool) -> Launch:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--state-dir")
    parser.add_argument("--from")
    known, others = parser.parse_known_args(words)
    try:
        folder = Path(f"/proc/{pid}/cwd").readlink()
        environment = dict(entry.partition("=")[::2] for entry in _words(pid, "environ"))
    except PermissionError:
        folder, environment = Path("/"), None
    # No other option's value is a file, and a config that is not there moves nothing.
    paths = (folder / word for word in others)
    config = next((p for p in paths if os.path.exists(p) and not p.is_dir()), None)  # noqa: PTH110

    locks = (file for file in _open_files(pid) if file.name == LOCK)
    # The folder or the config may have been moved since the launch, but a lock moves with it.
    if is_controller and (lock := next(locks, None)):
        state_dir = lock.parent
    elif known.state_dir:
        state_dir = folder / known.state_dir
    elif environment is not None:
        state_dir = folder / default_state_dir(config, environment)
    else:
        state_dir = service_state_root() / (config.stem if config else "")
    if environment is None and state_dir.stat().st_uid != Path(f"/proc/{pid}").stat().st_uid:
        raise PermissionError(state_dir)
    root = None if environment is None else (folder / user_state_root(environment)).resolve()
    return Launch(int(pid), state_dir.resolve(), config and config.resolve(), root, is_controller)


def _open_files(pid: str) -> Iterator[Path]:
    """None of another user's."""
    with suppress(PermissionError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                yield descriptor.readlink()


def _words(pid: str, name: str) -> list[str]:
    """They are missing for a moment while a launcher turns into the program that it launches."""
    for _ in range(EXEC_TRIES):
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 - For speed.
            content = file.read()
        if content or not os.access(f"/proc/{pid}/exe", os.F_OK):  # Kernel threads have neither.
            break
        time.sleep(EXEC_WAIT_S)
    return os.fsdecode(content).split("\0")[:-1]
