"""The task: where each channel should be, what it costs to be elsewhere, and how far is too far."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from controller.learning.tracking.events import TaskEvent
from plant_adapters.errors import InputError
from plant_adapters.events import Event
from plant_adapters.protocol import Channel, PlantSpec, Sample, Vector

# The rest is room for overshoot and noise. A guard acts before its limit, and a cart must run
# past its pole to catch it.
SHARE_OF_LIMIT, SHARE_OF_GUARDED_LIMIT = 0.9, 0.75
# In scales, for a channel with no limit.
FARTHEST_GOAL = 100.0


class Task:
    """A sample passes through it on the way to the learner's observer."""

    def __init__(
        self, spec: PlantSpec, guarded_limits: Callable[[], Mapping[str, float]] = dict
    ) -> None:
        self.spec = spec
        self.goal: dict[str, float] = {}
        """The present set point of each channel that has one."""
        self.reference: Vector = np.zeros(len(spec.channels))
        """Where each channel should be by now, on its way to the goal."""
        self.shortfall: str | None = None
        """Why the goal is not being followed, if it is not."""
        self._guarded_limits = guarded_limits
        self.limits = np.array([channel.limit or math.inf for channel in spec.channels])
        self.tolerances = [self._tolerance(channel) for channel in spec.channels]
        self._angles = [at for at, channel in enumerate(spec.channels) if channel.wraps]

    def present(self, sample: Sample) -> Sample:
        """The sample, with each angle within half a turn of its reference."""
        for at in self._angles:
            if abs(error := sample.state[at] - self.reference[at]) > math.pi:
                sample = replace(sample, state=sample.state.copy())
                sample.state[at] -= math.tau * np.round(error / math.tau)
        return sample

    def weights(self, chosen: Mapping[str, float]) -> Vector:
        """The cost of each channel: the plant's own, unless another is chosen."""
        weights = {channel.name: channel.weight for channel in self.spec.channels}
        for name in chosen.keys() - weights:
            raise InputError(
                f"learner.weights.{name}: {self.spec.name} has no such channel. "
                f"Its channels are {', '.join(weights)}."
            )
        return np.array([*{**weights, **chosen}.values()])

    def reach(self, channel: Channel) -> float:
        """The farthest goal that is allowed."""
        return min(
            SHARE_OF_LIMIT * (channel.limit or math.inf),
            SHARE_OF_GUARDED_LIMIT * self._guarded_limits().get(channel.name, math.inf),
            math.pi if channel.wraps else FARTHEST_GOAL * channel.scale,
        )

    def refusal(self, channel: Channel, farthest: float) -> Event | None:
        """Why a goal that goes this far from zero is not allowed, if it is not."""
        guarded = channel.name in self._guarded_limits()
        if farthest <= (reach := self.reach(channel)):
            return None
        return TaskEvent.OUT_OF_REACH(
            name=channel.name,
            farthest=farthest,
            bound="the braking guard allows" if guarded else "its limits allow",
            reach=reach,
            unit=f" {channel.unit}".rstrip(),
        )

    def _tolerance(self, channel: Channel) -> float:
        if channel.tolerance is not None:
            return channel.tolerance
        if channel.limit is not None or channel.weight == 0:
            return math.inf
        return channel.scale if np.isfinite(self.limits).any() else channel.scale / 2
