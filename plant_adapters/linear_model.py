"""A plant's linear model and its optimal regulator. No model-free learner may import this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from plant_adapters.errors import InputError
from plant_adapters.protocol import Vector
from sim.riccati import solve_riccati


@dataclass(frozen=True)
class LinearModel:
    """ṡ = A s + B u(t − delay), in the channels' own units, with one action."""

    a: Vector
    b: Vector
    delay_s: float = 0.0
    lags_s: Sequence[float] | None = None
    """How old each channel's estimate is."""


@runtime_checkable
class Modelled(Protocol):
    """A plant that has a model of itself, at least from the start of its first trial."""

    def linear_model(self) -> LinearModel: ...


def regulator_gains(
    model: LinearModel, period_s: float, weights: Vector, effort_weight: float
) -> Vector:
    """K for u = K·[s, past actions from the newest], which minimises Σ weights·s² + effort·u²."""
    a, b = discretise(model, period_s)
    size = len(model.a)
    cost = np.diag(np.pad(weights, (0, len(a) - size)))
    solution = solve_riccati(a, b[:, None], cost, np.array([[effort_weight]]))
    if solution is None:
        raise InputError(
            "No regulator stabilises the plant's model. Check that the action reaches every "
            "unstable mode, and that each channel that can drift has a weight."
        )
    value = solution[0]
    gains: Vector = -(b @ value @ a) / (effort_weight + b @ value @ b)

    # An old estimate is brought up to date along the model, under the action that was acting.
    lags_s = np.array(model.lags_s or [0.0] * size)
    on_state = gains[:size] * lags_s
    gains[size + int(model.delay_s / period_s + 0.5)] += on_state @ model.b
    gains[:size] += on_state @ model.a
    return gains


def discretise(model: LinearModel, period_s: float) -> tuple[Vector, Vector]:
    """The step from [s, past actions] and u to the next [s, past actions]."""
    size = len(model.a)
    whole, part = divmod(model.delay_s / period_s, 1)
    past = int(whole) + 2
    flow = np.zeros((size + 1, size + 1))
    flow[:size] = np.column_stack((model.a, model.b)) * period_s
    held = _exponential(flow)[:size]

    # Columns are s, then u, then the past actions.
    step = np.zeros((size + past, size + 1 + past))
    step[:size, :size] = held[:, :size]
    step[:size, size + int(whole)] = (1 - part) * held[:, size]
    step[:size, size + int(whole) + 1] = part * held[:, size]
    step[size:, size:-1] = np.eye(past)
    return np.delete(step, size, axis=1), step[:, size]


def _exponential(matrix: Vector) -> Vector:
    small = matrix / 2**10
    series = sum(np.linalg.matrix_power(small, n) / math.factorial(n) for n in range(5))
    return np.linalg.matrix_power(series, 2**10)
