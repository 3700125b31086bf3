"""What the telemetry reader takes and gives."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from controller.learning.policy import Layer, Policy, StageCost
from plant_adapters.events import EventKind
from plant_adapters.protocol import Action, Channel, PlantSpec

Ticks = dict[str, NDArray[Any]]
"""An array for each column: int64 for whole numbers, else float64 with NaN for null."""

UNFINISHED = "unfinished"


@dataclass(frozen=True)
class Selection:
    """Which ticks. Both ends are included, and every condition that is given must hold."""

    trial: int | None = None
    first_tick: int | None = None
    last_tick: int | None = None
    start_s: float | None = None
    end_s: float | None = None


class StoredTrial(NamedTuple):
    number: int
    first_tick: int
    steps: int
    start_s: float
    duration_s: float
    outcome: str
    """fell, ended, stopped or fault; or unfinished, if its end is not stored."""

    @property
    def last_tick(self) -> int:
        """The sample that ended it."""
        return self.first_tick + self.steps


class _LogLine(NamedTuple):
    tick: int
    unix_time_s: float
    level: str
    kind: str
    """The topic, such as "mode" or "calibration"."""
    message: str


class StoredEvent(_LogLine):
    """It unpacks as a line of the log, and has the event's `name` and `values` besides."""

    name = "message"
    values: Mapping[str, Any] = MappingProxyType({})

    @classmethod
    def of(cls, line: Iterable[Any], name: str, values: Mapping[str, Any]) -> StoredEvent:
        event = cls(*line)
        event.name, event.values = name, values
        return event

    def is_a(self, *kinds: EventKind) -> bool:
        return any((self.kind, self.name) == (kind.topic, kind.name.lower()) for kind in kinds)


class StoredPolicy(NamedTuple):
    """The policy in force after a tick, and the cost that it is meant to minimise."""

    tick: int
    time_s: float
    total_updates: int
    policy: Policy
    cost: StageCost | None
    integrators: int = 0
    """How many entries at the end of its memory are a goal's integral action."""
    converged: bool | None = None
    """As `status` said then."""

    @property
    def is_finite(self) -> bool:
        policy = self.policy
        parts = (policy.carry, policy.sense, *(layer.weights for layer in policy.layers))
        return bool(abs(np.concatenate(parts, axis=None)).max(initial=0.0) < 1e100)

    def row(self) -> tuple[int, float, int, str]:
        document = vars(self.policy) | {
            "layers": [layer._asdict() for layer in self.policy.layers],
            "cost": self.cost and self.cost._asdict(),
            "integrators": self.integrators,
            "converged": self.converged,
        }
        text = json.dumps(document, default=np.ndarray.tolist, separators=(",", ":"))
        return self.tick, self.time_s, self.total_updates, text

    @classmethod
    def of(cls, tick: int, time_s: float, total_updates: int, text: str) -> StoredPolicy:
        def arrays(table: dict[str, Any]) -> dict[str, Any]:
            return {k: np.array(v, float) if isinstance(v, list) else v for k, v in table.items()}

        stored = json.loads(text)
        layers = tuple(Layer(**arrays(layer)) for layer in stored.pop("layers"))
        policy = _made(Policy, arrays(stored) | {"layers": layers})
        cost = stored["cost"] and StageCost(**arrays(stored["cost"]))
        rest = (stored.get("integrators", 0), stored.get("converged"))
        return cls(tick, time_s, total_updates, policy, cost, *rest)


class Resumed(NamedTuple):
    """The checkpoint that a run started from."""

    path: str
    total_updates: int


def spec_from(stored: dict[str, Any]) -> PlantSpec:
    channels = tuple(_made(Channel, channel) for channel in stored["channels"])
    # JSON has no infinity.
    actions = tuple(_made(Action, a | {"limit": a["limit"] or math.inf}) for a in stored["actions"])
    return _made(PlantSpec, stored | {"channels": channels, "actions": actions})


def _made[Part: (Action, Channel, PlantSpec, Policy)](
    kind: type[Part], stored: dict[str, Any]
) -> Part:
    return kind(**{f.name: stored[f.name] for f in fields(kind) if f.name in stored})
