"""The critic V = sᵀGs about the top, backed up through the model's slope, and its greedy actor."""

import math

import numpy as np

from controller.learning.protocol import Matrix
from controller.learning.stateful import Stateful
from controller.learning.swing.model import Model, transition
from plant_adapters.protocol import Vector

SWEEPS = 8
# Each of these costs 1 for each radian of the pole's own swing.
COSTLY_ANGLE_RAD, COSTLY_POSITION, COSTLY_EFFORT = 0.35, 0.7, 0.7
# So does an effort that turns the pole as hard as gravity does at this lean.
COSTLY_LEAN_RAD = 0.7
# A young model may offer no way to balance, and then the critic would grow without end.
FIRST_VALUE, LARGEST_VALUE = 100.0, 1e5
LARGEST_TILT_RAD = 0.1
# Where a tilt or an effort would cancel a drift, the effort does.
REST_RIDGE = np.diag([1e-3, 1e-6])
SLOWEST_OMEGA, FASTEST_OMEGA = 0.25, 4.0


class Critic(Stateful):
    STATE = ("value", "gains", "utility", "omega", "hanging", "slopes", "drift", "to_rest")

    def __init__(self, size: int, tick: float, largest_effort: float) -> None:
        self._size, self._tick, self._largest_effort = size, tick, largest_effort
        self._top, self._bottom = np.outer([0, math.pi], np.eye(2 * size)[0])
        self.value: Matrix = FIRST_VALUE * np.eye(2 * size)
        self.gains: Vector = np.zeros(2 * size)
        self.utility: Vector = np.ones(2 * size + 1)
        """A tick's cost is these times the squares of the state and the effort."""
        self.omega = 1.0
        """The hanging pole's natural frequency, with its base held still."""
        self.hanging: Matrix = np.zeros((2 * size, 2 * size + 1))
        """The slopes of the rates by the state and the effort, with the pole straight down."""
        self.slopes: Matrix = self.hanging.copy()
        """Likewise at the top."""
        self.drift: Vector = np.zeros(size)
        """The accelerations there, as from a sensor's offset or a tilted track."""
        self.to_rest: Matrix = np.zeros((2, size))
        """From such accelerations to the tilt and the effort that cancel them."""

    def rest(self, model: Model, bias: Vector) -> tuple[Vector, float]:
        """The state and the effort at which the plant balances."""
        tilt, effort = self.to_rest.dot(self.drift + model.coupling(1.0).dot(bias)).tolist()
        state = np.zeros(2 * self._size)
        state[0] = min(max(tilt, -LARGEST_TILT_RAD), LARGEST_TILT_RAD)
        return state, min(max(effort, -self._largest_effort), self._largest_effort)

    def back_up(self, model: Model) -> None:
        n = self._size
        self.hanging = model.slopes(self._bottom)[0]
        stiffness = model.lever(-1.0) * self.hanging[-1, 0] - self.hanging[n, 0]
        self.omega = math.sqrt(min(max(stiffness, SLOWEST_OMEGA**2), FASTEST_OMEGA**2))
        self.slopes, rates = model.slopes(self._top)
        self.drift, levers = rates[n:], self.slopes[n:, :: 2 * n]
        self.to_rest = -np.linalg.inv(levers.T.dot(levers) + REST_RIDGE).dot(levers.T)

        lean = self.slopes.item(n, -1) / self.omega**2
        on_effort = (COSTLY_EFFORT * self._largest_effort) ** -2 + (lean / COSTLY_LEAN_RAD) ** 2
        on_positions = [COSTLY_ANGLE_RAD**-2, COSTLY_POSITION**-2][:n]
        self.utility = np.array([*on_positions, *[0] * n, on_effort]) * self.omega * self._tick

        step, value = transition(self.slopes, self._tick), self.value
        back, utility = step.T, np.diag(self.utility)
        for _ in range(SWEEPS):
            q = utility + back.dot(value).dot(step)
            self.gains = q[-1, :-1] / -q.item(-1)
            value = q[:-1, :-1] + q[:-1, -1:] * self.gains
        self.value = (value + value.T) * (min(1.0, LARGEST_VALUE / value.trace()) / 2)
