"""One action's way from ±1 to a value that the command can carry."""

import math
from collections.abc import Sequence

from plant_adapters.transport.wire.layout import Slot
from plant_adapters.transport.wire.settings import ActionSettings

STEPS_IN_A_RANGE = 10_000
"""At least, where neither the command nor the config sets a step."""


class Actuator:
    def __init__(self, field: str, settings: ActionSettings, slots: Sequence[Slot]) -> None:
        """The slots are all those of the command."""
        self._field, self._signs = field, settings.signs
        places = [slot for slot in slots if slot.name == field and not slot.is_sign]
        if not places:
            raise ValueError(
                f"plant.wire.command has no field {field!r}, so this action would never be sent. "
                "Put it in the command, or set field."
            )
        self._has_sign = any(slot.name == field and slot.is_sign for slot in slots)
        first, last = settings.range
        self._middle, self._half = (first + last) / 2, (last - first) / 2
        self._step = _step(settings, max(slot.step or 0 for slot in places))
        # The allowance keeps an end such as 0.3, which is a hair short of three steps of 0.1.
        self._lowest = math.ceil(min(first, last) / self._step - 1e-9)
        self._highest = math.floor(max(first, last) / self._step + 1e-9)
        self._reserved = {round(value / self._step) for value in settings.reserved}
        inside = sum(self._lowest <= steps <= self._highest for steps in self._reserved)
        if self._highest - self._lowest - inside < 1:
            raise ValueError(
                f"range leaves fewer than two values to send, in steps of {self._step:g}. "
                "Widen it, or give the command's field more decimals."
            )
        for raw in (self.raw(-1), self.raw(1)):
            for low, high in (slot.bounds for slot in places):
                if not low <= (abs(raw) if self._has_sign else raw) <= high:
                    raise ValueError(
                        f"range reaches {raw:g}, but its place in plant.wire.command holds only "
                        f"{low:g} to {high:g}. Change either, or send sign({field}) apart."
                    )

    def raw(self, effort: float) -> float:
        wanted = (self._middle + self._half * effort) / self._step
        steps = min(max(round(wanted), self._lowest), self._highest)
        if steps in self._reserved:
            reach = len(self._reserved)
            near = range(max(steps - reach, self._lowest), min(steps + reach, self._highest) + 1)
            steps = min(set(near) - self._reserved, key=lambda other: abs(other - wanted))
        return steps * int(self._step) if self._step.is_integer() else round(steps * self._step, 9)

    def effort(self, raw: float) -> float:
        return (raw - self._middle) / self._half

    def fields(self, raw: float) -> dict[str, float | str]:
        if not self._has_sign:
            return {self._field: raw}
        return {self._field: abs(raw), f"sign({self._field})": self._signs[raw >= 0]}


def _step(settings: ActionSettings, finest: float) -> float:
    if settings.step is None:
        span = abs(settings.range[1] - settings.range[0])
        return float(finest or 10.0 ** max(math.floor(math.log10(span / STEPS_IN_A_RANGE)), -9))
    if finest and abs(math.remainder(settings.step, finest)) > 1e-6 * min(settings.step, finest):
        raise ValueError(
            f"step is {settings.step:g}, but the command carries only multiples of {finest:g}. "
            "Remove step, or give the command's field more decimals."
        )
    return settings.step
