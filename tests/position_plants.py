"""Plants that measure only positions, as Gymnasium environments "tests.position_plants:NAME-v0"."""

import math
from typing import NamedTuple

import gymnasium
import numpy as np

START_SHARE = 0.15


class Physics(NamedTuple):
    """The measured states come first. Each has a scale, a noise and a limit."""

    rates: object
    states: int
    period_s: float
    scales: tuple
    noises: tuple
    limits: tuple


def _crane(state, effort):
    """A trolley with drag, and a load on a 0.6 m cable."""
    _, sway, speed, sway_rate = state
    push = 4 * effort - 2 * speed
    return speed, sway_rate, push, -(9.81 * math.sin(sway) + push * math.cos(sway)) / 0.6


def _reaction_wheel(state, effort):
    """An inverted pendulum with a flywheel. The lean and the wheel's speed are measured."""
    lean, wheel, lean_rate = state
    torque = effort - wheel / 400
    return lean_rate, 900 * torque, 45 * math.sin(lean) - 25 * torque


def _oven(state, effort):
    """Three lags in a row, with a thermometer on the last."""
    air, wall, element = state
    return (wall - air) / 25, (element - wall) / 70, (40 * effort - element) / 10


def _hover(state, effort):
    """A ball in the draught of a fan that lags. Only its height is measured."""
    _, climb, draught = state
    return climb, 3 * (draught - climb), (1.5 * effort - draught) / 0.3


PLANTS = {
    "Crane": Physics(_crane, 4, 0.02, (0.5, 0.3), (1e-3, 2e-3), (0.8, 1.0)),
    "ReactionWheel": Physics(_reaction_wheel, 3, 0.01, (0.25, 250.0), (1e-3, 1.0), (0.25, 350.0)),
    "Oven": Physics(_oven, 3, 2.0, (10.0,), (0.05,), (25.0,)),
    "Hover": Physics(_hover, 3, 0.04, (0.4,), (2e-3,), (0.45,)),
}


class PositionPlant(gymnasium.Env):
    def __init__(self, name, oversampling=1):
        self.physics = physics = PLANTS[name]
        self.dt, self.scales = physics.period_s / oversampling, np.array(physics.scales)
        self.observation_space = gymnasium.spaces.Box(-self.scales, self.scales, dtype=np.float64)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (1,), np.float64)

    def advance(self, state, action):
        """By the midpoint rule."""
        middle = state + self.dt / 2 * np.array(self.physics.rates(state, action[0]))
        return state + self.dt * np.array(self.physics.rates(middle, action[0]))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        offsets = START_SHARE * self.np_random.uniform(-self.scales, self.scales)
        self.state = np.pad(offsets, (0, self.physics.states - len(offsets)))
        return self._reading(), {}

    def step(self, action):
        self.state = self.advance(self.state, action)
        has_fallen = (abs(self.state[: len(self.scales)]) > self.physics.limits).any()
        return self._reading(), 0.0, bool(has_fallen), False, {}

    def _reading(self):
        noise = self.np_random.standard_normal(len(self.scales)) * self.physics.noises
        return self.state[: len(noise)] + noise


for _name in PLANTS:
    gymnasium.register(f"{_name}-v0", PositionPlant, kwargs={"name": _name})
