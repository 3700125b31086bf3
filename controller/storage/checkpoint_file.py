"""One checkpoint: an npz of the learner's arrays, with a JSON entry that describes them."""

import io
import json
import zipfile
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from controller.learning.protocol import Arrays
from controller.runtime.rewind import are_finite
from controller.storage.checkpoint_migration import migrated
from plant_adapters.errors import InputError
from plant_adapters.files import write_atomically
from plant_adapters.protocol import PlantSpec

FORMAT_VERSION = 3
ABOUT = "about.json"
LARGEST_BYTES = 64_000_000


class DamagedError(InputError):
    """The file is not a whole checkpoint."""


class Fit(BaseModel):
    """What weights are bound to. They load only where all of it is the same."""

    learner: str
    rate_hz: float
    channels: list[str]
    actions: list[str]

    @classmethod
    def of(cls, learner: str, spec: PlantSpec) -> Fit:
        return cls(
            learner=learner,
            rate_hz=round(1 / spec.period_s, 6),
            channels=[f"{c.name} (scale {c.scale:g} {c.unit})" for c in spec.channels],
            actions=[
                a.name + " (bang-bang)" * a.bang_bang + " (maximises)" * a.maximises
                for a in spec.actions
            ],
        )


class About(BaseModel):
    format: int = FORMAT_VERSION
    adhdp_version: str
    saved_at: str
    fit: Fit
    config: dict[str, Any]
    """The keys that the user set."""
    total_updates: int
    balanced_s: float
    """How long the goal had been met. In a best.npz, by these weights or much the same."""
    gain_error_bound: float | None = None
    converged: bool = False
    constants: dict[str, Any] = {}
    """The learner's own, as they were when it was saved."""


@dataclass(frozen=True)
class Checkpoint:
    about: About
    arrays: Arrays

    def misfit(self, fit: Fit, blank: Arrays) -> str | None:
        """Why it cannot be loaded into the learner that gave the snapshot `blank`, if it cannot."""
        for (name, stored), (_, wanted) in zip(self.about.fit, fit, strict=True):
            if stored != wanted:
                return f"it was made with {name} {_show(stored)}, and this run has {_show(wanted)}"
        for name in sorted({*self.arrays, *blank}):
            stored, wanted = _layout(self.arrays, name), _layout(blank, name)
            if stored != wanted:
                return f"its {name} is {stored}, and with these learner settings it is {wanted}"
        return None

    def is_finite(self) -> bool:
        return are_finite(self.arrays)

    def write(self, path: Path) -> None:
        write_atomically(path, *self._pieces())

    def size(self) -> int:
        """Of its file, in bytes."""
        return sum(piece.nbytes for piece in self._pieces())

    def _pieces(self) -> list[memoryview]:
        """`np.savez` would copy the arrays, and keep the interpreter from the loop meanwhile."""
        file = _Pieces()
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in self.arrays.items():
                # An entry bears no date: a zip cannot hold one from a clock reset to 1970.
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as entry:
                    entry.write(_npy_header(array.dtype, array.shape))
                    entry.write(array.ravel().data)
            # A zip's checksums do not cover its own index, so list what must be there.
            about = self.about.model_dump() | {"arrays": sorted(self.arrays)}
            archive.writestr(zipfile.ZipInfo(ABOUT), json.dumps(about, indent=1))
        return file.pieces


class _Pieces:
    """A file that keeps a view of whatever is written to it."""

    def __init__(self) -> None:
        self.pieces: list[memoryview] = []

    def write(self, data: Buffer) -> int:
        self.pieces.append(piece := memoryview(data))
        return piece.nbytes

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass


@cache
def _npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    if dtype.hasobject:
        raise ValueError("A checkpoint cannot hold an array of objects.")
    header = io.BytesIO()
    fields = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def read_checkpoint(path: Path) -> Checkpoint:
    with _opened(path) as (archive, about):
        arrays = {
            name: np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
            for name in about["arrays"]
        }
        checkpoint = Checkpoint(About.model_validate(about), arrays)
        if not checkpoint.is_finite():
            raise ValueError("its weights are not finite")
        fit = checkpoint.about.fit
        return Checkpoint(
            checkpoint.about.model_copy(update={"format": FORMAT_VERSION}),
            migrated(arrays, checkpoint.about.format, fit.learner, len(fit.channels)),
        )


def read_about(path: Path) -> About:
    """Several times quicker, but it does not find damage to the weights."""
    with _opened(path) as (_, about):
        return About.model_validate(about)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check its path and permissions.") from error
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > LARGEST_BYTES:
                raise ValueError(f"it holds over {LARGEST_BYTES:,} bytes")
            about = json.loads(archive.read(ABOUT))
            if about["format"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has checkpoint format {about['format']}, and this adhdp reads up to "
                    f"{FORMAT_VERSION}. Upgrade adhdp. The file is untouched."
                )
            yield archive, about
    except InputError:
        raise
    except Exception as error:  # Damage surfaces from zipfile and numpy under many names.
        raise DamagedError(f"{path} is damaged, or is not a checkpoint ({error}).") from error


def _layout(arrays: Arrays, name: str) -> str:
    return f"{arrays[name].dtype}{list(arrays[name].shape)}" if name in arrays else "absent"


def _show(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else str(value)
