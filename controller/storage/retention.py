"""Deletes the oldest telemetry, where the user has set a limit."""

from contextlib import suppress
from pathlib import Path

from controller.storage.events import TelemetryEvent
from controller.storage.segment import SEGMENT_NAME, delete_with_its_log
from controller.storage.segment_reader import UnreadableSegmentError, read_segment

DAY_S = 86400


class Retention:
    """Days are days of recording, so neither a holiday nor a wrong clock empties the folder."""

    def __init__(
        self, folder: Path, run: str, keep_days: float | None, keep_gb: float | None
    ) -> None:
        self._folder, self._run = folder, run
        self._keep_s = keep_days and keep_days * DAY_S
        self._keep_bytes = keep_gb and keep_gb * 1e9
        self._recorded_s: dict[Path, float | None] = {}

    def apply(self) -> None:
        """Call it between segments, when none is being written."""
        if not (self._keep_s or self._keep_bytes):
            return
        paths = [path for path in self._folder.glob("*") if SEGMENT_NAME.fullmatch(path.name)]
        # This run is the newest, whatever the clock said when it began.
        paths.sort(key=lambda path: (path.name.startswith(self._run), path.name), reverse=True)
        known = self._recorded_s
        self._recorded_s = {p: known[p] if p in known else _recorded_s(p) for p in paths}

        newer_s, total_bytes, deleted = 0.0, 0, []
        for path, recorded_s in self._recorded_s.items():
            if recorded_s is None:
                continue
            with suppress(FileNotFoundError):
                total_bytes += path.stat().st_size
                is_old = self._keep_s and newer_s >= self._keep_s
                if is_old or (self._keep_bytes and total_bytes > self._keep_bytes):
                    delete_with_its_log(path)
                    deleted.append(path.name)
                newer_s += recorded_s
        if deleted:
            TelemetryEvent.DELETED.emit(segments=len(deleted), newest=deleted[0])


def _recorded_s(path: Path) -> float | None:
    """None for a file that this version cannot judge, and so leaves alone."""
    with suppress(OSError, UnreadableSegmentError), read_segment(path) as segment:
        end = "(SELECT time_s FROM ticks ORDER BY tick {} LIMIT 1)"
        ((span_s,),) = segment.query(f"SELECT {end.format('DESC')} - {end.format('ASC')}")
        return float(span_s or 0)
    return None
