"""Catches a pole that is near the top, and brings it to rest near the centre for a new trial.

The calibrated model does this, between trials. None of it reaches the learner.
"""

import math
from dataclasses import replace

import numpy as np

from plant_adapters.cart.estimator import Estimator
from plant_adapters.cart.health import MotionWatch
from plant_adapters.cart.model import State
from plant_adapters.cart.moves import Move
from plant_adapters.linear_model import regulator_gains

CATCH_RAD = 0.35
LOST_RAD = 0.6
# It takes over once it would ask for no more than this many times the cap.
LARGEST_DEMAND = 1.5
EFFORT_WEIGHT = 1.0
# The largest share of the track's reach, speed, angle and angular speed at a hand-over.
SETTLED = State(0.2, 0.1, 0.03, 0.3)
# A noisy rig never gets that still, so the bounds double over this long.
PATIENCE_S = 3.0
# Long enough to find the sensor's offset at the top.
SHORTEST_S = 1.0
WIGGLE_M_S3, WIGGLE_RAD_S, LONGEST_WIGGLE_S = 1.0, 10.0, 4.0


class Catch:
    def __init__(self, estimator: Estimator, reach_m: float, cap: float) -> None:
        self._estimator, self._cap = estimator, cap
        self._bounds = SETTLED._replace(x=SETTLED.x * reach_m)
        # The estimator's prediction has already made up for the delay and the lag.
        linear = estimator.known.model.linearised(estimator.period_s)
        prompt = replace(linear, delay_s=0.0, lags_s=None)
        weights = np.array([1 / reach_m**2, 0.0, 1 / CATCH_RAD**2, 0.0])
        self._gains = regulator_gains(prompt, estimator.period_s, weights, EFFORT_WEIGHT)[:4]

    def can_take(self, ahead: State) -> bool:
        demand = abs(float(self._gains.dot(ahead))) / self._cap
        return abs(ahead.theta) < CATCH_RAD and demand < LARGEST_DEMAND

    def run(self, motion: MotionWatch, may_be_held: bool) -> Move[bool]:
        """False if the pole gets away, or is not seen to swing freely."""
        estimator, elapsed_s = self._estimator, 0.0
        motion.judge_pole_afresh(is_free=not may_be_held)
        while abs(estimator.tracked.theta) < LOST_RAD:
            may_be_held &= not motion.pole_is_free
            if may_be_held and (motion.pole_is_held or elapsed_s > LONGEST_WIGGLE_S):
                break
            slack = min(3.0, 1 + elapsed_s / PATIENCE_S)
            pairs = zip(estimator.tracked, self._bounds, strict=True)
            is_settled = all(abs(value) < slack * bound for value, bound in pairs)
            if is_settled and not may_be_held and elapsed_s >= SHORTEST_S:
                return True
            elapsed_s += estimator.period_s
            action = float(self._gains.dot(estimator.predicted()))
            wiggle = self._wiggle(elapsed_s) if may_be_held else 0.0
            yield estimator.known.model.past_dead_zone(action + wiggle)
        return False

    def _wiggle(self, elapsed_s: float) -> float:
        """It grows until the pole's answer stands out from the sensors' noise."""
        model = self._estimator.known.model
        per_m_s2 = math.hypot(1, model.drag_per_s / WIGGLE_RAD_S) / model.drive_m_s2
        return WIGGLE_M_S3 * elapsed_s * per_m_s2 * math.sin(WIGGLE_RAD_S * elapsed_s)
