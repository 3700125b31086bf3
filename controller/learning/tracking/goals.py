"""`[goal]`: where a channel should be, as time goes by."""

import math
import os
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, Field, model_serializer, model_validator

from plant_adapters.protocol import Vector
from plant_adapters.settings import Settings

# Each kind of goal, and the other keys that it takes.
KINDS = {
    "value": (),
    "steps": (),
    "square": ("period_s", "offset"),
    "sine": ("period_s", "offset"),
    "csv": ("column", "time_column", "repeat"),
}
FORMS = (
    "Write a number, { steps = [[5, 0.1], [10, -0.1]] }, { square = 0.1, period_s = 16 }, "
    '{ sine = 0.1, period_s = 16 } or { csv = "goal.csv" }.'
)
# Plant times are sums of floats, so a tick may fall a hair short of the time of a step.
TIME_TOLERANCE_S = 1e-9


class GoalSettings(Settings):
    value: float | None = None
    steps: list[list[float]] | None = None
    square: float | None = None
    sine: float | None = None
    period_s: float | None = Field(None, gt=0)
    offset: float = 0.0
    csv: Annotated[str, AfterValidator(os.path.abspath)] | None = None
    column: str | int | None = None
    time_column: str | int | None = None
    repeat: bool = False

    @model_validator(mode="before")
    @classmethod
    def _is_one_kind(cls, given: Any) -> Any:
        if isinstance(given, int | float):
            return {"value": given}
        kinds = [kind for kind in KINDS if kind in given] if isinstance(given, dict) else []
        if len(kinds) != 1:
            raise ValueError(f"{str(given)[:80]!r} is no goal. {FORMS}")
        for key in given.keys() - {kinds[0], *KINDS[kinds[0]]}:
            others = " and ".join(KINDS[kinds[0]]) or "no other key"
            raise ValueError(f"{kinds[0]} takes {others}, and not {key}.")
        return given

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.square, self.sine) != (None, None) and self.period_s is None:
            raise ValueError("a wave needs its period, such as period_s = 16.")
        if self.steps is not None:
            if not self.steps or any(len(step) != 2 for step in self.steps):
                raise ValueError("each step is a time and a value, such as steps = [[5, 0.1]].")
            times_s = [time_s for time_s, _ in self.steps]
            if times_s != sorted(set(times_s)) or times_s[0] < 0:
                raise ValueError("the steps' times must start at 0 or later, and rise.")
        if all(getattr(self, kind) is None for kind in KINDS):
            raise ValueError(FORMS)
        return self

    @model_serializer
    def _as_written(self) -> Any:
        written = {key: value for key, value in self if key in self.model_fields_set}
        return written.get("value", written)


@dataclass(frozen=True)
class Schedule:
    at: Callable[[float], float]
    """The goal, this many seconds after the schedule's start."""
    farthest: float
    """Its largest distance from zero."""
    is_smooth: bool = False
    """It is a path to keep to, so the servo looks ahead by its own delay."""


def schedule_of(goal: GoalSettings) -> Schedule:
    """For any goal but a recorded one."""
    period_s, offset = goal.period_s or math.inf, goal.offset
    if (height := goal.square) is not None:
        return Schedule(
            lambda t: offset + (height if (t + TIME_TOLERANCE_S) / period_s % 1 < 0.5 else -height),
            abs(offset) + abs(height),
        )
    if (amplitude := goal.sine) is not None:
        return Schedule(
            lambda t: offset + amplitude * math.sin(math.tau * (t / period_s % 1)),
            abs(offset) + abs(amplitude),
            is_smooth=True,
        )
    steps = goal.steps or [[-math.inf, goal.value or 0.0]]
    times_s, values = [time_s for time_s, _ in steps], [0.0, *(value for _, value in steps)]
    return Schedule(
        lambda t: values[bisect_right(times_s, t + TIME_TOLERANCE_S)], max(map(abs, values))
    )


def path_through(times_s: Vector, values: Vector, repeat: bool) -> Schedule:
    """Straight lines between the points. The first value holds before them, the last after."""
    first_s, length_s = times_s[0], times_s[-1] - times_s[0]

    def at(time_s: float) -> float:
        if repeat and time_s > first_s and length_s:
            time_s = first_s + (time_s - first_s) % length_s
        return float(np.interp(time_s, times_s, values))

    return Schedule(at, float(abs(values).max()), is_smooth=True)
