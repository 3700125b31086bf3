"""A recording of a rig in SI units, whatever file it came from."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from plant_adapters.protocol import Vector

# Reading ends at the first of these, since a fit gains nothing from more.
MOST_ROWS = 1_000_000
MOST_DRIVEN_ROWS = 200_000

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Log:
    """One entry a row. NaN is a value that is missing, or a column that is."""

    time_s: Vector
    effort: Vector
    """The command as a share of full scale. It acts from its row until the next."""
    position_m: Vector
    angle_rad: Vector
    """With any zero and sign, and wrapped or not."""
    beyond_dead_zone: Mask
    """Rows whose effort leaves out the dead zone, as a trial's does in our telemetry."""
    notes: list[str] = field(default_factory=list)
    """What the user should hear about how it was read."""

    def rows(self, chosen: Mask | Indices | slice) -> Log:
        columns = self.time_s, self.effort, self.position_m, self.angle_rad
        time_s, effort, position_m, angle_rad = (column[chosen] for column in columns)
        return Log(time_s, effort, position_m, angle_rad, self.beyond_dead_zone[chosen], self.notes)
