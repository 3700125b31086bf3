"""Discrete linear systems, and a policy as one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from controller.learning.policy import Policy
from controller.learning.protocol import Matrix
from plant_adapters.protocol import Vector

Response = NDArray[np.complex128]


class System(NamedTuple):
    """x′ = a x + b u, and y = c x + d u."""

    a: Matrix
    b: Matrix
    c: Matrix
    d: Matrix

    def response(self, angles: Vector) -> Response:
        """A matrix for each frequency, which is given in radians a tick."""
        shifts = np.exp(1j * angles)[:, None, None] * np.eye(len(self.a))
        return np.asarray(self.c @ np.linalg.solve(shifts - self.a, self.b[None]) + self.d, complex)

    def then(self, second: System) -> System:
        """The two in series."""
        corner = np.zeros((len(self.a), len(second.a)))
        return System(
            np.block([[self.a, corner], [second.b @ self.c, second.a]]),
            np.vstack((self.b, second.b @ self.d)),
            np.hstack((second.d @ self.c, second.c)),
            second.d @ self.d,
        )


def slope_of(policy: Policy) -> Matrix:
    """The command's slope against the policy's memory, with the plant at its goal."""
    value, slope = policy.start, np.eye(len(policy.start))
    for layer in policy.layers:
        value, slope = layer.weights @ value, layer.weights @ slope
        if layer.tanh:
            value = np.tanh(value)
            slope *= (1 - value**2)[:, None]
    return slope


def driven_states(a: Matrix, b: Matrix) -> NDArray[np.bool_]:
    """Those that an input can reach. The others, such as a policy's constant, are no dynamics."""
    driven: NDArray[np.bool_] = np.asarray(b.any(axis=1))
    for _ in a:
        driven |= a[:, driven].any(axis=1)
    return driven


def controller_of(policy: Policy) -> System:
    """From the channels to the command, with its memory of its own commands inside it."""
    slope = slope_of(policy)
    actions = len(slope)
    memory = policy.carry[:, actions:] + policy.carry[:, :actions] @ slope
    kept = driven_states(memory, policy.sense)
    a, b, slope = memory[np.ix_(kept, kept)], policy.sense[kept], slope[:, kept]
    return System(a, b, slope @ a, slope @ b)


def loop_gain(plant: System, controller: System) -> System:
    """Broken at the plant's input, for negative feedback."""
    a, b, c, d = plant.then(controller)
    return System(a, b, -c, -d)
