"""The quadratic functions that Harmon, Baird and Klopf's four learners store.

Every array has a leading batch axis of independent learners. States, actions and amounts have a
second axis of points, over which a change to the weights is summed.
"""

from typing import Literal, NamedTuple

import numpy as np

from controller.learning.protocol import Matrix
from plant_adapters.protocol import PlantSpec

Start = Literal["pessimistic", "paper"]

PESSIMISTIC_VALUE = 10.0
WEIGHT_LIMIT = 200.0
# A fit leaves alone the terms that its points do not excite.
RIDGE = 1e-6


class Points(NamedTuple):
    """The score at some states and actions, with the parts that its gradient needs."""

    states: Matrix
    actions: Matrix
    coupled: Matrix
    """Bᵀs + u."""
    curved: Matrix
    """Cu."""
    score: Matrix


class Weights:
    """Equations 33 and 34, on the whole state s and both players' actions u:

        V(s) = sᵀDs        score(s, u) = sᵀAs + sᵀBCu + uᵀCu

    The score is the advantage, or Q. Its saddle point is u = −Bᵀs / 2, as C is kept symmetric.
    The four matrices are views of `flat`, and every change is made in place.
    """

    def __init__(self, flat: Matrix, spec: PlantSpec) -> None:
        self.flat = flat
        shapes = _shapes(spec)
        parts = np.split(flat, np.cumsum(np.prod(shapes, axis=1))[:-1], axis=1)
        self.d, self.a, self.b, self.c = (
            part.reshape(len(flat), *shape) for part, shape in zip(parts, shapes, strict=True)
        )

    @classmethod
    def zeros(cls, spec: PlantSpec) -> Weights:
        """A batch of one."""
        return cls(np.zeros((1, np.prod(_shapes(spec), axis=1).sum())), spec)

    @property
    def gains(self) -> Matrix:
        """K of u = Ks."""
        return -0.5 * self.b.mT

    def policy(self, states: Matrix) -> Matrix:
        actions: Matrix = -0.5 * (states @ self.b)
        return actions

    def value(self, states: Matrix) -> Matrix:
        return _dot(states @ self.d, states)

    def at(self, states: Matrix, actions: Matrix) -> Points:
        coupled, curved = states @ self.b + actions, actions @ self.c
        score = _dot(states @ self.a, states) + _dot(coupled, curved)
        return Points(states, actions, coupled, curved, score)

    def raise_value(self, states: Matrix, amounts: Matrix) -> None:
        """Add each amount times the gradient of V at its state."""
        self.d += (amounts[..., None] * states).mT @ states

    def raise_score(self, points: Points, amounts: Matrix) -> None:
        """Add each amount times the gradient of the score at its point.

        At a saddle point this is also the gradient of the minimax, as the slope in u is zero.
        """
        amounts = amounts[..., None]
        states = (amounts * points.states).mT
        self.a += states @ points.states
        self.b += states @ points.curved
        half = (0.5 * amounts * points.coupled).mT @ points.actions
        self.c += half + half.mT

    def fit_score(self, states: Matrix, actions: Matrix, amounts: Matrix) -> None:
        """Raise the score at each point by its amount, in the least-squares sense.

        The score is linear in A, BC and C, so those are fitted, and B follows from them.
        """
        points, split = np.concatenate((states, actions), axis=2), states.shape[2]
        rows, columns = np.triu_indices(points.shape[2])
        terms = points[..., rows] * points[..., columns]
        gram = terms.mT @ terms + RIDGE * np.eye(len(rows))
        upper = np.zeros((len(points), points.shape[2], points.shape[2]))
        upper[:, rows, columns] = np.linalg.solve(gram, terms.mT @ amounts[..., None])[..., 0]
        change = (upper + upper.mT) / 2
        coupling = self.b @ self.c + upper[:, :split, split:]
        self.a += change[:, :split, :split]
        self.c += change[:, split:, split:]
        self.b[:] = np.linalg.solve(self.c, coupling.mT).mT

    def leave_out(self, actions: list[int]) -> None:
        """Make these actions zero in the policy, and of no account to the others."""
        curvatures = self.c[:, actions, actions]
        self.b[:, :, actions] = self.c[:, actions] = self.c[:, :, actions] = 0
        self.c[:, actions, actions] = curvatures

    def lift_value(self) -> None:
        """Raise D's negative eigenvalues to zero. They must be finite.

        The Bellman equation has several solutions. Only the true one is nowhere negative.
        """
        curvatures, axes = np.linalg.eigh(self.d)
        self.d -= (axes * np.minimum(curvatures, 0)[:, None]) @ axes.mT

    def discard_diverged(self, limit: float) -> None:
        """Turn a learner's weights into NaN if one is beyond the limit, so nothing can use them."""
        self.flat[~(np.abs(self.flat).max(axis=1) <= limit)] = np.nan


def _shapes(spec: PlantSpec) -> list[tuple[int, int]]:
    states, actions = len(spec.channels), len(spec.actions)
    return [(states, states), (states, states), (states, actions), (actions, actions)]


def _dot(left: Matrix, right: Matrix) -> Matrix:
    products: Matrix = np.vecdot(left, right)
    return products
