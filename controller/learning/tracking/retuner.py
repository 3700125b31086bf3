"""Keeps a learner's cost in step with its settings and its goals."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from controller.learning.protocol import Learner
from controller.learning.tracking.events import TaskEvent
from controller.learning.tracking.protocol import Feedback, Retunable
from plant_adapters.protocol import PlantSpec, Vector

# New weights are worked through at this pace, so that no tick waits for them.
SWEEPS_PER_SECOND = 1250
# The RMS of the command's noise, in full efforts. Stiffer gains about double it.
QUIET, LOUD = 0.1, 0.25
FEWEST_STEPS, AVERAGED_STEPS = 20, 50


class Retuner:
    """A goal is held best by stiff gains, but with noisy sensors, backlash or a poor fit those
    would drop the pole. All of these show as noise in the command: its answer to the part of each
    step that the fit cannot explain. So a goal gains weight only while that noise is low.
    """

    def __init__(self, spec: PlantSpec, learner: Learner) -> None:
        self._learner = learner
        self._sweeps_a_tick = max(1, round(SWEEPS_PER_SECOND * spec.period_s))
        self.settings: Any = None
        """The learner's own. None, where no config stands behind it."""
        self._stiff: Collection[str] = ()
        self._sweeps: Iterator[None] | None = None
        self._steps, self._mean_square = 0, 0.0
        self._is_quiet = False

    def take(self, settings: Any, sweep: bool = True) -> None:
        """Without `sweep`, the gains are known to suit these settings already."""
        if settings != self.settings:
            self._retune(settings, self._stiff)
            self._sweeps = self._sweeps if sweep else None

    def sweep(self, most: int | None = None) -> bool:
        """Moves the gains on towards those of a new cost. Returns False once they are there."""
        if self._sweeps is None:
            return False
        if not list(islice(self._sweeps, most or self._sweeps_a_tick)):
            self._sweeps = None
        return True

    def listen(self, feedback: Feedback, step: Vector, next_state: Vector) -> None:
        noise = feedback.gains.dot(next_state - step.dot(feedback.backup))
        self._steps = min(self._steps + 1, AVERAGED_STEPS)
        self._mean_square += (noise.dot(noise) / len(noise) - self._mean_square) / self._steps
        is_low = self._mean_square < (LOUD if self._is_quiet else QUIET) ** 2
        self._is_quiet = is_low and self._steps >= FEWEST_STEPS

    def stiffen(self, goals: Collection[str]) -> None:
        stiff = tuple(goals) if self._is_quiet and hasattr(self.settings, "goal_weight") else ()
        if stiff != self._stiff:
            self._retune(self.settings, stiff)
            (TaskEvent.STIFFENED if stiff else TaskEvent.SOFTENED).emit(channels=stiff)

    def _retune(self, settings: Any, stiff: Collection[str]) -> None:
        assert isinstance(self._learner, Retunable)
        self._sweeps = self._learner.retune(settings, stiff)
        self.settings, self._stiff = settings, stiff
