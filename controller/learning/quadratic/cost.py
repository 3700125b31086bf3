"""The cost that `adhdp` and `hdp` minimise on a plant that reports none."""

from collections.abc import Collection
from typing import Annotated

import numpy as np
from pydantic import Field

from controller.learning.observer import StateObserver
from controller.learning.protocol import Matrix
from controller.learning.quadratic.tuning import TUNING, Tuning
from controller.learning.task import Task
from plant_adapters.protocol import PlantSpec, Vector
from plant_adapters.settings import Settings

EFFORT_WEIGHT, GOAL_WEIGHT = 0.03, 4.0
LARGEST_WEIGHT = 1e9


class CostSettings(Settings):
    weights: dict[str, Annotated[float, Field(ge=0, le=LARGEST_WEIGHT)]] = Field(
        default_factory=dict
    )
    """Utility weights that replace the plant's, by channel, such as { x = 4.0 }."""
    goal_weight: float | None = Field(None, ge=0, le=LARGEST_WEIGHT, examples=[GOAL_WEIGHT])
    """What a goal adds to its channel's weight where the sensors are quiet. Unset: 4, or on a rig
    60, scaled with the sum of `weights`."""
    effort_weight: float | None = Field(
        None, ge=1 / LARGEST_WEIGHT, le=LARGEST_WEIGHT, examples=[EFFORT_WEIGHT]
    )
    """The utility weight of the command. Unset: 0.03. A rig multiplies that default, and the next
    two, by 15."""
    jerk_weight: float | None = Field(None, ge=0, le=LARGEST_WEIGHT, examples=[TUNING.jerk_weight])
    """That of the command's change in a tick. Unset: 0.1, scaled with the sum of `weights`,
    or 0 with positions only."""
    past_action_weight: float | None = Field(
        None, ge=0, le=LARGEST_WEIGHT, examples=[TUNING.past_action_weight]
    )
    """That of each past action in the state. Unset: 0.02, scaled with the sum of `weights`,
    or 0 with positions only."""


class Cost:
    """A step from z to s′ has the utility zᵀ·of_step·z + s′ᵀ·of_state·s′."""

    def __init__(
        self,
        settings: CostSettings,
        spec: PlantSpec,
        observer: StateObserver,
        tuning: Tuning,
        goals: Collection[str] = (),
    ) -> None:
        channels = Task(spec).weights(settings.weights)
        own_total = sum(channel.weight for channel in spec.channels)
        channel_scale = sum(channels) / (own_total or len(channels))
        jerk, past = settings.jerk_weight, settings.past_action_weight
        action_scale = max(action.weight for action in spec.actions)
        effort = settings.effort_weight or EFFORT_WEIGHT * action_scale
        jerk = tuning.jerk_weight * channel_scale * action_scale if jerk is None else jerk
        past = tuning.past_action_weight * channel_scale * action_scale if past is None else past
        goal = settings.goal_weight
        goal = GOAL_WEIGHT * channel_scale * action_scale if goal is None else goal

        self.scale = max(
            goal * bool(goals),
            channel_scale,
            effort / EFFORT_WEIGHT,
            jerk / TUNING.jerk_weight,
            past / TUNING.past_action_weight,
        )
        """The size of this cost, where the default's is 1. It scales the critic's bounds."""
        weights = np.zeros(observer.size)
        weights[observer.past_actions] = past
        has_goal = np.array([channel.name in goals for channel in spec.channels])
        weights[: observer.sensors] = channels + goal * has_goal
        self.of_state: Matrix = np.diag(weights) * spec.period_s
        efforts = [effort * spec.period_s] * len(spec.actions)
        self.of_step: Matrix = np.diag(efforts + [0.0] * observer.size)
        self.of_step += jerk * spec.period_s * observer.jerk.T @ observer.jerk

    def utility(self, step: Vector, state: Vector) -> float:
        return float(step.dot(self.of_step).dot(step) + state.dot(self.of_state).dot(state))
