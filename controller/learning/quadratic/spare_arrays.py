"""Large arrays, made ready a little at a time."""

import math

import numpy as np

from controller.learning.protocol import Matrix

# A rewind mark and a checkpoint may each call for one, on neighbouring ticks.
SPARES = 2
SLICES = 16


class SpareArrays:
    """Memory is mapped only as it is first written, which for 10 MB can take most of a tick."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, self._slice_rows = shape, math.ceil(shape[0] / SLICES)
        self._ready = [np.ones(shape) for _ in range(SPARES)]
        self._next, self._written_rows = np.empty(shape), 0

    def copy(self, array: Matrix) -> Matrix:
        spare = self._ready.pop() if self._ready else np.empty(self._shape)
        spare[:] = array
        return spare

    def replenish(self) -> None:
        """Writes one more slice of the next spare, if any has been used."""
        if len(self._ready) == SPARES:
            return
        self._next[self._written_rows : self._written_rows + self._slice_rows] = 0.0
        self._written_rows += self._slice_rows
        if self._written_rows >= len(self._next):
            self._ready.append(self._next)
            self._next, self._written_rows = np.empty(self._shape), 0
