"""Turns the states on a broker into samples and trials."""

import time
from collections.abc import Mapping

import numpy as np

from plant_adapters.errors import AdhdpError
from plant_adapters.events import Event
from plant_adapters.networked import OtherPeriodError
from plant_adapters.protocol import Phase, PlantContext, Sample, Vector
from plant_adapters.pursuit.delivery import Delivery
from plant_adapters.pursuit.embedded import Embedded
from plant_adapters.pursuit.events import GameEvent
from plant_adapters.pursuit.link import Link
from plant_adapters.pursuit.messages import describe_unusable
from plant_adapters.pursuit.sequence import Arrival
from plant_adapters.pursuit.settings import MqttSettings
from plant_adapters.pursuit.spec import pursuit_spec
from sim.pursuit import relative

SHORTEST_WAIT_S, WAIT_PERIODS = 0.25, 2
EMBEDDED_START_S = 60.0
# So few states may be left over from another game, and do not settle the time step.
MOST_STRAYS = 2


class MqttPursuit:
    """A trial is an episode, or as much of one as is seen. Nothing here is a fall or a fault.

    While no state comes, the last one is repeated as disturbed, so that the loop stays alive.
    That takes no plant time, and the next state still makes a training pair with the last,
    until the wait outlasts `patience_s`. Then the trial ends, and plant time follows the clock.
    """

    _link: Link

    def __init__(self, settings: MqttSettings, context: PlantContext) -> None:
        self.spec = pursuit_spec(context.period_s)
        self.broadcasts = settings.publish_telemetry
        self._settings = settings
        # Either way, what is wrong with the settings shows now, before the run stores anything.
        self._broker = (
            Embedded(settings, context.period_s, seed=int(context.rng.integers(2**31)))
            if settings.is_embedded
            else settings.endpoint()
        )
        self._wait_s = max(SHORTEST_WAIT_S, WAIT_PERIODS * context.period_s)
        self._state: Vector = np.zeros(len(self.spec.channels))
        self._no_action: Vector = np.zeros(len(self.spec.actions))
        self._sent: list[float] | None = None
        self._held: Arrival | None = None
        self._delivery = Delivery(settings.patience_s / context.period_s)
        self._problem: str | None = None
        self._steps, self._absent_s = 0, 0.0
        self._counted_until_s = 0.0
        self._has_begun = self._is_absent = self._in_trial = False
        self._is_ready = True

    async def open(self) -> None:
        broker = self._broker
        endpoint = broker.start() if isinstance(broker, Embedded) else broker
        self._link = Link(self._settings, endpoint, self.spec.period_s, self._delivery)
        self._counted_until_s = time.monotonic()

    async def next_sample(self) -> Sample:
        arrival = self._held or await self._link.next_arrival(self._wait_s)
        self._held = None
        if arrival is None:
            self._check_period()
            return self._sample_of_silence()
        steps = arrival.steps
        # A leap that no short outage explains must not carry plant time with it.
        if steps and (self._is_absent or steps * self.spec.period_s > self._settings.patience_s):
            steps = None
        if steps is None and self._in_trial:
            # The end of the last episode went unseen, and its trial must end first.
            self._held = arrival
            return self._repeat(Phase.ENDED)
        return self._sample_of(arrival, steps)

    def drive(self, action: Vector) -> None:
        if self._in_trial and self._link.answer(action):
            self._sent = action.tolist()

    def reset_action(self) -> Vector:
        self._is_ready = True
        return self._no_action

    def safe_stop(self) -> None:
        """With no actions, the players coast."""
        self._is_ready = self._in_trial = False
        self._link.withdraw_answer()

    def broadcast(self, record: Mapping[str, object]) -> None:
        self._link.publish_telemetry(record)

    async def close(self) -> None:
        try:
            await self._link.close()
        finally:
            if isinstance(self._broker, Embedded):
                self._broker.stop()

    def _check_period(self) -> None:
        """Another time step is believed only once it has lasted, with none of ours between."""
        if (other := self._link.other_period) is None:
            return
        if self._link.status.states > MOST_STRAYS:
            if other.lasted_s >= self._settings.patience_s:
                raise AdhdpError(
                    f"The simulator's time step changed from {self.spec.period_s:g} s to "
                    f"{other.dt_s:g} s, and weights hold for one time step only. Run again, to "
                    "learn at the new one."
                )
        # Starting over would undo an `adhdp stop`.
        elif other.lasted_s >= SHORTEST_WAIT_S and self._is_ready:
            raise OtherPeriodError(other.dt_s, self.spec.period_s)

    def _find_problem(self) -> Event | None:
        link, topic = self._link, self._settings.topic
        if self._delivery.has_failed:
            return GameEvent.ACTIONS_LOST(topic=topic("action"))
        if link.unusable is not None and (self._is_absent or not self._has_begun):
            example = describe_unusable(link.unusable)
            return GameEvent.STATES_UNUSABLE(topic=topic("state"), example=example)
        if self._is_absent and not self._has_begun:
            return GameEvent.NO_STATE(cause=link.waiting_for)
        return None

    def _review_problem(self) -> str | None:
        problem = self._find_problem()
        if problem != self._problem:
            (problem or GameEvent.GETTING_THROUGH()).emit()
        self._problem = problem
        return problem

    def _sample_of(self, arrival: Arrival, steps: int | None) -> Sample:
        state = arrival.state
        if self._is_absent:
            GameEvent.STATES_ARRIVING.emit()
        if self._has_begun:
            self._steps += steps or 1
        if steps == 1 and self._sent and state.u:
            self._delivery.compare(self._sent, state.u)
        self._has_begun, self._is_absent, self._sent = True, False, None
        self._counted_until_s = time.monotonic()
        self._state = relative(np.array(state.x))

        if state.done:
            phase = Phase.ENDED if self._in_trial else Phase.RESETTING
        else:
            phase = Phase.RUNNING if self._is_ready else Phase.RESETTING
        return Sample(
            self._time_s(),
            self._link.arrived_ns,
            self._state,
            self._enter(phase),
            applied=self._no_action if state.u is None else np.array(state.u),
            cost=state.cost or 0.0,
            missed=(steps or 1) - 1,
            disturbed=arrival.is_doubtful or steps is None or self._delivery.has_failed,
            problem=self._review_problem(),
        )

    def _sample_of_silence(self) -> Sample:
        patience_s, prompt = self._settings.patience_s, self._link.waiting_for
        if isinstance(self._broker, Embedded):
            self._broker.check()
            if not self._has_begun:
                patience_s, prompt = EMBEDDED_START_S, GameEvent.STARTING()
        now_s = time.monotonic()
        if not self._is_absent and now_s - self._counted_until_s >= patience_s:
            self._is_absent = True
            if not self._find_problem():
                prompt.emit()
        if self._is_absent:
            self._absent_s += now_s - self._counted_until_s
            self._counted_until_s = now_s
        if not self._in_trial:
            return self._repeat(Phase.RESETTING, prompt)
        return self._repeat(Phase.ENDED if self._is_absent else Phase.RUNNING, prompt)

    def _repeat(self, phase: Phase, prompt: str | None = None) -> Sample:
        return Sample(
            self._time_s(),
            time.monotonic_ns(),
            self._state,
            self._enter(phase),
            self._no_action,
            cost=0.0,
            disturbed=True,
            prompt=prompt,
            problem=self._review_problem(),
            state_is_known=self._has_begun,
        )

    def _enter(self, phase: Phase) -> Phase:
        self._in_trial = phase is Phase.RUNNING
        if phase is Phase.ENDED:
            self._is_ready = False
        return phase

    def _time_s(self) -> float:
        return self._steps * self.spec.period_s + self._absent_s
