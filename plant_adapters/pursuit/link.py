"""The controller's traffic with the broker: the newest state in, and one answer to each out."""

import asyncio
import time
from collections.abc import Mapping

from pydantic_core import to_json

from plant_adapters.events import Event
from plant_adapters.protocol import Vector
from plant_adapters.pursuit.delivery import Delivery
from plant_adapters.pursuit.events import GameEvent
from plant_adapters.pursuit.messages import (
    LONGEST_STATE_BYTES,
    Drop,
    State,
    action_message,
    parse_state,
)
from plant_adapters.pursuit.sequence import Arrival, OtherPeriod, Sequence
from plant_adapters.pursuit.settings import GameAccess
from plant_adapters.pursuit.status import LAST_WILL, Status
from plant_adapters.transport.alarm import Alarm
from plant_adapters.transport.giving_way import give_way
from plant_adapters.transport.mqtt.access import Endpoint
from plant_adapters.transport.mqtt.client import Client, Will

TOPICS = ("state", "action", "status", "telemetry")
# A duplicate that comes this much later is a lockstep simulator asking again.
ASKED_AGAIN_NS = 400_000_000


class Link:
    def __init__(
        self, access: GameAccess, endpoint: Endpoint, period_s: float, delivery: Delivery
    ) -> None:
        """It starts to connect at once, in the background."""
        self._sequence, self._delivery = Sequence(period_s), delivery
        self.status = Status(self._sequence.dropped, delivery, self._publish_status)
        self.unusable: bytes | None = None
        """The first message since the last sound state that was none."""
        self.arrived_ns = 0
        """When the newest state came."""
        self._topics = {name: access.topic(name) for name in TOPICS}
        self._taken: State | None = None
        self._answer: bytes | None = None
        self._is_asked_again = False
        self._alarm = Alarm()
        will = Will(self._topics["status"], LAST_WILL, retain=True)
        self._client = Client(endpoint, self._receive, will)
        listening = self._client.keep_up([self._topics["state"]], self._on_connect)
        self._tasks = [
            asyncio.create_task(job) for job in (listening, self.status.keep_reporting())
        ]

    @property
    def other_period(self) -> OtherPeriod | None:
        return self._sequence.other_period

    @property
    def waiting_for(self) -> Event:
        broker = str(self._client.endpoint)
        if problem := self._client.problem:
            return GameEvent.WAITING_FOR_BROKER(broker=broker, problem=problem)
        return GameEvent.WAITING_FOR_STATES(broker=broker, topic=self._topics["state"])

    async def next_arrival(self, timeout_s: float) -> Arrival | None:
        wait_ns = 0 if self._sequence.has_news else round(timeout_s * 1e9)
        await self._alarm.wait_until(time.monotonic_ns() + wait_ns, self._client)

        arrival = self._sequence.take()
        if arrival is None:
            for task in filter(asyncio.Task.done, self._tasks):
                task.result()  # Raises the broker's refusal.
            if self._taken and self._is_asked_again:
                arrival = Arrival(self._taken, steps=None, is_doubtful=True)
        self._is_asked_again = False
        if arrival:
            self._taken, self._answer = arrival.state, None
        return arrival

    def answer(self, action: Vector) -> bool:
        """Returns False, and sends nothing, if the state already has its answer."""
        if self._taken is None or self._answer is not None:
            return False
        self._answer = action_message(self._taken, action)
        self._client.send(self._topics["action"], self._answer)
        give_way(self._client.HAND_OVER_S, self._taken.dt)
        return True

    def withdraw_answer(self) -> None:
        self._answer = None

    def publish_telemetry(self, record: Mapping[str, object]) -> None:
        self._client.send(self._topics["telemetry"], to_json(record, inf_nan_mode="null"))

    async def close(self) -> None:
        self.status.publish(online=False)
        self.status.log_changes()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _receive(self, topic: str, payload: bytes, retained: bool) -> None:
        if topic != self._topics["state"]:
            return
        now_ns = time.monotonic_ns()
        state = Drop.RETAINED if retained else parse_state(payload)
        drop = self._sequence.offer(state, now_ns / 1e9)
        if isinstance(state, Drop) and not retained and self.unusable is None:
            self.unusable = payload[: LONGEST_STATE_BYTES + 1]
        if drop is None:
            self.status.states += 1
            self.unusable = None
            self._delivery.count_state()
        elif drop is not Drop.DUPLICATE or now_ns - self.arrived_ns < ASKED_AGAIN_NS:
            return
        elif self._answer and not self._sequence.has_news:
            self._client.send(self._topics["action"], self._answer)
            self._delivery.count_repeat()
            self.arrived_ns = now_ns
            return
        else:
            self._is_asked_again = True
        self.arrived_ns = now_ns
        self._alarm.ring()

    def _on_connect(self) -> None:
        self._sequence.doubt()
        self.status.publish()

    def _publish_status(self, payload: bytes) -> None:
        self._client.send(self._topics["status"], payload, retain=True)
