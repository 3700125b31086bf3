"""Whether learning has converged, on a plant that has a goal to hold: the gains have settled."""

from collections import deque
from typing import Any

import numpy as np

from controller.learning.policy import Exportable
from controller.runtime.loop import ControlLoop
from controller.runtime.records import FAILURES, Listener, Tick, Trial
from plant_adapters.protocol import Vector

# The gains are looked at once a second, but on a slow plant only after this many updates.
FEWEST_UPDATES_A_LOOK = 50
LOOKS = 30
SETTLED_SHARE = 0.05


class Settling(Listener):
    """It counts updates, not time, so frozen weights never pass for converged ones."""

    def __init__(self, loop: ControlLoop) -> None:
        self._loop, spec = loop, loop.plant.spec
        # In a game the learner gives a bound of its own.
        learner = None if spec.is_game else loop.learner
        self._learner = learner if isinstance(learner, Exportable) else None
        self._updates_a_look = max(FEWEST_UPDATES_A_LOOK, round(1 / spec.period_s))
        self._looked_at = loop.progress.total_updates
        self._gains: deque[Vector] = deque(maxlen=LOOKS + 1)
        self._has_learned = False
        self.drift: float | None = None
        """How far any gain has been from its present value, as a share of the largest."""

    def status(self) -> dict[str, Any]:
        if not self._has_learned:
            return {"gain_drift": None}
        is_settled = self.drift is not None and self.drift <= SETTLED_SHARE
        is_held = self._loop.progress.balanced_s > 0
        return {"converged": is_settled and is_held, "gain_drift": self.drift}

    def on_tick(self, tick: Tick) -> None:
        updates = self._loop.progress.total_updates
        if self._learner is None or updates == self._looked_at:
            return
        self._has_learned = True
        if abs(updates - self._looked_at) < self._updates_a_look:
            return
        self._looked_at = updates
        gains = np.concatenate([layer.weights.ravel() for layer in self._learner.policy().layers])
        self._gains.append(gains)
        largest = float(abs(gains).max())
        is_known = len(self._gains) > LOOKS and 0 < largest < np.inf
        self.drift = float(abs(np.array(self._gains) - gains).max()) / largest if is_known else None

    def on_trial(self, trial: Trial) -> None:
        if trial.outcome in FAILURES:
            self._gains.clear()
            self.drift = None
