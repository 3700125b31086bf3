"""The checkpoints of one learner on one plant: finding, saving and rotating them.

checkpoints/PLANT/LEARNER/SERIES/NUMBER.npz, with a best.npz once some are shown to work. New
weights begin a new series, and only the series being written is rotated, so no earlier weights are
ever lost. Named saves lie beside the series, in saved/NAME.npz.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from controller.learning.protocol import Learner
from controller.storage.checkpoint_file import About, Checkpoint, DamagedError, Fit, read_checkpoint
from controller.storage.events import CheckpointEvent
from controller.storage.loading import load
from controller.storage.names import BEST, IN_A_SERIES, REPLACED_PREFIX, name_to_load
from plant_adapters.errors import InputError
from plant_adapters.files import set_aside, write_atomically
from plant_adapters.settings import Settings

SAVED, FROZEN = "saved", "frozen"
NO_BEST = (
    "No weights in {} have been shown to work yet, so there is no `best`. Let it learn for "
    "longer, or name others that `adhdp checkpoints` lists."
)


class CheckpointSettings(Settings):
    interval_s: float = Field(10.0, ge=0.1, le=86400)
    """The most seconds of learning, in real time, that a crash may lose."""
    keep: int = Field(5, ge=2, le=10000)
    """How many recent ones to keep, besides the best."""


@dataclass(frozen=True)
class Series:
    """The life of one set of weights."""

    folder: Path

    @property
    def best(self) -> Path:
        return self.folder / f"{BEST}.npz"

    def newest_first(self) -> list[Path]:
        return _numbered(self.folder, ".npz")

    def all_files(self) -> list[Path]:
        """In the order in which a run tries them."""
        return [*self.newest_first(), *filter(Path.exists, [self.best])]

    @property
    def is_frozen(self) -> bool:
        return (self.folder / FROZEN).exists()

    def set_frozen(self, is_frozen: bool) -> None:
        if is_frozen:
            write_atomically(self.folder / FROZEN, b"")
        elif self.is_frozen:
            (self.folder / FROZEN).unlink()

    def save(self, checkpoint: Checkpoint, keep: int) -> None:
        earlier = self.newest_first()
        checkpoint.write(self.folder / f"{_next_number(earlier):06}.npz")
        for path in earlier[keep - 1 :]:
            path.unlink()


class CheckpointStore:
    def __init__(self, state_dir: Path, plant: str, learner: str, *, owned: bool) -> None:
        """Only the directory's owner may move a damaged file aside."""
        self.state_dir = state_dir
        self.folder = state_dir / "checkpoints" / plant / learner
        self._owned = owned

    @classmethod
    def all_in(cls, state_dir: Path) -> list[CheckpointStore]:
        folders = sorted(state_dir.glob("checkpoints/*/*"))
        return [cls(state_dir, *folder.parts[-2:], owned=False) for folder in folders]

    def new_series(self) -> Series:
        return Series(self.folder / f"{_next_number(_numbered(self.folder, '')):03}")

    def path_of(self, name: str) -> Path:
        """Takes a name that has passed `name_to_load`."""
        folder = self.folder if IN_A_SERIES.fullmatch(name) else self.folder / SAVED
        return folder / f"{name}.npz"

    def saves(self) -> list[Path]:
        """Oldest first."""
        return sorted((self.folder / SAVED).glob("*.npz"), key=_written_ns)

    def latest_save(self) -> str | None:
        """The last that a user named."""
        names = [path.stem for path in self.saves() if not path.stem.startswith(REPLACED_PREFIX)]
        return names[-1] if names else None

    def path_for_replaced(self) -> Path:
        earlier = (self.folder / SAVED).glob(f"{REPLACED_PREFIX}*.npz")
        numbers = (path.stem.removeprefix(REPLACED_PREFIX) for path in earlier)
        last = max(map(int, filter(str.isdecimal, numbers)), default=0)
        return self.path_of(f"{REPLACED_PREFIX}{last + 1}")

    def all_series(self) -> list[Series]:
        """Newest first."""
        return [Series(folder) for folder in _numbered(self.folder, "")]

    def fetch(self, name: str, fit: Fit, learner: Learner) -> Checkpoint:
        """Like `find`, it leaves the weights in the learner."""
        if name == BEST:
            if found := self.find(fit, learner, best=True):
                return found[1]
            raise InputError(NO_BEST.format(self.folder))
        if not (path := self.path_of(name)).exists():
            raise InputError(
                f"No weights are stored as {name!r} in {self.folder}. "
                "`adhdp checkpoints` lists those that are."
            )
        return load_fitting(path, fit, learner)

    def find(
        self, fit: Fit, learner: Learner, best: bool = False
    ) -> tuple[Path, Checkpoint] | None:
        """Loads the newest usable checkpoint, or the best, of the newest series that fits."""
        blank = learner.snapshot()
        for series in self.all_series():
            for path in filter(Path.exists, [series.best] if best else series.all_files()):
                with self._passing_over_damage(path):
                    checkpoint = read_checkpoint(path)
                    if misfit := checkpoint.misfit(fit, blank):
                        CheckpointEvent.MISFIT.emit(path=path, why=misfit)
                        break
                    load(learner, path, checkpoint)
                    return path, checkpoint
        return None

    def about_best(self, series: Series) -> About | None:
        if series.best.exists():
            with self._passing_over_damage(series.best):
                return read_checkpoint(series.best).about
        return None

    @contextmanager
    def _passing_over_damage(self, path: Path) -> Iterator[None]:
        try:
            yield
        except DamagedError as error:
            if self._owned:
                CheckpointEvent.SET_ASIDE.emit(cause=error, name=set_aside(path).name)
            else:
                CheckpointEvent.PASSED_OVER.emit(cause=error)


def load_fitting(path: Path, fit: Fit, learner: Learner) -> Checkpoint:
    checkpoint = read_checkpoint(path)
    if misfit := checkpoint.misfit(fit, learner.snapshot()):
        raise InputError(
            f"{path} does not fit: {misfit}. "
            "Use the config that it was made with, or another checkpoint."
        )
    try:
        load(learner, path, checkpoint)
    except DamagedError as error:
        raise DamagedError(f"{error} Choose another that `adhdp checkpoints` lists.") from None
    return checkpoint


def newest_anywhere(state_dir: Path) -> Checkpoint | None:
    """The last sound checkpoint written there, whatever its plant and learner."""
    paths = state_dir.glob("checkpoints/*/*/[0-9]*/*.npz")
    for path in sorted(paths, key=_written_ns, reverse=True):
        try:
            return read_checkpoint(path)
        except DamagedError:
            continue
    return None


def named_or_newest(state_dir: Path, source: str | None) -> Checkpoint | None:
    """What --from names, before the plant and the learner are known."""
    if source is None or source == BEST:
        return newest_anywhere(state_dir)
    return read_checkpoint(source_path(source, CheckpointStore.all_in(state_dir)))


def source_path(source: str, stores: Iterable[CheckpointStore]) -> Path:
    """A file goes before a stored name that is spelt the same."""
    try:
        if Path(source).is_file():
            return Path(source)
        name = name_to_load(source)
    except InputError, OSError:  # Reading it will say what is wrong with it.
        return Path(source)
    if stored := [path for store in stores if (path := store.path_of(name)).exists()]:
        return max(stored, key=_written_ns)
    raise InputError(
        f"{source!r} is neither a checkpoint file nor the name of stored weights. "
        "`adhdp checkpoints` lists those, given the same config or --state-dir."
    )


def _written_ns(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:  # A running controller has just rotated it out.
        return 0


def _numbered(folder: Path, suffix: str) -> list[Path]:
    paths = (p for p in folder.glob("*") if p.stem.isdecimal() and p.suffix == suffix)
    return sorted(paths, key=lambda path: int(path.stem), reverse=True)


def _next_number(newest_first: list[Path]) -> int:
    return int(newest_first[0].stem) + 1 if newest_first else 1
