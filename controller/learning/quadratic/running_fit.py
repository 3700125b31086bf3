"""One fit of the plant's steps, which knows how large its own errors usually are."""

from typing import ClassVar

from controller.learning.protocol import Matrix
from controller.learning.quadratic.equations import Equations
from controller.learning.quadratic.least_squares import LeastSquares, least_squares
from controller.learning.quadratic.tuning import TUNING
from controller.learning.stateful import Stateful
from plant_adapters.protocol import Vector

ROUNDING_SHARE = 1e-8


class RunningFit(Stateful):
    """Each step is first examined, and then perhaps admitted."""

    STATE: ClassVar[tuple[str, ...]] = (
        "_equations",
        "_regression",
        "experience_s",
        "usual_error",
        "_checked_steps",
        "_settling_s",
    )
    SURPRISING_RATIO: ClassVar[float] = TUNING.surprising_ratio

    def __init__(
        self, equations: Equations, period_s: float, regression: LeastSquares | None = None
    ) -> None:
        self._equations, self._period_s = equations, period_s
        self._regression = regression or least_squares(equations.ridge, equations.targets, period_s)
        self._trusted_after = max(1, round(TUNING.trusted_after_s / period_s))
        self.experience_s = self.usual_error = 0.0
        self._checked_steps, self._settling_s = 0, TUNING.settling_s
        self.squared_error = 0.0
        """On the step last examined."""
        self.is_surprised = False
        """That step's error was far above the usual."""
        self.solve()

    @property
    def has_answer(self) -> bool:
        return True

    @property
    def has_settled(self) -> bool:
        """Its errors say something about how large errors usually are."""
        return self._settling_s <= 0

    @property
    def is_trusted(self) -> bool:
        return self._checked_steps >= self._trusted_after

    @property
    def unshaken_s(self) -> float:
        """How long it has learned since it was new or put in doubt, up to when it is trusted."""
        return TUNING.settling_s - self._settling_s + self._checked_steps * self._period_s

    @property
    def is_young(self) -> bool:
        return self.experience_s < self._equations.tuning.young_s

    @property
    def needs_cross_check(self) -> bool:
        """It should be checked against a new fit, though nothing has gone wrong."""
        return False

    def reset_filters(self) -> None:
        self._equations.reset()

    def examine(self, step: Vector, next_state: Vector, cost: float) -> None:
        self._regression.prepare()
        row = self._equations.add(step, next_state)
        self._leverage = self._regression.leverage(row)
        self.squared_error = self._squared_error(row, step, cost)
        self._error = self.squared_error / (1 + self._period_s * self._leverage)
        self.is_surprised = (
            self.is_trusted
            and self._error > self.SURPRISING_RATIO * self.usual_error
            and self.squared_error > ROUNDING_SHARE * self._squared_targets(row)
        )

    def admit_if_useful(self) -> bool:
        if self.is_surprised or not self._is_useful():
            return False
        if self.has_settled:
            self._checked_steps = min(self._checked_steps + 1, self._trusted_after)
            self.usual_error += (self._error - self.usual_error) / self._checked_steps
        else:
            self._settling_s -= self._period_s
        stride = self._stride()
        if round(self.experience_s / self._period_s) % stride == 0:
            self._include(stride)
            self.solve()
        self.experience_s += self._period_s
        return True

    def discount_to(self, kept_s: float) -> None:
        """Count what it has learned as at most this much experience, and trust it no longer."""
        if self.experience_s > kept_s:
            self._reweigh(kept_s / self.experience_s)
            self.experience_s = kept_s
            self.solve()
        self._checked_steps, self._settling_s = 0, TUNING.settling_s

    def solve(self) -> None:
        self._regression.solve()
        self._equations.refresh()

    def back_up(self, value: Matrix) -> Matrix:
        """The H for which zᵀHz best matches s′ᵀGs′, where G is `value`."""
        return self._equations.back_up(self._regression.weights, value)

    def semidefinite(self, critic: Matrix, floor: float) -> Matrix:
        return self._equations.semidefinite(critic, floor)

    def check(self) -> None:
        """Raises ValueError for restored sums that are unusable."""
        self._regression.check()

    def _squared_error(self, row: Vector, step: Vector, cost: float) -> float:
        residual = self._regression.residual(row)
        return float(residual.dot(residual))

    def _squared_targets(self, row: Vector) -> float:
        targets = row[self._regression.inputs :]
        return float(targets.dot(targets))

    def _is_useful(self) -> bool:
        # Otherwise hours of a still pole would drown what was learned.
        return self.is_young or self.experience_s * self._leverage > self._regression.inputs

    def _stride(self) -> int:
        """Smoothed steps are much like their neighbours, so one can stand for a few."""
        tuning, shortest = self._equations.tuning, self._equations.shortest_stride
        if not (self.is_trusted and self.is_young):
            return shortest
        stride_s = min(tuning.stride_share * self.experience_s, tuning.longest_stride_s)
        return max(shortest, round(stride_s / self._period_s))

    def _include(self, steps: int) -> None:
        self._regression.include(self._equations.admit(), steps)

    def _reweigh(self, share: float) -> None:
        self._regression.reweigh(share)
