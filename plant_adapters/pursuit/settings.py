"""The [plant] table of kind "mqtt"."""

import re
from typing import Self

from pydantic import Field, field_validator, model_validator

from plant_adapters.transport.mqtt.access import Access
from sim.pursuit_match import Scenario

EMBEDDED = "embedded"


class GameAccess(Access):
    prefix: str = "pursuit"
    """The topics are PREFIX/state, PREFIX/action and so on."""

    @field_validator("prefix")
    @classmethod
    def _is_a_topic(cls, prefix: str) -> str:
        if not (re.fullmatch(r"[^$+#][^+#]{0,199}", prefix) and prefix.isprintable()):
            raise ValueError('it must be a topic with no wildcards, such as "lab/pursuit".')
        return prefix

    def topic(self, name: str) -> str:
        return f"{self.prefix}/{name}"


class MqttSettings(GameAccess):
    broker: str = EMBEDDED
    """The broker, as HOST:PORT. "embedded" starts one, and the simulator, for a dry run."""
    patience_s: float = Field(default=3.0, ge=0.5, le=3600)
    """With no state for this long, the simulator counts as gone, and the trial ends."""
    publish_telemetry: bool = False
    """Publish every tick on PREFIX/telemetry."""
    simulator: Scenario = Scenario()

    @model_validator(mode="after")
    def _keys_suit_the_broker(self) -> Self:
        if self.is_embedded and (self.username or self.uses_tls):
            raise ValueError("the embedded broker has no login or TLS. Set broker to HOST:PORT.")
        if not self.is_embedded and self.simulator.model_dump() != Scenario().model_dump():
            raise ValueError(
                '[plant.simulator] is only for broker = "embedded". '
                "With another broker, give these as options to `adhdp sim pursuit`."
            )
        return self

    @property
    def is_embedded(self) -> bool:
        return self.broker == EMBEDDED

    @property
    def sets_own_period(self) -> bool:
        return not self.is_embedded
