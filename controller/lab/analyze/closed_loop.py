"""A controller closed round a fitted model: its poles and margins, and how sure they are."""

import math
from typing import Any

import numpy as np

from controller.lab.analyze.margins import Margins, is_stable, margins_of, poles_of
from controller.lab.analyze.plant_model import PlantModel
from controller.lab.analyze.systems import System, loop_gain

# A margin is given only if its standard error is within this share of it.
LARGEST_ERROR = 0.12
# A lowest gain is judged on a scale of at least this. Below it, one near zero is zero.
SMALL_GAIN, NEGLIGIBLE_GAIN = 0.2, 0.02
# A pole this near the origin is only the memory of a past sample.
FASTEST_POLE = 0.01


class ClosedLoop:
    def __init__(self, model: PlantModel, controller: System, period_s: float) -> None:
        self.model, self._period_s = model, period_s
        self.gain, *replicas = (loop_gain(p, controller) for p in (model.plant, *model.replicas))
        verdicts = {is_stable(loop) for loop in (self.gain, *replicas)}
        self.is_stable = verdicts.pop() if len(verdicts) == 1 else None
        """None if the replicas disagree."""
        self._margins = self._errors = self.relative_errors = np.full(len(Margins._fields), np.inf)
        if self.is_stable:
            loops = (self.gain, *replicas)
            found = np.array([margins_of(loop, period_s) for loop in loops])
            self._margins, is_boundless = found[0], ~np.isfinite(found).any(axis=0)
            with np.errstate(invalid="ignore"):
                self._errors = math.sqrt(len(replicas) - 1) * found[1:].std(axis=0)
                shares = self._errors / np.maximum(self._margins, [SMALL_GAIN, 0, 0, 0, 0])
            self.relative_errors = np.where(is_boundless, 0.0, np.nan_to_num(shares, nan=np.inf))

    @property
    def is_uncertain(self) -> bool:
        return bool(self.relative_errors[:-1].max() > LARGEST_ERROR)

    @property
    def has_no_crossover(self) -> bool:
        return math.isinf(Margins(*self._margins).phase_deg)

    def margins(self) -> dict[str, Any]:
        values = np.where(self.relative_errors <= LARGEST_ERROR, self._margins, np.nan)
        if values[0] < min(SMALL_GAIN, NEGLIGIBLE_GAIN + 2 * self._errors[0]):
            values[0] = 0.0
        return _named(values.tolist()) | {"standard_errors": _named(self._errors.tolist())}

    def poles(self) -> list[dict[str, Any]]:
        """Slowest first, each in the z-plane and the s-plane."""
        poles = [complex(z) for z in poles_of(self.gain) if abs(z) > FASTEST_POLE]
        return [_described(z, self._period_s) for z in sorted(poles, key=abs, reverse=True)]


def _named(values: list[float]) -> dict[str, Any]:
    lowest, highest, phase_deg, delay_s, crossover_rad_s = values
    return {
        "gain_margin": [lowest, highest] if np.isfinite(values[:2]).any() else None,
        "phase_margin_deg": phase_deg,
        "delay_margin_s": delay_s,
        "crossover_rad_s": crossover_rad_s,
    }


def _described(z: complex, period_s: float) -> dict[str, Any]:
    s = complex(np.log(z)) / period_s
    return {
        "z": [z.real, z.imag],
        "s_per_s": [s.real, s.imag],
        "frequency_rad_s": abs(s),
        "damping": -s.real / abs(s) if s else 0.0,
    }
