"""A board in memory, so that simulated rigs go through the same code as real ones."""

from collections.abc import Sequence

from plant_adapters.cart.link import Board, Reading
from plant_adapters.clock import Clock
from sim.rig import Rig
from sim.rig_parameters import RigParameters

# The rig waits out the rest of a longer stall, where a real one would trip its watchdog.
MOST_MISSED_TICKS = 2


class MemoryLink:
    def __init__(
        self,
        rig: Rig,
        clock: Clock,
        period_s: float,
        changes: Sequence[tuple[float, RigParameters]] = (),
        lost_share: float = 0.0,
        jitter_s: float = 0.0,
    ) -> None:
        """`changes` gives times, in order, and the rig's parameters from then on."""
        p = rig.parameters
        known_scale = None if p.has_switches else p.cart_count_m
        self.board = Board("simulated", p.stepper, False, known_scale, not p.has_switches)
        self._lost_share, self._jitter_s = lost_share, jitter_s
        self._rig, self._clock, self._period_s = rig, clock, period_s
        self._changes = list(changes)
        self._armed, self._effort = False, 0.0

    async def open(self) -> None:
        pass

    async def read(self) -> Reading:
        _, due_ns, missed = await self._clock.wait()
        rig = self._rig
        while self._changes and self._changes[0][0] <= rig.time_s:
            rig.parameters = self._changes.pop(0)[1]
        if self._lost_share and rig.random.random() < self._lost_share:
            missed += 1 + (await self._clock.wait()).missed
        rig.advance((1 + min(missed, MOST_MISSED_TICKS)) * self._period_s)
        return Reading(
            rig.time_s + (self._jitter_s and rig.random.uniform(0, self._jitter_s)),
            due_ns,
            rig.position_counts(),
            rig.angle_counts() / rig.parameters.angle_counts_per_turn,
            self._effort,
            self._armed,
            rig.end_switches(),
            skipped=missed,
        )

    def arm(self) -> None:
        self._armed = True

    def drive(self, effort: float) -> None:
        if self._armed:
            self._effort = effort
            self._rig.drive(effort)

    def home(self) -> None:
        raise TypeError("This board has end switches, so the host does the homing.")

    def halt(self) -> None:
        if self._armed:
            self._rig.halt()
        self._armed, self._effort = False, 0.0

    async def close(self) -> None:
        self.halt()
