"""The learner `hdp-swing`: a model, a critic backed up through it, and plans through both."""

import sys
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from controller.learning.policy import Policy
from controller.learning.protocol import Appraisal, Arrays, LearnerKind
from controller.learning.stateful import Stateful
from controller.learning.swing.balancer import Balancer, memory_of
from controller.learning.swing.caution import Caution
from controller.learning.swing.coordinates import Coordinates
from controller.learning.swing.critic import Critic
from controller.learning.swing.fit import ModelFit
from controller.learning.swing.gauge import ErrorGauge
from controller.learning.swing.model import Model
from controller.learning.swing.planner import Planner
from controller.learning.swing.regression import Regression
from controller.learning.swing.tracker import Tracker
from controller.learning.tracking.protocol import Aim, Feedback
from plant_adapters.protocol import PlantSpec, Sample, Vector
from plant_adapters.settings import Settings

# The actor takes over below the first cost to go, and gives up above the second.
CATCH_VALUE, DROP_VALUE = 1.5, 12.0
# It also gives up if the base is on its way past this share of its limit, within this much of the
# pole's own swing. Losing the pole is the lesser harm.
LAST_SHARE, LAST_AHEAD_RAD = 0.92, 0.8


class SwingSettings(Settings):
    """It has none: one set of constants serves every plant."""


class HdpSwing(Stateful):
    STATE = (
        *("_fit", "_critic", "_tracker", "_planner", "_caution"),
        *("is_balancing", "_costs", "_last_memory"),
    )

    def __init__(self, settings: SwingSettings, spec: PlantSpec, rng: np.random.Generator) -> None:
        self._coordinates, self._spec = Coordinates(spec), spec
        self._planner = Planner(self._coordinates, rng)
        self._reference = np.zeros(2 * self._coordinates.size)
        self._forget()

    def _forget(self) -> None:
        coordinates, period_s = self._coordinates, self._spec.period_s
        largest_effort = self._spec.actions[0].limit
        self._fit = ModelFit(coordinates, period_s)
        self._model = Model(coordinates.size)
        self._critic = Critic(coordinates.size, coordinates.tick, largest_effort)
        self._tracker = Tracker(coordinates, self._fit.past_ticks, period_s)
        self._caution = Caution(period_s, largest_effort, coordinates.base_limit)
        self.start_trial()

    @property
    def is_nearing_limit(self) -> bool:
        """Whether the base will pass its limit unless it is turned back now."""
        if self._coordinates.size == 1:
            return False
        _, position, _, speed = self._tracker.state.tolist()
        soon = position + LAST_AHEAD_RAD * speed / self._critic.omega
        return bool(abs(soon) > LAST_SHARE * self._coordinates.base_limit)

    @property
    def cost_to_go(self) -> float:
        """As of the last `act`."""
        return self._costs.item(0, 1)

    def start_trial(self) -> None:
        self._tracker.restart()
        self._planner.restart()
        self.is_balancing = False
        self._last_memory = memory_of(self._tracker)
        self._costs = np.zeros((2, 2))
        """The utility and the cost to go, for this tick and for the one before."""

    def observe(self, sample: Sample) -> None:
        tracker, positions = self._tracker, self._coordinates.read(sample.state)
        self._last_memory, self._costs[1] = memory_of(tracker), self._costs[0]
        tracker.update(positions, sample.applied.item(), 1 + sample.missed, self._model)
        if sample.disturbed:
            tracker.sound_samples = 0

    def act(self, explore: bool) -> Vector:
        if self._caution.is_probing:
            return np.array([self._caution.probe() if explore else 0.0])
        critic, model = self._critic, self._model
        state, (rest, rest_effort) = (
            self._tracker.ahead(model),
            critic.rest(model, self._tracker.bias),
        )
        target = rest + self._reference
        offset, was_balancing = state - target, self.is_balancing
        value = float(offset.dot(critic.value).dot(offset))
        is_caught = value < (DROP_VALUE if was_balancing else CATCH_VALUE)
        self.is_balancing = is_caught and not self.is_nearing_limit
        if self.is_balancing:
            utility = critic.utility.dot(np.concatenate((offset, [critic.gains.dot(offset)])) ** 2)
            self._costs[0] = utility, value
            return np.array([rest_effort + critic.gains.dot(state - rest)])
        if was_balancing:
            self._planner.restart()
        effort, *self._costs[0] = self._planner.improve(
            model, critic, state, target, self._caution.cap
        )
        return np.array([effort])

    def appraise(self) -> Appraisal:
        (_, later), (utility, earlier) = self._costs.tolist()
        return Appraisal(utility, earlier, utility + later - earlier)

    def learn(self) -> None:
        tracker = self._tracker
        if tracker.sound_samples < 3:  # A second difference takes three.
            return
        self._fit.update(tracker, self._model)
        self._fit.write_to(self._model)
        self._critic.back_up(self._model)
        if self._caution.is_over:
            return
        step = tracker.changes.item(0, 1) if self._coordinates.size > 1 else 0.0
        self._caution.relax(step, *self._fit.motor_gain(tracker.state.item(0)))
        # The motor may have no power. When it comes, it must not meet a full effort.
        if self._caution.has_found_nothing:
            self._forget()

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._fit.write_to(self._model)

    def constants(self) -> dict[str, Any]:
        """Each stands in the module that uses it."""
        return {
            f"{part.__module__.rpartition('.')[2]}.{name.lower()}": np.array(value).tolist()
            for part in (
                HdpSwing,
                Caution,
                Critic,
                ErrorGauge,
                ModelFit,
                Planner,
                Regression,
                Tracker,
            )
            for name, value in vars(sys.modules[part.__module__]).items()
            if name.isupper() and isinstance(value, int | float | np.ndarray)
        }

    def policy(self) -> Policy:
        return self._balancer().policy()

    def feedback(self) -> Feedback | None:
        return self._balancer().feedback() if self.is_balancing else None

    def last_step(self) -> tuple[Vector, Vector] | None:
        if not self.is_balancing:
            return None
        return np.append(self._tracker.efforts[0], self._last_memory), memory_of(self._tracker)

    def aim(self, aim: Aim | None) -> None:
        n = self._coordinates.size
        self._reference[:n] = self._coordinates.read(aim.reference) if aim else 0.0

    def retune(self, settings: Any, goals: Collection[str]) -> Iterator[None]:
        """Its cost is fixed."""
        return iter(())

    def _balancer(self) -> Balancer:
        return Balancer(self._coordinates, self._model, self._critic, self._tracker)


KIND = LearnerKind(SwingSettings, HdpSwing, swings_up=True)
