"""Writing and replacing stored files without losing anything."""

import itertools
import os
from collections.abc import Buffer, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def write_atomically(path: Path, *pieces: Buffer) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # One name a folder, so that crashes cannot pile up leftovers.
    with replacing(path, path.with_name(".partial")) as file:
        file.writelines(pieces)


@contextmanager
def replacing(path: Path, partial: Path) -> Iterator[BinaryIO]:
    """A crash leaves the old file or the new one, never a part."""
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def set_aside(damaged: Path) -> Path:
    names = (f"{damaged}.damaged{number or ''}" for number in itertools.count())
    return damaged.rename(next(itertools.filterfalse(os.path.lexists, names)))


def write_new(contents: Mapping[Path, bytes]) -> list[Path]:
    """Returns those that are there and differ, and then writes none: that could mix versions."""
    new = {path: content for path, content in contents.items() if not path.exists()}
    changed = [path for path in contents if path not in new and path.read_bytes() != contents[path]]
    for path in () if changed else new:
        write_atomically(path, new[path])
    return changed
