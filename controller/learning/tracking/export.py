"""A frozen learner and its servo as plain arrays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from controller.learning.policy import Layer, Policy
from controller.learning.tracking.design import SHAPING_LAGS, Design
from controller.learning.tracking.servo import Servo
from plant_adapters.errors import InputError

METHOD = (
    "As a trial starts, ramp and every lag are 0. On each sample, before the action is clipped: "
    "clip each value to within its reach, and move its ramp towards that by at most top_step. Each "
    "of the lags in turn closes lag_share of its gap to the one before, the first to the ramp. Add "
    "feedforward @ the last lag to v. Then add recall @ v to the memory's last entries, one for "
    "each goal. The values may be changed at any time. To keep to a smooth path, give them lead_s "
    "early."
)


def with_integral_action(policy: Policy, design: Design, recalled: Sequence[int] = ()) -> Policy:
    """The memory gains an entry for each goal: the standing error that it is making up for.

    It leaves out the part of the `recalled` actions, which the goal's `recall` adds.
    """
    size, goals, share = len(policy.start), len(design.reach), design.integral_share
    of_step, of_state = np.split(share * design.standing_error, [-size], axis=1)
    of_step[:, list(recalled)] = 0.0
    carry = np.block(
        [
            [policy.carry, np.zeros((size, goals))],
            [of_step + of_state @ policy.carry, (1 - share) * np.eye(goals)],
        ]
    )
    (layer,), first = policy.layers, policy.first_sense
    # With `first_sense`, the start stands for the memory after a first sample of zeros.
    first_error = (of_step[:, -size:] + of_state) @ policy.start * (first is not None)
    return replace(
        policy,
        start=np.append(policy.start, first_error),
        carry=carry,
        sense=np.vstack((policy.sense, of_state @ policy.sense)),
        first_sense=None if first is None else np.vstack((first, of_state @ first)),
        layers=(Layer(np.hstack((layer.weights, -design.feedforward))),),
    )


def frozen_design(servo: Servo) -> Design | None:
    """None if there is no goal."""
    if not servo.task.goal:
        return None
    servo.redesign()
    if (design := servo.usable_design(explore=False)) is None:
        raise InputError(
            "These weights cannot hold the goal: by their own fit the loop is not stable, or the "
            "action does not move that channel. Let it learn for longer, or remove the goal."
        )
    return design


def goal_document(servo: Servo, design: Design) -> dict[str, Any]:
    share, is_switched = design.integral_share, [a.bang_bang for a in servo.task.spec.actions]
    recall = share / (1 - share) * design.standing_error[:, : len(is_switched)] * is_switched
    return {
        "channels": list(servo.task.goal),
        "values": list(servo.task.goal.values()),
        "reach": np.minimum(design.reach, servo.allowed_reach()).tolist(),
        "top_step": design.top_speed.tolist(),
        "lags": SHAPING_LAGS,
        "lag_share": design.shaping_share,
        "feedforward": design.feedforward.tolist(),
        "recall": recall.tolist(),
        "lead_s": design.lag_ticks * servo.task.spec.period_s,
        "method": METHOD,
    }
