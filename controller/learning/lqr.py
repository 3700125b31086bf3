"""A fixed regulator from the plant's own model. If it cannot balance a rig, suspect the rig."""

from collections.abc import Callable, Collection, Iterator
from typing import Annotated, Protocol, runtime_checkable

import numpy as np
from pydantic import Field

from controller.learning.policy import Layer, Policy, StageCost
from controller.learning.protocol import Appraisal, LearnerKind
from controller.learning.stateful import Stateful
from controller.learning.task import Task
from controller.learning.tracking.protocol import Aim, Feedback
from plant_adapters.errors import InputError
from plant_adapters.linear_model import LinearModel, discretise, regulator_gains
from plant_adapters.protocol import PlantSpec, Sample, Vector
from plant_adapters.settings import Settings


class LqrSettings(Settings):
    effort_weight: float = Field(0.3, ge=1e-6, le=1000)
    """The cost of the command. Higher is gentler."""
    weights: dict[str, Annotated[float, Field(ge=0, le=1e9)]] = Field(default_factory=dict)
    """Weights that replace the plant's, by channel, such as { x = 4.0 }."""


@runtime_checkable
class ModelBased(Protocol):
    """A learner that is handed the plant's model. No other kind gets to see it."""

    def use_model(self, source: Callable[[], LinearModel]) -> None: ...


class Lqr(Stateful):
    """u = K·[state, past actions]. It is not model-free, and learns nothing."""

    STATE = ()
    _weights: Vector
    _effort_weight: float

    def __init__(self, settings: LqrSettings, spec: PlantSpec, rng: np.random.Generator) -> None:
        self._spec, self._period_s = spec, spec.period_s
        self._step = self._inputs = self._gains = np.zeros(0)
        self._reference = np.zeros(len(spec.channels))
        self._model: LinearModel | None = None
        self._take_cost(settings)

    def use_model(self, source: Callable[[], LinearModel]) -> None:
        self._source = source

    def start_trial(self) -> None:
        self._update_gains()
        self._inputs = np.zeros_like(self._gains)

    def observe(self, sample: Sample) -> None:
        self._step = np.concatenate((sample.applied, self._inputs))
        earlier = self._inputs[len(sample.state) : -1]
        self._inputs = np.concatenate((sample.state, sample.applied, earlier))

    def act(self, explore: bool) -> Vector:
        return np.array([self._gains.dot(self._inputs)])

    def appraise(self) -> Appraisal:
        """It has no critic, so Q is just the step's utility."""
        size = len(self._weights)
        errors = self._inputs[:size] - self._reference
        rate = self._weights.dot(errors**2) + self._effort_weight * self._inputs[size] ** 2
        utility = float(rate) * self._period_s
        return Appraisal(utility, utility, 0.0)

    def learn(self) -> None:
        pass

    def policy(self) -> Policy:
        self._update_gains()
        size, sensors = len(self._gains), len(self._weights)
        # The first slot after the sensors takes the action, and each later one the slot before.
        carry = np.eye(size, 1 + size)
        carry[: sensors + 1] = 0.0
        carry[sensors, 0] = 1.0
        return Policy(np.zeros(size), carry, np.eye(size, sensors), (Layer(self._gains[None]),))

    def stage_cost(self) -> StageCost:
        size, weights = len(self._gains), np.append(self._weights, self._effort_weight)
        of_state = np.diag(np.pad(weights, (0, size - len(weights)))) * self._period_s
        return StageCost(np.zeros((1 + size, 1 + size)), of_state)

    def retune(self, settings: LqrSettings, goals: Collection[str]) -> Iterator[None]:
        before = self._weights, self._effort_weight
        self._take_cost(settings)
        try:
            if self._model:
                self._solve(self._model)
        except InputError:
            self._weights, self._effort_weight = before
            raise
        return iter(())

    def feedback(self) -> Feedback:
        self._update_gains()
        return Feedback(
            self._gains[None], self._backup, np.eye(len(self._weights), len(self._gains))
        )

    def last_step(self) -> tuple[Vector, Vector]:
        return self._step, self._inputs

    def aim(self, aim: Aim | None) -> None:
        self._reference[:] = aim.reference if aim else 0.0

    def _take_cost(self, settings: LqrSettings) -> None:
        self._weights = Task(self._spec).weights(settings.weights) / self._spec.scales**2
        self._effort_weight = settings.effort_weight

    def _update_gains(self) -> None:
        # A rig has no model until it is calibrated, and may be calibrated again.
        if (model := self._source()) is not self._model:
            self._solve(model)

    def _solve(self, model: LinearModel) -> None:
        self._gains = regulator_gains(model, self._period_s, self._weights, self._effort_weight)
        a, b = discretise(model, self._period_s)
        self._model, self._backup = model, np.vstack((b, a.T))


KIND = LearnerKind(LqrSettings, Lqr)
