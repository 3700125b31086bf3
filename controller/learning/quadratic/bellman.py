"""Value iteration on a quadratic critic Q = zᵀHz, where z = [u, s]."""

import numpy as np

from controller.learning.protocol import Matrix


def greedy_gains(critic: Matrix, actions: int) -> Matrix:
    """K = −H_uu⁻¹ H_us, for which u = Ks minimises Q."""
    curvature, slope = critic[:actions, :actions], critic[:actions, actions:]
    # For one action a division is several times quicker than LAPACK.
    return -np.asarray(slope / curvature if actions == 1 else np.linalg.solve(curvature, slope))
