"""The [plant] table of kind "device"."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from plant_adapters.protocol import Action, PlantSpec
from plant_adapters.transport.exchange.settings import Attachment, Patience
from plant_adapters.transport.serial.guardian import lifetime_s
from plant_adapters.transport.wire.settings import ActionSettings, ChannelSettings

# Above this rate a command lasts no shorter, or every hiccup of the host would be a fault.
SHORTEST_LIFETIME_HZ = 40
SILENT_PERIODS, SHORTEST_SILENCE_S = 3, 0.1
HISTORY_PERIODS = 2


class DeviceSettings(Attachment):
    name: str = Field("device", pattern=r"^\w[\w.-]*$", max_length=64)
    """Devices with different names keep different weights."""
    channels: dict[str, ChannelSettings] = Field(min_length=1, max_length=32)
    actions: dict[str, ActionSettings] = Field(min_length=1, max_length=16)
    positions_only: bool = True
    """No channel is a measured rate. Set it to false if the channels are the whole state."""
    history_s: float | None = Field(None, ge=0, le=600, examples=[0.06])
    """How long a command goes on mattering, through delay and lag. Unset: two periods."""
    reset: Literal["wait", "learned"] = "wait"
    """Between trials: stop until it is back inside its limits, or let hdp-swing stand it up."""
    start_share: float = Field(0.7, gt=0, le=1)
    """A trial starts when every channel is within this share of its limit."""
    settle_s: float = Field(0.2, ge=0, le=3600)
    """How long they must have been so."""
    timeout_s: float | None = Field(None, gt=0, le=600, examples=[0.25])
    """No state for this long is a fault. Unset: three periods, and at least 0.1 s."""
    stuck_s: float | None = Field(None, gt=0, examples=[30.0])
    """This long at full effort with no channel changing is a fault. Unset: 250 periods, or 5 s."""

    def sensors(self) -> Mapping[str, ChannelSettings]:
        return self.channels

    def actuators(self) -> Mapping[str, ActionSettings]:
        return self.actions

    def patience(self, period_s: float) -> Patience:
        return Patience(
            command_s=lifetime_s(max(period_s, 1 / SHORTEST_LIFETIME_HZ)),
            state_s=self.timeout_s or max(SILENT_PERIODS * period_s, SHORTEST_SILENCE_S),
        )

    def spec(self, period_s: float, swings_up: bool = False) -> PlantSpec:
        # The state in a reply is from before the command, and so may be a period old.
        usual_history_s = (HISTORY_PERIODS + self.wire.replies) * period_s
        return PlantSpec(
            self.name,
            period_s,
            tuple(channel.channel(name) for name, channel in self.channels.items()),
            tuple(map(Action, self.actions)),
            history_s=usual_history_s if self.history_s is None else self.history_s,
            physical=True,
            arm_refusal=self.arm_refusal,
            positions_only=self.positions_only,
            swings_up=swings_up,
        )
