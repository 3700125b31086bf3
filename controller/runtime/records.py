"""What the loop tells its listeners."""

import enum
from dataclasses import dataclass

from controller.learning.protocol import Appraisal
from controller.runtime.supervisor import Mode
from plant_adapters.protocol import Sample, Vector


@dataclass(slots=True)
class Tick:
    """A sample and the step that began with it. The next sample completes it."""

    number: int
    trial: int
    mode: Mode
    sample: Sample
    commanded: Vector | None
    lateness_us: int
    compute_us: int
    applied: Vector | None = None
    appraisal: Appraisal | None = None
    goals: tuple[float | None, ...] | None = None
    """The goals, and then the references, of the spec's `goal_channels`."""


class Outcome(enum.StrEnum):
    FELL = "fell"
    ENDED = "ended"
    STOPPED = "stopped"
    FAULT = "fault"


FAILURES = (Outcome.FELL, Outcome.FAULT)


@dataclass(slots=True)
class Trial:
    number: int
    first_tick: int
    start_s: float
    steps: int = 0
    duration_s: float = 0.0
    outcome: Outcome | None = None


class Listener:
    """Called on the loop, after the command has gone out. It must never wait."""

    def on_tick(self, tick: Tick) -> None:
        pass

    def on_trial(self, trial: Trial) -> None:
        """A trial is over."""
