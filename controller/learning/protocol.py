"""What the loop knows of a learner."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from plant_adapters.errors import InputError
from plant_adapters.protocol import PlantSpec, Sample, Vector
from plant_adapters.settings import Settings

Matrix = NDArray[np.float64]
Arrays = Mapping[str, NDArray[Any]]


class UnusableStateError(InputError):
    """`restore` was given arrays of the right layout that no learner could have stored."""


class Appraisal(NamedTuple):
    """The critic's view of one step, before it learns from it."""

    utility: float
    q: float
    bellman_error: float


class Learner(Protocol):
    """Within a trial, each tick brings `observe` and `act`, then `appraise` and `learn`.

    The last two concern the step between the last two samples observed. The loop leaves them out
    when that step is no training pair, and leaves out `act` on the sample that ends a trial.
    """

    def start_trial(self) -> None:
        """The next sample does not follow from the last one."""

    def observe(self, sample: Sample) -> None:
        """Take in a sample. This and `act` delay the command, so keep them short."""

    def act(self, explore: bool) -> Vector:
        """The command for the sample just observed."""

    def appraise(self) -> Appraisal:
        """Judge the last step, changing nothing."""

    def learn(self) -> None:
        """Update the weights from the last step."""

    def snapshot(self) -> Arrays:
        """Copies of everything that changes, with names and shapes that the settings fix."""

    def restore(self, arrays: Arrays) -> None:
        """Become the learner that gave this snapshot, or raise UnusableStateError unchanged."""


@runtime_checkable
class Tuned(Protocol):
    def constants(self) -> dict[str, Any]:
        """Those that no setting changes, for checkpoints to record."""


class Convergence(NamedTuple):
    converged: bool
    margin: float | None
    """How far any one gain may be from where endless data would take it, in full efforts per
    `scale` of its channel. None while the data cannot say."""


@runtime_checkable
class Converging(Protocol):
    """A learner that can tell, from its own data, how well it knows its gains."""

    def convergence(self) -> Convergence:
        """Changes nothing. It may take a millisecond, so ask about once a second."""


@dataclass(frozen=True)
class LearnerKind[SettingsT: Settings]:
    """What an entry point in the group `adhdp.learners` names.

    `build` raises InputError for a plant that the learner cannot control.
    """

    settings: type[SettingsT]
    build: Callable[[SettingsT, PlantSpec, np.random.Generator], Learner]
    swings_up: bool = False
    """It stands the pole up itself, so its trials start from hanging."""
