"""The task: where each channel should be, what it costs to be elsewhere, and how far is too far."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from plant_adapters.errors import InputError
from plant_adapters.protocol import Channel, PlantSpec, Sample, Vector


class Task:
    """A sample passes through it on the way to the learner's observer."""

    def __init__(self, spec: PlantSpec) -> None:
        self.spec = spec
        self.reference: Vector = np.zeros(len(spec.channels))
        self.limits = np.array([channel.limit or math.inf for channel in spec.channels])
        self.tolerances = [self._tolerance(channel) for channel in spec.channels]
        self._turns = np.array([math.tau * channel.wraps for channel in spec.channels])
        self._has_angles = bool(self._turns.any())

    def present(self, sample: Sample) -> Sample:
        """The sample, with each angle within half a turn of its reference."""
        if not self._has_angles:
            return sample
        turns = np.round((sample.state - self.reference) / math.tau)
        return replace(sample, state=sample.state - turns * self._turns)

    def weights(self, chosen: Mapping[str, float]) -> Vector:
        """The cost of each channel: the plant's own, unless another is chosen."""
        weights = {channel.name: channel.weight for channel in self.spec.channels}
        for name in chosen.keys() - weights:
            raise InputError(
                f"learner.weights.{name}: {self.spec.name} has no such channel. "
                f"Its channels are {', '.join(weights)}."
            )
        return np.array([*{**weights, **chosen}.values()])

    def _tolerance(self, channel: Channel) -> float:
        if channel.tolerance is not None:
            return channel.tolerance
        if channel.limit is not None or channel.weight == 0:
            return math.inf
        return channel.scale if np.isfinite(self.limits).any() else channel.scale / 2
