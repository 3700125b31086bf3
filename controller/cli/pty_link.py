"""The port of a stand-in, at the path that --link gives."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plant_adapters.errors import InputError
from sim.pty_port import PtyPort


@contextmanager
def plugged(link: Path) -> Iterator[PtyPort]:
    port = PtyPort(link)
    try:
        port.plug()
    except FileExistsError as error:
        raise InputError(
            f"{link} already exists, and may be another rig's. Remove it, or change --link."
        ) from error
    except OSError as error:
        raise InputError(
            f"{link}: {error.strerror}. Give --link a path in a folder that you can write to."
        ) from error
    try:
        yield port
    finally:
        port.unplug()
