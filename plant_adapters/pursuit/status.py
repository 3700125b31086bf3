"""Tells others how the link is doing: on the status topic, and in the log."""

import asyncio
import json
import math
import time
from collections.abc import Callable, Mapping
from typing import NoReturn

from plant_adapters.events import Event
from plant_adapters.pursuit.delivery import Delivery
from plant_adapters.pursuit.events import GameEvent
from plant_adapters.pursuit.messages import Drop

STATUS_PERIOD_S = 1.0
FIRST_SILENCE_S, LONGEST_SILENCE_S = 5.0, 600.0
LAST_WILL = json.dumps({"online": False}).encode()


class Status:
    def __init__(
        self, dropped: Mapping[Drop, int], delivery: Delivery, publish: Callable[[bytes], None]
    ) -> None:
        self.states = 0
        self._dropped, self._delivery, self._publish = dropped, delivery, publish
        self._logged = self._troubles()
        self._logged_s, self._silence_s = -math.inf, FIRST_SILENCE_S

    async def keep_reporting(self) -> NoReturn:
        while True:
            await asyncio.sleep(STATUS_PERIOD_S)
            self.publish()
            if time.monotonic() - self._logged_s >= self._silence_s:
                self.log_changes()

    def publish(self, online: bool = True) -> None:
        status = {
            "online": online,
            "states": self.states,
            "unapplied_actions": self._delivery.unapplied,
            "dropped": self._dropped,
        }
        self._publish(json.dumps(status).encode())

    def log_changes(self) -> None:
        """Often at first, then rarely enough for a month's log."""
        if (troubles := self._troubles()) != self._logged:
            troubles.emit()
            self._logged, self._logged_s = troubles, time.monotonic()
            self._silence_s = min(2 * self._silence_s, LONGEST_SILENCE_S)

    def _troubles(self) -> Event:
        dropped = ", ".join(f"{count} {why}" for why, count in self._dropped.items() if count)
        return GameEvent.LOSSES(dropped=dropped or "none", unapplied=self._delivery.unapplied)
