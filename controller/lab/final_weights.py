"""Finds the weights that a run ended with."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from controller.config import parse_config
from controller.learning.lqr import ModelBased
from controller.learning.protocol import Learner
from controller.runtime.supervisor import Mode
from controller.storage.checkpoint_file import Checkpoint, Fit, read_about, read_checkpoint
from controller.storage.events import RollbackEvent
from controller.storage.loading import load
from controller.storage.telemetry_reader import StoredRun, run_names
from plant_adapters.errors import InputError

RUN_NAME_FORMAT = "%Y%m%dT%H%M%S.%f%z"


class Weights(NamedTuple):
    learner: Learner
    path: Path
    total_updates: int


def final_weights(run: StoredRun) -> Weights:
    """Raises InputError, with a reason to show, if they cannot be had."""
    config = parse_config({"learner": _without_nulls(run.config["learner"])})
    learner = config.learner_kind.build(config.learner, run.spec, np.random.default_rng(0))
    if isinstance(learner, ModelBased):
        raise InputError(f"The learner {config.learner_name} has no critic, and learns no policy.")
    state_dir = run.segments()[-1].resolve().parent.parent
    store = state_dir / "checkpoints" / run.spec.name / config.learner_name
    found = _saved(run, store) or _resumed(run, store)
    if not found:
        raise InputError(
            "None of this run's checkpoints is kept beside its telemetry. "
            "A later run that resumes from them replaces them with its own."
        )
    path, checkpoint = found
    if misfit := checkpoint.misfit(Fit.of(config.learner_name, run.spec), learner.snapshot()):
        raise InputError(f"This version of the learner cannot load {path.name}: {misfit}.")
    load(learner, path, checkpoint)
    return Weights(learner, path, checkpoint.about.total_updates)


def _saved(run: StoredRun, store: Path) -> tuple[Path, Checkpoint] | None:
    """The last written between this run's start and the next one's."""
    later = [name for name in run_names(run.segments()[-1].parent) if name > run.name]
    end = datetime.strptime(later[0], RUN_NAME_FORMAT) if later else None
    own: dict[Path, datetime] = {}
    for path in sorted(store.glob("[0-9]*/*.npz")):
        with suppress(InputError):
            saved_at = datetime.fromisoformat(read_about(path).saved_at)
            if run.started_at <= saved_at and not (end and saved_at >= end):
                own[path] = saved_at
    return next(_readable(sorted(own, key=own.__getitem__, reverse=True)), None)


def _resumed(run: StoredRun, store: Path) -> tuple[Path, Checkpoint] | None:
    """A run that learns nothing writes none, and ends with what it loaded."""
    resumed, span = run.resumed, run.span()
    learning = run.aggregate([f"sum(mode = {Mode.LEARNING:d})"], [span.start, span.stop])
    rollbacks = (event.is_a(RollbackEvent.ROLLED_BACK) for event in run.events(routine=False))
    if resumed is None or any(ticks for _, ticks in learning) or any(rollbacks):
        return None
    path = Path(resumed.path)
    found = _readable([store.joinpath(*path.parts[-2:]), path])  # The folder may have moved.
    return next((p for p in found if p[1].about.total_updates == resumed.total_updates), None)


def _readable(paths: Iterable[Path]) -> Iterator[tuple[Path, Checkpoint]]:
    for path in paths:
        with suppress(InputError):
            yield path, read_checkpoint(path)


def _without_nulls(table: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in table.items() if value is not None}
