"""Reads an environment's observation as channels. This needs the extra `gymnasium`."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import Env
from gymnasium.spaces import Box

from plant_adapters.cart.channels import cartpole_channels
from plant_adapters.errors import InputError
from plant_adapters.gymnasium.spaces import bounds_of, brief
from plant_adapters.protocol import Channel, Vector

if TYPE_CHECKING:
    from plant_adapters.gymnasium.plant import GymnasiumSettings

# A bound is as far as a channel can ever go, so a goal that is held lies well within it.
HELD_SHARE_OF_BOUND = 0.25
CARTPOLE = {channel.name: channel for channel in cartpole_channels(half_track_m=1.0)}
# Their spaces give no names, and bounds that are missing or twice the limits.
STOCK_SCALES = {
    "CartPole": {"x": 2.4, "x_dot": 1.5, "theta": 0.21, "theta_dot": 2.0},
    "InvertedPendulum": {"x": 1.0, "theta": 0.2, "x_dot": 1.0, "theta_dot": 2.0},
}
PENDULUM = {
    "channels": ["cos_theta", "sin_theta", "theta_dot"],
    "angles": ["theta"],
    "scale": [0.3, 8.0],
}
LISTS = ("scale", "goal", "tolerance")


class Sensors:
    """An observation, less its goal, is the state. A cosine and a sine become their angle."""

    def __init__(self, env: Env[Any, Any], settings: GymnasiumSettings, swings_up: bool) -> None:
        space = env.observation_space
        if not (isinstance(space, Box) and len(space.shape) == 1):
            raise InputError(
                f"plant.id: its observation space is {brief(space)}, and a plant needs a flat "
                "Box. Register a version wrapped in gymnasium.wrappers.FlattenObservation."
            )
        (self._size,) = space.shape
        stock_name = env.spec.name if env.spec else ""
        settings = _with_stock_keys(settings, stock_name, self._size, swings_up)
        entries = settings.channels or [f"obs_{index}" for index in range(self._size)]
        _check_length("channels", settings.channels, self._size, "the observation has {} numbers")
        self._pairs = [
            (entries.index(f"cos_{name}"), entries.index(f"sin_{name}"))
            for name in settings.angles
            if name not in entries and {f"cos_{name}", f"sin_{name}"} <= {*entries}
        ]
        merged = {min(pair): entries[pair[0]].removeprefix("cos_") for pair in self._pairs}
        self._kept = np.setdiff1d(range(self._size), [max(pair) for pair in self._pairs])
        names = [merged.get(at, entries[at]) for at in self._kept]
        _check_keys(settings, names)

        self._goal: Vector = np.array(settings.goal or [0.0] * len(names))
        reaches = abs(bounds_of(space)[:, self._kept] - self._goal).max(axis=0).tolist()
        self.channels = tuple(
            _channel(settings, at, *each)
            for at, each in enumerate(zip(names, reaches, strict=True))
        )
        self._angles = [at for at, channel in enumerate(self.channels) if channel.wraps]

    def read(self, observation: Any) -> Vector:
        state: Vector = np.array(observation, dtype=np.float64)
        if state.shape != (self._size,) or not np.isfinite(state).all():
            raise ValueError(f"the observation {state} is not {self._size} finite numbers")
        for cos, sin in self._pairs:
            state[min(cos, sin)] = math.atan2(state[sin], state[cos])
        state = state[self._kept] - self._goal
        for at in self._angles:
            state[at] = math.remainder(state[at], math.tau)
        return state


def _with_stock_keys(
    settings: GymnasiumSettings, name: str, size: int, swings_up: bool
) -> GymnasiumSettings:
    keys: dict[str, Any] = {}
    if len(stock := STOCK_SCALES.get(name, {})) == size:
        # They end a trial themselves, at about these scales, so rates need no judging.
        tolerance = [np.inf if channel.endswith("_dot") else stock[channel] for channel in stock]
        keys = {"channels": [*stock], "scale": [*stock.values()], "tolerance": tolerance}
    elif name == "Pendulum" and size == 3 and (swings_up or settings.angles):
        keys = PENDULUM
    return settings.model_copy(
        update={k: v for k, v in keys.items() if k not in settings.model_fields_set}
    )


def _check_keys(settings: GymnasiumSettings, names: list[str]) -> None:
    for key in LISTS:
        _check_length(key, getattr(settings, key), len(names), "the observation has {} channels")
    for key in ("angles", "limit"):
        if unknown := [name for name in getattr(settings, key) if name not in names]:
            raise InputError(
                f"plant.{key}: there is no channel {unknown[0]!r}. They are {', '.join(names)}, "
                "and plant.channels names them."
            )


def _check_length(key: str, given: list[Any] | None, size: int, there_are: str) -> None:
    if given is not None and len(given) != size:
        raise InputError(
            f"plant.{key} has {len(given)} entries, and {there_are.format(size)}. "
            "Give one for each, in order."
        )


def _channel(settings: GymnasiumSettings, at: int, name: str, reach: float) -> Channel:
    """`reach` is how far the space lets it go from its goal."""
    wraps, limit = name in settings.angles, settings.limit.get(name)
    usual = CARTPOLE.get(name) or (
        Channel(name, "rad", CARTPOLE["theta"].scale) if wraps else Channel(name, "", scale=1.0)
    )
    is_by_bound = not (settings.scale or limit or wraps) and 0 < reach < np.inf
    scale = settings.scale[at] if settings.scale else reach if is_by_bound else limit or usual.scale
    by_bound = HELD_SHARE_OF_BOUND * reach if is_by_bound and usual.weight else None
    tolerance = settings.tolerance[at] if settings.tolerance else by_bound
    if name == "theta" and "x" not in (settings.channels or ()):
        usual = replace(usual, takes_goal=True)  # With no cart, a motor turns it.
    return replace(usual, scale=scale, limit=limit, tolerance=tolerance, wraps=wraps)
