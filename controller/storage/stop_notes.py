"""How a stop reaches a controller that cannot listen yet: an empty file that names its process.

A note names one life of one process, so no change of clock makes it hold another.
"""

import os
from contextlib import suppress
from pathlib import Path

PREFIX = "stop-"
START_TIME_FIELD = 19  # Counted from the state, which follows the name: proc_pid_stat(5).


def leave_note(state_dir: Path, pid: int) -> None:
    """Raises OSError if it cannot."""
    if Path(f"/proc/{pid}").stat().st_uid == os.geteuid():  # Or the folder would not be the run's.
        state_dir.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):  # Made exclusively, so that root follows no link left there.
        (state_dir / _name(pid)).touch(exist_ok=False)


def has_note(state_dir: Path) -> bool:
    """For this process, or for a launcher such as `uv run` that had yet to start it."""
    for pid in (os.getpid(), os.getppid()):
        with suppress(OSError):
            if (state_dir / _name(pid)).exists():
                return True
    return False


def remove_spent_notes(state_dir: Path) -> None:
    for note in state_dir.glob(f"{PREFIX}[0-9]*-[0-9]*"):
        with suppress(OSError):
            if not _names_a_live_process(note.name):
                note.unlink()


def _names_a_live_process(name: str) -> bool:
    try:
        return name == _name(name.split("-")[1])
    except FileNotFoundError, ProcessLookupError:
        return False


def _name(pid: int | str) -> str:
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return f"{PREFIX}{pid}-{int(fields[START_TIME_FIELD])}"
