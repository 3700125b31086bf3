"""A lab rig simulated in this process, under the same cart code as a serial one."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, model_validator

from plant_adapters.cart.channels import START_SPREAD
from plant_adapters.cart.events import Request, RigEvent
from plant_adapters.cart.memory_link import MemoryLink
from plant_adapters.cart.moves import Move, brake, hold
from plant_adapters.cart.plant import Cart
from plant_adapters.cart.settings import CartSettings
from plant_adapters.clock import clock_for
from plant_adapters.protocol import PlantContext, Sample
from plant_adapters.simulated.changes import Change, in_order
from sim.hand import Hand
from sim.rig import Rig
from sim.rig_parameters import PRESETS, RigParameters


class RigChange(Change):
    rig: RigParameters


class RigSettings(CartSettings):
    reset: Literal["manual", "swing-up", "learned", "instant"] = "swing-up"  # type: ignore[assignment]
    """Who stands the pole up between trials: a simulated hand, the cart, hdp-swing, or nobody."""
    changes: Annotated[list[RigChange], AfterValidator(in_order)] = Field(default_factory=list)
    """Changes in mid-run, in order, such as [{ at_s = 90, rig = { pole_omega_rad_s = 4.3 } }]."""
    lost_sample_share: float = Field(0.0, ge=0, le=0.5)
    """The share of samples that never reach the controller."""
    clock_jitter_s: float = Field(0.0, ge=0, le=0.005)
    """A sample's time stamp is up to this late, as on a board with no clock of its own."""
    rig: RigParameters

    @model_validator(mode="before")
    @classmethod
    def _fill_in_the_preset(cls, table: Any) -> Any:
        """Each rig table lists only what differs from the one before. Bad ones fail later."""
        current = PRESETS[table["preset"]].model_dump()

        def filled(part: Any) -> Any:
            if not (isinstance(part, dict) and isinstance(part.get("rig", {}), dict)):
                return part
            current.update(part.get("rig", {}))
            return part | {"rig": dict(current)}

        table = filled(table)
        if isinstance(table.get("changes"), list):
            table["changes"] = [filled(change) for change in table["changes"]]
        return table


class SimulatedRig(Cart):
    kickable_rates: ClassVar[tuple[str, ...]] = ("x_dot", "theta_dot")

    def __init__(self, settings: RigSettings, context: PlantContext, name: str) -> None:
        rig = settings.rig
        self.rig = Rig(rig, seed=int(context.rng.integers(2**63)))
        changes = [(change.at_s, change.rig) for change in settings.changes]
        flaws = settings.lost_sample_share, settings.clock_jitter_s
        super().__init__(
            MemoryLink(self.rig, clock_for(context), context.period_s, changes, *flaws),
            settings,
            context,
            name=name,
            track_length_m=rig.switch_distance_m if rig.has_switches else 2 * rig.half_track_m,
            physical=False,
        )
        self._hand = Hand(self.rig)
        if settings.reset == "instant":
            self.resets.stand_by_magic = self._stand_instantly

    async def next_sample(self) -> Sample:
        if self.resets.request is Request.LIFT:
            self._hand.lift()
        else:
            self._hand.let_go()
        self._hand.move()
        hits = self.rig.end_stop_hits
        sample = await super().next_sample()
        if self.rig.end_stop_hits > hits:
            RigEvent.HIT_END_STOP.emit()
        return sample

    def kick(self, by: Mapping[str, float]) -> None:
        self.rig.x_dot += by.get("x_dot", 0.0)
        self.rig.theta_dot += by.get("theta_dot", 0.0)

    def _stand_instantly(self) -> Move[None]:
        rig, estimator = self.rig, self.resets.estimator
        yield from brake(estimator)
        yield from hold(estimator, 0.0, rig.parameters.delay_s)
        start = [rig.random.uniform(-START_SPREAD, START_SPREAD) for _ in range(4)]
        at_rest = [0.0, 0.0, math.pi, 0.0]
        rig.x, rig.x_dot, rig.theta, rig.theta_dot = at_rest if self.spec.swings_up else start
        # The jump is no motion: keep it out of the velocities and the health checks.
        estimator.restart_rates()
        yield 0.0
        estimator.zero.mind_a_gap()
        if self.resets.motion:
            self.resets.motion.overlook_next_reading()
