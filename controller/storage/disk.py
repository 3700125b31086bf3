"""Living with a disk that may be full, slow or read-only."""

import errno
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from controller.storage.events import CheckpointEvent
from plant_adapters.events import Event, EventKind

SLOW_S = 2.0
LAST_WRITES_TIMEOUT_S = 10.0
MOST_KEPT_FREE_BYTES = 200_000_000
SHARE_KEPT_FREE = 0.1


class Trouble:
    """Something amiss: shown by `status` while it lasts, and logged as it begins and ends."""

    text: Event | None = None

    def report(self, event: Event) -> None:
        if event != self.text:
            event.emit()
        self.text = event

    def clear(self, news: EventKind, **values: object) -> None:
        if self.text:
            news.emit(**values)
        self.text = None


def check_room_for_telemetry(folder: Path) -> None:
    """Telemetry leaves the last of a disk to checkpoints, and to the rest of the machine."""
    usage = shutil.disk_usage(folder)
    kept_bytes = min(MOST_KEPT_FREE_BYTES, SHARE_KEPT_FREE * usage.total)
    if usage.free < kept_bytes:
        reason = f"the disk is full, but for the last {kept_bytes / 1e6:.3g} MB or less"
        raise OSError(errno.ENOSPC, reason)


class Reserve:
    """A file that holds room for checkpoints against whatever else fills the disk or the quota."""

    def __init__(self, path: Path, checkpoint_bytes: int, checkpoints: int) -> None:
        self._path, self._step_bytes, self._steps = path, checkpoint_bytes, checkpoints
        self._is_in_use = False

    def hold(self) -> None:
        """Takes as much of the room as there is."""
        with suppress(OSError), self._path.open("ab") as file:
            for step in range(file.tell() // self._step_bytes, self._steps):
                os.posix_fallocate(file.fileno(), step * self._step_bytes, self._step_bytes)

    def release(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def make_room_for(self, write: Callable[[], object]) -> None:
        """It gives up one checkpoint's room at a time, since telemetry would take the rest."""
        was_in_use, self._is_in_use = self._is_in_use, False
        try:
            while True:
                try:
                    write()
                    return
                except OSError as error:
                    if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                        raise
                    if not (was_in_use or self._is_in_use):
                        CheckpointEvent.USING_RESERVE.emit()
                    self._is_in_use = True
                    if not self._shrink():
                        raise
        finally:
            self.hold()

    def _shrink(self) -> bool:
        with suppress(OSError):
            if size := self._path.stat().st_size:
                os.truncate(self._path, max(0, size - self._step_bytes))
                return True
        return False
