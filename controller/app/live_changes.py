"""`adhdp set` on the controller's side: changes that take effect at once, and outlast a restart."""

import asyncio
from functools import partial
from pathlib import Path

from controller.app.tasking import Tasking, as_text, dotted, plan_for
from controller.config import Config, Table, anchored, with_values
from controller.learning.tracking.events import TaskEvent
from controller.runtime.loop import ControlLoop
from controller.storage.checkpointer import Checkpointer
from controller.storage.stored_changes import Change, read_changes, write_changes
from plant_adapters.errors import AdhdpError, InputError


class LiveChanges:
    def __init__(
        self, loop: ControlLoop, config: Config, checkpointer: Checkpointer, resume: bool
    ) -> None:
        """The learner has its weights. Without `resume`, earlier changes are forgotten."""
        self._loop, self._config, self._checkpointer = loop, config, checkpointer
        self._folder = folder = checkpointer.series.folder.parent
        self._tasking = Tasking(loop, config)
        self._one_at_a_time = asyncio.Lock()
        self._changes: Table = {}
        try:
            if resume and (changes := changes_in_force(config, folder)):
                self._tasking.adopt(*self._tasking.plan(changes), start_s=None)
                self._changes = changes
                TaskEvent.STILL_CHANGED.emit(changes=changes, text=as_text(changes))
        except InputError as error:
            TaskEvent.CHANGES_DROPPED.emit(cause=str(error))
        else:
            checkpointer.background.submit(partial(self._store, self._changes, may_fail=True))

    async def set(self, table: Table, directory: str) -> str:
        """A relative path in the changes starts from `directory`."""
        if not (changes := anchored(dotted(table), Path(directory))):
            raise InputError("Give something to change, such as goal.x=0.1.")
        async with self._one_at_a_time:
            goals = (await asyncio.to_thread(self._tasking.plan, changes)).goals
            # A script may have changed the config while the files were read.
            config, sample = with_values(self._tasking.config, changes), self._loop.latest_sample
            self._tasking.adopt(goals, config, sample.time_s if sample else 0.0)
            done = TaskEvent.CHANGED.emit(changes=changes, text=as_text(changes))
            values = _values(self._tasking.config)
            keys = {".".join(k.split(".")[:2]) if k.startswith("goal.") else k for k in changes}
            return await self._keep(self._changes | {key: values[key] for key in keys}, done)

    async def reset(self) -> str:
        async with self._one_at_a_time:
            config, now, loop = self._config, self._tasking.config, self._loop
            if now is not config:
                goals, before = config.common.goal, now.common.goal
                changed = [name for name in goals | before if goals.get(name) != before.get(name)]
                spec, learner = loop.plant.spec, loop.learner
                plan = await asyncio.to_thread(plan_for, config, spec, learner, changed)
                self._tasking.adopt(plan.goals, config, start_s=0.0)
            return await self._keep({}, TaskEvent.RESET.emit())

    async def _keep(self, changes: Table, done: str) -> str:
        """Stores the changes, and the gains that they lead to."""
        self._changes = changes
        while self._loop.servo.retuner.sweep(most=1):
            self._loop.weights_revision += 1
            await asyncio.sleep(0)
        try:
            await self._checkpointer.background.call(partial(self._store, changes))
            if not self._checkpointer.is_paused:  # A rollback stores weights of its own.
                await self._checkpointer.store_weights()
        except OSError as error:
            raise AdhdpError(f"{done} But a restart would not keep that. {error}") from error
        return done

    def _store(self, changes: Table, may_fail: bool = False) -> None:
        own = _values(self._config)
        try:
            write_changes(self._folder, {k: Change(v, own.get(k)) for k, v in changes.items()})
        except OSError:
            if not may_fail:  # The checkpoints tell of a disk that cannot be written.
                raise


def changes_in_force(config: Config, folder: Path) -> Table:
    """Those stored, but for any key that the config has changed since."""
    own, stored = _values(config), read_changes(folder)
    return {key: value for key, (value, replaced) in stored.items() if own.get(key) == replaced}


def _values(config: Config) -> Table:
    table = config.as_table()
    return dotted({"goal": table["goal"], "learner": table["learner"]})
