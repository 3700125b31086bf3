"""Earlier states of the learner, to go back to when what it learned since is no good."""

from collections import deque
from typing import NamedTuple

import numpy as np

from controller.learning.protocol import Arrays, Learner
from plant_adapters.protocol import LONGEST_HIDDEN_FAULT_S

MARK_EVERY_S = 1.0
MARKS_TO_SETTLE = 60
RECOVERIES_IN_A_ROW = 2


class Mark(NamedTuple):
    time_s: float
    total_updates: int
    arrays: Arrays


def are_finite(arrays: Arrays) -> bool:
    return all(np.isfinite(array).all() for array in arrays.values())


class Rewind:
    """Marks the weights once a second while they learn, and only if they are finite."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self.forget()

    @property
    def is_exhausted(self) -> bool:
        """Going back has not helped: the weights keep diverging."""
        return self._recoveries > RECOVERIES_IN_A_ROW

    def forget(self) -> None:
        """The learner has been given other weights."""
        self._recent: deque[Mark] = deque()
        self._last: Mark | None = None
        # One a minute, so the older has stood at least a minute's learning, or is the first.
        self._settled: deque[Mark] = deque(maxlen=2)
        self._marks = self._recoveries = 0

    def before_update(self, time_s: float, total_updates: int) -> bool:
        """Returns False if it finds that the weights are not finite."""
        if self._recent and time_s < self._recent[-1].time_s + MARK_EVERY_S:
            return True
        arrays, checked = self._learner.snapshot(), self._last.arrays if self._last else {}
        # Snapshots may share a large array that has not changed.
        if not are_finite({name: a for name, a in arrays.items() if a is not checked.get(name)}):
            return False
        self._drop_old_marks(time_s)
        self._last = Mark(time_s, total_updates, arrays)
        self._recent.append(self._last)
        if self._marks % MARKS_TO_SETTLE == 0:
            self._settled.append(self._last)
            self._recoveries = 0
        self._marks += 1
        return True

    def before_hidden_fault(self, time_s: float) -> Mark | None:
        """Go back to before a fault that shows only now can have begun."""
        self._drop_old_marks(time_s)
        return self._go_back(self._recent[0]) if self._recent else None

    def before_divergence(self) -> Mark | None:
        """Go back to the last finite weights or, if those were doomed already, to settled ones."""
        if self._last is None:
            return None
        self._recoveries += 1
        self._marks = 1
        return self._go_back(self._last if self._recoveries == 1 else self._settled[0])

    def _go_back(self, mark: Mark) -> Mark:
        self._learner.restore(mark.arrays)
        self._last = mark
        self._recent.clear()
        while self._settled and self._settled[-1].time_s > mark.time_s:
            self._settled.pop()
        if not self._settled:
            self._settled.append(mark)
        return mark

    def _drop_old_marks(self, time_s: float) -> None:
        oldest_s = time_s - LONGEST_HIDDEN_FAULT_S - MARK_EVERY_S
        while self._recent and self._recent[0].time_s < oldest_s:
            self._recent.popleft()
