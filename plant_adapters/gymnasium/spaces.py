"""Reads an environment's spaces as channels and actions. This needs the extra `gymnasium`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import Env, Space
from gymnasium.spaces import Box, Discrete

from plant_adapters.cart.channels import cartpole_channels
from plant_adapters.errors import InputError
from plant_adapters.protocol import Action, Channel, Vector

# Many environments write "no bound" as the largest float.
LARGEST_REAL_BOUND = 1e9
# A bound is as far as a channel can ever go, so a goal that is held lies well within it.
HELD_SHARE_OF_BOUND = 0.25
CARTPOLE = {channel.name: channel for channel in cartpole_channels(half_track_m=1.0)}
# Their spaces give no names, and bounds that are missing or twice the limits.
STOCK_SCALES = {
    "CartPole": {"x": 2.4, "x_dot": 1.5, "theta": 0.21, "theta_dot": 2.0},
    "InvertedPendulum": {"x": 1.0, "theta": 0.2, "x_dot": 1.0, "theta_dot": 2.0},
}


class Sensors:
    """An observation, less its goal, is the state."""

    def __init__(
        self,
        env: Env[Any, Any],
        names: Sequence[str] | None,
        scales: Sequence[float] | None,
        goal: Sequence[float] | None,
        tolerances: Sequence[float] | None,
    ) -> None:
        space = env.observation_space
        if not (isinstance(space, Box) and len(space.shape) == 1):
            raise InputError(
                f"plant.id: its observation space is {_brief(space)}, and a plant needs a flat "
                "Box. Register a version wrapped in gymnasium.wrappers.FlattenObservation."
            )
        (size,) = space.shape
        lists = {"channels": names, "scale": scales, "goal": goal, "tolerance": tolerances}
        for key, given in lists.items():
            if given is not None and len(given) != size:
                raise InputError(
                    f"plant.{key} has {len(given)} entries, and the observation has {size} "
                    "numbers. Give one for each, in order."
                )
        self._goal: Vector = np.array(goal or [0.0] * size)
        stock = STOCK_SCALES.get(env.spec.name if env.spec else "", {})
        if len(stock) == size:
            names, scales = names or list(stock), scales or list(stock.values())
            # They end a trial themselves, at about these scales, so rates need no judging.
            positions = [np.inf if name.endswith("_dot") else stock[name] for name in stock]
            tolerances = tolerances or positions
        names = names or [f"obs_{index}" for index in range(size)]
        channels = [CARTPOLE.get(name, Channel(name, "", scale=1.0)) for name in names]
        reaches = abs(_bounds(space) - self._goal).max(axis=0).tolist()
        self.channels: tuple[Channel, ...] = ()
        for at, (channel, reach) in enumerate(zip(channels, reaches, strict=True)):
            is_by_bound = not scales and 0 < reach < np.inf
            scale = scales[at] if scales else reach if is_by_bound else channel.scale
            usual = HELD_SHARE_OF_BOUND * reach if is_by_bound and channel.weight else None
            tolerance = tolerances[at] if tolerances else usual
            # Only the environment knows its limits.
            self.channels += (replace(channel, scale=scale, limit=None, tolerance=tolerance),)

    def read(self, observation: Any) -> Vector:
        state = np.asarray(observation, dtype=np.float64)
        if state.shape != self._goal.shape or not np.isfinite(state).all():
            raise ValueError(f"the observation {state} is not {len(self._goal)} finite numbers")
        return state - self._goal


class Switch:
    """A two-way Discrete action. A negative command takes the first."""

    def __init__(self, space: "Discrete[Any]") -> None:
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
        low, high = _bounds(space)
        if action_range:
            if (action_range[0] < low).any() or (action_range[1] > high).any():
                raise InputError(
                    f"plant.action_range = {action_range} reaches outside the action space, "
                    f"{_brief(space)}. Narrow it."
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
            f"plant.id: its action space is {_brief(space)}, and a plant needs a Box or "
            "Discrete(2). Choose a continuous version of the environment."
        )
    if action_range:
        raise InputError("plant.action_range is for a Box, and this action is Discrete. Remove it.")
    return Switch(space)


def _bounds(space: Box) -> Vector:
    """The lows and the highs, as two rows."""
    bounds = np.array([space.low.ravel(), space.high.ravel()], dtype=np.float64)
    return np.where(abs(bounds) < LARGEST_REAL_BOUND, bounds, [[-np.inf], [np.inf]])


def _brief(space: Space[Any]) -> str:
    return " ".join(str(space).split())[:200]
