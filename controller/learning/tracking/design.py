"""Works out the servo from a learner's own backup, for the gains that it has now.

It all rests on one more value function: q(z), the sum of a channel's future values under u = Ks.
Its Bellman equation is q(z) = y′ + q(Ks′, s′). Its slope in u is the loop's static gain, and its
temporal-difference error is the standing error that a bias or a load would leave.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from controller.learning.protocol import Matrix
from controller.learning.task import Task
from controller.learning.tracking.protocol import Feedback
from plant_adapters.protocol import Vector

# Time constants, in units of the loop's mean delay: of the integral action, and of each lag that
# shapes a move.
INTEGRAL_TIME, SHAPING_TIME = 0.4, 0.27
SHAPING_LAGS = 3
# Any quicker, the integral action would hunt on friction and on the sensors' noise.
SHORTEST_DELAY_TICKS, SHORTEST_INTEGRAL_TICKS = 10.0, 12.0
# The share of a limit that holding a goal may use up, and of an action that a move may.
USABLE_SHARE = 0.9
# How far a move may swing another channel that matters, such as the pole: of its limit or scale.
SWING_SHARE = 0.25
# A channel with no limit may have to shift by this many scales, to hold another at its goal.
LARGEST_SHIFT = 3.0
# Where several actions could hold a goal, this much cost on each settles the choice.
SHARING_COST = 1e-3


@dataclass(frozen=True)
class Design:
    """The command is u = Ks + feedforward·(r − c), for a shaped goal r and a standing error c."""

    feedforward: Matrix
    standing_error: Matrix
    """Maps a step [z, s′] to c."""
    delay_ticks: float
    """The mean delay from r to its channels."""
    shift: Matrix
    """Where every channel comes to rest, for each unit of each goal."""
    reach: Vector
    """The farthest goals that the limits on the other channels and on the actions allow."""
    top_speed: Vector
    """How far a goal may move in a tick."""

    @property
    def integral_share(self) -> float:
        return 1 / max(SHORTEST_INTEGRAL_TICKS, INTEGRAL_TIME * self.delay_ticks)

    @property
    def shaping_share(self) -> float:
        return 1 / (SHAPING_TIME * self.delay_ticks)

    @property
    def lag_ticks(self) -> float:
        """From a smooth goal to its channel."""
        return self.delay_ticks + SHAPING_LAGS * (1 / self.shaping_share - 1)


def design_for(task: Task, feedback: Feedback, goals: Sequence[int]) -> Design | None:
    """None if the loop is not stable by the learner's own fit, or the actions move no goal."""
    try:
        with np.errstate(all="raise", under="ignore"):
            return _design(task, feedback, list(goals))
    except np.linalg.LinAlgError, FloatingPointError:
        return None


def _design(task: Task, feedback: Feedback, goals: list[int]) -> Design | None:
    actions, size = feedback.gains.shape
    varies = np.arange(size) != feedback.constant
    gains, sensing = feedback.gains * varies, feedback.sensing
    ahead = feedback.backup.T * varies[:, None] * np.append(np.ones(actions), varies)
    push, loop = ahead[:, :actions], ahead[:, actions:] + ahead[:, :actions].dot(gains)
    if abs(np.linalg.eigvals(loop)).max() >= 1:
        return None
    sums = np.linalg.inv(np.eye(size) - loop)

    static_gains = sensing.dot(sums).dot(push)
    feedforward = _cheapest_inverse(static_gains, task, goals)
    at_rest = sums.dot(push).dot(feedforward)
    goal_sums = sensing[goals].dot(sums)
    delay_ticks = max(SHORTEST_DELAY_TICKS, goal_sums.dot(at_rest).diagonal().max())

    # The actor's constant term moves the goals too, so it counts as one more load.
    by_constant = static_gains[goals].dot(feedback.gains * ~varies)
    standing_error = np.hstack((-goal_sums.dot(ahead), goal_sums + by_constant))

    # The channels and then the actions: at rest, and for a goal that swings at 1/delay.
    outputs = np.vstack((sensing, gains))
    direct = np.vstack((np.zeros((len(sensing), len(goals))), feedforward))
    resting = outputs.dot(at_rest) + direct
    turn = np.exp(1j / delay_ticks) * np.eye(size)
    swinging = outputs.dot(np.linalg.solve(turn - loop, push.dot(feedforward))) + direct
    for_each_speed = abs(swinging - resting.dot(swinging[goals])) * delay_ticks
    held = abs(resting)
    held[goals] = 0.0

    scales, action_limits = task.spec.scales, task.spec.action_limits
    is_limited = np.isfinite(task.limits)
    to_hold = np.append(np.where(is_limited, task.limits, LARGEST_SHIFT * scales), action_limits)
    matters = is_limited | (task.weights({}) > 0)
    swings = np.where(matters, SWING_SHARE, USABLE_SHARE) * np.minimum(task.limits, scales)
    to_move = np.append(swings, USABLE_SHARE * np.minimum(action_limits, 1.0))
    return Design(
        feedforward,
        standing_error,
        delay_ticks,
        shift=resting[: len(sensing)],
        reach=_largest_within(USABLE_SHARE * to_hold, held),
        top_speed=_largest_within(to_move, for_each_speed),
    )


def _cheapest_inverse(static_gains: Matrix, task: Task, goals: list[int]) -> Matrix:
    """The commands that move each goal by one unit, and the other channels least."""
    scaled = static_gains / task.spec.scales[:, None]
    cost = scaled.T.dot(scaled)
    cost += SHARING_COST * cost.trace() * np.eye(len(cost))
    directions = np.linalg.solve(cost, static_gains[goals].T)
    inverse: Matrix = directions.dot(np.linalg.inv(static_gains[goals].dot(directions)))
    return inverse


def _largest_within(bounds: Vector, effects: Matrix) -> Vector:
    used: Vector = (effects / bounds[:, None]).max(axis=0)
    return 1 / np.maximum(used, np.finfo(float).eps)
