"""A plant's differential equations, and the difference equation that its samples then obey.

Each channel's derivative of some order is linear in the channels, their lower derivatives and the
inputs. The actions are held over a tick, and act after a delay. Time is counted in ticks.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import expm

from controller.learning.protocol import Matrix
from plant_adapters.protocol import Vector


@dataclass(frozen=True)
class Structure:
    """Which terms there are. Signals are numbered: the channels, the actions, and then others."""

    orders: tuple[int, ...]
    """Of each channel's equation."""
    actions: int
    delay_ticks: int = 0
    fits_delay: bool = False
    """The delay is a parameter, of up to a tick more than `delay_ticks`."""
    has_zeros: bool = False
    """The actions also drive the lower derivatives."""
    dead_zones: tuple[int, ...] = ()
    """The actions' signs, which are delayed with them."""
    loads: tuple[int, ...] = ()
    """Dry friction and curvature. Fitting them keeps them out of the linear part."""

    @property
    def signals(self) -> list[int]:
        return [*range(len(self.orders) + self.actions), *self.dead_zones, *self.loads]

    @property
    def lags(self) -> int:
        return max(self.orders) + self.delay_ticks + self.fits_delay

    @cached_property
    def is_free(self) -> NDArray[np.bool_]:
        """Which entries of [A B] are parameters."""
        states = sum(self.orders)
        is_free = np.zeros((states, states + len(self.signals) - len(self.orders)), bool)
        is_free[np.cumsum(self.orders) - 1] = True
        is_free[:, states : states + self.actions] |= self.has_zeros
        return is_free

    def start(self) -> Vector:
        """The parameters of plain integrators. The last is the delay, if that is fitted."""
        delay = [self.delay_ticks + 0.2] * self.fits_delay
        return np.concatenate((np.zeros(int(self.is_free.sum())), delay))

    def taken_from(self, other: Structure, parameters: Vector) -> Vector:
        """The parameters of a structure with the same orders, as far as this one has them."""
        states, theirs, mine = (
            len(self.is_free),
            np.zeros(other.is_free.shape),
            np.zeros(self.is_free.shape),
        )
        theirs[other.is_free] = parameters[: int(other.is_free.sum())]
        _, here, there = np.intersect1d(self.signals, other.signals, return_indices=True)
        shift, channels = states - len(self.orders), len(self.orders)
        mine[:, :states] = theirs[:, :states]
        mine[:, shift + here[channels:]] = theirs[:, shift + there[channels:]]
        delay = parameters[-1] if other.fits_delay else self.start()[-1]
        return np.append(mine[self.is_free], [delay] * self.fits_delay)

    def delay_of(self, parameters: Vector) -> float:
        return float(parameters[-1]) if self.fits_delay else self.delay_ticks

    def bounded(self, parameters: Vector) -> Vector:
        if self.fits_delay:
            return np.append(parameters[:-1], np.clip(parameters[-1], 0, self.delay_ticks + 0.999))
        return parameters

    @property
    def sensed(self) -> list[int]:
        """Where each channel is in the state. Its derivatives follow it."""
        return [0, *accumulate(self.orders[:-1])]

    def equations(self, parameters: Matrix) -> Matrix:
        """For each row of parameters, E[channel, lag, signal], with Σ E·signal(t − lag) = 0."""
        equations, channels = -self.predictors(parameters)[:, self.sensed], len(self.orders)
        equations[:, :, 0, :channels] += np.eye(channels)
        return equations

    def predictors(self, parameters: Matrix) -> Matrix:
        """Likewise P[state, lag, signal], which gives the state from the signals before it.

        The rows of parameters must lie close together.
        """
        channels, signals, batch = len(self.orders), len(self.signals), len(parameters)
        states, depth = sum(self.orders), max(self.orders)
        transition, drives = self._discretised(parameters)
        width = (self.lags + 1) * signals
        # Each is linear in the state `depth` ticks ago, and then in the signals at every lag.
        state = np.tile(np.eye(states, states + width), (batch, 1, 1))
        readings = np.eye(width, states + width, k=states).reshape(self.lags + 1, signals, -1)
        known = []
        for lag in range(depth, 0, -1):
            errors = readings[lag, :channels] - state[:, self.sensed]
            known.append(errors[:, np.array(self.orders) >= lag])
            state = transition @ state
            for later, drive in drives:
                state += drive @ readings[lag + later, channels:]
        past = np.concatenate(known, axis=1)
        first_state = np.linalg.solve(past[..., :states], past[..., states:])
        predictors: Matrix = state[..., states:] - state[..., :states] @ first_state
        return predictors.reshape(batch, states, self.lags + 1, signals)

    def _discretised(self, parameters: Matrix) -> tuple[Matrix, list[tuple[int, Matrix]]]:
        """The state's step, and what the inputs of so many ticks earlier add to it."""
        states, size = self.is_free.shape
        flow = np.zeros((len(parameters), size, size))
        flow[:, :states, :states] = np.eye(states, k=1)
        flow[:, :states][:, self.is_free] = parameters[:, : int(self.is_free.sum())]
        step = expm(flow)[:, :states]
        transition, drive = step[..., :states], step[..., states:]
        is_delayed = np.arange(size - states) < self.actions + len(self.dead_zones)
        drives = [(0, drive * ~is_delayed)]
        if not self.fits_delay:
            return transition, [*drives, (self.delay_ticks, drive * is_delayed)]
        whole = int(parameters[0, -1])
        late = expm(flow * (1 + whole - parameters[:, -1, None, None]))[:, :states, states:]
        drives += [(whole, late * is_delayed), (whole + 1, (drive - late) * is_delayed)]
        return transition, drives
