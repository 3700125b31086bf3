"""Which weights a run starts from, and whether it starts frozen."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from controller.app.run_options import RunOptions
from controller.app.wiring import NoCheckpointError, restore_weights
from controller.learning.protocol import Arrays, Learner
from controller.storage.checkpoint_file import Fit, read_about, read_checkpoint
from controller.storage.checkpoints import CheckpointStore, Series
from controller.storage.state_dir import former_state_dirs
from controller.storage.telemetry_records import Resumed
from plant_adapters.errors import InputError

log = logging.getLogger("adhdp.run")

MOST_POINTED_TO = 3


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
        log.info("Starting from new weights.")
        return Start(store.new_series())
    try:
        path, checkpoint = restore_weights(learner, fit, store, options.source)
    except NoCheckpointError as error:
        pointers = point_to_earlier_weights(store, config_path, fit, learner.snapshot())
        if options.frozen or options.source:
            raise NoCheckpointError(" ".join([str(error), *pointers])) from None
        log.info("Starting from new weights.")
        for pointer in pointers:
            log.warning("%s", pointer)
        return Start(store.new_series())

    resumed = Resumed(str(path), checkpoint.about.total_updates)
    log.info("Resumed from %s, which has had %d updates.", *resumed)
    # Format 1's best.npz was credited with a whole trial, so proven weights may never outlast it.
    if options.source or read_about(path).format == 1:
        return Start(store.new_series(), resumed, options.frozen)
    series = Series(path.parent)
    if options.learn:
        series.set_frozen(False)
    elif series.is_frozen:
        log.info("Frozen since an earlier `adhdp freeze`, until `adhdp learn` or `run --learn`.")
    return Start(series, resumed, options.frozen or series.is_frozen)


def point_to_earlier_weights(
    store: CheckpointStore, config_path: Path | None, fit: Fit, blank: Arrays
) -> list[str]:
    """A config's state goes by its path, so moving or renaming it leaves the weights behind."""
    found = sorted(_earlier_weights(store, config_path, fit, blank), reverse=True)
    return [
        f"Weights with {updates:,} updates were learned with the config {former_config}. If that "
        f"is this one, go on with them and its calibration by --state-dir "
        f"{shlex.quote(str(state_dir))}, or copy them here by --from {shlex.quote(str(path))}."
        for _, updates, former_config, state_dir, path in found[:MOST_POINTED_TO]
    ]


def _earlier_weights(
    store: CheckpointStore, config_path: Path | None, fit: Fit, blank: Arrays
) -> Iterator[tuple[str, int, Path, Path, Path]]:
    for state_dir, former_config in former_state_dirs(store.state_dir, config_path):
        other = CheckpointStore(state_dir, *store.folder.parts[-2:], owned=False)
        for path in (path for series in other.all_series() for path in series.all_files()):
            with suppress(InputError):
                if not (checkpoint := read_checkpoint(path)).misfit(fit, blank):
                    about = checkpoint.about
                    yield about.saved_at, about.total_updates, former_config, state_dir, path
                    break
