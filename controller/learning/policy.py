"""A frozen policy as plain arrays, for use away from its learner."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from controller.learning.protocol import Matrix
from plant_adapters.protocol import Vector


class Layer(NamedTuple):
    weights: Matrix
    tanh: bool = False


@dataclass(frozen=True)
class Policy:
    """As a trial starts, the memory m is `start` and the applied action a is zero. On each sample
    y, in the plant's own units, m ← carry·[a, m] + sense·y. The layers then take m to the command.

    With `first_sense`, a trial's first sample gives m = start + first_sense·y instead.
    """

    start: Vector
    carry: Matrix
    sense: Matrix
    layers: tuple[Layer, ...]
    first_sense: Matrix | None = None
    scope: str | None = None
    """What it leaves out, if the learner does more than this."""


@runtime_checkable
class Exportable(Protocol):
    """A learner that `adhdp export policy` can write out."""

    def policy(self) -> Policy: ...


class StageCost(NamedTuple):
    """A step under the action a, from the policy's memory m to m′, costs
    [a, m]ᵀ·of_step·[a, m] + m′ᵀ·of_state·m′."""

    of_step: Matrix
    of_state: Matrix


@runtime_checkable
class QuadraticCost(Protocol):
    """A learner whose cost `adhdp analyze` can set beside the optimum."""

    def stage_cost(self) -> StageCost: ...
