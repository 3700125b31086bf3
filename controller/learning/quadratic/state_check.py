"""Warns when the channels are not a full state. Nothing that it finds reaches the policy."""

import numpy as np

from controller.learning.events import LearnerEvent
from controller.learning.protocol import Matrix
from plant_adapters.protocol import PlantSpec, Vector

STEPS = 400
# Motion is measured over this many ticks. The longer suits a plant that is sampled fast.
SPANS = (3, 12)
PARTS_OF_SPAN = 3
FEWEST_ROWS_PER_UNKNOWN = 4
# The past must explain this share of a channel's motion, and cut the squared error by this factor.
# With a full state it only averages the sensors' noise, which cuts that by about two.
LEAST_SHARE, LEAST_RATIO = 0.25, 6.0


class FullStateCheck:
    """A Granger test on a run's first steps: given the present state and the coming actions, does
    the past still predict how a channel moves? With a full state it cannot.

    A channel `x` that comes with an `x_dot` is taken at its word, and so is the `x_dot`.
    """

    def __init__(self, spec: PlantSpec, inputs: int) -> None:
        self._names, self._actions = [c.name for c in spec.channels], len(spec.actions)
        self._is_open = np.array(
            [not (n.endswith("_dot") or f"{n}_dot" in self._names) for n in self._names]
        )
        self._spans_left = list(SPANS) if self._is_open.any() and not spec.positions_only else []
        self._steps, self._unbroken = np.zeros((STEPS, inputs)), np.zeros(STEPS, int)
        self._count = self._run = 0

    def interrupt(self) -> None:
        """The next step does not follow from the last."""
        self._run = 0

    def add(self, step: Vector) -> None:
        """Once it has its steps it tests one span a tick, since each can take milliseconds."""
        if not self._spans_left:
            return
        if self._count < STEPS:
            self._steps[self._count], self._unbroken[self._count] = step, self._run
            self._count, self._run = self._count + 1, self._run + 1
        elif found := self._hiding(self._spans_left.pop(0)):
            self._spans_left.clear()
            LearnerEvent.NOT_A_FULL_STATE.emit(channel=found[0])

    def _hiding(self, span: int) -> list[str]:
        """The channels whose motion depends on more than the present sample."""
        actions, states = np.split(self._steps, [self._actions], axis=1)
        sensed = states[:, : len(self._names)]
        now = np.flatnonzero(self._unbroken >= 2 * span) - span
        totals = np.cumsum(actions, axis=0) - actions
        edges = totals[now[:, None] + np.arange(-span, span + 1, span // PARTS_OF_SPAN)]
        efforts = np.diff(edges, axis=1).reshape(len(now), 2, PARTS_OF_SPAN * self._actions)
        past, coming = efforts[:, 0], efforts[:, 1]
        everything = np.column_stack((states[now], coming, past, sensed[now - span]))
        if len(now) < FEWEST_ROWS_PER_UNKNOWN * everything.shape[1]:
            return []
        motion = sensed[now + span] - sensed[now]
        # Under feedback the past actions carry the past samples, so they are left out as well.
        errors = _squared_errors(np.column_stack((sensed[now], coming)), motion)
        least = np.maximum(
            LEAST_SHARE * motion.var(axis=0), LEAST_RATIO * _squared_errors(everything, motion)
        )
        return [
            self._names[at]
            for at in np.flatnonzero((errors > least) & self._is_open & motion.any(axis=0))
        ]


def _squared_errors(inputs: Matrix, targets: Matrix) -> Vector:
    inputs, targets = inputs - inputs.mean(axis=0), targets - targets.mean(axis=0)
    return np.asarray((targets - inputs @ np.linalg.lstsq(inputs, targets)[0]).var(axis=0))
