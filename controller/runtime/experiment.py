"""Disturbances made on purpose: a kick to a simulated plant, or a pulse on any plant's command."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field

from controller.learning.tracking.events import TaskEvent
from plant_adapters.errors import InputError
from plant_adapters.protocol import Kickable, Plant, Vector
from plant_adapters.settings import Settings

USUAL_PULSE_S, LONGEST_PULSE_S = 0.1, 60.0
# In full efforts, and in scales of the channel.
LARGEST_PULSE, LARGEST_KICK = 2.0, 10.0


class ScriptEntry(Settings):
    at_s: float = Field(ge=0)
    """Plant time."""
    set: dict[str, Any] = Field(default_factory=dict)
    """As `adhdp set` would, such as { "goal.x" = 0.1 }."""
    kick: dict[str, float] = Field(default_factory=dict)
    """What to add to a simulated plant's rates, such as { theta_dot = 0.5 }."""
    pulse: dict[str, float] = Field(default_factory=dict)
    """What to add to the command, such as { effort = 0.3 }."""
    seconds: float = USUAL_PULSE_S
    """How long the pulse lasts."""


class Experiment:
    """The loop adds a pulse before the limits, and only within the trial that it was asked in."""

    def __init__(self, plant: Plant) -> None:
        self._plant, self._spec = plant, plant.spec
        self._pulse: Vector | None = None
        self._seconds, self._until_s = 0.0, math.inf
        self.added: Vector | None = None
        """What was added to the last command."""

    def check_kick(self, by: Mapping[str, float]) -> None:
        if not isinstance(self._plant, Kickable):
            raise InputError(
                f"{self._spec.name} is not simulated here, so it cannot be kicked. Use a pulse."
            )
        scales = {channel.name: channel.scale for channel in self._spec.channels}
        rates = self._plant.kickable_rates
        _check("kick", by, {name: LARGEST_KICK * scales.get(name, 1.0) for name in rates})

    def check_pulse(self, by: Mapping[str, float], seconds: float) -> None:
        _check("pulse", by, {action.name: LARGEST_PULSE for action in self._spec.actions})
        if not 0 < seconds <= LONGEST_PULSE_S:
            raise InputError(f"A pulse lasts for over 0 and at most {LONGEST_PULSE_S:g} seconds.")

    def kick(self, by: Mapping[str, float]) -> str:
        self.check_kick(by)
        assert isinstance(self._plant, Kickable)
        self._plant.kick(by)
        return TaskEvent.KICKED.emit(by=by, text=_as_text(by))

    def pulse(self, by: Mapping[str, float], seconds: float) -> str:
        self.check_pulse(by, seconds)
        self._pulse = np.array([by.get(action.name, 0.0) for action in self._spec.actions], float)
        self._seconds, self._until_s = seconds, math.inf
        return TaskEvent.PULSED.emit(by=by, seconds=seconds, text=_as_text(by))

    def end_pulse(self) -> None:
        self._pulse = self.added = None

    def add_pulse(self, action: Vector, time_s: float) -> Vector:
        if self._pulse is None or time_s > self._until_s:
            self.end_pulse()
            return action
        self._until_s = min(self._until_s, time_s + self._seconds - self._spec.period_s / 2)
        self.added = self._pulse
        return action + self._pulse


def _check(what: str, by: Mapping[str, float], largest: Mapping[str, float]) -> None:
    if not by or by.keys() - largest.keys():
        raise InputError(f"A {what} needs a size for one or more of: {', '.join(largest)}.")
    for name, size in by.items():
        if type(size) not in (int, float) or not abs(size) <= largest[name]:
            raise InputError(f"The {what} on {name} must be a number within ±{largest[name]:g}.")


def _as_text(sizes: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {size:+g}" for name, size in sizes.items())
