"""A policy's gains in the plant's own units, and how far they were still moving."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from controller.lab.analyze.systems import driven_states, slope_of
from controller.learning.protocol import Matrix
from controller.storage.telemetry_records import StoredPolicy
from plant_adapters.protocol import PlantSpec

FEWEST_RECORDS = 4
# As a share of the largest gain. A learner that takes in no more data moves by less.
LEAST_CHANGE = 1e-3


class Gains(NamedTuple):
    """command = channels·y + rates·ẏ + past_actions·(recent commands). A row for each action."""

    channels: Matrix
    rates: Matrix
    """Those that the policy's own observer estimates."""
    past_actions: Matrix


def gain_errors(policies: Sequence[StoredPolicy], period_s: float) -> Gains | None:
    """How far each gain was from its last value, in the last quarter of the time they moved."""
    moving = list(policies[-1:])
    for stored in reversed(policies[:-1]):
        # A rollback begins another life of the weights, and another cost has other gains.
        if stored.total_updates > moving[0].total_updates or not _has_cost_of(stored, moving[0]):
            break
        earlier, later = (gains_of(one, period_s).channels for one in (stored, moving[0]))
        if abs(earlier - later).max() > LEAST_CHANGE * abs(later).max():
            moving.insert(0, stored)
    if len(moving) < FEWEST_RECORDS:
        return None
    since = (moving[0].total_updates + 3 * moving[-2].total_updates) / 4
    history = [gains_of(stored, period_s) for stored in moving if stored.total_updates >= since]
    parts = zip(*history, strict=True)
    return Gains(*(abs(np.array(part) - part[-1]).max(axis=0) for part in parts))


def _has_cost_of(one: StoredPolicy, other: StoredPolicy) -> bool:
    return all(map(np.array_equal, one.cost or (), other.cost or (), strict=False))


def gains_of(stored: StoredPolicy, period_s: float) -> Gains:
    """The first two terms of the policy's response to slow signals, without integral action."""
    policy, slope = stored.policy, slope_of(stored.policy)
    by_action, memory = np.hsplit(policy.carry, [len(slope)])
    kept = driven_states(memory, np.hstack((by_action, policy.sense)))
    kept[len(kept) - stored.integrators :] = False
    memory = memory[np.ix_(kept, kept)]
    sums = np.linalg.pinv(np.eye(len(memory)) - memory)
    steady, sense = slope[:, kept] @ sums, policy.sense[kept]
    rates = -period_s * steady @ memory @ sums @ sense
    # Rounding must not pass for an observer.
    rates[abs(rates) < 1e-9 * abs(steady @ sense).max()] = 0.0
    return Gains(steady @ sense, rates, steady @ by_action[kept])


def by_name(gains: Matrix, names: Sequence[str], spec: PlantSpec) -> dict[str, Any]:
    """A number for each name or, with several actions, a number for each of those."""
    actions = [action.name for action in spec.actions]
    return {
        name: dict(zip(actions, column, strict=True)) if actions[1:] else column[0]
        for name, column in zip(names, gains.T.tolist(), strict=True)
    }
