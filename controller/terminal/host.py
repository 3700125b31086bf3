"""Gives a session the whole process: its signals, its stderr, its logging and its priority."""

import asyncio
import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from controller.app.session import Session
from controller.runtime.realtime import prepare_for_real_time
from controller.terminal.console import Console
from controller.terminal.view import View

STDIN = 0


class TerminalHost:
    def __init__(self, console: Console, ends_with_stdin: bool) -> None:
        self._console, self._ends_with_stdin = console, ends_with_stdin
        self.may_notify_systemd = not ends_with_stdin

    def attach(self, session: Session) -> None:
        """Signals stay caught until the last checkpoint is written: Ctrl-C twice loses nothing."""
        signals = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # Respect nohup.
            signals.append(signal.SIGHUP)
        for number in signals:
            asyncio.get_running_loop().add_signal_handler(number, session.interrupt)
        if self._ends_with_stdin:
            asyncio.get_running_loop().add_reader(STDIN, _on_end_of_input, session)

    def prepare(self, session: Session) -> None:
        if not session.options.routine:
            session.loop.listeners.append(View(session.loop, self._console))
        prepare_for_real_time(session.config.common.loop.priority, session.options.fast)


@contextmanager
def terminal_host(ends_with_stdin: bool = False) -> Iterator[TerminalHost]:
    # On the root logger, so that a plug-in's messages and warnings stay off the loop too.
    logging.root.addHandler(console := Console())
    logging.getLogger("adhdp").setLevel(logging.INFO)
    logging.captureWarnings(True)
    try:
        yield TerminalHost(console, ends_with_stdin)
    finally:
        logging.root.removeHandler(console)
        console.finish()


def _on_end_of_input(session: Session) -> None:
    asyncio.get_running_loop().remove_reader(STDIN)
    session.interrupt()
