"""The fit for a plant that reports its cost, which must then be learned too."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from controller.learning.observer import StateObserver
from controller.learning.products import Products
from controller.learning.protocol import Matrix
from controller.learning.quadratic.equations import Equations
from controller.learning.quadratic.least_squares import PreciseLeastSquares
from controller.learning.quadratic.players import Players
from controller.learning.quadratic.running_fit import RunningFit
from controller.learning.quadratic.tuning import TUNING
from plant_adapters.protocol import PlantSpec, Vector

# The fit has no answer until it has more steps than the cost has unknowns, by this factor.
SPARE_STEPS = 1.4
TRUSTED_AFTER_STEPS = 10

BackUp = Callable[[Matrix], Matrix]


class ReportedCostFit(RunningFit):
    """A second regression gives `step_cost`, the U in U = zᵀUz. It takes steps as they are, since
    the cost of a filtered step is not the filtered cost.
    """

    STATE = (*RunningFit.STATE, "_costs", "players")
    SURPRISING_RATIO = TUNING.game_surprising_ratio
    _regression: PreciseLeastSquares

    def __init__(self, equations: Equations, observer: StateObserver, spec: PlantSpec) -> None:
        def regression(inputs: int, targets: int) -> PreciseLeastSquares:
            return PreciseLeastSquares(np.full(inputs, TUNING.game_ridge_s), targets, spec.period_s)

        self._step_size = len(observer.step)
        self._products = Products(self._step_size)
        self._costs = regression(self._products.size, 1)
        self.players = Players(spec, observer.size)
        dynamics = regression(len(equations.ridge), equations.targets)
        super().__init__(equations, spec.period_s, dynamics)
        self._trusted_after = TRUSTED_AFTER_STEPS

    @property
    def has_answer(self) -> bool:
        return self.experience_s >= SPARE_STEPS * self._costs.inputs * self._period_s

    @property
    def has_settled(self) -> bool:
        return self.has_answer

    @property
    def needs_cross_check(self) -> bool:
        """No fall would show that an outlier spoilt it before it knew its usual error."""
        return self.has_answer and self.is_young

    def solve(self) -> None:
        super().solve()
        self._costs.solve()
        self.step_cost = self._products.matrix(self._costs.weights[:, 0])
        self.players.find_scripted()

    def alternatives(self) -> Iterator[tuple[BackUp, Matrix]]:
        """`back_up` and `step_cost` with each group of steps left out, once all have some."""
        if self._costs.has_filled_groups:
            dynamics, costs = (r.without_each_group() for r in (self._regression, self._costs))
            for weights, cost_weights in zip(dynamics, costs, strict=True):
                yield (
                    partial(self._equations.back_up, weights),
                    self._products.matrix(cost_weights[:, 0]),
                )

    def _squared_error(self, row: Vector, step: Vector, cost: float) -> float:
        self._step, shrink = step, 1 / (1 + step.dot(step))
        self._cost_row = shrink * np.append(self._products.of(step[:, None], step[:, None]), cost)
        residual = self._costs.residual(self._cost_row)[0]
        return super()._squared_error(row, step, cost) + float(residual * residual)

    def _squared_targets(self, row: Vector) -> float:
        return super()._squared_targets(row) + float(self._cost_row[-1] ** 2)

    def _stride(self) -> int:
        return 1

    def _include(self, steps: int) -> None:
        super()._include(steps)
        self._costs.include(self._cost_row[None])
        self.players.add(self._step)

    def _reweigh(self, share: float) -> None:
        super()._reweigh(share)
        self._costs.reweigh(share)
