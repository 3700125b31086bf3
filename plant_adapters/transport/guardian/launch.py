"""Starts a guardian's process, and waits for its end."""

import asyncio
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from plant_adapters.errors import AdhdpError

DEFAULT_PRIORITY = 50
START_TIMEOUT_S, EXIT_TIMEOUT_S = 10.0, 3.0
LONGEST_GREETING_BYTES = 16


class Child:
    """Its `main` gets the guarded descriptor, one to the controller, a priority, and the rest."""

    process: subprocess.Popen[bytes] | None = None

    async def start(self, program: ModuleType, fd: int, *arguments: object) -> socket.socket:
        """Returns the way to it, once it has said that it is up."""
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        priority = os.sched_getparam(0).sched_priority or DEFAULT_PRIORITY
        # Without site-packages it starts in a few milliseconds, but has to be told where it lives.
        code = (
            f"import sys; sys.path.append({str(Path(__file__).parents[3])!r}); "
            f"from {program.__name__} import main; main()"
        )
        words = map(str, (fd, theirs.fileno(), priority, *arguments))
        with _closed_on_failure(ours):
            ours.setblocking(False)
            with theirs:
                self.process = subprocess.Popen(  # noqa: ASYNC220, as it must outlive the loop.
                    [sys.executable, "-I", "-S", "-c", code, *words],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    pass_fds=(fd, theirs.fileno()),
                    start_new_session=True,
                )
            async with asyncio.timeout(START_TIMEOUT_S):
                if not await asyncio.get_running_loop().sock_recv(ours, LONGEST_GREETING_BYTES):
                    raise ConnectionError("it ended at once")
        return ours

    async def reap(self) -> None:
        give_up_s = time.monotonic() + EXIT_TIMEOUT_S
        while self.process and self.process.poll() is None:
            if time.monotonic() > give_up_s:
                self.process.kill()
            await asyncio.sleep(0.005)


@contextmanager
def _closed_on_failure(connection: socket.socket) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        connection.close()
        if not isinstance(error, OSError):
            raise
        raise AdhdpError(
            f"The guardian process did not start: {str(error) or 'it took too long'}. "
            f"Check that this user may start processes with {sys.executable}."
        ) from error
