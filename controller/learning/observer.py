"""The observer: it turns samples into the state that a learner works on."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from controller.learning.policy import Layer, Policy
from controller.learning.protocol import Matrix
from controller.learning.stateful import Stateful
from plant_adapters.protocol import PlantSpec, Sample, Vector

# At higher rates a slot averages over this long, so the state does not grow with the rate.
SHORTEST_SLOT_S = 0.02
# It lets the critic and the actor allow for a sensor's offset or a tilted track.
CONSTANT = 0.1


def inputs_of(spec: PlantSpec, history_s: float, filters: int) -> int:
    """The length of z, with a chain of this many filters."""
    slots = math.ceil(history_s / max(spec.period_s, SHORTEST_SLOT_S) - 1e-9)
    filtered = (len(spec.channels) + len(spec.actions)) * (1 + filters)
    return filtered + len(spec.actions) * slots + (not spec.reports_cost)


class StateObserver(Stateful):
    """Tracks the state s, and the step z = [u, s] that led to it, as s′ = carry·z + sense·(y′ − y).

    s is [y, filtered y, filtered u, past actions, a constant], where y is the scaled channels. Past
    actions stand in for delay and lag. A plant that reports its cost gets no constant.

    The filters are for channels that are not a full state. Any linear observer with their poles is
    a weighted sum of their outputs, so the actor's gains on them make the observer that it needs.
    """

    STATE = ("state", "step", "started")

    def __init__(
        self,
        spec: PlantSpec,
        history_s: float,
        filter_ticks: Sequence[float] = (),
        oversampling: int = 1,
    ) -> None:
        """`filter_ticks` has the time constant of each first-order filter in the chain, before it
        is multiplied by `oversampling`.
        """
        self.sensors, self.actions = sensors, actions = len(spec.channels), len(spec.actions)
        order = len(filter_ticks)
        self.filtered_sensors = slice(sensors, sensors * (1 + order))
        filters_end = self.filtered_sensors.stop + actions * order
        self.size = inputs_of(spec, history_s, order) - actions
        self.past_actions = slice(filters_end, self.size - (not spec.reports_cost))
        self._per_scale = 1 / spec.scales

        # Each of these rows picks one entry out of z.
        action, state = np.split(np.eye(actions + self.size), [actions])
        y, of_y, of_u, past, constant = np.split(
            state, [sensors, self.filtered_sensors.stop, filters_end, self.past_actions.stop]
        )
        shares = [-math.expm1(-1 / (ticks * oversampling)) for ticks in filter_ticks]
        slot_share = max(
            min(1.0, spec.period_s / SHORTEST_SLOT_S), 1 / oversampling if order else 0
        )
        sources = np.vstack((action, past))[: len(past)]
        self.carry: Matrix = np.vstack(
            (
                y,
                *_filter_chain(of_y, shares, 0 * y),
                *_filter_chain(of_u, shares, action * sum(shares[:1])),
                (1 - slot_share) * past + slot_share * sources,
                constant,
            )
        )
        """Maps z to the next state, were the sensors to stand still."""
        self.sense: Matrix = np.zeros((self.size, sensors))
        self.sense[: self.filtered_sensors.stop] = np.tile(np.eye(sensors), (1 + order, 1))
        self.coast: Matrix = self.carry
        """Maps z to the next state, were each channel to keep the rate that the filters show."""
        if order:
            self.coast = self.carry + shares[0] * self.sense @ of_y[:sensors]
        self.jerk: Matrix = action[: len(past)] - past[:actions]
        """Maps z to the action's change from the one before, if that is in the state."""

        self.start = np.zeros(self.size)
        self.start[self.past_actions.stop :] = CONSTANT
        self.state = self.start.copy()
        self.step = np.zeros(actions + self.size)
        self.started = False
        self._has_filters, self._has_filtered = order > 0, False

    @property
    def sensed(self) -> tuple[Vector, Vector]:
        """The scaled sensors before the step and after it."""
        return self.step[self.actions : self.actions + self.sensors], self.state[: self.sensors]

    def start_trial(self) -> None:
        self.started = False

    def observe(self, sample: Sample) -> None:
        """A trial's first sample is taken to be at rest."""
        if self.started:
            self.step = np.concatenate((sample.applied, self.state))
        else:
            self.step = np.concatenate((np.zeros_like(sample.applied), self.start))
        self.state, sensed = self.carry.dot(self.step), sample.state * self._per_scale
        self._has_filtered = self._has_filters and self.started
        if self._has_filtered:
            self.state += self.sense.dot(sensed - self.state[: self.sensors])
        self.state[: self.sensors] = sensed
        self.started = True

    def disregard(self, instead: Vector) -> None:
        """From the next sample on, the filters are as if the last had read `instead`, scaled."""
        rows = self.filtered_sensors
        error = self.sense[rows].dot(self.state[: self.sensors] - instead)
        decay = self.carry[rows, self.actions :][:, rows]
        self.state[rows] += np.linalg.solve(decay, error)
        if self._has_filtered:  # A trial's first sample leaves them at rest.
            self.state[rows] -= error

    def policy(self, gains: Matrix) -> Policy:
        """This observer, followed by u = gains·s."""
        carry, sense, first = self._in_plant_units
        return Policy(self.start, carry, sense, (Layer(gains),), first)

    @cached_property
    def _in_plant_units(self) -> tuple[Matrix, Matrix, Matrix | None]:
        carry = self.carry - self.sense @ self.carry[: self.sensors]
        first = np.eye(self.size, self.sensors) * self._per_scale if self._has_filters else None
        return carry, self.sense * self._per_scale, first


def _filter_chain(outputs: Matrix, shares: Sequence[float], rise: Matrix) -> list[Matrix]:
    """Rows that give each filter's next output. `rise` is the change in the first one's input.

    Each is a high-pass of the one before: h′ = (1 − share)·h + the change in its input.
    """
    rows, width = [], len(rise)
    for index, share in enumerate(shares):
        output = outputs[index * width : (index + 1) * width]
        rows.append((1 - share) * output + rise)
        rise = rows[-1] - output
    return rows
