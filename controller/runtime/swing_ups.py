"""Tells swing-ups and falls apart on a plant whose own trials go on through both."""

from controller.learning.swing.events import SwingEvent
from controller.runtime.records import Trial
from plant_adapters.events import Event
from plant_adapters.protocol import PlantSpec, Sample

# A pole that is upright for less than this has only passed the top.
STANDING_S = 1.0


class SwingUpWatch:
    def __init__(self, spec: PlantSpec) -> None:
        self._spec = spec
        self._first_start_s: float | None = None
        self._trial_number = 0
        self._upright_since_s: float | None = None
        self._is_standing = False

    @property
    def swing_up_s(self) -> float | None:
        """From the start of the run's first trial until the pole came up to stay."""
        if not self._is_standing or self._upright_since_s is None or self._first_start_s is None:
            return None
        return round(self._upright_since_s - self._first_start_s, 6)

    def has_fallen(self, trial: Trial, sample: Sample) -> bool:
        """Call it on each step of a trial."""
        if trial.number != self._trial_number:
            self._trial_number, self._upright_since_s = trial.number, None
            self._is_standing = False
        if self._first_start_s is None:
            self._first_start_s = trial.start_s
        if not self._spec.is_upright(sample.state):
            was_standing, self._is_standing, self._upright_since_s = self._is_standing, False, None
            return was_standing
        if self._upright_since_s is None:
            self._upright_since_s = sample.time_s
        if not self._is_standing and sample.time_s - self._upright_since_s >= STANDING_S:
            self._is_standing = True
            SwingEvent.UP.emit(after_s=self._upright_since_s - trial.start_s, trial=trial.number)
        return False

    def fault(self, trial: Trial) -> Event | None:
        timeout_s = self._spec.swing_up_timeout_s
        is_late = self._upright_since_s is None and trial.duration_s > timeout_s
        return SwingEvent.TIMED_OUT(timeout_s=timeout_s) if is_late else None
