"""What a learner offers so that it can follow a goal, and be retuned while it runs."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

from controller.learning.protocol import Matrix
from plant_adapters.protocol import Vector


class Feedback(NamedTuple):
    """A linear actor u = Ks, and the linear terms of its critic's backup. A step is z = [u, s]."""

    gains: Matrix
    backup: Matrix
    """For any a, (backup·a)ᵀz is the best match to aᵀs′."""
    sensing: Matrix
    """Reads the channels out of s, in their own units."""
    constant: int | None = None
    """Where s holds a constant, if it does."""
    is_trusted: bool = True
    """False while the fit is young or in doubt."""


class Aim(NamedTuple):
    reference: Vector
    """In the channels' own units. Cost and risk count from here."""
    is_moving: bool
    """The plant is on its way there, through states that the fit may not have seen."""


@runtime_checkable
class Retunable(Protocol):
    def retune(self, settings: Any, goals: Collection[str]) -> Iterator[None]:
        """Take on this cost and exploration, with `goal_weight` added to the channels named.

        Raises InputError, and changes nothing, if they do not suit the plant. Each turn of the
        result is one short step of the gains towards those of the new cost.
        """


@runtime_checkable
class Steerable(Retunable, Protocol):
    """It goes on seeing the true state and regulating it to zero. The servo adds to its command."""

    def feedback(self) -> Feedback | None:
        """None while its command is not this linear feedback, as in a swing-up."""

    def last_step(self) -> tuple[Vector, Vector] | None:
        """z and s′ for the sample just observed. None if it is not acting on that sample."""

    def aim(self, aim: Aim | None) -> None:
        """None means that it is not being steered."""
