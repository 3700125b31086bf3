"""The features of a quadratic form."""

import math
from typing import Self

import numpy as np

from controller.learning.protocol import Matrix


class Products:
    """The unique entries of (abᵀ + baᵀ) / 2, scaled so that they have the matrix's own norm.

    With `leading`, only those in that many first rows.
    """

    def __init__(self, width: int, leading: int | None = None) -> None:
        rows, columns = np.triu_indices(width)
        kept = rows < (width if leading is None else leading)
        self._lay_out(width, rows[kept], columns[kept])

    @classmethod
    def side_by_side(cls, *parts: Self) -> Self:
        """For vectors that are those of the parts, joined. It gives all their features at once."""
        starts = np.cumsum([0, *(part._width for part in parts)])
        entries = [np.add((p._rows, p._columns), at) for p, at in zip(parts, starts, strict=False)]
        joined = cls(0)
        joined._lay_out(starts[-1], *np.hstack(entries))
        return joined

    def of(self, first: Matrix, second: Matrix) -> Matrix:
        """A column of features for each column a of `first` and b of `second`."""
        terms = first.take(self._there, 0)
        terms *= second.take(self._back, 0)
        features: Matrix = terms[: self.size] + terms[self.size :]
        features *= self._scales
        return features

    def weights(self, matrix: Matrix) -> Matrix:
        """The weights on the features that give aᵀ·matrix·b, for a symmetric matrix or a stack."""
        flat = matrix.reshape(*matrix.shape[:-2], -1)
        weights: Matrix = flat.take(self._entries, -1) * self._weight_scales
        return weights

    def matrix(self, weights: Matrix) -> Matrix:
        """The inverse of `weights`."""
        return weights.take(self._places, -1) * self._matrix_scales

    def _lay_out(self, width: int, rows: np.ndarray, columns: np.ndarray) -> None:
        self._width, self._rows, self._columns, self.size = width, rows, columns, len(rows)
        scales = np.where(rows == columns, 0.5, math.sqrt(0.5))
        self._scales = scales[:, None]
        self._there, self._back = np.append(rows, columns), np.append(columns, rows)
        self._entries, self._weight_scales = rows * width + columns, 2 * scales
        self._places, self._matrix_scales = np.zeros((width, width), int), np.zeros((width, width))
        self._places[rows, columns] = self._places[columns, rows] = range(self.size)
        self._matrix_scales[rows, columns] = self._matrix_scales[columns, rows] = 0.5 / scales
