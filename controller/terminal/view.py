"""What a run shows while it goes: a live view on a terminal, and otherwise progress lines."""

import math
import textwrap
import time

from controller.runtime.loop import ControlLoop
from controller.runtime.records import Listener, Outcome, Tick, Trial
from controller.runtime.supervisor import Mode
from controller.terminal.console import Console
from controller.terminal.drawing import draw_plant
from plant_adapters.events import INFO, EventKind

FRAME_S = 0.05
LONGEST_SILENCE_S = 600.0
ERROR_MEMORY_S = 1.0
LARGEST_ERROR = 1e100  # Its square must not overflow, or the mean would never recover.
TRIAL_ENDINGS = {
    Outcome.FELL: "fell",
    Outcome.ENDED: "ended, with no fall,",
    Outcome.STOPPED: "was stopped",
    Outcome.FAULT: "was ended by a fault",
}


class TrialEvent(EventKind, topic="trial"):
    ENDED = INFO, "Trial {number} {ending} after {duration_s:.2f} s."


class ProgressEvent(EventKind, topic="progress"):
    STATUS = INFO, "{text}"


class View(Listener):
    def __init__(self, loop: ControlLoop, console: Console) -> None:
        self._loop, self._console = loop, console
        self._error_gain = min(1.0, loop.plant.spec.period_s / ERROR_MEMORY_S)
        self._mean_square_error = 0.0
        self._silence_s = 1.0
        self._due_s = time.monotonic() + (0 if console.is_terminal else self._silence_s)

    def on_tick(self, tick: Tick) -> None:
        if tick.appraisal and abs(error := tick.appraisal.bellman_error) < LARGEST_ERROR:
            self._mean_square_error += self._error_gain * (error * error - self._mean_square_error)
        if (now_s := time.monotonic()) < self._due_s:
            return
        if self._console.is_terminal:
            self._due_s = now_s + FRAME_S
            self._console.draw(self._frame(tick))
        else:
            # Often at first, then rarely enough for a month's log.
            self._silence_s = min(2 * self._silence_s, LONGEST_SILENCE_S)
            self._due_s = now_s + self._silence_s
            ProgressEvent.STATUS.emit(text="; ".join(self._status(tick)))

    def on_trial(self, trial: Trial) -> None:
        ending = TRIAL_ENDINGS[trial.outcome or Outcome.STOPPED]
        TrialEvent.ENDED.emit(number=trial.number, ending=ending, duration_s=trial.duration_s)

    def _frame(self, tick: Tick) -> list[str]:
        columns, rows = self._console.size()
        sample, progress = tick.sample, self._loop.progress
        state = sample.state if sample.state_is_known else None
        picture = draw_plant(
            self._loop.plant.spec, state, min(columns - 1, 79), self._loop.task.goal
        )
        note = self._loop.supervisor.fault or progress.plant_problem or sample.prompt
        note = note or (progress.criterion.shortfall if progress.running_trial else None)
        notes = textwrap.wrap(f">>> {note}", max(20, columns - 1)) if note else []
        return [*picture, *self._status(tick), *notes][-max(1, rows - 1) :]

    def _status(self, tick: Tick) -> list[str]:
        progress = self._loop.progress
        trial_s = progress.trial.duration_s if progress.trial else 0.0
        lateness, compute = progress.lateness_us, progress.compute_us
        activity = tick.sample.activity if tick.mode is Mode.RESETTING else None
        step = f" ({activity})" if activity else ""
        bound = (convergence := progress.criterion.convergence) and convergence.margin
        gains = "" if bound is None else f", gains within {bound:.2g}"
        return [
            f"{tick.mode}{step}, trial {progress.trials} at {trial_s:.1f} s, "
            f"falls {progress.falls}, longest {progress.longest_trial_s:.1f} s",
            f"Bellman error {math.sqrt(self._mean_square_error):.1e} RMS, "
            f"updates {progress.total_updates:,}{gains}",
            f"p99 lateness {lateness.percentile(0.99)} us, compute {compute.percentile(0.99)} us, "
            f"missed ticks {progress.missed_ticks}",
        ]
