"""Value iteration on a quadratic critic Q = zᵀHz, where z = [u, s]."""

import math

import numpy as np

from controller.learning.protocol import Matrix


def greedy_gains(critic: Matrix, actions: int) -> Matrix:
    """K = −H_uu⁻¹ H_us, for which u = Ks minimises Q."""
    curvature, slope = critic[:actions, :actions], critic[:actions, actions:]
    # For one action a division is several times quicker than LAPACK.
    return -np.asarray(slope / curvature if actions == 1 else np.linalg.solve(curvature, slope))


def backed_up(backup: Matrix, value: Matrix) -> Matrix:
    """The H for which zᵀHz is s′ᵀGs′, where G is `value`."""
    flat: Matrix = backup.dot(value.ravel())
    return flat.reshape(math.isqrt(len(flat)), -1)


def kron_square(matrix: Matrix) -> Matrix:
    """np.kron(matrix, matrix), in a fifth of the time."""
    return np.asarray(matrix[:, None, :, None] * matrix[:, None]).reshape(len(matrix) ** 2, -1)
