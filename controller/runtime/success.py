"""What `balanced` means: the state is held at its goal or, in a game, the gains have converged."""

import math

from controller.learning.protocol import Convergence, Converging, Learner
from controller.learning.task import Task
from plant_adapters.protocol import Channel, Sample

RMS_TIME_CONSTANT_S, USUAL_S = 1.0, 10.0
# On a slower plant, those two times stretch with its period.
FEWEST_TICKS_A_SECOND = 5
# In tolerances. A lone wild sample then cannot carry the RMS past the tolerance.
LARGEST_COUNTED_SIZE = 2.0
ASSESS_EVERY_S = 1.0
NO_BOUND = "This learner gives no bound on its gains' error, so it cannot say that they converged."


class SuccessCriterion:
    held_s = 0.0
    """How long it has been met without a break, in the plant's time."""
    usual_s = 0.0
    """How long it must be met, unless the user says."""
    convergence: Convergence | None = None

    @property
    def shortfall(self) -> str | None:
        """Why it is not met now, if that is more than a matter of time."""
        return None

    def start_over(self) -> None:
        """A trial begins, or the plant is being reset for one."""

    def count_step(self, sample: Sample, step_s: float) -> None:
        """A trial has gone on by one sample."""

    def reassess(self) -> None:
        """The weights may have changed since the last step."""


def criterion_for(task: Task, learner: Learner) -> SuccessCriterion:
    return ConvergedGains(learner) if task.spec.is_game else HeldState(task)


class HeldState(SuccessCriterion):
    """Within one trial, each channel's RMS over the last second stays within its tolerance."""

    def __init__(self, task: Task) -> None:
        self._watched = [(at, size) for at, size in enumerate(task.tolerances) if size < math.inf]
        self._task, self._channels = task, task.spec.channels
        second_s = max(1.0, FEWEST_TICKS_A_SECOND * task.spec.period_s)
        self.usual_s = USUAL_S * second_s
        self._gain = -math.expm1(-task.spec.period_s / (RMS_TIME_CONSTANT_S * second_s))
        self.start_over()

    @property
    def shortfall(self) -> str | None:
        if self._is_down:
            return "The pole is not upright."
        if self._task.shortfall or self._stray is None:
            return self._task.shortfall
        channel, value, tolerance = self._stray
        unit = f" {channel.unit}".rstrip()
        return (
            f"{channel.name} is {value:+.3g}{unit} from its goal, and must stay within "
            f"{tolerance:.3g}{unit} RMS."
        )

    def start_over(self) -> None:
        self.held_s = 0.0
        self._is_down = False
        self._mean_squares = [0.0] * len(self._channels)
        self._stray: tuple[Channel, float, float] | None = None

    def count_step(self, sample: Sample, step_s: float) -> None:
        if self._task.spec.swings_up and not self._task.spec.is_upright(sample.state):
            self.start_over()
            self._is_down = True
            return
        self._stray, self._is_down = None, False
        for at, tolerance in self._watched:
            value = sample.state.item(at) - self._task.reference.item(at)
            size = min(LARGEST_COUNTED_SIZE, abs(value) / tolerance)
            self._mean_squares[at] += self._gain * (size * size - self._mean_squares[at])
            if self._mean_squares[at] > 1 and self._stray is None:
                self._stray = (self._channels[at], value, tolerance)
        self.held_s = 0.0 if self._stray or self._task.shortfall else self.held_s + step_s


class ConvergedGains(SuccessCriterion):
    """By the learner's own bound on their error. Episodes come and go meanwhile."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner if isinstance(learner, Converging) else None
        self._unassessed_s, self._last_step_s = math.inf, 0.0

    @property
    def shortfall(self) -> str | None:
        if self._learner is None:
            return NO_BOUND
        if self.convergence is None or self.convergence.margin is None:
            return "The data cannot yet say how good the gains are."
        if self.convergence.converged:
            return None
        return f"The gains have not converged: any may be out by {self.convergence.margin:.2g}."

    def count_step(self, sample: Sample, step_s: float) -> None:
        self._unassessed_s += step_s
        self._last_step_s = step_s or self._last_step_s
        if self.convergence and self.convergence.converged:
            self.held_s += step_s
        if self._unassessed_s >= ASSESS_EVERY_S:
            self.reassess()

    def reassess(self) -> None:
        self._unassessed_s = 0.0
        if self._learner:
            converged, margin = self._learner.convergence()
            # Plain numbers, for JSON.
            bound = float(margin) if margin is not None and math.isfinite(margin) else None
            self.convergence = Convergence(bool(converged), bound)
        has_converged = self.convergence and self.convergence.converged
        self.held_s = max(self.held_s, self._last_step_s) if has_converged else 0.0
