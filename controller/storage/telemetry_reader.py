"""Telemetry as numpy arrays. Nothing here writes, so it is safe while the controller runs.

A source is a state directory, a folder of segments, or one segment under any name.
"""

import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from controller.storage.segment import SEGMENT_NAME
from controller.storage.segment_reader import UnreadableSegmentError, read_segment
from controller.storage.stored_run import StoredRun
from controller.storage.telemetry_records import Selection, StoredEvent, StoredTrial, Ticks
from plant_adapters.errors import InputError

__all__ = [
    "NoTelemetryError",
    "Selection",
    "StoredEvent",
    "StoredRun",
    "StoredTrial",
    "Ticks",
    "list_runs",
    "no_ticks_in",
    "open_run",
    "run_names",
]

log = logging.getLogger("adhdp.telemetry")

Source = str | os.PathLike[str]


class NoTelemetryError(InputError):
    """Nothing has been recorded there, or not under that name."""


def no_ticks_in(run: StoredRun) -> NoTelemetryError:
    return NoTelemetryError(
        f"Run {run.name} has recorded no ticks. `adhdp export runs` lists the others, for --run."
    )


def run_names(source: Source) -> list[str]:
    """Oldest first. In a folder this opens no file."""
    return list(_segments_by_run(Path(source)))


def list_runs(source: Source, *, live: bool = True) -> list[StoredRun]:
    """Oldest first. A run that cannot be read is logged and left out.

    Unless `live`, the runs see no later segments, which spares each call a look through the folder.
    """
    runs = []
    for name, paths in _segments_by_run(source := Path(source)).items():
        segments = partial(_segments_of, source, name) if live else paths.copy
        try:
            runs.append(_opened(source, name, paths, segments))
        except InputError as error:
            log.warning("%s", error)
    return runs


def open_run(source: Source, name: str | int = -1) -> StoredRun:
    """By its name, a start of it that no other run shares, or its index: -1 is the newest."""
    runs = _segments_by_run(source := Path(source))
    if not runs:
        raise NoTelemetryError(
            f"There is no telemetry in {source}. Give the config or the --state-dir that "
            "`adhdp run` was given, or name a segment."
        )
    names = list(runs)
    if isinstance(name, int):
        found = [names[name]] if -len(names) <= name < len(names) else []
    else:
        found = [known for known in names if known.startswith(name)]
    if len(found) != 1:
        choices = found or names
        raise NoTelemetryError(
            f"{source} has {len(found) or 'no'} runs that match {name!r}. Choose one of "
            f"{'…, ' * (len(choices) > 10)}{', '.join(choices[-10:])}."
        )
    return _opened(source, found[0], runs[found[0]], partial(_segments_of, source, found[0]))


def _opened(
    source: Path, name: str, paths: list[Path], segments: Callable[[], list[Path]]
) -> StoredRun:
    for path in reversed(paths):  # Retention takes the oldest first.
        try:
            with read_segment(path) as segment:
                return StoredRun(segment, segments)
        except FileNotFoundError:
            continue
        except (ValueError, KeyError, TypeError) as error:
            raise UnreadableSegmentError(
                f"{path} has a damaged description of its run ({error!r}). "
                "Move it out of its folder, and the other segments can be read."
            ) from error
    raise NoTelemetryError(f"Run {name} has just been removed from {source}.")


def _segments_of(source: Path, name: str) -> list[Path]:
    return [source] if source.is_file() else _segments_by_run(source, name).get(name, [])


def _segments_by_run(source: Path, prefix: str = "") -> dict[str, list[Path]]:
    try:
        if source.is_file():
            with read_segment(source) as segment:
                return {name: [source] for (name,) in segment.query("SELECT run FROM run")}
        folder = source / "telemetry" if (source / "telemetry").is_dir() else source
        files = [file for file in os.listdir(folder) if file.startswith(prefix)]  # noqa: PTH208
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}. Check its path and permissions.") from error
    matches = filter(None, map(SEGMENT_NAME.fullmatch, files))
    runs: dict[str, list[Path]] = {}
    for match in sorted(matches, key=lambda match: (match["run"], int(match["number"]))):
        runs.setdefault(match["run"], []).append(folder / match[0])
    return runs
