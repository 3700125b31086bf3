"""What the loop and the learners know of a plant: its spec, its samples and three commands."""

import enum
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from plant_adapters.checks import Checks
from plant_adapters.errors import InputError
from plant_adapters.kind import BenchSetup, ExportNotes, Scorecard
from plant_adapters.settings import Settings

Vector = NDArray[np.float64]

LONGEST_HIDDEN_FAULT_S = 4.0
# For a pole with no limit of its own.
UPRIGHT_RAD = math.radians(12)


@dataclass(frozen=True)
class Channel:
    """One number of the state. Unless it is given a goal, it is to be held at zero."""

    name: str
    unit: str
    scale: float
    """A typical largest value. Learners divide by it."""
    limit: float | None = None
    """Reaching this size, on either side, is a fall."""
    weight: float = 1.0
    """What it costs, per second, to be one `scale` away from zero."""
    tolerance: float | None = None
    """The RMS, over a second, within which it counts as held. Unset, a channel with a limit or no
    weight is not judged, and any other gets its scale, or half that on a plant with no limits."""
    wraps: bool = False
    """It is an angle in radians, so whole turns make no difference."""
    takes_goal: bool = True
    """False if it cannot be held away from zero, like a pole's angle or a cart's speed."""


@dataclass(frozen=True)
class Action:
    """One number of the command, in units where 1 is full effort."""

    name: str
    limit: float = 1.0
    """The loop clips commands to this size. It may be infinite."""
    bang_bang: bool = False
    """Only the command's sign reaches the plant."""
    maximises: bool = False
    """It belongs to the opponent in a game, who wants the cost high."""
    weight: float = 1.0
    """How costly it is to use. It multiplies the learners' default weights on the command."""


@dataclass(frozen=True)
class PlantSpec:
    """All that a learner is told. It holds nothing about the dynamics."""

    name: str
    """Plants with different names keep different weights."""
    period_s: float
    channels: tuple[Channel, ...]
    actions: tuple[Action, ...]
    history_s: float = 0.0
    """How long a past action may go on mattering, through delay and lag."""
    reports_cost: bool = False
    """Samples carry the cost. Otherwise a learner works it out from the channels' weights."""
    discount_per_second: float | None = None
    """Set where the discount is part of the problem, as in a game."""
    physical: bool = False
    """It can do damage, so it starts disarmed."""
    arm_refusal: str | None = None
    """Why this config may never be armed, and what to change."""
    time_limit_s: float | None = None
    """Set where the plant ends every trial that has lasted this long."""
    positions_only: bool = False
    """No channel is the rate of another, so one sample is not the whole state."""
    swings_up: bool = False
    """Trials start with the pole wherever it is. Its angle ends none: that limit only says what
    counts as upright."""
    swing_up_timeout_s: float = 60.0
    """How long a learned swing-up may take before it faults."""

    def __post_init__(self) -> None:
        # These names become folders and telemetry columns.
        if not re.fullmatch(r"\w[\w.-]*", self.name):
            raise InputError(f"Plant name {self.name!r}: use letters, digits, '_', '.' and '-'.")
        for parts in (self.channels, self.actions):
            names = [part.name for part in parts]
            distinct = {name.lower() for name in names if name.isidentifier()}
            if not names or len(distinct) < len(names):
                raise InputError(
                    f"Plant {self.name} has channels or actions named {names}. It needs at least "
                    "one of each, with distinct names made of letters, digits and '_'."
                )
        if not all(0 < channel.scale < math.inf for channel in self.channels):
            raise InputError(f"Plant {self.name}: every channel's scale must be above zero.")

    @property
    def is_game(self) -> bool:
        return any(action.maximises for action in self.actions)

    @property
    def goal_channels(self) -> tuple[Channel, ...]:
        return () if self.reports_cost else tuple(c for c in self.channels if c.takes_goal)

    @cached_property
    def pole(self) -> int | None:
        """Of the channels that wrap, the one with the smallest scale, or the last such."""
        angles = [at for at, channel in enumerate(self.channels) if channel.wraps]
        return min(reversed(angles), key=lambda at: self.channels[at].scale, default=None)

    @property
    def trial_limits(self) -> list[float]:
        """For each channel, the size that ends a trial."""
        free = self.pole if self.swings_up else None
        return [
            math.inf if at == free else c.limit or math.inf for at, c in enumerate(self.channels)
        ]

    def is_upright(self, state: Vector) -> bool:
        """Whether the pole, if there is one, is within its limit."""
        if self.pole is None:
            return True
        bound = self.channels[self.pole].limit or UPRIGHT_RAD
        return abs(math.remainder(state.item(self.pole), math.tau)) < bound

    @property
    def scales(self) -> Vector:
        return np.array([channel.scale for channel in self.channels])

    @property
    def action_limits(self) -> Vector:
        return np.array([action.limit for action in self.actions])


class Phase(enum.Enum):
    """Where a sample stands in the cycle of trials."""

    RUNNING = enum.auto()
    """A trial may start or go on."""
    FELL = enum.auto()
    """A limit is broken. That is a fall, even if samples were missed or the step was disturbed."""
    ENDED = enum.auto()
    """The trial is over through no fault of the learner's, such as by a time limit."""
    RESETTING = enum.auto()
    """The plant is not ready for a trial."""


@dataclass(slots=True)
class Sample:
    """One reading. `applied`, `cost` and `missed` describe the step that led to it."""

    time_s: float
    """On the plant's own clock. It never runs backwards."""
    due_ns: int
    """When it arrived or fell due, by `time.monotonic_ns`. Lateness counts from here."""
    state: Vector
    phase: Phase
    applied: Vector
    """The command that really acted, after every limit."""
    cost: float | None = None
    missed: int = 0
    """Samples skipped since the one before."""
    disturbed: bool = False
    """The step does not show the plant's own response: the sample is stale, or a hand is on it."""
    fault: str | None = None
    """Why the plant must not be driven, and the remedy. Set for as long as the cause lasts.
    It is plain text, or an `events.Event`, whose kind and values telemetry then stores too."""
    fault_was_hidden: bool = False
    """It may have begun up to LONGEST_HIDDEN_FAULT_S ago, so recent learning is taken back."""
    prompt: str | None = None
    """What a person should do now."""
    waiting_for_lift: bool = False
    """A manual reset wants the pole held up."""
    activity: str | None = None
    """The present step of a reset, such as "calibrating", "homing" or "swinging up"."""
    state_is_known: bool = True
    """False while the sensors have no scale or zero yet, so that `state` is only zeros."""
    problem: str | None = None
    """Why no control is getting through, and the remedy. Unlike a fault it passes by itself, but
    a run that ends with one has failed."""


class Plant(Protocol):
    """On each tick the loop awaits a sample, then calls `drive` or `safe_stop`.

    Only `open`, `next_sample` and `close` may wait. After a fall, the end of a trial or a safe
    stop, the plant reports RESETTING until `reset_action` has made it ready again.
    """

    @property
    def spec(self) -> PlantSpec: ...

    async def open(self) -> None:
        """Make contact, without moving anything."""

    async def next_sample(self) -> Sample:
        """Wait for the newest sample: this paces the loop.

        If none comes within a few periods, repeat the last state as `disturbed` or with a fault.
        """

    def drive(self, action: Vector) -> None:
        """Send a command, which is finite and within the spec's limits."""

    def reset_action(self) -> Vector:
        """Propose this tick's command towards a new trial. The loop passes it to `drive`."""

    def safe_stop(self) -> None:
        """Come to rest, or stay there. Zero is not always stop, so each plant knows its own way."""

    async def close(self) -> None:
        """Leave the plant at rest and let go of it."""


@runtime_checkable
class Commissionable(Protocol):
    """A rig that can `adhdp calibrate` and `adhdp jog`, through `reset_action`."""

    routine_is_done: bool

    @property
    def routine_succeeded(self) -> bool: ...

    def start_calibration(self) -> None: ...

    def start_jog(self, effort: float) -> None: ...


@runtime_checkable
class Guarded(Protocol):
    """A plant whose own guard keeps it farther in than its channels' limits."""

    def guarded_limits(self) -> Mapping[str, float]:
        """By channel. They may change, as with a calibration."""


@runtime_checkable
class Kickable(Protocol):
    """A simulated plant that can be struck."""

    kickable_rates: ClassVar[tuple[str, ...]]

    def kick(self, by: Mapping[str, float]) -> None:
        """Add to some of those rates, in their own units."""


@dataclass(frozen=True)
class PlantContext:
    """What the run gives a plant besides its own settings."""

    period_s: float
    rng: np.random.Generator
    fast: bool = False
    """Do not wait for the clock. Only kinds that are `in_process` are asked."""
    state_dir: Path | None = None
    """Where the plant may keep files of its own. None when nothing is to be stored."""
    swings_up: bool = False
    """A learner will stand the pole up. A plant that allows this says so in its spec."""


@dataclass(frozen=True)
class PlantKind[SettingsT: Settings]:
    """What an entry point in the group `adhdp.plants` names."""

    settings: type[SettingsT]
    build: Callable[[SettingsT, PlantContext], Plant]
    in_process: bool = False
    """It is simulated in this process, so it can run faster than the clock."""
    presets: Mapping[str, Mapping[str, Any]] | None = None
    """Keys of [plant], by the name that `init` and `bench` take. Unset, the kind's own name."""
    init_notes: Callable[[], Sequence[str]] = list
    """Comments for the top of the config that `init` prints."""
    checks: Checks[SettingsT] | None = None
    spec: Callable[[SettingsT, float], PlantSpec] | None = None
    """The spec at a period, if `build` needs more than `eval` and `export` should ask for."""
    score: Callable[[SettingsT, PlantSpec, Vector, float | None], Scorecard] | None = None
    """Judges K of u = Ks, at the learner's own discount a second, in place of `eval`'s trials."""
    export: Callable[[SettingsT, PlantSpec, Path | None], ExportNotes] | None = None
    """Is given the state directory that holds the checkpoint, if one does."""
    bench: Callable[[SettingsT, int, float], BenchSetup] | None = None
    """Is given the ticks of delay to add, and the period."""
