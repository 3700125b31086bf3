"""Looks ahead: tries many plans on the model, each handed to the critic at its best moment."""

import math

import numpy as np

from controller.learning.stateful import Stateful
from controller.learning.swing.coordinates import Coordinates
from controller.learning.swing.critic import Critic
from controller.learning.swing.features import Columns
from controller.learning.swing.model import Model
from controller.learning.swing.rollout import Rollout
from plant_adapters.protocol import Vector

PLANS, STEPS, KNOTS, BEST_PLANS = 160, 22, 9, 6
# A step of a plan, in radians of the pole's own swing. It is at least a tick, and otherwise at most
# this many of the motor's time constants, over which the base's path is nearly a parabola.
STEP_RAD, STEP_TIME_CONSTANTS = 0.24, 1.4
# Most plans are the last one with a smooth change, of a size between these shares of the cap.
SMALLEST_CHANGE, LARGEST_CHANGE, SETS_OF_CHANGES = 0.03, 1.0, 16
# The others start afresh as sine waves: (share of ω, share of the cap), each at several phases.
WAVES, PHASES = np.array([(0.7, 1.4), (1.0, 1.4), (1.0, 0.5)]), 8
# A plan may ask for more than the cap, and so stay at it through small changes.
OVERDRIVE = 1.5
# Under every plan, a spring and a damper pull the base home, at this share of ω.
HOMING_SHARE = 0.4
# Costs, for each radian of the pole's own swing. A weak motor adds little energy in one plan, so
# the last two must be slight, or it would hold back.
TIME_COST, ENERGY_COST, POSITION_COST, EFFORT_COST = 0.5, 2.0, 0.15, 0.01
# A wall stands at this share of the base's limit, for where the base is and where it soon will be.
WALL_SHARE, WALL_COST, WALL_AHEAD_RAD = 0.65, 100.0, 0.3
# A plan that ends with the pole uncaught pays these too.
UNCAUGHT_COST, FINAL_ENERGY_COST = 5.0, 16.0
RUNAWAY_COST = 1e9


class Planner(Stateful):
    STATE = ("_plan", "_ticks", "_changes")

    def __init__(self, coordinates: Coordinates, rng: np.random.Generator) -> None:
        self._coordinates, self._rollout = coordinates, Rollout(coordinates.size, STEPS, PLANS)
        knots = np.linspace(0, STEPS - 1, KNOTS)
        self._steps = np.arange(STEPS, dtype=np.float32)
        self._smooth = np.array([np.interp(self._steps, knots, k) for k in np.eye(KNOTS)], "f4").T
        self._wave_rates, self._wave_sizes = WAVES.astype(np.float32).repeat(PHASES, 0).T
        self._phases = np.arange(len(WAVES) * PHASES, dtype=np.float32) * (math.tau / PHASES)
        # Drawn once and used in turn, so that a frozen learner always does the same.
        count = PLANS - len(WAVES) * PHASES
        sizes = np.append(0, np.geomspace(SMALLEST_CHANGE, LARGEST_CHANGE, count - 1))
        self._changes = (rng.normal(size=(SETS_OF_CHANGES, KNOTS, count)) * sizes).astype("f4")
        self.restart()

    def restart(self) -> None:
        self._plan: Vector = np.zeros(STEPS)
        self._ticks = 0

    def improve(
        self, model: Model, critic: Critic, state: Vector, target: Vector, cap: float
    ) -> tuple[float, float, float]:
        """Returns this tick's effort, and the best plan's cost for the tick and in all."""
        tick, drag = self._coordinates.tick, abs(critic.hanging.item(-1, -2)) + 1e-6
        step = max(tick, min(STEP_RAD / critic.omega, STEP_TIME_CONSTANTS / drag))
        plans = self._candidates(step * critic.omega, cap)
        # Plans that run away on a young model overflow, and are simply the worst.
        with np.errstate(all="ignore"):
            states, efforts = self._rollout.play(
                model, state, plans, _homing_gains(critic), step, cap
            )
            spent, costs = self._costs(model, critic, states, efforts / cap, target, step)

        best = costs.argsort()[:BEST_PLANS]
        gaps = costs[best] - costs[best[0]]
        shares = np.exp(-2 * gaps / (gaps[-1] + 1e-6), dtype=float)
        shares /= shares.sum()
        plan = plans.take(best, 1).dot(shares)
        self._plan = np.interp(self._steps + tick / step, self._steps, plan)
        self._ticks += 1
        utility = float(np.fmin(spent[0, best[0]], RUNAWAY_COST)) * tick / step
        return float(efforts[0, best].dot(shares)), utility, float(costs[best[0]])

    def _candidates(self, step_rad: float, cap: float) -> Columns:
        changes = self._smooth.dot(self._changes[self._ticks % SETS_OF_CHANGES])
        turned = self._steps[:, None] * step_rad * self._wave_rates + self._ticks % math.tau
        waves = self._wave_sizes * np.sin(turned + self._phases)
        shares = np.concatenate((self._plan.astype(np.float32)[:, None] / cap + changes, waves), 1)
        shares[:, -len(self._phases) - 1] = 0
        return np.asarray(np.minimum(np.maximum(shares, -OVERDRIVE), OVERDRIVE) * cap)

    def _costs(
        self,
        model: Model,
        critic: Critic,
        states: Columns,
        efforts: Columns,
        target: Vector,
        step: float,
    ) -> tuple[Columns, Columns]:
        """What each plan has spent by each step, and its whole cost."""
        omega, cos = critic.omega, np.cos(states[:, 0])
        running, spin = TIME_COST + EFFORT_COST * efforts**2, states[:, model.size]
        if model.size > 1:
            position, speed = states[:, 1], states[:, 3]
            # The spin that would be left if the base stopped. No last-moment shove can fake it.
            spin = spin - model.lever(cos) * speed
            reach = np.maximum(abs(position), abs(position + WALL_AHEAD_RAD / omega * speed))
            past_wall = np.maximum(reach / self._coordinates.base_limit - WALL_SHARE, 0)
            running += POSITION_COST * position**2 + WALL_COST * past_wall**2
        # The energy is measured by the speed at the bottom, so that a small swing counts for much.
        energy_gap = abs(np.sqrt((spin / omega) ** 2 + 2 * (cos + 1)) - 2)
        spent = ((running + ENERGY_COST * energy_gap) * (step * omega)).cumsum(0)

        offsets = states - target[:, None].astype(np.float32)
        offsets[:, 0] -= math.tau * np.rint(offsets[:, 0] / math.tau)
        caught = spent + np.einsum(
            "tik,tik->tk", critic.value.astype(np.float32) @ offsets, offsets
        )
        uncaught = spent[-1] + UNCAUGHT_COST + FINAL_ENERGY_COST * energy_gap[-1]
        return spent, np.fmin(np.fmin(np.fmin.reduce(caught), uncaught), RUNAWAY_COST)


def _homing_gains(critic: Critic) -> Vector:
    if len(critic.hanging) == 2:
        return np.zeros(2)
    drag, push = -critic.hanging[3, 3], critic.hanging[3, -1]
    rate = HOMING_SHARE * critic.omega
    damping = max(drag, math.sqrt(2) * rate)
    pull = np.array([0, rate * damping / math.sqrt(2), 0, damping - drag])
    return np.asarray(pull * -push / (push**2 + 0.01))
