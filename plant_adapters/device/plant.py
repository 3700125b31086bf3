"""A described device as a plant: turns an exchange's ticks into samples and trials."""

import math

import numpy as np

from plant_adapters.device.settings import DeviceSettings
from plant_adapters.events import ERROR, INFO, EventKind
from plant_adapters.protocol import Phase, PlantContext, Sample, Vector
from plant_adapters.transport.exchange.link import Gap
from plant_adapters.transport.exchange.pace import Tick

STUCK_PERIODS, SHORTEST_STUCK_S = 250, 5.0
TIME_TOLERANCE_S = 1e-6


class DeviceEvent(EventKind, topic="device"):
    OUTSIDE = INFO, "Bring {channel} within ±{bound:.3g}{unit} of zero, and a trial will start."
    STUCK = (
        ERROR,
        "No channel has changed at all under {effort_s:.0f} s of full effort.",
        "Check the actuator's power, and the sensors with `adhdp check --watch`. For a plant that "
        "is this slow, raise plant.stuck_s.",
    )


class Device:
    """It is driven only within a trial. At all other times it is told to stop."""

    def __init__(self, settings: DeviceSettings, context: PlantContext) -> None:
        self.spec = spec = settings.spec(context.period_s, context.swings_up)
        self.exchange = settings.exchange(context.period_s)
        self._settings = settings
        self._limits = spec.trial_limits
        self._stuck_s = settings.stuck_s or max(STUCK_PERIODS * spec.period_s, SHORTEST_STUCK_S)
        self._values: tuple[float, ...] | None = None
        self._action = self._no_action = (0.0,) * len(spec.actions)
        self._phase = Phase.RESETTING
        self._wants_trial = self._is_stale = False
        self._inside_since_s = math.inf
        self._unanswered_s = 0.0
        """Seconds of full effort since a channel last changed."""
        self._time_s = self._clock_offset_s = 0.0
        self._connection = self._due_ns = 0

    async def open(self) -> None:
        await self.exchange.open()

    async def next_sample(self) -> Sample:
        tick = await self.exchange.read()
        applied = self.exchange.contact.writer.applied if self.exchange.is_armed else self._action
        was_stale, self._is_stale = self._is_stale, isinstance(tick, Gap)
        self._keep_time(tick)
        fault = tick.fault if isinstance(tick, Gap) else self._take(tick, applied)
        if fault:
            self.safe_stop()
        return Sample(
            self._time_s,
            self._due_ns,
            np.array(self._values or [0.0] * len(self._limits)),
            self._phase,
            np.array(applied),
            missed=0 if isinstance(tick, Gap) else tick.skipped,
            disturbed=isinstance(tick, Gap) or tick.is_uneven or was_stale,
            fault=fault,
            prompt=self._prompt(),
            activity="waiting" if self._phase is Phase.RESETTING else None,
            state_is_known=self._values is not None,
        )

    def drive(self, action: Vector) -> None:
        if self._phase is not Phase.RUNNING:
            self._halt()
            return
        if not self._is_stale:  # A repeated state is no ground for a new command.
            self._action = tuple(action.tolist())
        self.exchange.arm()
        self.exchange.drive(self._action)

    def reset_action(self) -> Vector:
        self._wants_trial = True
        return np.array(self._no_action)

    def safe_stop(self) -> None:
        self._wants_trial, self._inside_since_s = False, math.inf
        self._halt()

    async def close(self) -> None:
        await self.exchange.close()

    def _halt(self) -> None:
        self.exchange.halt()
        self._phase, self._action, self._unanswered_s = Phase.RESETTING, self._no_action, 0.0

    def _keep_time(self, tick: Tick | Gap) -> None:
        """The board's time, carried on by the host's through gaps and resets."""
        due_ns = tick.due_ns if isinstance(tick, Gap) else tick.arrived_ns
        time_s = self._time_s + (due_ns - (self._due_ns or due_ns)) / 1e9
        if isinstance(tick, Tick):
            if self._connection != self.exchange.connection:
                self._connection = self.exchange.connection
                self._clock_offset_s = time_s - tick.time_s
            time_s = tick.time_s + self._clock_offset_s
        self._time_s, self._due_ns = max(self._time_s, time_s), due_ns

    def _take(self, tick: Tick, applied: tuple[float, ...]) -> str | None:
        """Work out where the trial stands. Returns a fault, if it sees one."""
        before, self._values = self._values, self._values_at(tick)
        # The limits are judged by what was measured.
        pairs = zip(tick.values, self._limits, strict=True)
        worst = max([abs(value) / limit for value, limit in pairs])
        if self._phase is Phase.RUNNING:
            effort_s = max(map(abs, applied)) * self.spec.period_s
            self._unanswered_s = self._unanswered_s + effort_s if before == self._values else 0.0
            if worst >= 1:
                self._phase, self._wants_trial, self._inside_since_s = Phase.FELL, False, math.inf
            elif self._unanswered_s > self._stuck_s:
                return DeviceEvent.STUCK(effort_s=self._stuck_s)
            return None
        is_inside = self._wants_trial and worst < self._settings.start_share
        self._inside_since_s = min(self._inside_since_s, self._time_s) if is_inside else math.inf
        settled_s = self._time_s - self._inside_since_s + TIME_TOLERANCE_S
        self._phase = Phase.RUNNING if settled_s >= self._settings.settle_s else Phase.RESETTING
        return None

    def _values_at(self, tick: Tick) -> tuple[float, ...]:
        if not tick.shift:
            return tick.values
        return tuple(
            math.remainder(tick.value(index, math.tau), math.tau)
            if channel.wraps
            else tick.value(index)
            for index, channel in enumerate(self.spec.channels)
        )

    def _prompt(self) -> str | None:
        if self._phase is Phase.RUNNING or not (self._wants_trial and self._values):
            return None
        for channel, value, limit in zip(
            self.spec.channels, self._values, self._limits, strict=True
        ):
            if abs(value) >= (bound := self._settings.start_share * limit):
                unit = f" {channel.unit}".rstrip()
                return DeviceEvent.OUTSIDE(channel=channel.name, bound=bound, unit=unit)
        return None
