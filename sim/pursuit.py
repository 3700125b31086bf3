"""The pursuit game of Harmon, Baird and Klopf: its rules, and its exact solution for scoring."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sim.parameters import Parameters
from sim.riccati import solve_riccati

Array = NDArray[np.float64]
Player = Literal["evader", "pursuer"]

PLAYERS: dict[Player, slice] = {"evader": slice(0, 2), "pursuer": slice(2, 4)}
"""Each player's part of an action, and its rows of the gains."""
DISCOUNT_PER_SECOND = 0.9


class NoSaddleError(ValueError):
    """The evader can make the cost as high as it likes, so no policy is optimal."""


class RelativeGame(NamedTuple):
    """On the relative state s, a step gives s′ = As + Bu and costs sᵀQs + uᵀRu."""

    drift: Array
    push: Array
    state_cost: Array
    action_cost: Array


def relative(x: Array) -> Array:
    """Pursuer minus evader: position, then velocity."""
    return np.concatenate((x[2:4] - x[0:2], x[6:8] - x[4:6]))


class Game(Parameters):
    """Two point masses in a plane. The pursuer wants the cost low, and the evader wants it high.

    As in equation 29, x is evader position, pursuer position, evader velocity, pursuer velocity,
    and u is evader acceleration, pursuer acceleration. Each part is two numbers.
    """

    dt_s: float = Field(default=0.02, ge=1e-6, le=1)
    """The time step."""
    distance_weight: float = Field(default=1.0, gt=0, le=1e6)
    """The cost, per second, of the squared distance between the players."""
    pursuer_weight: float = Field(default=1.0, ge=1e-6, le=1e6)
    """What the pursuer pays, per second, for its squared acceleration."""
    evader_weight: float = Field(default=2.0, ge=1e-6, le=1e6)
    """What the evader pays likewise. Unless it pays more than the pursuer, it usually escapes."""
    drag_per_s: float = Field(default=0.0, ge=0, le=100)
    """The share of its velocity that each player loses per second."""

    def step(self, x: Array, u: Array) -> Array:
        """Equation 30, with drag."""
        velocity = x[4:]
        moved: Array = x + self.dt_s * np.concatenate((velocity, u - self.drag_per_s * velocity))
        return moved

    def cost(self, x: Array, u: Array) -> float:
        """Equation 32, on the state before the step."""
        gap, evader, pursuer = x[2:4] - x[0:2], u[PLAYERS["evader"]], u[PLAYERS["pursuer"]]
        return self.dt_s * float(
            self.distance_weight * gap.dot(gap)
            + self.pursuer_weight * pursuer.dot(pursuer)
            - self.evader_weight * evader.dot(evader)
        )

    def matrices(self) -> RelativeGame:
        """`step` and `cost` on the relative state, where both axes are alike."""
        dt_s = self.dt_s
        one_axis = (
            [[1, dt_s], [0, 1 - self.drag_per_s * dt_s]],
            [[0, 0], [-dt_s, dt_s]],
            [[self.distance_weight * dt_s, 0], [0, 0]],
            [[-self.evader_weight * dt_s, 0], [0, self.pursuer_weight * dt_s]],
        )
        return RelativeGame(*(np.kron(np.array(part), np.eye(2)) for part in one_axis))

    def exact_gains(self, discount_per_second: float = DISCOUNT_PER_SECOND) -> Array:
        """The saddle point: the 4 by 4 matrix K of u = K @ relative(x)."""
        return self.solve(discount_per_second)[1]

    def solve(
        self,
        discount_per_second: float = DISCOUNT_PER_SECOND,
        alone: Player | None = None,
        against: Array | None = None,
    ) -> tuple[Array, Array]:
        """The value sᵀPs and the gains u = Ks, as P and K, from the discrete Riccati equation.

        With `alone`, that player's best response to an opponent who keeps to its rows of the gains
        `against`, or by default flies straight. The opponent's rows of K are then zero.
        """
        game = self.matrices()
        if alone:
            moves = np.zeros(4)
            moves[PLAYERS[alone]] = 1
            fixed = np.zeros((4, 4)) if against is None else against * (1 - moves[:, None])
            game = game._replace(
                drift=game.drift + game.push @ fixed,
                push=game.push * moves,
                state_cost=game.state_cost + fixed.T @ game.action_cost @ fixed,
            )
        # Scaling the dynamics turns a discounted game into an undiscounted one.
        root = discount_per_second ** (self.dt_s / 2)
        solution = _saddle(game._replace(drift=root * game.drift, push=root * game.push))
        if solution is not None:
            return solution
        if alone:
            raise NoSaddleError(
                f"The {alone} has no best response to this opponent: "
                "whatever its gains, others do better."
            )
        raise NoSaddleError(
            f"The game has no saddle point with evader_weight = {self.evader_weight:g} and "
            f"pursuer_weight = {self.pursuer_weight:g} at a time step of {self.dt_s:g} s: the "
            "evader can raise the cost without bound. Raise evader_weight well above "
            "pursuer_weight, or shorten the time step."
        )


def _saddle(game: RelativeGame) -> tuple[Array, Array] | None:
    if (solution := solve_riccati(*game)) is None:
        return None
    value, evader, pursuer = solution[0], PLAYERS["evader"], PLAYERS["pursuer"]
    curvature = game.action_cost + game.push.T @ value @ game.push
    # Doubling can leap past the horizon at which the value blows up, and land on a false root.
    is_saddle = (
        np.linalg.eigvalsh(value)[0] > 0
        and np.linalg.eigvalsh(curvature[pursuer, pursuer])[0] > 0
        and np.linalg.eigvalsh(curvature[evader, evader])[-1] < 0
    )
    return solution if is_saddle else None
