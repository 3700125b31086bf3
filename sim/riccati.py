"""The discrete algebraic Riccati equation, in numpy alone so that the loop need not load SciPy."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# Each round doubles the horizon, so these cover 2^64 steps.
DOUBLINGS = 64
TOLERANCE = 1e-8


@np.errstate(all="ignore")
def solve_riccati(a: Array, b: Array, q: Array, r: Array) -> tuple[Array, Array] | None:
    """The value sᵀPs and the gains u = Ks, as P and K, where s′ = As + Bu costs sᵀQs + uᵀRu.

    R is diagonal. None if there is no stabilising solution. The method is doubling.
    """
    try:
        power, gramian, value = a, (b[:, None] * b / r.diagonal()).sum(axis=2), q
        for _ in range(DOUBLINGS):
            damping = np.linalg.inv(np.eye(len(a)) + gramian @ value)
            value = value + power.T @ value @ damping @ power
            gramian = gramian + power @ damping @ gramian @ power.T
            power = power @ damping @ power
            if not power.any():
                break
        gains: Array = -np.linalg.solve(r + b.T @ value @ b, b.T @ value @ a).astype(np.float64)
        closed_loop = a + b @ gains
        is_stable = np.abs(np.linalg.eigvals(closed_loop)).max() < 1
    except np.linalg.LinAlgError:
        return None
    residual = q + gains.T @ r @ gains + closed_loop.T @ value @ closed_loop - value
    is_root = np.abs(residual).max() <= TOLERANCE * np.abs(value).max()
    return (value, gains) if is_stable and is_root else None
