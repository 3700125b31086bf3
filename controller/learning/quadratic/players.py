"""The actor's step where actions may be at odds: the saddle point of the critic."""

import numpy as np

from controller.learning.protocol import Matrix
from controller.learning.stateful import Stateful
from plant_adapters.protocol import PlantSpec, Vector

# An action that strays from a fixed policy by less than this share of the others is scripted.
SCRIPTED_SHARE = 0.15
DIVERGED = 1e12


class Players(Stateful):
    """A scripted player, whose action is a fixed function of the state, shows nothing about its
    other choices. Its policy is taken as it is, and the rest play their best against it."""

    STATE = ("_moments",)

    def __init__(self, spec: PlantSpec, states: int) -> None:
        self._signs = np.array([-1.0 if action.maximises else 1.0 for action in spec.actions])
        self._actions = len(spec.actions)
        self._moments = np.zeros((self._actions + states,) * 2)

    def add(self, step: Vector) -> None:
        self._moments += step[:, None] * step / (1 + step.dot(step))

    def find_scripted(self) -> None:
        actions, moments = self._actions, self._moments
        by_state = moments[actions:, :actions]
        self._scripted_gains: Matrix = np.asarray(
            np.linalg.lstsq(moments[actions:, actions:], by_state)[0].T, float
        )
        unexplained = np.diag(moments[:actions, :actions] - self._scripted_gains.dot(by_state))
        is_free = unexplained >= SCRIPTED_SHARE**2 * unexplained.max()
        self._free = np.flatnonzero(is_free)
        self._scripted_gains[self._free] = 0.0
        # Keeps each side's own block of H_uu, signed so that at a saddle it is positive definite.
        signs = self._signs[self._free]
        self._sides = (signs[:, None] + signs) / 2

    @property
    def has_free_maximiser(self) -> bool:
        return bool((self._sides < 0).any())

    def scripted_actions(self) -> list[int]:
        self.find_scripted()
        return sorted(set(range(self._actions)) - set(self._free.tolist()))

    def saddle_point(self, critic: Matrix) -> Matrix | None:
        """K = −H_uu⁻¹ H_us, if that is a minimum for one side and a maximum for the other."""
        rows = critic[self._free]
        curvature = rows[:, self._free]
        if (
            not abs(critic).max() < DIVERGED
            or (np.linalg.eigvalsh(curvature * self._sides) <= 0).any()
        ):
            return None
        slope = rows[:, self._actions :] + rows[:, : self._actions].dot(self._scripted_gains)
        actor = self._scripted_gains.copy()
        actor[self._free] = -np.linalg.solve(curvature, slope)
        return actor
