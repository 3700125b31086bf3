"""Finds running controllers, and asks them. It imports little, so that `adhdp stop` is quick."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from controller.runtime.control_client import NotAllowedError, NotRunningError, Request, ask
from controller.storage.registry import known_state_dirs
from controller.storage.state_dir import default_state_dir, owners_config
from plant_adapters.errors import AdhdpError, InputError

Status = dict[str, Any]
Requests = dict[Path, Request | AdhdpError]
Answers = dict[Path, Status | AdhdpError]


class Target(NamedTuple):
    """Which run the user means. With neither, any."""

    config: Path | None = None
    state_dir: Path | None = None

    @property
    def folder(self) -> Path:
        return self.state_dir or default_state_dir(self.config)


def is_config(path: Path) -> bool:
    return path.suffix == ".toml" and not path.is_dir()


def source_of(given: Path | None) -> Path:
    """A config stands for its state directory."""
    if given is None or is_config(given):
        return default_state_dir(given)
    return given


def candidates(target: Target) -> list[Path]:
    """The state directory given, those of the config given, or else all that may be in use."""
    given = target.folder
    if target.state_dir:
        return [given]
    others = known_state_dirs() - {given.resolve()}
    if target.config:
        config = target.config.resolve()
        others = {state_dir for state_dir in others if owners_config(state_dir) == config}
    return [given, *sorted(others)]


def ask_each(state_dirs: Iterable[Path], verb: str) -> Answers:
    return replies(send_each(state_dirs, verb))


def send_each(state_dirs: Iterable[Path], verb: str) -> Requests:
    """All are told before any is waited for, so one that hangs delays no other."""
    requests: Requests = {}
    for state_dir in state_dirs:
        try:
            requests[state_dir] = Request(state_dir, verb)
        except AdhdpError as error:
            requests[state_dir] = error
    return requests


def replies(requests: Requests) -> Answers:
    answers: Answers = {}
    for state_dir, request in requests.items():
        try:
            answers[state_dir] = request.reply() if isinstance(request, Request) else request
        except AdhdpError as error:
            answers[state_dir] = error
    return answers


def change(state_dir: Path, changes: dict[str, Any] | None) -> Status:
    """`adhdp set`. With None, it goes back to the config."""
    return ask(state_dir, "set", changes=changes, cwd=str(Path.cwd()))


def the_only_controller(target: Target) -> Path:
    """Its state directory. If none is running: the only one there is, or else the default."""
    state_dirs = candidates(target)
    if len(state_dirs) == 1:
        return state_dirs[0]
    answers = ask_each(state_dirs, "status").items()
    running = [at for at, got in answers if not isinstance(got, NotRunningError | NotAllowedError)]
    if len(running) > 1:
        choices = "".join(f"\n  --state-dir {state_dir}" for state_dir in running)
        raise InputError(f"Several controllers are running. Choose one:{choices}")
    closed = [state_dir for state_dir, got in answers if isinstance(got, NotAllowedError)]
    used = [state_dir for state_dir in state_dirs if os.path.lexists(state_dir)]
    return (running or closed or (used if len(used) == 1 else state_dirs))[0]
