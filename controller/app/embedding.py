"""Runs a session for another program, such as a notebook, and leaves its process as it was.

A plant that keeps its own time runs in a child process, which can have real-time priority and an
interpreter to itself. Any other runs on a thread, which has an event loop of its own.
"""

import asyncio
import gc
import json
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue

from controller.app.given import Given
from controller.app.operating import Target
from controller.app.run_options import FLAGS, RunOptions
from controller.app.running import run
from controller.app.session import Session
from controller.app.stopping import stop_all
from controller.config import Config
from controller.runtime.status import Status
from plant_adapters import python_object
from plant_adapters.errors import AdhdpError, InputError
from plant_adapters.events import Event, listening
from plant_adapters.transport.event_loop import run_precisely

# -P, or a file of the user's named controller.py would be run in its place.
RUN_COMMAND = (sys.executable, "-P", "-m", "controller.cli.main", "run", "--json")
ERROR_MARK = "adhdp: "
MOST_WAITING_LINES = 1000


def run_embedded(given: Given, options: RunOptions) -> tuple[Status, bool, bool]:
    """The summary, whether the run succeeded, and whether SIGINT ended it."""
    config = given.config
    is_here = config.plant_kind.in_process or config.plant_name == python_object.NAME
    runner = _OnThread(config, options) if is_here else _InChild(given, options)
    to_stop = None if config.plant_kind.in_process else Target(state_dir=options.state_dir)
    with _catching_signals(runner.interrupt, to_stop) as caught:
        summary, succeeded = runner.run()
    return summary, succeeded, signal.SIGINT in caught


class _OnThread:
    may_notify_systemd = False

    def __init__(self, config: Config, options: RunOptions) -> None:
        self._config, self._options = config, options
        self._lines: SimpleQueue[str | None] = SimpleQueue()
        self._attached: tuple[Session, asyncio.AbstractEventLoop] | None = None
        self._is_interrupted = False
        self._undo = ExitStack()

    def run(self) -> tuple[Status, bool]:
        with _own_log, self._undo, ThreadPoolExecutor(1, "control") as thread:
            try:
                outcome = thread.submit(self._run)
                while line := self._lines.get():
                    print(line, file=sys.stderr)
            finally:
                self.interrupt()
        return outcome.result()

    def interrupt(self) -> None:
        self._is_interrupted = True
        if self._attached:
            session, event_loop = self._attached
            session.is_interrupted = True  # A plant that never waits lets no callback in.
            with suppress(RuntimeError):  # The run is over.
                event_loop.call_soon_threadsafe(session.interrupt)

    def attach(self, session: Session) -> None:
        self._attached = session, asyncio.get_running_loop()
        if self._is_interrupted:
            session.interrupt()

    def prepare(self, session: Session) -> None:
        if not session.loop.plant.spec.physical:
            return
        if not gc.get_freeze_count():  # A full collection of a notebook's objects takes ticks.
            gc.freeze()
            self._undo.callback(gc.unfreeze)
        if priority := session.config.common.loop.priority:
            with suppress(PermissionError):  # It is this thread's alone, and ends with it.
                policy = os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
                os.sched_setscheduler(0, policy, os.sched_param(priority))

    def _run(self) -> tuple[Status, bool]:
        try:
            with listening(self._hear):
                return run_precisely(run(self._config, self._options, self))
        finally:
            self._lines.put(None)

    def _hear(self, event: Event) -> None:
        is_wanted = event.level >= logging.WARNING or not self._options.fast
        if is_wanted and event and self._lines.qsize() < MOST_WAITING_LINES:
            self._lines.put(event)


class _InChild:
    """The child ends as its stdin closes, which it does however this process dies."""

    def __init__(self, given: Given, options: RunOptions) -> None:
        values = {
            "state-dir": options.state_dir,
            "seed": options.seed,
            "from": options.source,
            "seconds": options.seconds,
            "until-balanced": options.until_balanced,
        }
        self._command = [
            *RUN_COMMAND,
            *([str(given.path.absolute())] if given.path else []),
            "--ends-with-stdin",
            *(f"--{name}" for name in FLAGS if getattr(options, name)),
            *(f"--{name}={value}" for name, value in values.items() if value is not None),
            *(f"--set={override}" for override in given.overrides),
        ]
        its_end, our_end = os.pipe()
        self._stdin, self._lifeline = os.fdopen(its_end, "rb"), os.fdopen(our_end, "wb", 0)

    def run(self) -> tuple[Status, bool]:
        said: list[str] = []
        with (
            self._stdin,
            self._lifeline,
            subprocess.Popen(
                self._command,
                stdin=self._stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                errors="replace",
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # For plug-ins.
                start_new_session=True,  # To outlive a kill of our group, and stop the plant.
            ) as child,
        ):
            assert child.stdout
            assert child.stderr
            try:
                for line in child.stderr:
                    if said or line.startswith(ERROR_MARK):
                        said.append(line)
                    else:
                        print(line, end="", file=sys.stderr)
            finally:
                self.interrupt()
            printed = child.stdout.read().splitlines()
        if said or child.returncode not in (0, 1) or not printed:
            kind = InputError if child.returncode == InputError.exit_status else AdhdpError
            message = "".join(said).removeprefix(ERROR_MARK).strip()
            raise kind(message or f"The controller ended abruptly, with status {child.returncode}.")
        return json.loads(printed[-1]), child.returncode == 0

    def interrupt(self) -> None:
        self._lifeline.close()


@contextmanager
def _catching_signals(interrupt: Callable[[], None], to_stop: Target | None) -> Iterator[set[int]]:
    """A notebook's or asyncio's own handler for SIGINT may raise nothing, and so stop nothing.

    The other signals take their usual course once the plant is at rest and all is stored.
    Ctrl-Z would not reach a child, so it first disarms `to_stop`.
    """
    caught: set[int] = set()

    def catch(number: int, _: object) -> None:
        caught.add(number)
        interrupt()

    handlers: dict[int, Callable[[int, object], None]]
    handlers = dict.fromkeys((signal.SIGINT, signal.SIGTERM, signal.SIGHUP), catch)
    if to_stop:
        handlers[signal.SIGTSTP] = lambda *_: _suspend(to_stop)
    try:
        with ExitStack() as restore:
            is_main = threading.current_thread() is threading.main_thread()
            for number, handler in handlers.items() if is_main else ():
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    restore.callback(signal.signal, number, signal.signal(number, handler))
            yield caught
    except AdhdpError as error:
        if signal.SIGINT in caught:  # A loop that passes over failed runs must end all the same.
            raise KeyboardInterrupt from error
        raise
    finally:
        for other in caught - {signal.SIGINT}:
            signal.raise_signal(other)


def _suspend(to_stop: Target) -> None:
    stop_all(to_stop)
    signal.raise_signal(signal.SIGSTOP)


class _OwnLog:
    """While any run is going, the caller's log handlers stay off its loop, as they may block."""

    def __init__(self) -> None:
        self._log, self._lock, self._runs = logging.getLogger("adhdp"), threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._runs:
                self._before = self._log.propagate, self._log.level
            self._runs, self._log.propagate = self._runs + 1, False

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._runs -= 1
            if not self._runs:
                self._log.propagate, level = self._before
                self._log.setLevel(level)


_own_log = _OwnLog()
