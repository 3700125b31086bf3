"""The model: accelerations as weighted sums of features.

A feature is a function of the motion times a function of the pole's angle. The motor drives one
position: the base's (a cart or an arm), or with no base the pole's own. Its acceleration is such a
sum over 1 + ρ sin²θ. A pole on a base has a sum of its own, in which the base's acceleration is one
more function of the motion.

A state is the positions and then their speeds. Many states stand side by side as columns.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from controller.learning.protocol import Matrix
from plant_adapters.protocol import Vector

Columns = NDArray[Any]

# Dry friction and a dead zone turn over within about this effort, or this speed.
TURNOVER = 0.04
# Slopes are taken over these distances, so that dry friction counts as it does on average.
POSITION_NUDGE, WIDE_NUDGE = 0.05, 0.2

SHAPES = ("1", "cos", "sin", "sin²", "sin·cos", "sin·cos²")
# u is the effort, w the pole's speed, and x, v and a the base's position, speed and acceleration.
# With no base, x and v are zero. Only the pole's sum has a, which comes last.
MOTIONS = ("1", "u", "v", "w", "x", "sign u", "sign v", "|u|", "v²", "w²", "v·w", "a")


class Features(NamedTuple):
    motions: NDArray[np.intp]
    shapes: NDArray[np.intp]
    prior: Vector
    """How large each weight is expected to be."""

    @classmethod
    def of(cls, priors: dict[str, dict[str, float]]) -> Features:
        terms = [
            (MOTIONS.index(motion), SHAPES.index(shape), size)
            for motion, sizes in priors.items()
            for shape, size in sizes.items()
        ]
        return cls(*map(np.array, zip(*terms, strict=True)))

    def values(self, motion: Columns, shape: Columns) -> Columns:
        return motion[self.motions] * shape[self.shapes]

    def coefficient(self, motion: str, angle: float) -> Vector:
        """Times the weights, this gives that motion's coefficient with the pole at this angle."""
        _, shape = factors(np.array([[angle], [0.0]]), np.zeros(1))
        picked: Vector = np.where(self.motions == MOTIONS.index(motion), shape[self.shapes, 0], 0)
        return picked


# Terms that would make the plant differ from its mirror image are few, and expected to be small.
BASE = Features.of(
    {
        "1": {"1": 0.05, "sin": 0.1, "sin·cos": 1.5},
        "u": {"1": 8.0, "cos": 0.1, "sin²": 0.3},
        "v": {"1": 3.0, "sin²": 0.1},
        "w": {"cos": 0.2},
        "x": {"1": 0.05},
        "sign u": {"1": 0.15},
        "sign v": {"1": 0.15},
        "|u|": {"1": 0.15},
        "v²": {"sin·cos²": 0.5},
        "w²": {"sin": 0.5},
        "v·w": {"sin·cos": 1.0},
    }
)
POLE_ON_BASE = Features.of(
    {
        "1": {"1": 0.02, "cos": 0.02, "sin": 4.0, "sin·cos": 0.03},
        "w": {"1": 0.3},
        "v²": {"sin·cos": 2.0},
        "a": {"1": 0.3, "cos": 3.0},
    }
)
DRIVEN_POLE = Features.of(
    {
        "1": {"1": 0.02, "cos": 0.02, "sin": 4.0, "sin·cos": 0.03},
        "u": {"1": 4.0, "cos": 0.5},
        "w": {"1": 0.3},
        "sign u": {"1": 0.05},
    }
)


def factors(state: Columns, effort: Columns) -> tuple[Columns, Columns]:
    """The values of MOTIONS, with zero for a, and of SHAPES."""
    motion = np.zeros((len(MOTIONS), state.shape[1]), state.dtype)
    motion[0], motion[1], motion[3] = 1, effort, state[len(state) // 2]
    if len(state) > 2:
        motion[2], motion[4] = state[3], state[1]
    np.tanh(motion[1:3] * (1 / TURNOVER), out=motion[5:7])
    np.abs(effort, out=motion[7])
    np.square(motion[2:4], out=motion[8:10])
    np.multiply(motion[2], motion[3], out=motion[10])

    shape = np.empty((len(SHAPES), state.shape[1]), state.dtype)
    shape[0] = 1
    cos, sin = np.cos(state[0], out=shape[1]), np.sin(state[0], out=shape[2])
    np.multiply(sin, sin, out=shape[3])
    np.multiply(sin, cos, out=shape[4])
    np.multiply(shape[4], cos, out=shape[5])
    return motion, shape


class Model:
    """It computes in the precision of its states. Single is several times quicker for sines."""

    def __init__(
        self, driven: Vector, inertia_swell: float, carried: Vector | None, delay_ticks: float
    ) -> None:
        """Takes the weights for the driven position, ρ, and the weights for a pole on a base."""
        self.size = 1 if carried is None else 2
        self.delay_ticks = delay_ticks
        # The driven sum, its divisor, the carried pole's sum without a, and a's coefficient in it.
        table = np.zeros((4, len(SHAPES), len(MOTIONS)), np.float32)
        features = DRIVEN_POLE if carried is None else BASE
        table[0, features.shapes, features.motions] = driven
        table[1, [0, SHAPES.index("sin²")], 0] = 1, inertia_swell
        if carried is not None:
            table[2, POLE_ON_BASE.shapes, POLE_ON_BASE.motions] = carried
            table[3, :, 0] = table[2, :, -1]
        self._table = table.reshape(-1, len(MOTIONS))
        self._levers = table[3, :2, 0].tolist()

    def lever(self, cosine: Any) -> Any:
        """The pole's acceleration for each unit of its base's."""
        return self._levers[0] + self._levers[1] * cosine

    def coupling(self, cosine: float) -> Matrix:
        """From a push on each position to the accelerations. One on the base turns the pole too."""
        return np.array([[1, self.lever(cosine)], [0, 1]])[: self.size, : self.size]

    def rates(self, state: Columns, effort: Columns) -> Columns:
        motion, shape = factors(state, effort)
        sums = np.einsum("isk,sk->ik", self._table.dot(motion).reshape(4, len(shape), -1), shape)
        rates = np.empty_like(state)
        rates[: self.size] = state[self.size :]
        driven = np.divide(sums[0], sums[1], out=rates[-1])
        if self.size > 1:
            np.add(sums[2], sums[3] * driven, out=rates[2])
        return rates

    def step(self, state: Columns, effort: Columns, duration: float) -> Columns:
        """By the midpoint rule."""
        middle = state + duration / 2 * self.rates(state, effort)
        after: Matrix = state + duration * self.rates(middle, effort)
        return after

    def slopes(self, state: Vector, effort: float = 0.0) -> tuple[Matrix, Vector]:
        """The slopes of the rates by the state and the effort, and the rates themselves."""
        nudges = np.array([POSITION_NUDGE] * self.size + [WIDE_NUDGE] * (self.size + 1))
        moves = np.diag(nudges)
        points = np.hstack((moves, -moves, 0 * moves[:, :1])) + np.append(state, effort)[:, None]
        rates = self.rates(points[:-1], points[-1])
        return (rates[:, : len(nudges)] - rates[:, len(nudges) : -1]) / (2 * nudges), rates[:, -1]


def transition(slopes: Matrix, duration: float) -> Matrix:
    """From a state and an effort to the state this much later, for these slopes of the rates."""
    flow = slopes * duration
    half = flow[:, :-1] / 2
    return np.asarray(np.eye(*flow.shape) + flow + half.dot(flow + half.dot(flow) * (2 / 3)))
