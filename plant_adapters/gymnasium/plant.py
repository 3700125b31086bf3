"""The plant kind `gymnasium`: an environment, stepped in this process. Its reward is not used."""

import math
import re
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator

from plant_adapters.clock import clock_for
from plant_adapters.errors import InputError, import_with_extra
from plant_adapters.events import ERROR, INFO, WARNING, EventKind
from plant_adapters.networked import OtherPeriodError, is_same_period
from plant_adapters.protocol import Phase, PlantContext, PlantSpec, Sample, Vector
from plant_adapters.settings import Settings

if TYPE_CHECKING:
    from gymnasium import Env

HISTORY_S = 0.04
# Or runs on two threads could each put back the other's stand-in for stdout.
_redirecting = threading.RLock()


class EnvEvent(EventKind, topic="gymnasium"):
    FAILED = ERROR, "{id} failed in {method}. {error}.", "Check the environment and plant.kwargs."
    NOT_CLOSED = WARNING, "The environment failed to close. {error}."
    TRUNCATED = (
        INFO,
        "The environment's time limit ended the trial, which is no fall.",
        "plant.kwargs.max_episode_steps = -1 lifts it.",
    )


class GymnasiumSettings(Settings):
    id: str = Field(min_length=1, max_length=200)
    """Anything that gymnasium.make takes, "module:Env-v0" too."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """More arguments for gymnasium.make. max_episode_steps = -1 lifts the time limit."""
    channels: list[str] | None = Field(None, examples=[["x", "theta", "x_dot", "theta_dot"]])
    """A name for each number of the observation. These four get the cart-pole's utility weights,
    and any other gets 1. Unset: known for CartPole and InvertedPendulum, else obs_0, obs_1..."""
    scale: list[Annotated[float, Field(gt=0)]] | None = Field(None, examples=[[1, 0.2, 1, 2]])
    """A typical largest value of each channel. Unset: known for those two, else the space's
    bound, else 1."""
    goal: list[float] | None = Field(None, examples=[[0, 0, 0, 0]])
    """The observation to hold. Unset: zeros."""
    tolerance: list[Annotated[float, Field(gt=0)]] | None = Field(None, examples=[[1, 0.1, 1, 2]])
    """The RMS distance from the goal, over a second, within which each channel counts as
    balanced. Unset: half its scale, or a quarter where that is the space's bound."""
    limit: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """How far from its goal a channel may go before the trial is a fall, such as { x = 0.27 }."""
    angles: list[str] = Field(default_factory=list)
    """Channels that are angles in radians, and wrap. cos_NAME and sin_NAME become one, NAME."""
    positions_only: bool = False
    """No channel is a velocity, so the learner must estimate the rates."""
    reset: Literal["instant", "learned"] = "instant"
    """A trial starts where the environment's reset leaves it, or after a learned swing-up."""
    action_range: list[float] | None = Field(None, examples=[[-1, 1]])
    """What full effort each way sends to a Box. Unset: its bounds, or ±1 if it has none."""
    delay_ticks: int = Field(0, ge=0, le=100)
    """Ticks by which each action is held back. The learner is not told."""
    use_env_dt: bool = True
    """Take the loop's rate from the environment's `dt` or `tau`, if it has one."""

    @field_validator("action_range")
    @classmethod
    def _is_a_range(cls, ends: list[float] | None) -> list[float] | None:
        if ends is not None and not (len(ends) == 2 and ends[0] < ends[1]):
            raise ValueError("give two numbers, the lower first.")
        return ends

    @property
    def sets_own_period(self) -> bool:
        env = self.make_env()
        try:
            return self.period_s_of(env) is not None
        finally:
            _close(env)

    def period_s_of(self, env: Env[Any, Any]) -> float | None:
        for name in ("dt", "tau") if self.use_env_dt else ():
            step_s = env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None
            if isinstance(step_s, Real) and 0 < float(step_s) < math.inf:
                return float(step_s)
        return None

    def make_env(self) -> Env[Any, Any]:
        make = import_with_extra("gymnasium", "gymnasium").make
        try:
            with _printing_to_stderr():
                # The checker only warns, and what matters here is checked on every step.
                env: Env[Any, Any] = make(self.id, **{"disable_env_checker": True} | self.kwargs)
        except Exception as error:
            raise InputError(
                f"plant.id = {self.id!r} cannot be made. {_describe(error)}. Check plant.id and "
                "plant.kwargs. A module of your own must be installed, or on PYTHONPATH."
            ) from error
        return env


class GymnasiumPlant:
    """`terminated` or a limit is a fall, and `truncated` is not. A reset takes one tick.

    The environment waits for a late tick, so none is ever missed.
    """

    def __init__(self, settings: GymnasiumSettings, context: PlantContext) -> None:
        self._env = env = settings.make_env()
        try:
            self._describe_env(settings, context)
        except InputError:
            _close(env)
            raise
        self._settings, self._rng = settings, context.rng
        self._clock = clock_for(context)
        self._seed: int | None = int(context.rng.integers(2**31))
        self._state = np.zeros(len(self.spec.channels))
        self._command = np.zeros(len(self.spec.actions))
        self._on_the_way: deque[Vector] = deque()
        self._ticks = -1
        self._running = self._has_been_truncated = False
        self._reset_wanted = True

    async def open(self) -> None:
        pass

    async def next_sample(self) -> Sample:
        due_ns = (await self._clock.wait()).due_ns
        self._ticks += 1
        applied = self._command if self._running else np.zeros_like(self._command)
        phase, fault = Phase.RESETTING, None
        try:
            with _printing_to_stderr():
                if self._running:
                    phase = self._step()
                elif self._reset_wanted:
                    phase = self._reset()
        except Exception as error:  # noqa: BLE001 - It is the user's code, and may raise anything.
            method = "step" if self._running else "reset"
            fault = EnvEvent.FAILED(id=self._settings.id, method=method, error=_describe(error))
        self._running = phase is Phase.RUNNING
        time_s = self._ticks * self.spec.period_s
        return Sample(time_s, due_ns, self._state, phase, applied, fault=fault)

    def drive(self, action: Vector) -> None:
        self._command = self._actuator.applied(action)

    def reset_action(self) -> Vector:
        self._reset_wanted = True
        return np.zeros_like(self._command)

    def safe_stop(self) -> None:
        self._running = self._reset_wanted = False

    async def close(self) -> None:
        self.safe_stop()
        _close(self._env)

    def _describe_env(self, settings: GymnasiumSettings, context: PlantContext) -> None:
        # Not at the top, so that a config can be read and printed without the extra.
        from plant_adapters.gymnasium.sensors import Sensors
        from plant_adapters.gymnasium.spaces import actuator

        self._sensors = Sensors(self._env, settings, context.swings_up)
        period_s = context.period_s
        self._actuator = actuator(self._env, settings.action_range)
        own_period_s = settings.period_s_of(self._env) or period_s
        if not is_same_period(own_period_s, period_s):
            raise OtherPeriodError(own_period_s, period_s)
        name = re.sub(r"[^\w.-]", "_", settings.id).lstrip(".-")
        most_steps = self._env.spec.max_episode_steps if self._env.spec else None
        self.spec = PlantSpec(
            *(name, period_s, self._sensors.channels, self._actuator.actions),
            history_s=HISTORY_S,
            time_limit_s=most_steps * period_s if most_steps else None,
            positions_only=settings.positions_only,
            swings_up=context.swings_up,
        )
        self._limits = list(enumerate(self.spec.trial_limits))

    def _reset(self) -> Phase:
        self._reset_wanted = False
        seed, self._seed = self._seed, None
        self._state = self._sensors.read(self._env.reset(seed=seed)[0])
        delay = range(self._settings.delay_ticks)
        self._on_the_way = deque(self._actuator.idle(self._rng) for _ in delay)
        return Phase.RUNNING

    def _step(self) -> Phase:
        self._on_the_way.append(self._command)
        action = self._actuator.encode(self._on_the_way.popleft())
        observation, _, terminated, truncated, _ = self._env.step(action)
        self._state = self._sensors.read(observation)
        if terminated or any(abs(self._state[at]) >= limit for at, limit in self._limits):
            return Phase.FELL
        if truncated and not self._has_been_truncated:
            self._has_been_truncated = True
            EnvEvent.TRUNCATED.emit()
        return Phase.ENDED if truncated else Phase.RUNNING


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """What an environment prints must not end up in --json, or in an export to stdout."""
    with _redirecting, redirect_stdout(sys.stderr):
        yield


def _close(env: Env[Any, Any]) -> None:
    try:
        with _printing_to_stderr():
            env.close()
    except Exception as error:  # noqa: BLE001 - The run is over, and its result must not be lost.
        EnvEvent.NOT_CLOSED.emit(error=_describe(error))


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".rstrip(".: ")
