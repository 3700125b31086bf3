"""The plant as the learner sees it: the pole's angle, then its base's position in scales.

Time is counted in units of `TIME_UNIT_S`, which brings speeds and accelerations near 1 too.
"""

import math

import numpy as np

from controller.learning.protocol import Matrix
from plant_adapters.errors import InputError
from plant_adapters.protocol import PlantSpec, Vector

TIME_UNIT_S = 1 / 6
RATE_SUFFIX = "_dot"
SLOWEST_RATE_HZ, FASTEST_RATE_HZ = 10, 200


class Coordinates:
    """Channels that are rates are not read: the learner works out its own from the positions."""

    def __init__(self, spec: PlantSpec) -> None:
        self._names = [channel.name for channel in spec.channels]
        self.indices = _positions(spec)
        self.size = len(self.indices)
        self.tick = spec.period_s / TIME_UNIT_S
        self.units, self.base_limit = np.ones(self.size), math.inf
        if self.size > 1:
            base = spec.channels[self.indices[1]]
            self.units[1] = min(base.scale, base.limit or math.inf)
            self.base_limit = (base.limit or math.inf) / self.units.item(1)
        self._wraps = np.array([spec.channels[at].wraps for at in self.indices])
        self._turns = math.tau / self.units

    def read(self, channels: Vector) -> Vector:
        return channels[self.indices] / self.units

    def shortest(self, change: Vector) -> Vector:
        """Less any whole turns."""
        return np.asarray(change - self._turns * np.rint(change / self._turns) * self._wraps)

    def reading(self) -> Matrix:
        """`read` as a matrix."""
        return np.eye(len(self._names))[self.indices] / self.units[:, None]

    def sensing(self) -> Matrix:
        """From a state to the channels, rates and all."""
        positions = self.reading().T * self.units**2
        rates = [self._names[at] + RATE_SUFFIX for at in self.indices]
        speeds = np.equal.outer(self._names, rates) * self.units / TIME_UNIT_S
        return np.hstack((positions, speeds))


def _positions(spec: PlantSpec) -> list[int]:
    """The pole's channel, and then its base's, if it has one."""
    names = [channel.name for channel in spec.channels]
    rates = [] if spec.positions_only else [name + RATE_SUFFIX for name in names]
    positions = [at for at, name in enumerate(names) if name not in rates]
    if spec.pole is None:
        problem = (
            "no channel is known to be an angle. Name the pole's in plant.angles for Gymnasium, "
            "or give it angle = true on a device"
        )
    elif not spec.positions_only and 2 * len(positions) > len(names):
        problem = (
            f"it cannot tell which of {', '.join(names)} are rates. Name the rate of x "
            f"x{RATE_SUFFIX}, or set plant.positions_only = true if there is none"
        )
    elif len(positions) > 2:
        problem = f"it has {len(positions)} positions, and a pole and its base make two"
    elif len(spec.actions) > 1 or math.isinf(spec.actions[0].limit):
        problem = "it must have just one action, with a limit"
    elif spec.actions[0].bang_bang:
        problem = (
            "its action is all or nothing. Choose a continuous one, such as "
            "plant.preset=sensorsini, or plant.force=continuous for the paper's"
        )
    elif not SLOWEST_RATE_HZ <= round(1 / spec.period_s) <= FASTEST_RATE_HZ:
        problem = f"loop.rate_hz must be from {SLOWEST_RATE_HZ} to {FASTEST_RATE_HZ}"
    else:
        return [spec.pole, *(at for at in positions if at != spec.pole)]
    raise InputError(f"hdp-swing cannot swing up {spec.name}: {problem}.")
