"""Which weights a run starts from, and whether it starts frozen."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from controller.app.events import RunEvent
from controller.app.run_options import RunOptions
from controller.learning.protocol import Arrays, Learner
from controller.storage.checkpoint_file import Checkpoint, Fit, read_about, read_checkpoint
from controller.storage.checkpoints import (
    NO_BEST,
    CheckpointStore,
    Series,
    load_fitting,
    source_path,
)
from controller.storage.names import BEST
from controller.storage.state_dir import former_state_dirs
from controller.storage.telemetry_records import Resumed
from plant_adapters.errors import InputError
from plant_adapters.events import Event

MOST_POINTED_TO = 3


class NoCheckpointError(InputError):
    """The state directory holds no weights for this plant, rate and learner."""

    def __str__(self) -> str:
        return " ".join(self.args)  # The rest are events that point to weights elsewhere.


class Start(NamedTuple):
    series: Series
    """Where the run's checkpoints go."""
    resumed: Resumed | None = None
    is_frozen: bool = False


def choose_weights(
    learner: Learner,
    fit: Fit,
    store: CheckpointStore,
    options: RunOptions,
    config_path: Path | None,
) -> Start:
    """Gives the learner stored weights, where the options call for them."""
    if options.fresh:
        RunEvent.NEW_WEIGHTS.emit()
        return Start(store.new_series())
    try:
        path, checkpoint = restore_weights(learner, fit, store, options.source, config_path)
    except NoCheckpointError as error:
        if options.frozen or options.source:
            raise
        RunEvent.NEW_WEIGHTS.emit()
        for pointer in error.args[1:]:
            pointer.emit()
        return Start(store.new_series())

    resumed = Resumed(str(path), checkpoint.about.total_updates)
    RunEvent.RESUMED.emit(path=path, total_updates=resumed.total_updates)
    # Format 1's best.npz was credited with a whole trial, so proven weights may never outlast it.
    if options.source or read_about(path).format == 1:
        return Start(store.new_series(), resumed, options.frozen)
    series = Series(path.parent)
    if options.learn:
        series.set_frozen(False)
    elif series.is_frozen:
        RunEvent.STILL_FROZEN.emit()
    return Start(series, resumed, options.frozen or series.is_frozen)


def restore_weights(
    learner: Learner,
    fit: Fit,
    store: CheckpointStore,
    source: str | None,
    config_path: Path | None = None,
) -> tuple[Path, Checkpoint]:
    """Load a file, a name in the store, or with no source its newest. Says which it was."""
    if source is not None and source != BEST:
        path = source_path(source, [store])
        return path, load_fitting(path, fit, learner)
    if found := store.find(fit, learner, best=source == BEST):
        return found
    if source == BEST and store.all_series():
        raise InputError(NO_BEST.format(store.folder))
    elsewhere = sorted(_earlier_weights(store, config_path, fit, learner.snapshot()), reverse=True)
    raise NoCheckpointError(
        f"There is no checkpoint that fits in {store.folder}. Learn first with `adhdp run`, "
        "using the same config, --set and --state-dir, or name a file with --from.",
        *(pointer for _, pointer in elsewhere[:MOST_POINTED_TO]),
    )


def _earlier_weights(
    store: CheckpointStore, config_path: Path | None, fit: Fit, blank: Arrays
) -> Iterator[tuple[str, Event]]:
    """A config's state goes by its path, so moving or renaming it leaves the weights behind."""
    for state_dir, former_config in former_state_dirs(store.state_dir, config_path):
        other = CheckpointStore(state_dir, *store.folder.parts[-2:], owned=False)
        for path in (path for series in other.all_series() for path in series.all_files()):
            with suppress(InputError):
                if not (checkpoint := read_checkpoint(path)).misfit(fit, blank):
                    places = {
                        "state_dir": shlex.quote(str(state_dir)),
                        "path": shlex.quote(str(path)),
                    }
                    about = {"updates": checkpoint.about.total_updates, "config": former_config}
                    yield checkpoint.about.saved_at, RunEvent.WEIGHTS_ELSEWHERE(**about, **places)
                    break
