"""Plays many plans on the model at once, with one evaluation of it for each step."""

from itertools import pairwise

import numpy as np

from controller.learning.swing.features import Columns
from controller.learning.swing.model import Accelerator, Model
from plant_adapters.protocol import Vector


class Rollout:
    def __init__(self, size: int, steps: int, count: int) -> None:
        self._size, self._middle = size, Accelerator(size, count, np.float32)
        # For each step: the state at its start, the last accelerations, its plan, and its effort.
        # The accelerations are overwritten with its own, which lead on to the next state.
        self._trace = trace = np.zeros((steps + 1, 3 * size + 2, count), np.float32)
        # From one of those to the state and the accelerations, to their rates, and to the rates'.
        self._same, self._rate, self._second_rate = (
            np.eye(3 * size, 3 * size + 2, order * size, np.float32) for order in range(3)
        )
        self._rate[:, -2:] = self._second_rate[:, -2:] = 0
        self._steps = [
            (now, now[2 * size : -2], now[-1], after[: 3 * size]) for now, after in pairwise(trace)
        ]

    def play(
        self, model: Model, start: Vector, plans: Columns, gains: Vector, step: float, cap: float
    ) -> tuple[Columns, Columns]:
        """The state after each step of each plan, and the effort that led to it.

        An effort is the plan's plus `gains` times the state, within the cap. The results hold until
        the next call.
        """
        n, trace, middle = self._size, self._trace, self._middle
        to_middle = (self._same + step / 2 * self._rate)[: 2 * n + 1]
        to_middle[-1] = [*gains.tolist(), *[0] * n, 1, 0]
        to_next = self._same + step * self._rate + step**2 / 2 * self._second_rate
        table = model.table_for_steps(step)
        lowest, highest = np.array(-cap, np.float32), np.array(cap, np.float32)

        trace[0], trace[:, -1], middle.acceleration[:] = 0, 0, 0
        trace[0, : 2 * n], trace[:-1, -2] = start[:, None], plans
        points, effort, last_acceleration = middle.points, middle.effort, middle.acceleration
        for now, accelerations, capped, after in self._steps:
            points[...] = to_middle.dot(now)
            np.minimum(np.maximum(effort, lowest, out=effort), highest, out=effort)
            accelerations[...], capped[...] = middle.accelerate(table), effort
            last_acceleration[...] = accelerations[-1]
            to_next.dot(now, after)
        return trace[1:, : 2 * n], trace[:-1, -1]
