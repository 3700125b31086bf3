"""Value iteration on a quadratic critic Q = zᵀHz, where z = [u, s]."""

import numpy as np

from controller.learning.protocol import Matrix


def greedy_gains(critic: Matrix, actions: int) -> Matrix:
    """K = −H_uu⁻¹ H_us, for which u = Ks minimises Q."""
    slope = critic[:actions, actions:]
    if actions == 1:  # A division is several times quicker than LAPACK.
        return slope / -float(critic[0, 0])
    return -np.asarray(np.linalg.solve(critic[:actions, :actions], slope), float)
