"""The paper's cart-pole as a plant, simulated in this process."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from plant_adapters.cart.channels import START_SPREAD, cartpole_channels
from plant_adapters.clock import clock_for
from plant_adapters.linear_model import LinearModel
from plant_adapters.protocol import Action, Phase, PlantContext, PlantSpec, Sample, Vector
from plant_adapters.settings import Settings
from plant_adapters.simulated.changes import Change, in_order
from sim.cartpole import CartPole, State

NUDGE = 1e-6


class Mechanics(Settings):
    motor_sign: Literal[1, -1] = 1
    """Which way a positive command pushes."""
    max_force_n: float = Field(10.0, gt=0, le=1000)
    """The force of a full command."""
    cart_mass_kg: float = Field(CartPole.cart_mass_kg, ge=0.01, le=1000)
    """The cart alone."""
    pole_mass_kg: float = Field(CartPole.pole_mass_kg, ge=0, le=1000)
    """The pole alone."""
    pole_half_length_m: float = Field(CartPole.pole_half_length_m, ge=0.01, le=100)
    """From the pivot to the pole's centre."""


class MechanicsChange(Mechanics, Change):
    pass


class CartPoleSettings(Mechanics):
    force: Literal["bang-bang", "continuous"] = "bang-bang"
    """Full force one way or the other, as in the paper, or any force in between."""
    half_track_m: float = Field(2.4, ge=0.1, le=1000)
    """From the centre of the track to where a trial fails."""
    delay_s: float = Field(0.0, ge=0, le=0.5)
    """From a command to its force, rounded to whole ticks."""
    changes: Annotated[list[MechanicsChange], AfterValidator(in_order)] = Field(
        default_factory=list
    )
    """Changes in mid-run, in order, such as [{ at_s = 90, pole_half_length_m = 1.0 }]."""

    @model_validator(mode="before")
    @classmethod
    def _carry_changes_forward(cls, table: Any) -> Any:
        """Each change lists only what differs from the one before. Bad ones fail later."""
        changes = table.get("changes")
        if not (isinstance(changes, list) and all(isinstance(part, dict) for part in changes)):
            return table
        current, filled = table, []
        for change in changes:
            kept = {key: current[key] for key in Mechanics.model_fields if key in current}
            filled.append(current := kept | change)
        return table | {"changes": filled}


class PaperCartPole:
    """Equations 7 to 10 of Liu and Zhang. A reset takes one tick."""

    kickable_rates: ClassVar[tuple[str, ...]] = ("x_dot", "theta_dot")

    def __init__(self, settings: CartPoleSettings, context: PlantContext) -> None:
        self._bang_bang = settings.force == "bang-bang"
        self.spec = PlantSpec(
            name="paper" if self._bang_bang else "paper-continuous",
            period_s=context.period_s,
            channels=cartpole_channels(settings.half_track_m, top_speed_m_s=1.5),
            actions=(Action("force", bang_bang=self._bang_bang),),
            history_s=0.04,
            swings_up=context.swings_up,
        )
        self._x_limit_m, _, self._angle_limit_rad, _ = self.spec.trial_limits
        self._become(settings)
        self._changes = deque(settings.changes)
        self._delay_ticks = round(settings.delay_s / context.period_s)
        self._on_the_way: deque[float] = deque()
        self._clock = clock_for(context)
        self._rng = context.rng
        self._state = State(0.0, 0.0, 0.0, 0.0)
        self._effort = 0.0
        self._running = False
        self._reset_wanted = True

    def linear_model(self) -> LinearModel:
        """By nudging the physics, about upright."""
        nudges = NUDGE * np.eye(5)
        force_n = self._full_force_n
        moved = [self._physics.step(State(*row[:4]), row[4] * force_n, 1.0) for row in nudges]
        slopes = (np.array(moved) - nudges[:, :4]).T / NUDGE
        return LinearModel(slopes[:, :4], slopes[:, 4], self._delay_ticks * self.spec.period_s)

    def kick(self, by: Mapping[str, float]) -> None:
        kicked = {name: getattr(self._state, name) + size for name, size in by.items()}
        self._state = self._state._replace(**kicked)

    async def open(self) -> None:
        pass

    async def next_sample(self) -> Sample:
        time_s, due_ns, missed = await self._clock.approach()
        while self._changes and self._changes[0].at_s < time_s:
            self._become(self._changes.popleft())
        if self._running:
            phase = self._advance(missed)
        else:
            self._effort = 0.0
            phase = self._stand_up() if self._reset_wanted else Phase.RESETTING
        self._running = phase is Phase.RUNNING
        x, x_dot, theta, theta_dot = self._state
        state = np.array([x, x_dot, math.remainder(theta, math.tau), theta_dot])
        sample = Sample(time_s, due_ns, state, phase, np.array([self._effort]), missed=missed)
        self._clock.hold_until(due_ns)
        return sample

    def drive(self, action: Vector) -> None:
        effort = action.item()
        self._effort = (1.0 if effort >= 0 else -1.0) if self._bang_bang else effort

    def reset_action(self) -> Vector:
        self._reset_wanted = True
        return np.zeros(1)

    def safe_stop(self) -> None:
        self._running = self._reset_wanted = False

    async def close(self) -> None:
        self.safe_stop()

    def _become(self, mechanics: Mechanics) -> None:
        self._full_force_n = mechanics.motor_sign * mechanics.max_force_n
        self._physics = CartPole(
            mechanics.cart_mass_kg, mechanics.pole_mass_kg, mechanics.pole_half_length_m
        )

    def _stand_up(self) -> Phase:
        self._on_the_way = deque([0.0] * self._delay_ticks)
        self._state = State(*self._rng.uniform(-START_SPREAD, START_SPREAD, 4).tolist())
        if self.spec.swings_up:
            self._state = self._state._replace(theta=self._state.theta + math.pi)
        self._reset_wanted = False
        return Phase.RUNNING

    def _advance(self, missed: int) -> Phase:
        """Like a real plant, it moves on through missed ticks under the last command."""
        for _ in range(1 + missed):
            self._on_the_way.append(self._effort)
            force_n = self._on_the_way.popleft() * self._full_force_n
            self._state = state = self._physics.step(self._state, force_n, self.spec.period_s)
            if abs(state.x) >= self._x_limit_m or abs(state.theta) >= self._angle_limit_rad:
                return Phase.FELL
        return Phase.RUNNING
