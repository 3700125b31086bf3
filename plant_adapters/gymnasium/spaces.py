"""Reads an environment's action space as actions. This needs the extra `gymnasium`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Env, Space
from gymnasium.spaces import Box, Discrete

from plant_adapters.errors import InputError
from plant_adapters.protocol import Action, Vector

# Many environments write "no bound" as the largest float.
LARGEST_REAL_BOUND = 1e9


class Switch:
    """A two-way Discrete action. A negative command takes the first."""

    def __init__(self, space: Discrete[Any]) -> None:
        self.actions: tuple[Action, ...] = (Action("action", bang_bang=True),)
        self._first = int(space.start)

    def applied(self, command: Vector) -> Vector:
        return np.where(command >= 0, 1.0, -1.0)

    def idle(self, rng: np.random.Generator) -> Vector:
        """It has no neutral action, so neither is favoured."""
        return self.applied(rng.uniform(-1, 1, 1))

    def encode(self, command: Vector) -> Any:
        return self._first + int(command[0] > 0)


class Levers:
    """A Box action of any shape. Commands from −1 to 1 span each entry's range."""

    def __init__(self, space: Box, action_range: Sequence[float] | None) -> None:
        self._space = space
        low, high = bounds_of(space)
        if action_range:
            if (action_range[0] < low).any() or (action_range[1] > high).any():
                raise InputError(
                    f"plant.action_range = {action_range} reaches outside the action space, "
                    f"{brief(space)}. Narrow it."
                )
            low, high = (np.full_like(low, bound) for bound in action_range)
        # A missing bound mirrors the other about zero, and leaves a range of at least 2.
        low = np.where(np.isinf(low) & np.isinf(high), -1.0, low)
        high = np.where(np.isinf(high), np.maximum(-low, low + 2), high)
        low = np.where(np.isinf(low), np.minimum(-high, high - 2), low)
        self._middle, self._reach = (high + low) / 2, (high - low) / 2
        names = ["action"] if low.size == 1 else [f"action_{index}" for index in range(low.size)]
        self.actions = tuple(map(Action, names))

    def applied(self, command: Vector) -> Vector:
        return command.copy()

    def idle(self, rng: np.random.Generator) -> Vector:
        return np.zeros(len(self.actions))

    def encode(self, command: Vector) -> Any:
        space = self._space
        action = (self._middle + self._reach * command).reshape(space.shape)
        if not np.issubdtype(space.dtype, np.floating):
            action = action.round()
        return np.asarray(action.clip(space.low, space.high), dtype=space.dtype)


def actuator(env: Env[Any, Any], action_range: Sequence[float] | None) -> Switch | Levers:
    space = env.action_space
    if isinstance(space, Box):
        return Levers(space, action_range)
    if not (isinstance(space, Discrete) and space.n == 2):
        raise InputError(
            f"plant.id: its action space is {brief(space)}, and a plant needs a Box or "
            "Discrete(2). Choose a continuous version of the environment."
        )
    if action_range:
        raise InputError("plant.action_range is for a Box, and this action is Discrete. Remove it.")
    return Switch(space)


def bounds_of(space: Box) -> Vector:
    """The lows and the highs, as two rows."""
    bounds = np.array([space.low.ravel(), space.high.ravel()], dtype=np.float64)
    return np.where(abs(bounds) < LARGEST_REAL_BOUND, bounds, [[-np.inf], [np.inf]])


def brief(space: Space[Any]) -> str:
    return " ".join(str(space).split())[:200]
