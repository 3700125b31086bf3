"""The observer: it turns samples into the state that a learner works on."""

import math

import numpy as np

from controller.learning.policy import Layer, Policy
from controller.learning.stateful import Stateful
from plant_adapters.protocol import PlantSpec, Sample, Vector

# At higher rates a slot averages over this long, so the state does not grow with the rate.
SHORTEST_SLOT_S = 0.02
# It lets the critic and the actor allow for a sensor's offset or a tilted track.
CONSTANT = 0.1


class StateObserver(Stateful):
    """Tracks the state s = [sensors, past actions, a constant] and the step z = [action, s] that
    led to it. Past actions stand in for delay and lag. A plant that reports its cost gets no
    constant.
    """

    STATE = ("state", "step", "started")

    def __init__(self, spec: PlantSpec, history_s: float) -> None:
        sensors, actions = len(spec.channels), len(spec.actions)
        slot_s = max(spec.period_s, SHORTEST_SLOT_S)
        past = actions * math.ceil(history_s / slot_s - 1e-9)
        self.size = sensors + past + (not spec.reports_cost)
        self.sensors = sensors
        self._per_scale = 1 / spec.scales

        # Each slot takes in a share of the slot before it, and the first takes in the action.
        share = spec.period_s / slot_s
        sources = [*range(actions), *range(actions + sensors, actions + self.size)]
        self.carry = np.eye(self.size, actions + self.size, k=actions)
        """Maps z to the next state, were the sensors to stand still."""
        for slot in range(past):
            self.carry[sensors + slot] *= 1 - share
            self.carry[sensors + slot, sources[slot]] = share

        picks = np.eye(actions + self.size)
        self.jerk = picks[: min(actions, past)] - picks[actions + sensors :][: min(actions, past)]
        """Maps z to the action's change from the one before, if that is in the state."""

        self.start = np.zeros(self.size)
        self.start[sensors + past :] = CONSTANT
        self.state = self.start.copy()
        self.step = np.zeros(actions + self.size)
        self.started = False

    @property
    def sensed(self) -> tuple[Vector, Vector]:
        """The scaled sensors before the step and after it."""
        return self.step[-self.size :][: self.sensors], self.state[: self.sensors]

    def start_trial(self) -> None:
        self.started = False

    def observe(self, sample: Sample) -> None:
        if self.started:
            self.step = np.concatenate((sample.applied, self.state))
        else:
            self.step = np.concatenate((np.zeros_like(sample.applied), self.start))
        self.state = self.carry.dot(self.step)
        self.state[: self.sensors] = sample.state * self._per_scale
        self.started = True

    def policy(self, gains: Vector) -> Policy:
        """This observer, followed by u = gains·s."""
        carry, sense = self.carry.copy(), np.eye(self.size, self.sensors) * self._per_scale
        carry[: self.sensors] = 0.0
        return Policy(self.start, carry, sense, (Layer(gains),))
