"""Takes checkpoints while the loop runs."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from controller.learning.protocol import Tuned
from controller.runtime.background import Background
from controller.runtime.loop import ControlLoop
from controller.runtime.records import Listener, Tick
from controller.storage.checkpoint_file import About, Checkpoint
from controller.storage.checkpoints import CheckpointSettings, Series
from controller.storage.disk import LAST_WRITES_TIMEOUT_S, SLOW_S, Reserve, Trouble
from controller.storage.events import CheckpointEvent
from controller.storage.proof import Proof, is_better
from plant_adapters.errors import AdhdpError

QUEUED_JOBS = 8
TIME_TO_WRITE_S = 1.0
# Room is kept for the recent ones, up to this many, and for the best, some saves and a rollback.
MOST_RECENT_RESERVED, OTHERS_RESERVED = 20, 10
BLOCK_BYTES = 4096


class Checkpointer(Listener):
    """Copies the learner's state on the loop, which takes microseconds, and writes it off it."""

    def __init__(
        self,
        loop: ControlLoop,
        series: Series,
        settings: CheckpointSettings,
        describe: Callable[[int, float], About],
        best: About | None,
        reserve_path: Path,
    ) -> None:
        """`describe` takes the total updates and the seconds balanced."""
        self.background = Background("checkpoints", QUEUED_JOBS)
        self.is_paused = False
        self._loop, self._settings, self._describe = loop, settings, describe
        self._is_game = loop.plant.spec.is_game
        self._failure, self._slowness = Trouble(), Trouble()
        # Each is begun early, so that it is on the disk before the interval is over.
        self._every_s = settings.interval_s - min(TIME_TO_WRITE_S, settings.interval_s / 2)
        self._due_s = time.monotonic() + self._every_s
        self.follow(series, best)
        slots = min(settings.keep, MOST_RECENT_RESERVED) + OTHERS_RESERVED
        self.reserve = Reserve(reserve_path, self.capture().size() + BLOCK_BYTES, slots)
        self.background.submit(self.reserve.hold)

    @property
    def problem(self) -> str | None:
        """Why the newest weights are not on the disk, if they are not."""
        return self._slowness.text or self._failure.text

    def follow(self, series: Series, best: About | None, balanced_s: float = 0.0) -> None:
        """The learner has just been given stored weights, whose life goes on in this series."""
        self.series, self._best = series, best
        self._record_s = best.balanced_s if best else 0.0
        self._first_revision = self._saved_revision = self._loop.weights_revision
        self._inherited = (self._loop.progress.trials, balanced_s)
        self._proof = Proof(self._loop, self.capture)
        self._failure.clear(CheckpointEvent.SAVING_AGAIN)

    def capture(self) -> Checkpoint:
        arrays = self._loop.snapshot()  # First, as it may go back to earlier weights.
        progress = self._loop.progress
        progress.criterion.reassess()
        about = self._describe(progress.total_updates, self._balanced_s())
        if convergence := progress.criterion.convergence:
            about.converged, about.gain_error_bound = convergence
        if isinstance(learner := self._loop.learner, Tuned):
            about.constants = learner.constants()
        return Checkpoint(about, arrays)

    async def store_weights(self) -> None:
        await self.background.call(self._next_save())

    async def store_freeze(self) -> None:
        """Returns once the present weights, and whether they are frozen, are on the disk."""
        series, is_frozen = self.series, self._loop.supervisor.is_frozen
        save, present = self._next_save(), self.capture()

        def store() -> None:
            save()
            if self._failure.text and is_frozen:
                raise AdhdpError(self._failure.text)
            if is_frozen and not series.newest_first():
                self.reserve.make_room_for(partial(series.save, present, self._settings.keep))
            series.set_frozen(is_frozen)

        await self.background.call(store)

    def on_tick(self, tick: Tick) -> None:
        if not self._is_game:
            self._proof.count(tick)
        if behind_s := self.background.behind_s:
            if behind_s > SLOW_S:
                self._slowness.report(CheckpointEvent.SLOW())
            return
        self._slowness.clear(CheckpointEvent.CAUGHT_UP)
        # Under --fast a whole good trial can pass within one interval, so catch records too.
        is_record = self._balanced_s() > 2 * self._record_s + 1
        if (is_record or time.monotonic() >= self._due_s) and not self.is_paused:
            self._due_s = time.monotonic() + self._every_s
            self._record_s = max(self._record_s, self._balanced_s())
            self.background.submit(self._next_save())

    def close(self) -> None:
        save = self._next_save()

        def last_job() -> None:  # It needs no room in the queue, which a slow disk may have filled.
            save()
            self.reserve.release()

        if self.background.finish(LAST_WRITES_TIMEOUT_S, last_job):
            self._slowness.text = None
        else:
            self._slowness.report(CheckpointEvent.LAST_LOST())

    def _balanced_s(self) -> float:
        """A trial run by earlier weights is no credit to these."""
        progress = self._loop.progress
        trials, inherited_s = self._inherited
        return inherited_s if progress.trials == trials else progress.balanced_s

    def _next_save(self) -> Callable[[], None]:
        """The job that stores whatever is new. A run that has learned nothing stores nothing."""
        newest = self.capture() if self._loop.weights_revision != self._saved_revision else None
        revision = self._loop.weights_revision
        shown = self._proof.shown if revision != self._first_revision else None
        return partial(
            self._save, self.series, newest, newest if self._is_game else shown, revision
        )

    def _save(
        self, series: Series, newest: Checkpoint | None, shown: Checkpoint | None, revision: int
    ) -> None:
        if newest and not newest.is_finite():
            self._failure.report(CheckpointEvent.NOT_FINITE())
            return
        try:
            if newest:
                self.reserve.make_room_for(partial(series.save, newest, self._settings.keep))
            if shown and self._is_new_best(shown):
                self.reserve.make_room_for(partial(shown.write, series.best))
                self._best = shown.about
        except OSError as error:
            self._failure.report(CheckpointEvent.UNWRITABLE(path=series.folder, why=error.strerror))
            return
        self._saved_revision = revision
        self._failure.clear(CheckpointEvent.SAVING_AGAIN)

    def _is_new_best(self, shown: Checkpoint) -> bool:
        is_new = shown.about is not self._best and shown.is_finite()
        return is_new and is_better(shown.about, self._best, self._is_game)
