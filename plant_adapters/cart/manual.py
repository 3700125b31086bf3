"""The manual reset: a person stands the pole up, and the cart catches it once it falls freely."""

import math
from collections import deque

from plant_adapters.cart.estimator import Estimator
from plant_adapters.cart.events import Request
from plant_adapters.cart.moves import Move, effort_for_speed

UPRIGHT_RAD = 0.12
STEADY_S = 0.7
# A pole that is held this near the top for so long may be upright, with its zero lost.
LEANING_RAD, PATIENCE_S = 0.8, 3.0
# A falling pole has left where it was held by this much, and moves at about ω times as much.
RELEASED_RAD = 0.02
FALLING_SHARE = 0.6
NOISE_DEVIATIONS = 2


class ManualLift:
    """The cart stands still until the hand is off."""

    def __init__(self, estimator: Estimator) -> None:
        self.request: Request | None = None
        self._estimator = estimator
        self._released_rad = RELEASED_RAD + NOISE_DEVIATIONS * estimator.known.angle_noise_rad

    def run(self) -> Move[None]:
        while True:
            held_rad = yield from self._await_lift()
            if (yield from self._await_release(held_rad)):
                self.request = None
                return

    def _ask(self, request: Request) -> None:
        self.request = request
        request.emit()

    def _await_lift(self) -> Move[float]:
        self._ask(Request.LIFT)
        estimator, period_s = self._estimator, self._estimator.period_s
        angles: deque[float] = deque(maxlen=round(STEADY_S / period_s))
        leaning_s = hanging_s = 0.0
        while True:
            yield effort_for_speed(estimator, 0.0)
            angles.append(theta := estimator.tracked.theta)
            is_steady = len(angles) == angles.maxlen and (
                max(angles) - min(angles) <= 2 * self._released_rad
            )
            if is_steady and abs(held_rad := sum(angles) / len(angles)) < UPRIGHT_RAD:
                return held_rad
            leaning_s = (leaning_s + period_s) * (is_steady and abs(theta) < LEANING_RAD)
            hanging_s = (hanging_s + period_s) * (abs(theta) > math.pi / 2)
            if self.request is Request.LIFT and leaning_s > PATIENCE_S:
                self._ask(Request.LET_HANG)
            elif self.request is Request.LET_HANG and hanging_s > PATIENCE_S:
                self._ask(Request.LIFT)

    def _await_release(self, held_rad: float) -> Move[bool]:
        """False if the hand has wandered off instead."""
        self._ask(Request.LET_GO)
        estimator = self._estimator
        omega = estimator.known.model.pole_omega_rad_s
        while abs(estimator.tracked.theta) < UPRIGHT_RAD + 2 * self._released_rad:
            moved = estimator.tracked.theta - held_rad
            outward_speed = estimator.tracked.theta_dot * math.copysign(1, moved)
            is_falling = outward_speed > FALLING_SHARE * omega * abs(moved)
            if abs(moved) > self._released_rad and is_falling:
                return True
            yield effort_for_speed(estimator, 0.0)
        return False
