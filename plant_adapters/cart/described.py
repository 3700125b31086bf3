"""`dialect = "described"`: a cart whose own firmware is spoken to as its config describes."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from plant_adapters.cart.link import Board, Reading, Silence
from plant_adapters.cart.serial.link import SHORTEST_SILENCE_NS, SILENT_PERIODS
from plant_adapters.cart.settings import CartSettings
from plant_adapters.transport.exchange.link import Gap
from plant_adapters.transport.exchange.settings import Attachment, Patience
from plant_adapters.transport.serial.guardian import lifetime_s
from plant_adapters.transport.wire.settings import ActionSettings, Conversion

# A position in millimetres or metres has a fraction. It is taken to be about as fine as an encoder.
COARSEST_COUNT_M, ASSUMED_COUNT_M = 1e-3, 5e-5

Input = Literal["position", "angle", "switch_a", "switch_b", "e_stop"]
POSITION, ANGLE = 0, 1


class EffortSettings(ActionSettings):
    means: Literal["effort", "speed", "acceleration"] = "effort"
    """What the board makes of the number. Calibration tells an effort from a speed by itself."""


class DescribedSettings(CartSettings, Attachment):
    dialect: Literal["described"]
    track_length_m: float = Field(ge=0.1, le=20)
    """With no switches, the travel allowed, about where the cart stands when first armed."""
    metres_per_count: float = Field(gt=0, le=1)
    """The size of one unit of the position: 1 if the board sends metres."""
    counts_per_turn: float = Field(ge=1)
    """Units of the angle in a turn of the pole: 360 if the board sends degrees."""
    channels: dict[Input, Conversion] = Field({})
    """Only for fields with other names, counts that wrap, and switches, where not 0 is pressed."""
    actions: dict[Literal["effort"], EffortSettings] = Field(min_length=1)

    @model_validator(mode="after")
    def _has_both_switches_or_none(self) -> Self:
        if ("switch_a" in self.channels) != ("switch_b" in self.channels):
            raise ValueError("give both of the channels switch_a and switch_b, or neither.")
        return self

    @model_validator(mode="after")
    def _rests_in_the_middle_of_its_range(self) -> Self:
        wire, (first, last) = self.described(), self.actions["effort"].range
        at_middle, at_zero = (
            wire.writer().command([effort])[-len(wire.stop) :]
            for effort in (0.0, (first + last) / (first - last))
        )
        if at_middle != wire.stop == at_zero:
            largest = max(abs(first), abs(last))
            raise ValueError(
                f"the stop sends 0, but no effort would send {(first + last) / 2:g}, the middle of "
                f"plant.actions.effort.range. Write range = [{-largest:g}, {largest:g}]."
            )
        return self

    def sensors(self) -> Mapping[str, Conversion]:
        sensors = {"position": Conversion(), "angle": Conversion()}
        return sensors | {str(name): given for name, given in self.channels.items()}

    def actuators(self) -> Mapping[str, ActionSettings]:
        return {"effort": self.actions["effort"]}

    def patience(self, period_s: float) -> Patience:
        silence_s = max(SILENT_PERIODS * period_s, SHORTEST_SILENCE_NS / 1e9)
        return Patience(command_s=lifetime_s(period_s), state_s=silence_s)


class DescribedLink:
    def __init__(self, settings: DescribedSettings, period_s: float) -> None:
        self.exchange = settings.exchange(period_s)
        unit_m = settings.metres_per_count
        count_m = unit_m if unit_m < COARSEST_COUNT_M else ASSUMED_COUNT_M
        self.board = Board(
            "described board",
            stepper=settings.actions["effort"].means == "acceleration",
            metres_per_count=count_m,
            soft_limits="switch_a" not in settings.channels,
        )
        self._inputs: Sequence[str] = list(settings.sensors())
        self._counts_per_unit, self._counts_per_turn = unit_m / count_m, settings.counts_per_turn
        self._effort = 0.0

    async def open(self) -> None:
        await self.exchange.open()

    async def read(self) -> Reading | Silence:
        exchange = self.exchange
        if isinstance(tick := await exchange.read(), Gap):
            return Silence(tick.due_ns, tick.fault)
        inputs = dict(zip(self._inputs, tick.values, strict=True))
        return Reading(
            tick.time_s,
            tick.arrived_ns,
            round(tick.value(POSITION) * self._counts_per_unit),
            tick.value(ANGLE, self._counts_per_turn) / self._counts_per_turn,
            self._effort if exchange.is_armed else 0.0,
            exchange.is_armed,
            (bool(inputs.get("switch_a")), bool(inputs.get("switch_b"))),
            bool(inputs.get("e_stop")),
            tick.skipped,
            exchange.connection,
            is_uneven=tick.is_uneven,
        )

    def arm(self) -> None:
        self._effort = 0.0
        self.exchange.arm()

    def drive(self, effort: float) -> None:
        self._effort = effort
        self.exchange.drive((effort,))

    def home(self) -> None:
        """A described board never homes itself."""

    def halt(self) -> None:
        self.exchange.halt()

    async def close(self) -> None:
        await self.exchange.close()
