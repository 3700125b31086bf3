"""`save`, `rollback` and a lasting `freeze`. The loop copies arrays; a thread does the rest."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from controller.learning.protocol import Learner
from controller.runtime.loop import ControlLoop
from controller.storage.checkpoint_file import Checkpoint
from controller.storage.checkpointer import Checkpointer
from controller.storage.checkpoints import CheckpointStore, Series
from controller.storage.events import CheckpointEvent, RollbackEvent
from controller.storage.names import BEST, name_to_load, name_to_save
from plant_adapters.errors import AdhdpError, InputError

ROLLBACK_POLL_S = 0.01


class WeightsKeeper:
    def __init__(
        self, loop: ControlLoop, store: CheckpointStore, checkpointer: Checkpointer, spare: Learner
    ) -> None:
        """Stored weights are tried on the `spare` learner before the loop's is given them."""
        self._loop, self._store, self._checkpointer = loop, store, checkpointer
        self._spare = spare

    async def store_freeze(self) -> str:
        while self._checkpointer.is_paused:  # noqa: ASYNC110 - A rollback is changing the series.
            await asyncio.sleep(ROLLBACK_POLL_S)
        mode = "Frozen" if self._loop.supervisor.is_frozen else "Learning"
        try:
            await self._checkpointer.store_freeze()
        except (OSError, AdhdpError) as error:
            raise AdhdpError(
                f"{mode} now, but a restart would not keep that: it could not be stored. {error}"
            ) from error
        return f"{mode}, also after a restart."

    async def save(self, name: str) -> str:
        name, present = name_to_save(name), self._checkpointer.capture()
        await self._off_the_loop(partial(self._save_new, name, present), "Nothing was saved")
        return CheckpointEvent.SAVED.emit(update=present.about.total_updates, name=name)

    async def rollback(self, name: str | None) -> str:
        """Both sets of weights are on the disk before the learner changes, or it does not."""
        checkpointer = self._checkpointer
        if checkpointer.is_paused:
            raise AdhdpError("Another rollback is under way. Wait for it, and try again.")
        name = None if name is None else name_to_load(name)
        # A checkpoint in the old series must not be written later than the new one's first.
        checkpointer.is_paused = True
        try:
            prepare = partial(self._prepare_rollback, name, checkpointer.capture())
            name, wanted, series, kept = await self._off_the_loop(prepare, "Nothing was changed")
            replaced, about = checkpointer.capture(), wanted.about
            self._loop.adopt(wanted.arrays, about.total_updates)
            checkpointer.follow(series, best=None, balanced_s=about.balanced_s)
        finally:
            checkpointer.is_paused = False
        update = about.total_updates
        done = RollbackEvent.ROLLED_BACK.emit(name=name, update=update, replaced=kept.stem)
        with suppress(AdhdpError):  # This only adds the updates made while the disk was busy.
            await self._off_the_loop(partial(self._write, kept, replaced), "The save is earlier")
        return done

    async def _off_the_loop[T](self, job: Callable[[], T], if_it_fails: str) -> T:
        try:
            return await self._checkpointer.background.call(job)
        except OSError as error:
            path, why = self._store.folder, error.strerror
            failure = CheckpointEvent.COMMAND_FAILED.emit(outcome=if_it_fails, path=path, why=why)
            raise AdhdpError(failure) from error

    def _save_new(self, name: str, checkpoint: Checkpoint) -> None:
        if not checkpoint.is_finite():
            raise AdhdpError("The weights are not finite, so they are not worth saving.")
        if (path := self._store.path_of(name)).exists():
            raise InputError(
                f"There is already a save called {name!r}, and it is kept. Choose another name, "
                f"or delete {path}."
            )
        self._write(path, checkpoint)

    def _prepare_rollback(
        self, name: str | None, present: Checkpoint
    ) -> tuple[str, Checkpoint, Series, Path]:
        store = self._store
        name = name or store.latest_save() or BEST
        wanted = store.fetch(name, present.about.fit, self._spare)
        self._write(kept := store.path_for_replaced(), present)
        # The newest series is the one that a restart resumes, and the old one is left as it is.
        series = store.new_series()
        series.set_frozen(self._checkpointer.series.is_frozen)
        self._checkpointer.reserve.make_room_for(partial(series.save, wanted, keep=1))
        return name, wanted, series, kept

    def _write(self, path: Path, checkpoint: Checkpoint) -> None:
        self._checkpointer.reserve.make_room_for(partial(checkpoint.write, path))
