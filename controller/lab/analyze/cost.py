"""The steady cost of a policy on a fitted model, and the least that any controller could have."""

import numpy as np
from scipy.linalg import solve_discrete_are, solve_discrete_lyapunov

from controller.lab.analyze.errors import CannotShowError
from controller.lab.analyze.systems import System, driven_states, slope_of
from controller.learning.policy import Policy, StageCost
from controller.learning.protocol import Matrix

# On each action, as a share of full effort, so that a plant without noise has a cost too.
DITHER = 0.01
# A trace of discount, for a mode that drifts at no cost.
DAMPING = 1 - 1e-6


def steady_costs(noisy: System, policy: Policy, cost: StageCost) -> tuple[float, float]:
    """For a step, under the policy and under the optimal controller, which is the model's LQG."""
    slope = slope_of(policy)
    actions, size = slope.shape
    by_action, memory = np.hsplit(policy.carry, [actions])
    kept = driven_states(memory, np.hstack((by_action, policy.sense)))
    states, noises = len(noisy.a), noisy.b.shape[1] - actions

    # The state is the model's, the noise just seen, and the policy's memory. Then comes the action.
    model, seen, remembered, action = np.vsplit(
        np.eye(states + noises + int(kept.sum()) + actions), np.cumsum([states, noises, kept.sum()])
    )
    remembered = np.eye(size)[:, kept] @ remembered
    model = noisy.a @ model + noisy.b @ np.vstack((action, seen))
    later = by_action @ action + memory @ remembered + policy.sense @ noisy.c @ model
    jolt = policy.sense @ noisy.d[:, actions:]
    a, b = np.hsplit(DAMPING * np.vstack((model, 0 * seen, later[kept])), [-actions])
    noise = np.vstack((np.zeros((states, noises)), np.eye(noises), jolt[kept]))

    of_step, of_state = (_padded(m, n) for m, n in zip(cost, (actions + size, size), strict=True))
    step = np.vstack((action, remembered))
    weights = step.T @ of_step @ step + later.T @ of_state @ later
    weights = (weights + weights.T) / 2
    effort = weights[-actions:, -actions:]

    def steady(value: Matrix) -> float:
        by_dither = DITHER**2 * np.trace(effort + b.T @ value @ b)
        return float(np.trace(noise.T @ value @ noise + jolt.T @ of_state @ jolt) + by_dither)

    gains = (slope @ remembered)[:, :-actions]
    closed, both = a + b @ gains, np.vstack((np.eye(len(a)), gains))
    try:
        if abs(np.linalg.eigvals(closed)).max() >= 1:
            raise ValueError("the noise grows")
        of_policy = np.asarray(solve_discrete_lyapunov(closed.T, both.T @ weights @ both), float)
        own, cross = np.hsplit(weights[:-actions], [-actions])
        with np.errstate(invalid="ignore"):  # From scaling a row that is all zeros.
            return steady(of_policy), steady(
                np.asarray(solve_discrete_are(a, b, own, effort, s=cross), float)
            )
    except ValueError as error:  # So is a LinAlgError.
        raise CannotShowError(
            "The noise at the end of this run is not steady, so no cost can be predicted. "
            "Record a run that ends with a minute of quiet balance."
        ) from error


def _padded(matrix: Matrix, size: int) -> Matrix:
    """Integral action adds to the memory, and costs nothing itself."""
    return np.pad(matrix, (0, size - len(matrix)))
