"""The model's features: each is a function of the motion times a function of the pole's angle."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from plant_adapters.protocol import Vector

Columns = NDArray[Any]

# Dry friction and a dead zone turn over within about this effort, or this speed.
TURNOVER = 0.04

SHAPES = ("1", "cos", "sin", "sin²", "sin·cos", "sin·cos²")
# u is the effort, w the pole's speed, and x, v and a the base's position, speed and acceleration.
# With no base, those three are zero. θ is here only to make the first five a state and an effort.
MOTIONS = ("θ", "x", "w", "v", "u", "sign v", "sign u", "|u|", "w²", "v²", "v·w", "1", "a")


class Factors:
    """The values of MOTIONS and SHAPES at many points, which stand side by side as columns.

    Arrays this small cost less to compute than to make or to slice, so all are made once.
    """

    def __init__(self, size: int, count: int, dtype: DTypeLike = float) -> None:
        self.motion: Columns = np.zeros((len(MOTIONS), count), dtype)
        self.shape: Columns = np.ones((len(SHAPES), count), dtype)
        self.motion[MOTIONS.index("1")] = 1
        self.points = self.motion[: 5 : 2 if size == 1 else 1]
        """The positions, their speeds and the effort. Write them, and then call `expand`."""
        self.effort, self.acceleration = self.motion[4], self.motion[-1]
        self._sharpness = np.array(1 / TURNOVER, dtype)
        self._motions = tuple(self.motion[at] for at in np.s_[0, 2, 3, 2:4, 3:5, 5:7, 7, 8:10, 10])
        self._shapes = tuple(self.shape[1:])

    def expand(self) -> None:
        angle, w, v, speeds, signed, signs, size, squares, product = self._motions
        np.tanh(np.multiply(signed, self._sharpness, out=signs), out=signs)
        np.abs(self.effort, out=size)
        np.square(speeds, out=squares)
        np.multiply(v, w, out=product)
        cos, sin, sin_sin, sin_cos, sin_cos_cos = self._shapes
        np.multiply(np.sin(angle, out=sin), np.cos(angle, out=cos), out=sin_cos)
        np.multiply(sin, sin, out=sin_sin)
        np.multiply(sin_cos, cos, out=sin_cos_cos)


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

    def values(self, factors: Factors) -> Columns:
        return factors.motion.take(self.motions, 0) * factors.shape.take(self.shapes, 0)

    def coefficient(self, motion: str, angle: float) -> Vector:
        """Times the weights, this gives that motion's coefficient with the pole at this angle."""
        factors = Factors(1, 1)
        factors.points[0] = angle
        factors.expand()
        picked: Vector = (self.motions == MOTIONS.index(motion)) * factors.shape[self.shapes, 0]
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
