"""The training pairs of the trial under way."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from controller.learning.protocol import Matrix
from controller.learning.stateful import Stateful
from plant_adapters.errors import InputError

# Every snapshot copies them on the loop, and every checkpoint stores them.
MOST_NUMBERS = 1_000_000


class Pairs(NamedTuple):
    """One row for each. A step is the critic's input: a scaled state, then the action in it."""

    earlier: Matrix
    """The step at t − 1."""
    later: Matrix
    """The step at t."""
    utility: Matrix
    """U(t)."""
    time_s: Matrix
    """t."""


class PairMemory(Stateful):
    """A ring, so a trial may last for days."""

    STATE = ("_rows", "count")

    def __init__(self, capacity: int, step_size: int) -> None:
        width = 2 * step_size + 2
        if capacity * width > MOST_NUMBERS:
            raise InputError(
                f"On this plant adhdp-paper can keep {MOST_NUMBERS // width:,} pairs, not "
                f"{capacity:,}. Lower learner.batch_pairs or learner.last_m."
            )
        self._step_size = step_size
        self._rows: Matrix = np.zeros((capacity, width))
        self.count = 0
        """Of the pairs added since it was last set to zero, overwritten or not."""

    def add(self, earlier: Matrix, later: Matrix, utility: float, time_s: float) -> None:
        row, size = self._rows[self.count % len(self._rows)], self._step_size
        row[:size], row[size:-2], row[-2], row[-1] = earlier, later, utility, time_s
        self.count += 1

    def last(self, most: int) -> Pairs:
        return self._copy(max(0, self.count - most), self.count)

    def last_in_parts(self, most: int, part_size: int) -> Iterator[Pairs]:
        for start in range(max(0, self.count - most), self.count, part_size):
            yield self._copy(start, min(start + part_size, self.count))

    def _copy(self, start: int, stop: int) -> Pairs:
        rows, size = self._rows[np.arange(start, stop) % len(self._rows)], self._step_size
        return Pairs(rows[:, :size], rows[:, size:-2], rows[:, -2:-1], rows[:, -1:])
